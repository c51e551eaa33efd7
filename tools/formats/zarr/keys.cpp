#include "tools/formats/zarr/keys.hpp"

#include <charconv>

namespace tstore::formats::zarr {
namespace {

namespace fs = std::filesystem;

/// Reads the numbers of a key, or of the start of one, as positions of elements. Nothing if no file has such a key.
std::optional<Shape> parse_key(std::string_view key, const Layout& layout, const Shape& shape) {
  Shape position;
  bool separated = layout.has_key_prefix;
  if (layout.has_key_prefix) {
    if (!key.starts_with('c')) return std::nullopt;
    key.remove_prefix(1);
  }
  for (; !key.empty(); separated = true) {
    if (position.size() == shape.size() || (separated && key.front() != layout.separator)) return std::nullopt;
    key.remove_prefix(separated ? 1 : 0);
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), number);
    const std::int64_t extent = layout.piece_shape(0)[position.size()];
    if (error != std::errc() || number < 0 || number > (shape[position.size()] - 1) / extent) return std::nullopt;
    position.push_back(number * extent);
    key.remove_prefix(end - key.data());
  }
  return position;
}

bool visit_files(const Path& folder, const std::string& prefix, const Layout& layout, const Shape& shape,
                 FunctionRef<bool(const Shape&)> visit) {
  return for_each_entry(folder / prefix, [&](const fs::directory_entry& entry) {
    const std::string key = prefix + entry.path().filename().native();
    const auto position = parse_key(key, layout, shape);
    if (!position) return true;
    if (position->size() == shape.size()) return visit(*position);
    return layout.separator != '/' || visit_files(folder, key + '/', layout, shape, visit);
  });
}

}  // namespace

std::optional<File> open_key(const Path& folder, const Path& key, const LinkBounds& bounds) {
  std::error_code error;
  for (Path part = key; !part.empty(); part = part.parent_path()) {
    const Path path = folder / part;
    const fs::file_type type = fs::status(path, error).type();
    if (type == fs::file_type::none) fail_system(error.value(), "examine", path.native());
    if (type == fs::file_type::not_found) {
      if (fs::is_symlink(path, error)) fail<DamagedFile>("'{}' is a link that leads nowhere", part.native());
    } else if (part == key) {
      if (type != fs::file_type::regular) fail<DamagedFile>("'{}' is not a regular file", part.native());
      for (; !part.empty(); part = part.parent_path()) bounds.check(folder / part, part);
      return File(path, File::Access::read);
    } else {
      if (type != fs::file_type::directory) fail<DamagedFile>("'{}' is not a folder", part.native());
      break;
    }
  }
  return std::nullopt;
}

std::string key_of(const Layout& layout, const Shape& position) {
  std::string key = layout.has_key_prefix ? "c" : "";
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    if (!key.empty()) key += *layout.separator;
    key += std::to_string(position[axis] / layout.piece_shape(0)[axis]);
  }
  return key.empty() ? "0" : key;
}

char separator_in(const Path& folder) {
  char separator = '.';
  for_each_entry(folder, [&](const fs::directory_entry& entry) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || name.find_first_not_of("0123456789.") != std::string::npos) return true;
    if (name.find('.') != std::string::npos) return false;
    if (std::error_code error; !entry.is_regular_file(error)) separator = '/';
    return separator == '.';
  });
  return separator;
}

void for_each_file(const Path& folder, const Layout& layout, const Shape& shape,
                   FunctionRef<bool(const Shape&)> visit) {
  visit_files(folder, "", layout, shape, visit);
}

bool for_each_entry(const Path& folder, FunctionRef<bool(const fs::directory_entry&)> visit) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (!visit(*entry)) return false;
  }
  if (error) fail_system(error.value(), "list", folder.native());
  return true;
}

}  // namespace tstore::formats::zarr
