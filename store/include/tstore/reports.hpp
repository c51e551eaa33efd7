// What a store tells about itself.
#pragma once

#include <tstore/options.hpp>

namespace tstore {

/// A tensor's description as of one generation.
struct TensorInfo {
  std::string name;
  DType dtype = DType::uint8;
  Shape shape;
  Storage storage = Storage::chunked;
  /// `chunks` and `codec` are empty for mapped storage.
  Shape chunks;
  std::string codec;
  View fill_value = std::uint8_t{0};
  std::vector<std::string> dims;
  bool persistent = true;
  bool constant = false;
  /// The last commit that changed the tensor; 0 if none has yet.
  Generation generation = 0;
  /// The size of its committed elements on disk, after compression.
  std::uint64_t stored_bytes = 0;
};

struct LogEntry {
  struct Change {
    /// create, write, append, resize, rename, delete, dims, attrs, flush, freeze, persist, tag, untag or restore.
    std::string action;
    /// The tensor or tag; empty for the store's own attributes.
    std::string name;
    /// For write and append, a box around all that the commit wrote to the tensor.
    std::optional<Box> region;
  };
  Generation generation = 0;
  std::chrono::system_clock::time_point time;
  std::uint32_t process = 0;
  /// The first 32 changes, and how many more there were.
  std::vector<Change> changes;
  std::uint64_t omitted_changes = 0;
  std::string message;
};

/// What became of one name between two generations.
struct Difference {
  enum class Kind { added, removed, changed };

  std::string name;
  Kind kind = Kind::changed;
  /// They hold every element that differs or that only one side has, and do not overlap. They are made of the chunks
  /// that were written, whether or not their values changed, and of a mapped tensor's rows. Those of text, bytes and
  /// ragged rows are of cells.
  std::vector<Box> boxes;
  /// The keys of the attributes that differ, if both sides have the name.
  std::vector<std::string> attrs;
};

/// Where the disk space is, in bytes. The parts add up to the store's size.
struct Usage {
  /// Data that only a tag or an open snapshot still needs. What several need counts for the newest.
  struct Held {
    Generation generation = 0;
    /// Empty if it is an open snapshot or transaction that holds the generation.
    std::vector<std::string> tags;
    std::uint64_t bytes = 0;
  };
  /// The chunks of the newest generation, and mapped files.
  std::uint64_t live_bytes = 0;
  /// The sum over `held`.
  std::uint64_t held_bytes = 0;
  /// Waiting to be reclaimed, or written and not yet committed.
  std::uint64_t dead_bytes = 0;
  /// With its journal, and what only a repair has kept.
  std::uint64_t index_bytes = 0;
  std::vector<Held> held;
};

/// A region of a tensor that cannot be read.
struct Damage {
  /// Empty for damage to the index, which belongs to no one tensor.
  std::string tensor;
  Box region;
  std::string cause;
  /// Set if the newest generation does not use the damaged bytes, but this tag does.
  std::optional<std::string> tag;
};

}  // namespace tstore
