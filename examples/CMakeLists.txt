if(TSTORE_BUILD_TOOLS)
  add_executable(edit_model edit_model.cpp)
  target_link_libraries(edit_model PRIVATE tstore::formats)

  add_executable(make_field make_field.cpp)
endif()
