// Attributes, and the options that know the names of axes.
#include "tests/cli/program.hpp"

namespace tstore::testing {

TEST_CASE_FIXTURE(ProgramFixture, "attrs shows, sets and deletes, in one commit") {
  store.create("x", {.data = View(1)}).set_attr("gain", 0.1F);
  check_mentions(ok({"attrs", "store", "x"}), "0.1 (float32)");
  const Generation before = store.generation();
  ok({"attrs", "store", "x", "--set", R"(units="a=b")", "--set", "n=[1,2]", "--delete", "gain"});
  CHECK(store.generation() == before + 1);
  CHECK(ok({"attrs", "store", "x", "--json"}) == R"({"n":[1,2],"units":"a=b"})"
                                                 "\n");
  ok({"attrs", "store", "--set", "run=3"});
  CHECK(store.attr("run") == "3");
  fails(2, "double quotes", {"attrs", "store", "--set", "units=K"});
  fails(1, "no attribute 'none'", {"attrs", "store", "--delete", "none"});
}

TEST_CASE_FIXTURE(ProgramFixture, "a dataset is cut into NetCDF files, and joined again") {
  const View numbers = View(Integers{1, 2, 3, 4, 5, 6}).reshape({2, 3});
  store.create("all/rain", {.data = numbers, .dims = {"lat", "time"}});
  store.create("all/lat", {.data = View(Integers{10, 20}), .dims = {"lat"}});
  ok({"export", "store", "1.nc", "--prefix", "all/", "--isel", "time=0:1"});
  ok({"export", "store", "2.nc", "--prefix", "all/", "--isel", "lat=[0,1],time=1:"});
  ok({"import", "store", "1.nc", "2.nc", "--append-dim", "time"});
  CHECK(values_of(store["rain"]) == Integers{1, 2, 3, 4, 5, 6});
  CHECK(values_of(store["lat"]) == Integers{10, 20});
  fails(2, "DIM=INDEX", {"export", "store", "3.nc", "--isel", "0:1"});
}

}  // namespace tstore::testing
