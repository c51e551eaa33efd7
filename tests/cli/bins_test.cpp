#include <limits>

#include <tstore/memory_dump.hpp>

#include "tests/cli/program.hpp"

namespace tstore::testing {
namespace {

const MemoryDump dump{.allocator_name = "gpu",
                      .bins = {{.bin = 0}, {1, 512, 1280, 1, 2}},
                      .chunks = {{4096, 512, 300, -1, true, "add"}, {4608, 768, 0, 1, false}},
                      .samples = {{7, 512}},
                      .stats = {3, 512, 1024, 768, 0.25}};

}  // namespace

TEST_CASE_FIXTURE(ProgramFixture, "bins prints a dump as a table, and all of it as JSON") {
  write_file(folder / "one.pb", to_protobuf(dump));
  const std::string table = R"(allocator      gpu
allocations    3
in use         512 B
peak           1.0 KiB
largest        768 B
fragmentation  25.0%

BIN   FROM  CHUNKS  IN USE     SIZE  IN USE
  1  512 B       2       1  1.2 KiB   512 B
all              2       1  1.2 KiB   512 B
)";
  const std::string json =
      R"({"allocator_name":"gpu","bin_summary":[)"
      R"({"bin":0,"total_bytes_in_use":0,"total_bytes_in_bin":0,"total_chunks_in_use":0,"total_chunks_in_bin":0},)"
      R"({"bin":1,"total_bytes_in_use":512,"total_bytes_in_bin":1280,"total_chunks_in_use":1,"total_chunks_in_bin":2})"
      R"(],"chunk":[{"address":4096,"size":512,"requested_size":300,"bin":-1,"op_name":"add","freed_at_count":0,)"
      R"("action_count":0,"in_use":true,"step_id":0},{"address":4608,"size":768,"requested_size":0,"bin":1,)"
      R"("op_name":"","freed_at_count":0,"action_count":0,"in_use":false,"step_id":0}],)"
      R"("snap_shot":[{"action_count":7,"size":512}],"stats":{"num_allocs":3,"bytes_in_use":512,)"
      R"("peak_bytes_in_use":1024,"largest_alloc_size":768,"fragmentation_metric":0.25}})";
  CHECK(ok({"bins", "one.pb"}) == table);
  CHECK(ok({"bins", "one.pb", "--json"}) == json + "\n");

  write_file(folder / "two.pb", to_delimited_protobuf(std::vector{dump, dump}));
  CHECK(ok({"bins", "two.pb", "--delimited"}) == table + "\n" + table);
  CHECK(ok({"bins", "two.pb", "--delimited", "--json"}) == "[" + json + "," + json + "]\n");

  write_file(folder / "ours.pb", to_protobuf(dump_chunk_memory()));
  check_mentions(ok({"bins", "ours.pb"}), "tstore_chunks");
}

TEST_CASE_FIXTURE(ProgramFixture, "bins shows odd values safely, and warns of totals that disagree") {
  write_file(folder / "odd.pb",
             to_protobuf({.allocator_name = "a\x1b",
                          .bins = {{-1, -5, INT64_MAX, 0, 1}, {99, 0, INT64_MAX, 0, 0}},
                          .stats = {.fragmentation_metric = std::numeric_limits<float>::quiet_NaN()}}));
  const Outcome outcome = run({"bins", "odd.pb"});
  CHECK(outcome.code == 0);
  check_mentions(outcome.out, "a\\x1b\n");
  check_mentions(outcome.out, "fragmentation  -\n");
  check_mentions(outcome.err, "warning: the bins have -5 bytes in use, but the statistics say 0");
  check_mentions(outcome.err, "warning: the bins have 1 chunks, but the dump lists 0");
  check_mentions(run({"bins", "odd.pb", "--json"}).out, R"("fragmentation_metric":"NaN")");
}

TEST_CASE_FIXTURE(ProgramFixture, "bins refuses what is not a whole dump") {
  write_file(folder / "cut.pb", to_protobuf(dump).substr(0, 12));
  write_file(folder / "empty.pb", "");
  fails(1, "'cut.pb': invalid memory dump: it is cut short", {"bins", "cut.pb"});
  fails(1, "no statistics", {"bins", "empty.pb", "--json"});
  fails(1, "'store': it is not a regular file", {"bins", "store"});
  fails(1, "missing.pb", {"bins", "missing.pb"});
}

}  // namespace tstore::testing
