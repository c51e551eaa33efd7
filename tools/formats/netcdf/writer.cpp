#include <numeric>

#include <tstore/time.hpp>

#include "mmap/base/text.hpp"
#include "tools/formats/base/conventions.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/netcdf/attributes.hpp"
#include "tools/formats/netcdf/format.hpp"
#include "tools/formats/netcdf/reserve.hpp"
#include "tools/formats/netcdf/types.hpp"

namespace tstore::formats::netcdf {
namespace {

constexpr std::uint64_t cell_overhead_bytes = 48;

/// Generously.
std::uint64_t metadata_bytes(const Contents& contents) {
  constexpr std::uint64_t per_object = 32 << 10;
  const auto size_of = [](const Attributes& attrs) {
    std::uint64_t bytes = per_object;
    for (const auto& [key, json] : attrs) bytes += 8 * (key.size() + json.size() + cell_overhead_bytes);
    return bytes;
  };
  std::uint64_t bytes = size_of(contents.attrs);
  for (const Member& member : contents.members) bytes += size_of(member.attrs);
  return bytes;
}

std::optional<std::string_view> cf_unit(DType time) {
  constexpr std::array<std::string_view, 7> names{"days",         "hours",        "minutes",    "seconds",
                                                  "milliseconds", "microseconds", "nanoseconds"};
  const TimeUnit unit = unit_of(time);
  if (unit < TimeUnit::days || unit > TimeUnit::nanoseconds) return std::nullopt;
  return names[static_cast<int>(unit) - static_cast<int>(TimeUnit::days)];
}

/// Bools and times are integers, with the attributes by which xarray knows them again.
Attributes attributes_for(const Member& member) {
  Attributes attrs = member.attrs;
  attrs.erase(char_dim_key);
  const auto set = [&](const char* key, const AttributeValue& value) { attrs[key] = value.json(); };
  if (member.dtype == DType::boolean) set("dtype", "bool");
  if (!is_time(member.dtype)) return attrs;
  const std::string unit(cf_unit(member.dtype).value_or(""));
  const bool is_date = kind_of(member.dtype) == DTypeKind::datetime;
  set("units", is_date ? unit + " since 1970-01-01" : unit);
  set(fill_key, not_a_time);
  is_date ? set("calendar", "proleptic_gregorian")
          : set("dtype", std::string(to_string(std::max(member.dtype, timedelta64(TimeUnit::seconds)))));
  return attrs;
}

DType stored_type(DType dtype) { return dtype == DType::boolean ? DType::int8 : is_time(dtype) ? DType::int64 : dtype; }

std::string char_dim_of(const Member& member) {
  const std::string named = text_in(member.attrs, char_dim_key);
  return named.empty() ? fmt::format("string{}", member.cell_bytes) : named;
}

int deflate_level(const std::optional<std::string>& codec) {
  if (!codec || codec == "gzip") return 1;
  if (codec == "none") return 0;
  if (codec->size() == 6 && codec->starts_with("gzip:") && codec->back() >= '1' && codec->back() <= '9')
    return codec->back() - '0';
  fail<InvalidArgument>("NetCDF's codecs are gzip, gzip:1 to gzip:9 and none, and not {}", quote(*codec));
}

class VariableWriter final : public Writer {
 public:
  VariableWriter(const Path& path, const Contents& contents)
      : contents_(contents), level_(deflate_level(contents.layout.codec)), variables_(contents.members.size()) {
    with_library([&] {
      groups_.emplace("", file_.emplace(path, OpenFile::Mode::create).root());
      reserve_.emplace(path, metadata_bytes(contents)).make_room(0);
      std::vector<std::size_t> order(variables_.size());
      std::iota(order.begin(), order.end(), 0);
      // Inner groups see the dimensions of outer ones.
      std::ranges::stable_sort(order, {},
                               [&](std::size_t i) { return std::ranges::count(contents.members[i].name, '/'); });
      for (const Member& member : contents.members) {
        if (member.fields.empty()) continue;
        std::int64_t& width = widths_[char_dim_of(member)];
        width = std::max(width, member.cell_bytes);
      }
      for (const std::size_t i : order)
        with_context(quote(contents.members[i].name), [&] { define(contents.members[i], variables_[i]); });
      for (const auto& [key, json] : contents.attrs) add_group_attribute(key, json);
      check_status(TSTORE_NC(enddef)(file_->root()));
    });
  }

  [[nodiscard]] Sweep sweep(std::size_t member) const override { return {.block = variables_[member].chunks}; }
  [[nodiscard]] bool implies_fill(std::size_t member) const override { return variables_[member].implies_fill; }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> left_out() const override { return left_out_; }

  void write(std::size_t member, const Box& box, const View& elements) override {
    put(member, box, elements.data(), padded_bytes(member, box));
  }

  void write_cells(std::size_t member, const Box& box, const RaggedArray& cells) override {
    // The first write fills all of a contiguous variable with references.
    const std::uint64_t heap_bytes =
        2 * cells.values.nbytes() +
        cell_overhead_bytes * (cells.size() + (std::exchange(last_member_, member) == member
                                                   ? 0
                                                   : element_count(outer_shape(contents_.members[member].shape))));
    if (contents_.members[member].dtype != DType::text) {
      std::vector<nc_vlen_t> lists(cells.size());
      for (std::int64_t i = 0; i < cells.size(); ++i)
        lists[i] = {static_cast<std::size_t>(cells.row(i).size()), const_cast<std::byte*>(cells.row(i).data())};
      return put(member, box, lists.data(), heap_bytes);
    }
    put(member, box, CStrings(cells, box, "NetCDF", "choose another format").data(), heap_bytes);
  }

  void finish() override {
    with_library([&] { file_->close(); });
    reserve_->finish();
  }

 private:
  struct Defined {
    Owner owner{-1};
    /// None if it is contiguous.
    Shape chunks;
    bool implies_fill = false;
  };
  struct Axis {
    int id;
    std::int64_t length;
    bool is_unlimited;
    std::string first_user;
  };

  static void with_library(FunctionRef<void()> step) try {
    const LibraryScope scope;
    step();
  } catch (const DamagedFile& error) {
    fail<IoError>("libnetcdf could not write it: {}", std::string_view(error.what()));
  }

  static void check_name(int status, const std::string& name) {
    if (status == NC_EBADNAME || status == NC_EMAXNAME || status == NC_ENAMEINUSE)
      fail<Unsupported>("NetCDF cannot hold the name {} ({}); rename it", quote(name), TSTORE_NC(strerror)(status));
    check_status(status);
  }

  int group_id(std::string_view group) {
    if (const auto found = groups_.find(group); found != groups_.end()) return found->second;
    const std::string_view path = group.substr(0, group.size() - 1);
    const std::string name(last_part(path));
    int id = 0;
    check_name(TSTORE_NC(def_grp)(group_id(group_of(path)), name.c_str(), &id), name);
    return groups_[std::string(group)] = id;
  }

  const Axis& axis_for(const Member& member, const std::string& dim, std::int64_t length) {
    const std::string_view own = group_of(member.name);
    for (const std::string& group : groups_around(member.name)) {
      const auto found = axes_.find(group + dim);
      if (found == axes_.end()) continue;
      if (found->second.length == length) return found->second;
      if (group == own)
        fail<InvalidArgument>("its dimension {} has length {}, but {} in {}; export them separately", quote(dim),
                              length, found->second.length, quote(found->second.first_user));
      break;
    }
    Axis axis{0, length, length == 0 || unlimited_dims(contents_.attrs, own).contains(dim), member.name};
    check_name(TSTORE_NC(def_dim)(group_id(own), dim.c_str(), axis.is_unlimited ? NC_UNLIMITED : length, &axis.id),
               dim);
    return axes_.emplace(std::string(own) + dim, std::move(axis)).first->second;
  }

  nc_type type_of(const Member& member) {
    if (!member.fields.empty()) return NC_CHAR;
    if (member.dtype == DType::text) return NC_STRING;
    const nc_type type = type_for(stored_type(member.dtype)).value_or(NC_NAT);
    if (!member.is_ragged()) return type;
    if (!inner_shape(member.shape).empty() || stored_type(member.dtype) != member.dtype)
      throw InvalidType("NetCDF has lists only of single numbers; use Parquet or Arrow");
    const auto [found, is_new] = list_types_.try_emplace(type);
    if (is_new)
      check_status(TSTORE_NC(def_vlen)(file_->root(), fmt::format("{}_list", to_string(member.dtype)).c_str(), type,
                                       &found->second));
    return found->second;
  }

  void define(const Member& member, Defined& defined) {
    const std::string name(last_part(member.name));
    const Shape shape = outer_shape(member.shape);
    std::vector<int> ids;
    bool grows = false;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const bool is_named = i < member.dims.size() && !member.dims[i].empty();
      const Axis& axis = axis_for(member, is_named ? member.dims[i] : fmt::format("{}_dim_{}", name, i), shape[i]);
      ids.push_back(axis.id);
      grows = grows || axis.is_unlimited;
    }
    if (!member.fields.empty())
      ids.push_back(axis_for(member, char_dim_of(member), widths_.at(char_dim_of(member))).id);
    auto& [group, id] = defined.owner;
    group = group_id(group_of(member.name));
    check_name(TSTORE_NC(def_var)(group, name.c_str(), type_of(member), static_cast<int>(ids.size()), ids.data(), &id),
               name);
    if (!shape.empty() && !member.is_ragged()) define_chunks(member, defined);

    Attributes attrs = attributes_for(member);
    if (auto mark = attrs.extract(fill_key))
      defined.implies_fill = add_fill(member, defined.owner, AttributeValue::of_json(mark.mapped())) && !grows;
    for (const auto& [key, json] : attrs) add_attribute(defined.owner, member.name, key, json);
  }

  void define_chunks(const Member& member, Defined& defined) const {
    const auto [group, id] = defined.owner;
    defined.chunks = contents_.layout.chunks_for(member.shape).value_or(member.chunks);
    for (std::size_t i = 0; i < defined.chunks.size(); ++i)
      defined.chunks[i] = std::clamp<std::int64_t>(member.shape[i], 1, defined.chunks[i]);
    check_status(
        TSTORE_NC(def_var_chunking)(group, id, NC_CHUNKED, sizes_of(defined.chunks, member.cell_bytes).data()));
    if (level_ > 0) check_status(TSTORE_NC(def_var_deflate)(group, id, 1, 1, level_));
    // Chunks come whole, so no cache is needed. A size of 0 would mean the default.
    check_status(TSTORE_NC(set_var_chunk_cache)(group, id, 1, 1, 1));
  }

  /// It must have the variable's type. Returns whether it is the tensor's fill value too.
  bool add_fill(const Member& member, Owner owner, const AttributeValue& mark) {
    std::optional<View> element = mark.elements();
    if (!member.fields.empty() && mark.bytes() && mark.bytes()->size() <= 1) {
      check_status(TSTORE_NC(put_att)(owner.group, owner.variable, fill_key, NC_CHAR, 1, mark.bytes()->c_str()));
      return false;
    }
    try {
      if (!element || element->size() != 1 || member.is_ragged() || !member.fields.empty())
        throw InvalidType("it is not one value of the variable's type");
      element = element->copy(stored_type(member.dtype));
    } catch (const Error& error) {
      left_out_.emplace_back(member.name + '@' + fill_key, error.what());
      return false;
    }
    add_attribute(owner, member.name, fill_key, AttributeValue(*element).json());
    return std::memcmp(element->data(), fill_value_of(member).data(), element->nbytes()) == 0;
  }

  void add_group_attribute(const std::string& key, const std::string& json) {
    const std::string_view group = group_of(key);
    if (const std::string own(last_part(key)); own.empty()) {
      left_out_.emplace_back(key, "the name of a NetCDF attribute cannot end with a slash");
    } else if (own != unlimited_key) {
      add_attribute({group_id(group)}, std::string(group), own, json);
    }
  }

  void add_attribute(Owner owner, const std::string& owner_name, const std::string& key, const std::string& json) {
    if (auto reason = write_attribute(owner, key, AttributeValue::of_json(json)))
      left_out_.emplace_back(escape_unprintable(owner_name + '@' + key), std::move(*reason));
  }

  /// A chunk at the edge is stored whole.
  [[nodiscard]] std::uint64_t padded_bytes(std::size_t member, const Box& box) const {
    const Shape& chunks = variables_[member].chunks;
    Shape counts = box.shape;
    for (std::size_t axis = 0; axis < chunks.size(); ++axis) counts[axis] = (counts[axis] - 1) / chunks[axis] + 1;
    const std::uint64_t chunk = byte_count(chunks, contents_.members[member].element_bytes());
    return element_count(counts) * (chunk + chunk / 100 + 4 * cell_overhead_bytes);
  }

  void put(std::size_t member, const Box& box, const void* items, std::uint64_t file_bytes) const {
    reserve_->make_room(file_bytes);
    const Owner owner = variables_[member].owner;
    with_library([&] {
      check_status(TSTORE_NC(put_vara)(owner.group, owner.variable, sizes_of(box.origin, 0).data(),
                                       sizes_of(box.shape, contents_.members[member].cell_bytes).data(), items));
    });
  }

  const Contents& contents_;
  int level_;
  std::optional<std::size_t> last_member_;
  std::optional<Reserve> reserve_;
  std::optional<OpenFile> file_;
  std::vector<Defined> variables_;
  /// By their paths, which but for the root's end with a slash.
  std::map<std::string, int, std::less<>> groups_;
  std::map<std::string, Axis> axes_;
  /// The longest string along each dimension of characters.
  std::map<std::string, std::int64_t> widths_;
  std::map<nc_type, nc_type> list_types_;
  std::vector<std::pair<std::string, std::string>> left_out_;
};

}  // namespace

bool holds(DType dtype) {
  return is_time(dtype) ? cf_unit(dtype).has_value() : is_string(dtype) || type_for(stored_type(dtype));
}

std::unique_ptr<Writer> create(const Path& path, const Contents& contents) {
  return std::make_unique<VariableWriter>(path, contents);
}

}  // namespace tstore::formats::netcdf
