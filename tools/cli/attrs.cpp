#include "tools/cli/attrs.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "mmap/base/text.hpp"
#include "tools/cli/lookup.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/formats/base/stored.hpp"

namespace tstore::cli {
namespace {

void change_attrs(const Arguments& arguments) {
  if (arguments.tag) throw UsageError("a tag's attributes cannot be changed");
  if (arguments.new_dims && !arguments.name) throw UsageError("--dims needs a NAME");
  const Store store = open_store(arguments, Mode::read_write);
  if (arguments.name) check_tensor(arguments, store, *arguments.name);
  const auto change = [&](const auto& owner) {
    for (const auto& [key, value] : arguments.attr_changes) {
      if (!value && !owner.attr(key)) fail<NotFound>("there is no attribute {}", quote(key));
    }
    owner.update_attrs(arguments.attr_changes);
  };
  store.retry([&](const Transaction& transaction) {
    if (!arguments.name) return change(transaction);
    const Tensor tensor = transaction[*arguments.name];
    change(tensor);
    if (arguments.new_dims) tensor.set_dims(*arguments.new_dims);
  });
}

}  // namespace

std::optional<Attributes> find_attrs(const Arguments& arguments, const Store& store, const Snapshot& snapshot,
                                     const TensorInfo& tensor) {
  const bool is_past = arguments.tag && formats::changes_in_place(tensor);
  if (is_past && !store.contains(tensor.name)) return std::nullopt;
  const Tensor handle = formats::tensor_to_read(store, snapshot, tensor.name);
  Attributes attrs = handle.attrs();
  if (is_past && handle.generation() != tensor.generation) return std::nullopt;
  return attrs;
}

std::string attrs_json(const Attributes& attrs) {
  std::vector<std::string> members;
  for (const auto& [key, value] : attrs)
    members.push_back(fmt::format("{}:{}", json_string(key), escape_unprintable_in_json(value)));
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

std::string describe_attr(const std::string& json) {
  if (AttributeValue::of_json(json).untyped_json() == json) return json;
  const auto typed = nlohmann::json::parse(json);
  return fmt::format("{} ({})", typed["_value"].dump(), typed["_dtype"].get<std::string>());
}

void run_attrs(const Arguments& arguments) {
  if (!arguments.attr_changes.empty() || arguments.new_dims) return change_attrs(arguments);
  const Store store = open_store(arguments, Mode::read);
  const Snapshot snapshot = snapshot_at(arguments, store);
  if (arguments.name) check_tensor(arguments, snapshot, *arguments.name);
  const auto attrs =
      arguments.name ? find_attrs(arguments, store, snapshot, snapshot.info(*arguments.name)) : snapshot.attrs();
  if (!attrs) fail<Unsupported>("{} is mapped, and has changed since the tag", quote(*arguments.name));
  if (arguments.json) return fmt::print("{}\n", attrs_json(*attrs));
  Table rows;
  for (const auto& [key, value] : *attrs) rows.push_back({key, describe_attr(value)});
  if (!rows.empty()) print_table(rows, "<<");
}

}  // namespace tstore::cli
