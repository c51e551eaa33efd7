#include "tools/formats/netcdf/types.hpp"

#include <fmt/format.h>

#include "tools/formats/base/fields.hpp"

namespace tstore::formats::netcdf {
namespace {

using Pair = std::pair<nc_type, DType>;
constexpr auto number_types = std::to_array<Pair>({{NC_BYTE, DType::int8},
                                                   {NC_UBYTE, DType::uint8},
                                                   {NC_SHORT, DType::int16},
                                                   {NC_USHORT, DType::uint16},
                                                   {NC_INT, DType::int32},
                                                   {NC_UINT, DType::uint32},
                                                   {NC_INT64, DType::int64},
                                                   {NC_UINT64, DType::uint64},
                                                   {NC_FLOAT, DType::float32},
                                                   {NC_DOUBLE, DType::float64}});

struct UserType {
  UserType(int group, nc_type type) {
    if (type > NC_MAX_ATOMIC_TYPE)
      check_status(TSTORE_NC(inq_user_type)(group, type, nullptr, &size, &base, &parts, &kind));
  }

  std::size_t size = 0;
  nc_type base = NC_NAT;
  std::size_t parts = 0;
  int kind = NC_NAT;
};

void add_record_field(std::vector<Field>& record, int group, nc_type type, int number) {
  Name name;
  std::size_t offset = 0;
  nc_type own = NC_NAT;
  int rank = 0;
  std::vector<int> extents(NC_MAX_VAR_DIMS);
  check_status(TSTORE_NC(inq_compound_field)(group, type, number, name.data(), &offset, &own, &rank, extents.data()));
  if (std::cmp_greater_equal(rank, max_rank)) throw Unreadable("it has too many axes");
  std::vector<Field> part = fields_of(group, own);
  std::size_t size = size_of_type(group, own);
  if (own == NC_CHAR && rank > 0) size = part[0].size = extents[--rank];
  add_nested(record, std::move(part), name.text(), offset,
             Shape(std::vector<std::int64_t>(extents.begin(), extents.begin() + rank)), size);
}

}  // namespace

std::optional<DType> dtype_for(nc_type type) {
  const auto* found = std::ranges::find(number_types, type, &Pair::first);
  return found == number_types.end() ? std::nullopt : std::optional(found->second);
}

std::optional<nc_type> type_for(DType dtype) {
  const auto* found = std::ranges::find(number_types, dtype, &Pair::second);
  return found == number_types.end() ? std::nullopt : std::optional(found->first);
}

std::size_t size_of_type(int group, nc_type type) {
  std::size_t size = 0;
  check_status(TSTORE_NC(inq_type)(group, type, nullptr, &size));
  return size;
}

std::vector<Field> fields_of(int group, nc_type type) {
  using enum Field::Layout;
  const std::size_t size = size_of_type(group, type);
  if (const auto dtype = dtype_for(without_enum(group, type))) return {{.dtype = *dtype, .size = size}};
  if (type == NC_CHAR) return {{.dtype = DType::bytes, .layout = zero_padded, .size = size}};
  if (type == NC_STRING) return {{.dtype = DType::text, .layout = c_string, .size = size}};
  const UserType user(group, type);
  if (user.kind == NC_OPAQUE) return {{.dtype = DType::bytes, .layout = unpadded, .size = size}};
  if (user.kind == NC_VLEN) {
    const auto dtype = user.base == NC_CHAR ? DType::bytes : dtype_for(without_enum(group, user.base));
    if (!dtype) throw Unreadable("it holds lists of other things than numbers");
    return {{.dtype = *dtype, .layout = pointed, .size = size}};
  }
  std::vector<Field> record;
  for (int number = 0; std::cmp_less(number, user.parts); ++number) add_record_field(record, group, type, number);
  return record;
}

nc_type without_enum(int group, nc_type type) {
  const UserType user(group, type);
  return user.kind == NC_ENUM ? user.base : type;
}

std::string enum_json(int group, nc_type type) {
  const UserType user(group, type);
  const View value = View::allocate(dtype_for(user.base).value_or(DType::int64), {});
  std::vector<std::string> members;
  for (int number = 0; std::cmp_less(number, user.parts); ++number) {
    Name name;
    check_status(TSTORE_NC(inq_enum_member)(group, type, number, name.data(), value.mutable_data()));
    members.push_back(AttributeValue(name.text()).json() + ':' + AttributeValue(value).untyped_json());
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace tstore::formats::netcdf
