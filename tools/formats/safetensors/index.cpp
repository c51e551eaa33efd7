// A model in several safetensors files, and the JSON index that says which of these shards holds each tensor.
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "mmap/base/text.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t max_index_bytes = 32 << 20;
constexpr int max_depth = 64;
/// Outside the weight map, which never stands in memory as a tree.
constexpr int max_other_values = 10'000;

bool looks_like_index(std::string_view start) {
  const std::size_t first = start.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  return first != std::string_view::npos && start[first] == '{' && start.find('\0') == std::string_view::npos &&
         start.find("\"weight_map\"") != std::string_view::npos;
}

struct ModelIndex {
  /// By the tensor's name.
  std::map<std::string, std::string> shard_of;
  Attributes attrs;
};

class IndexParser {
 public:
  ModelIndex parse(const std::string& text) {
    Json rest;
    try {
      rest = Json::parse(text, [this](int depth, Event event, Json& value) { return take(depth, event, value); });
    } catch (const Json::exception& error) {
      fail<DamagedFile>("it is not valid JSON: {:.200}", error.what());
    }
    if (index_.shard_of.empty()) fail<DamagedFile>("it has no \"weight_map\" that lists tensors");
    if (const auto metadata = rest.find("metadata"); metadata != rest.end() && metadata->is_object()) {
      for (const auto& item : metadata->items()) index_.attrs[item.key()] = item.value().dump();
    }
    return std::move(index_);
  }

 private:
  using Event = Json::parse_event_t;

  /// Returns whether the parser is to keep the value.
  bool take(int depth, Event event, const Json& value) {
    if (depth == 1 && event == Event::key) in_weight_map_ = value == "weight_map";
    if (depth > 1 && in_weight_map_) {
      take_weight(event, value);
      return false;
    }
    if (depth > max_depth) fail<Unsupported>("it is nested more than {} deep", max_depth);
    if (++other_values_ > max_other_values) fail<Unsupported>("its metadata has over {} values", max_other_values);
    return true;
  }

  void take_weight(Event event, const Json& value) {
    if (event == Event::key) {
      tensor_ = value.get<std::string>();
      return;
    }
    if (!tensor_ || !value.is_string()) fail<DamagedFile>("its \"weight_map\" must map names to file names");
    if (!index_.shard_of.emplace(*tensor_, value.get<std::string>()).second) {
      fail<DamagedFile>("it lists {} twice", quote(*tensor_));
    }
    tensor_.reset();
  }

  ModelIndex index_;
  bool in_weight_map_ = false;
  std::optional<std::string> tensor_;
  int other_values_ = 0;
};

ModelIndex read_index(const Path& path) {
  const File file = open_input(path);
  const std::uint64_t size = file.status().size;
  if (size > max_index_bytes) fail<Unsupported>("it has {} bytes, and the limit is {}", size, max_index_bytes);
  return IndexParser().parse(read_text(file, 0, size));
}

/// Keeps one shard open at a time, since there may be more of them than descriptors.
class ShardedReader final : public Reader {
 public:
  explicit ShardedReader(const Path& path) : folder_(path.parent_path()) {
    ModelIndex index = read_index(path);
    contents_.attrs = std::move(index.attrs);
    for (const auto& [tensor, shard] : index.shard_of) {
      shards_.insert(shard);
      all_listed_.insert(tensor);
    }
    for (const std::string& shard : shards_) in_shard(shard, [&] { add_shard(shard, index); });
    if (!index.shard_of.empty()) {
      const auto& [tensor, shard] = *index.shard_of.begin();
      fail<DamagedFile>("it puts {} in {}, which does not hold it", quote(tensor), quote(shard));
    }
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t member, const Box& box) override {
    const Place& place = places_[member];
    const auto identity = [](const Member& m) { return std::tie(m.name, m.dtype, m.shape, m.skip_reason); };
    std::optional<View> elements;
    in_shard(*place.shard, [&] {
      const auto& members = open_shard(*place.shard).contents().members;
      if (place.member >= members.size() || identity(members[place.member]) != identity(contents_.members[member])) {
        fail_as_changed();
      }
      elements = reader_->read(place.member, box);
    });
    return *elements;
  }

 private:
  struct Place {
    const std::string* shard;
    std::size_t member;
  };

  static void in_shard(const std::string& shard, FunctionRef<void()> step) {
    with_context(fmt::format("shard {}", quote(shard)), step);
  }

  Reader& open_shard(const std::string& shard) {
    if (open_shard_ == &shard) return *reader_;
    const Path relative = Path(shard).lexically_normal();
    if (relative.empty() || has_control_character(shard) || relative.is_absolute() || *relative.begin() == "..") {
      fail<DamagedFile>("that is no name of a file in the index's folder");
    }
    if (!std::filesystem::is_regular_file(folder_ / relative)) fail<NotFound>("there is no such file beside the index");
    reader_ = (relative.extension() == ".bin" ? torch_format() : safetensors_format()).open(folder_ / relative, {});
    open_shard_ = &shard;
    return *reader_;
  }

  /// Takes the tensors that it finds off the index.
  void add_shard(const std::string& shard, ModelIndex& index) {
    const Contents& contents = open_shard(shard).contents();
    for (std::size_t i = 0; i < contents.members.size(); ++i) {
      const Member& member = contents.members[i];
      const auto listed = index.shard_of.find(member.name);
      if (listed == index.shard_of.end() || listed->second != shard) {
        // One that another shard has is only a stale copy.
        auto& skipped = all_listed_.contains(member.name) ? contents_.left_out : contents_.unstorable;
        skipped.emplace_back(member.name, fmt::format("the index does not put it in {}", quote(shard)));
        continue;
      }
      index.shard_of.erase(listed);
      contents_.members.push_back(member);
      places_.push_back({&shard, i});
    }
    for (const auto& [key, value] : contents.attrs) {
      if (contents_.attrs.emplace(key, value).first->second == value) continue;
      contents_.left_out.emplace_back(key, fmt::format("{} has another value for this metadata", quote(shard)));
    }
  }

  Path folder_;
  std::set<std::string> shards_;
  std::set<std::string> all_listed_;
  Contents contents_;
  std::vector<Place> places_;
  const std::string* open_shard_ = nullptr;
  std::unique_ptr<Reader> reader_;
};

std::unique_ptr<Reader> open_index(const Path& path, const ImportOptions& /*options*/) {
  return std::make_unique<ShardedReader>(path);
}

}  // namespace

const Format& safetensors_index_format() {
  static const Format format{.name = "safetensors-index",
                             .extensions = {".safetensors.index.json"},
                             .has_magic = looks_like_index,
                             .open = open_index};
  return format;
}

}  // namespace tstore::formats
