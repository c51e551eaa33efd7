// Buffers on the heap: views, flags and lifetime.
#include <doctest/doctest.h>

#include "tests/buffers/buffers.hpp"

namespace tstore::testing {
namespace {

TEST_CASE("a new buffer holds zeros and describes itself") {
  const Buffer buffer = Buffer::allocate(DType::int16, 5);
  CHECK(ints(buffer) == Ints(5, 0));
  CHECK(buffer.dtype() == DType::int16);
  CHECK(buffer.element_size() == 2);
  CHECK(buffer.capacity() == 5);
  CHECK(buffer.bytes().size() == 10);
  CHECK(buffer.backing() == BackingKind::heap);
  CHECK(buffer.generation() == 0);
  CHECK(buffer.in_scope());
  CHECK_FALSE(buffer.attached());
  CHECK_FALSE(buffer.workspace());
  CHECK_FALSE(buffer.persistent());
  CHECK_THROWS_AS(buffer.set_persistent(true), Unsupported);
  CHECK_THROWS_AS(std::ignore = buffer.span<float>(), InvalidType);
  CHECK_THROWS_AS(std::ignore = Buffer::allocate(DType::int16, -1), InvalidArgument);
  CHECK_THROWS_AS(std::ignore = Buffer::allocate(DType::int16, largest), InvalidArgument);
}

TEST_CASE("an empty buffer takes every call") {
  for (const Buffer& empty : {Buffer::allocate(DType::int32, 0), Buffer::wrap(Ints{})}) {
    empty.fill(1);
    empty.assign(empty.dup());
    empty.scatter(Ints{}, Ints{});
    empty.gather(empty, Ints{});
    CHECK(ints(empty.view(0, 0)).empty());
    CHECK_THROWS_AS(empty.put(0, 1), InvalidIndex);
    empty.reallocate(2);
    CHECK(ints(empty) == Ints{0, 0});
  }
}

TEST_CASE("wrapping shares the caller's memory, and refuses what is not a plain run") {
  Ints memory{1, 2, 3, 4};
  Buffer::wrap(View(memory).reshape({2, 2})).put(3, 9);
  CHECK(memory == Ints{1, 2, 3, 9});
  CHECK_THROWS_AS(Buffer::wrap(std::as_const(memory)).put(0, 1), ReadOnly);
  CHECK_THROWS_AS(std::ignore = Buffer::wrap(View(memory).reverse(0)), InvalidArgument);
  View::Memory odd{.data = View(memory).data() + 1, .dtype = DType::int32, .shape = {2}};
  CHECK_THROWS_AS(std::ignore = Buffer::wrap(View(odd)), InvalidArgument);
  odd.data = memory.data();
  odd.byte_order = std::endian::big;
  CHECK_THROWS_AS(std::ignore = Buffer::wrap(View(odd)), InvalidArgument);
}

TEST_CASE("a view of a view counts from its parent and shares the elements") {
  const Buffer root = counting(10);
  const Buffer inner = root.view(2, 6).view(1, 3);
  CHECK(ints(inner) == Ints{3, 4, 5});
  CHECK(inner.offset() == 1);
  CHECK(inner.original_offset() == 3);
  CHECK(inner.underlying().offset() == 2);
  CHECK(inner.underlying().size() == 6);
  CHECK(inner.underlying_size() == 10);
  CHECK(inner.capacity() == 10);
  CHECK(inner.data() == root.data() + 12);
  CHECK(inner.is_view());
  CHECK_FALSE(inner.original().is_view());
  CHECK(inner.same_underlying_data(root.view(9, 1)));
  CHECK_FALSE(inner.same_underlying_data(inner.dup()));
  inner.put(0, 30);
  root.put(5, 50);
  CHECK(root.get<int>(3) == 30);
  CHECK(inner.get<int>(2) == 50);
}

TEST_CASE("a view cannot reach outside its parent") {
  const Buffer view = counting(10).view(2, 4);
  CHECK(view.view(4, 0).size() == 0);
  for (const auto& range :
       {std::pair<std::int64_t, std::int64_t>{-1, 1}, {0, -1}, {1, 4}, {5, 0}, {largest, largest}}) {
    CHECK_THROWS_AS(std::ignore = view.view(range.first, range.second), InvalidIndex);
  }
  CHECK_THROWS_AS(std::ignore = view.get<int>(4), InvalidIndex);
  CHECK_THROWS_AS(view.put(-1, 0), InvalidIndex);
}

TEST_CASE("a very long chain of views is freed without overflowing the stack") {
  constexpr int length = 300'000;
  Buffer rest = counting(length);
  while (rest.size() > 1) rest = rest.view(1, rest.size() - 1);
  CHECK(rest.get<int>(0) == length - 1);
}

TEST_CASE("a buffer is dirty from a write until a flush") {
  const Buffer buffer = counting(4);
  const Buffer view = buffer.view(1, 2);
  auto writes = writing_calls(view);
  writes.emplace_back([&] { View(view).assign(5); });
  for (const auto& write : writes) {
    for (const auto& read : reading_calls(view)) read();
    CHECK_THROWS_AS(view.fill(0.5), InvalidArgument);
    CHECK_FALSE(buffer.dirty());
    write();
    for (const auto& read : reading_calls(view)) read();
    CHECK(buffer.dirty());
    buffer.flush();
  }
}

TEST_CASE("a constant buffer and its views refuse every write") {
  const Buffer buffer = counting(4);
  const Buffer view = buffer.view(1, 2);
  buffer.set_constant(true);
  CHECK(view.constant());
  CHECK_FALSE(View(view).writable());
  for (const auto& write : writing_calls(view)) CHECK_THROWS_AS(write(), ReadOnly);
  CHECK_THROWS_AS(buffer.reallocate(9), ReadOnly);
  CHECK_FALSE(buffer.closeable());
  CHECK_THROWS_AS(buffer.close(), InvalidArgument);
  CHECK(buffer.dup().writable());
  CHECK(ints(buffer) == Ints{0, 1, 2, 3});

  buffer.set_constant(false);
  view.fill(7);
  CHECK(ints(buffer) == Ints{0, 7, 7, 3});
}

TEST_CASE("a read-only view passes that on, and leaves its parent writable") {
  const Buffer buffer = counting(4);
  const Buffer view = buffer.read_only().view(1, 2);
  for (const auto& write : writing_calls(view)) CHECK_THROWS_AS(write(), ReadOnly);
  CHECK_FALSE(View(view).writable());
  CHECK_FALSE(buffer.dirty());
  buffer.put(1, 9);
  CHECK(ints(view) == Ints{9, 2});
}

TEST_CASE("a view cannot change the original's size, flags or life") {
  const Buffer view = counting(4).view(0, 4);
  CHECK_FALSE(view.closeable());
  CHECK_THROWS_AS(view.close(), InvalidArgument);
  CHECK_THROWS_AS(view.destroy(), InvalidArgument);
  CHECK_THROWS_AS(view.reallocate(8), InvalidArgument);
  CHECK_THROWS_AS(view.set_constant(true), InvalidArgument);
  CHECK_THROWS_AS(view.set_persistent(false), InvalidArgument);
}

TEST_CASE("close names the holders that prevent it") {
  const Buffer buffer = counting(4);
  buffer.add_reference("trainer");
  buffer.add_reference("trainer");
  buffer.view(0, 1).add_reference("loader");
  CHECK(buffer.references() == std::vector<std::string>{"loader", "trainer"});
  CHECK_FALSE(buffer.closeable());
  CHECK_THROWS_WITH_AS(buffer.close(), doctest::Contains("'loader', 'trainer'"), Busy);
  for (const char* holder : {"loader", "trainer", "stranger"}) buffer.remove_reference(holder);
  CHECK(buffer.closeable());
  buffer.close();
  CHECK(buffer.closed());
}

TEST_CASE("a closed buffer and its views throw, and an earlier View stays valid") {
  const Buffer buffer = counting(4);
  const Buffer view = buffer.view(1, 2);
  const View kept = view;
  SUBCASE("by close") { buffer.close(); }
  SUBCASE("by destroy, whatever holds it") {
    buffer.add_reference("holder");
    buffer.set_constant(true);
    buffer.destroy();
  }
  CHECK(view.closed());
  CHECK(view.size() == 2);
  CHECK_FALSE(buffer.closeable());
  for (const auto& call : all_calls(view)) CHECK_THROWS_WITH_AS(call(), doctest::Contains("closed"), InvalidArgument);
  CHECK_THROWS_AS(buffer.reallocate(9), InvalidArgument);
  CHECK_THROWS_AS(buffer.close(), InvalidArgument);
  buffer.destroy();
  CHECK(kept.to_vector<std::int32_t>() == Ints{1, 2});
}

TEST_CASE("a buffer that was moved from throws") {
  std::vector<Buffer> buffers{counting(2)};
  const Buffer taken = std::move(buffers[0]);
  for (const auto& call : all_calls(buffers[0])) CHECK_THROWS_AS(call(), InvalidArgument);
  CHECK(ints(taken) == Ints{0, 1});
}

TEST_CASE("views follow a reallocated buffer, and new elements are zero") {
  const Buffer buffer = counting(4);
  const Buffer view = buffer.view(2, 2);
  const View before = buffer;
  buffer.reallocate(6);
  view.put(0, 20);
  CHECK(ints(buffer) == Ints{0, 1, 20, 3, 0, 0});
  CHECK(before.to_vector<std::int32_t>() == Ints{0, 1, 2, 3});

  buffer.reallocate(2);
  CHECK(buffer.capacity() == 6);
  CHECK(ints(view) == Ints{20, 3});
  buffer.reallocate(5);
  CHECK(ints(buffer) == Ints{0, 1, 0, 0, 0});
  CHECK_THROWS_AS(buffer.reallocate(-1), InvalidArgument);
}

TEST_CASE("bools go to and from a vector of them") {
  using Bools = std::vector<bool>;
  const std::vector<std::uint8_t> bytes{0, 1, 0xFF, 0};
  const View stored({.data = bytes.data(), .dtype = DType::boolean, .shape = {2, 2}});
  CHECK(Buffer::wrap(stored).to_vector<bool>() == Bools{false, true, true, false});
  CHECK(stored.reverse(1).to_vector<bool>() == Bools{true, false, false, true});
  CHECK(counting(0).to_vector<bool>().empty());

  const Buffer buffer = counting(3);
  CHECK_THROWS_AS(std::ignore = buffer.to_vector<bool>(), InvalidArgument);
  CHECK(buffer.to_vector<bool>(Cast::saturate) == Bools{false, true, true});
  Bools flags{true, false, true};
  buffer.set_data(flags);
  CHECK(ints(buffer) == Ints{1, 0, 1});
  CHECK_THROWS_AS(buffer.read(flags), ReadOnly);
}

}  // namespace
}  // namespace tstore::testing
