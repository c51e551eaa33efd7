// Taking URLs apart. No error repeats one, since a mistaken URL may hold a secret.
#pragma once

#include <string>
#include <string_view>

namespace tstore::remote {

struct Url {
  std::string scheme;
  /// With its port, unless that is the scheme's own.
  std::string host;
  /// Empty, or starting with a slash. It does not end with one.
  std::string path;

  [[nodiscard]] std::string text() const { return scheme + "://" + host + path; }
};

/// In lower case. Empty unless the text starts like "scheme://".
[[nodiscard]] std::string scheme_of(std::string_view text);

// These throw InvalidArgument.
/// An http:// or https:// URL, whose path comes out percent-encoded. `what` names it in errors.
[[nodiscard]] Url parse_web_url(std::string_view text, std::string_view what);
/// The host is the bucket. The path is taken letter for letter, as AWS's tools take it.
[[nodiscard]] Url parse_s3_url(std::string_view text);
[[nodiscard]] std::string path_of_file_url(std::string_view text);

/// Leaves only letters, digits, "-._~" and the characters of `kept`.
[[nodiscard]] std::string percent_encode(std::string_view text, std::string_view kept = "");

/// Whether each character is an ASCII letter or digit, or one of `others`.
[[nodiscard]] bool is_alphanumeric_or(std::string_view text, std::string_view others);
[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string_view trimmed(std::string_view text);

}  // namespace tstore::remote
