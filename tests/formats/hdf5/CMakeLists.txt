tstore_test(hdf5
  SOURCES hdf5_test.cpp ../../store/child.cpp
  LIBRARIES tstore_test_files PkgConfig::hdf5 PkgConfig::zlib)

tstore_fuzzer(hdf5_filters SOURCES fuzz.cpp LIBRARIES tstore::formats)
