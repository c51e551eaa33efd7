tstore_test(index SOURCES index.cpp readers.cpp LIBRARIES tstore_index)
tstore_fuzzer(index_pages SOURCES fuzz_pages.cpp LIBRARIES tstore_index tstore_mmap)
tstore_fuzzer(journal SOURCES fuzz_journal.cpp ../support/scratch_folder.cpp LIBRARIES tstore_index tstore_mmap)
