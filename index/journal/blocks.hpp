// What logs and checkpoints are made of: blocks of changes, each of which starts with the checksum of the one before.
#pragma once

#include "index/table.hpp"
#include "mmap/base/function_ref.hpp"
#include "mmap/file.hpp"

namespace tstore::index {

/// A put, or without a value an erase.
struct Change {
  Table table;
  std::string_view key;
  std::optional<std::string_view> value;
};
using ChangeVisitor = FunctionRef<void(const Change&)>;

/// The size of a link, which is a checksum.
inline constexpr std::uint64_t link_bytes = sizeof(std::uint64_t);

/// Throws Corrupt past the end of the file.
[[nodiscard]] std::uint64_t read_link(const File& file, std::uint64_t offset);

struct BlockHeader {
  std::uint64_t link = 0;
  std::uint32_t payload_bytes = 0;
  /// It ends a frame or a checkpoint.
  bool is_last = false;
  /// The next block starts at the next page, so that a torn write there cannot reach this one.
  bool is_padded = false;
  std::uint64_t sequence = 0;
  std::uint64_t boot = 0;
  std::uint64_t store = 0;
};

/// Where a block ends, and what the next must start with.
struct BlockEnd {
  std::uint64_t end = 0;
  std::uint64_t next = 0;
  std::uint64_t link = 0;
};

/// Gathers changes in memory.
class BlockBuilder {
 public:
  BlockBuilder() { clear(); }

  void add(const Change& change);
  [[nodiscard]] bool is_full() const;
  /// Writes them as one block, and is then empty. The payload's size is filled in.
  BlockEnd write(const File& file, std::uint64_t offset, const BlockHeader& header);
  void clear();

 private:
  std::string bytes_;
};

/// Goes through a file's blocks for as long as each is whole and linked to the one before. It borrows the file.
class BlockReader {
 public:
  /// With no link, the first block may have any.
  BlockReader(const File& file, std::uint64_t offset, std::optional<std::uint64_t> link);

  /// Returns false at the first thing that is no such block.
  bool next();
  /// The same, but reads only the header and the checksum, and trusts those.
  bool skip();
  [[nodiscard]] const BlockHeader& header() const { return header_; }
  /// After next(). Throws Corrupt.
  void for_each_change(ChangeVisitor visit) const;

  /// Of the last block that was read.
  [[nodiscard]] const BlockEnd& end() const { return end_; }
  /// Whether the link of a next block follows it, which is written only once the last has been committed.
  [[nodiscard]] bool is_sealed() const;
  /// Whether the file has more than that.
  [[nodiscard]] bool has_more() const { return size_ > (is_sealed() ? end_.next + link_bytes : end_.end); }

 private:
  bool advance(bool reads_payload);

  const File& file_;
  const std::uint64_t size_;
  bool has_link_;
  BlockEnd end_;
  BlockHeader header_;
  std::vector<std::byte> bytes_;
};

}  // namespace tstore::index
