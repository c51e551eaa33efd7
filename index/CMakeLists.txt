tstore_module(tstore_index
  builder.cpp
  checkpoint.cpp
  cursor.cpp
  database.cpp
  environment.cpp
  index_file.cpp
  journal/blocks.cpp
  journal/journal_folder.cpp
  journal/journal_writer.cpp
  journal/replay.cpp
  key.cpp
  meta_page.cpp
  page.cpp
  page_reader.cpp
  page_walk.cpp
  records.cpp
  salvage.cpp
  transaction.cpp
  versions.cpp)
target_link_libraries(tstore_index PUBLIC tstore_mmap PRIVATE PkgConfig::lmdb)

if(TSTORE_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The fence orders reads of a file that other processes write, which ThreadSanitizer cannot see anyway.
  set_source_files_properties(index_file.cpp PROPERTIES COMPILE_OPTIONS -Wno-tsan)
endif()
