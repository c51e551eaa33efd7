// What keeps a generation from being reclaimed: pins and tags.
#pragma once

#include "store/generations/index_read.hpp"

namespace tstore {

/// Keeps a generation whole.
struct Pin {
  [[nodiscard]] static Pin newest(SharedStore& store);
  /// Throws NotFound.
  [[nodiscard]] static Pin tagged(SharedStore& store, std::string_view tag);
  /// Throws Expired. Unless something else holds the generation meanwhile, later reads may too.
  [[nodiscard]] static Pin at(SharedStore& store, Generation generation);
  [[nodiscard]] static Pin of(SharedStore& store, const Version& version);

  Generation generation = 0;
  Lock lock;
};

[[nodiscard]] std::optional<Generation> look_for_tag(const index::Transaction& transaction, std::string_view tag);
/// Throws NotFound.
[[nodiscard]] Generation find_tag(const index::Transaction& transaction, std::string_view tag);
/// Throws Exists.
void check_tag_is_free(const index::Transaction& transaction, std::string_view tag);
[[nodiscard]] std::multimap<Generation, std::string> tags_by_generation(SharedStore& store);

}  // namespace tstore
