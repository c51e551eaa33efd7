#include "tools/remote/web_objects.hpp"

#include "mmap/base/fail.hpp"
#include "tools/remote/http_objects.hpp"
#include "tools/remote/url.hpp"

namespace tstore::remote {
namespace {

class WebObjects final : public HttpObjects {
 public:
  WebObjects(const Url& url, HttpSettings settings) : HttpObjects(url.text(), std::move(settings)) {}

  void put(const std::string& /*name*/, std::span<const std::byte> /*bytes*/, std::stop_token /*stop*/) override {
    refuse();
  }
  bool put_if(const std::string& /*name*/, std::span<const std::byte> /*bytes*/,
              const std::optional<std::string>& /*version*/, std::stop_token /*stop*/) override {
    refuse();
  }
  // Only what writes needs a listing.
  void list(const std::string& /*prefix*/, const Visit& /*visit*/, std::stop_token /*stop*/) override { refuse(); }
  void remove(const std::string& /*name*/, std::stop_token /*stop*/) override { refuse(); }

 private:
  Answer try_once(const Call& call, const std::stop_token& stop) override {
    Request request = call.request;
    request.url = location() + '/' + percent_encode(call.name, "/");
    return {send_once(request, settings(), stop)};
  }

  [[noreturn]] void refuse() const {
    fail<ReadOnly>("'{}' can only be read; to change it, use the folder or the s3:// URL behind it", location());
  }
};

}  // namespace

std::shared_ptr<ObjectStore> web_objects(std::string_view url, const Environment& environment) {
  auto settings = HttpSettings::from(environment, "", environment.first_of({"AWS_MAX_ATTEMPTS"}));
  settings.follows_redirects = true;
  return std::make_shared<WebObjects>(parse_web_url(url, "the URL"), std::move(settings));
}

}  // namespace tstore::remote
