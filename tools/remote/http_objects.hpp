// What buckets and web servers share: reading objects and ranges, trying again, and turning replies into errors.
#pragma once

#include <atomic>

#include <tstore/object_store.hpp>

#include "tools/remote/http.hpp"

namespace tstore::remote {

class HttpObjects : public ObjectStore {
 public:
  [[nodiscard]] std::string location() const final { return location_; }
  [[nodiscard]] unsigned concurrency() const final { return most_connections; }
  [[nodiscard]] std::optional<Object> get(const std::string& name, std::size_t max_bytes, std::stop_token stop) final;
  void read(const std::string& name, std::uint64_t offset, std::span<std::byte> into, std::stop_token stop) final;

 protected:
  HttpObjects(std::string location, HttpSettings settings)
      : location_(std::move(location)), settings_(std::move(settings)) {}

  struct Call {
    /// For messages, such as "read".
    const char* action;
    std::string name;
    /// Still without its URL.
    Request request;
    /// A call that has them is about the bucket, and not the object.
    std::map<std::string, std::string> parameters;
  };
  struct Answer : Reply {
    /// The service's name for its error, if it has one.
    std::string code;
    /// What else helps to understand the error. It has no secret.
    std::string detail;
    /// The service has said that this error may pass.
    bool is_passing = false;
  };

  [[nodiscard]] virtual Answer try_once(const Call& call, const std::stop_token& stop) = 0;
  /// The first whole reply that another try would not better. Throws IoError if there is none.
  [[nodiscard]] Answer perform(const Call& call, const std::stop_token& stop);

  [[nodiscard]] static bool says_missing(const Answer& answer);
  /// Throws the error that fits an answer which the call cannot use.
  [[noreturn]] void fail_with(const Call& call, const Answer& answer) const;
  /// "cannot <action> '<URL>'"
  [[nodiscard]] std::string cannot(const Call& call) const;
  [[nodiscard]] const HttpSettings& settings() const { return settings_; }

 private:
  [[nodiscard]] static std::string describe(const Answer& answer);

  const std::string location_;
  const HttpSettings settings_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace tstore::remote
