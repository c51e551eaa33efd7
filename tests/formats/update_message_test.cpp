// The decoder and encoder of DL4J's Update message, against bytes laid out by hand.
#include <cmath>

#include "tests/formats/java_files.hpp"

namespace tstore::testing {
namespace {

using namespace dl4j;

static_assert(std::ranges::forward_range<Group<ParameterStatsView>>);
static_assert(FieldLimits<std::int64_t>::null == INT64_MIN && FieldLimits<std::int64_t>::min == -INT64_MAX);
static_assert(FieldLimits<std::int8_t>::min == -127 && FieldLimits<std::int32_t>::max == 2147483647);
static_assert(FieldLimits<double>::min == 4.9e-324 && FieldLimits<float>::max == 3.4028234663852886e38F);
static_assert(mask_of(Present::stdev_parameters) == 1 << 12 && mask_of(Present::data_set_metadata) == 1 << 21);

/// One of everything. A later version's blocks are longer by `extra` bytes.
std::string sample(std::uint16_t extra = 0) {
  WireWriter wire;
  const auto length = [&](int known) { wire.field(static_cast<std::uint16_t>(known + extra)); };
  const auto block = [&](auto... fields) {
    (wire.field(fields), ...);
    wire.raw(bytes_of(std::string(extra, '\xEE')));
  };
  const auto group = [&](int block_length, std::uint16_t count) {
    length(block_length);
    wire.field(count);
  };
  length(32);
  wire.field<std::uint16_t>(2).field<std::uint16_t>(1).field<std::uint16_t>(extra == 0 ? 0 : 3);
  block(1000L, 2, 3, 0x100001U, 4, 0.5);
  group(9, 1), block('\3', 77L);
  group(32, 1), block(5L, 6L, 7L, 8.5F, 9.5F);
  group(8, 1), block(10, 11), wire.data("gc");
  group(0, 1), block(), wire.data("0_W");
  group(0, 1), block(), wire.data("in\n");
  group(4, 2), block(0.25F);
  group(10, 1), block('\1', '\2', -1.5);
  group(21, 1), block('\2', -1.0, 1.0, 2), group(4, 2), block(12U), block(4000000000U);
  block(0.0F), group(10, 0), group(21, 0);
  group(0, 1), block(), group(1, 2), block('\xAC'), block('\x05');
  wire.data("session").data("type").data("worker").data("class");
  return wire.finish();
}

constexpr std::string_view sample_fields = R"(
  time: 1000
  delta_time: 2
  iteration_count: 3
  fields_present: 0x00100001
  stats_collection_duration: 4
  score: 0.5
  memory_use (1)
    off_heap_max: 77 bytes
  performance (1)
    5 ms, 6 examples, 7 minibatches, 8.5 examples/s, 9.5 minibatches/s
  gc_stats (1)
    'gc': 10 collections, 11 ms
  param_names (1)
    '0_W'
  layer_names (1)
    'in\x0a'
  per_parameter_stats (2)
    learning_rate: 0.25
      gradients mean_magnitude: -1.5
      updates histogram, 2 bins from -1 to 1: 12 4000000000
    learning_rate: 0
  data_set_metadata (1)
    ac05
  session_id: 'session'
  type_id: 'type'
  worker_id: 'worker'
  data_set_metadata_class_name: 'class'
)";

void decode(const std::string& bytes) { std::ignore = UpdateDecoder(bytes_of(bytes)); }

}  // namespace

TEST_CASE("an Update decodes whole, and encodes to the same bytes") {
  const std::string bytes = sample() + std::string(5, '\0');
  const UpdateDecoder update(bytes_of(bytes));
  CHECK(to_string(update) == fmt::format("Update (version 0, block length 32){}", sample_fields));
  CHECK(update.encoded_length() == sample().size() - 8);
  CHECK(update.has(Present::learning_rates));
  CHECK_FALSE(update.has(Present::memory_use));
  CHECK(message_of(update.to_update()) == sample());
  CHECK(encode({}).size() == 84);
}

TEST_CASE("the longer blocks of a later version are stepped over") {
  const std::string bytes = sample(3);
  const std::string text = fmt::format("Update (version 3, block length 35){}", sample_fields);
  CHECK(to_string(UpdateDecoder(bytes_of(bytes))) == text);
  const UpdateDecoder update(bytes_of(bytes).subspan(8), 35, 3);
  CHECK(to_string(update) == text);
  CHECK(update.memory_use().acting_block_length() == 12);
  CHECK(message_of(update.to_update()) == sample());
}

TEST_CASE("the parts of an Update are read in place, in any order and more than once") {
  const std::string bytes = sample();
  const UpdateDecoder update(bytes_of(bytes));
  CHECK((update.worker_id().data() == &bytes[bytes.find("worker")]));
  const auto first = update.per_parameter_stats().begin();
  auto second = first;
  CHECK((*++second).histograms.empty());
  CHECK(*(*(*first).histograms.begin()).counts.begin() == 12);
  CHECK((*(*first).summaries.begin()).value == -1.5);
  CHECK((++second == update.per_parameter_stats().end()));
  CHECK((*update.gc_stats().begin()).name == "gc");
  CHECK((*first).learning_rate == 0.25F);
}

TEST_CASE("a damaged or foreign message is refused when the decoder is made") {
  const std::string bytes = sample();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    check_fails<Corrupt>("cut short", [&] { decode(bytes.substr(0, size)); });
  }
  const auto changed = [&](std::size_t at, std::string_view part) { return sample().replace(at, part.size(), part); };
  check_fails<Corrupt>("a block of 31 bytes", [&] { decode(changed(0, "\x1F")); });
  check_fails<Unsupported>("template 3 of schema 1", [&] { decode(changed(2, "\3")); });
  check_fails<Unsupported>("template 2 of schema 7", [&] { decode(changed(4, "\7")); });
  check_fails<Corrupt>("blocks have 8 bytes", [&] { decode(changed(40, "\x08")); });
  check_fails<Corrupt>("65535 entries", [&] { decode(changed(42, "\xFF\xFF")); });
  check_fails<Corrupt>("6 is not a memory type", [&] { decode(changed(44, "\6")); });
  const std::string with_null = changed(44, "\xFF");
  CHECK((*UpdateDecoder(bytes_of(with_null)).memory_use().begin()).type == MemoryType::null);
  CHECK(std::isnan(FieldLimits<float>::null));
}

TEST_CASE("any changed byte gives an error or a message that reads to its end") {
  for (std::size_t at = 0; at < sample().size(); ++at) {
    for (const int flip : {0x01, 0x10, 0xFF}) {
      const std::string text = sample();
      std::vector<std::byte> bytes(bytes_of(text).begin(), bytes_of(text).end());
      bytes[at] ^= static_cast<std::byte>(flip);
      std::optional<UpdateDecoder> update;
      try {
        update.emplace(bytes);
      } catch (const Error&) {
        continue;
      }
      CHECK(encode(update->to_update()).size() <= bytes.size());
    }
  }
}

TEST_CASE("the encoder refuses what the schema cannot hold") {
  Update update{.data_set_metadata = {std::vector<std::int8_t>(65534)}};
  CHECK(encode(update).size() == 84 + 4 + 65534);
  update.data_set_metadata[0].push_back(0);
  check_fails<InvalidArgument>("65535 entries", [&] { message_of(update); });
  check_fails<InvalidArgument>("9 is not a memory type", [&] { message_of({.memory_use = {{MemoryType{9}, 0}}}); });
}

}  // namespace tstore::testing
