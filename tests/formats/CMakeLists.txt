add_library(tstore_test_files STATIC files.cpp)
target_link_libraries(tstore_test_files PUBLIC tstore_test_support tstore::formats)
target_compile_options(tstore_test_files PRIVATE -Og)

tstore_test(formats
  SOURCES export_test.cpp import_test.cpp npy_test.cpp region_test.cpp safetensors_test.cpp
  LIBRARIES tstore_test_files)

tstore_test(corpus
  SOURCES corpus_test.cpp
  LIBRARIES tstore_test_files nlohmann_json::nlohmann_json)
target_compile_definitions(test_corpus PRIVATE TSTORE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_tests_properties(corpus PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: no corpus")
