#include "tools/formats/base/fields.hpp"

#include <boost/locale/utf.hpp>
#include <charconv>

#include <tstore/checks.hpp>

#include "buffers/view/copy.hpp"
#include "mmap/base/text.hpp"

namespace tstore::formats {
namespace {

namespace utf = boost::locale::utf;
using Layout = Field::Layout;

constexpr std::size_t max_item_bytes = 1 << 30;
constexpr std::int64_t sampled_cells = 256;

/// False if it is not valid.
bool decode_utf32(Bytes item, std::endian byte_order, std::string& text) {
  text.clear();
  for (std::size_t at = 0; at < item.size(); at += sizeof(char32_t)) {
    const auto stored = load<std::uint32_t>(&item[at]);
    const utf::code_point point = byte_order == std::endian::big ? __builtin_bswap32(stored) : stored;
    if (!utf::is_valid_codepoint(point)) return false;
    utf::utf_traits<char>::encode(point, std::back_inserter(text));
  }
  text.resize(text.find_last_not_of('\0') + 1);
  return true;
}

std::string_view unpadded(std::string_view item, Layout layout) {
  if (layout == Layout::zero_ended) return item.substr(0, item.find('\0'));
  if (layout == Layout::unpadded) return item;
  return item.substr(0, item.find_last_not_of(layout == Layout::space_padded ? std::string_view(" \0", 2)
                                                                             : std::string_view("\0", 1)) +
                            1);
}

void add_pointed(RaggedBuilder& cells, const Field& field, const std::byte* item) {
  Field::Pointed pointed{};
  if (field.layout == Layout::c_string) {
    std::memcpy(static_cast<void*>(&pointed.values), item, sizeof pointed.values);
    return cells.add_text(pointed.values == nullptr ? "" : static_cast<const char*>(pointed.values));
  }
  std::memcpy(&pointed, item, sizeof pointed);
  cells.add_row(View(View::Memory{.data = pointed.values,
                                  .dtype = is_string(field.dtype) ? DType::uint8 : field.dtype,
                                  .shape = {static_cast<std::int64_t>(pointed.count)},
                                  .byte_order = field.byte_order}));
}

class FieldReader final : public Reader {
 public:
  explicit FieldReader(std::unique_ptr<Reader> items) : items_(std::move(items)), contents_(items_->contents()) {
    for (std::size_t index = 0; const Member& member : std::exchange(contents_.members, {})) {
      if (member.fields.empty()) {
        contents_.members.push_back(member);
        parts_.push_back({index, nullptr});
      } else {
        add_fields(index);
      }
      ++index;
    }
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t member, const Box& box) override {
    const auto [index, field] = parts_[member];
    if (field == nullptr) cached_.reset();
    return field == nullptr ? items_->read(index, box) : view_of(index, *field, box, field->dtype);
  }

  RaggedArray read_cells(std::size_t member, const Box& box) override {
    const auto [index, field] = parts_[member];
    const View items = view_of(index, *field, box, std::nullopt).copy();
    RaggedBuilder cells(field->dtype);
    std::string text;
    for (std::int64_t i = 0, count = element_count(box.shape); i < count; ++i) {
      const Bytes item(items.data() + i * field->size, field->size);
      if (field->layout >= Layout::c_string) {
        add_pointed(cells, *field, item.data());
      } else if (field->layout != Layout::utf32) {
        cells.add_text(unpadded(text_of(item), field->layout));
      } else if (decode_utf32(item, field->byte_order, text)) {
        cells.add_text(text);
      } else {
        fail<DamagedFile>("the text at {}{} is not Unicode", place_of(box, i),
                          contents_.members[member].name.empty() ? "" : " of " + quote(contents_.members[member].name));
      }
    }
    return cells.finish(box.shape);
  }

  std::optional<CellSet> written_cells(std::size_t member) override {
    return parts_[member].field == nullptr ? items_->written_cells(parts_[member].index) : std::nullopt;
  }

 private:
  struct Part {
    std::size_t index;
    const Field* field;
  };
  struct Cached {
    std::size_t index;
    Box box;
    View items;
  };

  void add_fields(std::size_t index) {
    const Member& all = items_->contents().members[index];
    Group group{all.shape, all.sweep, all.cell_bytes};
    for (const Field& field : all.fields) {
      Member& member = contents_.members.emplace_back(Member{.name = all.name + field.name,
                                                             .dtype = field.dtype,
                                                             .shape = all.shape,
                                                             .dims = all.dims,
                                                             .attrs = all.attrs,
                                                             .skip_reason = field.skip_reason,
                                                             .sweep = all.sweep,
                                                             .follows_stem = all.follows_stem,
                                                             .group = contents_.groups.size()});
      parts_.push_back({index, &field});
      if (all.shape.size() + field.shape.size() + 1 >= max_rank) member.skip_reason = "it has too many axes";
      if (member.skip_reason) continue;
      member.attrs.insert(field.attrs.begin(), field.attrs.end());
      for (const std::int64_t extent : field.shape) {
        member.shape.push_back(extent);
        if (!all.sweep.block.empty()) member.sweep.block.push_back(std::max<std::int64_t>(extent, 1));
      }
      if (field.layout == Layout::element) {
        if (!member.dims.empty()) member.dims.resize(member.shape.size());
        continue;
      }
      member.cell_bytes =
          static_cast<std::int64_t>(2 * sizeof(std::int64_t) + field.size) + pointed_bytes(parts_.size() - 1);
      group.bytes += member.cell_bytes * element_count(field.shape);
      if (!is_string(field.dtype)) member.shape.push_back(ragged);
      if (!member.dims.empty()) member.dims.resize(member.shape.size());
    }
    contents_.groups.push_back(group);
  }

  /// How much a cell has outside its item, going by the first ones.
  std::int64_t pointed_bytes(std::size_t member) {
    const Shape& shape = contents_.members[member].shape;
    if (parts_[member].field->layout < Layout::c_string || element_count(shape) == 0) return 0;
    Box first{Shape::filled(shape.size(), 0), shape};
    for (std::int64_t axis = std::ssize(shape) - 1, room = sampled_cells; axis >= 0; room /= first.shape[axis--])
      first.shape[axis] = std::min(shape[axis], room);
    return read_cells(member, first).values.nbytes() / element_count(first.shape);
  }

  /// Without a type, as bytes with one more axis.
  View view_of(std::size_t index, const Field& field, const Box& box, std::optional<DType> dtype) {
    const std::size_t rank = box.shape.size() - field.shape.size();
    const Box outer{Shape(std::span(box.origin).first(rank)), Shape(std::span(box.shape).first(rank))};
    if (!cached_ || cached_->index != index || cached_->box.origin != outer.origin ||
        cached_->box.shape != outer.shape) {
      cached_.reset();
      cached_ = {index, outer, items_->read(index, outer)};
    }
    const std::byte* first = cached_->items.data() + field.offset;
    Shape strides(std::span(cached_->items.strides()).first(rank));
    for (std::size_t axis = 0; axis < field.shape.size(); ++axis) {
      first += box.origin[rank + axis] * field.strides[axis];
      strides.push_back(field.strides[axis]);
    }
    if (dtype)
      return View(View::Memory{
          .data = first, .dtype = *dtype, .shape = box.shape, .strides = strides, .byte_order = field.byte_order});
    return View(View::Memory{.data = first,
                             .shape = with_last(box.shape, static_cast<std::int64_t>(field.size)),
                             .strides = with_last(strides, 1)});
  }

  std::unique_ptr<Reader> items_;
  Contents contents_;
  std::vector<Part> parts_;
  std::optional<Cached> cached_;
};

}  // namespace

Field numpy_field(std::string_view given) {
  const std::string_view code = given.substr(given.find_first_of("<>|=") == 0 ? 1 : 0);
  Field field{.byte_order = given.starts_with('>') ? std::endian::big : std::endian::little};
  if (!code.empty()) std::from_chars(code.data() + 1, code.data() + code.size(), field.size);
  field.size = std::min(field.size, max_item_bytes + 1);
  const auto string = [&](DType dtype, Layout layout) {
    field.dtype = dtype;
    field.layout = layout;
    field.size *= layout == Layout::utf32 ? sizeof(char32_t) : 1;
    return field;
  };
  const bool is_sized = code.size() > 1 && code.find_first_not_of("0123456789", 1) == std::string_view::npos;
  if (is_sized && code[0] == 'U') return string(DType::text, Layout::utf32);
  if (is_sized && code[0] == 'S') return string(DType::bytes, Layout::zero_padded);
  if (is_sized && code[0] == 'V') return string(DType::bytes, Layout::unpadded);
  for (int number = 0; number <= UINT8_MAX && !code.empty(); ++number) {
    field.dtype = static_cast<DType>(number);
    if (!is_element_type(field.dtype) || numpy_code(field.dtype) != (code == "?" ? "b1" : code)) continue;
    field.size = item_size(field.dtype);
    return field;
  }
  if (code.starts_with('O')) field.size = 0;
  field.dtype = DType::uint8;
  field.skip_reason = fmt::format(
      "it holds {} ({:.40})",
      code.starts_with('O') ? "Python objects, which are never unpickled" : "a type that tstore lacks", quote(given));
  return field;
}

void add_nested(std::vector<Field>& record, std::vector<Field> part, const std::string& name, std::size_t offset,
                const Shape& shape, std::size_t part_bytes) {
  const Shape strides = c_strides(shape, part_bytes);
  for (Field& field : part) {
    if (!name.empty()) field.name = '/' + name + field.name;
    field.offset += offset;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      field.shape = with_first(shape[axis], field.shape);
      field.strides = with_first(strides[axis], field.strides);
    }
    record.push_back(std::move(field));
  }
}

void set_fields(Member& member, std::vector<Field> fields, std::size_t item_bytes) {
  const Field* whole =
      fields.size() == 1 && fields[0].name.empty() && fields[0].shape.empty() ? fields.data() : nullptr;
  if (whole != nullptr && (whole->skip_reason || whole->layout == Layout::element)) {
    member.dtype = whole->dtype;
    member.skip_reason = whole->skip_reason;
  } else if (item_bytes == 0 || item_bytes > max_item_bytes) {
    member.skip_reason = fmt::format("its items have {} bytes, and the limits are 1 and 2^30", item_bytes);
  } else {
    member.dtype = DType::uint8;
    member.fields = std::move(fields);
    member.cell_bytes = static_cast<std::int64_t>(item_bytes);
  }
}

std::unique_ptr<Reader> with_fields(std::unique_ptr<Reader> reader) {
  const auto is_plain = [](const Member& member) { return member.fields.empty(); };
  if (std::ranges::all_of(reader->contents().members, is_plain)) return reader;
  return std::make_unique<FieldReader>(std::move(reader));
}

std::string place_of(const Box& box, std::int64_t cell) {
  Shape position = box.origin;
  for (std::size_t axis = position.size(); axis-- > 0; cell /= box.shape[axis])
    position[axis] += cell % box.shape[axis];
  return position.size() == 1 ? std::to_string(position[0]) : to_string(position);
}

View padded(const RaggedArray& cells, const Box& box, const Field& field) {
  View items = View::allocate(DType::uint8, with_last(box.shape, static_cast<std::int64_t>(field.size)));
  for (std::int64_t i = 0; i < cells.size(); ++i) {
    const std::string_view text = cells.text(i).value_or("");
    if (text.ends_with('\0'))
      fail<InvalidArgument>(
          "the string at {} ends with a zero byte, which NumPy would take for padding; choose another format",
          place_of(box, i));
    std::byte* item = items.mutable_data() + i * field.size;
    if (field.layout != Layout::utf32) {
      std::ranges::copy(bytes_of(text), item);
      continue;
    }
    for (const char *next = text.data(), *end = next + text.size(); next != end; item += sizeof(char32_t))
      store_at(item, utf::utf_traits<char>::decode_valid(next));
  }
  return items;
}

CStrings::CStrings(const RaggedArray& cells, const Box& box, std::string_view format, std::string_view remedy) {
  texts_.reserve(cells.values.size() + cells.size());
  starts_.reserve(cells.size());
  for (std::int64_t i = 0; i < cells.size(); ++i) {
    const std::string_view text = cells.text(i).value_or("");
    if (text.find('\0') != std::string_view::npos)
      fail<InvalidArgument>("the text at {} has a zero byte, at which {} would end it; {}", place_of(box, i), format,
                            remedy);
    starts_.push_back(texts_.data() + texts_.size());
    texts_.append(text).push_back('\0');
  }
}

}  // namespace tstore::formats
