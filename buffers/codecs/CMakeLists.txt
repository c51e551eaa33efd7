target_sources(tstore_buffers PRIVATE
  ../kernels/shuffle.cpp
  codec.cpp
  plane_compressor.cpp
  sampling.cpp
  zstd_codec.cpp
  zstd_frame.cpp)
target_link_libraries(tstore_buffers PRIVATE PkgConfig::libzstd)

if(TSTORE_SANITIZE)
  # Instrumenting the fully unrolled kernels would more than double their compile time.
  set_source_files_properties(../kernels/shuffle.cpp TARGET_DIRECTORY tstore_buffers PROPERTIES COMPILE_OPTIONS -O1)
endif()
