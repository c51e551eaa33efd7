#include <doctest/doctest.h>
#include <openssl/pem.h>

#include <array>
#include <fstream>

#include "tests/support/scratch_folder.hpp"
#include "tools/remote/authorities.hpp"

namespace tstore::remote {
namespace {

std::string certificate(const char* subject, const char* issuer) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"),
                                                                EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> made(X509_new(), X509_free);
  const auto set_name = [](X509_NAME* name, const char* text) {
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>(text), -1, -1, 0);
  };
  set_name(X509_get_subject_name(made.get()), subject);
  set_name(X509_get_issuer_name(made.get()), issuer);
  X509_gmtime_adj(X509_getm_notBefore(made.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(made.get()), 60);
  X509_set_pubkey(made.get(), key.get());
  REQUIRE(X509_sign(made.get(), key.get(), nullptr) > 0);
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_X509(text.get(), made.get());
  std::string pem(BIO_ctrl_pending(text.get()), '\0');
  BIO_read(text.get(), pem.data(), static_cast<int>(pem.size()));
  return pem;
}

TEST_CASE("a short bundle has the trusted issuers of a chain, and nothing that the server sent") {
  const std::string root = certificate("root", "root");
  const std::string other = certificate("other", "other");
  const std::array<std::string, 4> chain{certificate("server", "middle"), certificate("middle", "root"),
                                         certificate("root", "root"), "not PEM"};
  const testing::ScratchFolder folder;
  std::ofstream(folder / "bundle.pem") << "# Ours\n" << other << root << other.substr(0, 90);
  CHECK(authorities_for(chain, folder / "bundle.pem") == root);
  CHECK(authorities_for(chain, folder / "missing.pem").empty());

  // A folder trusts only the files that are named by a hash.
  std::ofstream(folder / "0123abcd.0") << other;
  std::filesystem::create_symlink("gone", folder / "4567abcd.0");
  CHECK(authorities_for(chain, folder.path()).empty());
  std::ofstream(folder / "89abcdef.1") << root;
  CHECK(authorities_for(chain, folder.path()) == root);

  ShortBundles bundles;
  CHECK_FALSE(bundles.find("server"));
  bundles.learn("server", chain, folder.path());
  CHECK(std::filesystem::file_size(bundles.find("server").value()) == root.size());
  bundles.give_up("server");
  CHECK(bundles.find("server") == "");
}

}  // namespace
}  // namespace tstore::remote
