#include "tools/remote/s3_objects.hpp"

#include <libdeflate.h>
#include <openssl/evp.h>

#include <array>
#include <boost/endian/conversion.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"
#include "tools/remote/aws_keys.hpp"
#include "tools/remote/http_objects.hpp"
#include "tools/remote/s3_bucket.hpp"

namespace tstore::remote {
namespace {

using Xml = boost::property_tree::ptree;

/// A page has at most 1,000 keys of 1,024 bytes, each of which may be escaped.
constexpr std::size_t max_page_bytes = 8 << 20;

/// Nothing unless the text is XML with that root.
std::optional<Xml> parse_xml(const std::string& text, const char* root) {
  try {
    std::istringstream stream(text);
    Xml document;
    boost::property_tree::read_xml(stream, document);
    return std::move(document.get_child(root));
  } catch (const boost::property_tree::ptree_error&) {
    return std::nullopt;
  }
}

std::string crc32_in_base64(std::span<const std::byte> bytes) {
  std::array<unsigned char, 4> crc{};
  boost::endian::store_big_u32(crc.data(), libdeflate_crc32(0, bytes.data(), bytes.size()));
  std::array<unsigned char, 9> text{};
  return {text.begin(), text.begin() + EVP_EncodeBlock(text.data(), crc.data(), crc.size())};
}

/// Some servers repeat a request's headers in their errors.
bool shows_keys(const std::string& text, const AwsKeys& keys) {
  constexpr std::size_t telling_bytes = 16;
  return std::ranges::any_of(std::array{keys.id, keys.secret, keys.session_token}, [&](const std::string& key) {
    return !key.empty() && text.find(key.substr(0, telling_bytes)) != std::string::npos;
  });
}

HttpSettings http_settings_of(const AwsProfile& profile) {
  return HttpSettings::from(profile.environment(), profile.expand_home(profile.setting({"AWS_CA_BUNDLE"}, "ca_bundle")),
                            profile.setting({"AWS_MAX_ATTEMPTS"}, "max_attempts"));
}

class S3Objects final : public HttpObjects {
 public:
  S3Objects(const Url& url, const AwsProfile& profile)
      : HttpObjects(url.text(), http_settings_of(profile)),
        bucket_(url.host, profile),
        prefix_((url.path + '/').substr(1)),
        keyring_(profile),
        sends_checksums_(lower_case(profile.setting({"AWS_REQUEST_CHECKSUM_CALCULATION"},
                                                    "request_checksum_calculation")) != "when_required"),
        region_(bucket_.region()) {}

  void put(const std::string& name, std::span<const std::byte> bytes, std::stop_token stop) override {
    const Call call = upload(name, bytes);
    if (const Answer answer = perform(call, stop); !says_stored(answer)) fail_with(call, answer);
  }

  bool put_if(const std::string& name, std::span<const std::byte> bytes, const std::optional<std::string>& version,
              std::stop_token stop) override {
    Call call = upload(name, bytes);
    call.request.headers[version ? "if-match" : "if-none-match"] = version.value_or("*");
    const Answer answer = perform(call, stop);
    if (answer.status == 412 || (version && says_missing(answer))) return false;
    if (!says_stored(answer)) fail_with(call, answer);
    return true;
  }

  void list(const std::string& prefix, const Visit& visit, std::stop_token stop) override {
    Call call{"list", prefix, {.max_bytes = max_page_bytes}, {{"list-type", "2"}, {"prefix", prefix_ + prefix}}};
    while (true) {
      const Answer answer = perform(call, stop);
      if (answer.status != 200) fail_with(call, answer);
      const auto page = parse_xml(answer.body, "ListBucketResult");
      if (!page) fail<IoError>("{}: the server's reply is not an S3 listing", cannot(call));
      for (const auto& [tag, entry] : *page) {
        if (tag != "Contents") continue;
        const std::string key = entry.get("Key", "");
        const auto size = entry.get_optional<std::uint64_t>("Size");
        if (!size || !key.starts_with(prefix_ + prefix))
          fail<IoError>("{}: the server listed {}, which has no size or another prefix", cannot(call), quote(key));
        if (!visit(key.substr(prefix_.size()), *size)) return;
      }
      if (page->get("IsTruncated", "") != "true") return;
      const std::string token = page->get("NextContinuationToken", "");
      if (token.empty() || std::exchange(call.parameters["continuation-token"], token) == token)
        fail<Unsupported>("{}: the server cut its listing short, and gave no way to go on", cannot(call));
    }
  }

  void remove(const std::string& name, std::stop_token stop) override {
    const Call call{"remove", name, {.method = "DELETE"}};
    const Answer answer = perform(call, stop);
    if (!answer.is_success() && !says_missing(answer)) fail_with(call, answer);
  }

 private:
  [[nodiscard]] Call upload(const std::string& name, std::span<const std::byte> bytes) const {
    Call call{
        "write", name, {.method = "PUT", .headers = {{"content-type", "application/octet-stream"}}, .body = bytes}};
    if (sends_checksums_) call.request.headers["x-amz-checksum-crc32"] = crc32_in_base64(bytes);
    return call;
  }

  static bool says_stored(const Answer& answer) {
    return answer.status == 200 || answer.status == 201 || answer.status == 204;
  }

  Answer try_once(const Call& call, const std::stop_token& stop) override {
    // Learning the region, and that the keys have expired, each takes a request that is no failed try.
    for (int corrections = 0;; ++corrections) {
      const AwsKeys keys = keyring_.current(stop);
      const std::string region = current_region();
      Answer answer{send_once(addressed(call, keys, region), settings(), stop)};
      if (answer.fault != Reply::Fault::none || answer.is_success()) return answer;

      const Xml error = parse_xml(answer.body, "Error").value_or(Xml());
      explain(answer, error, keys);
      if (corrections == 2) return answer;
      const std::string home = error.get("Region", answer.header("x-amz-bucket-region"));
      if ((answer.status / 100 == 3 || answer.status == 400) && home != region && is_region(home)) {
        const auto lock = hold_off_fork();
        region_ = home;
      } else if (answer.code != "ExpiredToken" || !keyring_.renew(keys, stop)) {
        return answer;
      }
    }
  }

  [[nodiscard]] Request addressed(const Call& call, const AwsKeys& keys, const std::string& region) const {
    Request request = call.request;
    request.url = call.parameters.empty() ? bucket_.url(region, prefix_ + call.name)
                                          : bucket_.url(region, "") + '?' + canonical_query(call.parameters);
    if (!keys.id.empty())
      sign(request, keys, region, std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
    return request;
  }

  static void explain(Answer& answer, const Xml& error, const AwsKeys& keys) {
    constexpr std::size_t max_shown_bytes = 300;
    const std::string code = error.get("Code", "").substr(0, max_shown_bytes);
    const std::string message = error.get("Message", "");
    if (is_alphanumeric_or(code, ".")) answer.code = code;
    if (!message.empty() && !shows_keys(message, keys))
      answer.detail = fmt::format(" ({})", escape_unprintable(message.substr(0, max_shown_bytes)));
    if (answer.status / 100 == 3)
      answer.detail +=
          "; a redirect from S3 is not followed, so set AWS_ENDPOINT_URL or AWS_REGION to the bucket's own";
    if (answer.status == 403 && keys.id.empty())
      answer.detail += "; no AWS keys were found in the environment or in ~/.aws, so the request was anonymous";
    answer.is_passing = code == "RequestTimeout" || code == "IncompleteBody" || code == "BadDigest";
  }

  [[nodiscard]] std::string current_region() const {
    const auto lock = hold_off_fork();
    return region_;
  }

  const S3Bucket bucket_;
  /// Empty, or ending with a slash.
  const std::string prefix_;
  const Keyring keyring_;
  const bool sends_checksums_;
  std::string region_;  // hold_off_fork() guards it.
};

}  // namespace

std::shared_ptr<ObjectStore> s3_objects(std::string_view url, const Environment& environment) {
  const Url parsed = parse_s3_url(url);
  return std::make_shared<S3Objects>(parsed, AwsProfile(environment));
}

}  // namespace tstore::remote
