tstore_module(tstore_index
  cursor.cpp
  database.cpp
  environment.cpp
  index_file.cpp
  key.cpp
  page_reader.cpp
  records.cpp
  transaction.cpp
  versions.cpp)
target_link_libraries(tstore_index PUBLIC tstore_mmap PRIVATE PkgConfig::lmdb)

if(TSTORE_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The fence orders reads of a file that other processes write, which ThreadSanitizer cannot see anyway.
  set_source_files_properties(index_file.cpp PROPERTIES COMPILE_OPTIONS -Wno-tsan)
endif()
