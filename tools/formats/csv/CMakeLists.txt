list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_SOURCE_DIR})
tstore_require(libcsv libcsv-dev)

target_sources(tstore_formats PRIVATE
  cells.cpp dialect.cpp format.cpp layout.cpp names.cpp outline.cpp reader.cpp rows.cpp survey.cpp writer.cpp)
target_link_libraries(tstore_formats PRIVATE libcsv::libcsv)
