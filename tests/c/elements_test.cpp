// Reading, writing, appending and mapping.
#include <cfenv>
#include <cmath>
#include <thread>

#include "tests/c/fixture.hpp"

namespace tstore::testing {
namespace {

/// One axis of a selection.
struct Run {
  std::int64_t start, count, step;

  [[nodiscard]] std::int64_t at(std::int64_t i) const { return start + i * step; }
  [[nodiscard]] bool fits(std::int64_t extent) const {
    for (std::int64_t i = 0; i < count; ++i) {
      if (at(i) < 0 || at(i) >= extent) return false;
    }
    return start >= 0 && start <= extent;
  }
};

std::vector<Run> runs_around(std::int64_t extent) {
  std::vector<Run> runs;
  for (std::int64_t start = -2; start <= extent + 2; ++start) {
    for (const std::int64_t count : {0, 1, 2, 3}) {
      for (const std::int64_t step : {-3, -1, 1, 2}) runs.push_back({start, count, step});
    }
  }
  return runs;
}

TEST_CASE_FIXTURE(CStore, "a selection moves exactly its positions, or is refused whole") {
  for (const int storage : {TSTORE_CHUNKED, TSTORE_MAPPED}) {
    const char* name = storage == TSTORE_MAPPED ? "mapped" : "chunked";
    tstore_tensor* x = create(name, {4, 4}, storage);
    const Tensor seen = witness()[name];
    Numbers model = counting(16);
    const auto try_selection = [&](Run rows, Run columns) {
      const Numbers start{rows.start, columns.start}, count{rows.count, columns.count}, step{rows.step, columns.step};
      INFO(to_string(Shape(start)), to_string(Shape(count)), to_string(Shape(step)));
      const int status = rows.fits(4) && columns.fits(4) ? TSTORE_OK : TSTORE_INVALID_INDEX;
      Numbers values(rows.count * columns.count);
      CHECK(tstore_read(x, 2, start.data(), count.data(), step.data(), TSTORE_INT64, nullptr, values.data()) == status);
      for (std::int64_t i = 0; status == TSTORE_OK && i < std::ssize(values); ++i) {
        std::int64_t& element = model[rows.at(i / columns.count) * 4 + columns.at(i % columns.count)];
        CHECK(values[i] == element);
        values[i] = element += 100;
      }
      CHECK(tstore_write(x, 2, start.data(), count.data(), step.data(), TSTORE_INT64, nullptr, values.data()) ==
            status);
      CHECK(seen.read().to_vector<std::int64_t>() == model);
    };
    for (const Run run : runs_around(4)) {
      for (const Run other : {Run{2, 1, 1}, Run{3, 2, -2}}) {
        try_selection(run, other);
        try_selection(other, run);
      }
    }
  }
}

TEST_CASE_FIXTURE(CStore, "positions that overflow are outside the tensor") {
  tstore_tensor* x = create("x", {4});
  Numbers values(3);
  for (const Run run : {Run{INT64_MAX, 1, 1}, Run{INT64_MIN, 1, 1}, Run{1, 2, INT64_MAX}, Run{0, 2, INT64_MAX},
                        Run{1, 3, INT64_MIN}, Run{INT64_MAX - 1, 2, -1}}) {
    FAILS(tstore_write(x, 1, &run.start, &run.count, &run.step, TSTORE_INT64, nullptr, values.data()),
          TSTORE_INVALID_INDEX, "axis 0 of 'x', whose shape is (4,)");
  }
}

TEST_CASE_FIXTURE(CStore, "memory may have any strides") {
  const Numbers shape{2, 3};
  tstore_tensor* x = create("x", shape);
  Numbers columns(6);
  OK(tstore_read(x, 2, nullptr, shape.data(), nullptr, TSTORE_INT64, Numbers{8, 16}.data(), columns.data()));
  CHECK(columns == Numbers{0, 3, 1, 4, 2, 5});
  OK(tstore_write(x, 2, nullptr, shape.data(), nullptr, TSTORE_INT64, Numbers{0, -16}.data(), &columns.back()));
  OK(tstore_append(x, 1, &shape[1], TSTORE_INT64, Numbers{16}.data(), columns.data(), nullptr));
  CHECK(stored("x") == Numbers{5, 4, 3, 5, 4, 3, 0, 1, 2});
}

TEST_CASE_FIXTURE(CStore, "a value that the type cannot hold changes nothing") {
  tstore_tensor* x = create("x", {2});
  const std::int64_t two = 2;
  const std::array values{7.0, 1.5};
  FAILS(tstore_write(x, 1, nullptr, &two, nullptr, TSTORE_FLOAT64, nullptr, &values), TSTORE_INVALID_ARGUMENT, "1.5");
  FAILS(tstore_append(x, 1, &two, TSTORE_FLOAT64, nullptr, &values, nullptr), TSTORE_INVALID_ARGUMENT, "1.5");
  CHECK(stored("x") == Numbers{0, 1});
}

TEST_CASE_FIXTURE(CStore, "a handle that saturates casts such values") {
  const std::int64_t two = 2;
  const std::array values{-1e9, 1.5};
  OK(tstore_create(store, "x", TSTORE_INT16, 1, &two, TSTORE_SATURATE, nullptr, &tensors.emplace_back()));
  OK(tstore_write(tensors.back(), 1, nullptr, &two, nullptr, TSTORE_FLOAT64, nullptr, &values));
  OK(tstore_tensor_open(store, "x", TSTORE_SATURATE, &tensors.emplace_back()));
  OK(tstore_append(tensors.back(), 1, &two, TSTORE_FLOAT64, nullptr, &values, nullptr));
  CHECK(stored("x") == Numbers{-32768, 1, -32768, 1});
  std::array<std::int8_t, 2> bytes{};
  OK(tstore_read(tensors.back(), 1, nullptr, &two, nullptr, TSTORE_INT8, nullptr, &bytes));
  CHECK(Numbers(bytes.begin(), bytes.end()) == Numbers{-128, 1});
}

TEST_CASE_FIXTURE(CStore, "a date without axes is written and read as its count") {
  int seconds = 0;
  OK(tstore_dtype("datetime64[s]", &seconds));
  OK(tstore_create(store, "x", seconds, 0, nullptr, 0, nullptr, nullptr));
  tstore_tensor* x = open(store, "x");
  std::int64_t count = 90;
  OK(tstore_write(x, 0, nullptr, nullptr, nullptr, TSTORE_INT64, nullptr, &count));
  int milliseconds = 0;
  OK(tstore_dtype("datetime64[ms]", &milliseconds));
  OK(tstore_read(x, 0, nullptr, nullptr, nullptr, milliseconds, nullptr, &count));
  CHECK(count == 90'000);
}

TEST_CASE_FIXTURE(CStore, "append takes rows or one row, and says where they went") {
  tstore_tensor* x = create("x", {0, 2});
  std::int64_t first = -1;
  OK(tstore_append(x, 2, Numbers{2, 2}.data(), TSTORE_INT64, nullptr, counting(4).data(), &first));
  CHECK(first == 0);
  OK(tstore_append(x, 1, Numbers{2}.data(), TSTORE_INT64, nullptr, counting(2).data(), &first));
  CHECK(first == 2);
  OK(tstore_append(x, 2, Numbers{0, 2}.data(), TSTORE_INT64, nullptr, nullptr, &first));
  CHECK(first == 3);
  FAILS(tstore_append(x, 1, Numbers{3}.data(), TSTORE_INT64, nullptr, counting(3).data(), nullptr),
        TSTORE_INVALID_ARGUMENT, "(3,)");
  CHECK(stored("x") == Numbers{0, 1, 2, 3, 0, 1});
}

TEST_CASE_FIXTURE(CStore, "threads append through one handle") {
  tstore_tensor* x = create("x", {0});
  const auto append_from = [&](std::int64_t value) {
    for (; value < 40; value += 2) CHECK(tstore_append(x, 0, nullptr, TSTORE_INT64, nullptr, &value, nullptr) == 0);
  };
  std::thread other(append_from, 1);
  append_from(0);
  other.join();
  CHECK(std::ranges::is_permutation(stored("x"), counting(40)));
}

TEST_CASE_FIXTURE(CStore, "a view is the tensor's memory, and outlives the tensor and the store") {
  tstore_tensor* x = create("x", {2, 2}, TSTORE_MAPPED);
  tstore_view* view = nullptr;
  FAILS(tstore_map(create("chunked", {1}), 0, &view), TSTORE_UNSUPPORTED, "chunked");
  OK(tstore_map(x, TSTORE_WRITE, &view));
  auto* elements = static_cast<std::int32_t*>(view->data);
  elements[1] = 7;
  CHECK(stored("x") == Numbers{0, 7, 2, 3});
  const Generation before = witness().generation();
  OK(tstore_flush(x));
  CHECK(witness().generation() == before + 1);

  OK(tstore_resize(x, 2, Numbers{100'000, 2}.data()));
  OK(tstore_remove(store, "x"));
  OK(tstore_tensor_close(std::exchange(tensors[0], nullptr)));
  OK(tstore_close(std::exchange(store, nullptr)));
  CHECK(Numbers{view->dtype, view->ndim, view->shape[0], view->shape[1]} == Numbers{TSTORE_INT32, 2, 2, 2});
  CHECK(Numbers(elements, elements + 4) == Numbers{0, 7, 2, 3});
  OK(tstore_unmap(view));
}

TEST_CASE_FIXTURE(CStore, "a read-only store maps only for reading") {
  create("x", {2}, TSTORE_MAPPED);
  tstore_store* reader = nullptr;
  OK(tstore_open(path.c_str(), 0, nullptr, &reader));
  tstore_view* view = nullptr;
  FAILS(tstore_map(open(reader, "x"), TSTORE_WRITE, &view), TSTORE_READ_ONLY, "'x'");
  OK(tstore_map(open(reader, "x"), 0, &view));
  CHECK(static_cast<const std::int32_t*>(view->data)[1] == 1);
  OK(tstore_unmap(view));
  OK(tstore_close(reader));
}

TEST_CASE_FIXTURE(CStore, "the caller's floating-point traps and rounding are set aside, and put back") {
  const std::int64_t three = 3;
  OK(tstore_create(store, "x", TSTORE_FLOAT32, 1, &three, 0, nullptr, nullptr));
  tstore_tensor* x = open(store, "x");
  const std::array values{0.1, std::numeric_limits<double>::signaling_NaN(), 1.0};
  const std::array too_large{1e300, 1e300, 1e300};
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fesetround(FE_DOWNWARD);
  feenableexcept(FE_INVALID | FE_OVERFLOW);
  const int traps = fegetexcept();
  const Numbers seen{tstore_write(x, 1, nullptr, &three, nullptr, TSTORE_FLOAT64, nullptr, &values),
                     tstore_write(x, 1, nullptr, &three, nullptr, TSTORE_FLOAT64, nullptr, &too_large),
                     std::fegetround(), fegetexcept(), std::fetestexcept(FE_ALL_EXCEPT)};
  std::fesetenv(FE_DFL_ENV);
  CHECK(seen == Numbers{TSTORE_OK, TSTORE_INVALID_ARGUMENT, FE_DOWNWARD, traps, 0});
  CHECK(witness()["x"].read({0}).item<float>() == 0.1F);
  CHECK(std::isnan(witness()["x"].read({1}).item<float>()));
}

}  // namespace
}  // namespace tstore::testing
