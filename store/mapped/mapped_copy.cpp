#include "store/mapped/mapped_copy.hpp"

#include "buffers/memory/scratch.hpp"
#include "mmap/base/checksum.hpp"

namespace tstore {
namespace {

constexpr std::size_t compared_bytes = 1 << 20;

}  // namespace

std::uint64_t copy_file_elements(const File& from, const File& to, std::uint64_t bytes, BlockCallback on_block) {
  const Scratch buffer = make_scratch(std::clamp<std::uint64_t>(bytes, 1, checksum_block_bytes));
  std::uint64_t sum = 0;
  for (std::uint64_t done = 0; done < bytes; done += checksum_block_bytes) {
    const MutableBytes block{buffer.get(), std::min(bytes - done, checksum_block_bytes)};
    from.read(mapped_header_bytes + done, block);
    sum = checksum(block, sum);
    to.write(mapped_header_bytes + done, block);
    on_block(block.size());
    if (bytes > checksum_block_bytes) to.start_sync({mapped_header_bytes + done, block.size()});
  }
  return sum;
}

bool has_same_elements(Connection& connection, const Descriptor& constant, const Descriptor& other) try {
  if (constant.shape != other.shape) return false;
  const MappedFile kept(connection, constant);
  const std::array files{kept.open_whole(), MappedFile(connection, other).open_whole()};
  const std::size_t size = std::clamp<std::uint64_t>(constant.nbytes(), 1, compared_bytes);
  const std::array buffers{make_scratch(size), make_scratch(size)};
  for (std::uint64_t done = 0; done < constant.nbytes(); done += size) {
    connection.check_interrupt();
    const std::size_t part = std::min(constant.nbytes() - done, size);
    for (const int i : {0, 1}) files[i].read(mapped_header_bytes + done, {buffers[i].get(), part});
    if (std::memcmp(buffers[0].get(), buffers[1].get(), part) != 0) return false;
  }
  kept.verify_checksum();
  return true;
} catch (const Corrupt&) {
  return false;
}

}  // namespace tstore
