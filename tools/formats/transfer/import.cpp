// From files into a store. Every header, name and shape is checked before any element is copied.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "tools/formats/base/columns.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/transfer/choice.hpp"
#include "tools/formats/transfer/conversion.hpp"
#include "tools/formats/transfer/input.hpp"
#include "tools/formats/transfer/meaning.hpp"
#include "tools/formats/transfer/member_copy.hpp"
#include "tools/formats/transfer/new_tensors.hpp"
#include "tools/formats/transfer/registry.hpp"
#include "tools/formats/transfer/table_rows.hpp"

namespace tstore {
namespace formats {
namespace {

Shape row_shape(const Shape& shape) { return Shape(std::span(shape).subspan(1)); }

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

/// Waits for the transaction's turn to append, and tells where its rows start.
std::int64_t append_nothing(const Tensor& tensor, const Shape& no_rows) {
  if (!tensor.is_ragged()) return tensor.append(View::allocate(tensor.dtype(), no_rows));
  return Ragged(tensor).append(RaggedBuilder(tensor.dtype(), inner_shape(no_rows)).finish(outer_shape(no_rows)));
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
    if (options.append && options.overwrite) fail<InvalidArgument>("an import cannot both append and overwrite");
    if (options.name && !options.prefix.empty()) fail<InvalidArgument>("an import takes a name or a prefix, not both");
    if (std::ranges::count_if(files, is_standard_stream) > 1) fail<InvalidArgument>("'-' can be read only once");
    for (const Path& file : files) with_context("cannot import " + describe_input(file), [&] { add(store, file); });
    Choice choice(options);
    for_each_source([&](Source& source) {
      if (existing && options.append && source.format().open_part != nullptr)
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
        const std::set<std::string> fixed = fixed_axes(transaction, source);
        const std::int64_t table_rows = rows_of_table(transaction, source);
        for (Array& array : source.arrays) make_room(transaction, source.format(), array, fixed, table_rows);
        check_in_step(source);
        merge_attrs(transaction, source, attrs);
        check_tables(transaction, source);
      });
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
    const std::vector<std::size_t> chosen = choice.choose(contents, format, stem, source.describe());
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

  /// The named axes that an append does not extend in some array of a file, and so must not extend in any.
  [[nodiscard]] std::set<std::string> fixed_axes(const Transaction& transaction, const Source& source) const {
    std::set<std::string> fixed;
    for (const Array& array : source.arrays) {
      const std::vector<std::string>& dims = array.member.dims;
      if (!options_.append || dims.empty()) continue;
      const bool is_one_row =
          transaction.contains(array.name) && transaction.info(array.name).shape.size() > dims.size();
      std::copy_if(dims.begin() + (is_one_row ? 0 : 1), dims.end(), std::inserter(fixed, fixed.end()),
                   [&](const std::string& dim) { return !dim.empty() && (is_one_row || dim != dims.front()); });
    }
    return fixed;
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

  static void check_in_step(const Source& source) {
    const auto odd = std::ranges::adjacent_find(source.arrays, std::not_equal_to(), &Array::first_row);
    if (!source.format().is_table || odd == source.arrays.end()) return;
    fail<InvalidArgument>(
        "its rows would start at {} in '{}', and at {} in '{}'; give them one length, or choose columns with --only",
        odd[0].first_row, odd[0].name, odd[1].first_row, odd[1].name);
  }

  void make_room(const Transaction& transaction, const Format& format, Array& array,
                 const std::set<std::string>& fixed_axes, std::int64_t table_rows) {
    const Member& member = array.member;
    const bool exists = transaction.contains(array.name);
    if (exists && !options_.append && !options_.overwrite) {
      fail<Exists>("the store already has '{}'; use --overwrite, --append, --name or --prefix", array.name);
    }
    const bool is_fixed = !member.dims.empty() && fixed_axes.contains(member.dims.front());
    array.place = {};
    array.is_repeat = false;
    if (!options_.append || (is_fixed && !exists)) return create(transaction, format, array, member.shape);
    if (!exists) create(transaction, format, array, no_rows(member.shape));

    const Tensor tensor = transaction.tensor(array.name);
    if (table_rows > 0 && targets_.at(array.name).is_new) pad_with_missing(tensor, table_rows);
    const TensorInfo info = tensor.info();
    check_same_sort(info, member);
    if (const auto asked = asked_type(member, format, options_); asked && asked != info.dtype)
      fail<InvalidType>("'{}' holds {}, not {}", array.name, to_string(info.dtype), to_string(*asked));
    check_same_axes(info.dims, member);
    array.is_repeat = is_fixed && info.shape.size() == member.shape.size();
    if (array.is_repeat && info.shape != member.shape) fail_as_other_values(array);
    if (element_count(outer_shape(info.shape)) == 0) adopt_meaning(tensor, member);
    check_same_meaning(tensor, member);
    if (!array.is_repeat) array.place = add_rows(tensor, array);
  }

  [[noreturn]] static void fail_as_other_values(const Array& array) {
    fail<InvalidArgument>(
        "its '{}' differs from the store's, and an append cannot extend the axis '{}'; import the file with --prefix",
        array.name, array.member.dims.front());
  }

  static Shape no_rows(Shape shape) {
    if (shape.empty()) return {0};
    shape[0] = 0;
    return shape;
  }

  void create(const Transaction& transaction, const Format& format, const Array& array, const Shape& shape) {
    Target& target = targets_.at(array.name);
    target.is_new = true;
    const DType dtype = asked_type(array.member, format, options_).value_or(target.dtype);
    transaction.create(array.name, options_for_new(array.member, format, options_, dtype, shape));
  }

  [[nodiscard]] static Selection add_rows(const Tensor& tensor, Array& array) {
    Shape shape = tensor.shape();
    const Shape& added = array.member.shape;
    if (shape.empty()) fail<InvalidArgument>("'{}' has no axis to append along", array.name);
    const bool is_one_row = added == row_shape(shape);
    if (!is_one_row && (added.empty() || row_shape(added) != row_shape(shape))) {
      fail<InvalidArgument>("rows of '{}' have shape {}, but the file has shape {}; use --name to import it separately",
                            array.name, to_string(row_shape(shape)), to_string(added));
    }
    if (array.member.attrs.contains(columns_key)) {
      check_same_columns(tensor.attrs(), fmt::format("the store's '{}'", array.name), array.member.attrs);
    }
    const std::int64_t first = array.first_row = append_nothing(tensor, no_rows(shape));
    if (__builtin_add_overflow(first, is_one_row ? 1 : added[0], &shape[0])) {
      fail<InvalidArgument>("the number of rows of '{}' would overflow 64 bits", array.name);
    }
    tensor.resize(shape);
    return {is_one_row ? Index(first) : Index(Slice{first, shape[0]})};
  }

  void merge_attrs(const Transaction& transaction, const Source& source, Attributes& attrs) const {
    AttributeChanges changes;
    for (const auto& [own_key, value] : source.attrs) {
      const std::string key = options_.prefix + own_key;
      const auto known = attrs.find(key);
      if (known != attrs.end() && known->second == value) continue;
      if (known == attrs.end() || options_.overwrite) {
        changes[key] = attrs[key] = value;
      } else {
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
      end = std::find_if(first + 1, source.arrays.end(),
                         [&](const Array& next) { return !group || next.member.group != group; });
      bytes += copy_together({first, end}, *reader, transaction, meter);
    }
    return bytes;
  }

  /// One array, or those of one group.
  std::uint64_t copy_together(std::span<const Array> arrays, Reader& reader, const Transaction& transaction,
                              Meter& meter) const {
    const auto& members = reader.contents().members;
    const auto identity = [](const Member& m) { return std::tie(m.name, m.dtype, m.shape, m.skip_reason, m.group); };
    std::deque<Region> regions;
    std::vector<std::pair<MemberCopy, Tensor>> copies;
    for (const Array& array : arrays) {
      if (array.index >= members.size() || identity(members[array.index]) != identity(array.member)) fail_as_changed();
      const Tensor tensor = transaction.tensor(array.name);
      const Target& target = targets_.at(array.name);
      const bool type_is_ours = target.is_new && !options_.dtype && options_.cast == Cast::checked;
      const MemberCopy copy{.reader = reader,
                            .index = array.index,
                            .region = regions.emplace_back(tensor.info(), array.place),
                            .cast = options_.cast,
                            .is_fresh = true,
                            .is_exact = type_is_ours && !holds_all(target.dtype, array.member.dtype)};
      if (!array.is_repeat) copies.emplace_back(copy, tensor);
      if (array.is_repeat && !copy.matches(tensor, meter)) fail_as_other_values(array);
    }
    if (copies.empty()) return 0;
    if (!arrays[0].member.group) return copies[0].first.run(copies[0].second, meter);
    const Group& group = reader.contents().groups[*arrays[0].member.group];
    std::uint64_t bytes = 0;
    Region(group.shape)
        .for_each_window(group.sweep, std::max<std::int64_t>(window_bytes / group.bytes, 1), [&](const Box& window) {
          for (const auto& [copy, tensor] : copies) bytes += copy.run_window(tensor, window, meter);
        });
    return bytes;
  }

  const ImportOptions& options_;
  std::vector<Source> sources_;
  std::map<std::string, Target> targets_;
  /// By the prefix of their tensors.
  std::map<std::string, KnownColumns> known_columns_;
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
  formats::Importer importer(store, options.append ? formats::open_if_any(store) : std::nullopt, files, options);
  Transfer transfer;
  formats::change_or_create_store(store, open_options, [&](const Store& opened) { transfer = importer.run(opened); });
  return transfer;
}

Transfer import_file(const Store& store, const Path& file, const ImportOptions& options) {
  return import_files(store, {file}, options);
}

}  // namespace tstore
