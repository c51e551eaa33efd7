// The options of calls. Fill them with designated initializers. Every member has a default, or -Wextra would warn of
// those that are left out.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tstore/view.hpp>

namespace tstore {

/// The ID of a commit. A new store is at 0, and each commit adds 1.
using Generation = std::uint64_t;

/// A tag, or a generation.
using Version = std::variant<std::string, Generation>;

/// Each value is one JSON text, such as `"kelvin"` with its quotes, `3` or `[1, 2]`. Up to 16 MiB in all.
using Attributes = std::map<std::string, std::string>;
/// Attributes to set, or with no value to remove.
using AttributeChanges = std::map<std::string, std::optional<std::string>>;

/// Called on the calling thread with the bytes done and the bytes in all. Throwing from it cancels the call.
/// Both are 0 while the call waits for a pipe or does not know the total yet.
using ProgressCallback = std::function<void(std::uint64_t, std::uint64_t)>;

/// No mode discards what a store holds.
enum class Mode { read, read_write, create_if_missing, create_new };

struct OpenOptions {
  Mode mode = Mode::read;
  /// Whether commits survive power loss (the default), or only a killed process. It is fixed when the store is
  /// created; asking an existing store for the other setting is InvalidArgument.
  std::optional<bool> sync = std::nullopt;
  /// The most threads that one call uses. 0 means one per core that the process may use.
  unsigned threads = 0;
  /// The bound on decoded chunks kept for later reads.
  std::size_t cache_bytes = std::size_t{32} << 20;
  /// How long a call waits for another writer that makes no progress, before it throws Busy.
  std::chrono::milliseconds busy_timeout{30'000};
  /// Called often during long calls, on the calling thread. It cancels the call by throwing, and nothing is committed.
  std::function<void()> check_interrupt{};
  /// Opens a store without `sync` even though a reboot damaged it, to inspect and repair it.
  bool salvage = false;
  /// What the log says of each commit made through this Store, unless its transaction has a message of its own.
  std::string message{};
  /// For a remote: a folder that keeps what was fetched, which processes may share, and the bound on its size.
  std::filesystem::path cache_dir{};
  std::uint64_t cache_dir_bytes = std::uint64_t{10} << 30;
};

/// The numbers are part of the stored format.
enum class Storage : std::uint8_t {
  chunked = 1,  ///< Compressed, checksummed and transactional.
  mapped = 2,   ///< One flat file that behaves like shared memory.
};

/// How to choose a chunk shape: of about 64 KiB, or for up to 2^20 items of 8 KiB or more, one item of the first axis.
enum class Chunking {
  /// rows where an item of the first axis is small. Otherwise tiles of one item if the tensor is likely to grow, having
  /// at most 16 items or "time" in the name of that axis, and else blocks.
  automatic,
  rows,    ///< Whole items of the first axis.
  blocks,  ///< Near-cubic.
};

/// A rule, or a chunk shape of up to 256 MiB, in which -1 is the whole axis.
struct Chunks : std::variant<Chunking, Shape> {
  using variant::variant;
  Chunks(std::initializer_list<std::int64_t> shape) : variant(Shape(shape)) {}
};

/// A shape that may be left out. Unlike with std::optional, `{100}` is a shape of one axis; `Shape{}` is rank 0.
struct OptionalShape : std::optional<Shape> {
  using optional::optional;
  OptionalShape(std::initializer_list<std::int64_t> shape) : optional(Shape(shape)) {}
};

struct CreateOptions {
  /// Both default to those of `data`. With DType::text, DType::bytes, or `ragged` as one extent after the first, the
  /// tensor is chunked, with a lossless codec, and starts with empty cells.
  OptionalShape shape = std::nullopt;
  std::optional<DType> dtype = std::nullopt;
  /// The first contents, broadcast to the shape.
  std::optional<View> data = std::nullopt;
  /// For `data` and `fill_value`.
  Cast cast = Cast::checked;
  Storage storage = Storage::chunked;
  /// `chunks` and `codec` apply to chunked storage only.
  Chunks chunks = Chunking::automatic;
  std::string codec = "zstd";
  /// One element: what unwritten elements read as. If absent, 0, not_a_time, or the least float8_e8m0fnu.
  std::optional<View> fill_value = std::nullopt;
  /// A name for each axis, or none.
  std::vector<std::string> dims{};
  Attributes attrs{};
  /// If false, the tensor lasts only while some process has a handle to it.
  bool persistent = true;
  /// If true, the tensor cannot change once the commit that creates it is made.
  bool constant = false;
  /// Replaces a tensor of the same name, in the same commit.
  bool overwrite = false;
  /// Returns a tensor of the same name as it is, if its type and all extents after the first agree.
  bool exist_ok = false;
};

struct ReadOptions {
  /// The type of the result. The tensor's if absent.
  std::optional<DType> dtype = std::nullopt;
  Cast cast = Cast::checked;
};

struct WriteOptions {
  Cast cast = Cast::checked;
  /// Leaves alone each chunk whose elements would stay the same, so that tags go on sharing it, and commits nothing if
  /// that is all of them. It costs a read. A mapped tensor is written regardless.
  bool skip_equal = false;
};

/// What is absent is taken from the source.
struct CopyOptions {
  std::optional<DType> dtype = std::nullopt;
  Cast cast = Cast::checked;
  std::optional<Storage> storage = std::nullopt;
  std::optional<Chunks> chunks = std::nullopt;
  std::optional<std::string> codec = std::nullopt;
  bool persistent = true;
  bool constant = false;
  bool overwrite = false;
  ProgressCallback progress{};
};

/// What to do about the elements of mapped tensors that are not constant, which a tag must copy to keep.
enum class Mapped { keep, skip };

struct TagOptions {
  Mapped mapped = Mapped::keep;
  /// Tags this in place of today's data. A generation must still be held, as for Store::snapshot. If it has mapped
  /// tensors that can change and no tag copied them then, that is Unsupported unless they are skipped.
  std::optional<Version> at = std::nullopt;
  /// Moves a tag of the same name.
  bool overwrite = false;
  /// Leaves a tag of the same name as it is.
  bool exist_ok = false;
};

struct RestoreOptions {
  /// With `skip`, all such tensors are left as they are.
  Mapped mapped = Mapped::keep;
};

struct TransactionOptions {
  /// Names the generation that the commit makes. A name that is taken fails the commit with Exists.
  std::optional<std::string> tag = std::nullopt;
  /// For that tag.
  Mapped mapped = Mapped::keep;
  /// For the log: up to 4,096 bytes of UTF-8.
  std::string message{};
};

}  // namespace tstore
