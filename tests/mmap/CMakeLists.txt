tstore_test(mmap SOURCES mmap.cpp LABELS threaded)
