tstore_test(codecs
  SOURCES codec_test.cpp compressed_buffer_test.cpp lossy_test.cpp packing_test.cpp payload_test.cpp ratio_test.cpp
          shuffle_test.cpp
  LIBRARIES tstore_buffers PkgConfig::libhwy)
tstore_test(stored_codecs SOURCES custom_test.cpp stored_lossy_test.cpp LIBRARIES tstore_store_test_support)
