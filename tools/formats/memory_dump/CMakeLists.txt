list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_SOURCE_DIR})
tstore_require(protozero libprotozero-dev)

target_sources(tstore_formats PRIVATE parse.cpp write.cpp)
target_include_directories(tstore_formats SYSTEM PRIVATE ${protozero_INCLUDE_DIR})
