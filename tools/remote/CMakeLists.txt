tstore_require(libcurl libcurl4-gnutls-dev PKG_CONFIG)
tstore_require(libcrypto libssl-dev PKG_CONFIG)

tstore_module(tstore_remote
  authorities.cpp
  aws_keys.cpp
  aws_profile.cpp
  connect.cpp
  credential_process.cpp
  curl_library.cpp
  environment.cpp
  http.cpp
  http_objects.cpp
  retries.cpp
  s3_bucket.cpp
  s3_objects.cpp
  signature.cpp
  url.cpp
  web_objects.cpp)
add_library(tstore::remote ALIAS tstore_remote)
# libcurl is loaded on first use: see curl_library.hpp.
target_include_directories(tstore_remote SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS})
target_compile_definitions(tstore_remote PRIVATE TSTORE_CURL_FOLDER="${libcurl_LIBDIR}" TSTORE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tstore_remote
  PUBLIC tstore_store
  PRIVATE $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::libcrypto
          PkgConfig::libdeflate ${CMAKE_DL_LIBS})
