tstore_module(tstore_mmap
  base/checksum.cpp
  base/fail.cpp
  base/fork.cpp
  base/log.cpp
  base/machine.cpp
  base/parallel.cpp
  base/text.cpp
  file.cpp
  filesystem.cpp
  local_path.cpp
  mapping.cpp
  paging.cpp
  permissions.cpp
  shared_mapping.cpp)
target_include_directories(tstore_mmap SYSTEM PRIVATE ${libxxhash_INCLUDE_DIRS})
target_link_libraries(tstore_mmap PRIVATE $<BUILD_INTERFACE:Boost::headers> spdlog::spdlog Threads::Threads)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  target_sources(tstore_mmap PRIVATE base/checksum_avx2.cpp)
  set_source_files_properties(base/checksum_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
if(TSTORE_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Asio's fences draw a warning that ThreadSanitizer ignores them. Its mutexes order our tasks anyway.
  set_source_files_properties(base/parallel.cpp PROPERTIES COMPILE_OPTIONS -Wno-tsan)
endif()
