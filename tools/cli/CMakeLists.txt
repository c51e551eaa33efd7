tstore_require(CLI11 libcli11-dev)
tstore_require(libpng libpng-dev PKG_CONFIG)

tstore_module(tstore_cli
  assignment.cpp
  bins.cpp
  changes.cpp
  cli.cpp
  commands.cpp
  decoding.cpp
  interrupt.cpp
  literals.cpp
  lookup.cpp
  maintenance.cpp
  parser.cpp
  plot/canvas.cpp
  plot/chart.cpp
  plot/plot.cpp
  plot/png_drawing.cpp
  plot/scales.cpp
  plot/text_drawing.cpp
  progress.cpp
  reports.cpp
  source.cpp
  stats.cpp
  summary.cpp
  terminal.cpp
  values.cpp
  written_parts.cpp)
target_link_libraries(tstore_cli PRIVATE tstore_formats CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::libpng)
# These run once per command, and their libraries' templates take long to optimize.
set_source_files_properties(
  bins.cpp commands.cpp lookup.cpp maintenance.cpp parser.cpp reports.cpp stats.cpp plot/plot.cpp plot/text_drawing.cpp
  PROPERTIES COMPILE_OPTIONS -Og)

add_executable(tstore_program main.cpp)
set_target_properties(tstore_program PROPERTIES OUTPUT_NAME tstore TSTORE_STATIC_HDF5 ON)
target_include_directories(tstore_program PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tstore_program PRIVATE tstore_cli)
