#include "tools/formats/zarr/metadata.hpp"

#include <numeric>

#include <tstore/checks.hpp>

#include "mmap/base/text.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/zarr/codec_list.hpp"
#include "tools/formats/zarr/data_type.hpp"
#include "tools/formats/zarr/fill_value.hpp"

namespace tstore::formats::zarr {
namespace {

/// Unlike Shape, this can have the one axis more that a shard's index has.
using Numbers = std::vector<std::int64_t>;

constexpr std::size_t max_fields = 100'000;
/// Of a field other than the attributes and the consolidated metadata, which alone are never made into a tree.
constexpr std::size_t max_field_bytes = 1 << 20;
constexpr std::size_t max_codecs = 16;
constexpr std::size_t max_shard_levels = 8;
constexpr std::uint64_t max_index_bytes = 64 << 20;
/// Keeps the far edge of any chunk within 64 bits.
constexpr std::int64_t max_extent = (std::int64_t{1} << 62) - 1;

/// Takes each field of a document once, so that those which nobody knows remain.
class Document {
 public:
  explicit Document(std::string_view text) : fields_(parse_attributes(text)) {}

  /// "null" if it is absent.
  std::string take_text(const std::string& key) {
    auto field = fields_.extract(key);
    return field ? std::move(field.mapped()) : "null";
  }
  Json take(const std::string& key) {
    const std::string text = take_text(key);
    if (text.size() > max_field_bytes) {
      fail<Unsupported>("its {} has {} bytes, and the limit is {}", quote(key), text.size(), max_field_bytes);
    }
    return Json::parse(text);
  }
  void check_version(int version) {
    const Json found = take("zarr_format");
    if (found.is_null()) fail<DamagedFile>("it has no 'zarr_format'");
    if (found != version) lack("Zarr version", found.dump());
  }
  /// Version 3 lets a reader ignore only the fields that say so.
  void check_rest() {
    while (!fields_.empty()) {
      const std::string key = fields_.begin()->first;
      const Json value = take(key);
      if (!value.is_object() || value.value("must_understand", Json()) != false) lack("extension", key);
    }
  }

 private:
  Attributes fields_;
};

Numbers numbers_in(const Json& json, std::string_view what) {
  const auto is_extent = [](const Json& n) { return n.is_number_unsigned() && n.get<std::uint64_t>() <= max_extent; };
  if (!json.is_array() || !std::all_of(json.begin(), json.end(), is_extent)) {
    fail<DamagedFile>("its {} must be a list of integers from 0 to 2^62 - 1", what);
  }
  return json.get<Numbers>();
}

Shape array_shape(const Json& json, const Member& member) {
  const Numbers extents = numbers_in(json, "shape");
  const std::size_t most = max_rank - (member.fields.empty() ? 0 : 1);
  if (extents.size() > most) fail<Lacking>("it has more than {} axes", most);
  try {
    check_shape(member.fields.empty() ? Shape(extents) : with_last(Shape(extents), member.cell_bytes), member.dtype);
  } catch (const InvalidArgument& error) {
    throw Unsupported(error.what());
  }
  return Shape(extents);
}

Numbers chunk_extents(const Json& json, const Shape& array) {
  Numbers extents = numbers_in(json, "chunk shape");
  if (extents.size() != array.size()) {
    fail<DamagedFile>("its chunks have {} axes, not {}", extents.size(), array.size());
  }
  // zarr-python gives an empty array empty chunks.
  if (element_count(array) == 0) std::ranges::replace(extents, 0, 1);
  if (std::ranges::count(extents, 0) != 0) fail<DamagedFile>("its chunk shape has an extent of 0");
  return extents;
}

Numbers first_axes(std::size_t rank) {
  Numbers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// Sets the size of a table whose axes are stored in `order`, slowest first, and returns its strides.
Numbers pack(Table& table, const Numbers& extents, const Numbers& order, std::size_t item_bytes, std::string_view what,
             std::uint64_t limit) {
  Numbers strides(extents.size());
  table.bytes = item_bytes;
  for (std::size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = static_cast<std::int64_t>(table.bytes);
    if (__builtin_mul_overflow(table.bytes, extents[order[i]], &table.bytes) || table.bytes > limit) {
      fail<Unsupported>("{} takes more than the limit of {} MiB", what, limit >> 20);
    }
  }
  return strides;
}

void set_chunks(Layout& layout, const Numbers& extents, const Numbers& order, const Member& member) {
  layout.chunk_shape = Shape(extents);
  layout.chunk.strides = Shape(pack(layout.chunk, extents, order, member.element_bytes(), "a chunk", max_chunk_bytes));
}

void check_codec_list(const Json& list) {
  if (!list.is_array()) fail<DamagedFile>("its codecs must be a list");
  if (list.size() > max_codecs) fail<Unsupported>("it chains {} codecs, and the limit is {}", list.size(), max_codecs);
}

/// A list of version 3 codecs, sorted into its three stages.
struct Chain {
  /// `axes` is the order in which the chain gets the array's axes.
  Chain(const Json& list, Numbers axes) : order(std::move(axes)) {
    check_codec_list(list);
    bool has_bytes = false;
    for (const Json& item : list) {
      const Extension codec(item, "codec");
      if (has_bytes) {
        codecs.push_back(byte_codec(codec));
      } else if (codec.name == "bytes" || codec.name == "endian" || codec.name == "sharding_indexed" ||
                 codec.name == "vlen-utf8" || codec.name == "vlen-bytes") {
        serialize(codec);
        has_bytes = true;
      } else if (codec.name == "transpose" && codecs.empty()) {
        transpose(codec["order"]);
      } else if (!only_rounds(codec) || !codecs.empty()) {
        // A filter works on the elements in C order. If nothing reorders them, that is the same as on their bytes.
        const auto filter = number_codec(codec);
        if (!filter || !std::ranges::is_sorted(order)) lack("codec", codec.name);
        codecs.push_back(*filter);
      }
    }
    if (!has_bytes) fail<DamagedFile>("none of its codecs turns elements into bytes");
  }

  void serialize(const Extension& codec) {
    if (codec.name == "sharding_indexed") sharding = codec;
    if (!sharding && codec.chooses("endian", "little", "big")) byte_order = std::endian::big;
    if (!codecs.empty() && (sharding || byte_order == std::endian::big)) lack("codec", "a filter before " + codec.name);
    has_lengths = codec.name.starts_with("vlen-");
  }

  void transpose(const Json& json) {
    // Drafts of the specification had these letters.
    if (json == "C") return;
    if (json == "F") return static_cast<void>(std::ranges::reverse(order));
    Numbers axes = numbers_in(json, "order of axes");
    if (!std::ranges::is_permutation(axes, first_axes(order.size()))) {
      fail<DamagedFile>("its order of axes must have each of the {} once", order.size());
    }
    for (std::int64_t& axis : axes) axis = order[axis];
    order = std::move(axes);
  }

  /// The array's axes as they are stored, slowest first.
  Numbers order;
  std::endian byte_order = std::endian::little;
  /// What turns elements into bytes, unless they are simply packed.
  std::optional<Extension> sharding;
  bool has_lengths = false;
  Codecs codecs;
};

/// `pieces` counts the shard's pieces along each of the array's axes.
void set_index(Sharding& shard, Numbers pieces, const Chain& outer) {
  Numbers axes = outer.order;
  axes.push_back(std::ssize(pieces));
  pieces.push_back(2);
  const Chain chain((*outer.sharding)["index_codecs"], axes);
  if (chain.sharding || std::ranges::any_of(chain.codecs, &Codec::compresses)) {
    fail<DamagedFile>("its shards' index must have a fixed size");
  }
  Numbers strides = pack(shard.index, pieces, chain.order, sizeof(std::uint64_t), "a shard's index", max_index_bytes);
  shard.size_stride = strides.back();
  strides.pop_back();
  shard.index.strides = Shape(strides);
  shard.index.byte_order = chain.byte_order;
  shard.index.codecs = chain.codecs;
  shard.index_leads = outer.sharding->chooses("index_location", "end", "start");
}

/// Adds a level of shards of shape `extents`, and returns the shape of their pieces.
Numbers add_sharding(Layout& layout, const Numbers& extents, const Chain& chain, const Member& member) {
  if (layout.shards.size() == max_shard_levels) {
    fail<Unsupported>("its shards are nested deeper than the limit of {}", max_shard_levels);
  }
  const Numbers transposed = chunk_extents((*chain.sharding)["chunk_shape"], member.shape);
  Numbers inner(extents.size());
  Numbers pieces(extents.size());
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const std::int64_t axis = chain.order[i];
    inner[axis] = transposed[i];
    pieces[axis] = extents[axis] / inner[axis];
    if (extents[axis] % inner[axis] != 0) fail<DamagedFile>("its shards are not a whole number of chunks");
  }
  Sharding& shard = layout.shards.emplace_back(Sharding{.shape = Shape(extents), .codecs = chain.codecs});
  if (Table all; !chain.codecs.empty()) {
    pack(all, extents, chain.order, member.element_bytes(), "a shard that is encoded whole", max_chunk_bytes);
  }
  set_index(shard, pieces, chain);
  return inner;
}

void set_codecs(Layout& layout, const Json& list, Numbers extents, const Member& member) {
  Chain chain(list, first_axes(extents.size()));
  while (chain.sharding) {
    extents = add_sharding(layout, extents, chain, member);
    chain = Chain((*chain.sharding)["codecs"], chain.order);
  }
  set_chunks(layout, extents, chain.order, member);
  if (chain.has_lengths != layout.varies) fail<DamagedFile>("its codecs do not fit its type");
  layout.chunk.byte_order = chain.byte_order;
  layout.chunk.codecs = chain.codecs;
}

void set_keys(Layout& layout, const Extension& encoding) {
  layout.has_key_prefix = encoding.name == "default";
  if (!layout.has_key_prefix && encoding.name != "v2") lack("chunk key encoding", encoding.name);
  const bool has_slash =
      layout.has_key_prefix ? !encoding.chooses("separator", "/", ".") : encoding.chooses("separator", ".", "/");
  layout.separator = has_slash ? '/' : '.';
}

/// Returns false unless `names` has a string or null for each axis.
bool set_dims(Member& member, const Json& names) {
  const auto is_name = [](const Json& name) { return name.is_string() || name.is_null(); };
  if (!names.is_array() || names.size() != member.shape.size() || !std::all_of(names.begin(), names.end(), is_name)) {
    return false;
  }
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    const bool is_unnamed = names[axis].is_null() || names[axis] == stand_in_name(axis, member.shape[axis]);
    member.dims.push_back(is_unnamed ? "" : names[axis].get<std::string>());
  }
  if (std::ranges::all_of(member.dims, &std::string::empty)) member.dims.clear();
  return true;
}

/// Returns whether the array follows xarray's convention.
bool take_xarray_dims(Member& member) {
  const auto found = member.attrs.find("_ARRAY_DIMENSIONS");
  if (found == member.attrs.end() || found->second.size() > max_field_bytes) return false;
  if (!set_dims(member, Json::parse(found->second))) return false;
  member.attrs.erase(found);
  return true;
}

void set_type(Node& node, ItemType type) {
  node.layout.varies = type.varies();
  if (type.varies() && !is_string(type.fields[0].dtype)) node.layout.value_bytes = item_size(type.fields[0].dtype);
  set_fields(node.member, std::move(type.fields), type.bytes);
  if (node.member.skip_reason) throw Lacking(*node.member.skip_reason);
}

/// Returns whether the array holds numbers.
bool set_fill_value(Member& member, const std::string& fill) {
  member.fill_value =
      member.fields.empty() ? parse_fill_value(fill, member.dtype) : parse_item_fill(Json::parse(fill), member);
  return member.fields.empty() && is_number(member.dtype);
}

void parse_v3_array(Document& document, Node& node) {
  Member& member = node.member;
  set_type(node, v3_type(document.take("data_type")));
  member.shape = array_shape(document.take("shape"), member);

  const Json transformers = document.take("storage_transformers");
  if (!transformers.empty()) lack("storage transformer", Extension(transformers.front(), "storage transformer").name);
  const Extension grid(document.take("chunk_grid"), "chunk grid");
  if (grid.name != "regular") lack("chunk grid", grid.name);
  set_keys(node.layout, Extension(document.take("chunk_key_encoding"), "chunk key encoding"));
  set_codecs(node.layout, document.take("codecs"), chunk_extents(grid["chunk_shape"], member.shape), member);

  for (Field& field : member.fields) field.byte_order = node.layout.chunk.byte_order;
  if (set_fill_value(member, document.take_text("fill_value"))) decode_xarray_mask(member.attrs, member.dtype);
  if (const Json names = document.take("dimension_names"); names.is_null()) {
    take_xarray_dims(member);
  } else if (!set_dims(member, names)) {
    fail<DamagedFile>("its 'dimension_names' must have a string or null for each axis");
  }
}

Codecs v2_codecs(Json filters, const Json& compressor) {
  if (filters.is_null()) filters = Json::array();
  check_codec_list(filters);
  if (!compressor.is_null()) filters.push_back(compressor);
  Codecs codecs;
  for (const Json& item : filters) {
    const Extension codec(item, "codec", "id");
    if (!only_rounds(codec)) codecs.push_back(byte_codec(codec));
  }
  return codecs;
}

void parse_v2_array(Document& document, Node& node) {
  Member& member = node.member;
  Layout& layout = node.layout;
  Json filters = document.take("filters");
  const ItemType type = v2_type(document.take("dtype"), filters);
  set_type(node, type);
  member.shape = array_shape(document.take("shape"), member);

  layout.chunk.codecs = v2_codecs(filters, document.take("compressor"));
  if (member.fields.empty()) layout.chunk.byte_order = type.fields[0].byte_order;
  const Json order = document.take("order");
  if (order != "C" && order != "F") fail<DamagedFile>(R"(its 'order' must be "C" or "F")");
  Numbers axes = first_axes(member.shape.size());
  if (order == "F") std::ranges::reverse(axes);
  set_chunks(layout, chunk_extents(document.take("chunks"), member.shape), axes, member);

  if (const Json separator = document.take("dimension_separator"); separator == "." || separator == "/") {
    layout.separator = separator.get<std::string>().front();
  } else if (!separator.is_null()) {
    fail<DamagedFile>(R"(its 'dimension_separator' must be "." or "/")");
  }
  const std::string fill = document.take_text("fill_value");
  const bool has_numbers = set_fill_value(member, fill);
  if (take_xarray_dims(member) && has_numbers && fill != "null") add_xarray_mask(member.attrs, *member.fill_value);
}

Node parse_node(FunctionRef<void(Node&)> parse) {
  Node node;
  try {
    parse(node);
    node.member.sweep.block = node.layout.block();
  } catch (const Lacking& lacking) {
    node.member = {.skip_reason = lacking.what()};
  }
  return node;
}

}  // namespace

Node parse_v3(std::string_view text) {
  return parse_node([&](Node& node) {
    Document document(text);
    const Json type = document.take("node_type");
    node.is_array = type == "array";
    document.check_version(3);
    if (!node.is_array && type != "group") fail<DamagedFile>(R"(its 'node_type' must be "array" or "group")");
    // It only repeats the children's documents, and may be out of date.
    document.take_text("consolidated_metadata");
    if (const std::string attrs = document.take_text("attributes"); attrs != "null") {
      node.member.attrs = FieldSplitter::split(attrs, max_fields);
    }
    if (node.is_array) parse_v3_array(document, node);
    document.check_rest();
  });
}

Node parse_v2(std::string_view text, bool is_array, Attributes attrs) {
  return parse_node([&](Node& node) {
    Document document(text);
    node.is_array = is_array;
    node.member.attrs = std::move(attrs);
    document.check_version(2);
    if (is_array) parse_v2_array(document, node);
  });
}

Attributes parse_attributes(std::string_view document) {
  return FieldSplitter::split(with_nan_marked(document), max_fields);
}

std::string json_string(std::string_view text) { return Json(text).dump(); }

std::string stand_in_name(std::size_t axis, std::int64_t extent) { return fmt::format("_axis{}_{}", axis, extent); }

}  // namespace tstore::formats::zarr
