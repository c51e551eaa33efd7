// From files into a store. Every header, name and shape is checked before any element is copied.
#include <algorithm>
#include <map>

#include "buffers/copy.hpp"
#include "tools/formats/packed.hpp"
#include "tools/formats/staging.hpp"
#include "tools/formats/transfer.hpp"

namespace tstore {
namespace formats {
namespace {

std::string describe(const std::vector<Path>& files) {
  const std::string first = fmt::format("'{}'", files.front().native());
  return files.size() == 1 ? first : fmt::format("{} and {} more", first, files.size() - 1);
}

void with_files_in_errors(const std::vector<Path>& files, FunctionRef<void()> step) {
  with_context("cannot import " + describe(files), step);
}

/// Reads a member, broadcast to a region, by the region's windows. `visit` gets each with the selection it belongs in.
void read_windows(Reader& reader, std::size_t index, const Region& region,
                  FunctionRef<void(const Selection&, const View&, std::int64_t count)> visit) {
  const Member& member = reader.contents().members[index];
  const auto limit = window_bytes / static_cast<std::int64_t>(item_size(member.dtype));
  region.for_each_window(member.sweep, limit, [&](const Box& window) {
    Box box{Shape::filled(member.shape.size(), 0), member.shape};
    for (std::size_t axis = 0; axis < member.shape.size(); ++axis) {
      if (member.shape[axis] == 1) continue;
      box.origin[axis] = window.origin[axis + window.shape.size() - member.shape.size()];
      box.shape[axis] = window.shape[axis + window.shape.size() - member.shape.size()];
    }
    visit(region.select(window), reader.read(index, box), element_count(window.shape));
  });
}

void copy_member(Reader& reader, std::size_t index, const Tensor& tensor, const Region& region, Cast cast,
                 Meter& meter) {
  read_windows(reader, index, region, [&](const Selection& selection, const View& elements, std::int64_t count) {
    tensor.write(selection, elements, cast);
    meter.add(count * item_size(elements.dtype()));
  });
}

Shape row_shape(const Shape& shape) { return Shape(std::span(shape).subspan(1)); }

/// One import. Files are opened once to plan and once to copy, since there may be more of them than descriptors.
class Importer {
 public:
  Importer(const std::vector<Path>& files, const ImportOptions& options) : options_(options) {
    if (options.append && options.overwrite) fail<InvalidArgument>("an import cannot both append and overwrite");
    if (options.name && !options.prefix.empty()) fail<InvalidArgument>("an import takes a name or a prefix, not both");
    for (const Path& file : files) with_files_in_errors({file}, [&] { add(file); });
    for (Input& input : inputs_) with_files_in_errors(input.files, [&] { plan(input); });
  }

  Transfer run(const Store& store) {
    store.retry([&](const Transaction& transaction) {
      Attributes attrs = has_attrs_ ? transaction.attrs() : Attributes();
      for (Input& input : inputs_) {
        with_files_in_errors(input.files, [&] {
          for (Array& array : input.arrays) array.place = make_room(transaction, array);
          merge_attrs(transaction, input, attrs);
          check_tables(transaction, input);
        });
      }
      Meter meter(options_.progress, transfer_.bytes);
      for (const Input& input : inputs_) with_files_in_errors(input.files, [&] { copy(input, transaction, meter); });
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
  };
  /// One file, or all those of a format that opens them together.
  struct Input {
    std::vector<Path> files;
    const Format* format;
    Attributes attrs;
    std::vector<std::string> tables;
    std::vector<Array> arrays;
  };

  void add(const Path& file) {
    const Format& format = format_to_read(file, options_.format);
    const auto joined = format.open_together ? std::ranges::find(inputs_, &format, &Input::format) : inputs_.end();
    if (joined == inputs_.end()) {
      inputs_.push_back({{file}, &format});
    } else {
      joined->files.push_back(file);
    }
  }

  [[nodiscard]] std::unique_ptr<Reader> open(const Input& input) const {
    const Format& format = *input.format;
    return format.open_together ? format.open_together(input.files, options_) : format.open(input.files[0], options_);
  }

  void plan(Input& input) {
    const Format& format = *input.format;
    const auto reader = open(input);
    const auto& [members, attrs, tables, left_out] = reader->contents();
    for (const auto& [name, reason] : left_out) leave_out(input, name, reason);
    input.attrs = attrs;
    input.tables = tables;
    for (std::size_t index = 0; index < members.size(); ++index) {
      const Member& member = members[index];
      if (!member.skip_reason) {
        const std::string own_name = format.single_array ? input.files[0].stem().native() : member.name;
        input.arrays.push_back({index, member, options_.name.value_or(options_.prefix + own_name)});
      } else if (format.single_array) {
        throw Unsupported(*member.skip_reason);
      } else {
        leave_out(input, member.name, *member.skip_reason);
      }
    }
    if (input.arrays.empty()) fail<Unsupported>("it holds no array of numbers that tstore can store");
    if (options_.name && input.arrays.size() > 1) {
      fail<InvalidArgument>("it holds {} arrays, and --name names one; use --prefix", input.arrays.size());
    }
    for (const Array& array : input.arrays) admit(input.files[0], array);
    has_attrs_ = has_attrs_ || !attrs.empty();
  }

  void admit(const Path& file, const Array& array) {
    if (options_.shape && *options_.shape != array.member.shape) {
      fail<InvalidArgument>("'{}' has shape {}, not {}", array.name, to_string(array.member.shape),
                            to_string(*options_.shape));
    }
    const auto [first, is_new] = first_file_.emplace(array.name, file.native());
    if (is_new) {
      transfer_.names.push_back(array.name);
    } else if (!options_.append) {
      fail<Exists>("'{}' also comes from '{}'; use --append to join them, or import them separately", array.name,
                   first->second);
    }
    transfer_.bytes += packed_bytes(array.member);
  }

  void leave_out(const Input& input, std::string_view name, std::string_view reason) const {
    if (options_.strict) fail<Unsupported>("'{}' would be skipped: {}", name, reason);
    if (options_.warn) options_.warn(fmt::format("skipped '{}' in {}: {}", name, describe(input.files), reason));
  }

  [[nodiscard]] Selection make_room(const Transaction& transaction, const Array& array) const {
    const bool exists = transaction.contains(array.name);
    if (exists && !options_.append && !options_.overwrite) {
      fail<Exists>("the store already has '{}'; use --overwrite, --append, --name or --prefix", array.name);
    }
    if (!options_.append) {
      create(transaction, array, array.member.shape);
      return {};
    }
    if (!exists) create(transaction, array, no_rows(array.member.shape));
    return add_rows(transaction.tensor(array.name), array);
  }

  static Shape no_rows(Shape shape) {
    if (shape.empty()) return {0};
    shape[0] = 0;
    return shape;
  }

  void create(const Transaction& transaction, const Array& array, const Shape& shape) const {
    const DType dtype = options_.dtype.value_or(array.member.dtype);
    std::optional<View> fill_value;
    if (array.member.fill_value) fill_value = array.member.fill_value->copy(dtype, options_.cast);
    transaction.create(array.name, {.shape = shape,
                                    .dtype = dtype,
                                    .storage = options_.storage,
                                    .chunks = options_.chunks,
                                    .codec = options_.codec,
                                    .fill_value = fill_value,
                                    .dims = array.member.dims,
                                    .attrs = array.member.attrs,
                                    .constant = options_.constant,
                                    .overwrite = options_.overwrite});
  }

  [[nodiscard]] Selection add_rows(const Tensor& tensor, const Array& array) const {
    const DType dtype = tensor.dtype();
    Shape shape = tensor.shape();
    const Shape& added = array.member.shape;
    if (shape.empty()) fail<InvalidArgument>("'{}' has no axis to append along", array.name);
    if (options_.dtype && options_.dtype != dtype) {
      fail<InvalidType>("'{}' holds {}, not {}", array.name, to_string(dtype), to_string(*options_.dtype));
    }
    const bool is_one_row = added == row_shape(shape);
    if (!is_one_row && (added.empty() || row_shape(added) != row_shape(shape))) {
      fail<InvalidArgument>("rows of '{}' have shape {}, but the file has shape {}; use --name to import it separately",
                            array.name, to_string(row_shape(shape)), to_string(added));
    }
    // Appending nothing waits for this transaction's turn, and tells where its rows start.
    const std::int64_t first = tensor.append(View::allocate(dtype, no_rows(shape)));
    if (__builtin_add_overflow(first, is_one_row ? 1 : added[0], &shape[0])) {
      fail<InvalidArgument>("the number of rows of '{}' would overflow 64 bits", array.name);
    }
    tensor.resize(shape);
    return {is_one_row ? Index(first) : Index(Slice{first, shape[0]})};
  }

  void merge_attrs(const Transaction& transaction, const Input& input, Attributes& attrs) const {
    AttributeChanges changes;
    for (const auto& [own_key, value] : input.attrs) {
      const std::string key = options_.prefix + own_key;
      const auto known = attrs.find(key);
      if (known != attrs.end() && known->second == value) continue;
      if (known == attrs.end() || options_.overwrite) {
        changes[key] = attrs[key] = value;
      } else {
        leave_out(input, own_key, "the store has another value for this metadata; use --overwrite or --prefix");
      }
    }
    if (!changes.empty()) transaction.update_attrs(changes);
  }

  /// What an earlier import left under a table's prefix would pass for one of its columns.
  void check_tables(const Transaction& transaction, const Input& input) const {
    for (const std::string& table : input.tables) {
      for (const std::string& name : transaction.keys(options_.prefix + table)) {
        if (first_file_.contains(name)) continue;
        const std::string warning =
            fmt::format("the store's '{}' is not part of this import, so its rows may not match the new ones", name);
        if (options_.strict) throw Unsupported(warning);
        if (options_.warn) options_.warn(warning);
      }
    }
  }

  void copy(const Input& input, const Transaction& transaction, Meter& meter) const {
    const auto reader = open(input);
    const auto& members = reader->contents().members;
    const auto identity = [](const Member& m) { return std::tie(m.name, m.dtype, m.shape, m.skip_reason); };
    for (const Array& array : input.arrays) {
      if (array.index >= members.size() || identity(members[array.index]) != identity(array.member)) {
        fail<DamagedFile>("the file changed while it was being read");
      }
      const Tensor tensor = transaction.tensor(array.name);
      copy_member(*reader, array.index, tensor, Region(tensor.info(), array.place), options_.cast, meter);
    }
  }

  const ImportOptions& options_;
  std::vector<Input> inputs_;
  std::map<std::string, std::string> first_file_;
  bool has_attrs_ = false;
  Transfer transfer_;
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

}  // namespace

void assign_file(const Store& store, const std::string& name, const Selection& selection, const Path& file,
                 const ImportOptions& options) {
  const auto assign = [&](const Tensor& tensor) {
    const TensorInfo info = tensor.info();
    const Region region(info, selection);
    with_files_in_errors({file}, [&] {
      const auto reader = format_to_read(file, options.format).open(file, options);
      const std::size_t index = member_to_assign(reader->contents().members, name);
      const Member& member = reader->contents().members[index];
      check_broadcast(member.shape, region.shape());
      Meter meter(options.progress, byte_count(region.shape(), item_size(member.dtype)));
      if (changes_in_place(info) && options.cast == Cast::checked && member.dtype != info.dtype) {
        read_windows(*reader, index, region, [&](const Selection&, const View& elements, std::int64_t) {
          check_cast(elements, info.dtype);
          meter.add(0);
        });
      }
      copy_member(*reader, index, tensor, region, options.cast, meter);
    });
  };
  if (changes_in_place(store.info(name))) {
    const Tensor tensor = store.tensor(name);
    assign(tensor);
    tensor.flush();
  } else {
    store.retry([&](const Transaction& transaction) { assign(transaction.tensor(name)); });
  }
}

}  // namespace formats

Transfer import_files(const Store& store, const std::vector<Path>& files, const ImportOptions& options) {
  return formats::Importer(files, options).run(store);
}

Transfer import_files(const Path& store, const std::vector<Path>& files, const ImportOptions& options,
                      const OpenOptions& open_options) {
  formats::Importer importer(files, options);
  Transfer transfer;
  formats::change_or_create_store(store, open_options, [&](const Store& opened) { transfer = importer.run(opened); });
  return transfer;
}

Transfer import_file(const Store& store, const Path& file, const ImportOptions& options) {
  return import_files(store, {file}, options);
}

}  // namespace tstore
