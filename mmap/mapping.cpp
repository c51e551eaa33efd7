#include "mmap/mapping.hpp"

#include <sys/mman.h>

#include <boost/interprocess/mapped_region.hpp>
#include <map>

#include "mmap/base/fork.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/paging.hpp"

namespace tstore {
namespace {

namespace ipc = boost::interprocess;

/// Presents our descriptor as Boost's MemoryMappable.
struct Mappable {
  [[nodiscard]] ipc::mapping_handle_t get_mapping_handle() const {
    return ipc::ipcdetail::mapping_handle_from_file_handle(descriptor);
  }
  int descriptor;
};

struct MappedSpan {
  std::uintptr_t start;
  FileIdentity file;
  bool inherited;
};
/// By their end. Children inherit mappings, so this is guarded by hold_off_fork() and never freed.
std::map<std::uintptr_t, MappedSpan>& live_mappings() {
  static constinit std::map<std::uintptr_t, MappedSpan>* mappings = nullptr;
  static constinit std::uint64_t epoch = 0;
  if (mappings == nullptr) mappings = new std::map<std::uintptr_t, MappedSpan>;
  if (std::exchange(epoch, fork_epoch()) != fork_epoch()) {
    std::erase_if(*mappings, [](const auto& entry) { return !entry.second.inherited; });
  }
  return *mappings;
}

std::uintptr_t address_of(const std::byte* byte) { return reinterpret_cast<std::uintptr_t>(byte); }

/// Where memory lies: in a file, or with no identity in the address space.
std::pair<FileIdentity, ByteRange> locate(Bytes bytes) {
  const auto address = address_of(bytes.data());
  const auto found = live_mappings().upper_bound(address);
  if (found != live_mappings().end() && found->second.start <= address) {
    return {found->second.file, {address - found->second.start, bytes.size()}};
  }
  return {{}, {address, bytes.size()}};
}

}  // namespace

struct Mapping::Region : ipc::mapped_region {
  using mapped_region::mapped_region;
};

Mapping::Mapping(const File& file, std::uint64_t size, Access access, File::InChild in_child) {
  try {
    const auto mode = access == Access::read    ? ipc::read_only
                      : access == Access::write ? ipc::read_write
                                                : ipc::copy_on_write;
    // Without MAP_NORESERVE, a private mapping larger than memory is refused.
    region_ = std::make_unique<Region>(Mappable{file.descriptor()}, mode, 0, std::max<std::uint64_t>(size, 1), nullptr,
                                       MAP_NORESERVE);
  } catch (const ipc::interprocess_exception& error) {
    if (const auto limit = address_space_limit(); limit && error.get_native_error() == ENOMEM) {
      throw IoError(fmt::format("cannot map {} bytes of '{}': `ulimit -v` lets this process map {} in all; raise that "
                                "limit, or use chunked storage",
                                size, file.path().native(), *limit),
                    ENOMEM);
    }
    fail_system(error.get_native_error(), "map", file.path().native());
  }
  bytes_ = {static_cast<std::byte*>(region_->get_address()), size};

  const FileStatus status = file.status();
  // Nothing is in memory this far past the end, so a kernel that says otherwise says so of every page.
  hides_residency_ = size > status.size + huge_page_bytes && tstore::is_resident(&bytes_.back());
  const MappedSpan span{address_of(data()), status.identity, in_child == File::InChild::kept};
  const auto no_fork = hold_off_fork();
  if (!span.inherited) madvise(data(), region_->get_size(), MADV_DONTFORK);
  live_mappings().emplace(span.start + region_->get_size(), span);
}

Mapping::~Mapping() {
  const auto no_fork = hold_off_fork();
  live_mappings().erase(address_of(data()) + region_->get_size());
}

bool Mapping::is_resident(const std::byte* address) const noexcept {
  return hides_residency_ ? loads_without_waiting(address) : tstore::is_resident(address);
}

int Mapping::sync() const { return region_->flush(0, 0, false) ? 0 : errno; }

bool share_bytes(Bytes a, Bytes b) {
  if (a.empty() || b.empty()) return false;
  const auto no_fork = hold_off_fork();
  const auto [file_a, range_a] = locate(a);
  const auto [file_b, range_b] = locate(b);
  return file_a == file_b && range_a.offset < range_b.end() && range_b.offset < range_a.end();
}

}  // namespace tstore
