tstore_test(buffers
  SOURCES cast_test.cpp copy_test.cpp reference.cpp shape_test.cpp time_test.cpp view_test.cpp
  LIBRARIES tstore_buffers PkgConfig::libhwy)

add_library(tstore_buffer_test_support STATIC buffers.cpp)
target_link_libraries(tstore_buffer_test_support PUBLIC tstore_test_support tstore_buffers)
target_compile_options(tstore_buffer_test_support PRIVATE -Og)

tstore_test(buffer
  SOURCES buffer_elements_test.cpp buffer_file_test.cpp buffer_test.cpp layout_test.cpp limits_test.cpp
          workspace_test.cpp
  LIBRARIES tstore_buffer_test_support PkgConfig::libhwy)
tstore_test(buffer_threads SOURCES buffer_threads_test.cpp LIBRARIES tstore_buffer_test_support LABELS threaded)
tstore_test(tensor_buffer
  SOURCES backings_test.cpp tensor_buffer_test.cpp
  LIBRARIES tstore_buffer_test_support tstore_store)
