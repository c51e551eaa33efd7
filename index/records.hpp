// The values of the index's tables. Each is a fixed block, preceded by its length and version, then groups and variable
// data. docs/format.md gives the bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tstore::index {

/// In Table::header.
struct Header {
  static constexpr std::string_view key = "store";

  std::uint64_t generation = 0;
  /// An earlier generation is whole only if it is in Table::kept or Table::tagged.
  std::uint64_t floor = 0;
  /// Tensors and segments draw their IDs from this one sequence. 0 stands for the store itself.
  std::uint64_t next_id = 1;
  /// The sums of Segment::end and Segment::live over all segments.
  std::uint64_t segment_bytes = 0;
  std::uint64_t live_bytes = 0;
  /// Counts the commits that gave up a file, so other processes know when to unmap it.
  std::uint64_t removals = 0;
  /// In a store that does not sync: the boot during which it was last written, or 0 if all is on disk.
  std::uint64_t unsynced_boot = 0;
  /// As it was read. It is always written as format 2, which stops a tstore that knows only format 1.
  bool is_format_1 = false;
};

/// Where the journal ends as of this commit. In Table::header, but itself in no frame or checkpoint.
struct JournalPosition {
  static constexpr std::string_view key = "journal";

  std::uint64_t store = 0;
  /// Counts the index writes.
  std::uint64_t sequence = 0;
  std::uint64_t log = 0;
  /// Where the last frame ends, and where the next starts, which is later if this one was to be synced.
  std::uint64_t end = 0;
  std::uint64_t next = 0;
  /// The last block's checksum.
  std::uint64_t link = 0;
  std::uint64_t boot = 0;
  /// The log lacks a frame, so the next write starts another.
  bool is_broken = true;
};

struct Name {
  std::uint64_t tensor = 0;
  bool persistent = true;
};

struct Tensor {
  struct Axis {
    std::int64_t extent = 0;
    std::int64_t chunk = 0;
    std::string name;
  };
  std::uint8_t dtype = 0;
  std::uint8_t storage = 0;
  bool persistent = true;
  bool constant = false;
  bool has_dims = false;
  std::array<std::byte, 16> fill_value{};
  std::uint64_t reset = 0;
  std::uint64_t stored_bytes = 0;
  std::uint64_t content_checksum = 0;
  /// How many of the last rows are in Table::tails, and how many appends put them there.
  std::uint32_t tail_rows = 0;
  std::uint32_t tail_appends = 0;
  /// For the spans of a ragged tensor: the tensor of its values, and the type of its cells.
  std::uint64_t values = 0;
  std::uint8_t cell_type = 0;
  std::vector<Axis> axes;
  std::string name;
  std::string codec;
};

/// Stands for all attributes of one owner, and gets a new version whenever one of them changes.
struct Attrs {
  std::uint64_t count = 0;
  /// Of all keys and values.
  std::uint64_t bytes = 0;
  /// Format 1 has them all in this record. It is never written.
  std::map<std::string, std::string> bundle;
};

struct Attribute {
  std::string key;
  std::string value;
};

/// A tag's copy of a mapped tensor's elements.
struct Copy {
  std::uint64_t file = 0;
  std::uint64_t content_checksum = 0;
};

/// Where a chunk's record is. A size of 0 means that there is none.
struct Address {
  std::uint64_t segment = 0;
  std::uint64_t offset = 0;
  std::uint32_t size = 0;

  explicit operator bool() const { return size != 0; }
  auto operator<=>(const Address&) const = default;
};

struct Segment {
  /// The file's size as of its last commit.
  std::uint64_t end = 0;
  /// The bytes of records that some version still points to.
  std::uint64_t live = 0;
};

/// A deleted tensor whose chunks are yet to be retired.
struct Dropped {
  std::uint64_t death = 0;
  std::string resume_key;
};

struct Tag {
  std::uint64_t generation = 0;
};

struct Commit {
  std::int64_t unix_nanoseconds = 0;
  std::uint32_t process = 0;
  std::uint64_t omitted_changes = 0;
  struct Change {
    std::string action;
    std::string name;
    /// A box as i64s, its origin and then its shape. Empty for none.
    std::string region;
  };
  std::vector<Change> changes;
  std::string message;
};

template <class Record>
[[nodiscard]] std::string encode(const Record& record);
/// Throws Corrupt, or Unsupported for another version.
template <class Record>
[[nodiscard]] Record decode(std::string_view bytes);

}  // namespace tstore::index
