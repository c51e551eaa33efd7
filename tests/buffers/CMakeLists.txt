tstore_test(buffers
  SOURCES cast_test.cpp copy_test.cpp reference.cpp shape_test.cpp view_test.cpp
  LIBRARIES tstore_buffers PkgConfig::libhwy)
