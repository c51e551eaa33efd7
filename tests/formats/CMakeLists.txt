add_library(tstore_test_files STATIC files.cpp)
target_link_libraries(tstore_test_files PUBLIC tstore_test_support tstore::formats)
target_compile_options(tstore_test_files PRIVATE -Og)

add_library(tstore_test_java_files STATIC java_files.cpp)
target_link_libraries(tstore_test_java_files PUBLIC tstore_test_files PRIVATE PkgConfig::zlib)
target_compile_options(tstore_test_java_files PRIVATE -Og)

tstore_test(formats
  SOURCES designated_options.cpp export_test.cpp import_test.cpp npy_test.cpp npz_test.cpp region_test.cpp
    safetensors_index_test.cpp safetensors_test.cpp sparse_test.cpp stream_test.cpp
  LIBRARIES tstore_test_java_files)

tstore_test(conformance
  SOURCES conformance_test.cpp
  LIBRARIES tstore_test_files)

tstore_test(dl4j
  SOURCES nd4j_stream_test.cpp nd4j_test.cpp training_stats_test.cpp update_message_test.cpp
  LIBRARIES tstore_test_java_files)

tstore_test(corpus
  SOURCES corpus_test.cpp
  LIBRARIES tstore_test_files nlohmann_json::nlohmann_json)
set_tests_properties(corpus PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: no corpus")

tstore_test(dl4j_fixtures
  SOURCES java_fixtures_test.cpp
  LIBRARIES tstore_test_java_files nlohmann_json::nlohmann_json)
set_tests_properties(dl4j_fixtures PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: no fixtures")

foreach(program test_corpus test_dl4j_fixtures)
  target_compile_definitions(${program} PRIVATE TSTORE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endforeach()

add_subdirectory(csv)
add_subdirectory(fuzz)
add_subdirectory(hdf5)
add_subdirectory(zarr)
