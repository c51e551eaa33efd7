# These send nothing. tests/python/test_remote_s3.py and test_remote_faults.py talk to servers.
tstore_test(remote
  SOURCES authorities_test.cpp keys_test.cpp settings_test.cpp signature_test.cpp url_test.cpp
  LIBRARIES tstore_remote PkgConfig::libcrypto)
