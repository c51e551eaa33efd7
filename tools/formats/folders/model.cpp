// A model as Hugging Face's libraries save it: a folder of weights and their configuration, or of several such folders.
#include <nlohmann/json.hpp>

#include "mmap/base/text.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

constexpr std::uint64_t max_config_bytes = 1 << 20;

struct Weights {
  Path path;
  const Format* format;
};

/// In the order in which those libraries look. A folder often has the same weights in two formats.
std::optional<Weights> weights_in(const Path& folder, bool of_adapter) {
  for (const bool is_safetensors : {true, false}) {
    for (const std::string stem :
         {is_safetensors ? "model" : "pytorch_model", "diffusion_pytorch_model", "adapter_model"}) {
      if (stem.starts_with("adapter") != of_adapter) continue;
      const std::string file = stem + (is_safetensors ? ".safetensors" : ".bin");
      if (status_of(folder / file))
        return Weights{folder / file, is_safetensors ? &safetensors_format() : &torch_format()};
      if (status_of(folder / (file + ".index.json")))
        return Weights{folder / (file + ".index.json"), &safetensors_index_format()};
    }
  }
  return std::nullopt;
}

bool has_weights(const Path& folder) { return weights_in(folder, false) || weights_in(folder, true); }

bool lists_parts(const Path& folder) {
  return status_of(folder / "model_index.json") || status_of(folder / "modules.json");
}

class ModelReader final : public Reader {
 public:
  explicit ModelReader(const Path& folder) {
    add_folder(folder, "");
    std::vector<std::string> parts = list_folder(folder);
    std::ranges::sort(parts);
    for (const std::string& part : parts) {
      if (!std::filesystem::is_directory(folder / part)) continue;
      if (lists_parts(folder)) {
        add_folder(folder / part, part + '/');
      } else if (has_weights(folder / part)) {
        contents_.left_out.emplace_back(part, "it is another model, such as a checkpoint; import it by itself");
      }
    }
    if (readers_.empty()) fail<NotFound>("it has no weights, such as model.safetensors or pytorch_model.bin");
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }
  View read(std::size_t member, const Box& box) override {
    return places_[member].first->read(places_[member].second, box);
  }

 private:
  void add_folder(const Path& folder, const std::string& prefix) {
    for (const std::string name : {"config", "generation_config", "adapter_config", "model_index"})
      add_config(folder / (name + ".json"), prefix + name);
    for (const bool of_adapter : {false, true}) {
      if (const auto weights = weights_in(folder, of_adapter)) add_weights(*weights, prefix);
    }
  }

  void add_weights(const Weights& weights, const std::string& prefix) {
    with_context(quote(prefix + weights.path.filename().native()), [&] {
      check_not_git_pointer(weights.path);
      readers_.push_back(weights.format->open(weights.path, {}));
    });
    const Contents& found = readers_.back()->contents();
    for (std::size_t i = 0; i < found.members.size(); ++i) {
      contents_.members.emplace_back(found.members[i]).name.insert(0, prefix);
      places_.emplace_back(readers_.back().get(), i);
    }
    for (const auto& [key, value] : found.attrs) contents_.attrs.emplace(prefix + key, value);
    for (const auto& [name, reason] : found.left_out) contents_.left_out.emplace_back(prefix + name, reason);
    for (const auto& [name, reason] : found.unstorable) contents_.unstorable.emplace_back(prefix + name, reason);
  }

  void add_config(const Path& path, const std::string& key) {
    if (!std::filesystem::is_regular_file(path)) return;
    const File file = open_input(path);
    const std::string text = read_text(file, 0, std::min(file.status().size, max_config_bytes));
    if (text.starts_with('{') && text.find('\0') == std::string::npos && nlohmann::json::accept(text)) {
      contents_.attrs[key] = text;
    } else {
      contents_.left_out.emplace_back(key + ".json", "it is not a JSON object of up to 1 MiB");
    }
  }

  Contents contents_;
  std::vector<std::unique_ptr<Reader>> readers_;
  std::vector<std::pair<Reader*, std::size_t>> places_;
};

}  // namespace

const Format& model_format() {
  static const Format format{.name = "model",
                             .has_files = [](const Path& folder) { return has_weights(folder) || lists_parts(folder); },
                             .open = [](const Path& path, const ImportOptions&) -> std::unique_ptr<Reader> {
                               return std::make_unique<ModelReader>(path);
                             }};
  return format;
}

}  // namespace tstore::formats
