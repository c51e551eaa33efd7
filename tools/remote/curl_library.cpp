#include "tools/remote/curl_library.hpp"

#include <dlfcn.h>

#include "mmap/base/fail.hpp"
#include "mmap/base/fork.hpp"

namespace tstore::remote {
namespace {

void* open_curl() {
  // Debian's GnuTLS flavour comes first, because its libnetcdf loads that one.
  for (const char* name : {"libcurl-gnutls.so.4", TSTORE_CURL_FOLDER "/libcurl.so.4", "libcurl.so.4"}) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  }
  fail<Unsupported>("S3 and HTTP need libcurl, which is not installed; Debian and Ubuntu call it libcurl3-gnutls");
}

CurlLibrary load_curl() {
  void* library = open_curl();
  const auto find = [&](const char* name) {
    void* function = dlsym(library, name);
    if (function == nullptr) fail<Unsupported>("S3 and HTTP need libcurl 7.66 or later; this one lacks {}", name);
    return function;
  };
#define TSTORE_CURL(name) reinterpret_cast<decltype(&curl_##name)>(find("curl_" #name))
  if (TSTORE_CURL(global_init)(CURL_GLOBAL_DEFAULT) != CURLE_OK) fail<IoError>("libcurl could not start");
  return {TSTORE_CURL(easy_init),     TSTORE_CURL(easy_cleanup),     TSTORE_CURL(easy_setopt),
          TSTORE_CURL(easy_getinfo),  TSTORE_CURL(easy_strerror),    TSTORE_CURL(multi_init),
          TSTORE_CURL(multi_cleanup), TSTORE_CURL(multi_add_handle), TSTORE_CURL(multi_remove_handle),
          TSTORE_CURL(multi_perform), TSTORE_CURL(multi_poll),       TSTORE_CURL(multi_info_read)};
#undef TSTORE_CURL
}

struct LoadedCurl {
  std::mutex mutex;
  std::atomic<bool> is_ready = false;
  CurlLibrary functions;
};

}  // namespace

const CurlLibrary& curl() {
  auto& loaded = process_wide<LoadedCurl>();
  if (!loaded.is_ready) {
    const std::lock_guard lock(loaded.mutex);
    if (!loaded.is_ready) loaded.functions = load_curl();
    loaded.is_ready = true;
  }
  return loaded.functions;
}

}  // namespace tstore::remote
