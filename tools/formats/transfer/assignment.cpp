#include "tools/formats/transfer/assignment.hpp"

#include "buffers/view/copy.hpp"
#include "tools/formats/base/columns.hpp"
#include "tools/formats/transfer/input.hpp"
#include "tools/formats/transfer/meaning.hpp"
#include "tools/formats/transfer/member_copy.hpp"

namespace tstore::formats {
namespace {

/// A file's array, with its columns in another order.
class ReorderedReader final : public Reader {
 public:
  /// `sources` has the file's position for each column.
  ReorderedReader(Reader& file, std::size_t index, std::vector<std::int64_t> sources)
      : file_(file),
        index_(index),
        sources_(std::move(sources)),
        contents_{.members = {file.contents().members[index]}} {
    contents_.members[0].sweep = {.sequential = true};
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  [[nodiscard]] View read(std::size_t /*member*/, const Box& box) override {
    const std::size_t last = box.shape.size() - 1;
    Box whole_rows = box;
    whole_rows.origin[last] = 0;
    whole_rows.shape[last] = std::ssize(sources_);
    const View rows = file_.read(index_, whole_rows);
    View window = buffer_.take(rows.dtype(), box.shape);
    for (std::int64_t i = 0; i < box.shape[last]; ++i) {
      window.take(last, i).assign(rows.take(last, sources_[box.origin[last] + i]));
    }
    return window;
  }

 private:
  Reader& file_;
  std::size_t index_;
  std::vector<std::int64_t> sources_;
  Contents contents_;
  WindowBuffer buffer_;
};

std::size_t member_to_assign(const std::vector<Member>& members, const std::string& name) {
  // A table's matrix has no name.
  const bool takes_first = members.size() == 1 || (!members.empty() && members[0].name.empty());
  const auto found = takes_first ? members.begin() : std::ranges::find(members, name, &Member::name);
  if (found == members.end()) fail<NotFound>("none of its {} arrays is called '{}'", members.size(), name);
  if (found->skip_reason) throw Unsupported(*found->skip_reason);
  return found - members.begin();
}

void check_broadcast(const Shape& from, const Shape& to) {
  for (std::size_t back = 1; back <= from.size(); ++back) {
    const std::int64_t extent = from[from.size() - back];
    if (extent != 1 && (back > to.size() || extent != to[to.size() - back])) {
      fail<InvalidArgument>("its shape {} does not fit the selection's shape {}", to_string(from), to_string(to));
    }
  }
}

/// Reads all of the array, to find damage and values that the type cannot hold.
void check_elements(Reader& reader, std::size_t index, DType dtype, const ImportOptions& options) {
  const Member& member = reader.contents().members[index];
  const Region all({.dtype = member.dtype, .shape = member.shape, .storage = Storage::mapped}, {});
  const auto limit = window_bytes / static_cast<std::int64_t>(item_size(member.dtype));
  all.for_each_window(member.sweep, limit, [&](const Box& box) {
    const View elements = reader.read(index, box);
    if (options.cast == Cast::checked && member.dtype != dtype) check_cast(elements, dtype);
    if (options.progress) options.progress(0, 0);
  });
}

void assign_member(Reader& file, std::size_t index, const Tensor& tensor, const Selection& selection,
                   const ImportOptions& options, FunctionRef<void()> before_writing_in_place) {
  const Member& member = file.contents().members[index];
  const TensorInfo info = tensor.info();
  const Region region(info, selection);
  check_same_sort(info, member);
  check_broadcast(outer_shape(member.shape), region.shape());
  check_same_axes(region.dims(), member);
  check_same_meaning(tensor, member);
  std::optional<ReorderedReader> reordered;
  if (auto sources = member.is_ragged() ? std::nullopt : match_columns(member, tensor, region))
    reordered.emplace(file, index, std::move(*sources));

  if (changes_in_place(info)) {
    check_elements(file, index, info.dtype, options);
    before_writing_in_place();
  }
  Meter meter(options.progress, byte_count(region.shape(), member.element_bytes()));
  MemberCopy{reordered ? *reordered : file, reordered ? 0 : index, region, options.cast}.run(tensor, meter);
  if (changes_in_place(info)) tensor.flush();
}

}  // namespace

void assign_file(const Store& store, const std::string& name, const Selection& selection, const Path& file,
                 const ImportOptions& options, FunctionRef<void()> before_writing_in_place) {
  const bool in_place = changes_in_place(store.info(name));
  with_context("cannot import " + describe_input(file), [&] {
    const Input input(file, store.path(), options, Input::Naming::not_needed);
    const auto reader = input.format().open(input.path(), options);
    const std::size_t index = member_to_assign(reader->contents().members, name);
    if (input.format().single_array) {
      for (const auto& [part, reason] : reader->contents().left_out)
        leave_out(options, describe_input(file), part, reason);
      for (const Member& other : std::span(reader->contents().members).subspan(index + 1))
        leave_out(options, describe_input(file), other.name.substr(1), "it is not among the table's numbers");
    }
    const auto assign = [&](const Catalog& catalog) {
      assign_member(*reader, index, catalog.tensor(name), selection, options, before_writing_in_place);
    };
    in_place ? assign(store) : store.retry(assign);
  });
}

}  // namespace tstore::formats
