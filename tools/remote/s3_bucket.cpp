#include "tools/remote/s3_bucket.hpp"

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"

namespace tstore::remote {

S3Bucket::S3Bucket(std::string name, const AwsProfile& profile)
    : name_(std::move(name)), region_(profile.setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region")) {
  if (region_.empty() || region_ == "aws-global") region_ = "us-east-1";
  if (!is_region(region_)) fail<InvalidArgument>("{} is not the name of an AWS region", quote(region_));
  if (const std::string url = profile.s3_endpoint(); !url.empty()) endpoint_ = parse_web_url(url, "the S3 endpoint");
  service_ = profile.is_on("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint") ? "s3-fips" : "s3";
  if (profile.is_on("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint")) service_ += ".dualstack";

  const std::string style = profile.setting({}, "s3.addressing_style");
  if (!style.empty() && style != "auto" && style != "path" && style != "virtual")
    fail<InvalidArgument>("addressing_style must be auto, path or virtual, and is {}", quote(style));
  // A certificate for *.host does not cover a name with dots.
  const bool fits_host = is_alphanumeric_or(name_, "-") && name_ == lower_case(name_) && name_.size() <= 63;
  is_in_host_ = fits_host && (style == "virtual" || (style != "path" && !endpoint_));
}

std::string S3Bucket::url(const std::string& region, const std::string& key) const {
  Url url = endpoint_.value_or(
      Url{"https", fmt::format("{}.{}.amazonaws.com{}", service_, region, region.starts_with("cn-") ? ".cn" : "")});
  if (is_in_host_) {
    url.host = name_ + '.' + url.host;
  } else {
    url.path += '/' + name_;
  }
  if (is_in_host_ || !key.empty()) url.path += '/' + percent_encode(key, "/");
  return url.text();
}

bool is_region(std::string_view text) { return !text.empty() && text.size() <= 63 && is_alphanumeric_or(text, "-_"); }

}  // namespace tstore::remote
