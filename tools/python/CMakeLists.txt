tstore_require(Python python3-dev 3.11 COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS
  native/adapter_host.cpp
  native/arrays.cpp
  native/cells.cpp
  native/compute_bindings.cpp
  native/keys.cpp
  native/module.cpp
  native/ragged_bindings.cpp
  native/store_bindings.cpp
  native/stream_bindings.cpp
  native/tensor_bindings.cpp)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(_core PRIVATE tstore_cli tstore_formats tstore_remote fmt::fmt Python::NumPy)
target_link_options(_core PRIVATE -Wl,--exclude-libs,ALL)
install(TARGETS _core LIBRARY DESTINATION tstore COMPONENT python)
