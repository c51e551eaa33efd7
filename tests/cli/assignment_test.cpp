// The set command pairs a file's columns and axes with a tensor's, and never stops halfway.
#include <csignal>

#include "tests/cli/program.hpp"

namespace tstore::testing {

TEST_CASE_FIXTURE(ProgramFixture, "set --from puts each column under its name") {
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    const Tensor x = store.create("x", {.shape = {2, 3},
                                        .dtype = DType::int16,
                                        .storage = storage,
                                        .attrs = {{"columns", R"(["a","b","c"])"}},
                                        .overwrite = true});
    const auto set = [&](const char* text, const char* slice) {
      write_file(folder / "t.csv", text);
      ok({"set", "store", "x", "--from", "t.csv", "--slice", slice});
      return values_of(x);
    };
    CHECK(set("b,c,a\n2,3,1\n5,6,4\n", "...") == Integers{1, 2, 3, 4, 5, 6});
    CHECK(set("c,b,a\n9,8,7\n", "1") == Integers{1, 2, 3, 7, 8, 9});
    CHECK(set("b,a\n20,10\n", ":, :2") == Integers{10, 20, 3, 10, 20, 9});
    CHECK(set("a,b,c\n1,2,3\n", "0, ::-1") == Integers{1, 2, 3, 10, 20, 9});
    CHECK(set("a,c\n4,6\n7,0\n", ":, [2, 0]") == Integers{4, 2, 6, 7, 20, 0});
    CHECK(set("3,2,1\n", "...") == Integers{3, 2, 1, 3, 2, 1});
    CHECK(set("first,second\n8,9\n", ":, 1") == Integers{3, 8, 1, 3, 9, 1});

    for (const char* text : {"a,z,c\n1,2,3\n", "a,a,c\n1,2,3\n", "a\n1\n"}) {
      write_file(folder / "t.csv", text);
      fails(1, "column called", {"set", "store", "x", "--from", "t.csv"});
    }
    fails(1, "no column called 'b'", {"set", "store", "x", "--from", "t.csv", "--slice", ":, 1:2"});
    CHECK(values_of(x) == Integers{3, 8, 1, 3, 9, 1});
    ok({"set", "store", "x", "--from", "t.csv", "--skip-lines", "1"});
    CHECK(values_of(x) == Integers(6, 1));
  }
}

TEST_CASE_FIXTURE(ProgramFixture, "import --append refuses columns in another order") {
  write_file(folder / "x.csv", "a,b\n1,2\n");
  write_file(folder / "more.csv", "b,a\n4,3\n");
  ok({"import", "store", "x.csv"});
  fails(1, "column 1 is 'b', not 'a'", {"import", "store", "more.csv", "--name", "x", "--append"});
}

TEST_CASE_FIXTURE(ProgramFixture, "set --from refuses axes in another order") {
  store.create("x", {.data = View(Integers{1, 2, 3, 4}).reshape({2, 2}), .dims = {"y", "x"}});
  store.create("turned", {.shape = {2, 2}, .dtype = DType::int64, .dims = {"x", "y"}});
  ok({"export", "store", "x.zarr", "x"});
  fails(1, "its axis 'x' would land on the tensor's axis 'y'", {"set", "store", "turned", "--from", "x.zarr"});
  ok({"set", "store", "x", "--from", "x.zarr"});
}

TEST_CASE_FIXTURE(ProgramFixture, "set --from changes no element of a mapped tensor if the last cannot be stored") {
  const Tensor x = store.create("x", {.shape = {2, 1}, .dtype = DType::uint8, .storage = Storage::mapped});
  write_file(folder / "t.npy", npy("<i4", "(2, 1)", raw<std::int32_t>({1, 256})));
  fails(1, "256", {"set", "store", "x", "--from", "t.npy"});
  CHECK(values_of(x) == Integers{0, 0});
}

TEST_CASE_FIXTURE(ProgramFixture, "Ctrl-C does not leave a mapped tensor half assigned") {
  constexpr std::int64_t rows = 100'000;
  const Tensor x = store.create("x", {.shape = {rows, 1000}, .dtype = DType::uint8, .storage = Storage::mapped});
  write_file(folder / "row.npy", npy("|u1", "(1000,)", std::string(1000, 7)));
  const pid_t process = start({"set", "store", "x", "--from", "row.npy"});
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (x.read({0, 0}).item<std::uint8_t>() == 0 && std::chrono::steady_clock::now() < deadline) continue;
  kill(process, SIGINT);
  (void)finish(process);
  CHECK(x.read({rows - 1, -1}).item<std::uint8_t>() == 7);
}

}  // namespace tstore::testing
