file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/release_1/format_1.tar.gz DESTINATION ${CMAKE_CURRENT_BINARY_DIR})

tstore_test(compatibility
  SOURCES release_1/buffers.cpp release_1/format_1.cpp release_1/formats.cpp release_1/store.cpp
  LIBRARIES tstore::formats)
target_compile_definitions(test_compatibility PRIVATE
  DOCTEST_CONFIG_VOID_CAST_EXPRESSIONS
  FORMAT_1_STORE="${CMAKE_CURRENT_BINARY_DIR}/format_1.tstore")
