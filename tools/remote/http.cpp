#include "tools/remote/http.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <vector>

#include "mmap/base/fail.hpp"
#include "mmap/base/fork.hpp"
#include "mmap/base/text.hpp"
#include "tools/remote/authorities.hpp"
#include "tools/remote/curl_library.hpp"
#include "tools/remote/url.hpp"

namespace tstore::remote {
namespace {

constexpr std::size_t max_error_bytes = 64 << 10;
constexpr std::size_t max_headers = 256;
constexpr long buffer_bytes = 256 << 10;

// A child that kept a socket open would hide from the server that we have given up a request.
curl_socket_t open_socket(void* /*data*/, curlsocktype /*purpose*/, curl_sockaddr* address) {
  const auto lock = hold_off_fork();
  const int descriptor = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
  if (descriptor >= 0) close_in_children(descriptor);
  return descriptor;
}

int close_socket(void* /*data*/, curl_socket_t descriptor) {
  const auto lock = hold_off_fork();
  stop_closing_in_children(descriptor);
  return close(descriptor);
}

/// Keeps the connections of one request at a time, and lets us do the waiting.
using Channel = std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)>;

class IdleChannels {
 public:
  Channel take() {
    if (const std::lock_guard lock(mutex_); !channels_.empty()) {
      Channel channel = std::move(channels_.back());
      channels_.pop_back();
      return channel;
    }
    Channel channel(curl().multi_init(), curl().multi_cleanup);
    if (!channel) fail<IoError>("libcurl has run out of memory or of file descriptors");
    return channel;
  }

  void keep(Channel channel) {
    const std::lock_guard lock(mutex_);
    if (channels_.size() < most_connections) channels_.push_back(std::move(channel));
  }

 private:
  std::mutex mutex_;
  std::vector<Channel> channels_;
};

Reply::Fault fault_of(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR: return Reply::Fault::unreachable;
    case CURLE_GOT_NOTHING:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_WEIRD_SERVER_REPLY: return Reply::Fault::passing;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE: return Reply::Fault::untrusted;
    default: return Reply::Fault::lasting;
  }
}

class Transfer {
 public:
  // The easy handle is new, because a reset does not clear all that a failed request leaves in one.
  Transfer(Channel& channel, const Request& request, const HttpSettings& settings)
      : multi_(channel.get()), easy_(curl_.easy_init()), request_(request), settings_(settings) {
    if (easy_ == nullptr) throw std::bad_alloc();
  }
  ~Transfer() {
    curl_.multi_remove_handle(multi_, easy_);
    curl_.easy_cleanup(easy_);
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  Reply run(const std::stop_token& stop) {
    set_connection();
    set_request();
    check(curl_.multi_add_handle(multi_, easy_));
    const CURLcode code = wait_for_end(stop);
    if (thrown_) std::rethrow_exception(thrown_);
    reply_.status = info<long>(CURLINFO_RESPONSE_CODE);
    if (code != CURLE_OK && !reply_.overflowed) {
      // A server that refuses an upload may answer and close before we have sent it all.
      if (code == CURLE_SEND_ERROR && reply_.status >= 300) return std::move(reply_);
      reply_.fault = fault_of(code);
      reply_.cause = cause_of(code);
    }
    return std::move(reply_);
  }

  /// Makes chain() work. Call it before run().
  void keep_chain() { curl_.easy_setopt(easy_, CURLOPT_CERTINFO, 1L); }

  /// The server's certificates as PEM, if the request made a new connection.
  [[nodiscard]] std::vector<std::string> chain() const {
    constexpr std::string_view label = "Cert:";
    std::vector<std::string> certificates;
    const auto* all = info<curl_certinfo*>(CURLINFO_CERTINFO);
    for (int i = 0; all != nullptr && i < all->num_of_certs; ++i) {
      for (const curl_slist* field = all->certinfo[i]; field != nullptr; field = field->next) {
        if (std::string_view(field->data).starts_with(label)) certificates.emplace_back(field->data + label.size());
      }
    }
    return certificates;
  }

  /// The bundle or folder of what is trusted. Empty if libcurl does not tell.
  [[nodiscard]] std::string trust_store() const {
    if (!settings_.ca_bundle.empty()) return settings_.ca_bundle;
#if LIBCURL_VERSION_NUM >= 0x075400
    for (const CURLINFO kind : {CURLINFO_CAINFO, CURLINFO_CAPATH}) {
      if (const auto* path = info<const char*>(kind)) return path;
    }
#endif
    return "";
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = curl_.easy_setopt(easy_, option, value); code != CURLE_OK)
      fail<IoError>("libcurl refused option {}: {}", static_cast<int>(option), curl_.easy_strerror(code));
  }

  template <class Value>
  [[nodiscard]] Value info(CURLINFO what) const {
    Value value{};
    curl_.easy_getinfo(easy_, what, &value);
    return value;
  }

  static void check(CURLMcode code) {
    if (code != CURLM_OK) fail<IoError>("libcurl failed with code {}", static_cast<int>(code));
  }

  void set_connection() {
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_BUFFERSIZE, buffer_bytes);
    set(CURLOPT_UPLOAD_BUFFERSIZE, buffer_bytes);
    set(CURLOPT_OPENSOCKETFUNCTION, &open_socket);
    set(CURLOPT_CLOSESOCKETFUNCTION, &close_socket);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_.easy_setopt(easy_, CURLOPT_QUICK_EXIT, 1L);  // A stop then need not wait for a name to be looked up.
#endif
    if (!settings_.ca_bundle.empty()) {
      set(CURLOPT_CAINFO, settings_.ca_bundle.c_str());
      curl_.easy_setopt(easy_, CURLOPT_CAPATH, nullptr);
    }
    if (settings_.follows_redirects) {
      set(CURLOPT_FOLLOWLOCATION, 1L);
      set(CURLOPT_MAXREDIRS, 10L);
      // Its successor, which takes a string, needs libcurl 7.85.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
      set(CURLOPT_REDIR_PROTOCOLS, long{CURLPROTO_HTTPS | (request_.url.starts_with("http:") ? CURLPROTO_HTTP : 0)});
#pragma GCC diagnostic pop
    }
  }

  void set_request() {
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_USERAGENT, "tstore/" TSTORE_VERSION);
    if (request_.method != "GET") set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    if (request_.method == "PUT") {
      // Given so, the body is sent from where it is, and libcurl can start again if a kept connection has died.
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
      set(CURLOPT_POSTFIELDS, request_.body.empty() ? "" : reinterpret_cast<const char*>(request_.body.data()));
    }
    lines_ = {"Expect:", "Accept-Encoding: identity"};
    for (const auto& [name, value] : request_.headers) lines_.push_back(fmt::format("{}: {}", name, value));
    list_.resize(lines_.size());
    for (std::size_t i = 0; i < list_.size(); ++i)
      list_[i] = {lines_[i].data(), i + 1 < list_.size() ? &list_[i + 1] : nullptr};
    set(CURLOPT_HTTPHEADER, list_.data());
    set(CURLOPT_HEADERFUNCTION, &receive<&Transfer::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &receive<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
  }

  CURLcode wait_for_end(const std::stop_token& stop) {
    curl_off_t moved = 0;
    auto last_moved = std::chrono::steady_clock::now();
    while (true) {
      throw_if_stopped(stop);
      int count = 0;
      check(curl_.multi_perform(multi_, &count));
      if (const CURLMsg* end = curl_.multi_info_read(multi_, &count)) return end->data.result;
      const auto now = std::chrono::steady_clock::now();
      const auto total = info<curl_off_t>(CURLINFO_SIZE_UPLOAD_T) + info<curl_off_t>(CURLINFO_SIZE_DOWNLOAD_T);
      if (std::exchange(moved, total) != total) last_moved = now;
      if (now - last_moved > settings_.stall) return CURLE_OPERATION_TIMEDOUT;
      check(curl_.multi_poll(multi_, nullptr, 0, static_cast<int>(stop_interval.count()), nullptr));
    }
  }

  [[nodiscard]] std::string cause_of(CURLcode code) const {
    if (code == CURLE_OPERATION_TIMEDOUT && error_[0] == '\0')
      return fmt::format("timed out, as nothing moved for {} s",
                         std::chrono::duration<double>(settings_.stall).count());
    if (code == CURLE_SSL_CACERT_BADFILE)
      return fmt::format("'{}' has no certificates that can be read", trust_store());
    if (code == CURLE_UNSUPPORTED_PROTOCOL) return "the reply is not HTTP, or redirects to a less safe protocol";
    std::string cause = escape_unprintable(error_[0] == '\0' ? curl_.easy_strerror(code) : error_.data());
    if (code == CURLE_PEER_FAILED_VERIFICATION)
      return fmt::format("the server's TLS certificate is not trusted ({}); see AWS_CA_BUNDLE and SSL_CERT_FILE",
                         cause);
    return cause;
  }

  template <bool (Transfer::*take)(std::string_view)>
  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t size, void* data) noexcept {
    auto& transfer = *static_cast<Transfer*>(data);
    try {
      return (transfer.*take)({bytes, size}) ? size : 0;
    } catch (...) {
      transfer.thrown_ = std::current_exception();
      return 0;
    }
  }

  bool take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      reply_.headers.clear();  // They were a redirect's, or a proxy's.
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      reply_.headers[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
    }
    return reply_.headers.size() <= max_headers;
  }

  bool take_body(std::string_view bytes) {
    reply_.status = info<long>(CURLINFO_RESPONSE_CODE);
    if (reply_.is_success() && !request_.into.empty()) {
      reply_.overflowed = bytes.size() > request_.into.size() - reply_.filled;
      if (reply_.overflowed) return false;
      std::memcpy(request_.into.data() + reply_.filled, bytes.data(), bytes.size());
      reply_.filled += bytes.size();
      return true;
    }
    const std::size_t room = reply_.is_success() ? request_.max_bytes : max_error_bytes;
    reply_.overflowed = bytes.size() > room - reply_.body.size() ||
                        std::cmp_greater(info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T), room);
    if (!reply_.overflowed) reply_.body += bytes;
    return !reply_.overflowed;
  }

  const CurlLibrary& curl_ = curl();
  CURLM* multi_;
  CURL* easy_;
  const Request& request_;
  const HttpSettings& settings_;
  std::vector<std::string> lines_;
  std::vector<curl_slist> list_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::exception_ptr thrown_;
  Reply reply_;
};

Reply send_over_tls(Channel& channel, const Request& request, const HttpSettings& settings,
                    const std::stop_token& stop) {
  auto& bundles = process_wide<ShortBundles>();
  const std::string server =
      request.url.substr(0, request.url.find('/', std::strlen("https://"))) + ' ' + settings.ca_bundle;
  const auto known = bundles.find(server);
  if (known && !known->empty()) {
    HttpSettings narrowed = settings;
    narrowed.ca_bundle = *known;
    Reply reply = Transfer(channel, request, narrowed).run(stop);
    if (reply.fault != Reply::Fault::untrusted) return reply;
    bundles.give_up(server);
  }
  Transfer transfer(channel, request, settings);
  if (!known) transfer.keep_chain();
  Reply reply = transfer.run(stop);
  if (!known && reply.fault == Reply::Fault::none) {
    if (const auto chain = transfer.chain(); !chain.empty()) bundles.learn(server, chain, transfer.trust_store());
  }
  return reply;
}

template <class Number>
Number positive_setting(const std::string& text, const char* name) {
  Number number{};
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  if (result.ec != std::errc() || *result.ptr != '\0' || !(number > 0 && number <= 1'000'000))
    fail<InvalidArgument>("{} must be a positive number up to a million, and is {}", name, quote(text));
  return number;
}

}  // namespace

HttpSettings HttpSettings::from(const Environment& environment, const std::string& ca_bundle,
                                const std::string& attempts) {
  HttpSettings settings{.ca_bundle = ca_bundle.empty() ? environment.first_of({"SSL_CERT_FILE"}) : ca_bundle};
  if (!settings.ca_bundle.empty()) settings.ca_bundle = std::filesystem::absolute(settings.ca_bundle);
  if (!attempts.empty()) settings.attempts = positive_setting<unsigned>(attempts, "AWS_MAX_ATTEMPTS or max_attempts");
  if (const std::string seconds = environment.first_of({"TSTORE_STALL_SECONDS"}); !seconds.empty()) {
    settings.stall = std::chrono::ceil<std::chrono::milliseconds>(
        std::chrono::duration<double>(positive_setting<double>(seconds, "TSTORE_STALL_SECONDS")));
  }
  return settings;
}

std::string Reply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Reply send_once(const Request& request, const HttpSettings& settings, const std::stop_token& stop) {
  auto& idle = process_wide<IdleChannels>();
  Channel channel = idle.take();
  Reply reply = request.url.starts_with("https:") ? send_over_tls(channel, request, settings, stop)
                                                  : Transfer(channel, request, settings).run(stop);
  idle.keep(std::move(channel));
  return reply;
}

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw IoError("the request was stopped", ECANCELED);
}

}  // namespace tstore::remote
