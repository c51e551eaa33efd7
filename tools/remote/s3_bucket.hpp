// The URL at which a bucket is reached.
#pragma once

#include <optional>

#include "tools/remote/aws_profile.hpp"
#include "tools/remote/url.hpp"

namespace tstore::remote {

class S3Bucket {
 public:
  /// Throws InvalidArgument for a bad endpoint, region or addressing style.
  S3Bucket(std::string name, const AwsProfile& profile);

  /// The one that the settings give, which may not be the bucket's.
  [[nodiscard]] const std::string& region() const { return region_; }
  /// Of an object, or with an empty key of the bucket itself.
  [[nodiscard]] std::string url(const std::string& region, const std::string& key) const;

 private:
  std::string name_;
  std::string region_;
  std::optional<Url> endpoint_;
  /// What comes before the region in the names of Amazon's hosts.
  std::string service_;
  bool is_in_host_;
};

/// Whether it can be a region, and so a part of a host's name.
[[nodiscard]] bool is_region(std::string_view text);

}  // namespace tstore::remote
