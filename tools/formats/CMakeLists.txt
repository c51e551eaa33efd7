tstore_require(libzip libzip-dev PKG_CONFIG)
tstore_require(zlib zlib1g-dev PKG_CONFIG)

tstore_module(tstore_formats
  adapted/host.cpp
  archive/fletcher.cpp
  archive/gzip.cpp
  archive/zip.cpp
  archive/zip_writer.cpp
  base/byte_source.cpp
  base/cell_set.cpp
  base/cell_windows.cpp
  base/columns.cpp
  base/fields.cpp
  base/packed.cpp
  base/region.cpp
  base/stored.cpp
  base/strided.cpp
  dl4j/mapdb.cpp
  dl4j/model.cpp
  dl4j/schema.cpp
  dl4j/stats_files.cpp
  dl4j/table.cpp
  dl4j/update_decoder.cpp
  dl4j/update_encoder.cpp
  dl4j/update_row.cpp
  dl4j/update_text.cpp
  folders/model.cpp
  folders/store.cpp
  nd4j/array_file.cpp
  nd4j/array_reader.cpp
  nd4j/buffer_reader.cpp
  nd4j/buffer_stream.cpp
  nd4j/elements.cpp
  nd4j/layout.cpp
  nd4j/wire.cpp
  numpy/npy.cpp
  numpy/npz.cpp
  parse/parse.cpp
  parse/suggest.cpp
  parse/tokens.cpp
  raw/format.cpp
  safetensors/format.cpp
  safetensors/index.cpp
  transfer/assignment.cpp
  transfer/choice.cpp
  transfer/conversion.cpp
  transfer/empty_folder.cpp
  transfer/export.cpp
  transfer/exported.cpp
  transfer/import.cpp
  transfer/input.cpp
  transfer/meaning.cpp
  transfer/member_copy.cpp
  transfer/new_tensors.cpp
  transfer/output.cpp
  transfer/permissions.cpp
  transfer/registry.cpp
  transfer/staging.cpp
  transfer/unpacking.cpp)
add_library(tstore::formats ALIAS tstore_formats)
target_link_libraries(tstore_formats
  PUBLIC tstore_store
  PRIVATE $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::libzip PkgConfig::zlib)
add_subdirectory(csv)
add_subdirectory(hdf5)
add_subdirectory(memory_dump)
add_subdirectory(zarr)
