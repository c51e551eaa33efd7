tstore_require(blosc libblosc-dev PKG_CONFIG)

target_sources(tstore_formats PRIVATE
  array_reader.cpp
  blob.cpp
  codecs.cpp
  fill_value.cpp
  format.cpp
  hierarchy.cpp
  kept_pieces.cpp
  keys.cpp
  link_bounds.cpp
  metadata.cpp
  writer.cpp)
target_link_libraries(tstore_formats PRIVATE $<BUILD_INTERFACE:Boost::headers> PkgConfig::blosc PkgConfig::libdeflate PkgConfig::libzstd)
