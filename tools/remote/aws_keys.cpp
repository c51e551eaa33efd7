#include "tools/remote/aws_keys.hpp"

#include <algorithm>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"
#include "tools/remote/credential_process.hpp"
#include "tools/remote/retries.hpp"

namespace tstore::remote {
namespace {

/// Whether there are keys. Half a pair is an error.
bool has_pair(const AwsKeys& keys, std::string_view where) {
  if (keys.id.empty() != keys.secret.empty())
    fail<InvalidArgument>("{} has {}", where,
                          keys.id.empty() ? "an AWS secret access key but no access key ID"
                                          : "an AWS access key ID but no secret access key");
  return !keys.id.empty();
}

[[noreturn]] void refuse_source(std::string_view what) {
  fail<Unsupported>(
      "{}, which tstore cannot do itself; get keys with `aws configure export-credentials`, into the environment or as "
      "another profile's credential_process",
      what);
}

}  // namespace

Keyring::Keyring(const AwsProfile& profile) : environment_(profile.environment()), source_(source_in(profile)) {}

Keyring::Source Keyring::source_in(const AwsProfile& profile) {
  const Environment& environment = profile.environment();
  const AwsKeys given{environment.first_of({"AWS_ACCESS_KEY_ID"}), environment.first_of({"AWS_SECRET_ACCESS_KEY"}),
                      environment.first_of({"AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"})};
  if (has_pair(given, "the environment")) return {given};

  // Keys that stand beside these would be another identity than the one that was meant.
  const std::string where = "the AWS profile " + quote(profile.name());
  const auto setting = [&](const char* key) { return profile.setting({}, key); };
  if (!setting("role_arn").empty()) refuse_source(where + " assumes a role");
  if (!environment.first_of({"AWS_WEB_IDENTITY_TOKEN_FILE"}).empty())
    refuse_source("AWS_WEB_IDENTITY_TOKEN_FILE asks to assume a role");
  if (!setting("sso_session").empty() || !setting("sso_start_url").empty()) refuse_source(where + " signs in by SSO");
  if (!setting("login_session").empty()) refuse_source(where + " signs in through the console");

  const AwsKeys filed{profile.in_credentials_file("aws_access_key_id"),
                      profile.in_credentials_file("aws_secret_access_key"),
                      profile.in_credentials_file("aws_session_token")};
  if (has_pair(filed, where)) return {filed};
  if (!setting("credential_process").empty()) return {.command = setting("credential_process")};
  const AwsKeys configured{setting("aws_access_key_id"), setting("aws_secret_access_key"),
                           setting("aws_session_token")};
  return has_pair(configured, where) ? Source{configured} : Source{};
}

AwsKeys Keyring::current(const std::stop_token& stop) const {
  const auto lock = lock_held(stop);
  if (!held_->keys || (held_->renew_at && std::chrono::system_clock::now() >= *held_->renew_at)) fetch(source_, stop);
  return *held_->keys;
}

bool Keyring::renew(const AwsKeys& expired, const std::stop_token& stop) const {
  const auto lock = lock_held(stop);
  if (held_->keys == expired) fetch(source_in(AwsProfile(environment_)), stop);
  return held_->keys != expired;
}

void Keyring::fetch(const Source& source, const std::stop_token& stop) const {
  using namespace std::chrono_literals;
  const AwsKeys keys =
      source.command.empty() ? source.keys : run_credential_process(source.command, environment_, stop);
  if (const std::string sent = keys.id + keys.session_token; !is_utf8(sent) || has_control_character(sent))
    fail<InvalidArgument>("the AWS access key ID or session token has a line break or another control character");
  held_->keys = keys;
  held_->renew_at.reset();
  if (!keys.expiry) return;
  // A program with a cache of its own may give the same keys until their end, so it is not asked at every request.
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  held_->renew_at = std::clamp<std::chrono::sys_seconds>(*keys.expiry - 5min, now + 10s, now + 24h);
}

std::unique_lock<std::mutex> Keyring::lock_held(const std::stop_token& stop) const {
  std::unique_lock lock(held_->mutex, std::defer_lock);
  if (source_.command.empty()) lock.lock();
  while (!lock && !lock.try_lock()) sleep_unless_stopped(std::chrono::milliseconds(1), stop);
  return lock;
}

}  // namespace tstore::remote
