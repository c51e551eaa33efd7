#include "tests/formats/java_files.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include "tools/formats/base/format.hpp"

namespace tstore::testing {
namespace {

constexpr std::uint64_t page_bytes = 1 << 20;

std::string java_string(std::string_view text) {
  return big_endian<std::uint16_t>({static_cast<std::uint16_t>(text.size())}) + std::string(text);
}

bool has_long_counts(std::string_view mode) { return mode == mixed || mode == "LONG_SHAPE"; }

std::string counts(const Integers& values, bool is_long) {
  return is_long ? big_endian(values) : big_endian(std::vector<std::int32_t>(values.begin(), values.end()));
}

std::string deflated(std::string_view bytes, int window_bits) {
  z_stream stream{};
  REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string u16s(const Integers& values) { return raw(std::vector<std::uint16_t>(values.begin(), values.end())); }
std::string u32s(const std::vector<std::uint64_t>& values) {
  return raw(std::vector<std::uint32_t>(values.begin(), values.end()));
}

}  // namespace

std::string swapped(std::string bytes, std::size_t width) {
  for (std::size_t at = 0; at < bytes.size(); at += width) std::reverse(&bytes[at], &bytes[at] + width);
  return bytes;
}

std::string nd4j_buffer(std::string_view type, std::int64_t count, std::string_view data, std::string_view mode) {
  return java_string(mode) + counts({count}, has_long_counts(mode)) + java_string(type) + std::string(data);
}

std::string nd4j_shape(const Integers& entries, std::string_view mode) {
  const bool is_long = has_long_counts(mode);
  return nd4j_buffer(is_long ? "LONG" : "INT", std::ssize(entries), counts(entries, is_long), mode);
}

std::string nd4j_compressed(std::string_view codec, std::string_view payload, const Integers& fields,
                            std::string_view mode) {
  const std::string descriptor = java_string(codec) + counts({std::ssize(payload), fields[0], fields[1]}, true) +
                                 counts({fields.begin() + 2, fields.end()}, false);
  return nd4j_buffer("COMPRESSED", std::ssize(payload), descriptor, mode) + std::string(payload);
}

std::string gzipped(std::string_view bytes) { return deflated(bytes, 16 + MAX_WBITS); }

std::string gunzipped(const Path& file) {
  gzFile packed = gzopen(file.c_str(), "rb");
  std::string bytes;
  std::array<char, 4096> block{};
  for (int size = 0; (size = gzread(packed, block.data(), block.size())) > 0;) bytes.append(block.data(), size);
  REQUIRE(gzclose(packed) == Z_OK);
  return bytes;
}

std::string zipped(const std::vector<std::pair<std::string, std::string>>& entries, bool deflate) {
  std::string files;
  std::string directory;
  for (const auto& [name, data] : entries) {
    const std::string packed = deflate ? deflated(data, -MAX_WBITS) : data;
    const auto crc = crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size());
    const std::string fields =
        u16s({20, 0, deflate ? 8 : 0, 0, 33}) + u32s({crc, packed.size(), data.size()}) + u16s({std::ssize(name), 0});
    directory += fmt::format("PK\1\2{}{}{}{}{}", u16s({20}), fields, u16s({0, 0, 0}), u32s({0, files.size()}), name);
    files += fmt::format("PK\3\4{}{}{}", fields, name, packed);
  }
  return files + directory + "PK\5\6" + u16s({0, 0, std::ssize(entries), std::ssize(entries)}) +
         u32s({directory.size(), files.size()}) + u16s({0});
}

std::string message_of(const dl4j::Update& update) { return std::string(text_of(dl4j::encode(update))); }

MapDb::MapDb() {
  add_page();
  bytes.replace(0, 2, "\x4A\x03");
  free_ = bytes.size();
  add_page();
}

void MapDb::add_page() {
  bytes.resize(bytes.size() + page_bytes);
  set_word(40, bytes.size());
}

void MapDb::set_word(std::uint64_t offset, std::uint64_t word) {
  bytes.replace(offset, 8, big_endian<std::uint64_t>({word}));
}

std::uint64_t MapDb::place(std::string_view data) {
  const std::uint64_t offset = std::exchange(free_, free_ + (data.size() + 15) / 16 * 16);
  REQUIRE(free_ <= 2 * page_bytes);
  bytes.replace(offset, data.size(), data);
  return data.size() << 48 | offset;
}

void MapDb::add(std::uint64_t id, std::string_view record) {
  constexpr std::size_t piece_bytes = 65'512;
  std::size_t start = (record.size() - 1) / piece_bytes * piece_bytes;
  std::uint64_t pointer = place(record.substr(start));
  while (start > 0) {
    start -= piece_bytes;
    pointer = place(big_endian<std::uint64_t>({pointer | 5}) + std::string(record.substr(start, piece_bytes))) | 8;
  }
  set_entry(id, pointer);
}

void MapDb::set_entry(std::uint64_t id, std::uint64_t entry) {
  constexpr std::uint64_t on_first_page = 126'962;
  if (id > on_first_page && second_index_page_ == 0) {
    second_index_page_ = bytes.size();
    add_page();
    set_word(32864, second_index_page_ | 2);
  }
  const std::uint64_t offset =
      id > on_first_page ? second_index_page_ + 16 + 8 * (id - on_first_page - 1) : 32880 + 8 * (id - 1);
  set_word(offset, entry | (std::popcount(entry) % 2 == 0 ? 1 : 0));
  last_id_ = std::max(last_id_, id);
  set_word(32, last_id_ << 3);
}

void check_truncations(const FilesFixture& fixture, const Path& name, std::string_view bytes, std::size_t whole) {
  const Generation before = fixture.store.generation();
  const Path path = fixture.file(name, bytes);
  for (std::size_t size = std::min(whole, bytes.size()); size-- > 0;) {
    INFO(name.native(), " cut to ", size);
    std::filesystem::resize_file(path, size);
    check_fails<formats::DamagedFile>(size == 0 ? name.native() : "cut short",
                                      [&] { import_file(fixture.store, path, {.overwrite = true}); });
  }
  CHECK(fixture.store.generation() == before);
}

}  // namespace tstore::testing
