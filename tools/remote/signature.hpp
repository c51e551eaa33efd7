// AWS Signature Version 4, for S3. Debian 12's libcurl has one too, but gets queries and some paths wrong.
#pragma once

#include <chrono>
#include <optional>

#include "tools/remote/http.hpp"

namespace tstore::remote {

struct AwsKeys {
  /// Empty for anonymous requests.
  std::string id;
  std::string secret;
  std::string session_token;
  std::optional<std::chrono::sys_seconds> expiry;

  bool operator==(const AwsKeys&) const = default;
};

/// Encoded and sorted as a signature needs it.
[[nodiscard]] std::string canonical_query(const std::map<std::string, std::string>& parameters);

/// Adds the headers that prove the request ours, and that cover all those it has. Its URL has a percent-encoded path,
/// and a canonical query if any. The body is left unsigned, unless x-amz-content-sha256 is there already.
void sign(Request& request, const AwsKeys& keys, const std::string& region, std::chrono::sys_seconds now);

}  // namespace tstore::remote
