// The commands that go over a whole store: verify, repair, compact and backup.
#include <fmt/format.h>

#include <set>

#include <tstore/repair.hpp>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"
#include "tools/cli/locations.hpp"
#include "tools/cli/lookup.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/terminal.hpp"

namespace tstore::cli {
namespace {

/// As --slice takes it.
std::string format_region(const Box& box) {
  std::vector<std::string> ranges;
  ranges.reserve(box.shape.size());
  for (std::size_t axis = 0; axis < box.shape.size(); ++axis) {
    ranges.push_back(fmt::format("{}:{}", box.origin[axis], box.origin[axis] + box.shape[axis]));
  }
  return ranges.empty() ? "..." : fmt::format("{}", fmt::join(ranges, ", "));
}

/// The tensor's chunk that starts at `origin`, if it has one and that cannot be read.
std::optional<Box> damaged_chunk(const Snapshot& snapshot, const std::string& name, const Shape& origin) {
  if (name.empty() || !snapshot.contains(name)) return std::nullopt;
  const TensorInfo tensor = snapshot.info(name);
  if (tensor.storage != Storage::chunked || tensor.shape.size() != origin.size()) return std::nullopt;
  Box chunk{origin, tensor.chunks};
  for (std::size_t axis = 0; axis < origin.size(); ++axis) {
    if (origin[axis] >= tensor.shape[axis] || origin[axis] % tensor.chunks[axis] != 0) return std::nullopt;
    chunk.shape[axis] = std::min(chunk.shape[axis], tensor.shape[axis] - origin[axis]);
  }
  try {
    static_cast<void>(snapshot[name].read(Selection(Box{origin, Shape::filled(origin.size(), 1)})));
    return std::nullopt;
  } catch (const Corrupt&) {
    return chunk;
  }
}

/// The tag that --at stands for, or nothing for the newest generation. A verify reads no others.
std::optional<std::string> tag_to_verify(const Store& store, const std::string& word) {
  const Version version = version_called(store, word);
  const auto* generation = std::get_if<Generation>(&version);
  if (generation == nullptr) return word;
  for (const auto& [tag, tagged] : store.tags()) {
    if (tagged == *generation) return tag;
  }
  if (*generation != store.generation())
    fail<NotFound>("generation {} is neither tagged nor the newest, and only those can be verified", *generation);
  return std::nullopt;
}

/// Store::verify names a chunk once, by the newest generation that has it. A tag may have it too, under any name but
/// in the same place. Other damage cannot be traced so, and is kept.
std::vector<Damage> damage_at(const Store& store, const std::string& tag, const std::vector<Damage>& all) {
  const Snapshot snapshot = store.snapshot(tag);
  const std::vector<std::string> names = snapshot.keys();
  std::vector<Damage> found;
  std::set<std::pair<std::string, std::string>> listed;
  for (const Damage& damage : all) {
    const Snapshot owner = damage.tag ? store.snapshot(*damage.tag) : store.snapshot();
    const auto own = damaged_chunk(owner, damage.tensor, damage.region.origin);
    if (!own || own->shape != damage.region.shape) {
      found.push_back(damage);
      continue;
    }
    for (const std::string& name : names) {
      check_interrupt();
      const auto chunk = damaged_chunk(snapshot, name, damage.region.origin);
      if (chunk && listed.emplace(name, format_region(*chunk)).second)
        found.push_back({name, *chunk, damage.cause, tag});
    }
  }
  return found;
}

void print_damage(const std::vector<Damage>& damages, bool json) {
  std::vector<std::string> objects;
  Table rows{{"TENSOR", "SLICE", "TAG", "CAUSE"}};
  for (const auto& [tensor, region, cause, tag] : damages) {
    objects.push_back(fmt::format(R"({{"tensor":{},"slice":"{}","tag":{},"cause":{}}})", json_string(tensor),
                                  format_region(region), tag ? json_string(*tag) : "null", json_string(cause)));
    rows.push_back({tensor, format_region(region), tag.value_or("-"), cause});
  }
  if (json) return fmt::print("[{}]\n", fmt::join(objects, ","));
  if (!damages.empty()) print_table(rows, "<<<<");
}

/// What the user can do about each kind of damage that was found.
std::string remedies_for(const Store& store, const std::vector<Damage>& damages) {
  if (store.is_remote()) return remedy_for_damaged_remote;
  std::set<std::string_view> remedies;
  for (const Damage& damage : damages) {
    if (damage.tensor.empty() || damage.cause.ends_with("`tstore repair`")) return "run 'tstore repair' first";
    if (damage.tag) {
      remedies.insert("deleting a tag lets go of the damage that only it has");
    } else if (const TensorInfo tensor = store.info(damage.tensor);
               tensor.storage == Storage::chunked && !tensor.constant) {
      remedies.insert("assigning to a whole damaged slice of a chunked tensor mends it");
    } else {
      remedies.insert("a mapped or constant tensor must be restored from a tag, imported again or deleted");
    }
  }
  return fmt::format("the rest is readable; {}", fmt::join(remedies, "; "));
}

}  // namespace

void run_verify(const Arguments& arguments) {
  ProgressBar bar("verify");
  Arguments salvaging = arguments;
  salvaging.salvage = true;
  const Store store = open_store(salvaging, Mode::read, check_interrupt);
  const auto tag = arguments.tag ? tag_to_verify(store, *arguments.tag) : std::nullopt;
  std::vector<Damage> damages = store.verify(bar.callback());
  if (tag && std::ranges::none_of(damages, &std::string::empty, &Damage::tensor))
    damages = damage_at(store, *tag, damages);
  if (arguments.tag && !tag) std::erase_if(damages, [](const Damage& damage) { return damage.tag.has_value(); });
  bar.clear();
  print_damage(damages, arguments.json);
  if (damages.empty() && !arguments.json) fmt::print("no damage found\n");
  if (damages.empty()) return;
  fail<Corrupt>("'{}' has {}; {}", arguments.store.native(), format_count(damages.size(), "damaged region"),
                remedies_for(store, damages));
}

void run_repair(const Arguments& arguments) {
  check_local(arguments.store, LocalUse::store_to_repair);
  ProgressBar bar("repair");
  const Repair done = repair(arguments.store, {arguments.dry_run, bar.callback(), check_interrupt});
  bar.clear();
  print_damage(done.losses, arguments.json);
  const char* index = !done.was_damaged   ? "the index is sound"
                      : arguments.dry_run ? "the index can be rebuilt"
                                          : "rebuilt the index";
  if (done.losses.empty()) {
    if (!arguments.json) fmt::print("{}, and nothing is lost\n", index);
    return;
  }
  const bool has_set_aside = done.was_damaged && !arguments.dry_run;
  fail<Corrupt>(
      "{}, with {} lost or uncertain{}", index, format_count(done.losses.size(), "part"),
      has_set_aside ? fmt::format("; '{}' keeps what is unexplained", (arguments.store / "lost").native()) : "");
}

void run_compact(const Arguments& arguments) {
  ProgressBar bar("compact");
  const Store store = open_store(arguments, Mode::read_write, check_interrupt);
  const std::uint64_t before = total_bytes(store.usage());
  store.compact(bar.callback());
  const std::uint64_t after = total_bytes(store.usage());
  bar.clear();
  fmt::print("compacted from {} to {}\n", format_bytes(before), format_bytes(after));
}

void run_backup(const Arguments& arguments) {
  for (const auto& path : {arguments.store, *arguments.file}) check_local(path, LocalUse::backup);
  ProgressBar bar("backup");
  try {
    static_cast<void>(open_store(arguments, Mode::read));  // For its hints about a wrong path.
  } catch (const Corrupt&) {  // NOLINT(bugprone-empty-catch): a backup can do without its index.
  }
  backup(arguments.store, *arguments.file, bar.callback(), check_interrupt);
  bar.clear();
  fmt::print("backed up to '{}' in {:.2f} s\n", escape_unprintable(arguments.file->native()), bar.seconds());
}

}  // namespace tstore::cli
