tstore_require(doctest doctest-dev)

add_library(tstore_test_support STATIC support/main.cpp support/scratch_folder.cpp)
target_include_directories(tstore_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(tstore_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(tstore_test_support PUBLIC doctest::doctest fmt::fmt tstore_mmap)

# The tests with the label "threaded", which ThreadSanitizer runs too.
add_custom_target(threaded_tests)

# One program and one CTest entry: tstore_test(name SOURCES ... LIBRARIES ... [LABELS ...]).
function(tstore_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LABELS")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE tstore_test_support ${arg_LIBRARIES})
  # Optimizing the tests themselves would only lengthen the build.
  target_compile_options(test_${name} PRIVATE -Og)
  add_test(NAME ${name} COMMAND test_${name})
  # Its part is its folder under tests/, which `./run test PART` builds and runs.
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" part ${folder})
  if(NOT TARGET ${part}_tests)
    add_custom_target(${part}_tests)
  endif()
  add_dependencies(${part}_tests test_${name})
  set_tests_properties(${name} PROPERTIES LABELS "${part};${arg_LABELS}")
  if(threaded IN_LIST arg_LABELS)
    add_dependencies(threaded_tests test_${name})
  endif()
endfunction()

add_custom_target(fuzzers)

# A libFuzzer program fuzz_<name>: tstore_fuzzer(name SOURCES ... LIBRARIES ...). Without TSTORE_FUZZ it is an object
# library that nothing builds, which keeps its sources in compile_commands.json for clang-tidy.
function(tstore_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(TSTORE_FUZZ)
    add_executable(fuzz_${name} ${arg_SOURCES})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${arg_SOURCES})
  endif()
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(fuzz_${name} PRIVATE fmt::fmt ${arg_LIBRARIES})
endfunction()

add_subdirectory(mmap)
add_subdirectory(buffers)
add_subdirectory(codecs)
add_subdirectory(memory)
add_subdirectory(index)
add_subdirectory(store)
add_subdirectory(c)
if(TSTORE_BUILD_TOOLS)
  add_subdirectory(remote)
  add_subdirectory(formats)
  add_subdirectory(cli)
  add_subdirectory(compatibility)
endif()
