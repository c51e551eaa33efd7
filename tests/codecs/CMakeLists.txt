tstore_test(codecs
  SOURCES codec_test.cpp payload_test.cpp ratio_test.cpp shuffle_test.cpp
  LIBRARIES tstore_buffers PkgConfig::libhwy)
