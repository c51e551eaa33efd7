tstore_module(tstore_buffers
  buffer/backing.cpp
  buffer/buffer.cpp
  buffer/core.cpp
  buffer/elements.cpp
  buffer/file_backing.cpp
  buffer/heap_backing.cpp
  buffer/layout.cpp
  buffer/shared_file.cpp
  buffer/workspace.cpp
  kernels/cells.cpp
  kernels/convert.cpp
  kernels/reduce.cpp
  kernels/strided.cpp
  kernels/transpose.cpp
  view/converter.cpp
  view/copy.cpp
  view/dtype.cpp
  view/loops.cpp
  view/shape.cpp
  view/time_text.cpp
  view/time_units.cpp
  view/view.cpp
  view/view_memory.cpp
  view/write_watch.cpp)
target_link_libraries(tstore_buffers PUBLIC tstore_mmap PRIVATE PkgConfig::libhwy)

# Lets the compiler vectorize choices between floats. No result changes.
set_source_files_properties(kernels/convert.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

# Fusing a product into a sum would round differently on each target.
set_source_files_properties(kernels/reduce.cpp PROPERTIES COMPILE_OPTIONS "-fno-trapping-math;-ffp-contract=off")

add_subdirectory(codecs)
add_subdirectory(memory)

# Highway's dispatch is right only if it is inlined: otherwise the linker keeps one copy of it for all files, the user's
# included, whatever instruction sets each has. So the kernels are optimized in any build.
string(LENGTH "${TSTORE_SANITIZE}" sanitized)
get_target_property(kernels tstore_buffers SOURCES)
list(FILTER kernels INCLUDE REGEX "(^|/)kernels/[^/]+$")
set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS
             $<$<OR:$<BOOL:${sanitized}>,$<NOT:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>>:-O1>)
