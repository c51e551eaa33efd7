#include "tools/remote/authorities.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "mmap/base/fork.hpp"

namespace tstore::remote {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

Bio bio_over(std::string_view text) { return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free}; }

// These two give DER, or nothing for what they cannot parse. They hold off fork() for libcrypto's locks.
std::string issuer_of(std::string_view pem) {
  const auto lock = hold_off_fork();
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(bio_over(pem).get(), nullptr, nullptr, nullptr), X509_free);
  const unsigned char* name = nullptr;
  std::size_t size = 0;
  if (certificate) X509_NAME_get0_der(X509_get_issuer_name(certificate.get()), &name, &size);
  ERR_clear_error();
  return {name, name + size};
}

std::string decoded(std::string_view pem) {
  const auto lock = hold_off_fork();
  unsigned char* bytes = nullptr;
  long size = 0;
  PEM_bytes_read_bio(&bytes, &size, nullptr, PEM_STRING_X509, bio_over(pem).get(), nullptr, nullptr);
  ERR_clear_error();
  std::string der(bytes, bytes + size);
  OPENSSL_free(bytes);
  return der;
}

std::string text_of_store(const std::filesystem::path& store) {
  std::ostringstream text;
  std::error_code error;
  if (!std::filesystem::is_directory(store, error)) text << std::ifstream(store).rdbuf();
  for (const auto& entry : std::filesystem::directory_iterator(store, error)) {
    const std::string extension = entry.path().extension();
    if (extension.size() != 2 || extension[1] < '0' || extension[1] > '9') continue;
    text << std::ifstream(entry.path()).rdbuf();
    text.clear();  // A broken link is passed over.
  }
  return std::move(text).str();
}

/// The path of a file in memory, or nothing. It is never closed: libcurl tells by the path what a connection trusted.
std::string lasting_file_with(const std::string& text) {
  const int descriptor = memfd_create("tstore-authorities", MFD_CLOEXEC);
  if (descriptor < 0) return "";
  if (write(descriptor, text.data(), text.size()) == std::ssize(text))
    return "/proc/self/fd/" + std::to_string(descriptor);
  close(descriptor);
  return "";
}

}  // namespace

std::string authorities_for(std::span<const std::string> chain, const std::filesystem::path& store) {
  constexpr std::string_view first_line = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view last_line = "-----END CERTIFICATE-----";
  std::vector<std::string> issuers(chain.size());
  std::ranges::transform(chain, issuers.begin(), issuer_of);
  std::erase(issuers, "");

  const std::string text = text_of_store(store);
  std::string chosen;
  for (std::size_t at = text.find(first_line); at != std::string::npos; at = text.find(first_line, at + 1)) {
    const std::size_t end = text.find(last_line, at);
    if (end == std::string::npos) break;
    const std::string pem = text.substr(at, end + last_line.size() - at) + '\n';
    // Looking for the name's bytes spares parsing each certificate, which is the cost to avoid.
    const std::string der = decoded(pem);
    if (std::ranges::any_of(issuers, [&](const std::string& name) { return der.find(name) != std::string::npos; }))
      chosen += pem;
  }
  return chosen;
}

std::optional<std::string> ShortBundles::find(const std::string& server) {
  const std::lock_guard lock(mutex_);
  const auto found = files_.find(server);
  return found == files_.end() ? std::nullopt : std::optional(found->second);
}

void ShortBundles::learn(const std::string& server, std::span<const std::string> chain,
                         const std::filesystem::path& store) {
  const std::lock_guard lock(mutex_);
  if (files_.contains(server)) return;
  const std::string authorities = authorities_for(chain, store);
  files_[server] = authorities.empty() ? "" : lasting_file_with(authorities);
}

void ShortBundles::give_up(const std::string& server) {
  const std::lock_guard lock(mutex_);
  files_[server].clear();
}

}  // namespace tstore::remote
