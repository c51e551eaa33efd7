// How a Buffer refuses and notices the writes that do not pass through its own calls.
#pragma once

#include <atomic>
#include <mutex>

#include <tstore/view.hpp>

#include "mmap/file.hpp"

namespace tstore {

/// How long a writable pointer may be used.
enum class Loan { until_ended, for_good };

/// Stands over the elements of one buffer, for as long as they do not move. Thread-safe.
///
/// Nothing sees a store through a pointer, so the watch remembers which bytes it has lent, and compares checksums.
class WriteWatch {
 public:
  /// The elements at one moment. The default is that of a new watch.
  struct Mark {
    std::uint64_t writes = 0;
    ByteRange summed;
    std::uint64_t sum = 0;
    /// More was on loan than is worth summing, so a change cannot be ruled out.
    bool blind = false;
  };

  /// With an epoch, other processes may not write.
  explicit WriteWatch(std::optional<std::uint64_t> only_for_epoch) : only_for_epoch_(only_for_epoch) {}

  /// Null, or why nothing may be written, in words that follow "a buffer that".
  [[nodiscard]] const char* refusal() const;
  void set_refusal(const char* reason) { refusal_ = reason; }
  /// Says that its buffer is gone.
  void retire() { retired_ = true; }

  /// `elements` is the address of the buffer's first.
  [[nodiscard]] Mark mark(const std::byte* elements);
  /// With null for `elements`, it goes by the writes that it was told of.
  [[nodiscard]] bool changed_since(const Mark& mark, const std::byte* elements) const;

 private:
  friend class Watchers;

  const std::optional<std::uint64_t> only_for_epoch_;
  std::atomic<const char*> refusal_ = nullptr;
  std::atomic<bool> retired_ = false;
  std::atomic<std::uint64_t> writes_ = 0;

  std::mutex mutex_;
  ByteRange lent_;  ///< Covers every loan there has been.
  ByteRange lent_for_good_;
  std::uint64_t open_loans_ = 0;
};

/// Who watches a buffer's elements: the buffer itself, and each one that its memory was wrapped from.
class Watchers {
 public:
  void add(std::shared_ptr<WriteWatch> watch) { entries_.push_back({std::move(watch), 0}); }
  /// For a buffer that starts `offset` bytes into this one.
  [[nodiscard]] Watchers shifted(std::uint64_t offset) const;

  /// The first of their refusals, or null.
  [[nodiscard]] const char* refusal() const;
  void note_write() const;
  /// Says that a writable pointer to `bytes` is handed out.
  void lend(ByteRange bytes, Loan loan) const;
  void end_loan() const;

 private:
  struct Entry {
    std::shared_ptr<WriteWatch> watch;
    std::uint64_t offset;  ///< Of our first byte among those that it watches.
  };
  std::vector<Entry> entries_;
};

/// The owner of a writable View of a buffer, and of the views derived from that.
class ViewGuard {
 public:
  /// `elements` is one packed axis that starts `offset` bytes into the buffer.
  [[nodiscard]] static View guard(View elements, std::uint64_t offset, const Watchers& watchers);
  /// A packed view with no guard, and the watchers that must then be asked and told in its place.
  [[nodiscard]] static std::pair<View, Watchers> unguard(View view);

  ViewGuard(const View& elements, std::uint64_t offset, Watchers watchers);
  ~ViewGuard();
  ViewGuard(const ViewGuard&) = delete;
  ViewGuard& operator=(const ViewGuard&) = delete;

  [[nodiscard]] const Watchers& watchers() const { return watchers_; }
  /// For a pointer that is used only while a View lives.
  void lend_briefly() const;
  void lend_for_good() const;

 private:
  const std::shared_ptr<const void> owner_;
  const std::byte* const data_;
  const ByteRange bytes_;
  const Watchers watchers_;
  mutable std::atomic<bool> lent_briefly_ = false;
  mutable std::atomic<bool> lent_for_good_ = false;
};

}  // namespace tstore
