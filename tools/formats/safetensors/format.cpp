// safetensors: a 64-bit length, a JSON header of that length, and the tensors' elements with no gap between them.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

using Json = nlohmann::json;

constexpr std::size_t length_bytes = sizeof(std::uint64_t);
constexpr std::uint64_t max_header_bytes = 16 << 20;
/// Bounds the memory for one tensor's description, far above what the largest rank needs.
constexpr int max_values_per_tensor = 1000;
constexpr std::string_view metadata_key = "__metadata__";

using TypeName = std::pair<DType, std::string_view>;
constexpr auto type_names = std::to_array<TypeName>({{DType::boolean, "BOOL"},
                                                     {DType::int8, "I8"},
                                                     {DType::int16, "I16"},
                                                     {DType::int32, "I32"},
                                                     {DType::int64, "I64"},
                                                     {DType::uint8, "U8"},
                                                     {DType::uint16, "U16"},
                                                     {DType::uint32, "U32"},
                                                     {DType::uint64, "U64"},
                                                     {DType::float16, "F16"},
                                                     {DType::bfloat16, "BF16"},
                                                     {DType::float32, "F32"},
                                                     {DType::float64, "F64"},
                                                     {DType::float8_e4m3fn, "F8_E4M3"},
                                                     {DType::float8_e5m2, "F8_E5M2"},
                                                     {DType::float8_e8m0fnu, "F8_E8M0"},
                                                     {DType::float8_e4m3fnuz, "F8_E4M3FNUZ"},
                                                     {DType::float8_e5m2fnuz, "F8_E5M2FNUZ"},
                                                     {DType::complex64, "C64"}});

bool has_magic(std::string_view start) {
  return start.size() > length_bytes && start[length_bytes] == '{' &&
         load<std::uint64_t>(bytes_of(start).data()) <= std::numeric_limits<std::uint32_t>::max();
}

bool holds(DType dtype) { return std::ranges::count(type_names, dtype, &TypeName::first) != 0; }

struct Header {
  Contents contents;
  /// Each member's bytes, counted from the header's end.
  std::vector<ByteRange> places;
};

std::vector<std::int64_t> sizes_in(const Json& tensor, const char* field) {
  const auto is_size = [](const Json& value) {
    return value.is_number_unsigned() && std::in_range<std::int64_t>(value.get<std::uint64_t>());
  };
  const auto found = tensor.find(field);
  if (found == tensor.end() || !found->is_array() || !std::all_of(found->begin(), found->end(), is_size)) {
    fail<DamagedFile>("'{}' must be a list of integers from 0 to 2^63 - 1", field);
  }
  return found->get<std::vector<std::int64_t>>();
}

void add_tensor(Header& header, const std::string& name, const Json& tensor) try {
  const auto type = tensor.find("dtype");
  if (type == tensor.end() || !type->is_string()) fail<DamagedFile>("'dtype' must be a string");
  const auto shape = sizes_in(tensor, "shape");
  const auto ends = sizes_in(tensor, "data_offsets");
  if (ends.size() != 2 || ends[0] > ends[1]) fail<DamagedFile>("'data_offsets' must be a start and an end, in order");
  const ByteRange place{static_cast<std::uint64_t>(ends[0]), static_cast<std::uint64_t>(ends[1] - ends[0])};

  Member member{.name = name};
  const auto& type_name = type->get_ref<const std::string&>();
  const auto* known = std::ranges::find(type_names, type_name, &TypeName::second);
  if (known == type_names.end()) {
    member.skip_reason = fmt::format("it holds a type that tstore lacks ('{:.40}')", type_name);
  } else if (shape.size() > max_rank) {
    member.skip_reason = fmt::format("it has more than {} axes", max_rank);
  } else {
    member.dtype = known->first;
    member.shape = Shape(shape);
    if (packed_bytes(member) != place.size) {
      fail<DamagedFile>("{} of shape {} takes {} bytes, but its offsets span {}", to_string(member.dtype),
                        to_string(member.shape), packed_bytes(member), place.size);
    }
  }
  header.contents.members.push_back(std::move(member));
  header.places.push_back(place);
} catch (Error& error) {
  error.add_context(fmt::format("tensor '{:.400}'", name));
  throw;
}

/// Takes each entry from the JSON parser as it ends, so that the header never stands in memory as a tree.
class HeaderParser {
 public:
  Header parse(const std::string& text) {
    try {
      std::ignore =
          Json::parse(text, [this](int depth, Event event, Json& value) { return take(depth, event, value); });
    } catch (const Json::exception& error) {
      fail<DamagedFile>("its header is not valid JSON: {:.200}", error.what());
    }
    return std::move(header_);
  }

 private:
  using Event = Json::parse_event_t;

  /// Returns whether the parser is to keep the value.
  bool take(int depth, Event event, const Json& value) {
    if (depth > 1) return in_metadata() ? take_metadata(event, value) : take_field(depth, event, value);
    if (event == Event::key) {
      entry_ = value.get<std::string>();
      refuse_repeat(entries_, entry_);
      fields_.clear();
      values_ = 0;
    } else if (event == Event::object_end) {
      if (depth == 1 && !in_metadata()) add_tensor(header_, entry_, value);
      return false;
    } else if (event != Event::object_start && !(event == Event::value && in_metadata() && value.is_null())) {
      fail<DamagedFile>("its header must be a JSON object of objects");
    }
    return true;
  }

  bool take_field(int depth, Event event, const Json& value) {
    if (++values_ > max_values_per_tensor) fail<Unsupported>("the description of '{:.400}' is too long", entry_);
    if (depth == 2 && event == Event::key) refuse_repeat(fields_, value.get<std::string>());
    return true;
  }

  bool take_metadata(Event event, const Json& value) {
    if (event == Event::key) {
      metadata_name_ = value.get<std::string>();
      return true;
    }
    if (!value.is_string()) fail<DamagedFile>("its metadata '{:.400}' is not a string", metadata_name_);
    if (!header_.contents.attrs.emplace(metadata_name_, value.dump()).second) fail_repeat(metadata_name_);
    return true;
  }

  [[nodiscard]] bool in_metadata() const { return entry_ == metadata_key; }

  static void refuse_repeat(std::set<std::string>& seen, const std::string& key) {
    if (!seen.insert(key).second) fail_repeat(key);
  }
  [[noreturn]] static void fail_repeat(const std::string& key) {
    fail<DamagedFile>("its header gives '{:.400}' twice", key);
  }

  Header header_;
  std::set<std::string> entries_;
  std::string entry_;
  std::set<std::string> fields_;
  int values_ = 0;
  std::string metadata_name_;
};

template <class Key>
std::vector<std::size_t> order_by(std::size_t count, const Key& key) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, key);
  return order;
}

void check_places(const Header& header, std::uint64_t data_bytes) {
  const auto& places = header.places;
  std::uint64_t end = 0;
  for (const std::size_t i :
       order_by(places.size(), [&](auto i) { return std::pair(places[i].offset, places[i].size); })) {
    if (places[i].offset != end) {
      fail<DamagedFile>("tensor '{:.400}' starts at offset {}, but the data before it ends at {}",
                        header.contents.members[i].name, places[i].offset, end);
    }
    end = places[i].end();
  }
  if (end != data_bytes) {
    fail<DamagedFile>("the file is {}: its tensors take {} bytes, but {} follow the header",
                      end > data_bytes ? "cut short" : "longer than its header says", end, data_bytes);
  }
}

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& /*options*/) {
  File file = open_input(path);
  const auto length = load<std::uint64_t>(bytes_of(read_text(file, 0, length_bytes)).data());
  const std::uint64_t rest = file.status().size - length_bytes;
  if (length > rest) {
    fail<DamagedFile>("the file is cut short, or is not safetensors: its header claims {} bytes of {}", length, rest);
  }
  if (length > max_header_bytes) {
    fail<Unsupported>("its header claims {} bytes, and the limit is {}", length, max_header_bytes);
  }
  Header header = HeaderParser().parse(read_text(file, length_bytes, length));
  check_places(header, rest - length);

  std::vector<std::uint64_t> offsets;
  offsets.reserve(header.places.size());
  for (const ByteRange& place : header.places) offsets.push_back(length_bytes + length + place.offset);
  return packed_reader(std::move(file), std::move(header.contents), std::move(offsets), std::endian::little);
}

/// Metadata holds only strings, so any other value goes as its JSON text.
std::string metadata_text(const Attributes& attrs) {
  Json metadata;
  for (const auto& [key, value] : attrs) {
    const auto plain = AttributeValue::of_json(AttributeValue::of_json(value).untyped_json());
    metadata[key] = plain.text().value_or(plain.json());
  }
  return metadata.dump();
}

std::unique_ptr<Writer> create(const Path& path, const Contents& contents) {
  const auto& members = contents.members;
  std::string text = "{";
  if (!contents.attrs.empty()) text += fmt::format(R"("{}":{})", metadata_key, metadata_text(contents.attrs));

  // With wide types first, every tensor is aligned for readers that map the file.
  const auto widest_first = [&](auto i) { return std::pair(-static_cast<int>(item_size(members[i].dtype)), i); };
  std::vector<std::uint64_t> offsets(members.size());
  std::uint64_t end = 0;
  for (const std::size_t i : order_by(members.size(), widest_first)) {
    const Member& member = members[i];
    if (member.name == metadata_key) fail<Unsupported>("safetensors reserves the name '{}'; rename it", metadata_key);
    offsets[i] = std::exchange(end, end + packed_bytes(member));
    text += fmt::format(R"({}{}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", text.size() > 1 ? "," : "",
                        Json(member.name).dump(), std::ranges::find(type_names, member.dtype, &TypeName::first)->second,
                        Json(std::vector(member.shape.begin(), member.shape.end())).dump(), offsets[i], end);
  }
  text += '}';
  while (text.size() % length_bytes != 0) text += ' ';
  if (text.size() > max_header_bytes) {
    fail<Unsupported>("its header would take {} bytes, and the limit is {}; export fewer tensors at a time",
                      text.size(), max_header_bytes);
  }

  for (std::uint64_t& offset : offsets) offset += length_bytes + text.size();
  const std::string header = WireWriter().field<std::uint64_t>(text.size()).raw(bytes_of(text)).finish();
  return packed_writer(path, header, contents, std::move(offsets));
}

}  // namespace

const Format& safetensors_format() {
  static const Format format{.name = "safetensors",
                             .extensions = {".safetensors"},
                             .single_array = false,
                             .has_magic = has_magic,
                             .holds = holds,
                             .open = open,
                             .create = create,
                             .holds_weights = true};
  return format;
}

}  // namespace tstore::formats
