// Dumps as protobuf, against bytes worked out from its specification.
#include <bit>

#include <tstore/memory_dump.hpp>

#include "tests/formats/files.hpp"

namespace tstore::testing {
namespace {

using namespace std::string_literals;

const BinSummary bin{3, 4096, 6144, 2, 3};
const std::string bin_bytes = "\x08\x03\x10\x80\x20\x18\x80\x30\x20\x02\x28\x03";

const MemoryDump dump{.allocator_name = "x",
                      .bins = {{}, bin},
                      .chunks = {{1, 2, 3, -1, true, "y", 6, 7, 9}},
                      .samples = {{1, 2}},
                      .stats = {1, 2, 3, 4, 0.5}};
const std::string dump_bytes = "\x0a\x01x\x12\x00\x12\x0c"s + bin_bytes +
                               "\x1a\x1c\x08\x01\x10\x02\x18\x03\x20\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
                               "\x2a\x01y\x30\x06\x38\x07\x40\x01\x48\x09"
                               "\x22\x04\x08\x01\x10\x02"
                               "\x2a\x0d\x08\x01\x10\x02\x18\x03\x20\x04\x2d\x00\x00\x00\x3f"s;

void check_refused(const std::string& bytes, std::string_view part) {
  check_fails<Corrupt>(part, [&] { static_cast<void>(parse_memory_dump(bytes)); });
}

}  // namespace

TEST_CASE("messages are written and read in protobuf's bytes") {
  CHECK(to_protobuf(bin) == bin_bytes);
  CHECK(parse_bin_summary(bin_bytes) == bin);
  CHECK(to_protobuf(dump) == dump_bytes);
  CHECK(parse_memory_dump(dump_bytes) == dump);
  CHECK(to_protobuf(BinSummary{}).empty());
  CHECK(to_protobuf(MemoryDump{}) == "\x2a\x00"s);
  CHECK(parse_memory_dump("\x2a\x00"s) == MemoryDump{});
}

TEST_CASE("the delimited form holds any number of messages") {
  const std::vector<BinSummary> bins{bin, {}, bin};
  const std::string stream = "\x0c" + bin_bytes + "\x00\x0c"s + bin_bytes;
  CHECK(to_delimited_protobuf(bins) == stream);
  CHECK(parse_delimited_bin_summaries(stream) == bins);
  const std::vector<MemoryDump> dumps{dump, {}};
  CHECK(to_delimited_protobuf(dumps) == "\x46" + dump_bytes + "\x02\x2a\x00"s);
  CHECK(parse_delimited_memory_dumps("\x46" + dump_bytes + "\x02\x2a\x00"s) == dumps);
  CHECK(parse_delimited_memory_dumps("").empty());
}

TEST_CASE("fields come in any order, the last wins, statistics merge, and unknown fields are skipped") {
  const std::string unknown =
      "\x30\x01\x39"
      "12345678"
      "\x42\x02"
      "ab"
      "\x4d"
      "1234"
      "\x0a\x01z";
  CHECK(parse_bin_summary("\x28\x09\x08\x07" + unknown + "\x28\x01") == BinSummary{7, 0, 0, 0, 1});
  CHECK(parse_memory_dump("\x2a\x02\x08\x05\x0a\x01x\x2a\x02\x10\x06") ==
        MemoryDump{.allocator_name = "x", .stats = {5, 6}});
}

TEST_CASE("a NaN fragmentation keeps its bits") {
  const std::string bytes = "\x2a\x05\x2d\x00\x00\xc0\xff"s;
  CHECK(std::bit_cast<std::uint32_t>(parse_memory_dump(bytes).stats.fragmentation_metric) == 0xffc00000);
  CHECK(to_protobuf(parse_memory_dump(bytes)) == bytes);
}

TEST_CASE("a dump or a delimited message that is cut anywhere is refused") {
  for (std::size_t size = 0; size < dump_bytes.size(); ++size) check_refused(dump_bytes.substr(0, size), "cut short");
  for (std::size_t size = 0; size < bin_bytes.size(); ++size) {
    const std::string stream = "\x0c" + bin_bytes.substr(0, size);
    check_fails<Corrupt>("cut short", [&] { static_cast<void>(parse_delimited_bin_summaries(stream)); });
  }
}

TEST_CASE("malformed bytes are refused with their cause") {
  check_refused("\x2a\x80\x80\x80\x80\x10", "4294967296 bytes are needed, 0 are left");
  check_refused("\x7a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "18446744073709551615 bytes are needed");
  check_refused("\xaa\x80\x80\x80\x10\x00"s, "invalid tag");
  check_refused("\x00\x00\x2a\x00"s, "invalid tag");
  check_refused("\x0f\x2a\x00"s, "not protobuf");
  check_refused("\x30" + std::string(11, '\xff'), "varint too long");
  check_refused("\x0a\x01\xff\x2a\x00"s, "'\\xff' is not UTF-8");
  check_refused(bin_bytes, "no statistics");
  check_fails<InvalidArgument>("UTF-8", [] { static_cast<void>(to_protobuf(MemoryDump{.allocator_name = "\xff"})); });
}

}  // namespace tstore::testing
