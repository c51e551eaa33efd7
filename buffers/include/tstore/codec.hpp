// Codecs: finding them by name, adding your own, and compressing buffers. docs/codecs.md gives the error bounds.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tstore/buffer.hpp>

namespace tstore {

struct CodecInfo {
  /// The spelling that tensors report, such as "uint8" or "zstd:5".
  std::string name;
  bool lossy = false;
  bool custom = false;
};

/// The built-in codecs, then the custom ones in the order of their registration.
[[nodiscard]] std::vector<CodecInfo> list_codecs();
/// Takes a listed name, "zstd:<level>", "none" (noop) or "unit8" (uint8), in any letter case. Throws InvalidArgument,
/// listing the names.
[[nodiscard]] CodecInfo parse_codec(std::string_view name);

/// A codec of your own, for tensors and buffers.
///
/// Many threads call it at once, in forked children too, and it must not call into a store. Its bytes have no
/// alignment, and elements are little-endian. Whatever it throws fails the call that used it, with the codec's name and
/// the cause. Each payload is decoded and checked before it is kept, so a faulty codec fails the write and loses
/// nothing.
class CustomCodec {
 public:
  /// What the elements are.
  struct Format {
    DType dtype;
    /// One element: the tensor's fill value, or zero for a buffer.
    std::span<const std::byte> fill_value;
  };

  virtual ~CustomCodec() = default;

  [[nodiscard]] virtual bool accepts(DType /*dtype*/) const { return true; }
  /// A lossy codec may change any element but those with the bits of the fill value. A write to part of a chunk
  /// encodes the rest again, so values that it has decoded should come through unchanged.
  [[nodiscard]] virtual bool lossy() const { return false; }

  /// The most that encode() can write for so many bytes of elements: up to four times as many, plus 1 MiB.
  [[nodiscard]] virtual std::size_t max_payload(const Format& format, std::size_t element_bytes) const = 0;
  /// `payload` has room for max_payload() bytes. Returns how many were written.
  virtual std::size_t encode(const Format& format, std::span<const std::byte> elements,
                             std::span<std::byte> payload) const = 0;
  /// Returns how many bytes were written, which must be all of `elements`. It must stay inside both spans whatever the
  /// payload holds, and read all that any earlier version of the codec stored.
  virtual std::size_t decode(const Format& format, std::span<const std::byte> payload,
                             std::span<std::byte> elements) const = 0;
};

/// Adds a codec for the life of this process and of the children that it then forks. Any thread may call it.
///
/// The name has 1 to 64 ASCII letters, digits, '_', '-' or '.', and its case is ignored. Tensors store only the name,
/// so each program that opens them must register the codec. Throws InvalidArgument, or Exists if the name is taken.
void register_codec(std::string_view name, std::shared_ptr<const CustomCodec> codec);

/// A buffer's elements in encoded form. Whoever keeps these members can decompress them later, in any process.
struct CompressedBuffer {
  std::string codec;
  /// The type and number of the original elements.
  DType dtype = DType::uint8;
  std::int64_t size = 0;
  /// As in docs/format-payload.md.
  std::vector<std::byte> payload;
  /// Of the other members. compress() sets it, and decompress() checks it if it is there.
  std::optional<std::uint64_t> checksum = std::nullopt;
};

/// Throws InvalidType if the codec does not take the buffer's type, and InvalidArgument for an unknown codec or a
/// value that the codec cannot hold.
[[nodiscard]] CompressedBuffer compress(const Buffer& buffer, std::string_view codec = "zstd");
/// Returns a new buffer on the heap, of the original type. Throws Corrupt, or Unsupported for an unknown codec.
[[nodiscard]] Buffer decompress(const CompressedBuffer& compressed);

}  // namespace tstore
