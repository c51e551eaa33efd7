#include "tools/formats/hdf5/scales.hpp"

#include "tools/formats/base/conventions.hpp"
#include "tools/formats/hdf5/attributes.hpp"

namespace tstore::formats::hdf5 {
namespace {

struct Scale {
  std::int64_t length;
  bool is_bare;
  std::vector<ScaleUse> uses;
};

class ScaleWriter {
 public:
  explicit ScaleWriter(hid_t file) : file_(file) {}

  void run(const std::vector<Member>& members) {
    for (const Member& member : members) {
      if (is_coordinate(member) && !member.attrs.contains("CLASS") && !member.attrs.contains("NAME"))
        scales_.emplace(member.name, Scale{member.shape[0], false});
    }
    for (const Member& member : members) {
      if (!is_coordinate(member) && !member.dims.empty()) attach(member);
    }
    for (const auto& [path, scale] : scales_) {
      const std::string name =
          scale.is_bare ? fmt::format("{}.{:10}", bare_scale_name, scale.length) : std::string(last_part(path));
      write_scale(open(path), name, scale.uses);
    }
  }

 private:
  [[nodiscard]] Handle open(const std::string& path) const {
    return Handle(H5Dopen2(file_, path.c_str(), H5P_DEFAULT));
  }

  [[nodiscard]] hobj_ref_t reference_to(const std::string& path) const {
    hobj_ref_t reference = 0;
    check(H5Rcreate(&reference, file_, path.c_str(), H5R_OBJECT, -1));
    return reference;
  }

  /// The nearest that fits, or else a place for a new one.
  [[nodiscard]] std::optional<std::string> path_for(const Member& member, const std::string& dim,
                                                    std::int64_t length) const {
    if (dim.empty() || dim == "." || dim.find('/') != std::string::npos) return std::nullopt;
    for (const std::string& group : groups_around(member.name)) {
      const auto found = scales_.find(group + dim);
      if (found == scales_.end()) continue;
      if (found->second.length == length) return found->first;
      break;
    }
    const std::string own = std::string(group_of(member.name)) + dim;
    return check(H5Lexists(file_, own.c_str(), H5P_DEFAULT)) == 0 ? std::optional(own) : std::nullopt;
  }

  void add_bare(const std::string& path, std::int64_t length) {
    const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
    check(H5Pset_obj_track_times(properties, false));
    const Handle dataset(
        H5Dcreate2(file_, path.c_str(), H5T_IEEE_F32BE, make_space({length}), H5P_DEFAULT, properties, H5P_DEFAULT));
    scales_.emplace(path, Scale{length, true});
  }

  /// NetCDF refuses a file in which a dataset has scales on only some axes.
  void attach(const Member& member) {
    const Shape shape = outer_shape(member.shape);
    std::map<std::string, std::int64_t> lengths;
    std::vector<std::string> paths;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const auto path = path_for(member, member.dims[axis], shape[axis]);
      if (!path || lengths.emplace(*path, shape[axis]).first->second != shape[axis]) return;
      paths.push_back(*path);
    }
    std::vector<hobj_ref_t> references;
    for (const std::string& path : paths) {
      if (!scales_.contains(path)) add_bare(path, lengths.at(path));
      scales_.at(path).uses.push_back({reference_to(member.name), static_cast<int>(references.size())});
      references.push_back(reference_to(path));
    }
    if (!references.empty()) write_dimension_list(open(member.name), references);
  }

  hid_t file_;
  std::map<std::string, Scale> scales_;
};

}  // namespace

void attach_scales(hid_t file, const std::vector<Member>& members) { ScaleWriter(file).run(members); }

}  // namespace tstore::formats::hdf5
