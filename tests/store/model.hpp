// Operations on one-axis int32 tensors, applied to a real store and to a plain model of one.
#pragma once

#include "tests/store/helpers.hpp"

namespace tstore::testing {

struct Operation {
  enum Kind {
    create,
    create_mapped,
    write,
    append,
    resize,
    set_attr,
    freeze,
    rename,
    remove,
    tag,
    untag,
    restore,
    compact
  };
  Kind kind;
  /// A tensor or a tag.
  std::string name;
  /// The number of elements, and where a write puts them.
  std::int64_t count = 0;
  std::int64_t offset = 0;
  std::uint32_t seed = 0;
  std::string new_name;
};
/// One commit: a single call, or a transaction of several.
using Step = std::vector<Operation>;

struct ModelTensor {
  Ints values;
  Attributes attrs;
  bool mapped = false;
  bool constant = false;
  /// Follows it through renames. A store does not show it.
  int identity = 0;
  /// A tag shows a mapped tensor as constant.
  bool is_copy = false;
  bool operator==(const ModelTensor& other) const {
    return values == other.values && attrs == other.attrs && mapped == other.mapped && constant == other.constant;
  }
};
using Contents = std::map<std::string, ModelTensor>;

struct Model {
  void apply(const Step& step);
  bool operator==(const Model& other) const { return contents == other.contents && tags == other.tags; }

  Contents contents;
  std::map<std::string, Contents> tags;
  int created = 0;
};

/// Leaves out what a snapshot cannot show.
[[nodiscard]] Contents versioned(Contents contents);

void perform(const Store& store, const Step& step);
[[nodiscard]] Contents observe(const Snapshot& snapshot);
[[nodiscard]] Model observe(const Store& store);

/// Steps that between them make every kind of commit, and the models before the first and after each.
[[nodiscard]] const std::vector<Step>& every_kind_of_step();
[[nodiscard]] std::vector<Model> models_after(const std::vector<Step>& steps);

}  // namespace tstore::testing
