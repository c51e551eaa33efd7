// Stores, transactions and snapshots, and moving files in and out of them.
#include <deque>

#include <nanobind/stl/chrono.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include <tstore/formats.hpp>
#include <tstore/parse.hpp>
#include <tstore/repair.hpp>

#include "tools/cli/locations.hpp"
#include "tools/formats/transfer/dataset_rules.hpp"
#include "tools/python/native/bindings.hpp"
#include "tools/python/native/keys.hpp"

namespace tstore::python {
namespace {

using namespace nb::literals;
using cli::check_local;
using cli::connect_to;
using cli::LocalUse;
using Path = std::filesystem::path;

/// Tells `callable`, which must outlive the result, unless it is None. It also lets Ctrl-C through while a file is
/// scanned or a pipe is waited for.
ProgressCallback progress_to(nb::handle callable) {
  if (!callable.is_none() && PyCallable_Check(callable.ptr()) == 0)
    throw InvalidType("progress must be a function of the bytes done and the bytes in all");
  return [callable](std::uint64_t done, std::uint64_t total) {
    check_signals();
    if (callable.is_none()) return;
    const nb::gil_scoped_acquire gil;
    callable(done, total);
  };
}

/// Keyword arguments, of which None and absent both leave the library's default.
class Options {
 public:
  explicit Options(nb::kwargs given) : given_(std::move(given)) {}

  template <class Field, class Convert>
  void read(const char* name, Field& field, const Convert& convert) const {
    if (given_.contains(name) && !given_[name].is_none()) field = convert(nb::object(given_[name]));
  }
  template <class Field>
  void read(const char* name, Field& field) const {
    read(name, field, [&](nb::handle value) {
      Field converted{};
      if (!nb::try_cast(value, converted))
        throw InvalidType(std::string(name) + " cannot be " + nb::repr(value).c_str());
      return converted;
    });
  }

  /// The options that creating, copying and importing share.
  void read_layout(auto& options) const {
    read("dtype", options.dtype, dtype_from);
    read("storage", options.storage, [](nb::handle name) { return parse_storage(nb::str(name).c_str()); });
    read("chunks", options.chunks, [](nb::handle chunks) {
      return nb::isinstance<nb::str>(chunks) ? parse_chunks(nb::str(chunks).c_str()) : Chunks(shape_from(chunks));
    });
    read("codec", options.codec);
    read("constant", options.constant);
    read("overwrite", options.overwrite);
  }
  void read_cast(Cast& cast) const {
    read("cast", cast, [](nb::handle flag) { return cast_from(static_cast<bool>(nb::bool_(flag))); });
  }

 private:
  nb::kwargs given_;
};

/// From bytes, since a path would lose one of a URL's two slashes on its way through Python.
Path location_in(const nb::bytes& location) { return std::string(location.c_str(), location.size()); }

Store open(const nb::bytes& location, std::string_view mode, const nb::kwargs& keywords) {
  const Path path = location_in(location);
  const std::map<std::string_view, Mode> modes{
      {"r", Mode::read}, {"r+", Mode::read_write}, {"a", Mode::create_if_missing}, {"x", Mode::create_new}};
  if (!modes.contains(mode))
    throw InvalidArgument("the mode must be 'r', 'r+', 'a' or 'x', not '" + std::string(mode) +
                          "'; none discards data");
  OpenOptions options{.mode = modes.at(mode), .check_interrupt = check_signals};
  const Options given(keywords);
  given.read("sync", options.sync);
  given.read("threads", options.threads);
  given.read("cache_bytes", options.cache_bytes);
  given.read("busy_timeout", options.busy_timeout);
  given.read("salvage", options.salvage);
  given.read("cache_dir", options.cache_dir);
  given.read("cache_dir_bytes", options.cache_dir_bytes);
  return without_gil(
      [&] { return cli::names_url(path) ? Store::open(connect_to(path), options) : Store::open(path, options); });
}

Tensor create(const Editor& editor, std::string_view name, const nb::kwargs& keywords) {
  CreateOptions options;
  const Options given(keywords);
  given.read_layout(options);
  given.read("shape", options.shape, shape_from);
  given.read("data", options.data, view_of);
  given.read_cast(options.cast);
  given.read("fill_value", options.fill_value, view_of);
  given.read("dims", options.dims);
  given.read("attrs", options.attrs);
  given.read("persistent", options.persistent);
  given.read("exist_ok", options.exist_ok);
  return without_gil([&] { return editor.create(name, options); });
}

Tensor copy(const Editor& editor, const Tensor& source, std::string_view name, const nb::kwargs& keywords) {
  CopyOptions options;
  const Options given(keywords);
  given.read_layout(options);
  given.read_cast(options.cast);
  given.read("persistent", options.persistent);
  given.read("progress", options.progress, progress_to);
  return without_gil([&] { return editor.copy(source, name, options); });
}

/// Converts one of two words, which Python has checked.
template <class Choice>
auto either(std::string_view word, Choice if_word, Choice otherwise) {
  return [=](nb::handle given) { return nb::cast<std::string_view>(given) == word ? if_word : otherwise; };
}

void read_file_options(const Options& given, ImportOptions& options) {
  const auto one_byte = [](nb::handle text) { return nb::cast<std::string>(text).at(0); };
  given.read("delimiter", options.csv.delimiter, one_byte);
  given.read("decimal", options.csv.decimal, one_byte);
  given.read("header", options.csv.header);
  given.read("skip_lines", options.csv.skip_lines);
  given.read("encoding", options.csv.encoding);
  given.read("skip_footer", options.csv.skip_footer);
  given.read("missing", options.csv.missing);
  given.read("empty_rows", options.csv.empty_rows, either("nan", EmptyRows::nan, EmptyRows::skip));
  given.read("columns", options.csv.columns);
  given.read("text", options.csv.text);
  given.read("date_order", options.csv.date_order, [](nb::handle order) {
    return nb::cast<std::string_view>(order) == "ymd" ? DateOrder::ymd
                                                      : either("dmy", DateOrder::dmy, DateOrder::mdy)(order);
  });
  given.read("offset", options.raw.offset);
  given.read("byte_order", options.raw.byte_order, either("big", std::endian::big, std::endian::little));
  given.read("order", options.raw.order, either("F", Order::fortran, Order::c));
}

/// Returns the names imported, and the warnings.
nb::tuple import_into(nb::handle store, const std::vector<Path>& files, const nb::kwargs& keywords) {
  std::vector<std::string> warnings;
  ImportOptions options{.progress = progress_to(keywords["progress"]),
                        .warn = [&](const std::string& warning) { warnings.push_back(warning); }};
  const Options given(keywords);
  given.read_layout(options);
  given.read_cast(options.cast);
  given.read("name", options.name);
  given.read("prefix", options.prefix);
  given.read("format", options.format);
  given.read("shape", options.shape, shape_from);
  given.read("append", options.append);
  given.read("strict", options.strict);
  given.read("only", options.only);
  given.read("partial", options.partial);
  given.read("append_dim", options.append_dim);
  read_file_options(given, options);
  for (const Path& file : files) check_local(file, LocalUse::file_to_read);
  Transfer done;
  if (nb::isinstance<Store>(store)) {
    done = without_gil([&, open = nb::cast<Store>(store)] { return import_files(open, files, options); });
  } else {
    check_local(nb::cast<Path>(store), LocalUse::store_to_change);
    done = without_gil([&, path = nb::cast<Path>(store)] {
      return import_files(path, files, options, {.check_interrupt = check_signals});
    });
  }
  return nb::make_tuple(done.names, warnings);
}

/// Returns the names exported, and the warnings.
template <class Source>
nb::tuple export_from(const Source& source, const Path& file, const nb::kwargs& keywords) {
  check_local(file, LocalUse::file_to_write);
  std::vector<std::string> warnings;
  ExportOptions options{.progress = progress_to(keywords["progress"]),
                        .warn = [&](const std::string& warning) { warnings.push_back(warning); }};
  std::optional<Key> key;
  const Options given(keywords);
  given.read_cast(options.cast);
  given.read("names", options.names);
  given.read("slice", options.slice, [&](nb::handle slice) {
    return nb::isinstance<nb::str>(slice) ? parse_selection(nb::str(slice).c_str())
                                          : key.emplace(slice, false).selection();
  });
  given.read("dtype", options.dtype, dtype_from);
  given.read("format", options.format);
  given.read("force", options.force);
  given.read("prefix", options.prefix);
  std::deque<Key> indices;
  for (const auto& [dim, index] : nb::cast<nb::dict>(keywords["isel"]))
    options.isel.emplace(nb::cast<std::string>(dim),
                         indices.emplace_back(nb::make_tuple(index), false).selection().items().at(0));
  given.read("chunks", options.layout.chunks, shape_from);
  given.read("keeps_chunks", options.layout.keeps_chunks);
  given.read("shards", options.layout.shards, shape_from);
  given.read("codec", options.layout.codec);
  given.read("zarr_format", options.layout.zarr_format);
  const Transfer done = without_gil([&] { return export_file(source, file, options); });
  return nb::make_tuple(done.names, warnings);
}

// The reports are tuples in the order of the fields of tstore._reports.

nb::list log_of(const Store& store) {
  nb::list entries;
  for (const LogEntry& entry : without_gil([&] { return store.log(); })) {
    nb::list changes;
    nb::dict regions;
    for (const auto& [action, name, region] : entry.changes) {
      changes.append(nb::make_tuple(action, name));
      if (region) regions[name.c_str()] = to_python(*region);
    }
    const double seconds = std::chrono::duration<double>(entry.time.time_since_epoch()).count();
    entries.append(nb::make_tuple(entry.generation, seconds, entry.process, changes, entry.omitted_changes,
                                  entry.message, regions));
  }
  return entries;
}

nb::list diff_of(const Store& store, const Version& from, const std::optional<Version>& to) {
  constexpr std::array kinds{"added", "removed", "changed"};
  nb::list entries;
  for (const auto& [name, kind, boxes, attrs] : without_gil([&] { return store.diff(from, to); })) {
    nb::list regions;
    for (const Box& box : boxes) regions.append(to_python(box));
    entries.append(nb::make_tuple(name, kinds[static_cast<std::size_t>(kind)], regions, attrs));
  }
  return entries;
}

nb::tuple usage_of(const Store& store) {
  const Usage usage = without_gil([&] { return store.usage(); });
  nb::list held;
  for (const auto& [generation, tags, bytes] : usage.held) held.append(nb::make_tuple(generation, tags, bytes));
  return nb::make_tuple(usage.live_bytes, usage.held_bytes, usage.dead_bytes, usage.index_bytes, held);
}

nb::list list_damage(const std::vector<Damage>& damages) {
  nb::list found;
  for (const auto& [tensor, region, cause, tag] : damages) {
    found.append(nb::make_tuple(tensor, to_python(region), cause, tag));
  }
  return found;
}

nb::list verify_store(const Store& store, nb::handle progress) {
  return list_damage(without_gil([&, tell = progress_to(progress)] { return store.verify(tell); }));
}

void compact_store(const Store& store, nb::handle progress) {
  without_gil([&, tell = progress_to(progress)] { store.compact(tell); });
}

nb::list repair_store(const Path& path, bool dry_run, nb::handle progress) {
  check_local(path, LocalUse::store_to_repair);
  const RepairOptions options{dry_run, progress_to(progress), check_signals};
  return list_damage(without_gil([&] { return repair(path, options); }).losses);
}

void back_up(const Store& store, const Path& path, nb::handle progress) {
  check_local(path, LocalUse::backup);
  without_gil([&, tell = progress_to(progress)] { store.backup(path, tell); });
}

nb::tuple place(std::string_view name, const std::vector<std::string>& stored_dims, nb::handle stored_shape,
                const std::vector<std::string>& dims, nb::handle shape, const std::vector<std::string>& along) {
  const auto placement =
      formats::place_variable(name, {stored_dims, shape_from(stored_shape)}, {dims, shape_from(shape)}, along);
  return nb::make_tuple(to_python(placement.axes), nb::tuple(nb::cast(placement.along)));
}

Mapped mapped_option(bool skip) { return skip ? Mapped::skip : Mapped::keep; }

using Counts = std::pair<std::uint64_t, std::uint64_t>;
Counts counts_of(const Traffic& traffic) { return {traffic.bytes, traffic.requests}; }

Counts push_to(const Store& store, const nb::bytes& url, const std::optional<std::string>& tag,
               const std::string& prefix, bool skip_mapped, bool force, nb::handle progress) {
  const Path location = location_in(url);
  const PushOptions options{tag, prefix, mapped_option(skip_mapped), force, progress_to(progress)};
  return counts_of(without_gil([&] { return store.push(connect_to(location), options); }));
}

Counts pull_from(const nb::bytes& url, const Path& path, const std::optional<std::string>& tag, bool force,
                 nb::handle progress) {
  check_local(path, LocalUse::store_to_change);
  const Path location = location_in(url);
  const PullOptions options{tag, force, progress_to(progress)};
  return counts_of(
      without_gil([&] { return pull(connect_to(location), path, options, {.check_interrupt = check_signals}); }));
}

Counts gc_at(const nb::bytes& url, bool now) {
  const Path location = location_in(url);
  return counts_of(without_gil([&] { return gc(connect_to(location), {now, check_signals}); }));
}

template <class Target>
auto tag_in(const Target& target, std::string_view name, bool skip_mapped, const std::optional<Version>& at,
            bool overwrite, bool exist_ok) {
  return target.tag(name, {mapped_option(skip_mapped), at, overwrite, exist_ok});
}

}  // namespace

void bind_store(nb::module_& module) {
  nb::class_<Catalog>(module, "Catalog")
      .def("tensor", nb::overload_cast<std::string_view>(&Catalog::tensor, nb::const_), without_gil_guard)
      .def("same_tensor", nb::overload_cast<const Tensor&>(&Catalog::tensor, nb::const_), without_gil_guard)
      .def("contains", &Catalog::contains, without_gil_guard)
      .def("keys", &Catalog::keys, without_gil_guard)
      .def("size", &Catalog::size, without_gil_guard)
      .def("info", &Catalog::info, without_gil_guard)
      .def("attrs", &Catalog::attrs, without_gil_guard)
      .def("attr", &Catalog::attr, without_gil_guard)
      .def("generation", &Catalog::generation, without_gil_guard)
      .def("close", &Catalog::close, without_gil_guard);
  nb::class_<Editor, Catalog>(module, "Editor")
      .def("create", create)
      .def("copy", copy)
      .def("rename", &Editor::rename, without_gil_guard)
      .def("rename_prefix", &Editor::rename_prefix, without_gil_guard)
      .def("remove_prefix", &Editor::remove_prefix, without_gil_guard)
      .def("remove", &Editor::remove, without_gil_guard)
      .def("update_attrs", &Editor::update_attrs, without_gil_guard);
  nb::class_<Snapshot, Catalog>(module, "Snapshot").def("export_file", export_from<Snapshot>);
  nb::class_<Transaction, Editor>(module, "Transaction")
      .def("commit", &Transaction::commit, without_gil_guard)
      .def("tag", tag_in<Transaction>, "name"_a, "skip_mapped"_a, "at"_a.none(), "overwrite"_a, "exist_ok"_a,
           without_gil_guard)
      .def("untag", &Transaction::untag, without_gil_guard);
  nb::class_<Store, Editor>(module, "Store")
      .def("location", [](const Store& store) { return nb::bytes(store.path().c_str()); })
      .def("remote_at", &Store::remote_at, without_gil_guard)
      .def("is_remote", &Store::is_remote)
      .def("push", push_to, "url"_a, "tag"_a.none(), "prefix"_a, "skip_mapped"_a, "force"_a, "progress"_a.none())
      .def("id", &Store::id)
      .def("syncs", &Store::syncs)
      .def(
          "transaction",
          [](const Store& store, const std::optional<std::string>& tag, bool skip_mapped, const std::string& message) {
            return store.transaction({tag, mapped_option(skip_mapped), message});
          },
          "tag"_a.none(), "skip_mapped"_a, "message"_a, without_gil_guard)
      .def("snapshot", nb::overload_cast<>(&Store::snapshot, nb::const_), without_gil_guard)
      .def("snapshot_of_tag", nb::overload_cast<std::string_view>(&Store::snapshot, nb::const_), without_gil_guard)
      .def("snapshot_at", nb::overload_cast<Generation>(&Store::snapshot, nb::const_), without_gil_guard)
      .def("tag", tag_in<Store>, "name"_a, "skip_mapped"_a, "at"_a.none(), "overwrite"_a, "exist_ok"_a,
           without_gil_guard)
      .def("diff", diff_of, "from"_a, "to"_a.none())
      .def("tags", &Store::tags, without_gil_guard)
      .def("untag", &Store::untag, without_gil_guard)
      .def(
          "restore",
          [](const Store& store, std::string_view tag, bool skip_mapped) {
            return store.restore(tag, {mapped_option(skip_mapped)});
          },
          without_gil_guard)
      .def("wait", &Store::wait, "after"_a, "timeout"_a.none(), without_gil_guard)
      .def("log", log_of)
      .def("usage", usage_of)
      .def("verify", verify_store, "progress"_a.none())
      .def("compact", compact_store, "progress"_a.none())
      .def("backup", back_up, "path"_a, "progress"_a.none())
      .def("export_file", export_from<Store>);
  module.def("open", open);
  module.def("pull", pull_from, "url"_a, "path"_a, "tag"_a.none(), "force"_a, "progress"_a.none());
  module.def("gc", gc_at);
  module.def("repair", repair_store, "path"_a, "dry_run"_a, "progress"_a.none());
  module.def("import_files", import_into);
  module.def("place_variable", place);
}

}  // namespace tstore::python
