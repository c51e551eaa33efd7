// The commands on text, dates and ragged rows.
#include "tests/cli/program.hpp"

namespace tstore::testing {

TEST_CASE_FIXTURE(ProgramFixture, "a table's text and dates are shown, summed up and assigned") {
  write_file(folder / "p.csv", "who,day,n\nAnn,2031-03-01,1\n\"B\x1b[1m,b\",,2\n,2031-03-05,7\n");
  ok({"import", "store", "p.csv"});
  CHECK(ok({"get", "store", "p.who"}) == "['Ann', 'B\\x1b[1m,b', None]\n");
  check_mentions(ok({"get", "store", "p.who", "--json"}), R"("values":["Ann","B\u001b[1m,b",null])");
  check_mentions(ok({"stats", "store", "p.who", "--json"}), R"("missing_cells":1)");
  check_mentions(ok({"stats", "store", "p.day", "--json"}),
                 R"("missing_count":1,"min":"2031-03-01","max":"2031-03-05")");
  ok({"set", "store", "p.who", "--slice", "2", "--value", "Cy"});
  ok({"set", "store", "p.day", "--slice", "1", "--value", "2031-01-02"});
  fails(1, "2031-02-30", {"set", "store", "p.day", "--value", "2031-02-30"});
  CHECK(ok({"get", "store", "p.who", "--slice", "2"}) == "'Cy'\n");
  CHECK(ok({"get", "store", "p.day", "--slice", "1"}) == "2031-01-02\n");
}

TEST_CASE_FIXTURE(ProgramFixture, "ragged rows are one name to every command") {
  ok({"create", "store", "d", "--shape", "0,None", "--dtype", "int32"});
  RaggedBuilder rows(DType::int32);
  rows.add_row(std::vector{1, 2});
  rows.add_text(std::nullopt);
  Ragged(store["d"]).append(rows.finish());
  ok({"cp", "store", "d", "e"});
  ok({"rm", "store", "d"});
  CHECK(store.keys() == Names{"e"});
  check_mentions(ok({"ls", "store"}), "(2, None)");
  CHECK(ok({"get", "store", "e"}) == "[[1, 2], None]\n");
  check_mentions(ok({"stats", "store", "e", "--json"}), R"("total_length":2)");
  fails(1, "try stats", {"plot", "store", "e"});
  fails(1, "'e'", {"export", "store", "e.safetensors"});
}

}  // namespace tstore::testing
