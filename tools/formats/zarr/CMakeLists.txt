tstore_require(blosc libblosc-dev PKG_CONFIG)
tstore_require(liblz4 liblz4-dev PKG_CONFIG)
tstore_require(liblzma liblzma-dev PKG_CONFIG)
tstore_require(BZip2 libbz2-dev GLOBAL)

target_sources(tstore_formats PRIVATE
  array_reader.cpp
  blob.cpp
  codec_list.cpp
  codecs.cpp
  compressor.cpp
  data_type.cpp
  export_plan.cpp
  fill_value.cpp
  filters.cpp
  format.cpp
  hierarchy.cpp
  kept_pieces.cpp
  keys.cpp
  link_bounds.cpp
  metadata.cpp
  writer.cpp)
target_link_libraries(tstore_formats PRIVATE $<BUILD_INTERFACE:Boost::headers> PkgConfig::blosc PkgConfig::libdeflate PkgConfig::libzstd
  PkgConfig::liblz4 PkgConfig::liblzma BZip2::BZip2)
