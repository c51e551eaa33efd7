// What a transaction has read, and whether later commits have changed it.
#pragma once

#include <set>

#include "store/generations/generation_reader.hpp"

namespace tstore {

struct ReadSet {
  /// A tensor that is listed at all must still exist, and must not have been shrunk, frozen or restored.
  struct OfTensor {
    std::uint32_t extent_axes = 0;
    /// The chunks of these, absent ones too.
    std::vector<PlanPointer> plans;
    /// Any change at all is a conflict.
    bool everything = false;
  };

  /// Throws Conflict unless all of it is the same at both generations. `from` must be pinned.
  void check_unchanged(const index::Transaction& transaction, Generation from, Generation to) const;

  std::set<std::string, std::less<>> names;
  std::set<std::string, std::less<>> prefixes;
  /// The owners of which it read all attributes, and those of which it read single ones.
  std::set<Id> attrs;
  std::map<Id, std::set<std::string>> attr_keys;
  std::map<Id, OfTensor> tensors;
  /// What each named when it was looked at, since tags have no versions.
  std::map<std::string, std::optional<Generation>, std::less<>> tags;
};

/// Whether two generations see different versions of a key. Moving a chunk's record does not make a new version.
[[nodiscard]] bool differs(index::Cursor& cursor, std::string_view key, Generation from, Generation to);

}  // namespace tstore
