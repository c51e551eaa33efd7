#include "tools/formats/netcdf/classic_size.hpp"

#include <cmath>

#include "tools/formats/base/packed.hpp"
#include "tools/formats/netcdf/attributes.hpp"
#include "tools/formats/netcdf/types.hpp"

namespace tstore::formats::netcdf {
namespace {

/// It holds any 64-bit integer, and does not overflow.
using Size = long double;

constexpr std::uint64_t tag_bytes = 4;

Size padded_to_four(Size bytes) { return std::ceil(bytes / 4) * 4; }

/// Steps through the header, whose fields' sizes follow from what the library has read.
struct HeaderWalk {
  void skip(Size bytes) { position += static_cast<std::uint64_t>(padded_to_four(bytes)); }
  void skip_list_start() { skip(tag_bytes + count_bytes); }
  void skip_name(const std::string& name) { skip(count_bytes + name.size()); }
  void skip_attributes(Owner owner) {
    skip_list_start();
    for (const auto& [name, type, count] : attributes_of(owner)) {
      skip_name(name);
      skip(tag_bytes + count_bytes + count * size_of_type(owner.group, type));
    }
  }
  Size read_offset(const File& file) {
    Size offset = 0;
    if (position + offset_bytes > file.status().size) throw DamagedFile("the file is cut short within its header");
    for (const char byte : read_text(file, position, offset_bytes))
      offset = offset * 256 + static_cast<std::uint8_t>(byte);
    position += offset_bytes;
    return offset;
  }

  std::uint64_t count_bytes;
  std::uint64_t offset_bytes;
  std::uint64_t position = tag_bytes + count_bytes;
};

}  // namespace

void check_classic_size(int root, const File& file) {
  int format = 0;
  check_status(TSTORE_NC(inq_format)(root, &format));
  if (format == NC_FORMAT_NETCDF4 || format == NC_FORMAT_NETCDF4_CLASSIC) return;
  HeaderWalk walk{format == NC_FORMAT_CDF5 ? 8U : 4U, format == NC_FORMAT_CLASSIC ? 4U : 8U};

  const auto unlimited = list_ids([&](int* count, int* ids) { return TSTORE_NC(inq_unlimdims)(root, count, ids); });
  std::map<int, std::size_t> lengths;
  walk.skip_list_start();
  for (const int dim : list_ids([&](int*count, int*ids) { return TSTORE_NC(inq_dimids)(root, count, ids, 0); })) {
    Name name;
    check_status(TSTORE_NC(inq_dim)(root, dim, name.data(), &lengths[dim]));
    walk.skip_name(name.text());
    walk.skip(walk.count_bytes);
  }
  walk.skip_attributes({root});

  Size end = 0;
  Size end_of_first_record = 0;
  std::vector<Size> record_parts;
  walk.skip_list_start();
  for (const int variable : list_ids([&](int*count, int*ids) { return TSTORE_NC(inq_varids)(root, count, ids); })) {
    Name name;
    nc_type type = NC_NAT;
    const auto dims = list_ids([&](int* count, int* ids) {
      return TSTORE_NC(inq_var)(root, variable, name.data(), &type, count, ids, nullptr);
    });
    walk.skip_name(name.text());
    walk.skip(walk.count_bytes * (dims.size() + 1));
    walk.skip_attributes({root, variable});
    walk.skip(tag_bytes + walk.count_bytes);
    const bool has_records = !dims.empty() && !unlimited.empty() && dims[0] == unlimited[0];
    Size bytes = size_of_type(root, type);
    for (const int dim : std::span(dims).subspan(has_records ? 1 : 0)) bytes *= lengths.at(dim);
    Size& reach = has_records ? end_of_first_record : end;
    reach = std::max(reach, walk.read_offset(file) + bytes);
    if (has_records) record_parts.push_back(bytes);
  }
  if (!record_parts.empty() && lengths.at(unlimited[0]) > 0) {
    Size record = 0;
    for (const Size part : record_parts) record += record_parts.size() == 1 ? part : padded_to_four(part);
    end = std::max(end, end_of_first_record + record * (lengths.at(unlimited[0]) - 1));
  }
  if (end > file.status().size)
    fail<DamagedFile>("the file is cut short: it has {} of {:.0f} bytes", file.status().size, end);
}

}  // namespace tstore::formats::netcdf
