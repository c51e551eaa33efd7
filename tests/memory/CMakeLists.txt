tstore_test(memory
  SOURCES allocator_test.cpp model_test.cpp regions_test.cpp scratch_test.cpp
  LIBRARIES tstore_buffers)

if(TSTORE_BUILD_TOOLS)
  tstore_test(memory_dump SOURCES protobuf_test.cpp LIBRARIES tstore_test_files)

  tstore_test(memory_fixtures
    SOURCES tensorflow_test.cpp
    LIBRARIES tstore_test_files nlohmann_json::nlohmann_json)
  target_compile_definitions(test_memory_fixtures PRIVATE TSTORE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  set_tests_properties(memory_fixtures PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: no fixtures")
endif()
