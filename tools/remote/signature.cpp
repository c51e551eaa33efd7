#include "tools/remote/signature.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>
#include <vector>

#include "mmap/base/fail.hpp"
#include "mmap/base/fork.hpp"
#include "tools/remote/url.hpp"

namespace tstore::remote {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

const unsigned char* octets(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
std::string hex(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

// libcrypto has locks of its own, which a child must not inherit held. It takes none of ours.
Digest sha256(std::string_view text) {
  Digest digest{};
  const auto lock = hold_off_fork();
  if (SHA256(octets(text), text.size(), digest.data()) == nullptr) fail<IoError>("libcrypto has no SHA-256");
  return digest;
}

template <class Key>
Digest hmac(const Key& key, std::string_view text) {
  Digest digest{};
  const auto lock = hold_off_fork();
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), octets(text), text.size(), digest.data(), nullptr) ==
      nullptr)
    fail<IoError>("libcrypto has no HMAC");
  return digest;
}

}  // namespace

std::string canonical_query(const std::map<std::string, std::string>& parameters) {
  std::vector<std::string> pairs;
  pairs.reserve(parameters.size());
  for (const auto& [name, value] : parameters) pairs.push_back(name + '=' + percent_encode(value));
  return fmt::format("{}", fmt::join(pairs, "&"));
}

void sign(Request& request, const AwsKeys& keys, const std::string& region, std::chrono::sys_seconds now) {
  const std::string_view url = request.url;
  const std::size_t host_at = url.find("://") + 3;
  const std::size_t path_at = url.find('/', host_at);
  const std::size_t path_end = std::min(url.find('?'), url.size());
  const std::string time = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(now)));
  const std::string day = time.substr(0, 8);

  Headers& headers = request.headers;
  headers["host"] = url.substr(host_at, path_at - host_at);
  headers["x-amz-date"] = time;
  if (!keys.session_token.empty()) headers["x-amz-security-token"] = keys.session_token;
  const std::string payload =
      headers.try_emplace("x-amz-content-sha256", request.body.empty() ? hex(sha256("")) : "UNSIGNED-PAYLOAD")
          .first->second;

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, url.substr(path_at, path_end - path_at),
                  url.substr(std::min(path_end + 1, url.size())), lines, names, payload);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const Digest key = hmac(hmac(hmac(hmac("AWS4" + keys.secret, day), region), "s3"), "aws4_request");
  const Digest signature = hmac(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, hex(sha256(canonical))));
  headers["authorization"] = fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.id,
                                         scope, names, hex(signature));
}

}  // namespace tstore::remote
