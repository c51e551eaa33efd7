// Calling libcurl. It is loaded on first use, since it brings some 30 other libraries that would slow every start.
// That also leaves TLS and the trusted certificates to the machine that runs us, and not to the one that built us.
#pragma once

#include <curl/curl.h>

namespace tstore::remote {

struct CurlLibrary {
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_multi_init) multi_init;
  decltype(&curl_multi_cleanup) multi_cleanup;
  decltype(&curl_multi_add_handle) multi_add_handle;
  decltype(&curl_multi_remove_handle) multi_remove_handle;
  decltype(&curl_multi_perform) multi_perform;
  decltype(&curl_multi_poll) multi_poll;
  decltype(&curl_multi_info_read) multi_info_read;
};

/// Throws Unsupported if it is missing or too old.
[[nodiscard]] const CurlLibrary& curl();

}  // namespace tstore::remote
