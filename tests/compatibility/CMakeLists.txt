foreach(archive format_1.tar.gz format_2.tar.xz)
  file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/${archive} DESTINATION ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

tstore_test(compatibility
  SOURCES format_1.cpp format_2.cpp
  LIBRARIES tstore_store_test_support)
target_compile_definitions(test_compatibility PRIVATE
  DOCTEST_CONFIG_VOID_CAST_EXPRESSIONS
  FORMAT_1_STORE="${CMAKE_CURRENT_BINARY_DIR}/format_1.tstore"
  FORMAT_2_STORE="${CMAKE_CURRENT_BINARY_DIR}/format_2.tstore"
  FORMAT_2_REMOTE="${CMAKE_CURRENT_BINARY_DIR}/format_2.remote")

# For make_format_2.py.
add_executable(format_2_steps EXCLUDE_FROM_ALL format_2_steps.cpp)
target_include_directories(format_2_steps PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(format_2_steps PRIVATE tstore_store tstore_mmap fmt::fmt)
