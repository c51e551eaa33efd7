// The edits to the index of which every generation is made.
#pragma once

#include "store/generations/index_write.hpp"
#include "store/generations/pin.hpp"
#include "store/maintenance/upkeep.hpp"
#include "store/schema/descriptor.hpp"

namespace tstore {

/// The log has at least the last so many.
inline constexpr Generation logged_commits = 1000;

/// Reads what GenerationWriter::log and finish wrote.
[[nodiscard]] LogEntry decode_log_entry(const index::Entry& stored);

/// The next generation, while it is being written inside an IndexWrite.
class GenerationWriter {
 public:
  explicit GenerationWriter(IndexWrite& write) : write(write), generation(write.header.generation + 1) {}

  /// The tensor as this writer has left it so far, or null.
  [[nodiscard]] DescriptorPointer find(Id tensor) const {
    return find_descriptor(write.transaction, tensor, generation);
  }

  void put_descriptor(const Descriptor& tensor);
  /// Free all names that are given up before binding any. A tensor that still has the name must be an abandoned one,
  /// and is deleted.
  void bind_name(const Descriptor& tensor);
  void free_name(const Descriptor& tensor);
  /// Throws InvalidArgument if they would be too large.
  void change_attrs(Id owner, const AttributeChanges& changes);
  /// An empty address removes the chunk. Returns the size of the record that it replaces.
  std::uint32_t put_chunk(std::string_view key, const index::Address& address);
  /// These two leave it to the caller to make the descriptor agree.
  void add_to_tail(Id tensor, std::int64_t first_row, std::string_view rows);
  void retire_tail(Id tensor);
  /// These three are for a tensor that this generation creates, and look at no other's entries.
  void add_descriptor(const Descriptor& tensor);
  void add_attrs(Id owner, const AttributeChanges& attrs);
  void add_chunk(std::string_view key, const index::Address& address);
  /// Throws if an entry that remove() needs cannot be read.
  void check_removable(const Descriptor& tensor) const;
  /// Takes constant time: the reclaimer retires the chunks afterwards.
  void remove(const Descriptor& tensor);

  /// Throws Exists, or Expired for an earlier generation that is no longer whole.
  void add_tag(const std::string& name, Generation tagged);
  /// Only this generation sees it, and so it lasts as long as a tag or pin keeps that.
  void add_copy(Id tensor, const index::Copy& copy);
  /// Throws NotFound.
  void remove_tag(const std::string& name);

  void log(std::string_view action, std::string_view name, const std::optional<Box>& region = {});
  [[nodiscard]] CommitSummary finish(const std::string& message = {});

  IndexWrite& write;
  const Generation generation;

 private:
  void add_attribute(Id owner, const std::string& key, const std::string& value);
  [[nodiscard]] std::vector<std::string> living_keys(index::Table table, Id owner) const;

  /// The newest tagged generation, if tags cover the tensor. Naming it spares the reclaimer a look at each version.
  [[nodiscard]] std::optional<Generation> holder_of(const Descriptor& tensor);

  std::optional<Generation> last_tag_;
  bool knows_last_tag_ = false;
  index::Commit log_entry_;
  CommitSummary summary_;
};

}  // namespace tstore
