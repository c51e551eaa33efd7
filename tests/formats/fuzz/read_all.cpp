#include "tests/formats/fuzz/read_all.hpp"

#include <unistd.h>

#include <cstdlib>

#include "tools/formats/base/format.hpp"

namespace tstore::testing {
namespace {

constexpr std::int64_t window_elements = 512;
constexpr int max_windows = 64;

struct Enough {};

void read_member(formats::Reader& reader, std::size_t index) try {
  const formats::Member& member = reader.contents().members[index];
  if (member.skip_reason) return;
  TensorInfo tensor;
  tensor.shape = member.shape;
  tensor.dtype = member.dtype;
  tensor.storage = Storage::chunked;
  tensor.chunks = Shape::filled(member.shape.size(), 2);
  for (std::size_t axis = 2; axis < member.shape.size(); ++axis) tensor.chunks[axis] = 1;
  int windows = 0;
  formats::Region(tensor, {}).for_each_window(member.sweep, window_elements, [&](const Box& box) {
    const View elements = reader.read(index, box).copy();
    if (elements.shape() != box.shape || elements.dtype() != member.dtype) std::abort();
    if (++windows == max_windows) throw Enough();
  });
} catch (const Enough&) {
  return;
}

}  // namespace

int read_all(const char* format_name, const std::uint8_t* data, std::size_t size) {
  static const File file = File::temporary(std::filesystem::temp_directory_path());
  if (ftruncate(file.descriptor(), 0) != 0) std::abort();
  file.write(0, std::as_bytes(std::span(data, size)));
  const Path path = fmt::format("/proc/self/fd/{}", file.descriptor());
  const formats::Format& format = formats::format_to_read(path, format_name);
  try {
    if (format.has_magic != nullptr) format.has_magic(text_of(std::as_bytes(std::span(data, size))));
    const auto reader = format.open(path, {});
    for (std::size_t i = 0; i < reader->contents().members.size(); ++i) read_member(*reader, i);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

}  // namespace tstore::testing
