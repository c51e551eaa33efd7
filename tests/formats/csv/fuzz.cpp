// Reads a table, and checks that its export reads back the same. The input is two bytes of options, then the file.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "tools/formats/base/format.hpp"

namespace tstore::formats {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

/// The path of a file in memory, whose content is replaced by each call.
Path file_with(std::string_view text) {
  static const int descriptor = memfd_create("table", 0);
  require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, text.data(), text.size(), 0) == std::ssize(text));
  return "/proc/self/fd/" + std::to_string(descriptor);
}

template <class T>
std::optional<T> choice(unsigned bits, T first, T second, T third) {
  return std::array<std::optional<T>, 4>{std::nullopt, first, second, third}[bits % 4];
}

ImportOptions options_from(unsigned low, unsigned high) {
  return {.dtype = choice(low, DType::uint8, DType::uint64, DType::float32),
          .cast = (high & 0x40) != 0 ? Cast::saturate : Cast::checked,
          .csv = {.delimiter = choice(low >> 2, ',', ';', ' '),
                  .decimal = choice(low >> 4, '.', ',', ','),
                  .header = choice(low >> 6, true, false, false),
                  .skip_lines = choice<std::int64_t>(high, 0, 1, 2),
                  .encoding = (high & 0x80) != 0 ? "utf-16le" : "utf-8",
                  .skip_footer = choice<std::int64_t>(high >> 2, 0, 1, 2),
                  .missing = {"?"},
                  .empty_rows = choice(high >> 4, EmptyRows::nan, EmptyRows::nan, EmptyRows::skip)}};
}

void check_round_trip(const Contents& contents, const Box& all, const View& values) {
  const Member& member = contents.members[0];
  std::string text;
  csv_format().stream([&](Bytes bytes) { text += text_of(bytes); }, contents)->write(0, all, values);
  const auto back = csv_format().open(
      file_with(text),
      {.dtype = member.dtype, .csv = {.delimiter = ',', .header = !member.attrs.empty(), .skip_footer = 0}});
  const auto is_same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  require(back->contents().members[0].shape == member.shape && back->contents().members[0].attrs == member.attrs);
  require(std::ranges::equal(back->read(0, all).to_vector<double>(), values.to_vector<double>(), is_same));
}

void read_table(std::string_view text, const ImportOptions& options) {
  std::unique_ptr<Reader> reader;
  Box all;
  std::optional<View> values;
  try {
    reader = csv_format().open(file_with(text), options);
    all = {{0, 0}, reader->contents().members[0].shape};
    if (all.shape[0] > 0) values = reader->read(0, all);
  } catch (const Error& error) {
    // Only a disagreement between the passes could make this file seem to change.
    require(!std::string_view(error.what()).ends_with("changed while it was being read"));
  }
  if (values) check_round_trip(reader->contents(), all, *values);
}

}  // namespace
}  // namespace tstore::formats

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tstore::formats;
  if (size >= 2) read_table({reinterpret_cast<const char*>(data) + 2, size - 2}, options_from(data[0], data[1]));
  return 0;
}
