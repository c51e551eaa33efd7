tstore_module(tstore_index
  database.cpp
  key.cpp
  records.cpp
  versions.cpp)
target_link_libraries(tstore_index PUBLIC tstore_mmap PRIVATE PkgConfig::lmdb)
