#include "tools/formats/transfer/fitted_reader.hpp"

#include <numeric>

namespace tstore::formats {
namespace {

class FittedReader final : public Reader {
 public:
  FittedReader(Reader& reader, std::size_t index, const Fitting& fitting)
      : reader_(reader), index_(index), fitting_(fitting) {
    Member& member = contents_.members.emplace_back(reader.contents().members[index]);
    if (fitting.recoding) member.dtype = fitting.recoding->dtype();
    if (fitting.axes.empty()) return;
    for (Shape* shape : {&member.shape, &member.sweep.block}) {
      const Shape own = *shape;
      for (std::size_t axis = 0; axis < fitting.axes.size() && !own.empty(); ++axis)
        (*shape)[axis] = own[fitting.axes[axis]];
    }
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t /*member*/, const Box& box) override {
    View elements = reader_.read(index_, in_file(box));
    if (!fitting_.axes.empty()) elements = elements.transpose(fitting_.axes);
    return fitting_.recoding ? fitting_.recoding->apply(elements) : elements;
  }

  RaggedArray read_cells(std::size_t /*member*/, const Box& box) override {
    const Box own = in_file(box);
    RaggedBuilder builder(is_string(contents_.members[0].dtype) ? DType::uint8 : contents_.members[0].dtype,
                          inner_shape(contents_.members[0].shape));
    for (Box rest = own; rest.shape[0] > 0;) {
      const RaggedArray part = reader_.read_cells(index_, rest);
      builder.add_all(part);
      rest.origin[0] += part.shape[0];
      rest.shape[0] -= part.shape[0];
    }
    const RaggedArray cells = builder.finish(own.shape);
    std::vector<std::int64_t> numbers(cells.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    for (const std::int64_t i : View(numbers).reshape(own.shape).transpose(fitting_.axes).to_vector<std::int64_t>())
      cells.is_missing(i) ? builder.add_text(std::nullopt) : builder.add_row(cells.row(i));
    return builder.finish(box.shape);
  }

 private:
  [[nodiscard]] Box in_file(const Box& box) const {
    Box own = box;
    for (std::size_t axis = 0; axis < fitting_.axes.size(); ++axis) {
      own.origin[fitting_.axes[axis]] = box.origin[axis];
      own.shape[fitting_.axes[axis]] = box.shape[axis];
    }
    return own;
  }

  Reader& reader_;
  std::size_t index_;
  const Fitting& fitting_;
  Contents contents_;
};

}  // namespace

std::unique_ptr<Reader> fitted(Reader& reader, std::size_t member, const Fitting& fitting) {
  return std::make_unique<FittedReader>(reader, member, fitting);
}

}  // namespace tstore::formats
