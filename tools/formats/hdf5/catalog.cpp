#include "tools/formats/hdf5/catalog.hpp"

#include <map>

#include <tstore/checks.hpp>

#include "mmap/base/text.hpp"
#include "tools/formats/base/conventions.hpp"
#include "tools/formats/hdf5/attributes.hpp"
#include "tools/formats/hdf5/dataset.hpp"
#include "tools/formats/hdf5/matlab.hpp"
#include "tools/formats/hdf5/scales.hpp"

namespace tstore::formats::hdf5 {
namespace {

/// An object counts once for each path to it, so this also stops hard links that multiply.
constexpr std::size_t max_names = 100'000;
/// What the store takes for one tensor, or for itself.
constexpr std::size_t max_owner_attribute_bytes = 16 << 20;
constexpr std::size_t max_file_attribute_bytes = 64 << 20;
/// Counted for each attribute besides its text, as the memory that holding it takes.
constexpr std::size_t attribute_overhead_bytes = 100;

struct Link {
  std::string name;
  H5L_type_t type;
  haddr_t address;
};

/// Sorted by name. Stops once it has more than max_names.
std::vector<Link> links_of(hid_t group) {
  std::vector<Link> links;
  const auto add = [](hid_t, const char* name, const H5L_info_t* info, void* result) -> herr_t {
    try {
      auto& all = *static_cast<std::vector<Link>*>(result);
      all.push_back({std::string(std::string_view(name).substr(0, max_name_bytes + 1)), info->type, info->u.address});
      return all.size() > max_names ? 1 : 0;
    } catch (const std::exception&) {
      return -1;
    }
  };
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &links));
  std::ranges::sort(links, {}, &Link::name);
  return links;
}

std::string join(const std::string& group, const std::string& name) {
  return group.empty() ? name : group + '/' + name;
}

/// The values of an attribute that follows a convention. None if it is missing or of another kind.
template <class Value>
std::vector<Value> values_of(hid_t object, const char* name, std::vector<Value> (Attribute::*read)() const) try {
  const auto attribute = Attribute::find(object, name);
  return attribute ? (*attribute.*read)() : std::vector<Value>();
} catch (const Unreadable&) {
  return {};
}

bool has_text(hid_t object, const char* name, const std::string& text) {
  return values_of(object, name, &Attribute::texts) == std::vector{text};
}

bool is_scale(hid_t object) { return has_text(object, "CLASS", "DIMENSION_SCALE"); }

/// A scale that was never written, and only names an axis.
bool is_bare_dimension(hid_t dataset) {
  const auto names = values_of(dataset, "NAME", &Attribute::texts);
  return names.size() == 1 && names[0].starts_with(bare_scale_name) && is_scale(dataset);
}

/// Whether an attribute says only what the tensor's name or dims do.
bool is_redundant(hid_t dataset, const Member& member, const std::string& key) {
  if (key == "CLASS") return is_scale(dataset);
  return key == "NAME" && is_scale(dataset) &&
         (has_text(dataset, "NAME", std::string(last_part(member.name))) || has_text(dataset, "NAME", ""));
}

/// Finds all the names first, since a dataset's dims and attributes depend on objects elsewhere in the file.
class Cataloguer {
 public:
  explicit Cataloguer(hid_t file) : file_(file) {}

  Catalog run() {
    H5O_info_t root{};
    check(H5Oget_info2(file_, &root, H5O_INFO_BASIC));
    visit("", root.addr);

    AttributeSet file_attrs;
    for (const Entry& group : groups_)
      in_context(group.name, [&] { add_group(group.name, group.address, file_attrs); });
    catalog_.contents.attrs = std::move(file_attrs.values);
    catalog_.contents.members.reserve(datasets_.size());
    for (const Entry& entry : datasets_) in_context(entry.name, [&] { add_dataset(entry.name, entry.address); });
    return std::move(catalog_);
  }

 private:
  struct Object {
    H5I_type_t kind = H5I_BADID;
    std::optional<std::string> unreadable;
    std::vector<Link> links;
    /// The last part of the first name by which it was found.
    std::string name;
    bool is_bare_dimension = false;
    bool is_being_visited = false;
  };
  struct Entry {
    std::string name;
    haddr_t address;
  };
  struct AttributeSet {
    Attributes values;
    std::size_t bytes = 0;
  };

  static void in_context(const std::string& name, FunctionRef<void()> step) {
    with_context(name.empty() ? "the root group" : quote(name), step);
  }

  void leave_out(std::string_view name, std::string reason) {
    catalog_.contents.left_out.emplace_back(printable(name), std::move(reason));
  }

  void lose(std::string_view name, std::string reason) {
    catalog_.contents.unstorable.emplace_back(printable(name), std::move(reason));
  }

  Object& object_at(const std::string& name, haddr_t address) {
    const auto [entry, is_new] = objects_.try_emplace(address);
    Object& object = entry->second;
    if (!is_new) return object;
    object.name = last_part(name);
    catalog_.names.emplace(address, name);
    in_context(name, [&] {
      try {
        const Handle opened(H5Oopen_by_addr(file_, address));
        object.kind = H5Iget_type(opened);
        if (object.kind == H5I_GROUP) object.links = links_of(opened);
        object.is_bare_dimension = object.kind == H5I_DATASET && is_bare_dimension(opened);
      } catch (const Unreadable& reason) {
        object.unreadable = reason.what();
      }
    });
    return object;
  }

  /// The limit on a name's length bounds the recursion.
  void visit(const std::string& name, haddr_t address) {
    Object& object = object_at(name, address);
    if (object.unreadable) {
      lose(name.empty() ? "/" : name, *object.unreadable);
    } else if (object.is_being_visited) {
      leave_out(name, "it is a link to a group that contains it");
    } else if (object.kind == H5I_DATASET) {
      if (!object.is_bare_dimension) datasets_.push_back({name, address});
    } else if (object.kind == H5I_GROUP) {
      groups_.push_back({name, address});
      names_ += object.links.size();
      if (names_ > max_names) {
        fail<Unsupported>("it has more than {} names of groups and datasets, counting each path through hard links",
                          max_names);
      }
      object.is_being_visited = true;
      for (const Link& link : object.links) follow(join(name, link.name), link);
      object.is_being_visited = false;
    }
  }

  void follow(const std::string& name, const Link& link) {
    if (link.type == H5L_TYPE_SOFT) {
      leave_out(name, "it is a soft link, which an import does not follow");
    } else if (link.type != H5L_TYPE_HARD) {
      lose(name, "it is a link to another file, which an import does not follow");
    } else if (name.size() > max_name_bytes) {
      lose(name, fmt::format("its name, with those of its groups, has more than {} bytes", max_name_bytes));
    } else if (!is_valid_name(name)) {
      lose(name, "its name is not UTF-8 without control characters");
    } else {
      visit(name, link.address);
    }
  }

  void add_group(const std::string& name, haddr_t address, AttributeSet& file_attrs) {
    const Handle group(H5Oopen_by_addr(file_, address));
    for (const std::string& key : keys_of(group, name)) {
      add_attribute(file_attrs, name, key, join(name, key), [&] { return json_of(group, key); });
    }
  }

  void add_dataset(const std::string& name, haddr_t address) {
    Member member;
    bool is_transposed = false;
    try {
      Dataset dataset{Handle(H5Oopen_by_addr(file_, address))};
      member = dataset.member();
      member.name = name;
      member.dims = dims_of(dataset.id(), member);
      member.attrs = attrs_of(dataset.id(), member);
      is_transposed = is_matlab_array(file_, dataset.id());
      if (is_transposed) describe_as_in_matlab(dataset, member);
    } catch (const Shapeless& reason) {
      member = {.name = name, .skip_reason = reason.what(), .is_data = false};
    } catch (const Unreadable& reason) {
      member = {.name = name, .skip_reason = reason.what()};
    }
    catalog_.contents.members.push_back(std::move(member));
    catalog_.places.push_back({address, is_transposed});
  }

  /// An axis is named by its label, else by its first scale. A scale names its own first axis.
  std::vector<std::string> dims_of(hid_t dataset, const Member& member) {
    const auto labels = values_of(dataset, labels_attribute, &Attribute::texts);
    const auto scales = values_of(dataset, "DIMENSION_LIST", &Attribute::first_references);
    std::vector<std::string> dims(member.shape.size());
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      std::string& dim = dims[axis];
      if (axis < labels.size() && !labels[axis].empty()) {
        dim = labels[axis];
      } else if (axis < scales.size() && objects_.contains(scales[axis])) {
        dim = objects_.at(scales[axis]).name;
      } else if (axis == 0 && is_scale(dataset)) {
        dim = last_part(member.name);
      }
      if (!dim.empty() && !is_valid_name(dim)) {
        leave_out(member.name + '@' + labels_attribute, fmt::format("{} cannot name an axis", quote(dim)));
        dim.clear();
      }
    }
    if (std::ranges::all_of(dims, &std::string::empty)) dims.clear();
    return dims;
  }

  Attributes attrs_of(hid_t dataset, const Member& member) {
    AttributeSet attrs;
    for (const std::string& key : keys_of(dataset, member.name)) {
      if (is_redundant(dataset, member, key)) continue;
      add_attribute(attrs, member.name, key, key, [&] { return json_of(dataset, key); });
    }
    const Handle type(H5Dget_type(dataset));
    if (H5Tget_class(type) == H5T_ENUM && member.dtype != DType::boolean) {
      const std::string key(enum_key);
      add_attribute(attrs, member.name, key, key, [&] { return enum_json(type); });
    }
    return std::move(attrs.values);
  }

  std::vector<std::string> keys_of(hid_t object, const std::string& owner) try {
    std::vector<std::string> keys = attribute_names(object);
    std::erase_if(keys, is_bookkeeping);
    return keys;
  } catch (const Unreadable& reason) {
    leave_out(owner + "@*", fmt::format("one attribute hides all the others, as {}", reason.what()));
    return {};
  }

  [[nodiscard]] static std::string json_of(hid_t object, const std::string& key) {
    const auto attribute = Attribute::find(object, key);
    if (!attribute) fail<DamagedFile>("its attribute {} is listed, but cannot be found", quote(key));
    return attribute->json();
  }

  void add_attribute(AttributeSet& attrs, const std::string& owner, const std::string& name, const std::string& key,
                     FunctionRef<std::string()> read) {
    attribute_bytes_ += attribute_overhead_bytes + key.size();
    try {
      if (!is_utf8(key)) throw Unreadable("its name is not UTF-8");
      if (attrs.values.contains(key)) fail<Unreadable>("another attribute has the key {}", quote(key));
      std::string json = read();
      attribute_bytes_ += json.size();
      if (attrs.bytes + key.size() + json.size() > max_owner_attribute_bytes) {
        throw Unreadable("with it the attributes would pass the limit of 16 MiB");
      }
      attrs.bytes += key.size() + json.size();
      attrs.values.emplace(key, std::move(json));
    } catch (const Unreadable& reason) {
      leave_out(owner + '@' + name, reason.what());
    }
    if (attribute_bytes_ > max_file_attribute_bytes)
      throw Unsupported("the file's attributes pass the limit of 64 MiB");
  }

  hid_t file_;
  std::map<haddr_t, Object> objects_;
  std::vector<Entry> groups_;
  std::vector<Entry> datasets_;
  std::size_t names_ = 0;
  std::size_t attribute_bytes_ = 0;
  Catalog catalog_;
};

}  // namespace

std::string printable(std::string_view name) {
  const std::string quoted = quote(name);
  return quoted.substr(1, quoted.size() - 2);
}

Catalog read_catalog(hid_t file) { return Cataloguer(file).run(); }

}  // namespace tstore::formats::hdf5
