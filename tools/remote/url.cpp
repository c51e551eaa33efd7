#include "tools/remote/url.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"

namespace tstore::remote {
namespace {

Url split_url(std::string_view text, std::string_view what) {
  Url url{.scheme = scheme_of(text)};
  if (url.scheme.empty()) fail<InvalidArgument>("{} must start with a scheme, such as https://", what);
  if (!is_utf8(text) || has_control_character(text))
    fail<InvalidArgument>("{} has a control character, or is not UTF-8", what);
  text.remove_prefix(url.scheme.size() + 3);
  url.host = text.substr(0, text.find('/'));
  if (url.host.find('@') != std::string::npos) fail<InvalidArgument>("{} must not have a user or a password", what);
  if (text.find('?') != std::string_view::npos) fail<InvalidArgument>("{} must not have a query", what);
  url.path = text.substr(url.host.size());
  while (url.path.ends_with('/')) url.path.pop_back();
  return url;
}

template <class Number>
bool read_whole_number(const std::string& digits, Number& number, int base) {
  const char* end = digits.data() + digits.size();
  const auto result = std::from_chars(digits.data(), end, number, base);
  return result.ec == std::errc() && result.ptr == end;
}

}  // namespace

std::string scheme_of(std::string_view text) {
  const std::size_t end = text.find("://");
  if (end == std::string_view::npos || !is_alphanumeric_or(text.substr(0, end), "+-.")) return "";
  const std::string scheme = lower_case(text.substr(0, end));
  return scheme[0] >= 'a' ? scheme : "";
}

Url parse_web_url(std::string_view text, std::string_view what) {
  Url url = split_url(text, what);
  if (url.scheme != "http" && url.scheme != "https")
    fail<InvalidArgument>("{} must start with https:// or http://", what);
  if (text.find('#') != std::string_view::npos) fail<InvalidArgument>("{} must not have a '#'; write it as %23", what);

  const bool is_ipv6 = url.host.starts_with('[');
  const std::size_t colon = url.host.find(':', is_ipv6 ? url.host.find(']') : 0);
  const std::string name = lower_case(url.host.substr(0, colon));
  const std::uint16_t usual_port = url.scheme == "https" ? 443 : 80;
  std::uint16_t port = usual_port;
  if (name.empty() || !is_alphanumeric_or(name, is_ipv6 ? "[:.]" : "-._") || is_ipv6 != name.ends_with(']') ||
      (colon != std::string::npos && !read_whole_number(url.host.substr(colon + 1), port, 10)))
    fail<InvalidArgument>("{} needs a valid host and port, with no user or password", what);
  url.host = port == usual_port ? name : fmt::format("{}:{}", name, port);
  url.path = percent_encode(url.path, "/%!$&'()*+,;=:@");
  return url;
}

Url parse_s3_url(std::string_view text) {
  Url url = split_url(text, "the URL");
  if (url.host.empty() || !is_alphanumeric_or(url.host, "-._") || !is_alphanumeric_or(url.host.substr(0, 1), ""))
    fail<InvalidArgument>("the URL must be s3://bucket/prefix, where a bucket has letters, digits, '-', '.' and '_'");
  // Some servers and proxies resolve these and some do not, so they would name different objects.
  for (const char* part : {"//", "/./", "/../"}) {
    if ((url.path + '/').find(part) != std::string::npos)
      fail<InvalidArgument>("the URL's prefix must not have '{}'", part);
  }
  return url;
}

std::string path_of_file_url(std::string_view text) {
  const Url url = split_url(text, "the URL");
  if (!url.host.empty() && url.host != "localhost")
    fail<InvalidArgument>("a file:// URL needs an absolute path, as in file:///data/backup");
  std::string path;
  for (std::size_t at = 0; at < url.path.size(); ++at) {
    auto byte = static_cast<std::uint8_t>(url.path[at]);
    if (byte == '%') {
      if (at + 2 >= url.path.size() || !read_whole_number(url.path.substr(at + 1, 2), byte, 16) || byte == 0)
        fail<InvalidArgument>("the URL has a '%' that stands for no character; write it as %25");
      at += 2;
    }
    path += static_cast<char>(byte);
  }
  return path;
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char& c : text) {
    if (is_alphanumeric_or({&c, 1}, "-._~") || kept.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

bool is_alphanumeric_or(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           others.find(c) != std::string_view::npos;
  });
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

}  // namespace tstore::remote
