# libtstore.so.1, the C interface. It holds the core, and none of the other tools.
add_library(tstore_c SHARED
  arguments.cpp
  attributes.cpp
  boundary.cpp
  elements.cpp
  handles.cpp
  hyperslab.cpp
  results.cpp
  stores.cpp
  tensors.cpp
  versions.cpp)
add_library(tstore::c ALIAS tstore_c)
target_include_directories(tstore_c
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(tstore_c PRIVATE TSTORE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tstore_c PRIVATE tstore_store fmt::fmt)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Its threads and fork handlers outlive any dlclose, so it is never unloaded.
target_link_options(tstore_c PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(tstore_c PROPERTIES
  OUTPUT_NAME tstore
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${exports}
  INSTALL_RPATH_USE_LINK_PATH ON)

include(fortran/expand.cmake)
set(tstore_FORTRAN_SOURCE ${CMAKE_CURRENT_BINARY_DIR}/tstore.f90 CACHE INTERNAL "The source of the Fortran module")
expand_fortran_module(${tstore_FORTRAN_SOURCE})
