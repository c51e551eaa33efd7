// Buffers over mapped files.
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "mmap/file.hpp"
#include "tests/buffers/buffers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {
namespace {

/// Fails one kind of file call for as long as it exists.
struct Failing {
  Failing(FileCall call, int error) {
    set_file_hook([=](const FileEvent& event) { return event.call == call ? error : 0; });
  }
  ~Failing() { set_file_hook({}); }
};

struct NewFile {
  ScratchFolder folder;
  Path path = folder / "values.bin";
};

TEST_CASE_FIXTURE(NewFile, "a file holds the bare elements, and is kept") {
  Buffer::create_file(path, DType::int16, 3).set_data(Ints{0x6261, 0x6463});
  std::string contents(6, '?');
  File(path, File::Access::read).read(0, std::as_writable_bytes(std::span(contents)));
  CHECK(contents == std::string("abcd\0\0", 6));
  CHECK(file_size(path) == 6);

  const Buffer reader = Buffer::open_file(path, DType::int16);
  CHECK(reader.backing() == BackingKind::file);
  CHECK(reader.persistent());
  CHECK_THROWS_AS(reader.put(0, 1), ReadOnly);
  CHECK_THROWS_AS(reader.set_persistent(false), ReadOnly);
  Buffer::open_file(path, DType::int16, Access::write).put(2, 7);
  CHECK(ints(reader) == Ints{0x6261, 0x6463, 7});
}

TEST_CASE_FIXTURE(NewFile, "a file that is missing, taken or of the wrong length is refused") {
  CHECK_THROWS_AS(std::ignore = Buffer::open_file(path, DType::uint8), NotFound);
  CHECK_THROWS_AS(std::ignore = Buffer::open_file(folder.path(), DType::uint8), InvalidArgument);
  Buffer::create_file(path, DType::uint8, 6).fill(1);
  CHECK_THROWS_AS(std::ignore = Buffer::create_file(path, DType::uint8, 2), Exists);
  CHECK_THROWS_AS(std::ignore = Buffer::open_file(path, DType::int32), Corrupt);
  CHECK(ints(Buffer::open_file(path, DType::uint8)) == Ints(6, 1));
}

TEST_CASE_FIXTURE(NewFile, "a file that is not persistent goes with its last view") {
  std::optional<Buffer> view = Buffer::create_file(path, DType::int32, 4).view(1, 2);
  view->original().set_persistent(false);
  view->fill(5);
  const View kept = *view;
  CHECK_FALSE(view->persistent());
  CHECK(exists(path));
  SUBCASE("dropped") { view.reset(); }
  SUBCASE("closed") { view->original().close(); }
  CHECK_FALSE(exists(path));
  CHECK(kept.to_vector<std::int32_t>() == Ints{5, 5});
}

TEST_CASE_FIXTURE(NewFile, "a file is spared") {
  const Buffer buffer = Buffer::create_file(path, DType::int32, 4);
  buffer.set_persistent(false);
  SUBCASE("if it is made persistent again") {
    buffer.set_persistent(true);
    buffer.close();
  }
  SUBCASE("if it has only taken the name of the one to be removed") {
    rename_path(path, folder / "moved", Replace::no);
    std::ignore = Buffer::create_file(path, DType::int32, 1);
    buffer.close();
  }
  SUBCASE("by a forked child") {
    const pid_t child = fork();
    if (child == 0) {
      buffer.close();
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }
  CHECK(exists(path));
}

TEST_CASE_FIXTURE(NewFile, "a file grows under its views, and never shrinks") {
  const Buffer buffer = Buffer::create_file(path, DType::int32, 0);
  buffer.reallocate(2);
  const View before = buffer;
  buffer.reallocate(5000);
  buffer.put(1, 8);
  CHECK(before.to_vector<std::int32_t>() == Ints{0, 8});
  CHECK(buffer.get<int>(4999) == 0);
  CHECK(file_size(path) == 20'000);
  CHECK(status_of(path)->disk_bytes >= 20'000);
  CHECK_THROWS_AS(buffer.reallocate(3), Unsupported);
}

TEST_CASE_FIXTURE(NewFile, "a full disk is an error that leaves things as they were") {
  const Buffer buffer = Buffer::create_file(path, DType::int32, 2);
  buffer.fill(3);
  const Failing full(FileCall::allocate, ENOSPC);
  CHECK_THROWS_AS(buffer.reallocate(9000), NoSpace);
  CHECK(ints(buffer) == Ints{3, 3});
  CHECK_THROWS_AS(std::ignore = Buffer::create_file(folder / "other", DType::int32, 2), NoSpace);
  CHECK_FALSE(exists(folder / "other"));
  CHECK_THROWS_AS(std::ignore = Buffer::open_file(path, DType::int32, Access::write), NoSpace);
  CHECK(exists(path));
}

TEST_CASE_FIXTURE(NewFile, "a flush syncs the file and its name, and one that fails leaves the buffer dirty") {
  const Buffer buffer = Buffer::create_file(path, DType::int32, 2);
  buffer.fill(3);
  const auto fail_once = [&](FileCall call) {
    const Failing broken(call, EIO);
    CHECK_THROWS_AS(buffer.flush(), IoError);
    CHECK(buffer.dirty());
  };
  fail_once(FileCall::sync_folder);
  buffer.flush();
  CHECK_FALSE(buffer.dirty());

  buffer.fill(4);
  fail_once(FileCall::sync);
  CHECK_THROWS_WITH_AS(buffer.flush(), doctest::Contains("an earlier flush failed"), IoError);
  CHECK(buffer.dirty());
}

TEST_CASE_FIXTURE(NewFile, "a flush syncs the name of a file that another buffer made") {
  std::ignore = Buffer::create_file(path, DType::int32, 2);
  const Failing broken(FileCall::sync_folder, EIO);
  CHECK_THROWS_AS(Buffer::open_file(path, DType::int32, Access::write).flush(), IoError);
}

TEST_CASE_FIXTURE(NewFile, "the buffers of one file share its persistence, and the last of them removes it") {
  const Buffer first = Buffer::create_file(path, DType::int32, 2);
  const Buffer second = Buffer::open_file(path, DType::int32, Access::write);
  first.set_persistent(false);
  const Buffer reader = Buffer::open_file(path, DType::int32);
  first.close();
  CHECK_FALSE(second.persistent());
  CHECK_FALSE(reader.persistent());
  second.fill(5);
  second.flush();
  CHECK(ints(Buffer::open_file(path, DType::int32)) == Ints{5, 5});

  bool kept = false;
  SUBCASE("left so") {}
  SUBCASE("made persistent again") { second.set_persistent(kept = true); }
  second.close();
  CHECK(reader.persistent() == kept);
  CHECK(exists(path));
  reader.close();
  CHECK(exists(path) == kept);
}

TEST_CASE_FIXTURE(NewFile, "another process sees that a file is to be removed, and keeps it by having it open") {
  const Buffer buffer = Buffer::create_file(path, DType::int32, 2);
  const View mapped = buffer;
  buffer.set_persistent(false);
  const pid_t child = fork();
  if (child == 0) {
    const Buffer own = Buffer::open_file(path, DType::int32, Access::write);
    bool refused = false;
    try {
      own.set_persistent(true);
    } catch (const Busy&) {
      refused = !own.persistent() && !buffer.persistent();
    }
    raise(SIGSTOP);
    own.fill(4);
    own.flush();
    _exit(refused && own.persistent() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, WUNTRACED);
  buffer.close();
  kill(child, SIGCONT);
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(ints(Buffer::open_file(path, DType::int32)) == Ints{4, 4});
}

TEST_CASE_FIXTURE(NewFile, "a buffer whose file has gone does not claim to keep or flush it") {
  const Buffer buffer = Buffer::create_file(path, DType::int32, 2);
  rename_path(path, folder / "moved", Replace::no);
  buffer.flush();
  CHECK(buffer.persistent());
  SUBCASE("deleted") { remove_file(folder / "moved"); }
  SUBCASE("replaced") {
    std::ignore = Buffer::create_file(path, DType::int32, 2);
    rename_path(path, folder / "moved", Replace::yes);
  }
  buffer.fill(1);
  CHECK_FALSE(buffer.persistent());
  CHECK_THROWS_AS(buffer.flush(), NotFound);
  CHECK_THROWS_AS(buffer.set_persistent(true), NotFound);
  CHECK(buffer.dirty());
}

TEST_CASE_FIXTURE(NewFile, "a file's buffer works where there are no locks") {
  const Failing no_locks(FileCall::lock, ENOLCK);
  Buffer::create_file(path, DType::int32, 2).fill(1);
  Buffer::open_file(path, DType::int32, Access::write).set_persistent(false);
  CHECK_FALSE(exists(path));
}

TEST_CASE_FIXTURE(NewFile, "two mappings of one file overlap safely") {
  constexpr int size = 50'000;
  const Buffer first = Buffer::create_file(path, DType::int32, size);
  first.assign(counting(size));
  first.view(1000, size - 1000).assign(Buffer::open_file(path, DType::int32).view(0, size - 1000));
  CHECK(ints(first.view(1000, size - 1000)) == ints(counting(size - 1000)));
}

}  // namespace
}  // namespace tstore::testing
