#include "store/replica/disk_cache.hpp"

#include <algorithm>
#include "mmap/base/checksum.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/machine.hpp"

namespace tstore {
namespace {

constexpr std::uint64_t trims_per_capacity = 8;

std::uint64_t on_disk(std::uint64_t bytes) {
  constexpr std::uint64_t block = 4096;
  return (bytes / block + 1) * block;
}

}  // namespace

DiskCache::DiskCache(const Path& folder, std::uint64_t capacity)
    : folder_(std::filesystem::absolute(folder) / "tstore-chunks"), capacity_(capacity), added_(capacity) {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) fail_system(error.value(), "create", folder_.native());
}

Path DiskCache::path_of(const Extent& extent) const {
  return folder_ / fmt::format("{:016x}{:08x}", extent.checksum, extent.size);
}

Scratch DiskCache::find(const Extent& extent) const try {
  const auto file = open_if_there(path_of(extent), File::Access::read);
  if (!file) return {};
  Scratch bytes = make_scratch(extent.size);
  file->read(0, {bytes.get(), extent.size});
  if (checksum({bytes.get(), extent.size}) != extent.checksum) return {};
  touch(file->path());
  return bytes;
} catch (const Error&) {
  return {};
}

void DiskCache::insert(const Extent& extent, Bytes bytes) {
  const std::uint64_t cost = on_disk(bytes.size());
  const std::uint64_t step = capacity_ / trims_per_capacity;
  if (cost > step) return;
  const Path unfinished = fmt::format("{}.{:x}", path_of(extent).native(), random_number());
  try {
    if (added_.fetch_add(cost) + cost > step && added_.exchange(cost) > step) trim();
    File(unfinished, File::Access::create_private).write(0, bytes);
    rename_path(unfinished, path_of(extent), Replace::yes);
  } catch (const Error& error) {
    std::error_code ignored;
    std::filesystem::remove(unfinished, ignored);
    log(LogLevel::debug, "{}", error.what());
  }
}

void DiskCache::trim() const {
  struct Cached {
    std::filesystem::file_time_type used;
    std::uint64_t cost;
    std::string name;
  };
  std::vector<Cached> files;
  for (std::string& name : list_folder(folder_)) {
    std::error_code gone;
    const auto used = std::filesystem::last_write_time(folder_ / name, gone);
    if (const auto status = status_of(folder_ / name)) files.push_back({used, on_disk(status->size), std::move(name)});
  }
  std::ranges::sort(files, std::greater(), &Cached::used);
  for (std::uint64_t kept = capacity_ / trims_per_capacity; const Cached& file : files) {
    kept += file.cost;
    if (kept > capacity_) remove_file(folder_ / file.name);
  }
}

}  // namespace tstore
