#include <tstore/checks.hpp>

#include "mmap/base/text.hpp"
#include "tools/formats/base/conventions.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/netcdf/attributes.hpp"
#include "tools/formats/netcdf/classic_size.hpp"
#include "tools/formats/netcdf/format.hpp"
#include "tools/formats/netcdf/types.hpp"

namespace tstore::formats::netcdf {
namespace {

constexpr std::size_t chunk_cache_bytes = 32 << 20;
constexpr std::size_t chunk_cache_slots = 4133;

struct Variable {
  Owner owner;
  std::string name;
  nc_type type = NC_NAT;
  std::vector<int> dims;
  /// The length of its last dimension, if that only counts the characters of its strings.
  std::optional<std::size_t> characters;
  std::size_t chunk_bytes = 0;
};

struct Dimension {
  std::string name;
  std::size_t length = 0;
  /// As in xarray: whether no variable has its name, and it is only ever the last axis of characters.
  bool counts_characters = true;
};

class VariableReader final : public Reader {
 public:
  explicit VariableReader(const Path& path)
      : input_(open_input(path)), size_(input_.status().size), file_(path, OpenFile::Mode::read) {
    const LibraryScope scope;
    check_classic_size(file_.root(), input_);
    add_group(file_.root(), "");
    for (Variable& variable : variables_) {
      try {
        contents_.members.push_back(describe(variable));
      } catch (const Unreadable& reason) {
        contents_.members.push_back({.name = variable.name, .skip_reason = reason.what()});
      }
    }
  }
  ~VariableReader() override { reclaim(); }
  VariableReader(const VariableReader&) = delete;
  VariableReader& operator=(const VariableReader&) = delete;

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t index, const Box& box) override {
    const LibraryScope scope;
    reclaim();
    const Variable& variable = variables_[index];
    const Member& member = contents_.members[index];
    View window = member.fields.empty() ? buffer_.take(member.dtype, box.shape)
                                        : buffer_.take(DType::uint8, with_last(box.shape, member.cell_bytes));
    if (!member.fields.empty()) window.assign(std::uint8_t{0});
    with_context(quote(member.name), [&] {
      move_cache_to(variable);
      check_status(TSTORE_NC(get_vara)(variable.owner.group, variable.owner.variable, sizes_of(box.origin, 0).data(),
                                       sizes_of(box.shape, variable.characters.value_or(0)).data(),
                                       window.mutable_data()));
    });
    if (!member.fields.empty() && variable.type != NC_CHAR)
      lent_ = {&variable, window.mutable_data(), static_cast<std::size_t>(element_count(box.shape))};
    if (input_.status().size < size_) throw DamagedFile("the file was cut short while it was being read");
    return window;
  }

 private:
  /// Items that point to memory of the library's.
  struct Lent {
    const Variable* variable = nullptr;
    std::byte* items = nullptr;
    std::size_t count = 0;
  };

  void reclaim() noexcept try {
    const LibraryScope scope;
    const auto [variable, items, count] = std::exchange(lent_, {});
    if (variable != nullptr) TSTORE_NC(reclaim_data)(variable->owner.group, variable->type, items, count);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): only memory is lost.
  }

  /// Each variable would otherwise keep its own, until the file is closed.
  void move_cache_to(const Variable& variable) {
    const auto resize = [](const Variable* of, std::size_t bytes) {
      if (of != nullptr && of->chunk_bytes != 0)
        check_status(TSTORE_NC(set_var_chunk_cache)(of->owner.group, of->owner.variable, bytes, chunk_cache_slots, 1));
    };
    if (cached_ == &variable) return;
    resize(std::exchange(cached_, &variable), 0);
    resize(cached_, std::max(chunk_cache_bytes, variable.chunk_bytes));
  }

  void add_group(int group, const std::string& prefix) {
    if (prefix.size() >= max_name_bytes)
      return (void)contents_.unstorable.emplace_back(prefix,
                                                     fmt::format("its name has more than {} bytes", max_name_bytes));
    add_attributes({group}, prefix, prefix, contents_.attrs);
    std::vector<std::string> unlimited;
    for (const int dim : list_ids([&](int*count, int*ids) { return TSTORE_NC(inq_unlimdims)(group, count, ids); }))
      unlimited.push_back(dimension(group, dim).name);
    if (!unlimited.empty() || !prefix.empty())
      contents_.attrs[prefix + unlimited_key] = AttributeValue::of_texts(unlimited).json();
    for (const int id : list_ids([&](int*count, int*ids) { return TSTORE_NC(inq_varids)(group, count, ids); }))
      add_variable({group, id}, prefix);
    for (const int inner : list_ids([&](int*count, int*ids) { return TSTORE_NC(inq_grps)(group, count, ids); })) {
      Name name;
      check_status(TSTORE_NC(inq_grpname)(inner, name.data()));
      add_group(inner, prefix + name.text() + '/');
    }
  }

  Dimension& dimension(int group, int id) {
    const auto [found, is_new] = dimensions_.try_emplace(id);
    if (Name name; is_new) {
      check_status(TSTORE_NC(inq_dim)(group, id, name.data(), &found->second.length));
      found->second.name = name.text();
    }
    return found->second;
  }

  void add_variable(Owner owner, const std::string& prefix) {
    Name name;
    Variable& variable = variables_.emplace_back(Variable{owner});
    variable.dims = list_ids([&](int* count, int* ids) {
      return TSTORE_NC(inq_var)(owner.group, owner.variable, name.data(), &variable.type, count, ids, nullptr);
    });
    variable.name = prefix + name.text();
    for (const int& id : variable.dims) {
      Dimension& dim = dimension(owner.group, id);
      dim.counts_characters &= variable.type == NC_CHAR && &id == &variable.dims.back() && dim.name != name.text();
    }
  }

  void add_attributes(Owner owner, const std::string& owner_name, const std::string& prefix, Attributes& attrs) {
    for (const AttributeHeader& header : attributes_of(owner)) {
      try {
        if (!is_utf8(header.name)) throw Unreadable("its name is not UTF-8");
        attrs[prefix + header.name] = read_attribute(owner, header).json();
      } catch (const Unreadable& reason) {
        contents_.left_out.emplace_back(escape_unprintable(owner_name + '@' + header.name), reason.what());
      }
    }
  }

  Member describe(Variable& variable) {
    const auto [group, id] = variable.owner;
    if (!is_valid_name(variable.name)) fail<Unreadable>("its name is not UTF-8 of up to {} bytes", max_name_bytes);
    if (variable.dims.size() > max_rank) throw Unreadable("it has too many axes");
    Member member{.name = variable.name};
    add_attributes(variable.owner, member.name, "", member.attrs);
    for (const int dim : variable.dims) {
      member.dims.push_back(dimensions_.at(dim).name);
      member.shape.push_back(static_cast<std::int64_t>(dimensions_.at(dim).length));
    }
    std::vector<Field> fields = fields_of(group, variable.type);
    std::size_t item_bytes = size_of_type(group, variable.type);
    describe_chunks(variable, member, item_bytes);
    if (variable.type == NC_CHAR && !variable.dims.empty() && dimensions_.at(variable.dims.back()).counts_characters) {
      join_characters(variable, member, fields[0]);
      item_bytes = fields[0].size;
    }
    if (without_enum(group, variable.type) != variable.type) member.attrs[enum_key] = enum_json(group, variable.type);
    set_fields(member, std::move(fields), item_bytes);
    if (member.fields.empty()) {
      const View fill = View::allocate(member.dtype, {});
      int has_none = 0;
      check_status(TSTORE_NC(inq_var_fill)(group, id, &has_none, fill.mutable_data()));
      if (has_none == 0) member.fill_value = fill;
    }
    if (member.dtype == DType::int8 && text_in(member.attrs, "dtype") == "bool" && !member.attrs.contains(fill_key)) {
      member.dtype = DType::boolean;
      member.fill_value.reset();
      member.attrs.erase("dtype");
    }
    if (variable.chunk_bytes != 0) check_filters(variable);
    return member;
  }

  /// Reading nothing finds a filter that is missing, while the variable can still be left out.
  static void check_filters(const Variable& variable) {
    const std::vector<std::size_t> zeros(variable.dims.size());
    std::byte nowhere{};
    const int status =
        TSTORE_NC(get_vara)(variable.owner.group, variable.owner.variable, zeros.data(), zeros.data(), &nowhere);
    if (status == NC_ENOFILTER) check_status(status);
  }

  static void describe_chunks(Variable& variable, Member& member, std::size_t item_bytes) {
    int storage = NC_CONTIGUOUS;
    std::vector<std::size_t> chunks(variable.dims.size());
    check_status(TSTORE_NC(inq_var_chunking)(variable.owner.group, variable.owner.variable, &storage, chunks.data()));
    if (storage != NC_CHUNKED) return;
    member.sweep.block = Shape(std::vector<std::int64_t>(chunks.begin(), chunks.end()));
    variable.chunk_bytes = byte_count(member.sweep.block, item_bytes);
  }

  static void join_characters(Variable& variable, Member& member, Field& field) {
    const auto but_last = [](const Shape& shape) {
      return shape.empty() ? shape : Shape(std::span(shape).first(shape.size() - 1));
    };
    variable.characters = member.shape[member.shape.size() - 1];
    field.size = std::max<std::size_t>(*variable.characters, 1);
    member.shape = but_last(member.shape);
    member.sweep.block = but_last(member.sweep.block);
    member.attrs[char_dim_key] = AttributeValue(member.dims.back()).json();
    member.dims.pop_back();
    const std::string encoding = text_in(member.attrs, "_Encoding");
    if (encoding == "utf-8" || encoding == "UTF-8" || encoding == "ascii") {
      field.dtype = DType::text;
      member.attrs.erase("_Encoding");
    }
  }

  File input_;
  std::uint64_t size_;
  OpenFile file_;
  /// Their numbers are unique in the file.
  std::map<int, Dimension> dimensions_;
  std::vector<Variable> variables_;
  Contents contents_;
  WindowBuffer buffer_;
  Lent lent_;
  const Variable* cached_ = nullptr;
};

}  // namespace

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& /*options*/) {
  return with_fields(std::make_unique<VariableReader>(path));
}

}  // namespace tstore::formats::netcdf
