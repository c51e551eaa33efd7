tstore_module(tstore_formats
  export.cpp
  import.cpp
  npy.cpp
  packed.cpp
  region.cpp
  registry.cpp
  safetensors.cpp
  staging.cpp)
add_library(tstore::formats ALIAS tstore_formats)
target_link_libraries(tstore_formats PUBLIC tstore_store PRIVATE nlohmann_json::nlohmann_json)
add_subdirectory(memory_dump)
