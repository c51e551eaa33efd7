list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_SOURCE_DIR})
tstore_require(libcsv libcsv-dev)

target_sources(tstore_formats PRIVATE
  cells.cpp column.cpp column_choice.cpp dates.cpp dialect.cpp findings.cpp footer.cpp format.cpp layout.cpp names.cpp
  number_types.cpp numeric_labels.cpp outline.cpp reader.cpp rows.cpp split_numbers.cpp survey.cpp writer.cpp)
target_link_libraries(tstore_formats PRIVATE libcsv::libcsv)
