add_library(tstore_fuzz_reader STATIC EXCLUDE_FROM_ALL read_all.cpp)
target_include_directories(tstore_fuzz_reader PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tstore_fuzz_reader PUBLIC tstore::formats fmt::fmt)

foreach(format dl4j_model dl4j_stats nd4j npy npz safetensors safetensors_index)
  tstore_fuzzer(${format} SOURCES ${format}.cpp LIBRARIES tstore_fuzz_reader)
endforeach()
tstore_fuzzer(memory_dump SOURCES memory_dump.cpp LIBRARIES tstore::formats)
tstore_fuzzer(selection SOURCES selection.cpp LIBRARIES tstore::formats)
