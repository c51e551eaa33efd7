tstore_require(libdeflate libdeflate-dev PKG_CONFIG)

target_sources(tstore_buffers PRIVATE
  ../kernels/bit_packing.cpp
  ../kernels/quantize.cpp
  ../kernels/shuffle.cpp
  compressed_buffer.cpp
  custom_codec.cpp
  grids.cpp
  gzip_codec.cpp
  lossy_codec.cpp
  noop_codec.cpp
  packed_plane.cpp
  packing_plan.cpp
  plane_compressor.cpp
  quantizer.cpp
  registry.cpp
  run_plane.cpp
  sampling.cpp
  zstd_codec.cpp
  zstd_frame.cpp)
target_link_libraries(tstore_buffers PRIVATE PkgConfig::libzstd PkgConfig::libdeflate)

# Lets the compiler vectorize choices between floats. No result changes.
set_source_files_properties(../kernels/quantize.cpp TARGET_DIRECTORY tstore_buffers
                            PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
