tstore_test(codecs
  SOURCES codec_test.cpp
  LIBRARIES tstore_buffers PkgConfig::libhwy)
