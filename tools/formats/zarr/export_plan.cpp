#include "tools/formats/zarr/export_plan.hpp"

#include "tools/formats/base/conventions.hpp"
#include "tools/formats/zarr/data_type.hpp"
#include "tools/formats/zarr/fill_value.hpp"
#include "tools/formats/zarr/hierarchy.hpp"
#include "tools/formats/zarr/metadata.hpp"

namespace tstore::formats::zarr {
namespace {

constexpr std::int64_t chunk_bytes = 4 << 20;
/// A file is put together in memory.
constexpr std::int64_t max_exported_file_bytes = std::int64_t{1} << 30;

/// The tensor's own chunks, doubled along their shortest axes or halved along their longest until the size is right.
Shape choose_chunks(const Member& member) {
  const Shape& shape = member.shape;
  Shape chunks = member.chunks.size() == shape.size() ? member.chunks : Shape::filled(shape.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    chunks[axis] = std::max<std::int64_t>(std::min(chunks[axis], shape[axis]), 1);
  }
  const auto bytes = [&] { return byte_count(chunks, member.element_bytes()); };
  while (bytes() > 2 * chunk_bytes && element_count(chunks) > 1) {
    std::int64_t& longest = *std::ranges::max_element(chunks);
    longest = (longest + 1) / 2;
  }
  while (2 * bytes() <= chunk_bytes) {
    if (!grow(chunks, shape)) break;
  }
  return chunks;
}

std::string list_json(std::size_t count, FunctionRef<std::string(std::size_t)> item) {
  std::string text = "[";
  for (std::size_t i = 0; i < count; ++i) text.append(i == 0 ? "" : ", ").append(item(i));
  return text + ']';
}

std::string shape_json(const Shape& shape) {
  return list_json(shape.size(), [&](std::size_t axis) { return std::to_string(shape[axis]); });
}

std::string object_json(const Attributes& attrs, std::string_view indent) {
  std::string text = "{";
  for (const char* comma = ""; const auto& [key, value] : attrs)
    text += fmt::format("{}\n{}  {}: {}", std::exchange(comma, ","), indent, json_string(key), value);
  return attrs.empty() ? "{}" : fmt::format("{}\n{}}}", text, indent);
}

Documents node_documents(int version, std::string_view type, Attributes fields, Attributes attrs) {
  for (auto& [key, json] : attrs) json = with_nan_bare(std::move(json));
  fields["zarr_format"] = std::to_string(version);
  if (version == 2)
    return {{fmt::format(".z{}", type), object_json(fields, "") + '\n'}, {".zattrs", object_json(attrs, "") + '\n'}};
  fields["node_type"] = json_string(type);
  fields["attributes"] = object_json(attrs, "  ");
  return {{"zarr.json", object_json(fields, "") + '\n'}};
}

std::string dims_json(const Member& member) {
  return list_json(member.shape.size(), [&](std::size_t axis) {
    const bool is_named = axis < member.dims.size() && !member.dims[axis].empty();
    return json_string(is_named ? member.dims[axis] : stand_in_name(axis, member.shape[axis]));
  });
}

std::size_t item_bytes_of(const Member& member) { return is_string(member.dtype) ? 1 : item_size(member.dtype); }
std::string_view vlen_name(const Member& member) { return member.dtype == DType::text ? "vlen-utf8" : "vlen-bytes"; }

Attributes v3_fields(const Member& member, const ArrayPlan& plan, const Compressor& compressor) {
  constexpr std::string_view plain = R"({"name": "bytes", "configuration": {"endian": "little"}})";
  const auto compression = compressor.json(3, item_bytes_of(member));
  std::string codecs =
      fmt::format("[{}{}]",
                  is_string(member.dtype) ? fmt::format(R"({{"name": "{}", "configuration": {{}}}})", vlen_name(member))
                                          : std::string(plain),
                  compression ? ", " + *compression : "");
  if (plan.has_shards)
    codecs = fmt::format(
        R"([{{"name": "sharding_indexed", "configuration": {{"chunk_shape": {}, "codecs": {}, "index_codecs": [{}, {{"name": "crc32c"}}], "index_location": "end"}}}}])",
        shape_json(plan.chunks), codecs, plain);
  return {{"shape", shape_json(member.shape)},
          {"data_type", type_json(member.dtype)},
          {"fill_value", plan.fill ? fill_value_json(*plan.fill) : R"("")"},
          {"dimension_names", dims_json(member)},
          {"chunk_grid", fmt::format(R"({{"name": "regular", "configuration": {{"chunk_shape": {}}}}})",
                                     shape_json(plan.files.chunk_shape))},
          {"chunk_key_encoding", fmt::format(R"({{"name": "default", "configuration": {{"separator": "{}"}}}})",
                                             plan.files.separator.value_or('.'))},
          {"codecs", codecs}};
}

Attributes v2_fields(const Member& member, const ArrayPlan& plan, const Compressor& compressor) {
  const std::string code = is_string(member.dtype) ? "O" : numpy_code(member.dtype);
  if (code.empty())
    fail<InvalidType>("Zarr 2 has no type {} for '{}'; convert it with --dtype", to_string(member.dtype), member.name);
  std::string fill = plan.fill ? fill_value_json(*plan.fill) : "null";
  if (fill.starts_with(R"("0x)")) fill = R"("NaN")";
  return {{"shape", shape_json(member.shape)},
          {"chunks", shape_json(plan.chunks)},
          {"dtype", json_string((item_bytes_of(member) == 1 ? '|' : '<') + code)},
          {"fill_value", fill},
          {"order", R"("C")"},
          {"compressor", compressor.json(2, item_bytes_of(member)).value_or("null")},
          {"filters", is_string(member.dtype) ? fmt::format(R"([{{"id": "{}"}}])", vlen_name(member)) : "null"},
          {"dimension_separator", json_string(std::string(1, plan.files.separator.value_or('.')))}};
}

/// In version 2, xarray takes the fill value for the mark of missing data, so an array has none unless that is so.
std::optional<View> take_v2_fill(const Member& member, Attributes& attrs) try {
  const auto mark = value_in(attrs, fill_key).elements();
  if (!mark || mark->size() != 1) return std::nullopt;
  View fill = mark->copy(member.dtype).reshape({});
  attrs.erase(fill_key);
  return fill;
} catch (const InvalidArgument&) {
  return std::nullopt;
}

}  // namespace

int version_for(const Contents& contents) {
  const bool has_old_image =
      std::ranges::any_of(contents.attrs, [](const auto& attr) { return last_part(attr.first) == "multiscales"; });
  const int version = contents.layout.zarr_format.value_or(has_old_image && !contents.layout.shards ? 2 : 3);
  if (version != 2 && version != 3) fail<InvalidArgument>("Zarr's versions are 2 and 3, and not {}", version);
  if (version == 2 && contents.layout.shards) throw InvalidArgument("Zarr 2 has no shards");
  return version;
}

Documents group_documents(int version, const Attributes& attrs) {
  return node_documents(version, "group", {}, without_types(attrs));
}

ArrayPlan::ArrayPlan(const Member& member, const Contents& contents, int version) {
  const FileLayout& asked = contents.layout;
  const std::size_t rank = member.shape.size();
  const bool is_image = is_in_ome_image(contents.attrs, member.name);
  has_shards = asked.shards && asked.shards->size() == rank;
  chunks = asked.chunks_for(member.shape)                 ? *asked.chunks_for(member.shape)
           : asked.keeps_chunks || is_image || has_shards ? member.chunks
                                                          : choose_chunks(member);
  // Keys without slashes need no folder for each row of chunks, but OME-Zarr asks for them.
  files = {.chunk_shape = has_shards ? *asked.shards : chunks,
           .has_key_prefix = version == 3,
           .separator = is_image ? '/' : '.'};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (files.chunk_shape[axis] == -1)
      files.chunk_shape[axis] = (std::max<std::int64_t>(member.shape[axis] - 1, 0) / chunks[axis] + 1) * chunks[axis];
    if (files.chunk_shape[axis] % chunks[axis] != 0)
      fail<InvalidArgument>("shards of {} are no whole number of chunks of {}, for '{}'; give --chunks too",
                            to_string(files.chunk_shape), to_string(chunks), member.name);
  }
  if (element_count(files.chunk_shape) > 1 &&
      byte_count(files.chunk_shape, member.element_bytes()) > max_exported_file_bytes)
    fail<InvalidArgument>("a chunk or shard of {} is past the limit of 1 GiB, for '{}'", to_string(files.chunk_shape),
                          member.name);

  Attributes attrs = without_types(member.attrs);
  if (!is_string(member.dtype)) fill = version == 3 || is_image ? fill_value_of(member) : take_v2_fill(member, attrs);
  if (version == 3) encode_xarray_mask(attrs, member.dtype);
  if (drop_unreadable_mask(attrs)) left_out = {fill_key};
  if (version == 2 && !is_image) attrs["_ARRAY_DIMENSIONS"] = dims_json(member);
  const Compressor compressor(asked.codec);
  documents =
      node_documents(version, "array", (version == 2 ? v2_fields : v3_fields)(member, *this, compressor), attrs);
}

}  // namespace tstore::formats::zarr
