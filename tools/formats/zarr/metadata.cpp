#include "tools/formats/zarr/metadata.hpp"

#include <numeric>

#include <tstore/checks.hpp>

#include "mmap/base/text.hpp"
#include "tools/formats/zarr/fill_value.hpp"
#include "tools/formats/zarr/json_fields.hpp"

namespace tstore::formats::zarr {
namespace {

using Kind = Codec::Kind;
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

/// The node is valid, but needs something that we lack.
struct Lacking : Unsupported {
  using Unsupported::Unsupported;
};

[[noreturn]] void lack(std::string_view kind, std::string_view name) {
  fail<Lacking>("it needs the {} {}, which tstore lacks", kind, quote(name));
}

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

/// Null if it is absent.
Json field_of(const Json& object, const char* key) { return object.is_object() ? object.value(key, Json()) : Json(); }

/// A codec, type, grid or key encoding: a name, or an object with one.
struct Extension {
  Extension(const Json& json, std::string_view what, const char* name_key = "name") {
    const Json found = json.is_string() ? json : field_of(json, name_key);
    if (!found.is_string()) fail<DamagedFile>("its {} is missing, or has no name", what);
    name = found.get<std::string>();
    settings = std::string_view(name_key) == "id" ? json : field_of(json, "configuration");
  }
  Json operator[](const char* key) const { return field_of(settings, key); }

  /// Whether a setting has the second of its two values.
  [[nodiscard]] bool chooses(const char* key, std::string_view usual, std::string_view other) const {
    const Json value = (*this)[key];
    if (value.is_null() || value == usual) return false;
    if (value != other) fail<DamagedFile>("its '{}' must be \"{}\" or \"{}\"", key, usual, other);
    return true;
  }

  std::string name;
  Json settings;
};

Numbers numbers_in(const Json& json, std::string_view what) {
  const auto is_extent = [](const Json& n) { return n.is_number_unsigned() && n.get<std::uint64_t>() <= max_extent; };
  if (!json.is_array() || !std::all_of(json.begin(), json.end(), is_extent)) {
    fail<DamagedFile>("its {} must be a list of integers from 0 to 2^62 - 1", what);
  }
  return json.get<Numbers>();
}

Shape array_shape(const Json& json, DType dtype) {
  const Numbers extents = numbers_in(json, "shape");
  if (extents.size() > max_rank) fail<Lacking>("it has more than {} axes", max_rank);
  try {
    check_shape(Shape(extents), dtype);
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

void set_chunks(Layout& layout, const Numbers& extents, const Numbers& order, DType dtype) {
  layout.chunk_shape = Shape(extents);
  layout.chunk.strides = Shape(pack(layout.chunk, extents, order, item_size(dtype), "a chunk", max_chunk_bytes));
}

[[noreturn]] void lack_type(std::string_view name, bool is_text) {
  if (is_text) fail<Lacking>("it holds text ({})", quote(name));
  fail<Lacking>("it holds a type that tstore lacks ({})", quote(name));
}

std::optional<DType> type_named(std::string_view name) {
  if (name == "complex_float32") return DType::complex64;
  if (name == "complex_float64") return DType::complex128;
  const auto* found = std::ranges::find_if(all_dtypes, [&](DType dtype) { return to_string(dtype) == name; });
  return found == all_dtypes.end() ? std::nullopt : std::optional(*found);
}

/// NumPy's code, such as "<f4", or the name of a type that has none, as TensorStore writes it.
std::optional<DType> type_coded(std::string_view code) {
  if (code.empty() || std::string_view("<>|").find(code.front()) == std::string_view::npos) return type_named(code);
  for (const DType dtype : all_dtypes) {
    if (dtype == DType::bfloat16 || dtype == DType::float8_e4m3fn || dtype == DType::float8_e5m2) continue;
    const bool has_order = code.front() != '|' || item_size(dtype) == 1;
    if (has_order && code.substr(1) == fmt::format("{}{}", to_string(dtype).front(), item_size(dtype))) return dtype;
  }
  return std::nullopt;
}

/// Differences of little-endian integers, stored in their own type.
Codec delta_codec(const Extension& codec) {
  const Json code = codec["dtype"];
  const auto dtype = code.is_string() ? type_coded(code.get<std::string>()) : std::nullopt;
  const bool is_integer = dtype && (kind_of(*dtype) == DTypeKind::signed_integer ||  //
                                    kind_of(*dtype) == DTypeKind::unsigned_integer);
  if (!is_integer || code.get<std::string>().starts_with('>') ||
      !(codec["astype"].is_null() || codec["astype"] == code)) {
    fail<Lacking>("it needs the codec {} with types for which tstore lacks it", quote(codec.name));
  }
  return {.kind = Kind::delta, .width = item_size(*dtype)};
}

/// Version 3 has numcodecs' codecs under a prefix.
std::string_view plain_name(const Extension& codec) {
  constexpr std::string_view prefix = "numcodecs.";
  return std::string_view(codec.name).substr(codec.name.starts_with(prefix) ? prefix.size() : 0);
}

Codec byte_codec(const Extension& codec) {
  const std::string_view name = plain_name(codec);
  if (name == "zstd") return {Kind::zstd};
  if (name == "gzip") return {Kind::gzip};
  if (name == "zlib") return {Kind::zlib};
  if (name == "crc32c") return {Kind::crc32c, codec.chooses("location", "end", "start")};
  if (name == "crc32") return {Kind::crc32, !codec.chooses("location", "start", "end")};
  if (name == "adler32") return {Kind::adler32, !codec.chooses("location", "start", "end")};
  if (name == "delta") return delta_codec(codec);
  if (name == "blosc") {
    const Json inner = codec["cname"];
    if (inner.is_string() && !blosc_has(inner.get<std::string>())) lack("blosc compressor", inner.get<std::string>());
    return {Kind::blosc};
  }
  if (name == "shuffle") {
    constexpr int usual_width = 4;
    const Json width = codec["elementsize"].is_null() ? Json(usual_width) : codec["elementsize"];
    if (width.is_number_integer() && width >= 1 && width <= max_chunk_bytes) {
      return {.kind = Kind::shuffle, .width = width.get<std::size_t>()};
    }
  }
  lack("codec", codec.name);
}

/// It drops bits when writing, and has nothing to undo.
bool only_rounds(const Extension& codec) { return plain_name(codec) == "bitround"; }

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
      } else if (codec.name == "bytes" || codec.name == "endian" || codec.name == "sharding_indexed") {
        serialize(codec);
        has_bytes = true;
      } else if (codec.name == "transpose" && codecs.empty()) {
        transpose(codec["order"]);
      } else if (!only_rounds(codec) || !codecs.empty()) {
        // Delta works on the elements in C order. If nothing reorders them, that is the same as on their bytes.
        if (plain_name(codec) != "delta" || !std::ranges::is_sorted(order)) lack("codec", codec.name);
        codecs.push_back(delta_codec(codec));
      }
    }
    if (!has_bytes) fail<DamagedFile>("none of its codecs turns elements into bytes");
  }

  void serialize(const Extension& codec) {
    if (codec.name == "sharding_indexed") sharding = codec;
    if (!sharding && codec.chooses("endian", "little", "big")) byte_order = std::endian::big;
    if (!codecs.empty() && (sharding || byte_order == std::endian::big)) lack("codec", "delta before " + codec.name);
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
    pack(all, extents, chain.order, item_size(member.dtype), "a shard that is encoded whole", max_chunk_bytes);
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
  set_chunks(layout, extents, chain.order, member.dtype);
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

void parse_v3_array(Document& document, Node& node) {
  Member& member = node.member;
  const Extension type(document.take("data_type"), "data type");
  const auto dtype = type_named(type.name);
  if (!dtype) lack_type(type.name, type.name == "string" || type.name == "fixed_length_utf32");
  member.dtype = *dtype;
  member.shape = array_shape(document.take("shape"), member.dtype);

  const Json transformers = document.take("storage_transformers");
  if (!transformers.empty()) lack("storage transformer", Extension(transformers.front(), "storage transformer").name);
  const Extension grid(document.take("chunk_grid"), "chunk grid");
  if (grid.name != "regular") lack("chunk grid", grid.name);
  set_keys(node.layout, Extension(document.take("chunk_key_encoding"), "chunk key encoding"));
  set_codecs(node.layout, document.take("codecs"), chunk_extents(grid["chunk_shape"], member.shape), member);

  member.fill_value = parse_fill_value(document.take_text("fill_value"), member.dtype);
  decode_xarray_mask(member.attrs, member.dtype);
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
  const Json type = document.take("dtype");
  if (type.is_array()) fail<Lacking>("it holds records");
  const std::string code = Extension(type, "dtype").name;
  const auto dtype = type_coded(code);
  if (!dtype) lack_type(code, code.find_first_of("SU") == 1);
  member.dtype = *dtype;
  member.shape = array_shape(document.take("shape"), member.dtype);

  layout.chunk.codecs = v2_codecs(document.take("filters"), document.take("compressor"));
  if (code.starts_with('>')) layout.chunk.byte_order = std::endian::big;
  const Json order = document.take("order");
  if (order != "C" && order != "F") fail<DamagedFile>(R"(its 'order' must be "C" or "F")");
  Numbers axes = first_axes(member.shape.size());
  if (order == "F") std::ranges::reverse(axes);
  set_chunks(layout, chunk_extents(document.take("chunks"), member.shape), axes, member.dtype);

  if (const Json separator = document.take("dimension_separator"); separator == "." || separator == "/") {
    layout.separator = separator.get<std::string>().front();
  } else if (!separator.is_null()) {
    fail<DamagedFile>(R"(its 'dimension_separator' must be "." or "/")");
  }
  const std::string fill = document.take_text("fill_value");
  member.fill_value = parse_fill_value(fill, member.dtype);
  if (take_xarray_dims(member) && fill != "null") add_xarray_mask(member.attrs, *member.fill_value);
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
