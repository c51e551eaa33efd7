tstore_require(netcdf libnetcdf-dev PKG_CONFIG)

target_sources(tstore_formats PRIVATE
  attributes.cpp
  classic_size.cpp
  format.cpp
  library.cpp
  reader.cpp
  reserve.cpp
  types.cpp
  writer.cpp)

# It is loaded on first use, by the name that linking would have recorded: see library.hpp.
list(GET netcdf_LINK_LIBRARIES 0 netcdf_library)
execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${netcdf_library} OUTPUT_VARIABLE netcdf_headers)
if(NOT netcdf_headers MATCHES "SONAME +([^\n]+)")
  message(FATAL_ERROR "tstore needs a shared libnetcdf, and ${netcdf_library} is none")
endif()
cmake_path(GET netcdf_library PARENT_PATH netcdf_folder)
target_compile_definitions(tstore_formats PRIVATE TSTORE_NETCDF_NAME="${CMAKE_MATCH_1}" TSTORE_NETCDF_FOLDER="${netcdf_folder}")
target_include_directories(tstore_formats SYSTEM PRIVATE ${netcdf_INCLUDE_DIRS})
target_link_libraries(tstore_formats PRIVATE ${CMAKE_DL_LIBS})
