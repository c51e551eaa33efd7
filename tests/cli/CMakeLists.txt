tstore_test(cli
  SOURCES assignment_test.cpp bins_test.cpp cells_test.cpp commands_test.cpp datasets_test.cpp failures_test.cpp
          looking_test.cpp program.cpp remotes_test.cpp usability_test.cpp values_test.cpp
  LIBRARIES tstore_test_files PkgConfig::libpng)
target_compile_definitions(test_cli PRIVATE
  TSTORE_PROGRAM="$<TARGET_FILE:tstore_program>"
  EDIT_MODEL_PROGRAM="$<TARGET_FILE:edit_model>")
add_dependencies(test_cli tstore_program edit_model)
