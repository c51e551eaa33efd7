// A backup is a new store that holds only what the newest generation and the tags see:
//
// 1. Each version that one of them sees goes into a new index, with its birth and death.
// 2. Each record and constant file that those point to is checked and copied. What fails is noted, and stays damaged.
// 3. All is synced and given the source's permissions, and only then does the folder get its name.
#include "store/maintenance/backup.hpp"

#include <unistd.h>

#include "index/builder.hpp"
#include "mmap/permissions.hpp"
#include "store/chunked/segment_writer.hpp"
#include "store/maintenance/kept_versions.hpp"
#include "store/maintenance/tally.hpp"
#include "store/mapped/mapped_copy.hpp"

namespace tstore {
namespace {

namespace fs = std::filesystem;
using index::number_key;
using index::Table;

constexpr std::size_t buffer_bytes = 4 << 20;

/// Packs records into new segments, and counts those in the index and its header.
class SegmentBuilder {
 public:
  SegmentBuilder(const Folder& folder, index::Builder& index, index::Header& header, std::uint64_t full_size)
      : folder_(folder), index_(index), header_(header), full_size_(full_size) {}

  index::Address add(Bytes record) {
    if (size_ >= full_size_) finish();
    if (!file_) {
      id_ = header_.next_id++;
      file_ = folder_.create_file(DataFile::segment, id_);
    }
    const index::Address address{id_, size_, static_cast<std::uint32_t>(record.size())};
    buffer_.insert(buffer_.end(), record.begin(), record.end());
    size_ += record.size();
    if (buffer_.size() >= buffer_bytes) flush();
    return address;
  }

  void finish() {
    if (!file_) return;
    flush();
    std::exchange(file_, std::nullopt)->sync();
    index_.put(Table::segments, number_key(id_), index::encode(index::Segment{size_, size_}));
    header_.segment_bytes += size_;
    header_.live_bytes += std::exchange(size_, 0);
  }

 private:
  void flush() {
    const ByteRange range{size_ - buffer_.size(), buffer_.size()};
    file_->write(range.offset, buffer_);
    file_->start_sync(range);
    buffer_.clear();
  }

  const Folder& folder_;
  index::Builder& index_;
  index::Header& header_;
  const std::uint64_t full_size_;
  std::optional<File> file_;
  Id id_ = 0;
  std::uint64_t size_ = 0;
  std::vector<std::byte> buffer_;
};

class Backup {
 public:
  Backup(Connection& connection, const Folder& copy, index::Builder& index, const ProgressCallback& progress)
      : connection_(connection),
        store_(connection.store()),
        copy_(copy),
        index_(index),
        tally_(progress, kept_.data_bytes(true)) {}

  /// Returns the names of the damaged tensors.
  std::vector<std::string> run() {
    std::map<Id, std::string> names;
    kept_.for_each_seen(Table::names, {}, [&](const index::Version& version, Generation seen_at) {
      const auto name = index::decode<index::Name>(version.record);
      if (!name.persistent) return;
      names.try_emplace(name.tensor, index::name_in(version.key));
      put_version(Table::names, version, seen_at);
    });
    for (const Table table : {Table::attrs, Table::attributes}) {
      kept_.for_each_seen(table, number_key(store_id), [&](const index::Version& version, Generation seen_at) {
        put_version(table, version, seen_at);
      });
    }
    std::vector<std::string> damaged;
    for (const auto& [id, name] : names) {
      copy_tensor(KeptTensor(kept_, id, false));
      if (std::exchange(found_damage_, false)) damaged.push_back(name);
    }
    copy_tags_and_log();
    segments_.finish();
    index_.put(Table::header, index::Header::key, index::encode(header_));
    index_.finish();
    tally_.finish();
    return damaged;
  }

 private:
  void put_version(Table table, const index::Version& version, Generation seen_at) {
    put_version(table, version.key, version.birth, version.death, version.record, seen_at);
  }

  void put_version(Table table, std::string_view key, Generation birth, Generation death, std::string_view record,
                   Generation seen_at) {
    const bool lives = seen_at == kept_.newest() && table != Table::copies;
    index_.put_version(table, key, birth, lives ? index::never : death, record, seen_at);
  }

  void copy_tensor(const KeptTensor& tensor) {
    if (tensor.versions.empty()) fail<Corrupt>("the index has lost its description");
    const std::string key = number_key(tensor.id);
    for (const auto& [descriptor, death, seen_at] : tensor.versions)
      put_version(Table::tensors, key, descriptor.generation, death, descriptor.encode(), seen_at);
    // The parts of a tensor outlive it in the source if it was just deleted, or is no longer persistent.
    const KeptTensor::Version& latest = tensor.versions.front();
    for (const Table table : {Table::attrs, Table::attributes, Table::tails}) {
      kept_.for_each_seen(table, key, [&](const index::Version& version, Generation) {
        if (const auto place = tensor.seen_in(version)) {
          put_version(table, version.key, version.birth, std::min(version.death, latest.death), version.record,
                      tensor.versions[*place].seen_at);
        }
      });
    }
    if (!latest.descriptor.mapped())
      return tensor.for_each_batch([&](std::span<const KeptChunk> batch) { copy_chunks(tensor, batch); });
    if (latest.descriptor.constant || latest.seen_at == kept_.newest()) copy_mapped(latest.descriptor);
    tensor.for_each_copy([&](const Descriptor& copy, bool is_first_of_its_file) {
      if (is_first_of_its_file) copy_mapped(copy);
      for (const Id id : {copy.id, copy.copy_file}) {
        put_version(Table::copies, number_key(id), copy.generation, copy.generation + 1,
                    index::encode(index::Copy{copy.copy_file, copy.content_checksum}), copy.generation);
      }
    });
  }

  void copy_chunks(const KeptTensor& tensor, std::span<const KeptChunk> batch) {
    std::vector<index::Address> addresses(batch.size());
    tensor.for_each_window(batch,
                           [&](const ChunkFormat&, const StoredChunks& chunks, std::span<const std::size_t> places) {
                             std::uint64_t bytes = 0;
                             for (std::size_t i = 0; i < places.size(); ++i)
                               bytes += (addresses[places[i]] = copy_record(chunks, i)).size;
                             tally_.add(bytes);
                           });
    for (const KeptChunk& chunk : batch) {
      put_version(Table::chunks, chunk.key, chunk.birth, std::min(chunk.death, tensor.versions.front().death),
                  index::encode(addresses[chunk.record_of]), tensor.versions[chunk.seen_in].seen_at);
    }
  }

  index::Address copy_record(const StoredChunks& chunks, std::size_t i) {
    Bytes record;
    try {
      record = chunks.checked_record(i);
    } catch (const Corrupt&) {
      found_damage_ = true;
      return segments_.add(std::vector<std::byte>(chunks.address(i).size));  // Zeros, which are no record.
    }
    return segments_.add(record);
  }

  void copy_mapped(const Descriptor& tensor) {
    const auto from = open_if_there(store_.folder.file(DataFile::mapped, tensor.file()), File::Access::read);
    const std::uint64_t size = from ? from->status().size : 0;
    found_damage_ |= size < mapped_header_bytes + tensor.nbytes();
    if (size < mapped_header_bytes) return;
    const File to = copy_.create_file(DataFile::mapped, tensor.file());
    MappedFile(connection_, tensor).write_header(to);
    const std::uint64_t sum =
        copy_file_elements(*from, to, std::min(tensor.nbytes(), size - mapped_header_bytes), [&](std::uint64_t bytes) {
          connection_.check_interrupt();
          tally_.add(bytes);
        });
    found_damage_ |= tensor.constant && sum != tensor.content_checksum;
    if (tensor.constant) mark_read_only(to.path(), true);
    restrict_like(to.path(), from->path());
    to.sync();
  }

  void copy_tags_and_log() {
    for (const auto& [generation, name] : kept_.tags()) {
      const IndexRead still_readable(store_, generation);
      index_.put(Table::tags, name, index::encode(index::Tag{generation}));
      index_.put(Table::tagged, number_key(generation) + name, {});
    }
    IndexRead(store_).transaction.scan(Table::log, {}, [&](const index::Entry& entry) {
      if (index::leading_number(entry.key) > kept_.newest()) return false;
      index_.put(Table::log, entry.key, entry.value);
      return true;
    });
  }

  Connection& connection_;
  SharedStore& store_;
  const Folder& copy_;
  /// No pin keeps the file of a mapped tensor that can change.
  const Lock keep_files_ = store_.locks->share(lock_byte::backup);
  const KeptGenerations kept_{connection_};
  const index::Header source_ = IndexRead(store_).header;
  index::Header header_{.generation = kept_.newest(), .floor = kept_.newest(), .next_id = source_.next_id};
  index::Builder& index_;
  Tally tally_;
  SegmentBuilder segments_{copy_, index_, header_, full_segment_size(source_.live_bytes)};
  bool found_damage_ = false;
};

/// Data files take their permissions from the index, so this comes before any is made.
void prepare_copy(const Folder& source, const Folder& copy) {
  const Path source_index = index::Database::file_in(source.path());
  restrict_like(index::Database::file_in(copy.path()), status_of(source_index) ? source_index : source.format_file());
  for (const DataFile kind : {DataFile::segment, DataFile::mapped}) {
    make_folder(copy.subfolder(kind));
    restrict_like(copy.subfolder(kind), status_of(source.subfolder(kind)) ? source.subfolder(kind) : source.path());
  }
}

/// A record may have come from any of the source's segments, so the new ones get what the narrowest of those allows.
void restrict_segments(const Folder& source, const Folder& copy) {
  const std::vector<Id> copies = copy.list(DataFile::segment);
  if (copies.empty()) return;
  const Path first = copy.file(DataFile::segment, copies[0]);
  for (const Id id : source.list(DataFile::segment)) {
    try {
      restrict_like(first, source.file(DataFile::segment, id));
    } catch (const NotFound&) {  // NOLINT(bugprone-empty-catch): a sweep has removed it.
    }
  }
  for (const Id id : copies) restrict_like(copy.file(DataFile::segment, id), first);
}

std::vector<std::string> fill(Connection& connection, const Folder& source, const Folder& copy,
                              const ProgressCallback& progress) {
  restrict_like(copy.path(), source.path());
  const fs::perms final_permissions = fs::status(copy.path()).permissions();
  std::error_code unsupported;
  fs::permissions(copy.path(), fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, unsupported);

  std::vector<std::string> damaged;
  {
    index::Builder index(copy.path());
    prepare_copy(source, copy);
    damaged = Backup(connection, copy, index, progress).run();
  }
  copy.make_store(connection.store().format.sync);

  restrict_segments(source, copy);
  restrict_like(copy.path() / "journal", copy.subfolder(DataFile::segment));
  for (const std::string& name : list_folder(copy.path())) {
    if (fs::is_regular_file(copy.path() / name))
      restrict_like(copy.path() / name, index::Database::file_in(copy.path()));
  }
  fs::permissions(copy.path(), final_permissions, unsupported);
  for (const Path& folder : {copy.subfolder(DataFile::segment), copy.subfolder(DataFile::mapped), copy.path()})
    sync_folder(folder);
  return damaged;
}

}  // namespace

std::vector<std::string> back_up(Connection& connection, const Folder& model, const Path& destination,
                                 const ProgressCallback& progress) {
  if (status_of(destination)) fail<Exists>("'{}' exists; choose a new path", destination.native());
  if (!status_of(destination.parent_path()))
    fail<NotFound>("there is no folder '{}'", destination.parent_path().native());
  connection.store().look_again();
  Path unfinished;
  int attempt = 0;
  do {
    unfinished = fmt::format("{}.unfinished-{}-{}", destination.native(), getpid(), attempt++);
  } while (!make_folder(unfinished));
  std::vector<std::string> damaged;
  try {
    damaged = fill(connection, model, Folder(unfinished), progress);
    connection.check_interrupt();
    rename_path(unfinished, destination, Replace::no);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(unfinished, ignored);
    throw;
  }
  sync_name_of_folder(destination);
  return damaged;
}

}  // namespace tstore
