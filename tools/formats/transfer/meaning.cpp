#include "tools/formats/transfer/meaning.hpp"

#include <nlohmann/json.hpp>

#include "mmap/base/text.hpp"

namespace tstore::formats {
namespace {

using Json = nlohmann::json;

struct Convention {
  const char* key;
  /// The value that says as much as none.
  std::string_view neutral = "null";
};

constexpr auto conventions = std::to_array<Convention>({{"units", R"("")"},
                                                        {"calendar", R"("standard")"},
                                                        {"scale_factor", "1"},
                                                        {"add_offset", "0"},
                                                        {"_FillValue", R"({"_float":"nan"})"},
                                                        {"missing_value", R"({"_float":"nan"})"},
                                                        {"_Unsigned", R"("false")"},
                                                        {"valid_min"},
                                                        {"valid_max"},
                                                        {"valid_range"},
                                                        {"flag_values"},
                                                        {"flag_masks"},
                                                        {"flag_meanings"},
                                                        {"hdf5.enum"}});

/// Spellings of one value become equal: 1, 1.0 and [1], or the two names of the usual calendar.
Json value_of(const Convention& convention, const std::optional<std::string>& text) {
  // Comparing deeply nested values could exhaust the stack.
  constexpr std::ptrdiff_t max_containers = 100;
  if (text && std::ranges::count(*text, '[') + std::ranges::count(*text, '{') > max_containers) return *text;
  Json value = Json::parse(text ? AttributeValue::of_json(*text).untyped_json() : std::string(convention.neutral),
                           nullptr, false);
  if (value.is_discarded()) return text.value_or("");
  if (value.is_array() && value.size() == 1) value = Json(value.front());
  return value == "gregorian" ? Json("standard") : value;
}

std::optional<std::string> attr_of(const Attributes& attrs, const char* key) {
  const auto found = attrs.find(key);
  return found == attrs.end() ? std::nullopt : std::optional(found->second);
}

bool is_bare(const Member& member) {
  return member.dims.empty() && std::ranges::none_of(conventions, [&](const Convention& convention) {
           return member.attrs.contains(convention.key);
         });
}

/// One by one, so that a transaction relies on no other attribute.
Attributes conventions_of(const Tensor& tensor) {
  Attributes attrs;
  for (const Convention& convention : conventions) {
    if (auto json = tensor.attr(convention.key)) attrs.emplace(convention.key, std::move(*json));
  }
  return attrs;
}

Attributes with_units_of(const Attributes& coordinate, Attributes attrs) {
  for (const char* key : {"units", "calendar"}) {
    if (const auto found = coordinate.find(key); found != coordinate.end()) attrs.insert(*found);
  }
  return attrs;
}

void check_same_conventions(std::string_view name, const Attributes& stored, const Attributes& given) {
  for (const Convention& convention : conventions) {
    const auto ours = attr_of(stored, convention.key);
    const auto theirs = attr_of(given, convention.key);
    if (ours == theirs || value_of(convention, ours) == value_of(convention, theirs)) continue;
    const auto show = [&](const std::optional<std::string>& json) {
      return json ? AttributeValue::of_json(*json).untyped_json() : "absent";
    };
    fail<InvalidArgument>(
        "the attribute '{}' of {} is {:.100} in the store and {:.100} in the file, so the file's numbers would change "
        "their meaning; make the two agree, or import the file with --prefix or --name",
        convention.key, quote(name), show(ours), show(theirs));
  }
}

}  // namespace

void check_same_meaning(const Tensor& tensor, const Member& member) {
  if (!is_bare(member)) check_same_conventions(tensor.name(), conventions_of(tensor), member.attrs);
}

std::optional<Recoding> match_meaning(const Tensor& tensor, const TensorInfo& info, const Member& member,
                                      const Attributes& stored_coordinate, const Attributes& given_coordinate) {
  if (is_bare(member)) return std::nullopt;
  const Attributes stored = with_units_of(stored_coordinate, conventions_of(tensor));
  Attributes given = with_units_of(given_coordinate, member.attrs);
  auto recoding = Recoding::between(info, stored, given, member);
  check_same_conventions(tensor.name(), stored, given);
  return recoding;
}

void adopt_meaning(const Tensor& tensor, const Member& member) {
  AttributeChanges changes;
  for (const Convention& convention : conventions) {
    const auto theirs = attr_of(member.attrs, convention.key);
    if (theirs && !tensor.attr(convention.key)) changes[convention.key] = theirs;
  }
  if (!changes.empty()) tensor.update_attrs(changes);
}

void check_same_axes(const std::vector<std::string>& dims, const Member& member) {
  for (std::size_t back = 1; back <= std::min(dims.size(), member.dims.size()); ++back) {
    const std::string& name = member.dims[member.dims.size() - back];
    if (name.empty() || name == dims[dims.size() - back] || std::ranges::count(dims, name) == 0) continue;
    fail<InvalidArgument>("its axis {} would land on the tensor's axis {}; transpose the file's array first",
                          quote(name), quote(dims[dims.size() - back]));
  }
}

}  // namespace tstore::formats
