// What holds on every backing, for the Views, spans and wrappers that reach a buffer's elements from outside.
#include <doctest/doctest.h>

#include <tstore/tstore.hpp>

#include "tests/buffers/buffers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {
namespace {

struct Backings {
  ScratchFolder folder;
  Store store = Store::open(folder / "store", {.mode = Mode::create_new, .sync = false});
  Workspace workspace;
  Workspace in_files{{.folder = folder.path()}};
  Workspace::Scope scope{workspace};
  Workspace::Scope file_scope{in_files};
  Ints borrowed;

  /// Clean buffers of `size` int32 zeros. The file's and the tensor's come last.
  [[nodiscard]] std::vector<Buffer> each(std::int64_t size = 4) {
    borrowed.resize(size);
    return {
        Buffer::allocate(DType::int32, size),
        Buffer::wrap(borrowed),
        scope.allocate(DType::int32, size),
        file_scope.allocate(DType::int32, size),
        Buffer::create_file(folder / "file", DType::int32, size),
        store.create("x", {.shape = {size}, .dtype = DType::int32, .storage = Storage::mapped}).buffer(Access::write)};
  }
};

bool is_mapped(const Buffer& buffer) {
  return buffer.backing() == BackingKind::file || buffer.backing() == BackingKind::tensor;
}

TEST_CASE_FIXTURE(Backings, "buffers have the same data exactly if they lie in the same memory, file or tensor") {
  std::int64_t size = 0;
  SUBCASE("with elements") { size = 4; }
  SUBCASE("with none") { borrowed.reserve(1); }
  const std::vector<Buffer> buffers = each(size);
  for (const Buffer& buffer : buffers) {
    for (const Buffer& other : buffers) {
      const bool same = &buffer == &other;
      CHECK(Buffer::wrap(buffer).same_underlying_data(other) == same);
      CHECK(other.same_underlying_data(Buffer::wrap(buffer.view(size / 2, size / 2).read_only())) == same);
    }
    CHECK_FALSE(buffer.dup().same_underlying_data(buffer));
    CHECK(Buffer::open_file(folder / "file", DType::uint8).same_underlying_data(buffer) ==
          (buffer.backing() == BackingKind::file));
    CHECK(store.tensor("x").buffer().view(0, 0).same_underlying_data(buffer) ==
          (buffer.backing() == BackingKind::tensor));
  }
}

TEST_CASE_FIXTURE(Backings, "a write through a pointer that was kept across a flush makes the buffer dirty") {
  std::optional<View> view;
  std::function<int*(const Buffer&)> pointer_to;
  SUBCASE("a span") {
    pointer_to = [](const Buffer& buffer) { return buffer.span<int>().data(); };
  }
  SUBCASE("a View's span") {
    pointer_to = [](const Buffer& buffer) { return View(buffer).span<int>().data(); };
  }
  SUBCASE("a typed View") {
    pointer_to = [](const Buffer& buffer) { return &View(buffer).typed<int>()(0); };
  }
  SUBCASE("a View's data") {
    pointer_to = [&](const Buffer& buffer) { return reinterpret_cast<int*>(view.emplace(buffer).mutable_data()); };
  }
  SUBCASE("a wrapper's span") {
    pointer_to = [](const Buffer& buffer) { return Buffer::wrap(buffer).span<int>().data(); };
  }
  for (const Buffer& buffer : each()) {
    int* third = pointer_to(buffer.view(2, 1));
    CHECK(buffer.dirty());
    for (const int value : {1, 2}) {
      buffer.flush();
      CHECK_FALSE(buffer.dirty());
      *third = value;
      CHECK(buffer.dirty());
    }
    CHECK(ints(buffer) == Ints{0, 0, 2, 0});
  }
}

TEST_CASE_FIXTURE(Backings, "a View or a wrapper makes a buffer dirty by writing, not by reading") {
  const Tensor chunked = store.create("chunked", {.data = Ints{1, 2, 3, 4}});
  for (const Buffer& buffer : each()) {
    const View view = buffer;
    const Buffer wrapper = Buffer::wrap(buffer);
    counting(4).set_data(buffer);
    counting(4).scatter(buffer, buffer);
    store.create("copy", {.data = buffer, .overwrite = true}).write({}, buffer);
    CHECK(view.span<const int>()[0] == 0);
    CHECK_THROWS_AS(view.assign(0.5), InvalidArgument);
    CHECK_FALSE(buffer.dirty());
    for (const auto& write : Calls{[&] { view.take(0, 1).assign(5); }, [&] { wrapper.put(0, 6); },
                                   [&] { counting(4).read(view); }, [&] { chunked.read_into({}, view); }}) {
      write();
      CHECK(buffer.dirty());
      buffer.flush();
      CHECK_FALSE(buffer.dirty());
    }
  }
}

TEST_CASE_FIXTURE(Backings, "a buffer remembers after it is closed whether a span had changed it") {
  for (const Buffer& buffer : each()) {
    const std::span<int> values = buffer.span<int>();
    buffer.flush();
    const bool changed = is_mapped(buffer);
    if (changed) values[3] = 1;
    buffer.destroy();
    CHECK(buffer.dirty() == changed);
  }
}

TEST_CASE("a large buffer stays dirty only while a pointer to much of it is out") {
  const Buffer buffer = Buffer::allocate(DType::uint8, 65 << 20);
  const auto clean_after_flush = [&] {
    buffer.flush();
    return !buffer.dirty();
  };
  const std::span<std::uint8_t> few = buffer.view(9, 9).span<std::uint8_t>();
  CHECK(clean_after_flush());
  std::optional<View> view = buffer;
  std::ignore = view->mutable_data();
  CHECK_FALSE(clean_after_flush());
  view.reset();
  CHECK(clean_after_flush());
  few[0] = 1;
  CHECK(buffer.dirty());
  std::ignore = buffer.span<std::uint8_t>();
  CHECK_FALSE(clean_after_flush());
}

TEST_CASE_FIXTURE(Backings, "whatever was taken from a buffer refuses writes while it is constant") {
  const Tensor chunked = store.create("chunked", {.data = Ints{1, 2, 3, 4}});
  for (const Buffer& buffer : each()) {
    const View view = buffer;
    const TypedView<int> typed = view.reverse(0).typed<int>();
    const Buffer wrapper = Buffer::wrap(Buffer::wrap(buffer));
    if (buffer.backing() == BackingKind::tensor) {
      CHECK_THROWS_AS(buffer.set_constant(true), Busy);
      continue;
    }
    Calls writes = writing_calls(wrapper);
    writes.insert(writes.end(), {[&] { view.assign(1); }, [&] { std::ignore = view.mutable_data(); },
                                 [&] { std::ignore = view.span<int>(); }, [&] { typed.at(0) = 1; },
                                 [&] { counting(4).read(view); }, [&] { chunked.read_into({}, view); }});
    buffer.set_constant(true);
    CHECK_FALSE(view.writable());
    CHECK_FALSE(wrapper.writable());
    for (const auto& write : writes) CHECK_THROWS_AS(write(), ReadOnly);
    CHECK(view.to_vector<int>() == Ints(4, 0));
    buffer.set_constant(false);
    for (const auto& write : writes) write();
    CHECK(ints(buffer) == Ints{1, 2, 3, 4});
  }
}

TEST_CASE_FIXTURE(Backings, "nothing that is reached from read_only() changes the buffer") {
  for (const Buffer& buffer : each()) {
    const Buffer view = buffer.read_only().view(0, 3);
    for (const Buffer& reached : {view.underlying(), view.underlying().underlying(), view.original().view(0, 2)}) {
      CHECK_FALSE(View(reached).writable());
      for (const auto& write : writing_calls(reached)) CHECK_THROWS_AS(write(), ReadOnly);
    }
    const Buffer original = view.original();
    CHECK_FALSE(original.is_view());
    CHECK_FALSE(original.closeable());
    for (const auto& change :
         Calls{[&] { original.reallocate(9); }, [&] { original.set_constant(true); },
               [&] { original.set_persistent(false); }, [&] { original.close(); }, [&] { original.destroy(); }}) {
      CHECK_THROWS_AS(change(), ReadOnly);
    }
    buffer.reallocate(5);
    CHECK(ints(original) == Ints(5, 0));
  }
}

TEST_CASE_FIXTURE(Backings, "a write through an earlier View reaches the reallocated buffer, or is refused") {
  for (const Buffer& buffer : each()) {
    const View view = buffer;
    const Buffer wrapper = Buffer::wrap(buffer);
    buffer.reallocate(100);
    CHECK(wrapper.same_underlying_data(buffer) == is_mapped(buffer));
    if (is_mapped(buffer)) {
      view.assign(7);
      wrapper.put(1, 8);
      CHECK(ints(buffer.view(0, 5)) == Ints{7, 8, 7, 7, 0});
    } else {
      CHECK_THROWS_WITH_AS(view.assign(7), doctest::Contains("reallocate"), ReadOnly);
      CHECK_THROWS_WITH_AS(wrapper.put(1, 8), doctest::Contains("reallocate"), ReadOnly);
    }
  }
}

TEST_CASE_FIXTURE(Backings, "growing by one element at a time copies or maps each element only a few times") {
  constexpr int size = 3000;
  for (const Buffer& buffer : each(0)) {
    if (buffer.backing() == BackingKind::tensor) continue;  // Each step is a commit, which copies nothing.
    std::int64_t moved = 0;
    int not_zero = 0;
    for (int i = 0; i < size; ++i) {
      const View before = buffer.read_only();
      buffer.reallocate(i + 1);
      if (buffer.data() != before.data()) moved += i;
      not_zero += buffer.get<int>(i) != 0;
      buffer.put(i, i);
    }
    CHECK(moved < 4 * size);
    CHECK(not_zero == 0);
    CHECK(ints(buffer) == ints(counting(size)));
  }
  CHECK(file_size(folder / "file") == 4 * size);
}

TEST_CASE("a very long chain of wrappers stays cheap, and answers to the first buffer") {
  const Buffer first = counting(2);
  Buffer last = first;
  for (int i = 0; i < 100'000; ++i) last = Buffer::wrap(last);
  last.put(0, 5);
  CHECK(first.dirty());
  first.set_constant(true);
  CHECK_FALSE(last.writable());
}

}  // namespace
}  // namespace tstore::testing
