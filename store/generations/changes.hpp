// Finding what differs between two generations in the index, without going through what does not.
#pragma once

#include "store/generations/generation_reader.hpp"

namespace tstore {

/// Both generations stay pinned while it is used.
class ChangeSearch {
 public:
  ChangeSearch(Connection& connection, Generation earlier, Generation later);

  /// The tensors of which the two see different versions, or only one sees any. It may give others too.
  [[nodiscard]] std::set<Id> tensors() const;
  /// The keys of the chunks whose records differ, in order, for a tensor that both see.
  [[nodiscard]] std::set<std::string> chunks(const Descriptor& before, const Descriptor& after) const;

 private:
  /// What the log says of the commits between the two.
  struct Logged {
    /// Under each name in it, the boxes that were written, packed as they are there.
    std::map<std::string, std::set<std::string>> regions;
    bool has_all_commits = false;
    bool lacks_names = false;
    bool has_renames = false;
  };

  [[nodiscard]] Logged read_log() const;
  /// Visits the keys of the chunks in those regions, but for regions that are too large to be worth it.
  void for_each_logged_chunk(const Descriptor& tensor, FunctionRef<void(std::string_view)> visit) const;
  /// Visits the keys with that prefix of which the earlier sees a version that has died, unless writers keep moving
  /// them, in which case it returns false.
  bool for_each_replaced(index::Table table, const std::string& prefix,
                         FunctionRef<void(std::string_view)> visit) const;
  /// From a stored key on, the keys of which one of the two sees a version that the other does not.
  void scan(index::Table table, const std::string& prefix, const std::string& from,
            FunctionRef<void(std::string_view)> visit) const;

  Connection& connection_;
  const Generation earlier_;
  const Generation later_;
  const Logged logged_;
};

}  // namespace tstore
