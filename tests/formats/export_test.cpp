#include <sys/stat.h>

#include <cerrno>

#include "tests/formats/files.hpp"

namespace tstore::testing {
namespace {

struct FileHook {
  explicit FileHook(std::function<int(const FileEvent&)> hook) { set_file_hook(std::move(hook)); }
  ~FileHook() { set_file_hook({}); }
};

}  // namespace

TEST_CASE_FIXTURE(FilesFixture, "an export takes a slice and converts it") {
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    std::ignore = imported(npy("<i4", "(3, 4)", counting(12)), {.storage = storage});
    export_file(store, folder / "out",
                {.slice = {Indices{2, 0}, Slice{.step = -2}}, .dtype = DType::float32, .format = "npy", .force = true});
    CHECK(read_file(folder / "out") == npy("<f4", "(2, 2)", raw<float>({11, 9, 3, 1})));
  }
}

TEST_CASE_FIXTURE(FilesFixture, "a type that .npy lacks is exported only when converted") {
  const std::string bits = raw<std::uint16_t>({0x3F80, 0xC000});
  std::ignore = imported(safetensors(R"({"x":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}})", bits));
  check_fails<InvalidType>("npy has no type bfloat16 for 'x'", [&] { export_file(store, folder / "out.npy"); });
  check_fails<InvalidType>("float8", [&] { export_file(store, folder / "out.npy", {.dtype = DType::float8_e5m2}); });
  export_file(store, folder / "out.npy", {.dtype = DType::float32});
  CHECK(read_file(folder / "out.npy") == npy("<f4", "(2,)", raw<float>({1, -2})));
}

TEST_CASE_FIXTURE(FilesFixture, "an export that cannot be done says why and leaves no file") {
  const Path out = folder / "out.npy";
  check_fails<NotFound>("no tensors", [&] { export_file(store, out); });
  store.create("a", {.shape = {2}, .data = View(300)});
  store.create("b", {.data = View(1)});
  check_fails<InvalidArgument>("holds one array, not 2", [&] { export_file(store, out); });
  check_fails<NotFound>("'c'", [&] { export_file(store, out, {.names = {"c"}}); });
  check_fails<InvalidIndex>("'a'", [&] { export_file(store, out, {.names = {"a"}, .slice = {2}}); });
  check_fails<InvalidArgument>("300", [&] { export_file(store, out, {.names = {"a"}, .dtype = DType::int8}); });
  check_fails<Unsupported>("--format", [&] { export_file(store, folder / "out.txt"); });
  check_fails<NotFound>("no folder", [&] { export_file(store, folder / "none/out.safetensors"); });
  CHECK(entries_of(folder.path()) == Names{"store"});
}

TEST_CASE_FIXTURE(FilesFixture, "an export replaces only a regular file, only by force, and keeps its permissions") {
  store.create("x", {.data = View(7)});
  const Path out = file("out.npy", "old");
  std::filesystem::permissions(out, std::filesystem::perms{0600});
  check_fails<Exists>("--force", [&] { export_file(store, out); });
  CHECK(read_file(out) == "old");

  std::filesystem::create_symlink(out, folder / "link.npy");
  export_file(store, folder / "link.npy", {.force = true});
  CHECK(read_file(out) == npy("<i4", "()", raw<std::int32_t>({7})));
  CHECK(std::filesystem::status(out).permissions() == std::filesystem::perms{0600});

  REQUIRE(mkfifo((folder / "pipe.npy").c_str(), 0600) == 0);
  check_fails<Exists>("not a regular file", [&] { export_file(store, folder / "pipe.npy", {.force = true}); });

  const Path late = folder / "late.npy";
  CHECK_THROWS_AS(export_file(store, late, {.progress = [&](auto, auto) { write_file(late, "theirs"); }}), Exists);
  CHECK(read_file(late) == "theirs");
}

TEST_CASE_FIXTURE(FilesFixture, "an export syncs before it renames, and a full disk at any step keeps the old file") {
  store.create("x", {.data = View(7)});
  const Path out = file("out.npy", "old");
  using enum FileCall;
  for (const FileCall failing : {create, allocate, write, sync, rename}) {
    const FileHook hook([&](const FileEvent& event) { return event.call == failing ? ENOSPC : 0; });
    CHECK_THROWS_AS(export_file(store, out, {.force = true}), NoSpace);
    CHECK(read_file(out) == "old");
    CHECK(entries_of(folder.path()) == Names{"out.npy", "store"});
  }
  std::vector<FileCall> calls;
  const FileHook hook([&](const FileEvent& event) {
    if (event.call != lock) calls.push_back(event.call);
    return 0;
  });
  export_file(store, out, {.force = true});
  CHECK(calls == std::vector{create, allocate, write, write, sync, rename, sync_folder});
}

TEST_CASE_FIXTURE(FilesFixture, "an export is of one generation, whatever is committed meanwhile") {
  store.create("a", {.data = View(1)});
  store.create("b", {.data = View(1)});
  export_file(store, folder / "out.safetensors", {.progress = [&](auto, auto) { store["b"].write({}, 2); }});
  CHECK(values_of(store["b"]) == Integers{2});
  CHECK(read_file(folder / "out.safetensors").ends_with(raw<std::int32_t>({1, 1})));
}

}  // namespace tstore::testing
