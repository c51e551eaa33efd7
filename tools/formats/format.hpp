// What a file format implements. To add one, define a Format in a file of its own and list it in registry.cpp.
#pragma once

#include <tstore/formats.hpp>

#include "mmap/file.hpp"
#include "tools/formats/region.hpp"

namespace tstore::formats {

/// An input file is malformed or cut short, as opposed to a store.
struct DamagedFile : Corrupt {
  using Corrupt::Corrupt;
};

/// One array in a file.
struct Member {
  /// Unused in formats of a single array.
  std::string name;
  DType dtype = DType::uint8;
  Shape shape;
  std::vector<std::string> dims;
  Attributes attrs;
  /// Why it cannot be imported, as in "it holds text". Only the name counts then.
  std::optional<std::string> skip_reason;
  /// How a reader wants to be asked for the elements.
  Sweep sweep;
};

struct Contents {
  std::vector<Member> members;
  Attributes attrs;
};

/// An open file or folder, whose structure has been validated.
class Reader {
 public:
  virtual ~Reader() = default;
  [[nodiscard]] virtual const Contents& contents() const = 0;
  /// A box that is not empty, in any strides and byte order. The view is valid until the next call. A
  /// sequential member gets its boxes in order, but may be asked to start again from its first element.
  [[nodiscard]] virtual View read(std::size_t member, const Box& box) = 0;
};

/// A file or folder being written. Members come in order, and each element comes once.
class Writer {
 public:
  virtual ~Writer() = default;
  /// How it wants to be given the elements.
  [[nodiscard]] virtual Sweep sweep() const { return {}; }
  /// `elements` has the member's type and the box's shape, and is packed in C order.
  virtual void write(std::size_t member, const Box& box, const View& elements) = 0;
  /// Completes and syncs everything.
  virtual void finish() = 0;
};

struct Format {
  std::string_view name;
  /// In lower case, with the dot.
  std::vector<std::string_view> extensions;
  /// Whether a file holds exactly one array, which has no name.
  bool single_array;
  /// Given up to 64 bytes from the start of a file.
  bool (*has_magic)(std::string_view start);
  bool (*holds)(DType dtype);
  /// Throws DamagedFile, or Unsupported past a limit. Callers add the file's name to the message.
  std::unique_ptr<Reader> (*open)(const Path& path, const ImportOptions& options);
  /// Makes a file or folder at `path`, where nothing is yet. `contents` outlives the writer.
  std::unique_ptr<Writer> (*create)(const Path& path, const Contents& contents);
};

[[nodiscard]] const Format& npy_format();
[[nodiscard]] const Format& safetensors_format();

/// The format of that name if one is given, else by the magic bytes, else by the extension. Throws Unsupported.
[[nodiscard]] const Format& format_to_read(const Path& path, const std::optional<std::string>& name);
[[nodiscard]] const Format& format_to_write(const Path& path, const std::optional<std::string>& name);

}  // namespace tstore::formats
