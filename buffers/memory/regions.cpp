#include "buffers/memory/regions.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "buffers/memory/file_mapping.hpp"
#include "mmap/paging.hpp"

namespace tstore {
namespace {

void advise_whole_pages(MutableBytes part, int advice) noexcept {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* start = part.data();
  std::size_t size = part.size();
  if (std::align(page, page, start, size) != nullptr) madvise(start, size - size % page, advice);
}

class AnonymousRegion final : public MemoryRegion {
 public:
  // Only aligned memory gets huge pages. The slack that this takes is never touched, so it costs only addresses.
  explicit AnonymousRegion(std::size_t size)
      : mapped_bytes_(size + huge_page_bytes),
        mapped_(mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (mapped_ == MAP_FAILED) {
      fail<NoSpace>("cannot map {} bytes of memory: {}", size, std::generic_category().message(errno));
    }
    void* start = mapped_;
    std::size_t room = mapped_bytes_;
    data_ = static_cast<std::byte*>(std::align(huge_page_bytes, size, start, room));
    prefer_huge_pages({data_, size});
  }
  ~AnonymousRegion() override { munmap(mapped_, mapped_bytes_); }

  [[nodiscard]] std::byte* data() const override { return data_; }

  void discard(MutableBytes part) noexcept override { advise_whole_pages(part, MADV_DONTNEED); }

  void release(MutableBytes part) noexcept override {
    // Or the kernel would fill the hole again to make a huge page.
    madvise(mapped_, mapped_bytes_, MADV_NOHUGEPAGE);
    discard(part);
  }

 private:
  std::size_t mapped_bytes_;
  void* mapped_;
  std::byte* data_ = nullptr;
};

/// It discards nothing, since a hole in the file would have no space reserved.
class FileRegion final : public MemoryRegion {
 public:
  FileRegion(const File& file, std::size_t size) : mapping_(map_or_no_space(file, size, Mapping::Access::write)) {
    file.allocate({0, size});
  }

  [[nodiscard]] std::byte* data() const override { return mapping_->data(); }
  void release(MutableBytes part) noexcept override { advise_whole_pages(part, MADV_REMOVE); }

 private:
  std::shared_ptr<const Mapping> mapping_;
};

}  // namespace

RegionSource anonymous_regions() {
  return [](std::size_t size) { return std::make_unique<AnonymousRegion>(size); };
}

RegionSource file_regions(const Path& folder) {
  return [folder = std::filesystem::absolute(folder)](std::size_t size) {
    return std::make_unique<FileRegion>(File::temporary(folder), size);
  };
}

}  // namespace tstore
