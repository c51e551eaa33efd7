tstore_require(hdf5 libhdf5-dev PKG_CONFIG)
tstore_require(blosc libblosc-dev PKG_CONFIG)
tstore_require(liblzf liblzf-dev PKG_CONFIG)

target_sources(tstore_formats PRIVATE
  attributes.cpp
  catalog.cpp
  dataset.cpp
  filters.cpp
  format.cpp
  items.cpp
  library.cpp
  matlab.cpp
  output.cpp
  scales.cpp
  types.cpp
  writer.cpp)

# Debian's shared libhdf5 loads libcurl and some 30 other libraries, for a driver that we never use. A program with the
# property TSTORE_STATIC_HDF5 starts without them, if there is an archive that links. A shared object cannot use it.
find_library(hdf5_archive libhdf5.a PATHS ${hdf5_LIBRARY_DIRS} NO_DEFAULT_PATH)
set(hdf5_static ${hdf5_archive} sz z m ${CMAKE_DL_LIBS})
if(hdf5_archive)
  include(CheckCXXSourceCompiles)
  block()
    set(CMAKE_REQUIRED_LIBRARIES ${hdf5_static})
    set(CMAKE_REQUIRED_QUIET ON)
    check_cxx_source_compiles([[extern "C" int H5open(); int main() { return H5open(); }]] hdf5_archive_links)
  endblock()
endif()
set(is_static "$<AND:$<BOOL:${hdf5_archive_links}>,$<BOOL:$<TARGET_PROPERTY:TSTORE_STATIC_HDF5>>>")
target_include_directories(tstore_formats SYSTEM PRIVATE ${hdf5_INCLUDE_DIRS})
target_link_libraries(tstore_formats
  PRIVATE "$<BUILD_INTERFACE:$<${is_static}:${hdf5_static}>>" "$<BUILD_INTERFACE:$<$<NOT:${is_static}>:PkgConfig::hdf5>>"
  PRIVATE $<INSTALL_INTERFACE:PkgConfig::hdf5>
  PRIVATE PkgConfig::blosc PkgConfig::libdeflate PkgConfig::liblzf PkgConfig::libzstd)
