// Finding the keys for S3 where AWS's tools do, and renewing those that expire.
#pragma once

#include "mmap/base/fork.hpp"
#include "tools/remote/aws_profile.hpp"
#include "tools/remote/signature.hpp"

namespace tstore::remote {

/// Threads may share it.
class Keyring {
 public:
  /// Throws InvalidArgument for half a pair of keys, and Unsupported for a profile that needs SSO or a role.
  explicit Keyring(const AwsProfile& profile);

  /// It may run the profile's credential_process.
  [[nodiscard]] AwsKeys current(const std::stop_token& stop) const;
  /// Looks again for keys, since a server has called these expired. Returns whether there are others now.
  [[nodiscard]] bool renew(const AwsKeys& expired, const std::stop_token& stop) const;

 private:
  /// Keys, or the command that prints them.
  struct Source {
    AwsKeys keys;
    std::string command;
  };
  struct Held {
    std::mutex mutex;
    std::optional<AwsKeys> keys;
    std::optional<std::chrono::system_clock::time_point> renew_at;
  };

  [[nodiscard]] static Source source_in(const AwsProfile& profile);
  void fetch(const Source& source, const std::stop_token& stop) const;
  [[nodiscard]] std::unique_lock<std::mutex> lock_held(const std::stop_token& stop) const;

  const Environment environment_;
  const Source source_;
  PerProcess<Held> held_;
};

}  // namespace tstore::remote
