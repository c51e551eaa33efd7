// Arrays of records and of strings, whose items a file has as runs of bytes, as one member for each field.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// From NumPy's code, such as "<f4", "|S8" or "<M8[s]". One that tstore lacks has a skip_reason, and a size if the code
/// tells it.
[[nodiscard]] Field numpy_field(std::string_view given);
/// Adds the fields of a part that lies at `offset` of a record, as an array of that shape.
void add_nested(std::vector<Field>& record, std::vector<Field> part, const std::string& name, std::size_t offset,
                const Shape& shape, std::size_t part_bytes);
/// Gives the member those fields, or just their type if they are one plain element.
void set_fields(Member& member, std::vector<Field> fields, std::size_t item_bytes);

/// Shows each field of the reader's members as a member.
[[nodiscard]] std::unique_ptr<Reader> with_fields(std::unique_ptr<Reader> reader);

/// Where a cell of a box lies in the array, for a message.
[[nodiscard]] std::string place_of(const Box& box, std::int64_t cell);
/// Strings as the items of a utf32 or zero_padded field. Throws InvalidArgument for one that ends with a zero.
[[nodiscard]] View padded(const RaggedArray& cells, const Box& box, const Field& field);

/// Text as the C libraries take it: an array of pointers to strings that end with a zero.
class CStrings {
 public:
  /// Throws InvalidArgument for text that has a zero byte.
  CStrings(const RaggedArray& cells, const Box& box, std::string_view format, std::string_view remedy);
  CStrings(const CStrings&) = delete;
  CStrings& operator=(const CStrings&) = delete;

  [[nodiscard]] const void* data() const { return static_cast<const void*>(starts_.data()); }

 private:
  std::string texts_;
  std::vector<const char*> starts_;
};

}  // namespace tstore::formats
