#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>

#include "tests/formats/files.hpp"
#include "tools/formats/base/format.hpp"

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
  check_fails<Unsupported>("--format", [&] { export_file(store, folder / "out.xyz"); });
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

TEST_CASE_FIXTURE(FilesFixture, "a replacement keeps the group and the access list, and gains none from its folder") {
  store.create("x", {.data = View(7)});
  const Path listed = file("listed.npy", "old");
  const Path plain = file("plain.npy", "old");
  std::filesystem::permissions(plain, std::filesystem::perms{0640});
  const gid_t group = chown(plain.c_str(), -1, 4321) == 0 ? 4321 : getegid();
  // A version, and then a kind, permissions and ID for the owner, user 1234, the group, the mask and others.
  const std::string list =
      raw<std::uint32_t>({2, 0x60001, ~0U, 0x40002, 1234, 0x00004, ~0U, 0x40010, ~0U, 0x00020, ~0U});
  const char* name = "system.posix_acl_access";
  const bool has_lists = setxattr(listed.c_str(), name, list.data(), list.size(), 0) == 0;
  setxattr(folder.path().c_str(), "system.posix_acl_default", list.data(), list.size(), 0);
  for (const Path& path : {listed, plain}) export_file(store, path, {.force = true});

  struct stat status {};
  REQUIRE(stat(plain.c_str(), &status) == 0);
  CHECK(status.st_gid == group);
  CHECK((status.st_mode & ALLPERMS) == 0640);
  CHECK(getxattr(plain.c_str(), name, nullptr, 0) == -1);
  std::string found(list.size(), ' ');
  getxattr(listed.c_str(), name, found.data(), found.size());
  CHECK((found == list) == has_lists);
}

TEST_CASE_FIXTURE(FilesFixture, "a folder is replaced in two steps where one is impossible, or else kept") {
  const Path out = folder / "out.zarr";
  store.create("old", {.data = View(1)});
  store.create("new", {.data = View(2)});
  export_file(store, out, {.names = {"old"}});
  for (const bool fails : {true, false}) {
    int renames = 0;
    const FileHook hook([&](const FileEvent& event) {
      if (event.call != FileCall::rename) return 0;
      ++renames;
      return renames == 1 ? EINVAL : renames == 3 && fails ? EIO : 0;
    });
    const auto replace = [&] { export_file(store, out, {.names = {"new"}, .force = true}); };
    fails ? check_fails<IoError>("out.zarr", replace) : replace();
    CHECK(entries_of(out) == Names{fails ? "old" : "new", "zarr.json"});
    CHECK(entries_of(folder.path()) == Names{"out.zarr", "store"});
  }
}

TEST_CASE_FIXTURE(FilesFixture, "an export has only those of the store's attributes that belong to its tensors") {
  const Names all{"a/deep/z", "a/x", "a/y", "b/x", "model/v", "model/w", "top"};
  for (const std::string& name : all) store.create(name, {.data = View(1)});
  for (const char* key : {"title", "a/site", "a/deep/k", "ab/k", "b/patient", "model/"}) {
    store.update_attrs({{key, R"("text")"}});
  }
  store.update_attrs({{"format", R"("pt")"}});
  for (const char* name : {"out.safetensors", "out.h5", "out.zarr"}) {
    const auto keys_with = [&](const Names& names) {
      export_file(store, folder / name, {.names = names, .force = true});
      const auto reader = formats::format_to_read(folder / name, std::nullopt).open(folder / name, {});
      Names keys;
      for (const auto& [key, value] : reader->contents().attrs) keys.push_back(key);
      return keys;
    };
    CHECK(keys_with({"a/x"}) == Names{"a/site"});
    CHECK(keys_with({"a/deep/z"}) == Names{"a/deep/k"});
    CHECK(keys_with({"top"}) == Names{"format"});
    CHECK(keys_with({"model/w"}).empty());
    CHECK(keys_with({"model/w", "b/x", "model/v"}) == Names{"b/patient", "model/"});
    CHECK(keys_with(all) == Names{"a/deep/k", "a/site", "b/patient", "format", "model/", "title"});
    CHECK(keys_with({}) == Names{"a/deep/k", "a/site", "ab/k", "b/patient", "format", "model/", "title"});
  }
}

TEST_CASE_FIXTURE(FilesFixture, "an export is of one generation, whatever is committed meanwhile") {
  store.create("a", {.data = View(1)});
  store.create("b", {.data = View(1)});
  export_file(store, folder / "out.safetensors", {.progress = [&](auto, auto) { store["b"].write({}, 2); }});
  CHECK(values_of(store["b"]) == Integers{2});
  CHECK(read_file(folder / "out.safetensors").ends_with(raw<std::int32_t>({1, 1})));
}

}  // namespace tstore::testing
