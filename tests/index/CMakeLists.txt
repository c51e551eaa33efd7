tstore_test(index SOURCES index.cpp LIBRARIES tstore_index)
