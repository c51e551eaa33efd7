target_sources(tstore_buffers PRIVATE allocator.cpp regions.cpp scratch.cpp)
target_link_libraries(tstore_buffers PRIVATE $<BUILD_INTERFACE:Boost::headers>)
