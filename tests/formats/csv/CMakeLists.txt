tstore_test(csv
  SOURCES export_test.cpp import_test.cpp
  LIBRARIES tstore_test_files)

tstore_fuzzer(csv SOURCES fuzz.cpp LIBRARIES tstore::formats)
