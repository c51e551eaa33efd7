# What cmake --install installs: the libraries, their headers, the command line and the CMake package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tstore)

function(install_modules export_set)
  foreach(module ${ARGN})
    install(TARGETS ${module} EXPORT ${export_set} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    get_target_property(folder ${module} SOURCE_DIR)
    if(EXISTS ${folder}/include)
      install(DIRECTORY ${folder}/include/ TYPE INCLUDE)
    endif()
  endforeach()
  install(EXPORT ${export_set} NAMESPACE tstore:: DESTINATION ${package_folder})
endfunction()

set_target_properties(tstore_store PROPERTIES EXPORT_NAME tstore)
install_modules(tstore-core tstore_mmap tstore_buffers tstore_index tstore_store)

if(TSTORE_BUILD_TOOLS)
  set_target_properties(tstore_formats PROPERTIES EXPORT_NAME formats)
  install_modules(tstore-formats tstore_formats)
  set_target_properties(tstore_remote PROPERTIES EXPORT_NAME remote)
  install_modules(tstore-remote tstore_remote)
  install(FILES ../formats/csv/Findlibcsv.cmake DESTINATION ${package_folder})
  install(TARGETS tstore_program)
endif()

write_basic_package_version_file(tstore-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES tstore-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/tstore-config-version.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
