#include "store/replica/collector.hpp"

#include "store/replica/remote_version.hpp"

namespace tstore {
namespace {

std::unique_ptr<Remote> start_epoch(const std::shared_ptr<ObjectStore>& objects, const GcOptions& options) {
  constexpr int max_tries = 20;
  for (int tries = 0; tries < max_tries; ++tries) {
    auto remote = std::make_unique<Remote>(objects, OpenOptions{.check_interrupt = options.check_interrupt});
    remote->check_exists();
    if (tries == 0) remote->check_conditions();
    Head& head = remote->head;
    ++head.epoch;
    forget_old_versions(head);
    if (options.now) head.replaced.clear();
    head.add_token();
    if (remote->replace_head(head)) return remote;
  }
  fail<Conflict>("the remote changed during each of {} tries", max_tries);
}

/// Throws Corrupt if a manifest or map is damaged, since what it needs is then unknown.
std::set<PackId> needed_packs(const Remote& remote) {
  std::set<PackId> packs;
  std::set<Extent> seen;
  for (const PushedVersion& pushed : remote.head.versions()) {
    if (!seen.insert(pushed.manifest).second) continue;
    packs.insert(pushed.manifest.pack);
    const RemoteVersion version(remote, pushed);
    for (const auto& [name, entry] : version.manifest.entries) {
      for (std::size_t n = 0; n < entry.maps.size(); ++n) {
        if (!seen.insert(entry.maps[n].extent).second) continue;
        packs.insert(entry.maps[n].extent.pack);
        const auto map = version.map(entry, n);
        for (const MapEntry& chunk : *map) packs.insert(chunk.payload.pack);
      }
    }
  }
  return packs;
}

}  // namespace

// A push names only what the HEAD that it read names, and packs of that HEAD's epoch. It can replace no other HEAD.
// So once the epoch has risen, a pack of an earlier one that HEAD does not need will never be needed again.
Traffic collect_garbage(const std::shared_ptr<ObjectStore>& objects, const GcOptions& options) {
  const std::unique_ptr<Remote> remote = start_epoch(objects, options);
  const std::set<PackId> needed = needed_packs(*remote);
  std::vector<std::string> unneeded;
  Traffic removed;
  remote->request([&](const std::stop_token& stop) {
    const auto note = [&](const std::string& name, std::uint64_t size) {
      const std::optional<PackId> pack = PackId::parse(name);
      if (pack && pack->epoch < remote->head.epoch && (!needed.contains(*pack) || name != pack->name())) {
        unneeded.push_back(name);
        removed = {removed.bytes + size, removed.requests + 1};
      }
      return true;
    };
    objects->list(std::string(packs_folder), note, stop);
  });
  Requests removals = remote->requests();
  for (const std::string& name : unneeded)
    removals.start([&objects, &name](const std::stop_token& stop) { objects->remove(name, stop); });
  removals.wait();
  return removed;
}

}  // namespace tstore
