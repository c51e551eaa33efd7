// HEAD, the one object of a remote that changes.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "store/replica/extent.hpp"

namespace tstore {

inline constexpr const char* head_name = "HEAD";
inline constexpr std::size_t max_head_bytes = 32 << 20;
inline constexpr std::size_t max_manifest_bytes = 64 << 20;

inline constexpr std::size_t max_first_maps = 32;
inline constexpr std::size_t max_first_maps_bytes = 256 << 10;

struct PushedVersion {
  /// What readers see as its generation.
  std::uint64_t number = 0;
  Extent manifest;
};

struct Head {
  /// Throws Corrupt, InvalidArgument if it is another program's, or Unsupported for a later format.
  [[nodiscard]] static Head decode(std::string_view bytes);
  [[nodiscard]] std::string encode() const;
  /// All that gc must keep.
  [[nodiscard]] std::vector<PushedVersion> versions() const;
  /// Returns the token that shows this write from then on.
  std::uint64_t add_token();
  [[nodiscard]] bool has_token(std::uint64_t token) const;

  struct Replaced {
    PushedVersion version;
    std::int64_t unix_seconds = 0;
  };

  std::array<std::byte, 16> id{};
  /// Each gc raises it.
  std::uint64_t epoch = 1;
  std::uint64_t last_number = 0;
  /// One random number for each of the last writes, by which a writer that got no answer learns that it was stored.
  std::vector<std::uint64_t> tokens;
  PushedVersion newest;
  std::map<std::string, PushedVersion> tags;
  /// Oldest first.
  std::vector<Replaced> replaced;
  /// Some maps of the newest version. Fetching them beside its manifest saves the first read a round trip.
  std::vector<Extent> first_maps;
};

[[nodiscard]] std::int64_t unix_seconds_now();
/// Drops those that were replaced over 24 hours ago.
void forget_old_versions(Head& head);

}  // namespace tstore
