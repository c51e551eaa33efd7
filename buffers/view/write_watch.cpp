#include "buffers/view/write_watch.hpp"

#include "mmap/base/checksum.hpp"
#include "mmap/base/fork.hpp"

namespace tstore {
namespace {

/// Keeps the cost of a flush in proportion to what was written, even in a file that is larger than memory.
constexpr std::uint64_t most_summed_bytes = 64 << 20;

std::uint64_t sum_of(const std::byte* elements, ByteRange range) {
  return checksum({elements + range.offset, range.size});
}

ByteRange covering(ByteRange a, ByteRange b) {
  if (a.size == 0 || b.size == 0) return a.size == 0 ? b : a;
  const std::uint64_t first = std::min(a.offset, b.offset);
  return {first, std::max(a.end(), b.end()) - first};
}

/// True for one caller only. The others merely load.
bool is_first(std::atomic<bool>& done) { return !done.load(std::memory_order_relaxed) && !done.exchange(true); }

}  // namespace

const char* WriteWatch::refusal() const {
  if (only_for_epoch_ && *only_for_epoch_ != fork_epoch()) {
    return "lies in the parent process's workspace files; dup() it before the fork";
  }
  return refusal_;
}

WriteWatch::Mark WriteWatch::mark(const std::byte* elements) {
  const std::lock_guard lock(mutex_);
  const ByteRange out = open_loans_ > 0 || lent_.size <= most_summed_bytes ? lent_ : lent_for_good_;
  if (out.size > most_summed_bytes) return {.writes = writes_, .blind = true};
  return {.writes = writes_, .summed = out, .sum = sum_of(elements, out)};
}

bool WriteWatch::changed_since(const Mark& mark, const std::byte* elements) const {
  if (mark.blind || writes_ != mark.writes) return true;
  return elements != nullptr && mark.summed.size > 0 && sum_of(elements, mark.summed) != mark.sum;
}

Watchers Watchers::shifted(std::uint64_t offset) const {
  Watchers result;
  for (const Entry& entry : entries_) {
    // Or a loop that keeps wrapping its last buffer would gather watches without end.
    const bool is_idle = entry.watch->retired_ && entry.watch->refusal_ == nullptr && !entry.watch->only_for_epoch_;
    if (!is_idle) result.entries_.push_back({entry.watch, entry.offset + offset});
  }
  return result;
}

const char* Watchers::refusal() const {
  for (const Entry& entry : entries_) {
    if (const char* reason = entry.watch->refusal()) return reason;
  }
  return nullptr;
}

void Watchers::note_write() const {
  for (const Entry& entry : entries_) ++entry.watch->writes_;
}

void Watchers::lend(ByteRange bytes, Loan loan) const {
  for (const auto& [watch, offset] : entries_) {
    const std::lock_guard lock(watch->mutex_);
    const ByteRange range{bytes.offset + offset, bytes.size};
    watch->lent_ = covering(watch->lent_, range);
    if (loan == Loan::for_good) {
      watch->lent_for_good_ = covering(watch->lent_for_good_, range);
    } else {
      ++watch->open_loans_;
    }
    ++watch->writes_;
  }
}

void Watchers::end_loan() const {
  for (const Entry& entry : entries_) {
    const std::lock_guard lock(entry.watch->mutex_);
    --entry.watch->open_loans_;
  }
}

View ViewGuard::guard(View elements, std::uint64_t offset, const Watchers& watchers) {
  auto guard = std::make_shared<const ViewGuard>(elements, offset, watchers);
  elements.guard_ = guard.get();
  elements.owner_ = std::move(guard);
  return elements;
}

std::pair<View, Watchers> ViewGuard::unguard(View view) {
  const ViewGuard* guard = std::exchange(view.guard_, nullptr);
  if (guard == nullptr) return {std::move(view), Watchers()};
  Watchers watchers = guard->watchers_.shifted(guard->bytes_.offset + (view.data_ - guard->data_));
  view.owner_ = std::shared_ptr(guard->owner_);  // The copy comes first, since this may free the guard.
  return {std::move(view), std::move(watchers)};
}

ViewGuard::ViewGuard(const View& elements, std::uint64_t offset, Watchers watchers)
    : owner_(elements.owner()),
      data_(elements.data()),
      bytes_{offset, static_cast<std::uint64_t>(elements.nbytes())},
      watchers_(std::move(watchers)) {}

ViewGuard::~ViewGuard() {
  if (lent_briefly_) watchers_.end_loan();
}

void ViewGuard::lend_briefly() const {
  if (is_first(lent_briefly_)) watchers_.lend(bytes_, Loan::until_ended);
}

void ViewGuard::lend_for_good() const {
  if (is_first(lent_for_good_)) watchers_.lend(bytes_, Loan::for_good);
}

}  // namespace tstore
