#include "store/maintenance/kept_versions.hpp"

#include "store/generations/record_users.hpp"
#include "store/generations/tails.hpp"

namespace tstore {
namespace {

using index::Table;

constexpr std::size_t window_bytes = 32 << 20;

}  // namespace

// The lock comes first, so that a tag which is listed is either still there or was removed under it. The pin comes
// last, so that a tag which is replaced meanwhile is not lost along with its successor.
KeptGenerations::KeptGenerations(Connection& connection)
    : connection(connection),
      all_tags_(connection.store().locks->share(lock_byte::all_tags)),
      tags_(tags_by_generation(connection.store())),
      pin_(Pin::newest(connection.store())) {}

std::optional<Generation> KeptGenerations::seen_at(const index::Version& version) const {
  if (version.visible_at(newest())) return newest();
  const auto tag = std::make_reverse_iterator(tags_.lower_bound(version.death));
  return tag != tags_.rend() && tag->first >= version.birth ? std::optional(tag->first) : std::nullopt;
}

std::uint64_t KeptGenerations::data_bytes(bool all_mapped) const {
  const Folder& folder = connection.store().folder;
  std::uint64_t bytes = IndexRead(connection.store()).header.live_bytes;
  for (const Id id : folder.list(DataFile::mapped)) {
    const FileStatus file = status_of(folder.file(DataFile::mapped, id)).value_or(FileStatus{});
    if (all_mapped || file.marked_read_only) bytes += file.size;
  }
  return bytes;
}

std::optional<std::string> KeptGenerations::tag_of(Generation generation) const {
  return generation == newest() ? std::nullopt : std::optional(tags_.find(generation)->second);
}

void KeptGenerations::for_each_seen(Table table, std::string_view prefix, Visitor visit) const {
  for (std::optional<std::string> next = ""; next; connection.check_interrupt()) {
    next = visit_some_versions(IndexRead(connection.store()).transaction, table, prefix, *next,
                               index::versions_per_read, [&](const index::Version& version) {
                                 if (const auto generation = seen_at(version)) visit(version, *generation);
                               });
  }
}

KeptTensor::KeptTensor(const KeptGenerations& kept, Id id, bool with_transient)
    : id(id), kept_(kept), connection_(kept.connection) {
  bool listed = false;
  kept.for_each_seen(Table::tensors, index::number_key(id), [&](const index::Version& version, Generation seen_at) {
    listed = true;
    Descriptor descriptor = Descriptor::decode(id, version.birth, version.record);
    if (descriptor.persistent || (with_transient && seen_at == kept.newest()))
      versions.push_back({std::move(descriptor), version.death, seen_at});
  });
  if (!listed) fail<Corrupt>("the index has lost its description; run `tstore repair`");
}

/// How many are seen at that generation or later.
std::size_t KeptTensor::versions_from(Generation generation) const {
  return std::ranges::partition_point(versions, [&](const Version& version) { return version.seen_at >= generation; }) -
         versions.begin();
}

std::optional<std::size_t> KeptTensor::seen_in(const index::Version& version) const {
  const std::size_t place = versions_from(version.death);
  return place < versions.size() && versions[place].seen_at >= version.birth ? std::optional(place) : std::nullopt;
}

void KeptTensor::for_each_batch(FunctionRef<void(std::span<const KeptChunk>)> visit) const {
  // What each version of the tensor has in records, less what the one before it in the list has.
  std::vector<std::uint64_t> added_bytes(versions.size() + 1);
  for (std::optional<std::string> next = ""; next; connection_.check_interrupt()) {
    std::vector<KeptChunk> batch;
    std::map<index::Address, std::size_t> records_of_key;
    next = visit_some_users(
        IndexRead(connection_.store()).transaction, index::number_key(id), *next, [&](const RecordUser& user) {
          const auto place = seen_in(user);
          if (!place) return;
          added_bytes[*place] += user.address.size;
          added_bytes[versions_from(user.birth)] -= user.address.size;
          if (!batch.empty() && batch.back().key != user.key) records_of_key.clear();
          const std::size_t first = records_of_key.try_emplace(user.address, batch.size()).first->second;
          batch.push_back({std::string(user.key), user.birth, user.death, *place, first});
        });
    visit(batch);
  }
  std::uint64_t listed = 0;
  for (std::size_t place = 0; place < versions.size(); ++place) {
    listed += added_bytes[place];
    if (const std::uint64_t stored = versions[place].descriptor.stored_bytes; listed != stored)
      fail<Corrupt>("the index lists {} of its {} stored bytes; run `tstore repair`", listed, stored);
    if (const auto& [descriptor, death, seen_at] = versions[place]; descriptor.tail)
      static_cast<void>(read_tail(IndexRead(connection_.store(), seen_at).transaction, descriptor, seen_at));
  }
}

void KeptTensor::for_each_copy(FunctionRef<void(const Descriptor&, bool)> visit) const {
  std::vector<std::pair<Generation, index::Copy>> copies;
  kept_.for_each_seen(Table::copies, index::number_key(id), [&](const index::Version& version, Generation) {
    if (kept_.tags().contains(version.birth))
      copies.emplace_back(version.birth, index::decode<index::Copy>(version.record));
  });
  std::set<Id> files;
  for (const auto& [tagged, copy] : copies) {
    const std::size_t place = versions_from(tagged);
    if (place > 0) visit(versions[place - 1].descriptor.as_copy(copy, tagged), files.insert(copy.file).second);
  }
}

void KeptTensor::for_each_window(std::span<const KeptChunk> batch, WindowVisitor visit) const {
  std::map<std::size_t, std::vector<std::size_t>> places_by_version;
  for (std::size_t place = 0; place < batch.size(); ++place) {
    if (batch[place].record_of == place) places_by_version[batch[place].seen_in].push_back(place);
  }
  for (const auto& [version, all_places] : places_by_version) {
    GenerationReader reader(connection_, versions[version].seen_at, GenerationReader::Kind::snapshot);
    const ChunkFormat format(versions[version].descriptor);
    const std::size_t window = std::max<std::size_t>(window_bytes / format.chunk_bytes, connection_.threads);
    for (std::size_t first = 0; first < all_places.size(); first += window) {
      connection_.check_interrupt();
      const auto places = std::span(all_places).subspan(first, std::min(window, all_places.size() - first));
      std::vector<std::string> keys;
      for (const std::size_t place : places) keys.push_back(batch[place].key);
      visit(format, StoredChunks(reader, format, keys), places);
    }
  }
}

}  // namespace tstore
