#include "tests/store/model.hpp"

#include <set>

namespace tstore::testing {
namespace {

using enum Operation::Kind;

constexpr std::int32_t fill = -1;
constexpr std::int64_t chunk_length = 700;

void apply_to_model(Model& model, const Operation& operation) {
  const auto& [kind, name, count, offset, seed, new_name] = operation;
  const Ints data = random_ints(count, seed);
  Contents& contents = model.contents;
  std::set<int> frozen;
  for (const auto& [tensor_name, tensor] : contents) {
    if (tensor.constant) frozen.insert(tensor.identity);
  }
  switch (kind) {
    case create:
    case create_mapped:
      contents[name] = {.values = data, .mapped = kind == create_mapped, .identity = ++model.created};
      break;
    case write: std::ranges::copy(data, contents.at(name).values.begin() + offset); break;
    case append: std::ranges::copy(data, std::back_inserter(contents.at(name).values)); break;
    case resize: contents.at(name).values.resize(count, fill); break;
    case set_attr: contents.at(name).attrs["seed"] = std::to_string(seed); break;
    case freeze: contents.at(name).constant = true; break;
    case rename: contents[new_name] = std::move(contents.extract(name).mapped()); break;
    case remove: contents.erase(name); break;
    case tag:
      for (auto& [tagged_name, tensor] : model.tags[name] = contents)
        tensor.is_copy = tensor.mapped && !std::exchange(tensor.constant, tensor.constant || tensor.mapped);
      break;
    case untag: model.tags.erase(name); break;
    case restore:
      for (auto& [restored_name, tensor] : contents = model.tags.at(name))
        tensor.constant = (tensor.constant && !tensor.is_copy) || frozen.contains(tensor.identity);
      break;
    case compact: break;
  }
}

void apply_to_editor(const Editor& editor, const Operation& operation) {
  const auto& [kind, name, count, offset, seed, new_name] = operation;
  const Ints data = random_ints(count, seed);
  switch (kind) {
    case create:
      editor.create(name, {.data = data, .chunks = {chunk_length}, .fill_value = fill, .overwrite = true});
      break;
    case create_mapped:
      editor.create(name, {.data = data, .storage = Storage::mapped, .fill_value = fill, .overwrite = true});
      break;
    case write: editor[name].write({Slice{offset, offset + count}}, data); break;
    case append: editor[name].append(data); break;
    case resize: editor[name].resize({count}); break;
    case set_attr: editor[name].update_attrs({{"seed", std::to_string(seed)}}); break;
    case freeze: editor[name].freeze(); break;
    case rename: editor.rename(name, new_name); break;
    case remove: editor.remove(name); break;
    default: throw std::logic_error("only a store can do that");
  }
}

Contents observe_catalog(const Catalog& catalog, bool versioned_only) {
  Contents contents;
  for (const std::string& name : catalog.keys()) {
    const TensorInfo info = catalog.info(name);
    const bool mapped = info.storage == Storage::mapped;
    if (versioned_only && mapped && !info.constant) continue;
    const Tensor tensor = catalog[name];
    contents[name] = {values(tensor), tensor.attrs(), mapped, info.constant};
  }
  return contents;
}

}  // namespace

void Model::apply(const Step& step) {
  for (const Operation& operation : step) apply_to_model(*this, operation);
}

Contents versioned(Contents contents) {
  std::erase_if(contents, [](const auto& entry) { return entry.second.mapped && !entry.second.constant; });
  return contents;
}

void perform(const Store& store, const Step& step) {
  const Operation& last = step.back();
  if (step.size() > 1) {
    Transaction transaction = store.transaction({.tag = last.kind == tag ? std::optional(last.name) : std::nullopt});
    for (const Operation& operation : step) {
      if (operation.kind != tag) apply_to_editor(transaction, operation);
    }
    transaction.commit();
    return;
  }
  switch (last.kind) {
    case tag: store.tag(last.name); break;
    case untag: store.untag(last.name); break;
    case restore: store.restore(last.name); break;
    case compact: store.compact(); break;
    default: apply_to_editor(store, last);
  }
}

Contents observe(const Snapshot& snapshot) { return observe_catalog(snapshot, true); }

Model observe(const Store& store) {
  Model model{observe_catalog(store, false), {}};
  for (const auto& [name, generation] : store.tags()) model.tags[name] = observe(store.snapshot(name));
  return model;
}

const std::vector<Step>& every_kind_of_step() {
  static const std::vector<Step> steps{
      {{create, "a", 3000, 0, 1}},
      {{write, "a", 900, 500, 2}},
      {{append, "a", 1000, 0, 3},
       {create, "b", 2000, 0, 4},
       {create_mapped, "m", 1500, 0, 5},
       {set_attr, "a", 0, 0, 6}},
      {{append, "m", 1200, 0, 7}},
      {{append, "a", 3, 0, 13}},
      {{append, "b", 5, 0, 14}},
      {{resize, "m", 3000}},
      {{freeze, "m"}},
      {{write, "b", 10, 5, 8}, {tag, "first"}},
      {{resize, "a", 1000}},
      {{rename, "b", 0, 0, 0, "c"}},
      {{remove, "m"}},
      {{write, "c", 2000, 0, 9}},
      {{compact}},
      {{restore, "first"}},
      {{append, "b", 95, 0, 15}},
      {{untag, "first"}},
      {{create, "a", 1500, 0, 10}},
      {{remove, "m"}, {write, "b", 1000, 1000, 11}},
      {{create_mapped, "n", 1200, 0, 12}, {tag, "second"}},
      {{remove, "n"}},
      {{restore, "second"}},
      {{untag, "second"}},
      {{compact}},
  };
  return steps;
}

std::vector<Model> models_after(const std::vector<Step>& steps) {
  std::vector<Model> models(1);
  for (const Step& step : steps) {
    models.push_back(models.back());
    models.back().apply(step);
  }
  return models;
}

}  // namespace tstore::testing
