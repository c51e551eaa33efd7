file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/format_1.tar.gz DESTINATION ${CMAKE_CURRENT_BINARY_DIR})

tstore_test(compatibility
  SOURCES format_1.cpp
  LIBRARIES tstore_store_test_support)
target_compile_definitions(test_compatibility PRIVATE
  DOCTEST_CONFIG_VOID_CAST_EXPRESSIONS
  FORMAT_1_STORE="${CMAKE_CURRENT_BINARY_DIR}/format_1.tstore")
