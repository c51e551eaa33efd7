// The commands that tell what changed: log and diff.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include "tools/cli/json.hpp"
#include "tools/cli/lookup.hpp"
#include "tools/cli/terminal.hpp"

namespace tstore::cli {
namespace {

constexpr std::size_t most_shown_parts = 4;

std::string format_moment(std::chrono::system_clock::time_point time) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

/// As --slice takes it.
std::string format_box(const Box& box) {
  std::vector<std::string> ranges;
  ranges.reserve(box.shape.size());
  for (std::size_t axis = 0; axis < box.shape.size(); ++axis)
    ranges.push_back(fmt::format("{}:{}", box.origin[axis], box.origin[axis] + box.shape[axis]));
  return ranges.empty() ? "[...]" : fmt::format("[{}]", fmt::join(ranges, ", "));
}

Json json_of_box(const Box& box) {
  return {{"origin", std::vector(box.origin.begin(), box.origin.end())},
          {"shape", std::vector(box.shape.begin(), box.shape.end())}};
}

std::string format_some(std::vector<std::string> parts, std::uint64_t omitted) {
  omitted += parts.size() - std::min(parts.size(), most_shown_parts);
  parts.resize(std::min(parts.size(), most_shown_parts));
  if (omitted > 0) parts.push_back(fmt::format("and {} more", omitted));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string format_changes(const LogEntry& entry) {
  std::vector<std::string> parts;
  parts.reserve(entry.changes.size());
  for (const auto& [action, name, region] : entry.changes)
    parts.push_back(fmt::format("{}{}{}{}", action, name.empty() ? "" : " ", name, region ? format_box(*region) : ""));
  return (entry.message.empty() ? "" : entry.message + ": ") + format_some(parts, entry.omitted_changes);
}

Json json_of_commit(const LogEntry& entry) {
  Json changes = Json::array();
  for (const auto& [action, name, region] : entry.changes) {
    changes.push_back({{"action", action}, {"name", name}});
    if (region) changes.back()["region"] = json_of_box(*region);
  }
  return {{"generation", entry.generation},
          {"time", format_moment(entry.time)},
          {"process", entry.process},
          {"message", entry.message},
          {"changes", changes},
          {"omitted_changes", entry.omitted_changes}};
}

const char* name_of_kind(Difference::Kind kind) {
  return kind == Difference::Kind::added ? "added" : kind == Difference::Kind::removed ? "removed" : "changed";
}

}  // namespace

void run_log(const Arguments& arguments) {
  const Store store = open_store(arguments, Mode::read);
  std::vector<LogEntry> entries = store.log();
  if (arguments.tag) {
    const Version at = version_called(store, *arguments.tag);
    const auto* number = std::get_if<Generation>(&at);
    const Generation last = number != nullptr ? *number : store.snapshot(*arguments.tag).generation();
    std::erase_if(entries, [&](const LogEntry& entry) { return entry.generation > last; });
  }
  Json list = Json::array();
  Table rows{{"GENERATION", "TIME", "PROCESS", "CHANGES"}};
  for (const LogEntry& entry : entries) {
    list.push_back(json_of_commit(entry));
    rows.push_back({std::to_string(entry.generation), format_moment(entry.time), std::to_string(entry.process),
                    format_changes(entry)});
  }
  if (arguments.json) return print_json(list);
  if (!entries.empty()) print_table(rows, "><><");
}

void run_diff(const Arguments& arguments) {
  const Store store = open_store(arguments, Mode::read);
  const auto to = arguments.other_tag ? std::optional(version_called(store, *arguments.other_tag)) : std::nullopt;
  Json list = Json::array();
  Table rows{{"CHANGE", "NAME", "WHERE"}};
  for (const auto& [name, kind, boxes, attrs] : store.diff(version_called(store, *arguments.tag), to)) {
    Json regions = Json::array();
    std::ranges::transform(boxes, std::back_inserter(regions), json_of_box);
    list.push_back({{"name", name}, {"kind", name_of_kind(kind)}, {"boxes", regions}, {"attrs", attrs}});
    std::vector<std::string> parts;
    std::ranges::transform(boxes, std::back_inserter(parts), format_box);
    for (const std::string& key : attrs) parts.push_back("attribute " + key);
    if (parts.empty() && kind == Difference::Kind::changed) parts.emplace_back("its shape, type or dims");
    rows.push_back({name_of_kind(kind), name, format_some(parts, 0)});
  }
  if (arguments.json) return print_json(list);
  list.empty() ? print_hint("no tensor differs") : print_table(rows, "<<<");
}

}  // namespace tstore::cli
