#include "mmap/shared_mapping.hpp"

#include <sys/mman.h>

#include <map>

#include "mmap/base/fork.hpp"

namespace tstore {
namespace {

using Place = SharedMapping::Place;
/// With whether it may become writable.
using PlaceKey = std::pair<FileIdentity, bool>;

/// Children inherit the mappings, so this is guarded by hold_off_fork() and never freed.
std::map<PlaceKey, std::weak_ptr<Place>>& places() {
  static constinit std::map<PlaceKey, std::weak_ptr<Place>>* by_file = nullptr;
  if (by_file == nullptr) by_file = new std::map<PlaceKey, std::weak_ptr<Place>>;
  return *by_file;
}

}  // namespace

/// Its destructor takes hold_off_fork(), so no pointer to one may be dropped under that.
struct SharedMapping::Place {
  Place(const File& file, PlaceKey key, std::uint64_t size) : key(key), mapping(file, size, Mapping::Access::read) {}
  ~Place() {
    const auto no_fork = hold_off_fork();
    if (const auto found = places().find(key); found != places().end() && found->second.expired())
      places().erase(found);
  }

  const PlaceKey key;
  const Mapping mapping;
  /// Guarded by hold_off_fork().
  std::size_t writers = 0;
};

namespace {

std::shared_ptr<Place> place_for(const File& file, std::uint64_t size, std::uint64_t room, bool may_write) {
  const PlaceKey key{file.status().identity, may_write};
  for (std::shared_ptr<Place> fresh;; fresh = std::make_shared<Place>(file, key, size + room)) {
    std::shared_ptr<Place> known;
    const auto no_fork = hold_off_fork();
    if (const auto found = places().find(key); found != places().end()) known = found->second.lock();
    if (known && known->mapping.bytes().size() >= size) return known;
    if (!fresh) continue;
    places()[key] = fresh;
    return fresh;
  }
}

}  // namespace

SharedMapping::SharedMapping(const File& file, std::uint64_t size, std::uint64_t room, Use use)
    : place_(place_for(file, size, room, use != Use::never_writes)), writes_(use == Use::writes) {
  if (!writes_) return;
  const MutableBytes all = place_->mapping.bytes();
  const auto no_fork = hold_off_fork();
  // Not mprotect, since the first mapping may have come from a descriptor that cannot write.
  if (place_->writers == 0 &&
      mmap(all.data(), all.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.descriptor(), 0) == MAP_FAILED)
    fail_system(errno, "map", file.path().native());
  ++place_->writers;
}

SharedMapping::~SharedMapping() {
  if (!writes_) return;
  const auto no_fork = hold_off_fork();
  if (--place_->writers == 0) mprotect(data(), place_->mapping.bytes().size(), PROT_READ);
}

std::byte* SharedMapping::data() const { return place_->mapping.data(); }

}  // namespace tstore
