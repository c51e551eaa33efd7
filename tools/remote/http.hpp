// One try of one HTTP request, on a connection that the process keeps for the next.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <span>
#include <stop_token>
#include <string>

#include "tools/remote/environment.hpp"

namespace tstore::remote {

constexpr unsigned most_connections = 128;

/// By names in lower case.
using Headers = std::map<std::string, std::string>;

struct HttpSettings {
  /// Empty for the system's certificates.
  std::string ca_bundle;
  unsigned attempts = 8;
  /// A try is given up when no byte has moved for this long.
  std::chrono::milliseconds stall{30'000};
  /// Only for requests that carry no secret.
  bool follows_redirects = false;

  /// The arguments come from AWS's settings, and may be empty. Throws InvalidArgument.
  [[nodiscard]] static HttpSettings from(const Environment& environment, const std::string& ca_bundle,
                                         const std::string& attempts);
};

struct Request {
  std::string method = "GET";
  std::string url;
  Headers headers;
  std::span<const std::byte> body;
  /// Takes the body of a success. If it is empty, Reply::body does, up to `max_bytes`.
  std::span<std::byte> into;
  std::size_t max_bytes = 1 << 20;
};

struct Reply {
  enum class Fault { none, unreachable, passing, untrusted, lasting };
  /// Why there is no whole reply. Then `cause` says more, and the rest means nothing.
  Fault fault = Fault::none;
  std::string cause;

  long status = 0;
  Headers headers;
  std::string body;
  /// How much of Request::into was filled.
  std::size_t filled = 0;
  /// The body had more than there was room for.
  bool overflowed = false;

  [[nodiscard]] bool is_success() const { return status / 100 == 2; }
  /// Empty if there is none.
  [[nodiscard]] std::string header(const std::string& name) const;
};

[[nodiscard]] Reply send_once(const Request& request, const HttpSettings& settings, const std::stop_token& stop);

/// Throws IoError with ECANCELED.
void throw_if_stopped(const std::stop_token& stop);
/// How long a wait may go without a look at its stop token.
constexpr std::chrono::milliseconds stop_interval{50};

}  // namespace tstore::remote
