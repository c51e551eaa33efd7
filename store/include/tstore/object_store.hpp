// Where a remote's objects are: a folder, a bucket or a web server. <tstore/connect.hpp> has those that need a network.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

namespace tstore {

/// Flat names, each with bytes that are replaced whole or not at all. A name is made of ASCII letters, digits, '-' and
/// '/'. Many threads call it at once, also in a forked child.
///
/// A call blocks, tries again what may pass, and then throws IoError; ReadOnly if it is not allowed to write, and
/// Unsupported if the service lacks what it needs. Once `stop` is requested it soon throws. No message has a secret.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  /// What opens it again, and names it in messages. It has no secret.
  [[nodiscard]] virtual std::string location() const = 0;
  /// How many calls are worth making at once.
  [[nodiscard]] virtual unsigned concurrency() const = 0;

  struct Object {
    std::string bytes;
    /// Differs from that of other bytes under this name, as an ETag does.
    std::string version;
  };
  /// As it is now, and never from a cache. Nothing if there is none. Throws Corrupt if it exceeds `max_bytes`.
  [[nodiscard]] virtual std::optional<Object> get(const std::string& name, std::size_t max_bytes,
                                                  std::stop_token stop) = 0;
  /// Fills `into`, which is not empty. Throws NotFound, or Corrupt if the object ends first.
  virtual void read(const std::string& name, std::uint64_t offset, std::span<std::byte> into, std::stop_token stop) = 0;

  /// Durable when it returns. The caller's checksums guard the bytes, but a body that was cut must not be stored.
  virtual void put(const std::string& name, std::span<const std::byte> bytes, std::stop_token stop) = 0;
  /// The same if the object has that version, or with none if there is no object. Returns whether that held. After
  /// false or an exception an earlier try may still have been stored, so the caller looks.
  [[nodiscard]] virtual bool put_if(const std::string& name, std::span<const std::byte> bytes,
                                    const std::optional<std::string>& version, std::stop_token stop) = 0;

  /// Gets a name and a size, and returns whether to go on. Others' objects may have any name.
  using Visit = std::function<bool(const std::string&, std::uint64_t)>;
  /// The objects whose names start with `prefix`, in no set order.
  virtual void list(const std::string& prefix, const Visit& visit, std::stop_token stop) = 0;
  /// A missing object is no error.
  virtual void remove(const std::string& name, std::stop_token stop) = 0;
};

/// A folder, which is made at the first write.
[[nodiscard]] std::shared_ptr<ObjectStore> folder_of_objects(const std::filesystem::path& folder);

}  // namespace tstore
