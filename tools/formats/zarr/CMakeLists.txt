target_sources(tstore_formats PRIVATE format.cpp)
