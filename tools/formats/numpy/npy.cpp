// NumPy's .npy: a magic string, a version, a Python dict that describes one array, and its elements.
#include "tools/formats/numpy/npy.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <set>

#include "tools/formats/base/fields.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t length_offset = magic.size() + 2;
constexpr std::uint64_t max_header_bytes = 1 << 20;
constexpr std::size_t header_alignment = 64;
constexpr int max_record_depth = 32;

bool has_magic(std::string_view start) { return start.starts_with(magic); }

bool holds(DType dtype) { return is_string(dtype) || !numpy_code(dtype).empty(); }

std::string type_code(const Member& array) {
  if (array.fields.empty()) return (item_size(array.dtype) == 1 ? '|' : '<') + numpy_code(array.dtype);
  const Field& string = array.fields.front();
  return string.dtype == DType::text ? fmt::format("<U{}", string.size / sizeof(char32_t))
                                     : fmt::format("|S{}", string.size);
}

std::string from_latin1(std::string_view text) {
  return boost::locale::conv::utf_to_utf<char>(
      std::u32string(reinterpret_cast<const unsigned char*>(text.data()),
                     reinterpret_cast<const unsigned char*>(text.data() + text.size())));
}

/// Reads the few Python literals that a header may hold. Nothing is evaluated.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, bool is_utf8) : rest_(text), is_utf8_(is_utf8) {}

  NpyHeader parse() {
    std::set<std::string_view> keys;
    expect("{");
    items_until("}", [&] {
      const std::string_view key = quoted();
      if (!keys.insert(key).second) fail<DamagedFile>("its header gives '{}' twice", key);
      expect(":");
      value_of(key);
    });
    skip_space();
    if (!rest_.empty()) fail_expecting("its end");
    for (const std::string_view key : {"descr", "fortran_order", "shape"}) {
      if (!keys.contains(key)) fail<DamagedFile>("its header lacks '{}'", key);
    }
    if (!header_.array.fields.empty() && header_.array.shape.size() == max_rank)
      fail<Unsupported>("it has too many axes");
    return header_;
  }

 private:
  void value_of(std::string_view key) {
    if (key == "descr") {
      type();
    } else if (key == "fortran_order") {
      header_.array.sweep.fortran_order = accept("True");
      if (!header_.array.sweep.fortran_order) expect("False");
    } else if (key == "shape") {
      header_.array.shape = shape();
    } else {
      fail<DamagedFile>("its header has the unknown key '{:.40}'", key);
    }
  }

  void type() {
    std::size_t size = 0;
    std::vector<Field> fields = fields_of_type(size, 0);
    if (fields.size() == 1) header_.byte_order = fields[0].byte_order;
    // Objects are pickled, and with them the whole array.
    const auto unsized =
        std::ranges::find_if(fields, [](const Field& field) { return field.skip_reason && field.size == 0; });
    if (unsized != fields.end()) header_.array.skip_reason = unsized->skip_reason;
    if (unsized == fields.end()) set_fields(header_.array, std::move(fields), size);
  }

  std::vector<Field> fields_of_type(std::size_t& size, int depth) {
    if (!accept("[")) {
      std::vector fields{numpy_field(quoted())};
      size = fields[0].size;
      return fields;
    }
    if (depth == max_record_depth) fail<Unsupported>("its records are nested more than {} deep", max_record_depth);
    std::vector<Field> fields;
    items_until("]", [&] {
      expect("(");
      const std::string name = field_name();
      std::size_t part_bytes = 0;
      std::vector<Field> part = fields_of_type(part_bytes, depth + 1);
      const Shape extents = accept(",") && !rest_.starts_with(')') ? shape() : Shape();
      expect(")");
      const std::uint64_t bytes = packed_bytes(
          {.shape = extents, .cell_bytes = static_cast<std::int64_t>(std::max<std::size_t>(part_bytes, 1))});
      if (!name.empty()) add_nested(fields, std::move(part), name, size, extents, part_bytes);  // Else it is padding.
      size = std::min<std::uint64_t>(size + (part_bytes == 0 ? 0 : bytes), UINT32_MAX);
    });
    return fields;
  }

  /// A title may come before it.
  std::string field_name() {
    const bool has_title = accept("(");
    if (has_title) {
      quoted();
      expect(",");
    }
    const std::string_view name = quoted();
    if (has_title) expect(")");
    expect(",");
    return is_utf8_ ? std::string(name) : from_latin1(name);
  }

  Shape shape() {
    Shape extents;
    expect("(");
    items_until(")", [&] { extent(extents); });
    return extents;
  }

  void extent(Shape& extents) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::result_out_of_range) fail<DamagedFile>("an extent of its shape overflows 64 bits");
    if (error != std::errc() || value < 0) fail_expecting("an extent");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long integers
    if (extents.size() == max_rank) fail<Unsupported>("it has more than {} axes", max_rank);
    extents.push_back(value);
  }

  std::string_view quoted() {
    accept("u");  // Python 2's Unicode strings
    if (!at_quote()) fail_expecting("a string");
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_.front()) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) fail_expecting("a complete string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void items_until(std::string_view close, FunctionRef<void()> item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  [[nodiscard]] bool at_quote() const { return rest_.starts_with('\'') || rest_.starts_with('"'); }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(token);
  }

  [[noreturn]] void fail_expecting(std::string_view expected) const {
    fail<DamagedFile>("its header is malformed: expected {} at \"{}\"", expected, rest_.substr(0, 20));
  }

  std::string_view rest_;
  bool is_utf8_;
  NpyHeader header_;
};

std::string next_text(ByteSource& source, std::uint64_t size) {
  std::string text(size, '\0');
  source.read(std::as_writable_bytes(std::span(text)));
  return text;
}

std::uint64_t read_header_length(ByteSource& source, std::string_view start) {
  if (!has_magic(start)) fail<DamagedFile>("it does not start as a .npy file does");
  const auto major = static_cast<std::uint8_t>(start[magic.size()]);
  const auto minor = static_cast<std::uint8_t>(start[magic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail<Unsupported>("it is a .npy file of version {}.{}, and tstore reads 1.0, 2.0 and 3.0", major, minor);
  }
  std::array<std::byte, sizeof(std::uint32_t)> field{};
  source.read(std::span(field).first(major == 1 ? sizeof(std::uint16_t) : field.size()));
  const auto length = load<std::uint32_t>(field.data());
  if (length > max_header_bytes) {
    fail<Unsupported>("its header claims {} bytes, and the limit is {}", length, max_header_bytes);
  }
  return length;
}

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& /*options*/) {
  File file = open_input(path);
  const std::uint64_t size = file.status().size;
  if (size == 0) fail<DamagedFile>("the file is empty");
  const auto source = file_source(file);
  const NpyHeader header = read_npy_header(*source);
  const std::uint64_t offset = source->position();
  if (!header.array.skip_reason) {
    const std::uint64_t end = offset + packed_bytes(header.array);
    if (size >= end + magic.size() && has_magic(read_text(file, end, magic.size()))) {
      fail<Unsupported>("it holds several arrays one after another; save each to a file of its own");
    }
    check_npy_size(header.array, size - offset);
  }
  return with_fields(packed_reader(std::move(file), {.members = {header.array}}, {offset}, header.byte_order));
}

std::unique_ptr<Writer> create(const Path& path, const Contents& contents) {
  const std::string header = npy_header(contents.members.front());
  return packed_writer(path, header, contents, {header.size()});
}

std::unique_ptr<Writer> stream(StreamSink sink, const Contents& contents) {
  return packed_stream(std::move(sink), npy_header(contents.members.front()));
}

}  // namespace

NpyHeader read_npy_header(ByteSource& source) {
  const std::string start = next_text(source, length_offset);
  return HeaderParser(next_text(source, read_header_length(source, start)), start[magic.size()] >= 3).parse();
}

void check_npy_size(const Member& array, std::uint64_t found) {
  const std::uint64_t needed = packed_bytes(array);
  if (found == needed) return;
  fail<DamagedFile>("the file is {}: {} of shape {} takes {} bytes, but {} follow the header",
                    found < needed ? "cut short" : "longer than its header says", to_string(array.dtype),
                    to_string(array.shape), needed, found);
}

std::string npy_header(const Member& array) {
  std::string text =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}", type_code(array), to_string(array.shape));
  while ((length_offset + sizeof(std::uint16_t) + text.size() + 1) % header_alignment != 0) text += ' ';
  text += '\n';
  WireWriter header;
  header.raw(bytes_of(magic)).field<std::uint8_t>(1).field<std::uint8_t>(0);
  header.field(static_cast<std::uint16_t>(text.size())).raw(bytes_of(text));
  return header.finish();
}

const Format& npy_format() {
  static const Format format{.name = "npy",
                             .extensions = {".npy"},
                             .single_array = true,
                             .has_magic = has_magic,
                             .holds = holds,
                             .open = open,
                             .create = create,
                             .stream = stream,
                             .pads_strings = true};
  return format;
}

}  // namespace tstore::formats
