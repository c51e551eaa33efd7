#include <fcntl.h>

#include <csignal>
#include <random>
#include <thread>

#include "store/disk/lock_table.hpp"
#include "tests/cli/program.hpp"

namespace tstore::testing {
namespace {

std::string noise(std::size_t size) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

}  // namespace

TEST_CASE_FIXTURE(ProgramFixture, "wrong usage exits with 2") {
  store.create("x", {.shape = {2, 2}, .dtype = DType::uint8});
  CHECK(run({}).code == 2);
  fails(2, "unknown command 'list'", {"list", "store"});
  fails(2, "NAME is required; see 'tstore get --help'", {"get", "store"});
  fails(2, "unknown option '--colour'", {"ls", "store", "--colour"});
  fails(2, "--value or --from", {"set", "store", "x"});
  fails(2, "excludes", {"set", "store", "x", "--value", "1", "--from", "a.npy"});
  fails(2, "excludes", {"import", "store", "a.npy", "--append", "--overwrite"});
  fails(2, "excludes", {"import", "store", "a.npy", "--name", "a", "--prefix", "b"});
  fails(2, "no --chunks", {"import", "store", "a.npy", "--storage", "mapped", "--chunks", "rows"});
  fails(2, "unknown type 'real'", {"create", "new", "x", "--shape", "1", "--dtype", "real"});
  fails(2, "--shape", {"create", "new", "x", "--shape", "-1", "--dtype", "int8"});
  fails(2, "needs a TAG", {"tag", "store", "--delete"});
  for (const char* slice : {"", "a", "1.5", "0 1", "::0", "1:2:3:4", ",1", "[0", "[0:1]", "18446744073709551615"}) {
    fails(2, "--slice", {"set", "store", "x", "--slice", slice, "--value", "1"});
  }
  for (const char* value : {"", "one", "1,5", "0x10", "[1", "[[1, 2], [3]]", "[1, [2]]"}) {
    fails(2, "set --help", {"set", "store", "x", "--value", value});
  }
}

TEST_CASE_FIXTURE(ProgramFixture, "bad input exits with 1, names the cause and changes nothing") {
  const std::string good = npy("<i4", "(3,)", counting(3));
  write_file(folder / "good.npy", good);
  write_file(folder / "cut.npy", good.substr(0, 50));
  write_file(folder / "lying.npy", npy("<i4", "(3000000000,)", counting(3)));
  write_file(folder / "huge.npy", npy("<i4", "(1099511627776, 1099511627776)", ""));
  write_file(folder / "objects.npy", npy("|O", "(1,)", "pickle"));
  for (const char* target : {"store", "new"}) {
    fails(1, "'cut.npy': the file is cut short", {"import", target, "good.npy", "cut.npy"});
    fails(1, "takes 12000000000 bytes", {"import", target, "good.npy", "lying.npy"});
    fails(1, "overflows", {"import", target, "huge.npy"});
    fails(1, "'objects.npy': it holds Python objects", {"import", target, "objects.npy"});
    fails(1, "1099511627776", {"create", target, "x", "--shape", "1099511627776,1099511627776", "--dtype", "int8"});
  }
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    const Tensor x = store.create("x", {.shape = {2, 2}, .dtype = DType::uint8, .storage = storage, .overwrite = true});
    fails(1, "'x'", {"get", "store", "x", "--slice", "2", "--json"});
    fails(1, "-3", {"set", "store", "x", "--slice", "[0, -3]", "--value", "1"});
    fails(1, "(3,)", {"set", "store", "x", "--from", "good.npy"});
    fails(1, "(3,)", {"set", "store", "x", "--value", "[1, 2, 3]"});
    CHECK(values_of(x) == Integers{0, 0, 0, 0});
  }
  fails(1, "'y'", {"get", "store", "y"});
  fails(1, "--force", {"export", "store", "good.npy"});
}

TEST_CASE_FIXTURE(ProgramFixture, "a folder that is not a store is left alone") {
  std::filesystem::create_directory(folder / "photos");
  write_file(folder / "photos/a.npy", npy("<i4", "()", counting(1)));
  fails(1, "photos", {"ls", "photos"});
  fails(1, "photos", {"import", "photos", "photos/a.npy"});
  fails(1, "a.npy", {"import", "photos/a.npy", "photos/a.npy"});
  fails(1, "missing", {"rm", "missing", "x"});
  CHECK(entries_of(folder / "photos") == Names{"a.npy"});
}

TEST_CASE_FIXTURE(ProgramFixture, "an empty folder stays empty after a failure, and keeps its permissions as a store") {
  namespace fs = std::filesystem;
  write_file(folder / "x.npy", npy("<i4", "(1,)", raw<std::int32_t>({300})));
  fs::create_directory(folder / "empty");
  fs::permissions(folder / "empty", fs::perms::owner_all);
  fs::create_directory_symlink("empty", folder / "link");
  for (const char* target : {"empty", "empty/", "link"}) {
    fails(1, "300", {"import", target, "x.npy", "--dtype", "uint8"});
    fails(1, "nonesuch", {"create", target, "x", "--shape", "1", "--dtype", "int8", "--codec", "nonesuch"});
    CHECK(entries_of(folder / "empty").empty());
  }
  const Names entries = entries_of(folder.path());
  ok({"import", "link", "x.npy"});
  CHECK(ok({"get", "empty", "x"}) == "[300]\n");
  CHECK(fs::status(folder / "empty").permissions() == fs::perms::owner_all);
  CHECK(entries_of(folder.path()) == entries);
}

TEST_CASE_FIXTURE(ProgramFixture, "importers that race into one empty folder all succeed") {
  write_file(folder / "x.npy", npy("<i4", "(1,)", counting(1)));
  std::filesystem::create_directory(folder / "empty");
  const Names names{"a", "b", "c", "d"};
  std::vector<pid_t> processes(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) processes[i] = start({"import", "empty", "x.npy", "--name", names[i]});
  for (const pid_t process : processes) CHECK(finish(process).code == 0);
  CHECK(Store::open(folder / "empty").keys() == names);
}

TEST_CASE_FIXTURE(ProgramFixture, "a store that another program has locked exits with 4, and works once it lets go") {
  store.create("x", {.data = View(1)});
  {
    const File locks(folder / "store/locks", File::Access::write);
    struct flock all_pins {
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = lock_byte::pin(0), .l_len = lock_byte::range_size
    };
    REQUIRE(fcntl(locks.descriptor(), F_OFD_SETLK, &all_pins) == 0);
    fails(4, "another program has locked", {"export", "store", "x.npy"});
  }
  ok({"export", "store", "x.npy"});
}

TEST_CASE_FIXTURE(ProgramFixture, "a tensor that cannot be stored is an error, or with --partial a warning") {
  write_file(folder / "m.safetensors", safetensors(R"({"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]},)"
                                                   R"("b\u001b":{"dtype":"F4","shape":[2],"data_offsets":[1,2]}})",
                                                   "ab"));
  fails(1, "'b\\x1b'", {"import", "store", "m.safetensors"});
  fails(1, "--partial", {"import", "store", "m.safetensors"});
  const Outcome outcome = run({"import", "store", "m.safetensors", "--partial"});
  CHECK(outcome.code == 0);
  check_mentions(outcome.err, "tstore: warning: skipped 'b\\x1b'");
}

TEST_CASE_FIXTURE(ProgramFixture, "a full disk is an error that changes nothing, and a small write then works") {
  write_file(folder / "input", npy("|u1", "(2000000,)", noise(2'000'000)));
  store.create("x", {.shape = {2'000'000}, .dtype = DType::uint8});
  store.create("small", {.data = View(1)});
  file_size_limit = 1 << 20;
  for (const char* target : {"store", "new"}) {
    fails(1, "space", {"import", target, "input"});
    fails(1, "space", {"import", target, "input", "--storage", "mapped"});
  }
  fails(1, "space", {"export", "store", "out.npy", "x"});
  ok({"set", "store", "small", "--value", "2"});
  CHECK(values_of(store["small"]) == Integers{2});
}

TEST_CASE_FIXTURE(ProgramFixture, "Ctrl-C ends an import by that signal, and leaves nothing behind") {
  // A sparse file, far too long to be read before the signal comes.
  const Path input = file("zeros.npy", npy("|u1", "(100000000000,)", ""));
  std::filesystem::resize_file(input, 128 + 100'000'000'000);
  const Names before = entries_of(folder.path());
  const pid_t process = start({"import", "new", "zeros.npy"});
  for (int wait = 0; wait < 10'000 && entries_of(folder.path()) == before; ++wait) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill(process, SIGINT);
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  kill(process, SIGINT);  // As `timeout` does.
  const Outcome outcome = finish(process);
  CHECK(outcome.code == -SIGINT);
  CHECK(outcome.err == "tstore: interrupted\n");
  CHECK(entries_of(folder.path()) == before);
}

TEST_CASE_FIXTURE(ProgramFixture, "damage exits with 3 and names a slice, and assigning to that repairs it") {
  const std::string data = noise(3000);
  write_file(folder / "x.npy", npy("|u1", "(3, 1000)", data));
  ok({"import", "damaged", "x.npy", "--chunks", "1,1000", "--codec", "noop"});
  const Path segment = folder / "damaged/data" / entries_of(folder / "damaged/data").at(0);
  std::string bytes = read_file(segment);
  bytes.at(bytes.find(data.substr(1500, 16))) ^= 1;
  write_file(segment, bytes);

  const Outcome outcome = run({"verify", "damaged", "--json"});
  CHECK(outcome.code == 3);
  check_mentions(outcome.out, R"([{"tensor":"x","slice":"1:2, 0:1000","tag":null,)");
  fails(3, "'x'", {"export", "damaged", "out.npy"});
  ok({"set", "damaged", "x", "--slice", "1:2, 0:1000", "--value", "0", "--salvage"});
  ok({"verify", "damaged"});
}

TEST_CASE_FIXTURE(ProgramFixture, "verify --at names the damage that a tag has, by the tag's names") {
  const std::string data = noise(3000);
  write_file(folder / "old.npy", npy("|u1", "(2, 1000)", data.substr(0, 2000)));
  write_file(folder / "new.npy", npy("|u1", "(1000,)", data.substr(2000)));
  ok({"create", "damaged", "other", "--shape", "1", "--dtype", "int8"});
  ok({"tag", "damaged", "before"});
  ok({"import", "damaged", "old.npy", "--chunks", "1,1000", "--codec", "noop"});
  ok({"tag", "damaged", "v1"});
  ok({"mv", "damaged", "old", "renamed"});
  ok({"import", "damaged", "new.npy", "--codec", "noop"});
  for (const std::string& name : entries_of(folder / "damaged/data")) {
    std::string bytes = read_file(folder / "damaged/data" / name);
    for (const std::size_t place : {1500, 2500}) {
      if (const std::size_t found = bytes.find(data.substr(place, 16)); found != std::string::npos) bytes[found] ^= 1;
    }
    write_file(folder / "damaged/data" / name, bytes);
  }

  check_mentions(run({"verify", "damaged"}).err, "has 2 damaged regions");
  const Outcome outcome = run({"verify", "damaged", "--at", "v1", "--json"});
  CHECK(outcome.code == 3);
  check_mentions(outcome.out, R"([{"tensor":"old","slice":"1:2, 0:1000","tag":"v1",)");
  check_mentions(outcome.err, "has 1 damaged region;");
  CHECK(ok({"verify", "damaged", "--at", "before"}) == "no damage found\n");
}

TEST_CASE_FIXTURE(ProgramFixture, "a command that reads all of a damaged constant mapped tensor says so") {
  // Longer than one window, so that no single read has all of it.
  const std::string mark = noise(16);
  write_file(folder / "x.npy", npy("|u1", "(9000016,)", mark + std::string(9'000'000, 1)));
  ok({"import", "damaged", "x.npy", "--storage", "mapped", "--constant"});
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "damaged")) {
    if (!entry.is_regular_file() || entry.file_size() < 9'000'000) continue;
    std::string bytes = read_file(entry);
    bytes.at(bytes.find(mark)) ^= 1;
    std::filesystem::permissions(entry, std::filesystem::perms::owner_write, std::filesystem::perm_options::add);
    write_file(entry, bytes);
  }
  for (const char* command : {"stats", "plot", "get"}) {
    fails(3, "'x'", {command, "damaged", "x", "--json"});
    fails(3, "'x'", {command, "damaged", "x", "--json", "--slice", "::-1"});
  }
  CHECK(ok({"get", "damaged", "x", "--slice", "-1"}) == "1\n");
}

}  // namespace tstore::testing
