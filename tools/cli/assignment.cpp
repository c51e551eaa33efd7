// The set command.
#include <fmt/format.h>

#include "buffers/copy.hpp"
#include "tools/cli/literals.hpp"
#include "tools/cli/lookup.hpp"
#include "tools/cli/progress.hpp"
#include "tools/formats/columns.hpp"
#include "tools/formats/input.hpp"
#include "tools/formats/member_copy.hpp"

namespace tstore::cli {
namespace {

using formats::Member;
using formats::Reader;
using formats::Region;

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

  [[nodiscard]] const formats::Contents& contents() const override { return contents_; }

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
  formats::Contents contents_;
  formats::WindowBuffer buffer_;
};

std::size_t member_to_assign(const std::vector<Member>& members, const std::string& name) {
  const auto found = members.size() == 1 ? members.begin() : std::ranges::find(members, name, &Member::name);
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

/// Axes pair up from the last, so one that both name must be in the same place.
void check_axes(const Member& member, const std::vector<std::string>& dims) {
  for (std::size_t back = 1; back <= std::min(member.dims.size(), dims.size()); ++back) {
    const std::string& own = member.dims[member.dims.size() - back];
    if (own.empty() || own == dims[dims.size() - back] || std::ranges::count(dims, own) == 0) continue;
    fail<InvalidArgument>("its axes are ({}), but the selection's are ({}); transpose it first",
                          fmt::join(member.dims, ", "), fmt::join(dims, ", "));
  }
}

/// Reads all of the array, to find damage and values that the type cannot hold.
void check_elements(Reader& reader, std::size_t index, DType dtype, const ImportOptions& options) {
  const Member& member = reader.contents().members[index];
  const Region all({.dtype = member.dtype, .shape = member.shape, .storage = Storage::mapped}, {});
  const auto limit = formats::window_bytes / static_cast<std::int64_t>(item_size(member.dtype));
  all.for_each_window(member.sweep, limit, [&](const Box& box) {
    const View elements = reader.read(index, box);
    if (options.cast == Cast::checked && member.dtype != dtype) check_cast(elements, dtype);
    options.progress(0, 0);
  });
}

/// Nothing rolls back a write to a mapped tensor, so it is better finished than stopped halfway.
void change_in_place(const Tensor& tensor, FunctionRef<void()> write) {
  const Uninterrupted finishing;
  write();
  tensor.flush();
}

void assign_member(Reader& file, std::size_t index, const Tensor& tensor, const Selection& selection,
                   const ImportOptions& options) {
  const Member& member = file.contents().members[index];
  const TensorInfo info = tensor.info();
  const Region region(info, selection);
  check_broadcast(member.shape, region.shape());
  check_axes(member, region.dims());
  std::optional<ReorderedReader> reordered;
  if (auto sources = formats::match_columns(member, tensor, region))
    reordered.emplace(file, index, std::move(*sources));

  const auto write = [&] {
    formats::Meter meter(options.progress, byte_count(region.shape(), item_size(member.dtype)));
    formats::MemberCopy{reordered ? *reordered : file, reordered ? 0 : index, region, options.cast}.run(tensor, meter);
  };
  if (!formats::changes_in_place(info)) return write();
  check_elements(file, index, info.dtype, options);
  change_in_place(tensor, write);
}

void assign_file(const Arguments& arguments, const Store& store, ProgressBar& bar) {
  const std::string& name = *arguments.name;
  const ImportOptions options{.format = arguments.format,
                              .dtype = arguments.dtype,
                              .cast = arguments.cast,
                              .shape = arguments.shape,
                              .progress = bar.callback(),
                              .warn = bar.warning_printer(),
                              .csv = arguments.csv,
                              .raw = arguments.raw};
  const formats::Input input(*arguments.file, store.path(), options, formats::Input::Naming::not_needed);
  const auto reader = input.format().open(input.path(), options);
  const std::size_t index = member_to_assign(reader->contents().members, name);
  if (input.format().single_array) {
    for (const auto& [part, reason] : reader->contents().left_out) {
      formats::leave_out(options, formats::describe_input(*arguments.file), part, reason);
    }
  }
  const auto assign = [&](const Catalog& catalog) {
    assign_member(*reader, index, catalog.tensor(name), arguments.slice, options);
  };
  formats::changes_in_place(store.info(name)) ? assign(store) : store.retry(assign);
}

}  // namespace

void run_set(const Arguments& arguments) {
  if (!arguments.value && !arguments.file) fail<UsageError>("--value or --from is required");
  ProgressBar bar("set");
  const Store store = open_store(arguments, Mode::read_write, arguments.file ? check_interrupt : bar.heartbeat());
  check_tensor(arguments, store, *arguments.name);
  if (arguments.file) {
    return formats::with_context("cannot import " + formats::describe_input(*arguments.file),
                                 [&] { assign_file(arguments, store, bar); });
  }
  const Tensor tensor = store.tensor(*arguments.name);
  const View values = parse_values(*arguments.value, tensor.dtype(), arguments.cast);
  const auto write = [&] { tensor.write(arguments.slice, values); };
  tensor.storage() == Storage::mapped ? change_in_place(tensor, write) : write();
}

}  // namespace tstore::cli
