// Where some bytes are among a remote's objects.
#pragma once

#include <compare>
#include <optional>

#include "mmap/base/wire.hpp"

namespace tstore {

inline constexpr std::string_view packs_folder = "objects/";

/// A folder shows an object's new bytes, but its sync failed, so a power loss could take them back.
struct NotDurable : IoError {
  using IoError::IoError;
};

/// An object that never changes. A remote names one only by these numbers, and so cannot name any other path.
struct PackId {
  /// Nothing for a name that is not ours. It takes the name of one that is still being written, too.
  [[nodiscard]] static std::optional<PackId> parse(std::string_view name);
  /// What the names of an epoch's packs start with.
  [[nodiscard]] static std::string prefix(std::uint64_t epoch);
  [[nodiscard]] std::string name() const;
  auto operator<=>(const PackId&) const = default;

  /// The remote's when it was written, from 1.
  std::uint64_t epoch = 0;
  /// A hash of its contents, so that a push that starts again finds what it had sent.
  std::uint64_t high = 0;
  std::uint64_t low = 0;
};

struct Extent {
  /// Throws Corrupt past `max_bytes`.
  [[nodiscard]] static Extent read(WireReader& reader, std::size_t max_bytes);
  void write(WireWriter& writer) const;
  [[nodiscard]] std::uint64_t end() const { return std::uint64_t{offset} + size; }
  [[nodiscard]] bool has_bytes_of(const Extent& other) const {
    return size == other.size && checksum == other.checksum;
  }
  auto operator<=>(const Extent&) const = default;

  PackId pack;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  std::uint64_t checksum = 0;
};

void write_pack_id(WireWriter& writer, const PackId& pack);
[[nodiscard]] PackId read_pack_id(WireReader& reader);

/// Appends the checksum of what was written.
[[nodiscard]] std::string finish_with_checksum(WireWriter& writer);
/// What comes before that. Throws Corrupt.
[[nodiscard]] WireReader without_checksum(std::string_view bytes, const char* subject);

}  // namespace tstore
