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
    if (raise_epoch(*remote, options.now)) return remote;
  }
  fail<Conflict>("the remote changed during each of {} tries", max_tries);
}

/// With the least size of each. Throws Corrupt if a manifest or map is damaged, since what it needs is then unknown.
std::map<PackId, std::uint64_t> needed_packs(const Remote& remote) {
  std::map<PackId, std::uint64_t> packs;
  const auto need = [&](const Extent& extent) { packs[extent.pack] = std::max(packs[extent.pack], extent.end()); };
  std::set<Extent> seen;
  for (const PushedVersion& pushed : remote.head.versions()) {
    if (!seen.insert(pushed.manifest).second) continue;
    need(pushed.manifest);
    const RemoteVersion version(remote, pushed);
    for (const auto& [name, entry] : version.manifest.entries) {
      for (std::size_t n = 0; n < entry.maps.size(); ++n) {
        if (!seen.insert(entry.maps[n].extent).second) continue;
        need(entry.maps[n].extent);
        const auto map = version.map(entry, n);
        for (const MapEntry& chunk : *map) need(chunk.payload);
      }
    }
  }
  return packs;
}

}  // namespace

bool raise_epoch(Remote& remote, bool now) {
  Head& head = remote.head;
  ++head.epoch;
  forget_old_versions(head);
  if (now) head.replaced.clear();
  head.add_token();
  return remote.replace_head(head);
}

bool is_incomplete(const Remote& remote) {
  std::map<PackId, std::uint64_t> lacking;
  try {
    lacking = needed_packs(remote);
  } catch (const Corrupt&) {
    return true;
  }
  remote.request([&](const std::stop_token& stop) {
    const auto note = [&](const std::string& name, std::uint64_t size) {
      const std::optional<PackId> pack = PackId::parse(name);
      const auto found = pack && name == pack->name() ? lacking.find(*pack) : lacking.end();
      if (found != lacking.end() && size >= found->second) lacking.erase(found);
      return true;
    };
    remote.objects->list(std::string(packs_folder), note, stop);
  });
  return !lacking.empty();
}

// A push names only what the HEAD that it read names, and packs of that HEAD's epoch. It can replace no other HEAD.
// So once the epoch has risen, a pack of an earlier one that HEAD does not need will never be needed again.
Traffic collect_garbage(const std::shared_ptr<ObjectStore>& objects, const GcOptions& options) {
  const std::unique_ptr<Remote> remote = start_epoch(objects, options);
  const auto needed = needed_packs(*remote);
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
