#include "store/replica/remote_reader.hpp"

#include "index/key.hpp"
#include "store/chunked/chunk_record.hpp"

namespace tstore {

ShownVersion::ShownVersion(const Remote& remote, const PushedVersion& pushed) : version(remote, pushed) {
  for (const auto& [name, entry] : version.manifest.entries) by_id[entry.tensor.id] = &entry;
}

RemoteReader::RemoteReader(Connection& connection, std::shared_ptr<const ShownVersion> shown)
    : GenerationReader(connection, shown->version.version.number, Kind::tag),
      shown_(std::move(shown)),
      version_(shown_->version) {}

DescriptorPointer RemoteReader::find(std::string_view name) {
  const ManifestEntry* entry = is_values_name(name) ? nullptr : version_.manifest.find(name);
  return entry == nullptr ? nullptr : DescriptorPointer(shown_, &entry->tensor);
}

DescriptorPointer RemoteReader::descriptor(Id tensor) {
  return shown_->by_id.contains(tensor) ? DescriptorPointer(shown_, &entry_of(tensor).tensor) : nullptr;
}

std::vector<std::string> RemoteReader::keys(std::string_view prefix) {
  std::vector<std::string> names;
  const auto& entries = version_.manifest.entries;
  for (auto entry = entries.lower_bound(prefix); entry != entries.end() && entry->first.starts_with(prefix); ++entry) {
    if (!is_values_name(entry->first)) names.push_back(entry->first);
  }
  return names;
}

const Attributes& RemoteReader::attrs_of(Id owner) const {
  return owner == store_id ? version_.manifest.attrs : entry_of(owner).attrs;
}

std::optional<std::string> RemoteReader::attr(Id owner, std::string_view key) {
  const Attributes& all = attrs_of(owner);
  const auto found = all.find(std::string(key));
  return found == all.end() ? std::nullopt : std::optional(found->second);
}

std::vector<index::Address> RemoteReader::locate(const Descriptor& tensor, std::span<const std::string> keys) {
  std::vector<index::Address> addresses;
  for (const std::optional<Extent>& payload : version_.find(entry_of(tensor.id), keys)) {
    // With the tensor's ID, since another tensor could decode the same bytes otherwise.
    addresses.push_back(payload
                            ? index::Address{tensor.id, payload->checksum,
                                             static_cast<std::uint32_t>(ChunkFormat::record_bytes({}, payload->size))}
                            : index::Address{});
  }
  return addresses;
}

Payloads RemoteReader::fetch(const Descriptor& tensor, std::span<const std::string> keys) {
  std::vector<Extent> extents;
  for (const std::optional<Extent>& payload : version_.find(entry_of(tensor.id), keys))
    extents.push_back(payload.value_or(Extent()));
  return version_.remote.fetch(extents);
}

void RemoteReader::for_each_written(const Descriptor& tensor, std::int64_t from, KeyVisitor visit) {
  const ManifestEntry& entry = entry_of(tensor.id);
  const std::string prefix = index::number_key(tensor.id);
  const std::string first_place = from == 0 ? "" : index::number_key(from);
  for (std::size_t n = 0; n < entry.maps.size(); ++n) {
    std::vector<std::string> keys;
    const auto map = version_.map(entry, n);
    for (const MapEntry& chunk : *map) {
      if (chunk.place >= first_place) keys.push_back(prefix + chunk.place);
    }
    connection.check_interrupt();
    visit(keys);
  }
}

}  // namespace tstore
