// Dumps and traces that TensorFlow and protoc wrote.
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>

#include <tstore/memory_dump.hpp>

#include "tests/formats/files.hpp"
#include "tests/memory/fake_regions.hpp"

namespace tstore::testing {
namespace {

using Json = nlohmann::json;

Path fixture(const std::string& name) {
  const char* data = std::getenv("TSTORE_TEST_DATA");
  return (data != nullptr ? Path(data) : Path(TSTORE_SOURCE_DIR) / "../shared") / "fixtures/bfc" / name;
}

bool fixtures_are_missing() {
  if (status_of(fixture("expected.json"))) return false;
  fmt::print("skipped: no fixtures at {}\n", fixture("").native());
  return true;
}

BinSummary bin_from(const Json& json) {
  return {json.at("bin"), json.at("total_bytes_in_use"), json.at("total_bytes_in_bin"), json.at("total_chunks_in_use"),
          json.at("total_chunks_in_bin")};
}

MemoryDump dump_from(const Json& json) {
  const Json& stats = json.at("stats");
  MemoryDump dump{.allocator_name = json.at("allocator_name"),
                  .stats = {stats.at("num_allocs"), stats.at("bytes_in_use"), stats.at("peak_bytes_in_use"),
                            stats.at("largest_alloc_size"), stats.at("fragmentation_metric")}};
  for (const Json& bin : json.at("bin_summary")) dump.bins.push_back(bin_from(bin));
  for (const Json& chunk : json.at("chunk")) {
    dump.chunks.push_back({chunk.at("address"), chunk.at("size"), chunk.at("requested_size"), chunk.at("bin"),
                           chunk.at("in_use"), chunk.at("op_name"), chunk.at("freed_at_count"),
                           chunk.at("action_count"), chunk.at("step_id")});
  }
  for (const Json& sample : json.at("snap_shot"))
    dump.samples.push_back({sample.at("action_count"), sample.at("size")});
  return dump;
}

void check_dump(const std::string& bytes, const MemoryDump& expected) {
  CHECK(parse_memory_dump(bytes) == expected);
  CHECK(to_protobuf(expected) == bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    check_fails<Corrupt>("cut short", [&] { static_cast<void>(parse_memory_dump(bytes.substr(0, size))); });
  }
}

void check_bin(const std::string& bytes, const BinSummary& expected) {
  CHECK(parse_bin_summary(bytes) == expected);
  CHECK(to_protobuf(expected) == bytes);
  // Each field is two varints, and a varint ends with its first byte below 0x80.
  std::size_t varints = 0;
  for (std::size_t size = 1; size < bytes.size(); ++size) {
    const std::string cut = bytes.substr(0, size);
    if ((cut.back() & 0x80) == 0 && ++varints % 2 == 0) {
      CHECK(to_protobuf(parse_bin_summary(cut)) == cut);
    } else {
      check_fails<Corrupt>("cut short", [&] { static_cast<void>(parse_bin_summary(cut)); });
    }
  }
}

MemoryDump replay(const Json& trace, const std::string& name) {
  FakeRegions regions;
  Sizes sizes;
  for (const Json& region : trace.at("regions")) {
    regions.addresses.push_back(region.at("address"));
    sizes.push_back(region.at("size"));
  }
  BestFitAllocator allocator(
      regions.source(), {.name = name, .limit = trace.at("memoryLimitBytes"), .allow_growth = trace.at("allowGrowth")});
  std::map<int, const Block*> blocks;
  for (const Json& event : trace.at("events")) {
    if (event.contains("free")) {
      allocator.free(blocks.at(event.at("free")));
    } else {
      const Block* block = blocks[event.at("alloc")] = allocator.allocate(event.at("bytes"));
      REQUIRE(address_of(block) == event.at("address").get<std::uintptr_t>());
    }
  }
  CHECK(regions.given == sizes);
  return allocator.dump();
}

}  // namespace

TEST_CASE("each fixture reads as protoc reads it, is written back byte for byte, and is never misread when cut") {
  if (fixtures_are_missing()) return;
  const Json expected = Json::parse(read_file(fixture("expected.json")));
  CHECK(!expected.empty());
  for (const auto& entry : expected.items()) {
    INFO(entry.key());
    const std::string bytes = read_file(fixture(entry.key()));
    const Json& value = entry.value().at("value");
    entry.value().at("message") == "MemoryDump" ? check_dump(bytes, dump_from(value))
                                                : check_bin(bytes, bin_from(value));
  }
}

TEST_CASE("replaying TensorFlow's traces gives its regions, addresses, chunks, bins and statistics") {
  if (fixtures_are_missing()) return;
  const Json dumps = Json::parse(read_file(fixture("expected.json")));
  for (const std::string name : {"tf-small", "tf-fragmented", "tf-large-chunks"}) {
    INFO(name);
    MemoryDump expected = dump_from(dumps.at(name + ".pb").at("value"));
    // TensorFlow leaves a stale request in a free chunk.
    for (MemoryChunk& chunk : expected.chunks) chunk.requested_size = chunk.in_use ? chunk.requested_size : 0;
    CHECK(replay(Json::parse(read_file(fixture(name + ".trace.json"))), expected.allocator_name) == expected);
  }
}

}  // namespace tstore::testing
