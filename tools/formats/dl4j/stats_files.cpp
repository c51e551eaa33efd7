// DL4J's training statistics, as files of one message or a FileStatsStorage: one table for each session and worker.
#include <set>

#include <tstore/checks.hpp>

#include "mmap/base/checksum.hpp"
#include "mmap/base/text.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/dl4j/mapdb.hpp"
#include "tools/formats/dl4j/schema.hpp"
#include "tools/formats/dl4j/update_row.hpp"

namespace tstore::formats {
namespace {

constexpr std::uint64_t max_message_bytes = 64 << 20;
/// These two bound what a few sparse messages can ask for.
constexpr std::size_t max_tensors = 100'000;
constexpr std::int64_t max_elements = std::int64_t{1} << 32;
/// In a FileStatsStorage a small big-endian number, which stands for a Java class, comes before each message.
constexpr std::size_t class_index_bytes = 4;

bool is_sqlite(std::string_view start) { return start.starts_with("SQLite format 3"); }

bool has_magic(std::string_view start) {
  return dl4j::message_name(bytes_of(start)) || has_mapdb_magic(start) || is_sqlite(start);
}

/// The decoder's Corrupt would blame the store.
dl4j::UpdateDecoder decode(Bytes message) try {
  const dl4j::UpdateDecoder update(message);
  const Bytes rest = message.subspan(dl4j::message_header_bytes + update.encoded_length());
  // DL4J may leave zeros there, and a later version may add strings.
  const bool is_padding = text_of(rest).find_first_not_of('\0') == std::string_view::npos;
  const bool has_next = dl4j::message_name(rest).has_value();
  if (!is_padding && (has_next || update.acting_version() == dl4j::schema_version)) {
    fail<DamagedFile>("{} bytes follow the Update message; each message needs a file of its own", rest.size());
  }
  return update;
} catch (const Corrupt& error) {
  throw DamagedFile(error.what());
}

/// Every string that may become part of a name, so that none is copied many times before it is refused.
void check_name_lengths(const dl4j::UpdateDecoder& update) {
  const auto check = [](std::string_view name) {
    if (name.size() > max_name_bytes)
      fail<Unsupported>("the name {} has more than {} bytes", quote(name), max_name_bytes);
  };
  check(update.session_id());
  check(update.worker_id());
  for (const dl4j::GcStatsView& gc : update.gc_stats()) check(gc.name);
  std::ranges::for_each(update.param_names(), check);
  std::ranges::for_each(update.layer_names(), check);
}

class StatsReader final : public Reader {
 public:
  explicit StatsReader(const std::vector<Path>& paths) {
    for (const Path& path : paths) {
      const auto read = [&] { read_file(path); };
      paths.size() == 1 ? read() : with_context(fmt::format("in '{}'", path.native()), read);
    }
    list_members();
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t member, const Box& box) override {
    const auto [table, column] = columns_[member];
    View window = window_.take(column->dtype, box.shape);
    table->read(*column, box, window);
    return window;
  }

 private:
  void read_file(const Path& path) {
    const File file = open_input(path);
    const std::uint64_t size = file.status().size;
    const std::string start = read_text(file, 0, std::min(size, magic_bytes));
    if (has_mapdb_magic(start)) return read_storage(file);
    if (is_sqlite(start)) {
      fail<Unsupported>(
          "it is a SQLite database, such as DL4J's J7FileStatsStorage writes, whose rows are Java objects; tstore "
          "reads "
          "the files of FileStatsStorage");
    }
    if (size < dl4j::message_header_bytes) fail<DamagedFile>("the file is cut short: it has only {} bytes", size);
    if (!has_magic(start)) fail<DamagedFile>("it is neither a message of DL4J's statistics nor a FileStatsStorage");
    if (size > max_message_bytes) {
      fail<Unsupported>("it has {} bytes, and the limit for a message is {}", size, max_message_bytes);
    }
    add_message(bytes_of(read_text(file, 0, size)));
  }

  void read_storage(const File& file) {
    for_each_mapdb_record(file, class_index_bytes + max_message_bytes, [&](std::uint64_t id, Bytes record) {
      // MapDB's own records start with a packed count, which never has two zero bytes.
      if (record.size() < class_index_bytes || load<std::uint16_t>(record.data()) != 0) return;
      const Bytes message = record.subspan(class_index_bytes);
      if (dl4j::message_name(message)) with_context(fmt::format("in record {}", id), [&] { add_message(message); });
    });
    const Path log = file.path().native() + ".wal.0";
    if (status_of(log)) {
      skipped_[log.filename()] = "it is a write-ahead log, which may hold later updates; let DL4J close the storage";
    }
  }

  void add_message(Bytes message) {
    const std::string name(*dl4j::message_name(message));
    if (name != "Update") {
      skipped_[name] = "this message describes the run, and only Update messages are imported";
      return;
    }
    const dl4j::UpdateDecoder update = decode(message);
    const Bytes encoded = message.first(dl4j::message_header_bytes + update.encoded_length());
    if (!seen_.emplace(update.time(), checksum(encoded)).second) return;
    check_name_lengths(update);
    if (!update.data_set_metadata().empty()) skipped_["dataSetMetaData"] = "it holds Java objects";

    Table& table = tables_[{std::string(update.session_id()), std::string(update.worker_id())}];
    tensors_ -= table.columns().size();
    add_update_row(table, update);
    tensors_ += table.columns().size();
    if (tensors_ > max_tensors) fail<Unsupported>("the updates make more than {} tensors", max_tensors);
  }

  void list_members() {
    std::int64_t elements = 0;
    for (auto& [ids, table] : tables_) {
      const std::string& prefix = contents_.tables.emplace_back(fmt::format("{}/{}/", ids.first, ids.second));
      table.sort();
      for (const auto& [name, column] : table.columns()) {
        Member& member = contents_.members.emplace_back(table.describe(column));
        member.name = prefix + name;
        columns_.emplace_back(&table, &column);
        elements += element_count(member.shape);
        if (elements > max_elements) fail<Unsupported>("the updates make more than {} elements", max_elements);
      }
    }
    for (const auto& [name, reason] : skipped_)
      contents_.members.push_back({.name = name, .skip_reason = reason, .is_data = false});
  }

  /// By session and worker.
  std::map<std::pair<std::string, std::string>, Table> tables_;
  /// The time and checksum of each update, since files may overlap.
  std::set<std::pair<std::int64_t, std::uint64_t>> seen_;
  std::map<std::string, std::string> skipped_;
  std::size_t tensors_ = 0;
  Contents contents_;
  /// For each member that is not skipped.
  std::vector<std::pair<const Table*, const Table::Column*>> columns_;
  WindowBuffer window_;
};

std::unique_ptr<Reader> open_together(const std::vector<Path>& paths, const ImportOptions& options) {
  if (options.append) {
    fail<InvalidArgument>(
        "training statistics cannot be appended, since updates differ in what they hold; give all the files together, "
        "with --overwrite");
  }
  return std::make_unique<StatsReader>(paths);
}

std::unique_ptr<Reader> open_stats(const Path& path, const ImportOptions& options) {
  return open_together({path}, options);
}

}  // namespace

const Format& dl4j_stats_format() {
  static const Format format{.name = "dl4j-stats",
                             .extensions = {".sbe", ".dl4j"},
                             .has_magic = has_magic,
                             .open = open_stats,
                             .open_together = open_together};
  return format;
}

}  // namespace tstore::formats
