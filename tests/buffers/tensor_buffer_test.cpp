// Buffers over mapped tensors, and as the source and destination of any tensor.
#include <doctest/doctest.h>

#include <tstore/tstore.hpp>

#include "tests/buffers/buffers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {
namespace {

struct MappedTensor {
  ScratchFolder folder;
  Store store = Store::open(folder / "store", {.mode = Mode::create_new, .sync = false});
  Tensor tensor = store.create(
      "x", {.data = View(Ints{0, 1, 2, 3, 4, 5}).reshape({2, 3}), .storage = Storage::mapped, .fill_value = -1});

  [[nodiscard]] Ints stored() const { return tensor.read().to_vector<std::int32_t>(); }
};

TEST_CASE_FIXTURE(MappedTensor, "a tensor's buffer is its elements, and a flush commits a generation") {
  const Buffer buffer = tensor.buffer(Access::write);
  CHECK(buffer.backing() == BackingKind::tensor);
  CHECK(buffer.generation() == 1);
  buffer.view(3, 3).fill(9);
  CHECK(stored() == Ints{0, 1, 2, 9, 9, 9});
  tensor.write({0, 0}, 7);
  CHECK(buffer.get<int>(0) == 7);
  CHECK(buffer.dirty());
  buffer.flush();
  CHECK_FALSE(buffer.dirty());
  CHECK(buffer.generation() == 2);
  CHECK(store.generation() == 2);
}

TEST_CASE_FIXTURE(MappedTensor, "a buffer for reading changes nothing, and a chunked tensor has none") {
  const Buffer buffer = tensor.buffer();
  for (const auto& write : writing_calls(buffer)) CHECK_THROWS_AS(write(), ReadOnly);
  buffer.flush();
  CHECK(store.generation() == 1);
  CHECK_THROWS_AS(std::ignore = store.create("chunked", {.data = Ints{1}}).buffer(), Unsupported);
}

TEST_CASE_FIXTURE(MappedTensor, "reallocating grows the tensor by whole rows") {
  const Buffer buffer = tensor.buffer(Access::write);
  const Buffer view = buffer.view(0, 1);
  CHECK_THROWS_WITH_AS(buffer.reallocate(7), doctest::Contains("whole rows"), InvalidArgument);
  CHECK_THROWS_AS(buffer.reallocate(3), Unsupported);
  buffer.reallocate(9);
  view.fill(8);
  CHECK(tensor.shape() == Shape{3, 3});
  CHECK(stored() == Ints{8, 1, 2, 3, 4, 5, -1, -1, -1});

  const Tensor scalar = store.create("scalar", {.data = 1, .storage = Storage::mapped});
  CHECK(ints(scalar.buffer()) == Ints{1});
  CHECK_THROWS_AS(scalar.buffer(Access::write).reallocate(2), InvalidArgument);
}

TEST_CASE_FIXTURE(MappedTensor, "reallocating keeps rows that another handle has added") {
  const Buffer buffer = tensor.buffer(Access::write);
  tensor.append(View(Ints{6, 7, 8, 9, 10, 11}).reshape({2, 3}));
  CHECK(buffer.size() == 6);
  buffer.reallocate(9);
  CHECK(ints(buffer) == ints(counting(9)));
  CHECK(stored() == ints(counting(12)));
}

TEST_CASE_FIXTURE(MappedTensor, "making the buffer constant freezes the tensor, once no other writer is left") {
  const Buffer buffer = tensor.buffer(Access::write);
  const Buffer view = buffer.view(0, 2);
  const Buffer rival = tensor.buffer(Access::write);
  CHECK_THROWS_AS(buffer.set_constant(true), Busy);
  view.fill(4);
  rival.close();

  buffer.set_constant(true);
  CHECK(tensor.constant());
  CHECK(tensor.buffer().constant());
  CHECK_FALSE(buffer.dirty());
  CHECK(ints(view) == Ints{4, 4});
  CHECK_THROWS_AS(view.fill(5), ReadOnly);
  CHECK_THROWS_AS(buffer.set_constant(false), Unsupported);
  CHECK_THROWS_AS(std::ignore = tensor.buffer(Access::write), ReadOnly);
  CHECK(ints(store.snapshot().tensor("x").buffer()) == Ints{4, 4, 2, 3, 4, 5});
  CHECK(store.verify().empty());
}

TEST_CASE_FIXTURE(MappedTensor, "a tensor that is not persistent lasts as long as its buffer") {
  const Buffer buffer = store.create("scratch", {.data = Ints{1}, .storage = Storage::mapped}).buffer(Access::write);
  CHECK(buffer.persistent());
  buffer.set_persistent(false);
  CHECK_FALSE(buffer.persistent());
  CHECK(store.contains("scratch"));
  buffer.close();
  CHECK_FALSE(store.contains("scratch"));
}

TEST_CASE_FIXTURE(MappedTensor, "the elements outlive the tensor and the store") {
  const Buffer buffer = tensor.buffer(Access::write);
  store.remove("x");
  buffer.put(0, 3);
  CHECK_THROWS_AS(buffer.flush(), NotFound);
  store.close();
  CHECK_THROWS_AS(buffer.reallocate(9), InvalidArgument);
  CHECK(buffer.dirty());
  CHECK(ints(buffer) == Ints{3, 1, 2, 3, 4, 5});
}

TEST_CASE_FIXTURE(MappedTensor, "a buffer is the source of a write and the destination of a read") {
  const Tensor chunked = store.create("chunked", {.shape = {6}, .dtype = DType::float32});
  chunked.write({}, tensor.buffer());
  const Workspace workspace;
  const Workspace::Scope scope(workspace);
  const Buffer scratch = scope.allocate(DType::int64, 3);
  chunked.read_into({Slice{.step = -2}}, scratch);
  CHECK(ints(scratch) == Ints{5, 3, 1});
  CHECK(scratch.dirty());

  tensor.write({1}, tensor.buffer().view(2, 3));
  CHECK(stored() == Ints{0, 1, 2, 2, 3, 4});
}

TEST_CASE_FIXTURE(MappedTensor, "a buffer has its tensor's generation only while it has all the rows") {
  const Buffer reader = tensor.buffer();
  const Buffer writer = tensor.buffer(Access::write);
  writer.flush();
  CHECK(reader.generation() == 2);
  tensor.append(View(Ints{6, 7, 8}).reshape({1, 3}));
  writer.flush();
  CHECK(tensor.generation() == 4);
  CHECK(reader.generation() == 2);
  CHECK(writer.generation() < 3);
  writer.reallocate(9);
  CHECK(writer.generation() == 4);
  writer.reallocate(12);
  CHECK(writer.generation() == 5);
  CHECK(reader.generation() == 2);
}

TEST_CASE_FIXTURE(MappedTensor, "an earlier buffer is constant once anyone has frozen the tensor") {
  const Buffer asked = tensor.buffer().view(0, 1);
  const Buffer unasked = tensor.buffer();
  CHECK_FALSE(asked.constant());
  Store::open(folder / "store", {.mode = Mode::read_write}).tensor("x").freeze();
  CHECK(asked.constant());
  CHECK_THROWS_AS(unasked.set_constant(false), Unsupported);
  store.close();
  CHECK(asked.constant());
}

TEST_CASE_FIXTURE(MappedTensor, "a buffer says whether it is constant, and closes, after its store has closed") {
  const Buffer buffer = tensor.buffer();
  store.close();
  CHECK_FALSE(buffer.constant());
  buffer.close();
}

TEST_CASE_FIXTURE(MappedTensor, "a layout's values feed a tensor and a codec, and take a tensor's") {
  const auto floats = float16_layout().apply_to(Buffer::wrap(std::vector<std::uint16_t>{0x3C00, 0x4000, 0xC200}));
  tensor.write({0}, floats);
  CHECK(stored() == Ints{1, 2, -3, 3, 4, 5});
  CHECK(store.create("new", {.data = floats}).dtype() == DType::float32);
  CHECK(ints(decompress(compress(floats))) == Ints{1, 2, -3});
  CHECK_THROWS_AS(tensor.read_into({1}, floats), ReadOnly);
  floats.set_data(tensor.read({1}));
  CHECK(ints(floats.buffer()) == Ints{0x4200, 0x4400, 0x4500});
}

}  // namespace
}  // namespace tstore::testing
