#include "index/journal/journal_writer.hpp"

#include "mmap/base/log.hpp"
#include "mmap/base/machine.hpp"

namespace tstore::index {
namespace {

constexpr std::uint64_t least_full_log_bytes = 256 << 10;

}  // namespace

bool JournalWriter::is_at(const JournalPosition& committed) const noexcept try {
  if (!log_ || committed.is_broken || log_number_ != committed.log) return false;
  const FileStatus status = log_->status();
  return status.size == committed.next + link_bytes && status.links > 0;
} catch (const Error&) {
  return false;
}

void JournalWriter::begin(const JournalPosition& committed, bool is_at_it) noexcept {
  written_ = committed_ = committed;
  block_.clear();
  has_written_ = has_failed_ = false;
  starts_log_ = committed.is_broken;
  try {
    if (!is_at_it) find_end();
    // Power loss may have left holes anywhere in the log, and a checkpoint costs about as much as looking for them.
    starts_log_ = starts_log_ || committed.boot != this_boot() || has_outgrown_checkpoint();
  } catch (const std::exception& error) {
    log(LogLevel::warn, "{}", error.what());
    starts_log_ = true;
  }
}

void JournalWriter::find_end() {
  log_.reset();
  checkpoint_bytes_ = 0;
  for (const std::uint64_t number : folder_.numbers()) {
    if (number > committed_.log) folder_.remove(number);
  }
  auto file = open_if_there(folder_.log(committed_.log), File::Access::write);
  const std::uint64_t size = file ? file->status().size : 0;
  if (committed_.is_broken || size < committed_.end ||
      read_link(*file, committed_.end - link_bytes) != committed_.link) {
    starts_log_ = true;
    return;
  }
  if (size > committed_.next + link_bytes) file->truncate(committed_.next + link_bytes);
  log_ = std::move(file);
  log_number_ = committed_.log;
}

bool JournalWriter::has_outgrown_checkpoint() {
  if (committed_.end < least_full_log_bytes) return false;
  if (checkpoint_bytes_ == 0)
    checkpoint_bytes_ = status_of(folder_.checkpoint(committed_.log)).value_or(FileStatus{}).size;
  return checkpoint_bytes_ != 0 && committed_.end >= 2 * checkpoint_bytes_;
}

void JournalWriter::add(const Change& change) noexcept {
  attempt([&] {
    block_.add(change);
    if (block_.is_full()) write_block(false, false);
  });
}

JournalPosition JournalWriter::end(bool will_be_synced) noexcept {
  if (!attempt([&] { write_block(true, will_be_synced); })) {
    // A torn seal takes no space, and tells a repair without the index that this log is not all.
    std::error_code ignored;
    if (!committed_.is_broken)
      std::filesystem::resize_file(folder_.log(committed_.log), committed_.next + link_bytes - 1, ignored);
    written_ = committed_;
    written_.is_broken = true;
    written_.link = 0;  // So that the next log does not seem to follow on.
  }
  written_.store = store_;
  written_.sequence = committed_.sequence + 1;
  return written_;
}

void JournalWriter::write_block(bool is_last, bool is_padded) {
  if (!std::exchange(has_written_, true) && starts_log_) {
    log_.reset();
    checkpoint_bytes_ = 0;
    log_number_ = committed_.log + 1;
    log_ = folder_.create(folder_.log(log_number_));
    written_ = {.log = log_number_, .link = committed_.link, .boot = this_boot(), .is_broken = false};
  }
  const BlockEnd block = block_.write(*log_, written_.next,
                                      {.link = written_.link,
                                       .is_last = is_last,
                                       .is_padded = is_padded,
                                       .sequence = committed_.sequence + 1,
                                       .boot = written_.boot,
                                       .store = store_});
  written_.end = block.end;
  written_.next = block.next;
  written_.link = block.link;
}

void JournalWriter::seal() noexcept {
  has_written_ = false;
  attempt([&] { log_->write(written_.next, std::as_bytes(std::span(&written_.link, 1))); });
}

void JournalWriter::abandon() noexcept {
  if (!std::exchange(has_written_, false)) return;
  try {
    starts_log_ ? folder_.remove(log_number_) : log_->truncate(committed_.next + link_bytes);
  } catch (const std::exception& error) {
    log(LogLevel::warn, "{}", error.what());
  }
  log_.reset();
}

bool JournalWriter::attempt(FunctionRef<void()> work) noexcept {
  try {
    if (!has_failed_) work();
  } catch (const std::exception& error) {
    log(LogLevel::warn, "the journal will start again: {}", error.what());
    has_failed_ = true;
    abandon();
  }
  return !has_failed_;
}

}  // namespace tstore::index
