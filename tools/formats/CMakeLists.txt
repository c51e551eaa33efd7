tstore_require(libzip libzip-dev PKG_CONFIG)
tstore_require(zlib zlib1g-dev PKG_CONFIG)

tstore_module(tstore_formats
  assignment.cpp
  byte_source.cpp
  cell_set.cpp
  columns.cpp
  conversion.cpp
  empty_folder.cpp
  export.cpp
  exported_attrs.cpp
  gzip.cpp
  import.cpp
  input.cpp
  meaning.cpp
  member_copy.cpp
  npy.cpp
  npz.cpp
  output.cpp
  packed.cpp
  permissions.cpp
  raw.cpp
  region.cpp
  registry.cpp
  safetensors.cpp
  safetensors_index.cpp
  staging.cpp
  strided.cpp
  zip.cpp
  zip_writer.cpp
  dl4j/mapdb.cpp
  dl4j/model.cpp
  dl4j/schema.cpp
  dl4j/stats_files.cpp
  dl4j/table.cpp
  dl4j/update_decoder.cpp
  dl4j/update_encoder.cpp
  dl4j/update_row.cpp
  dl4j/update_text.cpp
  nd4j/array_file.cpp
  nd4j/array_reader.cpp
  nd4j/buffer_reader.cpp
  nd4j/buffer_stream.cpp
  nd4j/elements.cpp
  nd4j/layout.cpp
  nd4j/wire.cpp)
add_library(tstore::formats ALIAS tstore_formats)
target_link_libraries(tstore_formats
  PUBLIC tstore_store
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::libzip PkgConfig::zlib)
add_subdirectory(csv)
add_subdirectory(hdf5)
add_subdirectory(memory_dump)
add_subdirectory(zarr)
