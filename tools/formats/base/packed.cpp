#include "tools/formats/base/packed.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "buffers/view/copy.hpp"

namespace tstore::formats {
namespace {

/// Between runs that start this close together, copying the gap costs less than another system call.
constexpr std::uint64_t close_stride_bytes = 4 << 10;
constexpr std::uint64_t batch_bytes = 256 << 10;

/// Equally spaced runs of a file, which follow each other in a window's memory.
struct Runs {
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t stride;
  std::uint64_t count;
  [[nodiscard]] std::uint64_t span() const { return (count - 1) * stride + size; }
};

/// Goes through a box of a C-order array in order: by single runs, or by batches where the runs are short and close.
void for_each_batch(std::uint64_t offset, const Shape& shape, std::size_t item_bytes, const Box& box,
                    FunctionRef<void(const Runs&)> visit) {
  const Shape strides = c_strides(shape, item_bytes);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offset += box.origin[axis] * strides[axis];

  std::size_t outer_axes = shape.size();
  std::uint64_t run = item_bytes;
  while (outer_axes > 0 && std::cmp_equal(run, strides[outer_axes - 1])) run *= box.shape[--outer_axes];
  while (outer_axes > 0 && box.shape[outer_axes - 1] == 1) --outer_axes;
  if (outer_axes == 0) return visit({offset, run, run, 1});

  const std::uint64_t stride = strides[--outer_axes];
  const std::uint64_t count = box.shape[outer_axes];
  const std::uint64_t batch = stride <= close_stride_bytes ? batch_bytes / stride : 1;
  Shape position = Shape::filled(outer_axes, 0);
  for (bool more = true; more;) {
    for (std::uint64_t i = 0; i < count; i += batch) {
      visit({offset + i * stride, run, stride, std::min(batch, count - i)});
    }
    more = false;
    for (std::size_t axis = outer_axes; axis-- > 0 && !more;) {
      more = ++position[axis] < box.shape[axis];
      offset += more ? strides[axis] : -(box.shape[axis] - 1) * strides[axis];
      if (!more) position[axis] = 0;
    }
  }
}

class PackedReader final : public Reader {
 public:
  PackedReader(File file, Contents contents, std::vector<std::uint64_t> offsets, std::endian byte_order)
      : file_(std::move(file)), contents_(std::move(contents)), offsets_(std::move(offsets)), byte_order_(byte_order) {}

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t member, const Box& box) override {
    const Member& array = contents_.members[member];
    const auto in_file = [&](const Shape& shape) { return array.sweep.fortran_order ? reversed(shape) : shape; };
    View window = packed_window(window_, array, box.shape, byte_order_);
    std::byte* next = window.mutable_data();
    for_each_batch(offsets_[member], in_file(array.shape), array.element_bytes(),
                   {in_file(box.origin), in_file(box.shape)}, [&](const Runs& runs) {
                     if (runs.count == 1) {
                       read_input(file_, runs.offset, {next, runs.size});
                     } else {
                       batch_.resize(runs.span());
                       read_input(file_, runs.offset, batch_);
                       for (std::uint64_t i = 0; i < runs.count; ++i) {
                         std::memcpy(next + i * runs.size, &batch_[i * runs.stride], runs.size);
                       }
                     }
                     next += runs.count * runs.size;
                   });
    return window;
  }

 private:
  File file_;
  Contents contents_;
  std::vector<std::uint64_t> offsets_;
  std::endian byte_order_;
  WindowBuffer window_;
  std::vector<std::byte> batch_;
};

class PackedWriter final : public Writer {
 public:
  PackedWriter(const Path& path, std::string_view header, const Contents& contents, std::vector<std::uint64_t> offsets,
               Holes holes)
      : file_(path, File::Access::create_new), members_(contents.members), offsets_(std::move(offsets)), holes_(holes) {
    reserve(header.size());
    file_.write(0, bytes_of(header));
  }

  [[nodiscard]] bool implies_fill(std::size_t member) const override {
    return holes_ == Holes::allowed && members_[member].is_sparse &&
           is_filled_with(extent_of(*members_[member].fill_value), std::array<std::byte, 1>{});
  }

  void write(std::size_t member, const Box& box, const View& elements) override {
    const std::byte* next = elements.data();
    for_each_batch(offsets_[member], members_[member].shape, members_[member].element_bytes(), box,
                   [&](const Runs& runs) {
                     if (runs.count == 1) {
                       file_.write(runs.offset, {next, runs.size});
                       if (runs.size >= batch_bytes) file_.start_sync({runs.offset, runs.size});
                     } else {
                       batch_.resize(runs.span());
                       file_.read(runs.offset, batch_);
                       for (std::uint64_t i = 0; i < runs.count; ++i) {
                         std::memcpy(&batch_[i * runs.stride], next + i * runs.size, runs.size);
                       }
                       file_.write(runs.offset, batch_);
                     }
                     next += runs.count * runs.size;
                   });
  }

  void finish() override { file_.sync(); }

 private:
  void reserve(std::uint64_t size) const {
    std::map<std::uint64_t, std::uint64_t> end_of_hole;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const std::uint64_t end = offsets_[i] + packed_bytes(members_[i]);
      if (implies_fill(i)) end_of_hole[offsets_[i]] = end;
      size = std::max(size, end);
    }
    std::uint64_t start = 0;
    for (const auto& [first, end] : end_of_hole) {
      file_.allocate({start, first - start});
      // Reserving the last byte gives the file its size.
      start = end - 1;
    }
    file_.allocate({start, size - start});
  }

  File file_;
  const std::vector<Member>& members_;
  std::vector<std::uint64_t> offsets_;
  Holes holes_;
  std::vector<std::byte> batch_;
};

class PackedStream final : public Writer {
 public:
  PackedStream(StreamSink sink, std::string_view header) : sink_(std::move(sink)) { sink_(bytes_of(header)); }

  [[nodiscard]] Sweep sweep(std::size_t /*member*/) const override { return {.sequential = true}; }
  void write(std::size_t /*member*/, const Box& /*box*/, const View& elements) override {
    sink_({elements.data(), static_cast<std::size_t>(elements.nbytes())});
  }
  void finish() override {}

 private:
  StreamSink sink_;
};

}  // namespace

File open_input(const Path& path) {
  if (std::filesystem::is_directory(path)) fail<InvalidArgument>("it is a folder, not a file");
  return {path, File::Access::read};
}

void check_not_git_pointer(const Path& path) {
  constexpr std::string_view start = "version https://git-lfs";
  const File file = open_input(path);
  if (file.status().size >= start.size() && read_text(file, 0, start.size()) == start)
    fail<DamagedFile>("it is a Git LFS pointer, not the data; fetch that with 'git lfs pull'");
}

void read_input(const File& file, std::uint64_t offset, MutableBytes into) {
  try {
    file.read(offset, into);
  } catch (const Corrupt&) {
    fail<DamagedFile>("the file is cut short: it ends before byte {}", offset + into.size());
  }
}

std::string read_text(const File& file, std::uint64_t offset, std::uint64_t size) {
  std::string text(size, '\0');
  read_input(file, offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::uint64_t packed_bytes(const Member& member) {
  try {
    return byte_count(outer_shape(member.shape), member.element_bytes());
  } catch (const InvalidArgument&) {
    fail<DamagedFile>("the size of shape {} overflows 64 bits", to_string(member.shape));
  }
}

Shape reversed(Shape shape) {
  std::ranges::reverse(shape);
  return shape;
}

View packed_window(WindowBuffer& buffer, const Member& member, const Shape& shape, std::endian byte_order) {
  const View bytes = buffer.take(DType::uint8, {byte_count(shape, member.element_bytes())});
  const Shape strides = member.sweep.fortran_order ? reversed(c_strides(reversed(shape), member.element_bytes()))
                                                   : c_strides(shape, member.element_bytes());
  const bool has_items = !member.fields.empty();
  return View(View::Memory{.data = bytes.data(),
                           .dtype = member.dtype,
                           .shape = has_items ? with_last(shape, member.cell_bytes) : shape,
                           .strides = has_items ? with_last(strides, 1) : strides,
                           .writable = true,
                           .byte_order = byte_order});
}

std::optional<ByteRange> run_of(const Member& member, const Box& box) {
  std::uint64_t stride = member.element_bytes();
  ByteRange run{0, stride};
  for (std::size_t i = 0; i < member.shape.size(); ++i) {
    const std::size_t axis = member.sweep.fortran_order ? i : member.shape.size() - 1 - i;
    if (run.size != stride && box.shape[axis] != 1) return std::nullopt;
    run = {run.offset + box.origin[axis] * stride, run.size * box.shape[axis]};
    stride *= member.shape[axis];
  }
  return run;
}

std::unique_ptr<Reader> packed_reader(File file, Contents contents, std::vector<std::uint64_t> offsets,
                                      std::endian byte_order) {
  return std::make_unique<PackedReader>(std::move(file), std::move(contents), std::move(offsets), byte_order);
}

std::unique_ptr<Writer> packed_writer(const Path& path, std::string_view header, const Contents& contents,
                                      std::vector<std::uint64_t> offsets, Holes holes) {
  return std::make_unique<PackedWriter>(path, header, contents, std::move(offsets), holes);
}

std::unique_ptr<Writer> packed_stream(StreamSink sink, std::string_view header) {
  return std::make_unique<PackedStream>(std::move(sink), header);
}

}  // namespace tstore::formats
