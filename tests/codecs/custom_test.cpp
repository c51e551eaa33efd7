// Custom codecs: registering them, faulty ones, and stores opened without them.
#include <thread>

#include <tstore/codec.hpp>

#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

enum class Fault { none, throws, throws_int, asks_too_much, overstates, decode_throws, decode_short, skips_a_byte };

/// Stores the bytes back to front.
struct Reverser : CustomCodec {
  [[nodiscard]] bool accepts(DType dtype) const override { return dtype != DType::boolean; }
  [[nodiscard]] std::size_t max_payload(const Format&, std::size_t element_bytes) const override {
    return fault == Fault::asks_too_much ? SIZE_MAX : element_bytes;
  }
  [[nodiscard]] std::size_t encode(const Format&, Bytes elements, MutableBytes payload) const override {
    if (fault == Fault::throws) throw Conflict("out of ink");
    if (fault == Fault::throws_int) throw 7;
    std::ranges::reverse_copy(elements, payload.begin());
    return fault == Fault::overstates ? payload.size() + 1 : elements.size();
  }
  [[nodiscard]] std::size_t decode(const Format&, Bytes payload, MutableBytes elements) const override {
    if (fault == Fault::decode_throws || payload.size() != elements.size()) throw std::runtime_error("smudged");
    std::ranges::reverse_copy(payload.subspan(fault == Fault::skips_a_byte ? 1 : 0), elements.begin());
    return elements.size() - (fault == Fault::decode_short ? 1 : 0);
  }

  Fault fault = Fault::none;
};

template <class Codec = Reverser>
std::shared_ptr<Codec> registered(std::string_view name) {
  auto codec = std::make_shared<Codec>();
  register_codec(name, codec);
  return codec;
}

TEST_CASE("a custom codec is listed, parsed, and serves tensors and buffers") {
  registered("Reverse-1.0");
  CHECK(list_codecs().back().name == "reverse-1.0");
  CHECK(parse_codec("REVERSE-1.0").custom);
  CHECK(mentions(error_of([] { (void)parse_codec("reverse"); }), "reverse-1.0"));

  const NewStore s;
  const Tensor x = s.store.create("x", {.data = arange(100'000), .codec = "REVERSE-1.0"});
  CHECK(x.codec() == "reverse-1.0");
  CHECK(values(s.reopen()["x"]) == arange(100'000));
  CHECK_THROWS_WITH_AS(s.store.create("y", {.shape = {1}, .dtype = DType::boolean, .codec = "reverse-1.0"}),
                       doctest::Contains("does not take bool"), InvalidType);

  const CompressedBuffer compressed = compress(Buffer::wrap(Ints{0x61626364}), "reverse-1.0");
  CHECK(text_of(compressed.payload) == std::string_view("\4\0\0\0abcd", 8));
  CHECK(decompress(compressed).get<int>(0) == 0x61626364);
}

TEST_CASE("a name that is taken or malformed, or no codec, is refused") {
  registered("taken");
  for (const char* name : {"TAKEN", "zstd", "None", "unit8"}) CHECK_THROWS_AS(registered(name), Exists);
  for (const std::string& name : Names{"", "a b", "zstd:3", "é", std::string(65, 'a')})
    CHECK_THROWS_AS(registered(name), InvalidArgument);
  CHECK_THROWS_AS(register_codec("null", nullptr), InvalidArgument);
}

TEST_CASE("threads may register while the process forks, and children inherit") {
  CHECK(run_children(1, [](int) {
    registered("inherited");
    std::atomic<int> successes = 0;
    {
      const auto register_many = [&] {
        for (int i = 0; i < 500; ++i) successes += error_of([&] { registered(std::to_string(i)); }).empty() ? 1 : 0;
      };
      const std::jthread first(register_many);
      const std::jthread second(register_many);
      const auto use_and_register = [](int) {
        expect(parse_codec("inherited").custom, "the child has its parent's codec");
        registered("child");
      };
      expect(run_children(8, use_and_register), "the children can register");
    }
    expect(successes == 500, "each name is given out once");
    registered("child");
  }));
}

TEST_CASE("a faulty codec fails the write with its name and the cause, and loses nothing") {
  const auto codec = registered("faulty");
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1, 2, 3}, .chunks = {3}, .codec = "faulty"});
  for (const auto& [fault, cause] : {std::pair{Fault::throws, "out of ink"},
                                     {Fault::throws_int, "other than a std::exception"},
                                     {Fault::asks_too_much, "the limit is"},
                                     {Fault::overstates, "had room for"},
                                     {Fault::decode_throws, "smudged"},
                                     {Fault::decode_short, "gave 11 bytes, but 12"},
                                     {Fault::skips_a_byte, "come back changed"}}) {
    codec->fault = fault;
    const std::string message = error_of([&] {
      s.store.retry([](const Transaction& change) { change["x"].write({}, Ints{4, 5, 6}); });
    });
    INFO(message);
    CHECK(mentions(message, "custom codec 'faulty'"));
    CHECK(mentions(message, cause));
    codec->fault = Fault::none;
    CHECK(values(x) == Ints{1, 2, 3});
  }
  for (const Fault fault : {Fault::decode_throws, Fault::decode_short}) {
    codec->fault = fault;
    CHECK_THROWS_WITH_AS(values(x), doctest::Contains("custom codec 'faulty' cannot decode"), Corrupt);
    CHECK(s.store.verify().size() == 1);
  }
  codec->fault = Fault::none;
}

TEST_CASE("a lossy custom codec may change any element but the fill value") {
  struct Evens final : Reverser {
    [[nodiscard]] bool lossy() const override { return true; }
    [[nodiscard]] std::size_t decode(const Format& format, Bytes payload, MutableBytes elements) const override {
      const std::size_t size = Reverser::decode(format, payload, elements);
      for (std::size_t at = 0; at < size; at += format.fill_value.size()) elements[at] &= std::byte{0xFE};
      return size;
    }
  };
  registered<Evens>("evens");
  CHECK(parse_codec("evens").lossy);
  const NewStore s;
  CHECK(values(s.store.create("x", {.data = Ints{0, 3, 5}, .codec = "evens"})) == Ints{0, 2, 4});
  CHECK_THROWS_WITH_AS(s.store.create("y", {.data = Ints{0, 3, 5}, .codec = "evens", .fill_value = 3}),
                       doctest::Contains("the fill value comes back changed"), Error);
}

TEST_CASE("without its codec a tensor does not open, but is listed, verified, kept and deleted") {
  const NewStore s;
  const Ints data = random_ints(4000, 1);
  REQUIRE(run_children(1, [&](int) {
    registered("elsewhere");
    s.store.create("x", {.data = arange(4000), .chunks = {1000}, .codec = "elsewhere"}).write({}, data);
  }));
  CHECK_THROWS_WITH_AS((void)s.store["x"], doctest::Contains("cannot open 'x': it needs the codec 'elsewhere'"),
                       Unsupported);
  CHECK_THROWS_AS((void)s.store.snapshot()["x"], Unsupported);
  CHECK_THROWS_AS((void)s.store.transaction()["x"], Unsupported);
  CHECK_THROWS_AS(s.store.create("x", {.data = data, .exist_ok = true}), Unsupported);
  CHECK(s.store.info("x").codec == "elsewhere");

  s.store.compact();
  CHECK(s.store.verify().empty());
  s.store.backup(s.folder / "copy");
  CHECK(run_children(1, [&](int) {
    registered("elsewhere");
    expect(values(s.store["x"]) == data, "compacting keeps the elements");
    expect(values(Store::open(s.folder / "copy")["x"]) == data, "the backup has the elements");
  }));

  flip_byte(s.files_in("data").at(0), 100);
  const auto damage = s.store.verify();
  REQUIRE(damage.size() == 1);
  CHECK(mentions(damage[0].cause, "checksum"));
  s.store.remove("x");
  CHECK(s.store.keys().empty());
}

}  // namespace
}  // namespace tstore::testing
