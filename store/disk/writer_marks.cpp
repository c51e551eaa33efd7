#include "store/disk/writer_marks.hpp"

#include "index/database.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/paging.hpp"
#include "mmap/permissions.hpp"

namespace tstore {
namespace {

constexpr std::size_t first_mark = sizeof(std::uint64_t);

using Page = std::array<std::byte, page_bytes>;

void write_number(const File& file, std::uint64_t offset, WireField auto number) {
  file.write(offset, std::as_bytes(std::span(&number, 1)));
}

}  // namespace

WriterMarks::AtWork::AtWork(WriterMarks& marks) : marks_(marks) {
  const std::lock_guard guard(marks_.mutex_);
  if (marks_.at_work_++ == 0) marks_.mark(1);
}

WriterMarks::AtWork::~AtWork() {
  const std::lock_guard guard(marks_.mutex_);
  if (--marks_.at_work_ == 0 && marks_.file_) marks_.mark(0);
}

void WriterMarks::open() {
  folder_.check_in_place();
  File file = open_or_create_like(folder_.path() / "writers", index::Database::file_in(folder_.path()));
  if (file.status().size < page_bytes) file.allocate({0, page_bytes});
  for (own_byte_ = first_mark; own_byte_ < page_bytes; ++own_byte_) {
    own_lock_ = locks_.try_lock(lock_byte::writer(own_byte_), LockKind::exclusive);
    if (own_lock_) break;
  }
  std::byte earlier_mark{1};
  if (own_lock_) file.read(own_byte_, {&earlier_mark, 1});
  if (earlier_mark != std::byte{0}) write_number(file, 0, std::uint64_t{0});
  if (own_lock_) file_ = std::move(file);
}

void WriterMarks::mark(std::uint8_t value) noexcept {
  try {
    if (!file_) open();
    if (file_) write_number(*file_, own_byte_, value);
  } catch (const std::exception& error) {
    file_.reset();
    own_lock_.release();
    log(LogLevel::warn, "{}", error.what());
  }
}

bool WriterMarks::take_sweep() try {
  const std::lock_guard guard(mutex_);
  if (!file_) return true;
  Page page;
  file_->read(0, page);
  const std::uint64_t boot = this_boot();
  bool due = load<std::uint64_t>(page.data()) != boot;
  if (due) write_number(*file_, 0, boot);
  for (std::size_t byte = first_mark; byte < page.size(); ++byte) {
    if (page[byte] == std::byte{0}) continue;
    if (const Lock abandoned = locks_.try_lock(lock_byte::writer(byte), LockKind::exclusive)) {
      write_number(*file_, byte, std::uint8_t{0});
      due = true;
    }
  }
  return due;
} catch (const Error&) {
  return true;
}

void WriterMarks::leave_for_sweep() noexcept {
  try {
    const std::lock_guard guard(mutex_);
    if (file_) write_number(*file_, 0, std::uint64_t{0});
  } catch (const std::exception& error) {
    log(LogLevel::warn, "{}", error.what());
  }
}

}  // namespace tstore
