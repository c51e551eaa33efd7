#include "tools/formats/zarr/hierarchy.hpp"

#include <deque>
#include <set>

#include <tstore/checks.hpp>

#include "tools/formats/base/packed.hpp"
#include "tools/formats/zarr/keys.hpp"
#include "tools/formats/zarr/metadata.hpp"

namespace tstore::formats::zarr {
namespace {

namespace fs = std::filesystem;

/// Of all nodes together, each attribute counted with what it costs to hold.
constexpr std::uint64_t max_attribute_bytes = 64 << 20;
constexpr std::uint64_t attribute_overhead_bytes = 128;

std::string join(const std::string& group, const std::string& name) {
  return group.empty() ? name : group + '/' + name;
}

class Walk {
 public:
  explicit Walk(const Path& root) : root_(root), bounds_(root) {}

  Hierarchy run() {
    for (pending_.emplace_back(); !pending_.empty() || !links_.empty();) {
      // Links wait until all real folders are done, so that a group keeps its own name.
      auto& queue = pending_.empty() ? links_ : pending_;
      const std::string path = std::move(queue.front());
      queue.pop_front();
      visit(path);
    }
    if (!has_nodes_.contains("")) fail<DamagedFile>("it is not Zarr: it has no zarr.json, .zarray or .zgroup");
    for (const std::string& path : plain_folders_) {
      if (!has_nodes_.contains(path) && has_nodes_.contains(Path(path).parent_path())) {
        leave_out(path, "it is a folder with no Zarr metadata");
      }
    }
    return std::move(found_);
  }

 private:
  void visit(const std::string& path) {
    std::optional<Node> node = read_node(path);
    if (node) {
      note_node(path, node->member.attrs);
      if (const auto& reason = node->member.skip_reason; reason && path.empty()) throw Unsupported(*reason);
      if (node->is_array) return add_array(path, std::move(*node));
      if (node->member.skip_reason) return lose(path, *node->member.skip_reason);
    } else if (Path(path).filename().native().starts_with('.')) {
      return;
    }
    bounds_.check(root_ / path, path);
    const FileIdentity identity = status_of(root_ / path).value_or(FileStatus()).identity;
    if (!entered_.emplace(identity.device, identity.inode).second) {
      return leave_out(path, "it is a link to a group that is imported under another name");
    }
    // A folder with no document may still have arrays in it: TensorStore writes none for their parents.
    if (node) {
      add_group(path, std::move(node->member.attrs));
    } else {
      plain_folders_.push_back(path);
    }
    queue_children(path);
  }

  [[nodiscard]] std::optional<Node> read_node(const std::string& path) const {
    std::optional<Node> node;
    if (read_document(path, "zarr.json", [&](std::string_view text) { node = parse_v3(text); })) return node;
    Attributes attrs;
    read_document(path, ".zattrs", [&](std::string_view text) { attrs = parse_attributes(text); });
    for (const bool is_array : {true, false}) {
      const auto parse = [&](std::string_view text) { node = parse_v2(text, is_array, std::move(attrs)); };
      if (read_document(path, is_array ? ".zarray" : ".zgroup", parse)) break;
    }
    return node;
  }

  /// Returns whether there is one.
  bool read_document(const std::string& path, const char* name, FunctionRef<void(std::string_view)> parse) const {
    const std::string key = join(path, name);
    const auto file = open_key(root_, key, bounds_);
    if (!file) return false;
    with_context(fmt::format("'{}'", key), [&] {
      const std::uint64_t size = file->status().size;
      if (size > max_document_bytes) {
        fail<Unsupported>("it has {} bytes, and the limit is {}", size, max_document_bytes);
      }
      parse(read_text(*file, 0, size));
    });
    return true;
  }

  void note_node(Path path, const Attributes& attrs) {
    while (has_nodes_.insert(path).second) path = path.parent_path();
    for (const auto& [key, value] : attrs) attribute_bytes_ += key.size() + value.size() + attribute_overhead_bytes;
    if (attribute_bytes_ > max_attribute_bytes) {
      fail<Unsupported>("its attributes take more than the limit of {} MiB; import a group at a time",
                        max_attribute_bytes >> 20);
    }
  }

  void add_array(const std::string& path, Node node) {
    Member& member = node.member;
    member.name = path;
    member.follows_stem = path.empty();
    for (std::string& dim : member.dims) {
      if (dim.empty() || is_valid_name(dim)) continue;
      leave_out(join(path, std::exchange(dim, "")), "tstore does not allow this name for an axis");
    }
    if (!node.layout.separator) node.layout.separator = member.shape.size() > 1 ? separator_in(root_ / path) : '.';
    found_.contents.members.push_back(std::move(member));
    found_.arrays.push_back({path, std::move(node.layout)});
  }

  void add_group(const std::string& path, Attributes attrs) {
    for (auto& [key, value] : attrs) {
      if (!found_.contents.attrs.try_emplace(join(path, key), std::move(value)).second) {
        leave_out(join(path, key), "a group further up has an attribute of this name");
      }
    }
  }

  void queue_children(const std::string& path) {
    std::set<std::pair<std::string, bool>> children;
    for_each_entry(root_ / path, [&](const fs::directory_entry& entry) {
      std::error_code error;
      const bool is_link = entry.is_symlink(error);
      if (entry.is_regular_file(error) || (!is_link && !entry.is_directory(error))) return true;
      if (++folders_ > max_nodes) {
        fail<Unsupported>("it has more than {} arrays and groups; import a group at a time", max_nodes);
      }
      children.emplace(join(path, entry.path().filename()), is_link);
      return true;
    });
    for (const auto& [child, is_link] : children) {
      if (std::error_code error; !fs::is_directory(root_ / child, error)) {
        lose(child, "it is a link that leads nowhere");
      } else if (!is_valid_name(child)) {
        lose(child, fmt::format("a name must be UTF-8 of up to {} bytes, without control characters", max_name_bytes));
      } else {
        (is_link ? links_ : pending_).push_back(child);
      }
    }
  }

  void lose(const std::string& name, const std::string& reason) {
    found_.contents.unstorable.emplace_back(name, reason);
  }

  void leave_out(const std::string& name, const std::string& reason) {
    found_.contents.left_out.emplace_back(name, reason);
  }

  const Path& root_;
  LinkBounds bounds_;
  Hierarchy found_;
  std::deque<std::string> pending_;
  std::deque<std::string> links_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> entered_;
  /// The paths at or under which there is an array or a group.
  std::set<std::string> has_nodes_;
  std::vector<std::string> plain_folders_;
  std::size_t folders_ = 0;
  std::uint64_t attribute_bytes_ = 0;
};

}  // namespace

bool has_metadata(const Path& folder) {
  return status_of(folder / "zarr.json") || status_of(folder / ".zarray") || status_of(folder / ".zgroup");
}

Hierarchy read_hierarchy(const Path& root) {
  if (!fs::is_directory(root)) {
    fail<InvalidArgument>("Zarr is a folder, and this is a file; unpack it, or name its folder");
  }
  return Walk(root).run();
}

}  // namespace tstore::formats::zarr
