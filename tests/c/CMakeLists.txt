tstore_test(c
  SOURCES arguments_test.cpp attributes_test.cpp elements_test.cpp stores_test.cpp versions_test.cpp
  LIBRARIES tstore::c tstore::tstore
  LABELS threaded)

function(tstore_c_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS c)
endfunction()

set(header ${PROJECT_SOURCE_DIR}/tools/c/include/tstore/tstore.h)
tstore_c_test(c_header ${CMAKE_C_COMPILER} -std=c99 -Wall -Wextra -pedantic -Wstrict-prototypes -Werror -fsyntax-only
  -x c ${header})
tstore_c_test(c_library bash ${CMAKE_CURRENT_SOURCE_DIR}/check_library.sh $<TARGET_FILE:tstore_c> ${header}
  ${tstore_FORTRAN_SOURCE})

# Not through enable_language, which would give Fortran the options of C++, and clang-tidy its files.
find_program(TSTORE_GFORTRAN gfortran)
if(NOT TSTORE_GFORTRAN)
  message(WARNING "The Fortran module is not tested without gfortran")
  return()
endif()
set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/test_fortran)
set(options -std=f2018 -Wall -Wextra -Wno-compare-reals -pedantic -fcheck=all -ffpe-trap=invalid,zero,overflow)
if(TSTORE_WERROR)
  list(APPEND options -Werror)
endif()
if(TSTORE_SANITIZE)
  list(APPEND options -fsanitize=${TSTORE_SANITIZE})
endif()
add_custom_command(OUTPUT ${program}
  COMMAND ${TSTORE_GFORTRAN} ${options} ${tstore_FORTRAN_SOURCE} ${CMAKE_CURRENT_SOURCE_DIR}/fortran_test.f90
    $<TARGET_LINKER_FILE:tstore_c> -Wl,-rpath,$<TARGET_FILE_DIR:tstore_c> -o ${program}
  DEPENDS tstore_c ${tstore_FORTRAN_SOURCE} fortran_test.f90
  VERBATIM)
add_custom_target(fortran_tests ALL DEPENDS ${program})
add_dependencies(c_tests fortran_tests)

set(in_scratch_folder sh -c [[cd "$(mktemp -d)" && trap 'rm -rf "$PWD"' EXIT && "$0" "$@"]])
tstore_c_test(fortran ${in_scratch_folder} ${program})
tstore_c_test(fortran_stops ${in_scratch_folder} ${program} without-stat)
set_tests_properties(fortran_stops PROPERTIES PASS_REGULAR_EXPRESSION "ERROR STOP tstore: [^\n]*'absent'")
