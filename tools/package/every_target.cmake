# What TSTORE_SANITIZE and TSTORE_UNITY do to each target, once all have their sources.

function(list_compiled_targets folder result)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(subfolder ${subfolders})
    list_compiled_targets(${subfolder} below)
    list(APPEND targets ${below})
  endforeach()
  list(FILTER targets EXCLUDE REGEX "^(.*_tests|fuzzers|nanobind.*)$")
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

# AddressSanitizer watches the code that parses or shares memory. The rest keeps its flags, so ccache has it already.
# ThreadSanitizer must see every access, or it would miss what orders them.
function(sanitize target)
  if(TSTORE_FUZZ OR TSTORE_SANITIZE STREQUAL "thread" OR target MATCHES
     "^(tstore_(mmap|buffers|index|store|c|formats|remote)|test_(buffer|buffers|c|memory|processes))$")
    target_compile_options(${target} PRIVATE
      -fsanitize=${TSTORE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -Og -g1 -UNDEBUG)
  endif()
endfunction()

# So the private names of one folder's files must differ. A file with options of its own stays apart.
function(unite_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  get_target_property(home ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${home} NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    # Highway includes a kernel's file again for each instruction set.
    if(NOT group STREQUAL "kernels")
      set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

list_compiled_targets(${PROJECT_SOURCE_DIR} compiled_targets)
foreach(target ${compiled_targets})
  if(TSTORE_SANITIZE)
    sanitize(${target})
  endif()
  if(TSTORE_UNITY)
    unite_by_folder(${target})
  endif()
endforeach()
