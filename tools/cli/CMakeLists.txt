tstore_require(CLI11 libcli11-dev)
tstore_require(libpng libpng-dev PKG_CONFIG)

# What goes over elements.
add_library(tstore_cli_elements OBJECT
  decoding.cpp
  literals.cpp
  plot/canvas.cpp
  plot/chart.cpp
  plot/png_drawing.cpp
  plot/scales.cpp
  source.cpp
  summary.cpp
  values.cpp
  written_parts.cpp)
target_include_directories(tstore_cli_elements PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tstore_cli_elements PRIVATE tstore_formats fmt::fmt nlohmann_json::nlohmann_json PkgConfig::libpng)

# These run once per command, and their libraries' templates take long to optimize.
tstore_module(tstore_cli
  assignment.cpp
  attrs.cpp
  bins.cpp
  changes.cpp
  cli.cpp
  commands.cpp
  history.cpp
  interrupt.cpp
  locations.cpp
  lookup.cpp
  maintenance.cpp
  other_stats.cpp
  parser.cpp
  plot/plot.cpp
  plot/text_drawing.cpp
  progress.cpp
  remotes.cpp
  reports.cpp
  stats.cpp
  stats_along_axes.cpp
  tail.cpp
  terminal.cpp)
target_compile_options(tstore_cli PRIVATE -Og)
target_link_libraries(tstore_cli PRIVATE tstore_cli_elements tstore_formats tstore_remote CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(tstore_program main.cpp)
set_target_properties(tstore_program PROPERTIES OUTPUT_NAME tstore TSTORE_STATIC_HDF5 ON)
target_include_directories(tstore_program PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tstore_program PRIVATE tstore_cli)
