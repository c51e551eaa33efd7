// Reading boxes of one ND4J array, from a file of its own or an entry of an archive.
#pragma once

#include "tools/formats/nd4j/buffer_reader.hpp"
#include "tools/formats/nd4j/layout.hpp"

namespace tstore::formats::nd4j {

/// Raw elements in a file are read where they lie. Compressed ones are read in sequence if they are packed in C or
/// Fortran order, and otherwise unpacked into a temporary file first.
class ArrayReader {
 public:
  struct Input {
    /// Gives the bytes from their start, as often as it is called.
    std::function<std::unique_ptr<ByteSource>()> open;
    std::uint64_t size;
    /// The same bytes, if they are a whole file. It outlives the reader.
    const File* file = nullptr;
  };

  /// Checks every header. Throws DamagedFile or Unsupported.
  explicit ArrayReader(Input input);

  /// Has no name.
  [[nodiscard]] const Member& member() const { return member_; }
  /// As Reader::read.
  [[nodiscard]] View read(const Box& box);

 private:
  void start();
  void check_nothing_follows();
  void check_payload_is_no_type_field();
  [[nodiscard]] bool is_packed(bool fortran_order) const;
  [[nodiscard]] View read_in_sequence(std::int64_t first, const Shape& shape);
  [[nodiscard]] View read_in_place(std::int64_t first, const Shape& shape);
  View next_elements(std::int64_t count);
  void unpack();

  Input input_;
  std::unique_ptr<ByteSource> source_;
  std::optional<BufferReader> data_;
  /// The number of the element that data_ gives next.
  std::int64_t next_ = 0;
  Layout layout_;
  Member member_;
  /// The axes in order of falling stride.
  Shape axes_;
  std::optional<File> unpacked_;
  WindowBuffer window_;
};

}  // namespace tstore::formats::nd4j
