// The file behind a mapped tensor: a .npy header of one page, then the elements in C order.
#pragma once

#include "store/generations/generation_reader.hpp"

namespace tstore {

inline constexpr std::uint64_t mapped_header_bytes = 4096;
/// A constant tensor's checksum goes over runs of this size, each seeded with the result so far.
inline constexpr std::size_t checksum_block_bytes = 16 << 20;

/// The elements of a mapped tensor, and what keeps them mapped.
struct MappedElements {
  std::shared_ptr<const Mapping> mapping;
  MutableBytes bytes;
};

/// While it exists, the tensor is not constant and cannot be frozen. Throws ReadOnly, or NotFound after a delete.
class WritePermit {
 public:
  WritePermit(Connection& connection, const Descriptor& tensor);
  ~WritePermit();
  WritePermit(const WritePermit&) = delete;
  WritePermit& operator=(const WritePermit&) = delete;

 private:
  FileMaps& maps_;
  const Id id_;
  std::optional<FileMaps::Open> open_;
};

/// Operations that find the file missing or cut throw Corrupt, or NotFound if the tensor has been deleted.
class MappedFile {
 public:
  /// Borrows both.
  MappedFile(Connection& connection, const Descriptor& tensor) : connection_(connection), tensor_(tensor) {}

  [[nodiscard]] Path path() const;
  [[nodiscard]] File open(File::Access access, File::InChild in_child = File::InChild::kept) const;

  /// For reading, once it is known to hold all the elements.
  [[nodiscard]] File open_whole() const;

  /// These reserve the disk space, so that no store through a mapping can fail. New elements are zero bytes.
  void create() const;
  void grow_from(std::uint64_t old_bytes) const;
  /// Gives back the space past the tensor's elements. The caller holds the length lock.
  void trim(const File& file) const;
  /// For other programs only: tstore takes the type and shape from the index.
  void write_header(const File& file) const;

  /// Through the process's cache of mappings. Writing needs a WritePermit.
  [[nodiscard]] MappedElements elements(Mapping::Access access) const;
  /// At one address for all views in the process, but for copy_on_write. A writable one keeps the tensor from being
  /// frozen for as long as any process has it.
  [[nodiscard]] View view(Mapping::Access access) const;

  /// Keeps writers out until the result is closed. Throws Busy.
  [[nodiscard]] File lock_for_freezing() const;
  [[nodiscard]] std::uint64_t content_checksum(FunctionRef<void(std::uint64_t)> on_bytes = [](std::uint64_t) {}) const;
  /// For a constant tensor. Throws Corrupt.
  void verify_checksum() const { verify_checksum(content_checksum()); }
  void verify_checksum(std::uint64_t found) const;

 private:
  [[nodiscard]] File open_to_map(Mapping::Access access) const;
  [[noreturn]] void fail_missing() const;
  void check_size(std::uint64_t size, std::uint64_t element_bytes) const;

  Connection& connection_;
  const Descriptor& tensor_;
};

}  // namespace tstore
