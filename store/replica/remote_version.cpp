#include "store/replica/remote_version.hpp"

#include "mmap/base/text.hpp"

namespace tstore {
namespace {

constexpr std::uint64_t maps_ahead_bytes = 256 << 10;
constexpr std::size_t max_kept_chunks = 512 << 10;
constexpr std::size_t maps_at_once = 512;

Payloads fetch_with_first_maps(const Remote& remote, const PushedVersion& version) {
  std::vector extents{version.manifest};
  if (version.manifest == remote.head.newest.manifest)
    std::ranges::copy(remote.head.first_maps, std::back_inserter(extents));
  return remote.fetch(extents);
}

}  // namespace

RemoteVersion::RemoteVersion(const Remote& remote, const PushedVersion& version)
    : RemoteVersion(remote, version, fetch_with_first_maps(remote, version)) {}

RemoteVersion::RemoteVersion(const Remote& remote, const PushedVersion& version, const Payloads& arrived)
    : RemoteVersion(remote, version, Remote::manifest(version, arrived)) {
  for (std::size_t i = 1; i < arrived.bytes.size(); ++i) {
    if (const std::optional<Bytes>& bytes = arrived.bytes[i])
      fetched_->maps.emplace(remote.head.first_maps[i - 1], std::make_shared<const ChunkMap>(decode_map(*bytes)));
  }
}

RemoteVersion::RemoteVersion(const Remote& remote, const PushedVersion& version, Manifest manifest)
    : remote(remote), version(version), manifest(std::move(manifest)) {
  for (const auto& [name, entry] : this->manifest.entries) {
    for (const MapReference& map : entry.maps) all_maps_.insert(map.extent);
  }
}

void RemoteVersion::add_following(std::vector<Extent>& extents) const {
  const Extent last = std::ranges::max(extents);
  for (auto next = all_maps_.upper_bound(last);
       next != all_maps_.end() && next->pack == last.pack && next->end() <= last.end() + maps_ahead_bytes; ++next)
    extents.push_back(*next);
}

std::vector<RemoteVersion::MapPointer> RemoteVersion::maps(const ManifestEntry& entry,
                                                           std::span<const std::size_t> numbers) const {
  Fetched& fetched = fetched_.get();
  std::unique_lock guard(fetched.mutex);
  std::vector<MapPointer> maps;
  std::vector<Extent> wanted;
  for (const std::size_t n : numbers) {
    const auto found = fetched.maps.find(entry.maps[n].extent);
    if (!maps.emplace_back(found == fetched.maps.end() ? nullptr : found->second))
      wanted.push_back(entry.maps[n].extent);
  }
  if (!wanted.empty()) {
    guard.unlock();
    add_following(wanted);
    const Payloads arrived = remote.fetch(wanted);
    guard.lock();
    if (fetched.chunks > max_kept_chunks) {
      fetched.maps.clear();
      fetched.chunks = 0;
    }
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::optional<Bytes>& bytes = arrived.bytes[i];
      if (!bytes || fetched.maps.contains(wanted[i])) continue;
      const auto map = std::make_shared<const ChunkMap>(decode_map(*bytes));
      fetched.maps.emplace(wanted[i], map);
      fetched.chunks += map->size();
    }
  }
  for (std::size_t i = 0; i < maps.size(); ++i) {
    const MapReference& reference = entry.maps[numbers[i]];
    if (!maps[i] && !fetched.maps.contains(reference.extent))
      fail<Corrupt>("a map of {} in '{}' is missing or fails its checksum", quote(shown_name(entry.tensor.name)),
                    reference.extent.pack.name());
    if (!maps[i]) maps[i] = fetched.maps.at(reference.extent);
    if (!fetched.checked.contains(&reference)) check_map(*maps[i], entry, numbers[i]);
    fetched.checked.insert(&reference);
  }
  return maps;
}

std::vector<std::optional<Extent>> RemoteVersion::find(const ManifestEntry& entry,
                                                       std::span<const std::string> keys) const {
  std::map<std::size_t, std::vector<std::size_t>> keys_by_map;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto after = std::ranges::upper_bound(entry.maps, place_in(keys[i]), {}, &MapReference::first_place);
    if (after != entry.maps.begin()) keys_by_map[after - entry.maps.begin() - 1].push_back(i);
  }
  std::vector<std::optional<Extent>> payloads(keys.size());
  for (auto next = keys_by_map.begin(); next != keys_by_map.end();) {
    std::vector<std::size_t> numbers;
    for (; next != keys_by_map.end() && numbers.size() < maps_at_once; ++next) numbers.push_back(next->first);
    const std::vector<MapPointer> found = maps(entry, numbers);
    for (std::size_t m = 0; m < numbers.size(); ++m) {
      for (const std::size_t i : keys_by_map.at(numbers[m])) {
        const auto chunk = std::ranges::lower_bound(*found[m], place_in(keys[i]), {}, &MapEntry::place);
        if (chunk != found[m]->end() && chunk->place == place_in(keys[i])) payloads[i] = chunk->payload;
      }
    }
  }
  return payloads;
}

}  // namespace tstore
