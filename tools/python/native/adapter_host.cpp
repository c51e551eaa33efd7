// Lends the readers and writers in tstore._formats to imports and exports, which call them without the GIL.
#include "tools/formats/adapted/host.hpp"
#include "tools/python/native/bindings.hpp"
#include "tools/python/native/cells.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>

namespace tstore::python {
namespace {

using formats::Contents;
using formats::Member;
using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Runs `work` with the GIL, and makes our errors of Python's.
template <class Failure, class Work>
auto in_python(const Work& work) {
  const nb::gil_scoped_acquire gil;
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_MemoryError)) throw std::bad_alloc();
    if (!error.matches(PyExc_Exception)) throw;
    std::string message = nb::str(error.value()).c_str();
    if (message.empty()) message = nb::inst_name(error.value()).c_str();
    if (error.matches(nb::module_::import_("tstore._errors").attr("UnsupportedError"))) throw Unsupported(message);
    const nb::object number = nb::getattr(error.value(), "errno", nb::none());
    if (!number.is_none() && nb::cast<int>(number) == ENOSPC) throw NoSpace(message);
    throw Failure(message);
  }
}

nb::object adapters() { return nb::module_::import_("tstore._formats"); }

Member member_from(nb::handle array) {
  Member member{.name = nb::cast<std::string>(array.attr("name")),
                .skip_reason = nb::cast<std::optional<std::string>>(array.attr("skip_reason")),
                .follows_stem = nb::cast<bool>(array.attr("follows_stem"))};
  if (member.skip_reason) return member;
  try {
    member.dtype = dtype_from(array.attr("dtype"));
    member.shape = shape_from(array.attr("shape"));
  } catch (const InvalidArgument& error) {
    member.skip_reason = error.what();
  }
  member.dims = nb::cast<std::vector<std::string>>(array.attr("dims"));
  member.attrs = nb::cast<Attributes>(array.attr("attrs"));
  member.sweep = {.sequential = nb::cast<bool>(array.attr("sequential")), .block = shape_from(array.attr("block"))};
  if (member.is_ragged()) member.cell_bytes = 2 * sizeof(std::int64_t) * 8;
  return member;
}

class PythonReader final : public formats::Reader {
 public:
  explicit PythonReader(nb::object source) : source_(std::move(source)) {
    for (const nb::handle array : source_.attr("arrays")) contents_.members.push_back(member_from(array));
    contents_.attrs = nb::cast<Attributes>(source_.attr("attrs"));
    contents_.left_out = nb::cast<Pairs>(source_.attr("left_out"));
  }
  ~PythonReader() override {
    const nb::gil_scoped_acquire gil;
    last_.reset();
    source_.reset();
  }
  PythonReader(const PythonReader&) = delete;
  PythonReader& operator=(const PythonReader&) = delete;

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t member, const Box& box) override {
    return in_python<formats::DamagedFile>([&] {
      View elements = view_of(fetch(member, box));
      if (elements.shape() != box.shape) formats::fail_as_changed();
      return elements;
    });
  }

  RaggedArray read_cells(std::size_t member, const Box& box) override {
    return in_python<formats::DamagedFile>([&] {
      RaggedArray cells = cells_from(fetch(member, box), contents_.members[member].dtype);
      if (cells.size() < 1 || cells.shape.size() != box.shape.size()) formats::fail_as_changed();
      return cells;
    });
  }

 private:
  nb::handle fetch(std::size_t member, const Box& box) {
    last_.reset();
    return last_ = source_.attr("read")(member, to_python(box.origin), to_python(box.shape));
  }

  nb::object source_;
  /// What the last view borrows.
  nb::object last_;
  Contents contents_;
};

class PythonWriter final : public formats::Writer {
 public:
  PythonWriter(nb::object sink, Path path) : sink_(std::move(sink)), path_(std::move(path)) {}
  ~PythonWriter() override {
    const nb::gil_scoped_acquire gil;
    sink_.reset();
  }
  PythonWriter(const PythonWriter&) = delete;
  PythonWriter& operator=(const PythonWriter&) = delete;

  void write(std::size_t /*member*/, const Box& /*box*/, const View& elements) override {
    in_python<InvalidArgument>([&] { sink_.attr("write")(to_python(elements.copy())); });
  }
  void write_cells(std::size_t /*member*/, const Box& /*box*/, const RaggedArray& cells) override {
    in_python<InvalidArgument>([&] { sink_.attr("write")(parts_of(cells)); });
  }
  void finish() override {
    in_python<IoError>([&] { sink_.attr("close")(); });
    File(path_, File::Access::read).sync();
  }

 private:
  nb::object sink_;
  Path path_;
};

std::unique_ptr<formats::Reader> open_adapter(std::string_view format, const Path& path, const ImportOptions& options,
                                              const formats::KnownColumns& known) {
  return in_python<formats::DamagedFile>([&] {
    const nb::dict types;
    for (const auto& [name, dtype] : known.types) {
      if (!is_number(dtype)) types[name.c_str()] = to_python(dtype);
    }
    return std::make_unique<PythonReader>(adapters().attr("open_source")(format, path, options.only, types));
  });
}

std::unique_ptr<formats::Writer> create_adapter(std::string_view format, const Path& path, const Contents& contents) {
  return in_python<InvalidArgument>([&] {
    nb::list columns;
    for (const Member& member : contents.members)
      columns.append(
          nb::make_tuple(member.name, to_python(member.dtype), to_python(member.shape), member.dims, member.attrs));
    return std::make_unique<PythonWriter>(adapters().attr("create_table")(format, path, columns, contents.attrs), path);
  });
}

}  // namespace

void lend_adapters() { formats::set_adapter_host({open_adapter, create_adapter}); }

}  // namespace tstore::python
