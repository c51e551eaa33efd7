#include "store/replica/receiver.hpp"

#include "index/key.hpp"
#include "mmap/base/checksum.hpp"
#include "mmap/base/parallel.hpp"
#include "store/chunked/stored_chunks.hpp"
#include "store/commit/staging.hpp"
#include "store/mapped/mapped_file.hpp"
#include "store/operations/catalog.hpp"
#include "store/operations/elements.hpp"
#include "store/operations/ragged.hpp"
#include "store/replica/download.hpp"

namespace tstore {
namespace {

class Receiver {
 public:
  Receiver(Draft& draft, const Receiving& receiving)
      : draft_(draft),
        receiving_(receiving),
        manifest_(receiving.version.manifest),
        download_(draft, receiving.version.remote, receiving.on_bytes) {}

  std::optional<Link> run() {
    for (const std::string& name : draft_.keys({})) {
      const DescriptorPointer tensor = draft_.require(name);
      if (manifest_.find(name) == nullptr && tensor->persistent && tensor->versioned()) remove_tensor(draft_, *tensor);
    }
    set_attrs(nullptr, manifest_.attrs);
    Link link{.manifest = receiving_.version.version.manifest, .attrs_checksum = checksum_of(manifest_.attrs)};
    for (const auto& [name, entry] : manifest_.entries) {
      if (is_values_name(name)) continue;
      const DescriptorPointer tensor = make_room(entry);
      if (!receive_part(entry, *tensor, link) ||
          (tensor->is_ragged() && !receive_part(values_entry(entry), *values_of(draft_, *tensor), link))) {
        download_.finish();
        return std::nullopt;
      }
    }
    download_.finish();
    for (const auto& [name, source] : link.sources) {
      if (manifest_.find(name)->tensor.constant && !manifest_.find(name)->was_mapped)
        freeze_tensor(draft_, *draft_.descriptor(source.tensor));
    }
    return link;
  }

 private:
  [[nodiscard]] const ManifestEntry& values_entry(const ManifestEntry& spans) const {
    return *manifest_.find(values_name(spans.tensor.name));
  }

  /// What the tensor was at the last push or pull, if it still is.
  [[nodiscard]] const ManifestEntry* unchanged_entry(const Descriptor& tensor) const {
    const Received* earlier = receiving_.earlier;
    return earlier != nullptr && earlier->link.has_unchanged(tensor) ? earlier->manifest.find(tensor.name) : nullptr;
  }

  [[nodiscard]] bool has_elements_of(const ManifestEntry& entry, const Descriptor& tensor) const {
    if (tensor.shape != entry.tensor.shape) return false;
    if (entry.was_mapped) return tensor.constant && tensor.content_checksum == entry.tensor.content_checksum;
    const ManifestEntry* before = unchanged_entry(tensor);
    return before != nullptr && before->maps == entry.maps;
  }

  [[nodiscard]] bool can_become(const ManifestEntry& entry, const Descriptor& tensor) const {
    const Descriptor& wanted = entry.tensor;
    if (tensor.mapped() != entry.was_mapped || !tensor.persistent || tensor.is_ragged() != wanted.is_ragged() ||
        std::tie(tensor.dtype, tensor.cell_type, tensor.dims, tensor.fill_value) !=
            std::tie(wanted.dtype, wanted.cell_type, wanted.dims, wanted.fill_value))
      return false;
    if (tensor.mapped()) return has_elements_of(entry, tensor);
    if (!decodes_alike(tensor, wanted)) return false;
    if (tensor.constant) return wanted.constant && has_elements_of(entry, tensor);
    return std::ranges::equal(tensor.shape, wanted.shape, std::less_equal());
  }

  DescriptorPointer add_part(const ManifestEntry& entry, Id values) {
    Descriptor tensor = entry.tensor;
    tensor.generation = tensor.reset = tensor.stored_bytes = tensor.content_checksum = 0;
    tensor.values = values;
    tensor.constant = entry.was_mapped;
    if (entry.was_mapped) {
      tensor.storage = Storage::mapped;
      tensor.chunks = {};
      tensor.codec.clear();
    }
    DescriptorPointer added = draft_.add(std::move(tensor)).current;
    if (!entry.was_mapped) return added;
    MappedFile(draft_.connection, *added).create();
    if (!added->fills_with_zero_bytes()) write_elements(draft_, *added, {}, added->fill_view(), Cast::saturate);
    return added;
  }

  /// The tensor of that name if it can be updated in place, or else a new one.
  DescriptorPointer make_room(const ManifestEntry& entry) {
    const bool is_ragged = entry.tensor.is_ragged();
    DescriptorPointer tensor = draft_.find(entry.tensor.name);
    if (tensor && can_become(entry, *tensor) &&
        (!is_ragged || can_become(values_entry(entry), *values_of(draft_, *tensor))))
      return tensor;
    if (tensor) remove_tensor(draft_, *tensor);
    tensor = add_part(entry, is_ragged ? add_part(values_entry(entry), 0)->id : 0);
    draft_.bind(tensor->name, tensor->id);
    return tensor;
  }

  void set_attrs(const Descriptor* tensor, const Attributes& attrs) {
    AttributeChanges changes(attrs.begin(), attrs.end());
    for (const auto& [key, value] : draft_.attrs(tensor == nullptr ? store_id : tensor->id)) changes.try_emplace(key);
    update_attributes(draft_, tensor, changes);
  }

  /// Returns false if it stopped early.
  bool receive_part(const ManifestEntry& entry, const Descriptor& found, Link& link) {
    link.sources[found.name] = {found.id};
    const bool is_new = found.generation == 0;
    if (!is_new) draft_.reads.tensors[found.id].everything = true;
    set_attrs(&found, entry.attrs);
    if (!is_new && has_elements_of(entry, found)) return true;
    if (!is_new) {
      resize_tensor(draft_, *draft_.descriptor(found.id), entry.tensor.shape);
      remove_chunks_not_in(entry, *draft_.descriptor(found.id));
    }
    const ManifestEntry* before = is_new ? nullptr : unchanged_entry(found);
    for (std::size_t n = 0; n < entry.maps.size(); ++n) {
      if (!entry.was_mapped && download_.bytes > receiving_.max_bytes) return false;
      if (before != nullptr && has_map(*before, entry.maps[n])) continue;
      const auto map = receiving_.version.map(entry, n);
      const std::vector<char> held =
          is_new ? std::vector<char>(map->size()) : find_held(*draft_.descriptor(found.id), *map);
      for (std::size_t i = 0; i < map->size(); ++i) {
        if (held[i] == 0) download_.add(entry, found.id, (*map)[i]);
      }
    }
    return download_.bytes <= receiving_.max_bytes || !entry.was_mapped;
  }

  static bool has_map(const ManifestEntry& entry, const MapReference& map) {
    const auto found = std::ranges::lower_bound(entry.maps, map.first_place, {}, &MapReference::first_place);
    return found != entry.maps.end() && *found == map;
  }

  void remove_chunks_not_in(const ManifestEntry& entry, const Descriptor& tensor) {
    draft_.for_each_written(tensor, 0, [&](std::span<const std::string> keys) {
      const auto there = receiving_.version.find(entry, keys);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        if (!there[i]) stage_removal(draft_, draft_.edit(tensor, Action::write), keys[i]);
      }
    });
  }

  /// For each chunk, whether the tensor has that very payload, undamaged.
  std::vector<char> find_held(const Descriptor& tensor, const ChunkMap& map) {
    std::vector<std::string> keys;
    for (const MapEntry& chunk : map) keys.push_back(index::number_key(tensor.id) + chunk.place);
    const ChunkFormat format(tensor);
    const StoredChunks chunks(draft_, format, keys);
    std::vector<char> held(map.size());
    parallel_for(map.size(), draft_.connection.threads, [&](std::size_t i) {
      if (chunks.address(i).size != ChunkFormat::record_bytes(keys[i], map[i].payload.size) || chunks.has_tail(i))
        return;
      try {
        held[i] = static_cast<char>(checksum(chunks.payload(i)) == map[i].payload.checksum);
      } catch (const Corrupt&) {  // NOLINT(bugprone-empty-catch): fetching it mends it.
      }
    });
    return held;
  }

  Draft& draft_;
  const Receiving& receiving_;
  const Manifest& manifest_;
  Download download_;
};

}  // namespace

std::optional<Link> receive(Draft& draft, const Receiving& receiving) { return Receiver(draft, receiving).run(); }

}  // namespace tstore
