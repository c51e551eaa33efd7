// The file is made of pages of 1 MiB. The first holds the header and the start of the index, which has a big-endian
// word for each record id. Words keep parity in their low bits.
#include "tools/formats/dl4j/mapdb.hpp"

#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

constexpr std::uint64_t page_bytes = 1 << 20;
constexpr std::uint64_t word_bytes = 8;
constexpr std::uint64_t last_id_at = 32;
constexpr std::uint64_t file_end_at = 40;
/// An index page has the link to the next one, a spare word, and its entries. Later pages have the link second.
constexpr std::uint64_t first_link_at = 32864;
constexpr std::uint64_t first_entries_at = 32880;
constexpr std::uint64_t later_link_at = 8;
constexpr std::uint64_t later_entries_at = 16;

std::uint64_t word_in(std::string_view bytes, std::uint64_t offset) {
  return __builtin_bswap64(load<std::uint64_t>(bytes_of(bytes).data() + offset));
}

std::uint64_t without_parity(std::uint64_t page_offset) { return page_offset & ~std::uint64_t{0xFFFF}; }

/// An index entry, or the link from one piece of a record to the next.
struct Pointer {
  std::uint64_t bits;

  [[nodiscard]] std::uint64_t size() const { return bits >> 48; }
  [[nodiscard]] std::uint64_t offset() const { return bits & 0x0000'FFFF'FFFF'FFF0; }
  [[nodiscard]] bool is_linked() const { return (bits & 8) != 0; }
  [[nodiscard]] bool has_data() const {
    const bool is_null_or_deleted = size() >= 0xFFFE;
    const bool is_unused = (bits & 4) != 0;
    const bool is_inside_index = !is_linked() && size() < 6;
    return !is_null_or_deleted && !is_unused && !is_inside_index;
  }
};

class RecordReader {
 public:
  RecordReader(const File& file, std::uint64_t max_bytes)
      : file_(file), file_size_(file.status().size), unclaimed_(file_size_), max_bytes_(max_bytes) {}

  std::string read(std::uint64_t id, Pointer piece) {
    std::string record;
    while (true) {
      const std::string bytes = read_piece(id, piece);
      record.append(bytes, piece.is_linked() ? word_bytes : 0);
      if (record.size() > max_bytes_)
        fail<Unsupported>("record {} is larger than the limit of {} bytes", id, max_bytes_);
      if (!piece.is_linked()) return record;
      piece = {word_in(bytes, 0)};
    }
  }

 private:
  std::string read_piece(std::uint64_t id, Pointer piece) {
    if (piece.offset() < page_bytes || piece.offset() + piece.size() > file_size_ ||
        (piece.is_linked() && piece.size() <= word_bytes)) {
      fail<DamagedFile>("record {} is damaged: it claims {} bytes at offset {}, in a file of {}", id, piece.size(),
                        piece.offset(), file_size_);
    }
    // Pieces never overlap, so this stops a loop of links and bounds the work by the size of the file.
    if (piece.size() > unclaimed_) fail<DamagedFile>("its records claim more bytes than the file has");
    unclaimed_ -= piece.size();
    return read_text(file_, piece.offset(), piece.size());
  }

  const File& file_;
  std::uint64_t file_size_;
  std::uint64_t unclaimed_;
  std::uint64_t max_bytes_;
};

}  // namespace

bool has_mapdb_magic(std::string_view start) { return start.starts_with("\x4A\x03"); }

void for_each_mapdb_record(const File& file, std::uint64_t max_bytes,
                           FunctionRef<void(std::uint64_t id, Bytes record)> visit) {
  const std::uint64_t file_size = file.status().size;
  std::string page = read_text(file, 0, page_bytes);
  if (const std::uint64_t end = without_parity(word_in(page, file_end_at)); end > file_size) {
    fail<DamagedFile>("the file is cut short: it has {} bytes, and its header says {}", file_size, end);
  }
  const std::uint64_t last_id = word_in(page, last_id_at) >> 3;
  if (last_id > file_size / word_bytes) fail<DamagedFile>("its header is damaged: it claims {} records", last_id);

  RecordReader records(file, max_bytes);
  std::uint64_t page_offset = 0;
  std::uint64_t place = first_entries_at;
  for (std::uint64_t id = 1; id <= last_id; ++id, place += word_bytes) {
    if (place == page_bytes) {
      const std::uint64_t next = without_parity(word_in(page, page_offset == 0 ? first_link_at : later_link_at));
      if (next <= page_offset || next > file_size) fail<DamagedFile>("its index ends before record {}", id);
      page_offset = next;
      page = read_text(file, page_offset, page_bytes);
      place = later_entries_at;
    }
    const Pointer entry{word_in(page, place)};
    if (entry.bits != 0 && std::popcount(entry.bits) % 2 == 0) {
      fail<DamagedFile>("the index entry of record {} is damaged: its parity is wrong", id);
    }
    if (entry.has_data()) visit(id, bytes_of(records.read(id, entry)));
  }
}

}  // namespace tstore::formats
