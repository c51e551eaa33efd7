tstore_test(zarr SOURCES zarr_test.cpp LIBRARIES tstore_test_files)
tstore_fuzzer(zarr SOURCES fuzz.cpp LIBRARIES tstore::formats)
