// Attributes keep their types.
#include <cmath>

#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

TEST_CASE_FIXTURE(NewStore, "an attribute comes back with its type, shape and bits") {
  const Tensor x = store.create("x", {.data = View(1)});
  const View day = View(std::vector{std::int64_t{22'339}, not_a_time}).copy(datetime64(TimeUnit::days));
  for (const View& value :
       {View(0.1F), View(-INFINITY), View(double{NAN}), View(2.0), View(true), View(UINT64_MAX), day,
        day.copy(DType::int64).copy(timedelta64(TimeUnit::hours)), View(arange(6)).copy(DType::int16).reshape({2, 3}),
        View(std::complex(1.0F, -0.0F)), View::allocate(DType::bfloat16, {2, 0})}) {
    x.set_attr("a", value);
    CAPTURE(*x.attr("a"));
    const View found = reopen()["x"].attr_value("a")->elements().value();
    REQUIRE((found.dtype() == value.dtype() && found.shape() == value.shape()));
    CHECK(std::equal(found.data(), found.data() + found.nbytes(), value.data()));
  }
}

TEST_CASE_FIXTURE(NewStore, "an attribute is plain JSON where that loses nothing") {
  store.set_attr("units", "°C");
  store.set_attr("gain", 0.1F);
  store.set_attr("step", std::int64_t{3});
  store.set_attr("key", AttributeValue::of_bytes("\xFF"));
  CHECK(store.attrs() == Attributes{{"units", R"("°C")"},
                                    {"gain", R"({"_dtype":"float32","_value":0.1})"},
                                    {"step", "3"},
                                    {"key", R"({"_dtype":"bytes","_value":"/w=="})"}});
  CHECK(store.attr_value("units")->text() == "°C");
  CHECK(store.attr_value("key")->bytes() == "\xFF");
  CHECK(store.attr_value("gain")->untyped_json() == "0.10000000149011612");
  CHECK(!store.attr_value("none"));
  CHECK_THROWS_AS(store.set_attr("a", "\xFF"), InvalidArgument);
  for (const char* other : {R"("3")", "[1,[2]]", R"({"_dtype":"int8","_value":300})", "[0.5,9007199254740993]", "null"})
    CHECK(!AttributeValue::of_json(other).elements());
}

}  // namespace
}  // namespace tstore::testing
