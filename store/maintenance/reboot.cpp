#include "store/maintenance/reboot.hpp"

#include "mmap/base/checksum.hpp"
#include "mmap/base/log.hpp"
#include "store/engine/index_access.hpp"
#include "store/maintenance/verify.hpp"

namespace tstore {
namespace {

/// Never 0.
std::uint64_t this_boot() {
  std::array<std::byte, 36> uuid{};
  File("/proc/sys/kernel/random/boot_id", File::Access::read).read(0, uuid);
  return checksum(uuid) | 1;
}

void replace_boot(Engine& engine, std::uint64_t expected, std::uint64_t boot) {
  Update update(engine);
  if (update.header.unsynced_boot != expected) return;
  update.header.unsynced_boot = boot;
  update.commit();
  engine.database.sync();
}

}  // namespace

void note_unsynced_use(Engine& engine) {
  if (engine.format.sync || IndexRead(engine).header.unsynced_boot != 0) return;
  replace_boot(engine, 0, this_boot());
}

void check_after_reboot(Context& context) {
  Engine& engine = context.engine();
  const std::uint64_t boot = IndexRead(engine).header.unsynced_boot;
  if (boot == 0 || boot == this_boot()) return;
  log(LogLevel::info, "verifying '{}', which does not sync and was last written before a reboot",
      engine.folder.path().native());
  const std::vector<Damage> damage = verify(context);
  if (!damage.empty()) {
    fail<Corrupt>(
        "it does not sync, and since a reboot {} regions are damaged, the first in '{}'; list them with `tstore "
        "verify`, "
        "then open it with the salvage option and overwrite or delete them",
        damage.size(), damage[0].tensor);
  }
  if (engine.writable && engine.format.write_features == 0) replace_boot(engine, boot, 0);
}

}  // namespace tstore
