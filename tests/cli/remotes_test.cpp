#include "tests/cli/program.hpp"

namespace tstore::testing {

TEST_CASE_FIXTURE(ProgramFixture, "push, pull and gc carry a store and its tags") {
  ok({"create", "store", "x", "--shape", "2", "--dtype", "int8", "--fill-value", "1"});
  ok({"tag", "store", "v1"});
  ok({"set", "store", "x", "--value", "2"});
  CHECK(ok({"push", "store", "remote"}).starts_with("sent "));
  CHECK(ok({"gc", "remote", "--now"}).starts_with("removed "));
  CHECK(ok({"pull", "remote", "copy"}).starts_with("fetched "));
  for (const char* place : {"remote", "copy"}) {
    CHECK(ok({"get", place, "x"}) == "[2, 2]\n");
    CHECK(ok({"get", place, "x", "--at", "v1"}) == "[1, 1]\n");
  }
}

TEST_CASE_FIXTURE(ProgramFixture, "a URL is never taken for a local path") {
  ok({"create", "store", "x", "--shape", "2", "--dtype", "int8"});
  const char* url = "file:///nowhere/x.npy";
  fails(1, "a remote cannot be repaired", {"repair", url});
  fails(1, "push to a URL", {"backup", "store", url});
  fails(1, "pull from it", {"backup", url, "copy"});
  fails(1, "only local files are written", {"export", "store", url});
  fails(1, "only local files are written", {"plot", "store", "x", "--output", url});
  fails(1, "only local files are read", {"import", "new", url});
  fails(1, "only local files are read", {"set", "store", "x", "--from", url});
  fails(1, "local path", {"pull", "remote", url});
  fails(1, "one slash", {"push", "store", "file:/nowhere"});
}

TEST_CASE_FIXTURE(ProgramFixture, "verify tells what mends a remote") {
  ok({"create", "store", "x", "--shape", "2", "--dtype", "int8"});
  ok({"set", "store", "x", "--value", "1"});
  ok({"tag", "store", "v1"});
  ok({"push", "store", "remote"});
  const std::filesystem::path objects = folder / "remote/objects";
  const Names of_the_tag = entries_of(objects);
  ok({"set", "store", "x", "--value", "2"});
  ok({"push", "store", "remote"});
  const auto check_remedy = [&](const Names& lost, const std::string& location) {
    for (const std::string& name : lost) std::filesystem::remove(objects / name);
    const Outcome outcome = run({"verify", location});
    CHECK(outcome.code == 3);
    CHECK_MESSAGE(outcome.err.ends_with("push a sound store to a new place\n"), outcome.err);
  };
  check_remedy(of_the_tag, "remote");
  check_remedy(entries_of(objects), "file://" + objects.parent_path().native());
}

}  // namespace tstore::testing
