// All that the newest generation and the tags see, with each version visited once however many of them see it.
#pragma once

#include "store/chunked/stored_chunks.hpp"

namespace tstore {

/// The newest generation and every tagged one. They stay whole while this exists, even if a tag is removed.
class KeptGenerations {
 public:
  explicit KeptGenerations(Connection& connection);

  [[nodiscard]] Generation newest() const { return pin_.generation; }
  [[nodiscard]] const std::multimap<Generation, std::string>& tags() const { return tags_; }
  /// The newest of them that sees the version.
  [[nodiscard]] std::optional<Generation> seen_at(const index::Version& version) const;
  /// The size of all that they see, or somewhat more. With `all_mapped`, also of mapped tensors that can change.
  [[nodiscard]] std::uint64_t data_bytes(bool all_mapped) const;
  /// Nothing for the newest generation.
  [[nodiscard]] std::optional<std::string> tag_of(Generation generation) const;

  /// Visits the versions that one of them sees, with the newest that does.
  using Visitor = FunctionRef<void(const index::Version&, Generation seen_at)>;
  void for_each_seen(index::Table table, std::string_view prefix, Visitor visit) const;

  Connection& connection;

 private:
  const Lock all_tags_;
  std::multimap<Generation, std::string> tags_;
  const Pin pin_;
};

/// A version of a chunk.
struct KeptChunk {
  std::string key;
  Generation birth;
  Generation death;
  /// Its place in KeptTensor::versions.
  std::size_t seen_in;
  /// The place in its batch of the first version that has the same record, which after a restore may be another's.
  std::size_t record_of;
};

/// The versions of one tensor that are kept. Calls throw Corrupt, or Unsupported for what a later tstore wrote.
class KeptTensor {
 public:
  struct Version {
    Descriptor descriptor;
    Generation death;
    /// The newest kept generation that sees it. All that do see the same chunks and attributes.
    Generation seen_at;
  };

  /// Tags never keep a version that is not persistent, and the newest generation does only `with_transient`.
  KeptTensor(const KeptGenerations& kept, Id id, bool with_transient);

  /// The place in `versions` of the newest that sees a version of a chunk or an attribute.
  [[nodiscard]] std::optional<std::size_t> seen_in(const index::Version& version) const;
  /// Visits the chunks in batches, in the order of their keys. At the end it checks that the index listed them all.
  void for_each_batch(FunctionRef<void(std::span<const KeptChunk>)> visit) const;
  /// Finds each of a batch's records once, in windows of bounded size. `places` gives the window's places in the batch.
  using WindowVisitor = FunctionRef<void(const ChunkFormat&, const StoredChunks&, std::span<const std::size_t> places)>;
  void for_each_window(std::span<const KeptChunk> batch, WindowVisitor visit) const;

  /// Visits the tags' copies of a mapped tensor, newest first, as the tensor that each tag shows.
  void for_each_copy(FunctionRef<void(const Descriptor& copy, bool is_first_of_its_file)> visit) const;

  const Id id;
  /// Newest first.
  std::vector<Version> versions;

 private:
  [[nodiscard]] std::size_t versions_from(Generation generation) const;

  const KeptGenerations& kept_;
  Connection& connection_;
};

}  // namespace tstore
