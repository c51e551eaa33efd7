#include <map>
#include <random>

#include "tests/formats/files.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::testing {
namespace {

using formats::Region;

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_() % bound); }

  Shape shape(std::int64_t rank, std::int64_t largest) {
    Shape shape;
    while (std::ssize(shape) < rank) shape.push_back(1 + below(largest));
    return shape;
  }

  Selection selection(const Shape& shape, bool with_lists) {
    std::vector<Index> items;
    for (const std::int64_t extent : shape) {
      if (below(6) == 0) items.emplace_back(NewAxis{});
      const std::int64_t kind = below(with_lists ? 6 : 4);
      if (kind == 0) items.emplace_back(below(2 * extent) - extent);
      if (kind == 1) items.emplace_back(Slice{.step = below(2) == 0 ? 1 : -1});
      if (kind == 2) items.emplace_back(Slice{below(extent), std::nullopt, 1 + below(4)});
      if (kind == 3) items.emplace_back(Slice{below(extent), std::nullopt, -1 - below(4)});
      if (kind == 4) items.emplace_back(Indices{below(extent), -1, below(extent)});
      if (kind == 5) items.emplace_back(Indices{below(extent)});
    }
    if (below(2) == 0) items.insert(items.begin() + below(std::ssize(items) + 1), Ellipsis{});
    return Selection(items);
  }

 private:
  std::mt19937 random_;
};

/// Each element is its own position in C order.
View positions(const Shape& shape) {
  const std::string bytes = counting(element_count(shape));
  return View(View::Memory{.data = bytes.data(), .dtype = DType::int32, .shape = shape}).copy();
}

Integers chunk_of(std::int64_t position, const Shape& shape, const Shape& chunks) {
  Integers chunk;
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    chunk.push_back(position % shape[axis] / chunks[axis]);
  }
  return chunk;
}

Integers flat(const View& view) { return view.to_vector<std::int64_t>(); }

}  // namespace

TEST_CASE_FIXTURE(FilesFixture, "windows cover a selection once, within their limit, and share no chunk") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Shape shape = dice.shape(dice.below(5), 12);
    const Tensor x =
        store.create("x", {.data = positions(shape), .chunks = dice.shape(std::ssize(shape), 5), .overwrite = true});
    const Shape chunks = x.chunks();
    const bool with_lists = seed % 2 == 0;
    const Selection selection = dice.selection(shape, with_lists);
    const formats::Sweep sweep{.fortran_order = dice.below(2) == 0, .sequential = dice.below(3) == 0};
    const std::int64_t limit = 1 + dice.below(60);

    const View whole = x.read(selection);
    const Region region(x.info(), selection);
    const View assembled = View::allocate(DType::int32, region.shape());
    assembled.assign(-1);
    Integers stream;
    std::map<Integers, int> window_of_chunk;
    int window = 0;
    bool chunk_is_shared = false;
    region.for_each_window(sweep, limit, [&](const Box& box) {
      const View part = x.read(region.select(box));
      REQUIRE(part.shape() == box.shape);
      CHECK(part.size() <= std::max(limit, element_count(chunks)));
      assembled.crop(box).assign(part);
      for (const std::int64_t position : flat(sweep.fortran_order ? part.transpose() : part)) {
        stream.push_back(position);
        chunk_is_shared |= window_of_chunk.emplace(chunk_of(position, shape, chunks), window).first->second != window;
      }
      ++window;
    });
    CHECK(flat(assembled) == flat(whole));
    CHECK(std::ssize(stream) == whole.size());
    if (sweep.sequential) CHECK(stream == flat(sweep.fortran_order ? whole.transpose() : whole));
    if (!sweep.sequential && !with_lists) CHECK_FALSE(chunk_is_shared);
  }
}

TEST_CASE_FIXTURE(FilesFixture, "a packed file is read and written by boxes of any shape") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Shape shape = dice.shape(1 + dice.below(4), 5);
    shape[dice.below(std::ssize(shape))] = 1 + dice.below(1500);  // Runs both close together and far apart.
    Shape chunks = shape;
    for (std::int64_t& extent : chunks) extent = 1 + dice.below(extent);
    const View expected = positions(shape);
    const bool fortran_order = seed % 2 == 0;
    const formats::Contents contents{{{.dtype = DType::int32, .shape = shape, .sweep = {fortran_order}}}};

    const auto stored = (fortran_order ? expected.transpose() : expected).to_vector<std::int32_t>();
    const auto reader = formats::packed_reader(formats::open_input(file("in", "abc" + raw(stored))), contents, {3},
                                               std::endian::little);
    std::filesystem::remove(folder / "out");
    const auto writer = formats::packed_writer(folder / "out", "hello", contents, {5});
    Region({.shape = shape, .chunks = chunks}, {}).for_each_window({}, 1, [&](const Box& box) {
      const View part = reader->read(0, box).copy();
      CHECK(flat(part) == flat(expected.crop(box)));
      writer->write(0, box, part);
    });
    CHECK((read_file(folder / "out") == "hello" + counting(expected.size())));
  }
}

}  // namespace tstore::testing
