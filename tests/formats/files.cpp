#include "tests/formats/files.hpp"

#include <fstream>
#include <numeric>
#include <sstream>

namespace tstore::testing {
namespace {

std::string little_endian(std::uint64_t value, std::size_t size) { return raw<std::uint64_t>({value}).substr(0, size); }

}  // namespace

std::string counting(std::int64_t count) {
  std::vector<std::int32_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  return raw(values);
}

std::string npy_with_header(std::string_view header, std::string_view data, int version) {
  return fmt::format("{}{}{}{}{}", "\x93NUMPY", little_endian(version, 2),
                     little_endian(header.size(), version == 1 ? 2 : 4), header, data);
}

std::string npy(std::string_view descr, std::string_view shape, std::string_view data, bool fortran_order) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}", descr,
                                         fortran_order ? "True" : "False", shape);
  return npy_with_header(fmt::format("{:117}\n", header), data);
}

std::string safetensors(std::string_view header, std::string_view data) {
  return fmt::format("{}{}{}", little_endian(header.size(), 8), header, data);
}

std::string read_file(const Path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void write_file(const Path& path, std::string_view bytes) { std::ofstream(path, std::ios::binary) << bytes; }

Names entries_of(const Path& folder) {
  Names names = list_folder(folder);
  std::ranges::sort(names);
  return names;
}

std::string bits_of(const Tensor& tensor) {
  const View elements = tensor.read();
  return std::string(text_of({elements.data(), static_cast<std::size_t>(elements.nbytes())}));
}

Integers values_of(const Tensor& tensor) { return tensor.read().to_vector<std::int64_t>(); }

void check_mentions(const std::string& text, std::string_view part) {
  CHECK_MESSAGE(text.find(part) != std::string::npos, "expected \"", std::string(part), "\" in: ", text);
}

Path FilesFixture::file(const Path& name, std::string_view bytes) const {
  write_file(folder / name, bytes);
  return folder / name;
}

Tensor FilesFixture::imported(std::string_view bytes, ImportOptions options) const {
  options.name = "x";
  options.overwrite = true;
  import_file(store, file("input", bytes), options);
  return store["x"];
}

}  // namespace tstore::testing
