# Builds an example, and tests that what it prints matches `expected`. It is given a path in a temporary folder.
function(tstore_example source expected)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  if(source MATCHES "\\.c$")
    target_link_libraries(${name} PRIVATE tstore::c)
  else()
    target_link_libraries(${name} PRIVATE tstore::tstore)
  endif()
  add_test(NAME example_${name}
    COMMAND sh -c [[folder=$(mktemp -d); "$0" "$folder/example" || echo FAILED; rm -rf "$folder"]] $<TARGET_FILE:${name}>)
  set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION FAILED)
endfunction()

tstore_example(custom_codec.cpp "label 7, 40000 bytes stored in.*200 labels takes 10 bytes")
tstore_example(workspace.cpp "medians: 500 501 502 503")
tstore_example(first_steps.cpp "\\(3, 768\\) 1.5 0 0")
tstore_example(producer_consumers.cpp "2 of 2 consumers saw every row")
tstore_example(simulate.c "stored 50 steps")

if(TSTORE_BUILD_TOOLS)
  add_executable(edit_model edit_model.cpp)
  target_link_libraries(edit_model PRIVATE tstore::formats)

  add_executable(make_field make_field.cpp)
endif()
