// The exceptions that tstore throws.
#pragma once

#include <cerrno>
#include <exception>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace tstore {

/// The base of every tstore exception. Its message names the operation, the tensor or file, and the cause.
class Error : public std::exception {
 public:
  explicit Error(std::string message) : message_(std::move(message)) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }

  /// Puts "<context>: " before the message, for a handler that then rethrows.
  void add_context(std::string_view context) { message_ = std::string(context) + ": " + message_; }

 private:
  std::string message_;
};

/// A failure of the operating system that no other kind covers.
class IoError : public Error {
 public:
  explicit IoError(std::string message, int error_number = EIO)
      : Error(std::move(message)), error_number_(error_number) {}
  /// The errno value. It compares with std::errc.
  [[nodiscard]] std::error_code code() const noexcept { return {error_number_, std::generic_category()}; }

 private:
  int error_number_;
};

/// The disk, a quota or a workspace is full.
struct NoSpace : IoError {
  explicit NoSpace(std::string message, int error_number = ENOSPC) : IoError(std::move(message), error_number) {}
};

// clang-format off
/// No such store, tensor, tag or file.
struct NotFound : Error { using Error::Error; };
/// The name or path is taken.
struct Exists : Error { using Error::Error; };
/// The store, snapshot, tensor or view does not accept writes.
struct ReadOnly : Error { using Error::Error; };
/// Another commit changed what a transaction relied on. Nothing was written; run the transaction again.
struct Conflict : Error { using Error::Error; };
/// Another process or thread holds what the call needs.
struct Busy : Error { using Error::Error; };
/// The generation asked for has been reclaimed.
struct Expired : Error { using Error::Error; };
/// Stored bytes or an input file are damaged.
struct Corrupt : Error { using Error::Error; };
/// The request is valid, but this version, kind of storage or filesystem cannot serve it.
struct Unsupported : Error { using Error::Error; };
/// A wrong shape, value or option, or a handle that is closed.
struct InvalidArgument : Error { using Error::Error; };
/// An index that does not fit the shape.
struct InvalidIndex : InvalidArgument { using InvalidArgument::InvalidArgument; };
/// An element type that the call does not accept.
struct InvalidType : InvalidArgument { using InvalidArgument::InvalidArgument; };
// clang-format on

}  // namespace tstore
