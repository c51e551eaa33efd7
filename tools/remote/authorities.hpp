// The few certificate authorities that a server needs, out of all that are trusted.
//
// libcurl parses the whole trust store for each connection, and keeps it: some 4 MiB and many milliseconds, 128 times
// over. So after one connection to a server, the next are given only the trusted certificates that its chain names.
// Being a subset, that never trusts more.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

namespace tstore::remote {

/// As PEM, the certificates in `store` that may have issued one of `chain`, which is PEM too. The store is a bundle, or
/// a folder of files named by hash.
[[nodiscard]] std::string authorities_for(std::span<const std::string> chain, const std::filesystem::path& store);

/// What this process has learnt of each server, by a name for the server and the store. Threads may share it.
class ShortBundles {
 public:
  /// The file to trust in place of the store. Nothing if the server is new, and empty if it needs the whole store.
  [[nodiscard]] std::optional<std::string> find(const std::string& server);
  void learn(const std::string& server, std::span<const std::string> chain, const std::filesystem::path& store);
  /// For a server that its short bundle did not verify, as after a new certificate or a redirect.
  void give_up(const std::string& server);

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> files_;
};

}  // namespace tstore::remote
