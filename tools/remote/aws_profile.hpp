// The settings that AWS's tools share: variables, and one profile of ~/.aws/config and ~/.aws/credentials.
#pragma once

#include "tools/remote/environment.hpp"

namespace tstore::remote {

class AwsProfile {
 public:
  /// A nested setting has a name like "s3.addressing_style".
  using Section = std::map<std::string, std::string>;

  /// Reads the files. Throws InvalidArgument if they are malformed, or lack a profile that was asked for.
  explicit AwsProfile(Environment environment);

  [[nodiscard]] const Environment& environment() const { return environment_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  // These are empty for what is not set.
  /// The first of the variables, or else the profile's `key`.
  [[nodiscard]] std::string setting(std::initializer_list<const char*> variables, const std::string& key) const;
  [[nodiscard]] std::string in_credentials_file(const std::string& key) const;
  [[nodiscard]] std::string s3_endpoint() const;

  [[nodiscard]] bool is_on(const char* variable, const std::string& key) const;
  /// With the home folder for a leading "~/".
  [[nodiscard]] std::string expand_home(const std::string& path) const;

 private:
  Environment environment_;
  std::string name_;
  Section config_, credentials_, services_;
};

}  // namespace tstore::remote
