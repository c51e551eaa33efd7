// The file that Nd4j.write and Nd4j.saveBinary make: a buffer of shape information and a buffer of elements.
#include "tools/formats/base/packed.hpp"
#include "tools/formats/nd4j/array_reader.hpp"
#include "tools/formats/nd4j/elements.hpp"

namespace tstore::formats {
namespace nd4j {
namespace {

class FileReader final : public Reader {
 public:
  explicit FileReader(const Path& path)
      : file_(open_input(path)),
        array_({[this] { return file_source(file_); }, file_.status().size, &file_}),
        contents_{.members = {array_.member()}} {}

  [[nodiscard]] const Contents& contents() const override { return contents_; }
  View read(std::size_t /*member*/, const Box& box) override { return array_.read(box); }

 private:
  File file_;
  ArrayReader array_;
  Contents contents_;
};

bool wants_fortran_order(const Member& array) {
  const auto order = array.attrs.find(order_attribute);
  return order != array.attrs.end() && order->second == order_json(true);
}

/// An array in Fortran order is written as its transpose in C order.
class FileWriter final : public Writer {
 public:
  FileWriter(const Path& path, const Member& array) : fortran_order_(wants_fortran_order(array)) {
    stored_.members.push_back({.dtype = array.dtype,
                               .shape = stored(array.shape),
                               .fill_value = array.fill_value,
                               .is_sparse = array.is_sparse});
    const std::string header = array_header(array.dtype, array.shape, fortran_order_);
    packed_ = packed_writer(path, header, stored_, {header.size()});
  }

  [[nodiscard]] Sweep sweep(std::size_t /*member*/) const override { return {.fortran_order = fortran_order_}; }
  [[nodiscard]] bool implies_fill(std::size_t member) const override { return packed_->implies_fill(member); }

  void write(std::size_t member, const Box& box, const View& elements) override {
    const View window = window_.take(elements.dtype(), stored(box.shape), std::endian::big);
    copy_plain(fortran_order_ ? elements.transpose() : elements, window);
    packed_->write(member, {stored(box.origin), window.shape()}, window);
  }

  void finish() override { packed_->finish(); }

 private:
  [[nodiscard]] Shape stored(const Shape& shape) const { return fortran_order_ ? reversed(shape) : shape; }

  bool fortran_order_;
  Contents stored_;
  std::unique_ptr<Writer> packed_;
  WindowBuffer window_;
};

bool has_magic(std::string_view start) { return header_version(start).has_value(); }

bool holds(DType dtype) { return find_type(dtype) != nullptr; }

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& /*options*/) {
  return std::make_unique<FileReader>(path);
}

std::unique_ptr<Writer> create(const Path& path, const Contents& contents) {
  return std::make_unique<FileWriter>(path, contents.members.front());
}

}  // namespace
}  // namespace nd4j

const Format& nd4j_format() {
  static const Format format{.name = "nd4j",
                             .extensions = {".bin", ".nd4j"},
                             .single_array = true,
                             .has_magic = nd4j::has_magic,
                             .holds = nd4j::holds,
                             .open = nd4j::open,
                             .create = nd4j::create};
  return format;
}

}  // namespace tstore::formats
