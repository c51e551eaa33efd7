#include "index/journal/blocks.hpp"

#include "mmap/base/checksum.hpp"
#include "mmap/paging.hpp"

namespace tstore::index {
namespace {

constexpr std::size_t block_header_bytes = 40;
constexpr std::uint32_t last_flag = 1;
constexpr std::uint32_t padded_flag = 2;
constexpr std::size_t change_header_bytes = 7;
constexpr std::uint32_t erased = UINT32_MAX;

constexpr std::size_t full_block_bytes = 1 << 20;
constexpr std::size_t kept_capacity = 4 * full_block_bytes;
// A block ends with the change that fills it, which may hold 16 MiB of attributes and their sizes.
constexpr std::size_t most_payload_bytes = 256 << 20;

}  // namespace

void BlockBuilder::add(const Change& change) {
  const std::string_view value = change.value.value_or("");
  std::array<std::byte, change_header_bytes> header{static_cast<std::byte>(change.table)};
  store_at(&header[1], static_cast<std::uint16_t>(change.key.size()));
  store_at(&header[3], change.value ? static_cast<std::uint32_t>(value.size()) : erased);
  bytes_.append(text_of(header)).append(change.key).append(value);
}

bool BlockBuilder::is_full() const { return bytes_.size() >= full_block_bytes; }

BlockEnd BlockBuilder::write(const File& file, std::uint64_t offset, const BlockHeader& header) {
  auto* const start = reinterpret_cast<std::byte*>(bytes_.data());
  store_at(start, header.link);
  store_at(start + 8, static_cast<std::uint32_t>(bytes_.size() - block_header_bytes));
  store_at(start + 12, (header.is_last ? last_flag : 0) | (header.is_padded ? padded_flag : 0));
  store_at(start + 16, header.sequence);
  store_at(start + 24, header.boot);
  store_at(start + 32, header.store);
  const std::uint64_t link = checksum(bytes_of(bytes_));
  bytes_.append(text_of(std::as_bytes(std::span(&link, 1))));
  file.write(offset, bytes_of(bytes_));
  const std::uint64_t end = offset + bytes_.size();
  clear();
  return {end, header.is_padded ? next_page(end) : end, link};
}

void BlockBuilder::clear() {
  bytes_.assign(block_header_bytes, '\0');
  if (bytes_.capacity() > kept_capacity) bytes_.shrink_to_fit();
}

BlockReader::BlockReader(const File& file, std::uint64_t offset, std::optional<std::uint64_t> link)
    : file_(file), size_(file.status().size), has_link_(link), end_{offset, offset, link.value_or(0)} {}

bool BlockReader::next() { return advance(true); }

bool BlockReader::skip() { return advance(false); }

bool BlockReader::advance(bool reads_payload) {
  const std::uint64_t offset = end_.next;
  if (offset > size_ || size_ - offset < block_header_bytes + link_bytes) return false;
  bytes_.resize(block_header_bytes);
  file_.read(offset, bytes_);
  WireReader fields(bytes_, "a block of the journal");
  BlockHeader header{.link = fields.field<std::uint64_t>(), .payload_bytes = fields.field<std::uint32_t>()};
  const auto flags = fields.field<std::uint32_t>();
  header.is_last = (flags & last_flag) != 0;
  header.is_padded = (flags & padded_flag) != 0;
  header.sequence = fields.field<std::uint64_t>();
  header.boot = fields.field<std::uint64_t>();
  header.store = fields.field<std::uint64_t>();
  const std::uint64_t covered = block_header_bytes + header.payload_bytes;
  if ((has_link_ && header.link != end_.link) || header.payload_bytes > most_payload_bytes ||
      covered + link_bytes > size_ - offset) {
    return false;
  }

  const std::uint64_t link = read_link(file_, offset + covered);
  if (reads_payload) {
    bytes_.resize(covered);
    file_.read(offset + block_header_bytes, MutableBytes(bytes_).subspan(block_header_bytes));
    if (checksum(bytes_) != link) return false;
  }
  const std::uint64_t end = offset + covered + link_bytes;
  end_ = {end, header.is_padded ? next_page(end) : end, link};
  header_ = header;
  return has_link_ = true;
}

void BlockReader::for_each_change(ChangeVisitor visit) const {
  WireReader payload(Bytes(bytes_).subspan(block_header_bytes), "a block of the journal");
  while (!payload.rest().empty()) {
    const auto table = payload.field<std::uint8_t>();
    const auto key_size = payload.field<std::uint16_t>();
    const auto value_size = payload.field<std::uint32_t>();
    if (table >= table_count) fail<Unsupported>("the journal has a table {}, which needs a newer tstore", table);
    Change change{static_cast<Table>(table), text_of(payload.take(key_size))};
    if (value_size != erased) change.value = text_of(payload.take(value_size));
    visit(change);
  }
}

bool BlockReader::is_sealed() const {
  return has_link_ && end_.next <= size_ && size_ - end_.next >= link_bytes && read_link(file_, end_.next) == end_.link;
}

std::uint64_t read_link(const File& file, std::uint64_t offset) {
  std::uint64_t link = 0;
  file.read(offset, std::as_writable_bytes(std::span(&link, 1)));
  return link;
}

}  // namespace tstore::index
