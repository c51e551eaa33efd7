# What cmake --install installs: the libraries, their headers, the command line, and the CMake and pkg-config packages.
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

set_target_properties(tstore_c PROPERTIES EXPORT_NAME c)
install_modules(tstore-c tstore_c)
install(FILES ${tstore_FORTRAN_SOURCE} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tstore)

# Its paths start from its own folder, so the installed tree can move.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE prefix_from_pc)
file(RELATIVE_PATH libdir_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH includedir_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(tstore.pc.in tstore.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tstore.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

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
