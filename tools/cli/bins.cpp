// The command that prints an allocator's dump.
#include <cmath>
#include <nlohmann/json.hpp>

#include <tstore/memory_dump.hpp>

#include "mmap/base/text.hpp"
#include "mmap/mapping.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/locations.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/cli/values.hpp"

namespace tstore::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int last_bin = 20;

std::vector<MemoryDump> read_dumps(const Path& path, bool delimited) {
  // Opening a pipe could wait for ever, and it has no size to map.
  if (status_of(path) && !std::filesystem::is_regular_file(path)) {
    fail<InvalidArgument>("cannot read '{}': it is not a regular file", path.native());
  }
  const File file(path, File::Access::read);
  const Mapping mapping(file, file.status().size, Mapping::Access::read);
  const std::string_view bytes = text_of(mapping.bytes());
  try {
    return delimited ? parse_delimited_memory_dumps(bytes) : std::vector{parse_memory_dump(bytes)};
  } catch (Error& error) {
    error.add_context(fmt::format("cannot read '{}'", path.native()));
    throw;
  }
}

/// A file may hold any numbers, so the sums wrap rather than overflow.
BinSummary total_of(const MemoryDump& dump) {
  BinSummary total;
  for (const auto member : {&BinSummary::total_bytes_in_use, &BinSummary::total_bytes_in_bin,
                            &BinSummary::total_chunks_in_use, &BinSummary::total_chunks_in_bin}) {
    std::uint64_t sum = 0;
    for (const BinSummary& bin : dump.bins) sum += bin.*member;
    total.*member = static_cast<std::int64_t>(sum);
  }
  return total;
}

void warn_if_inconsistent(const MemoryDump& dump) {
  const BinSummary total = total_of(dump);
  if (total.total_bytes_in_use != dump.stats.bytes_in_use) {
    print_message(fmt::format("warning: the bins have {} bytes in use, but the statistics say {}",
                              total.total_bytes_in_use, dump.stats.bytes_in_use));
  }
  if (total.total_chunks_in_bin != std::ssize(dump.chunks)) {
    print_message(fmt::format("warning: the bins have {} chunks, but the dump lists {}", total.total_chunks_in_bin,
                              dump.chunks.size()));
  }
}

std::string format_size(std::int64_t bytes) { return bytes < 0 ? fmt::format("{} B", bytes) : format_bytes(bytes); }

std::vector<std::string> row_of(const std::string& label, const std::string& sizes, const BinSummary& bin) {
  return {label,
          sizes,
          std::to_string(bin.total_chunks_in_bin),
          std::to_string(bin.total_chunks_in_use),
          format_size(bin.total_bytes_in_bin),
          format_size(bin.total_bytes_in_use)};
}

void print_tables(const MemoryDump& dump) {
  const AllocatorStats& stats = dump.stats;
  const double fragmentation = stats.fragmentation_metric;
  print_table({{"allocator", dump.allocator_name},
               {"allocations", std::to_string(stats.num_allocs)},
               {"in use", format_size(stats.bytes_in_use)},
               {"peak", format_size(stats.peak_bytes_in_use)},
               {"largest", format_size(stats.largest_alloc_size)},
               {"fragmentation", std::isnan(fragmentation) ? "-" : fmt::format("{:.1f}%", 100 * fragmentation)}},
              "<<");
  Table rows{{}, {"BIN", "FROM", "CHUNKS", "IN USE", "SIZE", "IN USE"}};
  for (const BinSummary& bin : dump.bins) {
    if (bin == BinSummary{.bin = bin.bin}) continue;
    const bool is_known = bin.bin >= 0 && bin.bin <= last_bin;
    rows.push_back(row_of(std::to_string(bin.bin), is_known ? format_bytes(std::uint64_t{256} << bin.bin) : "-", bin));
  }
  rows.push_back(row_of("all", "", total_of(dump)));
  print_table(rows, ">>>>>>");
}

Json json_of(const BinSummary& bin) {
  return {{"bin", bin.bin},
          {"total_bytes_in_use", bin.total_bytes_in_use},
          {"total_bytes_in_bin", bin.total_bytes_in_bin},
          {"total_chunks_in_use", bin.total_chunks_in_use},
          {"total_chunks_in_bin", bin.total_chunks_in_bin}};
}

Json json_of(const MemoryChunk& chunk) {
  return {{"address", chunk.address},
          {"size", chunk.size},
          {"requested_size", chunk.requested_size},
          {"bin", chunk.bin},
          {"op_name", chunk.op_name},
          {"freed_at_count", chunk.freed_at_count},
          {"action_count", chunk.action_count},
          {"in_use", chunk.in_use},
          {"step_id", chunk.step_id}};
}

Json json_of(const MemorySample& sample) { return {{"action_count", sample.action_count}, {"size", sample.size}}; }

Json json_of(const AllocatorStats& stats) {
  return {{"num_allocs", stats.num_allocs},
          {"bytes_in_use", stats.bytes_in_use},
          {"peak_bytes_in_use", stats.peak_bytes_in_use},
          {"largest_alloc_size", stats.largest_alloc_size},
          {"fragmentation_metric", Json::parse(format_element(View(stats.fragmentation_metric), Notation::json))}};
}

/// Under the names in TensorFlow's schema.
Json json_of(const MemoryDump& dump) {
  const auto list = [](const auto& items) {
    Json json = Json::array();
    for (const auto& item : items) json.push_back(json_of(item));
    return json;
  };
  return {{"allocator_name", dump.allocator_name},
          {"bin_summary", list(dump.bins)},
          {"chunk", list(dump.chunks)},
          {"snap_shot", list(dump.samples)},
          {"stats", json_of(dump.stats)}};
}

}  // namespace

void run_bins(const Arguments& arguments) {
  check_local(*arguments.file, LocalUse::file_to_read);
  const std::vector<MemoryDump> dumps = read_dumps(*arguments.file, arguments.delimited);
  Json json = Json::array();
  for (const MemoryDump& dump : dumps) {
    warn_if_inconsistent(dump);
    if (arguments.json) {
      json.push_back(json_of(dump));
    } else {
      if (&dump != &dumps.front()) fmt::print("\n");
      print_tables(dump);
    }
  }
  if (arguments.json)
    fmt::print("{}\n", escape_unprintable_in_json((arguments.delimited ? json : json.front()).dump()));
}

}  // namespace tstore::cli
