#include "mmap/paging.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <functional>

#include "mmap/base/machine.hpp"
#include "mmap/base/signals.hpp"

namespace tstore {
namespace {

// The kernel silently cuts a request to the device's read-ahead or largest transfer. 128 KiB is the usual minimum.
constexpr std::ptrdiff_t request_bytes = 128 << 10;

std::byte* page_of(const std::byte* address) {
  return const_cast<std::byte*>(address) - reinterpret_cast<std::uintptr_t>(address) % getpagesize();
}

}  // namespace

bool is_resident(const std::byte* address) noexcept {
  unsigned char state = 0;
  return mincore(page_of(address), 1, &state) != 0 || (state & 1) != 0;
}

bool loads_without_waiting(const std::byte* address) noexcept {
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_THREAD, &before);
  madvise(page_of(address), 1, MADV_WILLNEED);  // A fault alone would also read all that is around the page.
  [[maybe_unused]] const std::byte loaded = *static_cast<const volatile std::byte*>(address);
  getrusage(RUSAGE_THREAD, &after);
  return after.ru_inblock == before.ru_inblock && after.ru_majflt == before.ru_majflt;
}

void prefer_huge_pages(Bytes memory) noexcept {
  std::byte* first = page_of(memory.data());
  madvise(first, memory.data() + memory.size() - first, MADV_HUGEPAGE);
}

void load_no_neighbours(Bytes memory) noexcept {
  std::byte* first = page_of(memory.data());
  madvise(first, memory.data() + memory.size() - first, MADV_RANDOM);
}

void offer_huge_pages(MutableBytes memory) noexcept {
  madvise(memory.data(), memory.size() / huge_page_bytes * huge_page_bytes, MADV_FREE);
}

ParallelLoad::ParallelLoad(Bytes range) noexcept {
  constexpr int populate_read = 22;  // MADV_POPULATE_READ, which a kernel before 5.14 refuses.
  if (address_space_limit()) return;
  const std::size_t share = std::max(range.size() / threads_.size() + 1, 2 * huge_page_bytes);
  const SignalsBlocked blocked;
  try {
    for (std::size_t i = 0; i * share < range.size(); ++i) {
      const Bytes part = range.subspan(i * share, std::min(share, range.size() - i * share));
      std::byte* first = page_of(part.data());
      threads_[i] = std::jthread(madvise, first, part.data() + part.size() - first, populate_read);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the reader loads the rest itself.
  }
}

void ReadAhead::add(Bytes range) noexcept {
  const std::byte* first = page_of(range.data());
  const std::byte* last = range.data() + range.size();
  if (std::less()(first, begin_) || std::less()(end_, first)) {
    request();
    begin_ = first;
    end_ = last;
  }
  end_ = std::max(end_, last);
}

void ReadAhead::request() noexcept {
  for (std::ptrdiff_t done = 0; done < end_ - begin_; done += request_bytes) {
    madvise(const_cast<std::byte*>(begin_) + done, std::min(request_bytes, end_ - begin_ - done), MADV_WILLNEED);
  }
}

}  // namespace tstore
