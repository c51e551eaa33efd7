tstore_module(tstore_buffers
  dtype.cpp)
target_link_libraries(tstore_buffers PUBLIC tstore_mmap PRIVATE PkgConfig::libhwy)
add_subdirectory(codecs)
