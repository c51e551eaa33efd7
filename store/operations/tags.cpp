#include "store/operations/tags.hpp"

#include "mmap/base/text.hpp"

namespace tstore {
namespace {

/// Returns whether there is one.
bool rely_on_tag(Draft& draft, std::string_view name) {
  const auto named = look_for_tag(IndexRead(draft.store()).transaction, name);
  return draft.reads.tags.emplace(name, named).first->second.has_value();
}

void check_elements_kept(Connection& connection, Generation generation) {
  GenerationReader then(connection, generation, GenerationReader::Kind::tag);
  std::vector<std::string> lacking;
  for (const std::string& name : then.keys({})) {
    if (!then.require(name)->versioned()) lacking.push_back(name);
  }
  if (lacking.empty()) return;
  fail<Unsupported>(
      "generation {} has not kept the elements of {}, since they are mapped and can change. To tag all else, "
      "set the option mapped to skip",
      generation, quote_some(lacking));
}

}  // namespace

void add_tag(Draft& draft, std::string_view name, const TagOptions& options) {
  check_name(name);
  if (options.overwrite && options.exist_ok) fail<InvalidArgument>("overwrite and exist_ok contradict each other");
  NewTag tag{std::string(name), options};
  if (options.at) tag.at = Pin::of(draft.store(), *options.at);
  if (options.at && std::holds_alternative<Generation>(*options.at) && options.mapped == Mapped::keep)
    check_elements_kept(draft.connection, tag.at->generation);
  if (options.overwrite) rely_on_tag(draft, name);
  draft.new_tags.push_back(std::move(tag));
}

void remove_tag(Draft& draft, std::string_view name) {
  check_name(name);
  const bool was_new = std::erase_if(draft.new_tags, [&](const NewTag& tag) { return tag.name == name; }) > 0;
  const bool is_removed = rely_on_tag(draft, name) && draft.removed_tags.emplace(name).second;
  if (!was_new && !is_removed) fail<NotFound>("there is no tag '{}'", name);
}

}  // namespace tstore
