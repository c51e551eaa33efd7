#include "store/maintenance/verify.hpp"

#include "mmap/base/parallel.hpp"
#include "store/generations/attributes.hpp"
#include "store/generations/audit.hpp"
#include "store/maintenance/kept_versions.hpp"
#include "store/maintenance/tally.hpp"
#include "store/mapped/mapped_file.hpp"

namespace tstore {
namespace {

using index::Table;

constexpr int tries_at_one_commit = 16;

Box all_of(const Descriptor& tensor) { return {Shape::filled(tensor.shape.size(), 0), tensor.shape}; }

/// Reading an entry checks it. Returns where to go on, or nothing at the end.
std::optional<std::string> read_some_entries(const IndexRead& read, Table table, std::string_view from) {
  index::Cursor cursor(read.transaction, table);
  auto entry = cursor.seek(from);
  for (std::size_t i = 0; entry && i < index::versions_per_read; ++i) entry = cursor.next();
  return entry ? std::optional<std::string>(entry->key) : std::nullopt;
}

class Verifier {
 public:
  Verifier(Connection& connection, const ProgressCallback& progress, bool reads_data)
      : connection_(connection), store_(connection.store()), progress_(progress), reads_data_(reads_data) {}

  std::vector<Damage> run() && {
    report_failure({}, [&] { store_.look_again(); });
    if (!damage_.empty()) return std::move(damage_);
    report_failure({}, [&] { at_one_commit([](const IndexRead& read) { read.transaction.check_branches(); }); });
    for (std::size_t table = 0; table < index::table_count; ++table)
      report_failure({}, [&] { check_table(static_cast<Table>(table)); });
    report_failure(
        {}, [&] { at_one_commit([](const IndexRead& read) { audit_segments(read.transaction, read.header); }); });
    report_failure({}, [&] { check_files(); });
    report_failure({}, [&] { check_tensors(KeptGenerations(connection_)); });
    if (tally_) tally_->finish();
    std::ranges::stable_sort(damage_, {}, [](const Damage& damage) { return std::tie(damage.tag, damage.tensor); });
    return std::move(damage_);
  }

 private:
  void report_failure(Damage where, FunctionRef<void()> check) {
    try {
      return check();
    } catch (const NotFound&) {  // A mapped tensor was deleted meanwhile.
      return;
    } catch (const Corrupt& error) {
      where.cause = error.what();
    } catch (const Unsupported& error) {
      if (where.tensor.empty()) throw;
      where.cause = error.what();
    }
    const auto says_the_same = [&](const Damage& other) { return other.tensor.empty() && other.cause == where.cause; };
    if (!where.tensor.empty() || std::ranges::none_of(damage_, says_the_same)) damage_.push_back(std::move(where));
  }

  /// Sums hold within one commit only. Where writers overtake every try, it is left to their own audits.
  void at_one_commit(FunctionRef<void(const IndexRead&)> check) const {
    for (int tries = 0; tries < tries_at_one_commit; ++tries) {
      const IndexRead read(store_);
      try {
        check(read);
        if (read.is_at_header()) return;
      } catch (const Corrupt&) {
        if (read.is_at_header() && read.transaction.is_intact()) throw;
      }
    }
  }

  void check_table(Table table) const {
    for (std::optional<std::string> next = ""; next; connection_.check_interrupt())
      next = read_some_entries(IndexRead(store_), table, *next);
    at_one_commit([&](const IndexRead& read) { read.transaction.check_count(table); });
  }

  void check_files() const {
    for (const DataFile kind : {DataFile::segment, DataFile::mapped}) {
      const std::vector<Id> ids = store_.folder.list(kind);
      if (!ids.empty()) audit_file(store_.folder, kind, std::ranges::max(ids), IndexRead(store_).header);
    }
  }

  void check_tensors(const KeptGenerations& kept) {
    struct Name {
      std::string text;
      Generation seen_at;
    };
    if (reads_data_) tally_.emplace(progress_, kept.data_bytes(false));
    report_failure({}, [&] { check_attributes(store_id, kept.newest()); });
    std::map<Id, Name> named;
    report_failure({}, [&] {
      kept.for_each_seen(Table::names, {}, [&](const index::Version& version, Generation seen_at) {
        const auto name = index::decode<index::Name>(version.record);
        const bool is_newest = seen_at == kept.newest();
        if (!name.persistent && !(is_newest && store_.locks->is_locked(lock_byte::owner(name.tensor)))) return;
        if (is_newest || !named.contains(name.tensor))
          named[name.tensor] = {std::string(index::name_in(version.key)), seen_at};
      });
    });
    for (const auto& [id, name] : named) {
      std::optional<KeptTensor> tensor;
      report_failure({.tensor = name.text, .tag = kept.tag_of(name.seen_at)},
                     [&, id = id, is_newest = name.seen_at == kept.newest()] { tensor.emplace(kept, id, is_newest); });
      if (!tensor || tensor->versions.empty()) continue;
      const Descriptor& latest = tensor->versions.front().descriptor;
      const Generation seen_at = tensor->versions.front().seen_at;
      report_failure({latest.name, all_of(latest), {}, kept.tag_of(seen_at)}, [&] {
        check_attributes(latest.id, seen_at);
        latest.mapped() ? check_mapped(kept, *tensor) : check_chunks(kept, *tensor);
      });
    }
  }

  void check_attributes(Id owner, Generation generation) const {
    static_cast<void>(find_attributes(IndexRead(store_, generation).transaction, owner, generation));
  }

  void check_mapped(const KeptGenerations& kept, const KeptTensor& tensor) {
    if (!reads_data_) return;
    const auto check_file = [&](const Descriptor& shown, std::optional<std::string> tag) {
      report_failure({shown.name, all_of(shown), {}, std::move(tag)}, [&] {
        const MappedFile file(connection_, shown);
        if (!shown.constant) return static_cast<void>(file.open_whole());
        file.verify_checksum(file.content_checksum([&](std::uint64_t bytes) { tally_->add(bytes); }));
      });
    };
    const auto& [descriptor, death, seen_at] = tensor.versions.front();
    if (descriptor.constant || seen_at == kept.newest()) check_file(descriptor, kept.tag_of(seen_at));
    tensor.for_each_copy([&](const Descriptor& copy, bool is_first_of_its_file) {
      if (is_first_of_its_file) check_file(copy, kept.tags().find(copy.generation)->second);
    });
  }

  void check_chunks(const KeptGenerations& kept, const KeptTensor& tensor) {
    tensor.for_each_batch([&](std::span<const KeptChunk> batch) {
      if (!reads_data_) return;
      tensor.for_each_window(
          batch, [&](const ChunkFormat& format, const StoredChunks& chunks, std::span<const std::size_t> places) {
            const std::vector<std::string> causes = decode_all(format, chunks, places.size());
            std::uint64_t bytes = 0;
            for (std::size_t i = 0; i < places.size(); ++i) {
              bytes += chunks.address(i).size;
              if (causes[i].empty()) continue;
              const KeptChunk& chunk = batch[places[i]];
              damage_.push_back({format.tensor.name, format.region(format.coordinates(chunk.key)), causes[i],
                                 kept.tag_of(tensor.versions[chunk.seen_in].seen_at)});
            }
            tally_->add(bytes);
          });
    });
  }

  /// What is wrong with each chunk, or nothing.
  [[nodiscard]] std::vector<std::string> decode_all(const ChunkFormat& format, const StoredChunks& chunks,
                                                    std::size_t count) const {
    std::vector<std::string> causes(count);
    parallel_for(count, connection_.threads, [&](std::size_t i) {
      try {
        chunks.decode(i, {make_scratch(format.chunk_bytes).get(), format.chunk_bytes});
      } catch (const Corrupt& error) {
        causes[i] = error.what();
      } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): its checksum is right, but we lack its codec.
      }
    });
    return causes;
  }

  Connection& connection_;
  SharedStore& store_;
  const ProgressCallback& progress_;
  const bool reads_data_;
  std::optional<Tally> tally_;
  std::vector<Damage> damage_;
};

}  // namespace

std::vector<Damage> verify(Connection& connection, const ProgressCallback& progress) {
  return Verifier(connection, progress, true).run();
}

bool is_index_sound(Connection& connection) { return Verifier(connection, {}, false).run().empty(); }

}  // namespace tstore
