tstore_test(index SOURCES index.cpp readers.cpp LIBRARIES tstore_index)
