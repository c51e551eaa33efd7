// From files into a store. Every header, name and shape is checked before any element is copied.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "tools/formats/base/columns.hpp"
#include "tools/formats/base/conventions.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/transfer/appending.hpp"
#include "tools/formats/transfer/choice.hpp"
#include "tools/formats/transfer/conversion.hpp"
#include "tools/formats/transfer/dataset_rules.hpp"
#include "tools/formats/transfer/fitted_reader.hpp"
#include "tools/formats/transfer/input.hpp"
#include "tools/formats/transfer/meaning.hpp"
#include "tools/formats/transfer/member_copy.hpp"
#include "tools/formats/transfer/new_tensors.hpp"
#include "tools/formats/transfer/registry.hpp"
#include "tools/formats/transfer/table_rows.hpp"

namespace tstore {
namespace formats {
namespace {

/// Changes when a file is rewritten.
auto stamp_of(const Path& path) {
  std::error_code gone;
  if (std::filesystem::is_directory(path, gone)) return std::pair(std::uintmax_t{0}, std::filesystem::file_time_type());
  return std::pair(std::filesystem::file_size(path, gone), std::filesystem::last_write_time(path, gone));
}

/// Throws InvalidArgument if this thread has a transaction open on the store, whose rollback would not undo a commit of
/// our own. A write that changes nothing asks just that.
void check_no_transaction(const Store& store) try { store.update_attrs({}); } catch (const InvalidArgument& error) {
  const std::string_view why = error.what();
  fail<InvalidArgument>("an import is a commit of its own, so it cannot start now: {}", why);
}

std::optional<Store> open_if_any(const Path& path) try {
  return Store::open(path, {.mode = Mode::read});
} catch (const NotFound&) {
  return std::nullopt;
}

/// One import. Files are opened once to plan and once to copy, since there may be more of them than descriptors.
class Importer {
 public:
  /// `existing` is the store at that path, if an append has one to go on from.
  Importer(const Path& store, const std::optional<Store>& existing, const std::vector<Path>& files,
           const ImportOptions& options)
      : options_(options) {
    options_.append = options.append || options.append_dim;
    if (options_.append && options.overwrite) fail<InvalidArgument>("an import cannot both append and overwrite");
    if (options.name && !options.prefix.empty()) fail<InvalidArgument>("an import takes a name or a prefix, not both");
    if (std::ranges::count_if(files, is_standard_stream) > 1) fail<InvalidArgument>("'-' can be read only once");
    for (const Path& file : files) with_context("cannot import " + describe_input(file), [&] { add(store, file); });
    Choice choice(options_);
    for_each_source([&](Source& source) {
      if (existing && options_.append && source.format().open_part != nullptr)
        source.known = &look_up_columns(*existing, source);
      plan(source, choice);
    });
    choice.finish();
    if (options.dtype && !is_type_used_)
      fail<InvalidType>("none of the arrays to import converts to {}", to_string(*options.dtype));
  }

  Transfer run(const Store& store) {
    check_no_transaction(store);
    store.retry([&](const Transaction& transaction) {
      Attributes attrs = has_attrs_ ? transaction.attrs() : Attributes();
      for (auto& [name, target] : targets_) target.is_new = false;
      for_each_source([&](Source& source) {
        source.append_dim = append_dim_of(transaction, source);
        const std::int64_t table_rows = rows_of_table(transaction, source);
        for (Array& array : source.arrays) make_room(transaction, source, array, table_rows);
        check_in_step(source);
        merge_attrs(transaction, source, attrs);
        check_tables(transaction, source);
      });
      check_dimensions(transaction);
      Meter meter(options_.progress, expected_bytes_);
      transfer_.bytes = 0;
      for_each_source([&](Source& source) { transfer_.bytes += copy(source, transaction, meter); });
    });
    return transfer_;
  }

 private:
  struct Array {
    std::size_t index;
    Member member;
    std::string name;
    /// Its part of the tensor.
    Selection place;
    /// Whether the tensor must hold it already, since it lies along no axis that an append extends.
    bool is_repeat = false;
    std::int64_t first_row = 0;
    Fitting fitting;
  };
  /// One file, or all those of a format that opens them together.
  struct Source {
    /// The first file, as the user named it.
    Path given;
    std::vector<Input> inputs;
    Attributes attrs;
    std::vector<std::string> tables;
    std::vector<Array> arrays;
    /// An only file stays open, since opening some formats reads them whole.
    std::unique_ptr<Reader> reader;
    decltype(stamp_of({})) stamp;
    const KnownColumns* known = nullptr;
    /// Set if it is appended as a dataset, and not row by row.
    std::optional<std::string> append_dim;

    [[nodiscard]] std::vector<const Member*> members() const {
      std::vector<const Member*> all(arrays.size());
      std::ranges::transform(arrays, all.begin(), [](const Array& array) { return &array.member; });
      return all;
    }
    [[nodiscard]] const Format& format() const { return inputs.front().format(); }
    [[nodiscard]] std::string describe() const {
      return describe_input(given) + (inputs.size() == 1 ? "" : fmt::format(" and {} more", inputs.size() - 1));
    }
  };
  /// A tensor that arrays go to.
  struct Target {
    const Source* first_source;
    /// What holds all of those arrays.
    DType dtype;
    /// The first of their names for the columns, and where those come from.
    Attributes columns;
    const Source* columns_source = nullptr;
    bool is_new = false;
  };

  void for_each_source(FunctionRef<void(Source&)> step) {
    for (Source& source : sources_) with_context("cannot import " + source.describe(), [&] { step(source); });
  }

  void add(const Path& store, const Path& file) {
    Input input(file, store, options_, Input::Naming::needed);
    const auto is_alike = [&](const Source& source) { return &source.format() == &input.format(); };
    const auto joined = input.format().open_together ? std::ranges::find_if(sources_, is_alike) : sources_.end();
    Source& source = joined != sources_.end() ? *joined : sources_.emplace_back(Source{.given = file});
    source.inputs.push_back(std::move(input));
  }

  [[nodiscard]] std::string stem_name(const Source& source) const {
    return options_.name.value_or(options_.prefix + source.inputs[0].stem());
  }

  const KnownColumns& look_up_columns(const Store& store, const Source& source) {
    const auto matrix = source.format().single_array ? std::optional(stem_name(source)) : std::nullopt;
    const std::string prefix = matrix ? *matrix + (options_.csv.columns ? '/' : '.') : options_.prefix;
    const auto [found, is_new] = known_columns_.try_emplace(prefix);
    if (is_new) found->second = known_columns(store, prefix, options_.csv.columns ? std::nullopt : matrix);
    return found->second;
  }

  [[nodiscard]] std::unique_ptr<Reader> open(const Source& source) const {
    const Format& format = source.format();
    if (source.known != nullptr) return format.open_part(source.inputs[0].path(), options_, *source.known);
    if (format.open_together == nullptr) return format.open(source.inputs[0].path(), options_);
    std::vector<Path> paths;
    paths.reserve(source.inputs.size());
    for (const Input& input : source.inputs) paths.push_back(input.path());
    return format.open_together(paths, options_);
  }

  void plan(Source& source, Choice& choice) {
    const Format& format = source.format();
    source.stamp = stamp_of(source.inputs[0].path());
    auto reader = open(source);
    const Contents& contents = reader->contents();
    const std::string& stem = source.inputs[0].stem();
    source.attrs = contents.attrs;
    source.tables = contents.tables;
    std::vector<std::size_t> chosen = choice.choose(contents, format, stem, source.describe());
    if (!options_.only.empty() && !options_.name && &format == &netcdf_format())
      add_coordinates(contents, chosen, options_.append);
    for (const std::size_t index : chosen) {
      const Member& member = contents.members[index];
      const bool is_suffix = format.single_array || member.follows_stem;
      if (options_.name && !is_suffix && chosen.size() > 1)
        fail<InvalidArgument>("it holds {} arrays, and --name names one; use --prefix", chosen.size());
      const std::string name =
          is_suffix ? stem_name(source) + member.name : options_.name.value_or(options_.prefix + member.name);
      admit(source, source.arrays.emplace_back(Array{index, member, name}), chosen.size() == 1);
    }
    has_attrs_ = has_attrs_ || !contents.attrs.empty();
    if (sources_.size() == 1 && source.inputs.size() == 1) source.reader = std::move(reader);
  }

  void admit(const Source& source, const Array& array, bool is_alone) {
    const Member& member = array.member;
    is_type_used_ = is_type_used_ || asked_type(member, source.format(), options_);
    if (options_.shape && *options_.shape != member.shape && (is_alone || is_numeric(member, source.format()))) {
      fail<InvalidArgument>("'{}' has shape {}, not {}", array.name, to_string(member.shape),
                            to_string(*options_.shape));
    }
    const auto [found, is_first] = targets_.emplace(array.name, Target{&source, member.dtype});
    Target& target = found->second;
    if (is_first) {
      transfer_.names.push_back(array.name);
    } else if (!options_.append) {
      fail<Exists>("'{}' also comes from {}; use --append to join them, or import them separately", array.name,
                   target.first_source->describe());
    }
    if (!is_same_sort(target.dtype, member.dtype)) {
      fail<InvalidType>("its '{}' holds {}, and that of {} holds {}", array.name, to_string(member.dtype),
                        target.first_source->describe(), to_string(target.dtype));
    }
    target.dtype = common_type(target.dtype, member.dtype);
    if (target.columns_source != nullptr) {
      check_same_columns(target.columns, target.columns_source->describe(), member.attrs);
    } else if (options_.append && member.attrs.contains(columns_key)) {
      target.columns = {*member.attrs.find(columns_key)};
      target.columns_source = &source;
    }
    expected_bytes_ += packed_bytes(member);
  }

  [[nodiscard]] std::optional<std::string> append_dim_of(const Transaction& transaction, const Source& source) const {
    const auto members = source.members();
    if (const auto& dim = options_.append_dim) {
      if (std::ranges::none_of(members,
                               [&](const Member* member) { return std::ranges::count(member->dims, *dim) != 0; }))
        fail<NotFound>("it has no dimension '{}'", *dim);
      return dim;
    }
    const auto is_one_row = [&](const Array& array) {
      return transaction.contains(array.name) && transaction.info(array.name).shape.size() > array.member.shape.size();
    };
    if (!options_.append || source.format().is_table || !is_dataset(members) ||
        std::ranges::any_of(source.arrays, is_one_row))
      return std::nullopt;
    return choose_append_dim(members, source.attrs);
  }

  void check_dimensions(const Transaction& transaction) const {
    std::set<std::pair<std::string, std::string>> grown;
    for (const Source& source : sources_) {
      for (const Array& array : source.arrays) {
        if (source.append_dim && !array.is_repeat)
          grown.emplace(array.name.substr(0, std::max(group_of(array.name).size(), options_.prefix.size())),
                        *source.append_dim);
      }
    }
    with_context("cannot append", [&] {
      for (const auto& [group, dim] : grown) check_one_length(transaction, group, dim);
    });
  }

  /// The length of the longest column that a table is appended to, or else 0.
  [[nodiscard]] std::int64_t rows_of_table(const Transaction& transaction, const Source& source) const {
    std::int64_t rows = 0;
    for (const Array& array : source.arrays) {
      if (!options_.append || !source.format().is_table || !transaction.contains(array.name)) continue;
      if (const Shape shape = transaction.info(array.name).shape; !shape.empty()) rows = std::max(rows, shape[0]);
    }
    return rows;
  }

  /// The columns of a table, and the variables of a group that grow, must start at one row.
  static void check_in_step(const Source& source) {
    std::map<std::string_view, const Array*> firsts;
    for (const Array& array : source.arrays) {
      if (source.append_dim ? std::ranges::count(array.member.dims, *source.append_dim) == 0
                            : !source.format().is_table)
        continue;
      const Array& first = *firsts.emplace(source.append_dim ? group_of(array.name) : "", &array).first->second;
      if (first.first_row == array.first_row) continue;
      fail<InvalidArgument>(
          "its rows would start at {} in '{}', and at {} in '{}'; give them one length, or choose with --only",
          first.first_row, first.name, array.first_row, array.name);
    }
  }

  void make_room(const Transaction& transaction, const Source& source, Array& array, std::int64_t table_rows) {
    const Member& member = array.member;
    const bool exists = transaction.contains(array.name);
    if (exists && !options_.append && !options_.overwrite) {
      fail<Exists>("the store already has '{}'; use --overwrite, --append, --name or --prefix", array.name);
    }
    const std::size_t axis =
        source.append_dim ? std::ranges::find(member.dims, *source.append_dim) - member.dims.begin() : 0;
    const bool grows = options_.append && (!source.append_dim || axis < member.dims.size());
    array.place = {};
    array.fitting = {};
    array.is_repeat = exists && options_.append && !grows;
    if (!grows && !array.is_repeat) return create(transaction, source.format(), array, member.shape);
    if (!exists) create(transaction, source.format(), array, no_rows(member.shape, axis));

    const Tensor tensor = transaction.tensor(array.name);
    if (table_rows > 0 && targets_.at(array.name).is_new) pad_with_missing(tensor, table_rows);
    match_tensor(transaction, source, array, tensor);
    const Room room = source.append_dim ? place_along(*source.append_dim, array, tensor) : add_rows(tensor, member);
    array.place = room.place;
    array.first_row = room.start;
  }

  void match_tensor(const Transaction& transaction, const Source& source, Array& array, const Tensor& tensor) const {
    const Member& member = array.member;
    const TensorInfo info = tensor.info();
    check_same_sort(info, member);
    if (const auto asked = asked_type(member, source.format(), options_); asked && asked != info.dtype)
      fail<InvalidType>("'{}' holds {}, not {}", array.name, to_string(info.dtype), to_string(*asked));
    if (!source.append_dim) check_same_axes(info.dims, member);
    if (member.attrs.contains(columns_key))
      check_same_columns(tensor.attrs(), fmt::format("the store's '{}'", array.name), member.attrs);
    if (element_count(outer_shape(info.shape)) == 0) adopt_meaning(tensor, member);

    const Member* coordinate = source.append_dim ? bounded_by(member, source.members()) : nullptr;
    const Attributes given = coordinate != nullptr ? coordinate->attrs : Attributes();
    const bool is_stored = coordinate != nullptr && transaction.contains(options_.prefix + coordinate->name);
    array.fitting.recoding = match_meaning(
        tensor, member, is_stored ? transaction[options_.prefix + coordinate->name].attrs() : given, given);
  }

  static Room place_along(const std::string& dim, Array& array, const Tensor& tensor) {
    const auto cells_of = [](std::vector<std::string> dims, const Shape& shape) {
      dims.resize(outer_shape(shape).size());
      return Axes{std::move(dims), outer_shape(shape)};
    };
    const TensorInfo info = tensor.info();
    const auto [axes, along] = place_variable(array.name, cells_of(info.dims, info.shape),
                                              cells_of(array.member.dims, array.member.shape), {dim});
    if (!std::ranges::is_sorted(axes)) array.fitting.axes = axes;
    return along.empty() ? Room() : extend_axis(tensor, along[0], array.member.shape[axes[along[0]]]);
  }

  static Shape no_rows(Shape shape, std::size_t axis) {
    if (shape.empty()) return {0};
    shape[axis] = 0;
    return shape;
  }

  void create(const Transaction& transaction, const Format& format, const Array& array, const Shape& shape) {
    Target& target = targets_.at(array.name);
    target.is_new = true;
    const DType dtype = asked_type(array.member, format, options_).value_or(target.dtype);
    transaction.create(array.name, options_for_new(array.member, format, options_, dtype, shape));
  }

  void merge_attrs(const Transaction& transaction, const Source& source, Attributes& attrs) {
    AttributeChanges changes;
    for (const auto& [own_key, value] : source.attrs) {
      const std::string key = options_.prefix + own_key;
      const auto known = attrs.find(key);
      if (known != attrs.end() && known->second == value) continue;
      if (known == attrs.end() || options_.overwrite) {
        changes[key] = attrs[key] = value;
      } else if (differing_keys_.insert(key).second) {
        leave_out(options_, source.describe(), own_key,
                  "the store has another value for this metadata; use --overwrite or --prefix");
      }
    }
    if (!changes.empty()) transaction.update_attrs(changes);
  }

  /// What an earlier import left under a table's prefix would pass for one of its columns.
  void check_tables(const Transaction& transaction, const Source& source) const {
    if (source.format().is_table && source.format().single_array && options_.only.empty()) {
      for (const std::string& name : transaction.keys(stem_name(source) + (options_.csv.columns ? '/' : '.'))) {
        if (!targets_.contains(name) && transaction.tensor(name).attr(columns_key))
          leave_out(options_, source.describe(), name, "the file has no such column, so the store's stays as it was");
      }
    }
    for (const std::string& table : source.tables) {
      for (const std::string& name : transaction.keys(options_.prefix + table)) {
        if (targets_.contains(name)) continue;
        fail<Exists>(
            "the store's '{}' is not part of this import, so its rows would not match the new ones; give all of "
            "the run's files, or rename or remove it",
            name);
      }
    }
  }

  std::uint64_t copy(Source& source, const Transaction& transaction, Meter& meter) const {
    auto reader = std::move(source.reader);
    if (source.stamp != stamp_of(source.inputs[0].path())) reader.reset();
    if (!reader) reader = open(source);
    std::uint64_t bytes = 0;
    for (auto first = source.arrays.begin(), end = first; first != source.arrays.end(); first = end) {
      const auto& group = first->member.group;
      end = std::find_if(first + 1, source.arrays.end(), [&](const Array& next) {
        return !group || next.member.group != group || first->fitting.is_needed() || next.fitting.is_needed();
      });
      bytes += copy_together({first, end}, *reader, transaction, meter);
    }
    return bytes;
  }

  /// One array, or those of one group.
  std::uint64_t copy_together(std::span<const Array> arrays, Reader& reader, const Transaction& transaction,
                              Meter& meter) const {
    const auto& members = reader.contents().members;
    const auto identity = [](const Member& m) { return std::tie(m.name, m.dtype, m.shape, m.skip_reason, m.group); };
    std::unique_ptr<Reader> own_reader;  // Only an array that is copied alone has one.
    std::deque<Region> regions;
    std::vector<std::pair<MemberCopy, Tensor>> copies;
    for (const Array& array : arrays) {
      if (array.index >= members.size() || identity(members[array.index]) != identity(array.member)) fail_as_changed();
      const Tensor tensor = transaction.tensor(array.name);
      const Target& target = targets_.at(array.name);
      const bool type_is_ours = target.is_new && !options_.dtype && options_.cast == Cast::checked;
      if (array.fitting.is_needed()) own_reader = fitted(reader, array.index, array.fitting);
      const MemberCopy copy{
          .reader = own_reader ? *own_reader : reader,
          .index = own_reader ? 0 : array.index,
          .region = regions.emplace_back(tensor.info(), array.place),
          .cast = options_.cast,
          .is_fresh = true,
          .is_exact = type_is_ours && !array.fitting.recoding && !holds_all(target.dtype, array.member.dtype)};
      if (!array.is_repeat) copies.emplace_back(copy, tensor);
      if (array.is_repeat && !copy.matches(tensor, meter))
        fail<InvalidArgument>(
            "its '{}' differs from the store's, and does not lie along the dimension that grows; leave it out with "
            "--only, choose another with --append-dim, or import the file with --prefix",
            array.name);
    }
    if (copies.empty()) return 0;
    if (!arrays[0].member.group || own_reader) return copies[0].first.run(copies[0].second, meter);
    const Group& group = reader.contents().groups[*arrays[0].member.group];
    std::uint64_t bytes = 0;
    Region(group.shape)
        .for_each_window(group.sweep, std::max<std::int64_t>(window_bytes / group.bytes, 1), [&](const Box& window) {
          for (const auto& [copy, tensor] : copies) bytes += copy.run_window(tensor, window, meter);
        });
    return bytes;
  }

  ImportOptions options_;
  std::vector<Source> sources_;
  std::map<std::string, Target> targets_;
  /// By the prefix of their tensors.
  std::map<std::string, KnownColumns> known_columns_;
  /// Each is warned of once, however many files there are.
  std::set<std::string> differing_keys_;
  bool has_attrs_ = false;
  bool is_type_used_ = false;
  std::uint64_t expected_bytes_ = 0;
  Transfer transfer_;
};

}  // namespace
}  // namespace formats

Transfer import_files(const Store& store, const std::vector<Path>& files, const ImportOptions& options) {
  return formats::Importer(store.path(), store, files, options).run(store);
}

Transfer import_files(const Path& store, const std::vector<Path>& files, const ImportOptions& options,
                      const OpenOptions& open_options) {
  formats::Importer importer(store, options.append || options.append_dim ? formats::open_if_any(store) : std::nullopt,
                             files, options);
  Transfer transfer;
  formats::change_or_create_store(store, open_options, [&](const Store& opened) { transfer = importer.run(opened); });
  return transfer;
}

Transfer import_file(const Store& store, const Path& file, const ImportOptions& options) {
  return import_files(store, {file}, options);
}

}  // namespace tstore
