#include "tools/formats/transfer/import_room.hpp"

#include "tools/formats/base/columns.hpp"
#include "tools/formats/base/conventions.hpp"
#include "tools/formats/transfer/appending.hpp"
#include "tools/formats/transfer/dataset_rules.hpp"
#include "tools/formats/transfer/meaning.hpp"
#include "tools/formats/transfer/member_copy.hpp"
#include "tools/formats/transfer/new_tensors.hpp"
#include "tools/formats/transfer/table_rows.hpp"

namespace tstore::formats {
namespace {

class RoomMaker {
  using Array = ImportPlan::Array;
  using Source = ImportPlan::Source;
  using Target = ImportPlan::Target;

 public:
  RoomMaker(ImportPlan& plan, const Transaction& transaction)
      : plan_(plan), options_(plan.options), transaction_(transaction) {}

  void run() {
    Attributes attrs = plan_.has_attrs ? transaction_.attrs() : Attributes();
    for (auto& [name, target] : plan_.targets) target.is_new = false;
    plan_.for_each_source([&](Source& source) {
      source.append_dim = append_dim_of(source);
      const std::int64_t table_rows = rows_of_table(source);
      for (Array& array : source.arrays) make_room(source, array, table_rows);
      check_in_step(source);
      merge_attrs(source, attrs);
      check_tables(source);
    });
    check_dimensions();
  }

 private:
  [[nodiscard]] std::optional<std::string> append_dim_of(const Source& source) const {
    const auto members = source.members();
    if (const auto& dim = options_.append_dim) {
      if (std::ranges::none_of(members,
                               [&](const Member* member) { return std::ranges::count(member->dims, *dim) != 0; }))
        fail<NotFound>("it has no dimension '{}'", *dim);
      return dim;
    }
    const auto is_one_row = [&](const Array& array) {
      return transaction_.contains(array.name) &&
             transaction_.info(array.name).shape.size() > array.member.shape.size();
    };
    if (!options_.append || source.format().is_table || !is_dataset(members) ||
        std::ranges::any_of(source.arrays, is_one_row))
      return std::nullopt;
    return choose_append_dim(members, source.attrs);
  }

  void check_dimensions() const {
    std::set<std::pair<std::string, std::string>> grown;
    for (const Source& source : plan_.sources) {
      for (const Array& array : source.arrays) {
        if (source.append_dim && !array.is_repeat)
          grown.emplace(array.name.substr(0, std::max(group_of(array.name).size(), options_.prefix.size())),
                        *source.append_dim);
      }
    }
    with_context("cannot append", [&] {
      for (const auto& [group, dim] : grown) check_one_length(transaction_, group, dim);
    });
  }

  /// The length of the longest column that a table is appended to, or else 0.
  [[nodiscard]] std::int64_t rows_of_table(const Source& source) const {
    std::int64_t rows = 0;
    for (const Array& array : source.arrays) {
      if (!options_.append || !source.format().is_table || !transaction_.contains(array.name)) continue;
      if (const Shape shape = transaction_.info(array.name).shape; !shape.empty()) rows = std::max(rows, shape[0]);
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

  void make_room(const Source& source, Array& array, std::int64_t table_rows) {
    const Member& member = array.member;
    const bool exists = transaction_.contains(array.name);
    if (exists && !options_.append && !options_.overwrite) {
      fail<Exists>("the store already has '{}'; use --overwrite, --append, --name or --prefix", array.name);
    }
    const std::size_t axis =
        source.append_dim ? std::ranges::find(member.dims, *source.append_dim) - member.dims.begin() : 0;
    const bool grows = options_.append && (!source.append_dim || axis < member.dims.size());
    array.place = {};
    array.fitting = {};
    array.is_repeat = exists && options_.append && !grows;
    if (!grows && !array.is_repeat) return create(source.format(), array, member.shape);
    if (!exists) create(source.format(), array, no_rows(member.shape, axis));

    const Tensor tensor = transaction_.tensor(array.name);
    if (table_rows > 0 && plan_.targets.at(array.name).is_new) pad_with_missing(tensor, table_rows);
    const TensorInfo info = tensor.info();
    match_tensor(source, array, tensor, info);
    const Room room =
        source.append_dim ? place_along(*source.append_dim, array, tensor, info) : add_rows(tensor, member);
    array.place = room.place;
    array.first_row = room.start;
  }

  void match_tensor(const Source& source, Array& array, const Tensor& tensor, const TensorInfo& info) const {
    const Member& member = array.member;
    check_same_sort(info, member);
    if (const auto asked = asked_type(member, source.format(), options_); asked && asked != info.dtype)
      fail<InvalidType>("'{}' holds {}, not {}", array.name, to_string(info.dtype), to_string(*asked));
    if (!source.append_dim) check_same_axes(info.dims, member);
    if (member.attrs.contains(columns_key))
      check_same_columns(tensor.attrs(), fmt::format("the store's '{}'", array.name), member.attrs);
    if (element_count(outer_shape(info.shape)) == 0) adopt_meaning(tensor, member);

    const Member* coordinate = source.append_dim ? array.coordinate.get() : nullptr;
    const Attributes given = coordinate != nullptr ? coordinate->attrs : Attributes();
    const bool is_stored = coordinate != nullptr && transaction_.contains(options_.prefix + coordinate->name);
    array.fitting.recoding = match_meaning(
        tensor, info, member, is_stored ? transaction_[options_.prefix + coordinate->name].attrs() : given, given);
  }

  static Room place_along(const std::string& dim, Array& array, const Tensor& tensor, const TensorInfo& info) {
    const auto cells_of = [](std::vector<std::string> dims, const Shape& shape) {
      dims.resize(outer_shape(shape).size());
      return Axes{std::move(dims), outer_shape(shape)};
    };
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

  void create(const Format& format, const Array& array, const Shape& shape) {
    Target& target = plan_.targets.at(array.name);
    target.is_new = true;
    const DType dtype = asked_type(array.member, format, options_).value_or(target.dtype);
    transaction_.create(array.name, options_for_new(array.member, format, options_, dtype, shape));
  }

  void merge_attrs(const Source& source, Attributes& attrs) {
    AttributeChanges changes;
    for (const auto& [own_key, value] : source.attrs) {
      const std::string key = options_.prefix + own_key;
      const auto known = attrs.find(key);
      if (known != attrs.end() && known->second == value) continue;
      if (known == attrs.end() || options_.overwrite) {
        changes[key] = attrs[key] = value;
      } else if (plan_.differing_keys.insert(key).second) {
        leave_out(options_, source.describe(), own_key,
                  "the store has another value for this metadata; use --overwrite or --prefix");
      }
    }
    if (!changes.empty()) transaction_.update_attrs(changes);
  }

  /// What an earlier import left under a table's prefix would pass for one of its columns.
  void check_tables(const Source& source) const {
    if (source.format().is_table && source.format().single_array && options_.only.empty()) {
      for (const std::string& name : transaction_.keys(plan_.stem_name(source) + (options_.csv.columns ? '/' : '.'))) {
        if (!plan_.targets.contains(name) && transaction_.tensor(name).attr(columns_key))
          leave_out(options_, source.describe(), name, "the file has no such column, so the store's stays as it was");
      }
    }
    for (const std::string& table : source.tables) {
      for (const std::string& name : transaction_.keys(options_.prefix + table)) {
        if (plan_.targets.contains(name)) continue;
        fail<Exists>(
            "the store's '{}' is not part of this import, so its rows would not match the new ones; give all of "
            "the run's files, or rename or remove it",
            name);
      }
    }
  }

  ImportPlan& plan_;
  const ImportOptions& options_;
  const Transaction& transaction_;
};

}  // namespace

void make_room_for(ImportPlan& plan, const Transaction& transaction) { RoomMaker(plan, transaction).run(); }

}  // namespace tstore::formats
