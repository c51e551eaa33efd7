// The commands that look at a store, as text and as JSON.
#include <fmt/format.h>

#include "mmap/base/text.hpp"
#include "tools/cli/attrs.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/lookup.hpp"
#include "tools/cli/source.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/cli/values.hpp"
#include "tools/formats/parse/suggest.hpp"
#include "tools/formats/transfer/transfer.hpp"

namespace tstore::cli {
namespace {

/// The store as of the generation that a command was asked about.
struct Reading {
  explicit Reading(const Arguments& arguments)
      : store(open_store(arguments, Mode::read)), snapshot(snapshot_at(arguments, store)) {}

  Store store;
  Snapshot snapshot;
};

Json json_of(const Shape& shape) {
  Json extents = Json::array();
  for (const std::int64_t extent : shape) extents.push_back(extent == ragged ? Json() : Json(extent));
  return extents;
}

void print_json_with_attrs(const Json& object, const Attributes& attrs) {
  std::string text = json_text(object);
  text.pop_back();
  fmt::print("{},\"attrs\":{}}}\n", text, attrs_json(attrs));
}

void print_table_with_attrs(Table rows, const Attributes& attrs) {
  if (!attrs.empty()) rows.push_back({"attributes"});
  for (const auto& [key, value] : attrs) rows.push_back({"  " + key, describe_attr(value)});
  print_table(rows, "<<");
}

std::string storage_name(const TensorInfo& tensor) { return tensor.storage == Storage::mapped ? "mapped" : "chunked"; }

std::uint64_t raw_bytes(const TensorInfo& tensor) { return byte_count(tensor.shape, item_size(tensor.dtype)); }

bool is_ragged(const TensorInfo& tensor) { return tstore::is_ragged(tensor.dtype, tensor.shape); }

/// That of a ragged tensor would take a look at each cell.
std::string format_size(const TensorInfo& tensor) { return is_ragged(tensor) ? "-" : format_bytes(raw_bytes(tensor)); }

std::string format_ratio(const TensorInfo& tensor) {
  if (tensor.stored_bytes == 0 || is_ragged(tensor)) return "-";
  return fmt::format("{:.2f}", static_cast<double>(raw_bytes(tensor)) / static_cast<double>(tensor.stored_bytes));
}

std::string yes_or_no(bool answer) { return answer ? "yes" : "no"; }

Json json_of(const TensorInfo& tensor) {
  const bool is_chunked = tensor.storage == Storage::chunked;
  return {{"name", tensor.name},
          {"shape", json_of(tensor.shape)},
          {"dtype", to_string(tensor.dtype)},
          {"storage", storage_name(tensor)},
          {"chunks", is_chunked ? json_of(tensor.chunks) : Json()},
          {"codec", is_chunked ? Json(tensor.codec) : Json()},
          {"fill_value", is_ragged(tensor) ? Json() : Json::parse(format_element(tensor.fill_value, Notation::json))},
          {"dims", tensor.dims},
          {"persistent", tensor.persistent},
          {"constant", tensor.constant},
          {"generation", tensor.generation},
          {"nbytes", is_ragged(tensor) ? Json() : Json(raw_bytes(tensor))},
          {"stored_bytes", tensor.stored_bytes}};
}

void describe_tensor(const Arguments& arguments, const Reading& reading) {
  check_tensor(arguments, reading.snapshot, *arguments.name);
  const TensorInfo tensor = reading.snapshot.info(*arguments.name);
  const auto attrs = find_attrs(arguments, reading.store, reading.snapshot, tensor);
  if (arguments.json) return attrs ? print_json_with_attrs(json_of(tensor), *attrs) : print_json(json_of(tensor));

  Table rows{{"name", tensor.name}, {"shape", to_string(tensor.shape)}};
  if (!tensor.dims.empty()) rows.push_back({"dims", fmt::format("{}", fmt::join(tensor.dims, ", "))});
  rows.push_back({"dtype", std::string(to_string(tensor.dtype))});
  rows.push_back({"storage", storage_name(tensor)});
  if (tensor.storage == Storage::chunked) {
    rows.push_back({"chunks", to_string(tensor.chunks)});
    rows.push_back({"codec", tensor.codec});
  }
  rows.insert(rows.end(),
              {{"fill value", is_ragged(tensor) ? "empty" : format_element(tensor.fill_value, Notation::python)},
               {"size", format_size(tensor)},
               {"stored", format_bytes(tensor.stored_bytes)},
               {"ratio", format_ratio(tensor)},
               {"persistent", yes_or_no(tensor.persistent)},
               {"constant", yes_or_no(tensor.constant)},
               {"generation", std::to_string(tensor.generation)}});
  if (!attrs) rows.push_back({"attributes", "not shown, since the tensor is mapped and has changed since the tag"});
  print_table_with_attrs(std::move(rows), attrs.value_or(Attributes()));
}

void describe_store(const Arguments& arguments, const Reading& reading) {
  const auto& [store, snapshot] = reading;
  const std::size_t tensors = snapshot.size();
  const std::size_t tags = store.tags().size();
  if (arguments.json) {
    return print_json_with_attrs({{"path", store.path().native()},
                                  {"generation", snapshot.generation()},
                                  {"tensors", tensors},
                                  {"tags", tags},
                                  {"sync", store.syncs()}},
                                 snapshot.attrs());
  }
  print_table_with_attrs({{"path", store.path().native()},
                          {"generation", std::to_string(snapshot.generation())},
                          {"tensors", std::to_string(tensors)},
                          {"tags", std::to_string(tags)},
                          {"sync", yes_or_no(store.syncs())}},
                         snapshot.attrs());
}

Json json_of(const Usage::Held& held) {
  return {{"generation", held.generation}, {"tags", held.tags}, {"bytes", held.bytes}};
}

template <class Item>
Json json_list(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

}  // namespace

void run_get(const Arguments& arguments) {
  const Source source(arguments);
  if (arguments.json || !is_abbreviated(source.region.shape())) source.verify_if_whole();
  if (!arguments.json) return print_abbreviated(source.tensor, source.region);
  fmt::print(R"({{{},"values":)", source.json_members());
  print_json_values(source.tensor, source.region);
  fmt::print("}}\n");
}

void run_ls(const Arguments& arguments) {
  const Reading reading(arguments);
  const std::vector<std::string> names = reading.snapshot.keys(arguments.prefix);
  Table rows{{"NAME", "SHAPE", "DTYPE", "STORAGE", "SIZE", "STORED", "RATIO"}};
  if (arguments.json) fmt::print("[");
  for (const std::string& name : names) {
    check_interrupt();
    const TensorInfo tensor = reading.snapshot.info(name);
    if (arguments.json) {
      fmt::print("{}{}", name == names.front() ? "" : ",", json_text(json_of(tensor)));
    } else {
      rows.push_back({name, to_string(tensor.shape), std::string(to_string(tensor.dtype)), storage_name(tensor),
                      format_size(tensor), format_bytes(tensor.stored_bytes), format_ratio(tensor)});
    }
  }
  if (arguments.json) return fmt::print("]\n");
  if (!names.empty()) return print_table(rows, "<<<<>>>");
  if (arguments.prefix.empty()) return print_hint("the store has no tensors");
  print_hint(fmt::format("no tensor's name starts with '{}'; {}", arguments.prefix,
                         suggest(arguments.prefix, reading.snapshot.keys(), "leave it out to list all")));
}

void run_info(const Arguments& arguments) {
  const Reading reading(arguments);
  arguments.name ? describe_tensor(arguments, reading) : describe_store(arguments, reading);
}

void run_du(const Arguments& arguments) {
  const Store store = open_store(arguments, Mode::read);
  const Usage usage = store.usage();
  const std::uint64_t total = total_bytes(usage);
  Json json{{"live_bytes", usage.live_bytes},   {"held_bytes", usage.held_bytes}, {"dead_bytes", usage.dead_bytes},
            {"index_bytes", usage.index_bytes}, {"total_bytes", total},           {"held", json_list(usage.held)}};
  Table rows{{"live", format_bytes(usage.live_bytes)}, {"held", format_bytes(usage.held_bytes)}};
  for (const Usage::Held& held : usage.held) {
    rows.push_back({held.tags.empty() ? fmt::format("  by a snapshot of generation {}", held.generation)
                                      : fmt::format("  by tag {}", fmt::join(held.tags, ", ")),
                    format_bytes(held.bytes)});
  }
  rows.insert(rows.end(), {{"dead", format_bytes(usage.dead_bytes)},
                           {"index", format_bytes(usage.index_bytes)},
                           {"total", format_bytes(total)}});
  if (arguments.tag) {
    const Snapshot snapshot = snapshot_at(arguments, store);
    std::uint64_t bytes = 0;
    for (const std::string& name : snapshot.keys()) bytes += snapshot.info(name).stored_bytes;
    json["live_bytes_at_tag"] = bytes;
    rows.push_back({"live at " + *arguments.tag, format_bytes(bytes)});
  }
  arguments.json ? print_json(json) : print_table(rows, "<>");
}

std::string json_string(std::string_view text) { return json_text(text); }

std::uint64_t total_bytes(const Usage& usage) {
  return usage.live_bytes + usage.held_bytes + usage.dead_bytes + usage.index_bytes;
}

void report_tags(const Arguments& arguments) {
  const auto tags = open_store(arguments, Mode::read).tags();
  Json json = Json::array();
  Table rows{{"TAG", "GENERATION"}};
  for (const auto& [name, generation] : tags) {
    json.push_back({{"name", name}, {"generation", generation}});
    rows.push_back({name, std::to_string(generation)});
  }
  if (arguments.json) return print_json(json);
  tags.empty() ? print_hint("the store has no tags") : print_table(rows, "<>");
}

void report_transfer(const Arguments& arguments, std::string_view verb, const std::vector<std::string>& names,
                     std::uint64_t bytes, double seconds) {
  std::FILE* const stream = arguments.file == "-" ? stderr : stdout;
  if (arguments.json) {
    return fmt::print(stream, "{}\n", json_text({{"names", names}, {"nbytes", bytes}, {"seconds", seconds}}));
  }
  const std::string what = names.size() == 1 ? fmt::format("'{}'", names[0]) : format_count(names.size(), "tensor");
  const auto speed = static_cast<std::uint64_t>(static_cast<double>(bytes) / seconds);
  fmt::print(stream, "{} {}: {} in {:.2f} s ({}/s)\n", verb, escape_unprintable(what), format_bytes(bytes), seconds,
             format_bytes(speed));
}

}  // namespace tstore::cli
