// NumPy's .npy: a magic string, a version, a Python dict that describes one array, and its elements.
#include "tools/formats/numpy/npy.hpp"

#include <charconv>
#include <set>

#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t length_offset = magic.size() + 2;
constexpr std::uint64_t max_header_bytes = 1 << 20;
constexpr std::size_t header_alignment = 64;

bool has_magic(std::string_view start) { return start.starts_with(magic); }

bool holds(DType dtype) {
  return dtype != DType::bfloat16 && dtype != DType::float8_e4m3fn && dtype != DType::float8_e5m2;
}

/// NumPy's type string without the byte order, such as "f4".
std::string type_code(DType dtype) {
  constexpr std::string_view letter_of_kind = "biufc";
  return fmt::format("{}{}", letter_of_kind[static_cast<std::size_t>(kind_of(dtype))], item_size(dtype));
}

std::string_view describe_type(std::string_view code) {
  switch (code.empty() ? '\0' : code.front()) {
    case 'O': return "Python objects";
    case 'U':
    case 'S': return "text";
    case 'M':
    case 'm': return "dates or durations";
    case 'V': return "raw bytes";
    default: return "a type that tstore lacks";
  }
}

/// Reads the few Python literals that a header may hold. Nothing is evaluated.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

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
      expect("(");
      items_until(")", [&] { extent(); });
    } else {
      fail<DamagedFile>("its header has the unknown key '{:.40}'", key);
    }
  }

  void type() {
    if (accept("[")) {
      skip_list();
      header_.array.skip_reason = "it holds records, not plain numbers";
      return;
    }
    const std::string_view descr = quoted();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    if (descr.starts_with('>')) header_.byte_order = std::endian::big;
    for (const DType dtype : all_dtypes) {
      if (holds(dtype) && type_code(dtype) == (code == "?" ? "b1" : code)) {
        header_.array.dtype = dtype;
        return;
      }
    }
    header_.array.skip_reason = fmt::format("it holds {} ('{:.40}')", describe_type(code), descr);
  }

  void extent() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::result_out_of_range) fail<DamagedFile>("an extent of its shape overflows 64 bits");
    if (error != std::errc() || value < 0) fail_expecting("an extent");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long integers
    if (header_.array.shape.size() == max_rank) fail<Unsupported>("it has more than {} axes", max_rank);
    header_.array.shape.push_back(value);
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

  void skip_list() {
    for (int depth = 1; depth > 0;) {
      if (rest_.empty()) fail_expecting("]");
      if (at_quote()) {
        quoted();
        continue;
      }
      if (rest_.front() == '[') ++depth;
      if (rest_.front() == ']') --depth;
      rest_.remove_prefix(1);
    }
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
  NpyHeader header_;
};

std::string next_text(ByteSource& source, std::uint64_t size) {
  std::string text(size, '\0');
  source.read(std::as_writable_bytes(std::span(text)));
  return text;
}

std::uint64_t read_header_length(ByteSource& source) {
  const std::string start = next_text(source, length_offset);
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
  return packed_reader(std::move(file), {.members = {header.array}}, {offset}, header.byte_order);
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
  return HeaderParser(next_text(source, read_header_length(source))).parse();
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
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}", item_size(array.dtype) == 1 ? '|' : '<',
                  type_code(array.dtype), to_string(array.shape));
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
                             .stream = stream};
  return format;
}

}  // namespace tstore::formats
