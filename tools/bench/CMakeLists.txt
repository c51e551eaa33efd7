tstore_require(benchmark libbenchmark-dev)

add_executable(tstore-bench appender.cpp codec.cpp kernels.cpp)
target_include_directories(tstore-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tstore-bench PRIVATE tstore_store fmt::fmt PkgConfig::libzstd benchmark::benchmark_main)
