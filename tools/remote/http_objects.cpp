#include "tools/remote/http_objects.hpp"

#include "mmap/base/checksum.hpp"
#include "mmap/base/fail.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/text.hpp"
#include "tools/remote/retries.hpp"

namespace tstore::remote {
namespace {

/// A server that has never answered is more likely mistyped than busy.
constexpr unsigned attempts_at_first_contact = 3;

}  // namespace

std::optional<ObjectStore::Object> HttpObjects::get(const std::string& name, std::size_t max_bytes,
                                                    std::stop_token stop) {
  const Call call{"read", name, {.headers = {{"cache-control", "no-cache"}}, .max_bytes = max_bytes}};
  Answer answer = perform(call, stop);
  if (says_missing(answer)) return std::nullopt;
  if (answer.status != 200) fail_with(call, answer);
  if (answer.overflowed) fail<Corrupt>("{}: it has over {} bytes", cannot(call), max_bytes);
  std::string version = answer.header("etag");
  if (version.empty()) version = fmt::format("\"{:x}\"", checksum(std::as_bytes(std::span(answer.body))));
  return Object{std::move(answer.body), std::move(version)};
}

void HttpObjects::read(const std::string& name, std::uint64_t offset, std::span<std::byte> into, std::stop_token stop) {
  const std::uint64_t end = offset + into.size();
  const Call call{"read", name, {.headers = {{"range", fmt::format("bytes={}-{}", offset, end - 1)}}, .into = into}};
  const Answer answer = perform(call, stop);
  const std::uint64_t reached = offset + answer.filled;
  if (answer.status == 200) {
    if (offset != 0 || answer.overflowed)
      fail<Unsupported>("{}: the server ignores range requests, which reading a remote needs", cannot(call));
  } else if (answer.status == 206) {
    const std::string range = answer.header("content-range");
    const std::string sent = fmt::format("bytes {}-{}/", offset, reached - 1);
    if (answer.overflowed || !(reached == end ? range.starts_with(sent) : range == sent + std::to_string(reached)))
      fail<IoError>("{}: we asked for bytes {}-{}, and the server sent {} bytes as the range {}", cannot(call), offset,
                    end - 1, answer.filled, quote(range));
  } else if (answer.status != 416) {
    fail_with(call, answer);
  }
  if (reached != end) fail<Corrupt>("{}: it should have at least {} bytes, but ends before", cannot(call), end);
}

HttpObjects::Answer HttpObjects::perform(const Call& call, const std::stop_token& stop) {
  for (unsigned tries = 1;; ++tries) {
    Answer answer = try_once(call, stop);
    if (answer.fault == Reply::Fault::none) has_answered_ = true;
    if (log_enabled(LogLevel::debug))
      log(LogLevel::debug, "{} {}/{}: {}", call.action, location_, escape_unprintable(call.name), describe(answer));
    if (!answer.is_passing && !may_pass(answer)) {
      if (answer.fault != Reply::Fault::none) fail_with(call, answer);
      return answer;
    }
    const bool is_hopeless =
        answer.fault == Reply::Fault::unreachable && !has_answered_ && tries >= attempts_at_first_contact;
    if (tries >= settings_.attempts || is_hopeless)
      fail<IoError>("{} in {} {}: {}", cannot(call), tries, tries == 1 ? "try" : "tries", describe(answer));
    const auto pause = pause_after(tries, answer);
    log(LogLevel::info, "{}: {}; trying again in {} ms", cannot(call), describe(answer), pause.count());
    sleep_unless_stopped(pause, stop);
  }
}

bool HttpObjects::says_missing(const Answer& answer) {
  return (answer.status == 404 || answer.status == 410) && answer.code != "NoSuchBucket";
}

void HttpObjects::fail_with(const Call& call, const Answer& answer) const {
  const std::string message = fmt::format("{}: {}", cannot(call), describe(answer));
  if (answer.fault != Reply::Fault::none) throw IoError(message);
  const bool writes = call.request.method != "GET";
  if (writes && (answer.status == 405 || answer.code == "AccessDenied")) throw ReadOnly(message);
  switch (answer.status) {
    case 401:
    case 403: throw IoError(message, EACCES);
    case 404:
    case 410: throw NotFound(message);
    case 501: throw Unsupported(message);
    case 507: throw NoSpace(message);
    default: throw IoError(message);
  }
}

std::string HttpObjects::cannot(const Call& call) const {
  return fmt::format("cannot {} '{}/{}'", call.action, location_, escape_unprintable(call.name));
}

std::string HttpObjects::describe(const Answer& answer) {
  if (answer.fault != Reply::Fault::none) return answer.cause;
  std::string text = fmt::format("the server answered {}", answer.status);
  if (!answer.code.empty()) text += " " + answer.code;
  return text + answer.detail;
}

}  // namespace tstore::remote
