#include "store/generations/tails.hpp"

#include "index/versions.hpp"

namespace tstore {

std::string tail_key(Id tensor, std::int64_t first_row) { return index::chunk_key(tensor, {&first_row, 1}); }

std::int64_t first_row_in(std::string_view tail_key) {
  index::take_number(tail_key);
  return static_cast<std::int64_t>(index::take_number(tail_key));
}

std::string read_tail(const index::Transaction& transaction, const Descriptor& tensor, Generation generation) {
  std::string rows;
  if (!tensor.tail) return rows;
  const std::size_t row_bytes = tensor.chunk_row_bytes();
  bool is_unbroken = true;
  for_each_visible(transaction, index::Table::tails, index::number_key(tensor.id), generation,
                   [&](const index::Version& version) {
                     is_unbroken &= (first_row_in(version.key) - tensor.tail.first_row) * row_bytes == rows.size();
                     rows += version.record;
                   });
  if (!is_unbroken || rows.size() != tensor.tail.rows * row_bytes)
    fail<Corrupt>("the index has lost some of its last {} rows; run `tstore repair`", tensor.tail.rows);
  return rows;
}

bool tail_differs(const Descriptor& before, const Descriptor& now, std::string_view chunk) {
  return before.tail != now.tail && (chunk == before.tail_chunk() || chunk == now.tail_chunk());
}

}  // namespace tstore
