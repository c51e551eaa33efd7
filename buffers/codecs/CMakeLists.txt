target_sources(tstore_buffers PRIVATE
  ../kernels/shuffle.cpp
  codec.cpp
  plane_compressor.cpp
  sampling.cpp
  zstd_codec.cpp
  zstd_frame.cpp)
target_link_libraries(tstore_buffers PRIVATE PkgConfig::libzstd)
