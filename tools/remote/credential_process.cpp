#include "tools/remote/credential_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <ctime>
#include <nlohmann/json.hpp>

#include "mmap/base/fail.hpp"
#include "mmap/base/fork.hpp"
#include "tools/remote/retries.hpp"

namespace tstore::remote {
namespace {

constexpr std::size_t max_output_bytes = 1 << 20;

/// A command whose standard output we read. It is killed if it outlives this.
class RunningCommand {
 public:
  RunningCommand(const std::string& command, const Environment& environment) {
    std::vector<std::string> entries;
    entries.reserve(environment.variables.size());
    for (const auto& [name, value] : environment.variables) entries.push_back(fmt::format("{}={}", name, value));
    std::vector<char*> variables(entries.size() + 1);
    std::ranges::transform(entries, variables.begin(), [](std::string& entry) { return entry.data(); });
    const std::array<const char*, 4> arguments{"sh", "-c", command.c_str(), nullptr};

    const auto lock = hold_off_fork();  // A child with the pipe's other end would keep it from ending.
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_system(errno, "run", "credential_process");
    // Our threads block signals, and the command must not inherit that.
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int error = posix_spawn(&id_, "/bin/sh", &actions, &attributes, const_cast<char* const*>(arguments.data()),
                                  variables.data());
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    output_ = ends[0];
    if (error == 0) return;
    close(output_);
    fail_system(error, "run", "credential_process");
  }
  ~RunningCommand() {
    close(output_);
    if (id_ != 0 && kill(id_, SIGKILL) == 0) waitpid(id_, nullptr, 0);
  }
  RunningCommand(const RunningCommand&) = delete;
  RunningCommand& operator=(const RunningCommand&) = delete;

  [[nodiscard]] std::string read_all(const std::stop_token& stop) const {
    std::string text;
    std::array<char, 4096> piece{};
    while (text.size() <= max_output_bytes) {
      throw_if_stopped(stop);
      pollfd wanted{.fd = output_, .events = POLLIN};
      if (poll(&wanted, 1, static_cast<int>(stop_interval.count())) <= 0) continue;
      const ssize_t size = ::read(output_, piece.data(), piece.size());
      if (size <= 0) return text;
      text.append(piece.data(), size);
    }
    fail<IoError>("the AWS profile's credential_process printed over {} bytes", max_output_bytes);
  }

  /// Its exit status, as a shell would give it.
  [[nodiscard]] int wait(const std::stop_token& stop) {
    int status = 0;
    while (waitpid(id_, &status, WNOHANG) == 0) sleep_unless_stopped(std::chrono::milliseconds(2), stop);
    id_ = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }

 private:
  pid_t id_ = 0;
  int output_ = -1;
};

/// RFC 3339, as in 2030-01-02T03:04:05.678+01:00.
std::chrono::sys_seconds parse_expiry(const std::string& text) {
  std::tm time{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest != nullptr) rest += std::strspn(rest, ".0123456789");
  if (rest != nullptr && *rest != '\0') rest = strptime(rest, "%z", &time);
  if (rest == nullptr) fail<IoError>("the AWS profile's credential_process printed an Expiration that is no time");
  const std::chrono::seconds zone(time.tm_gmtoff);
  return std::chrono::sys_seconds(std::chrono::seconds(timegm(&time))) - zone;
}

}  // namespace

AwsKeys run_credential_process(const std::string& command, const Environment& environment,
                               const std::stop_token& stop) {
  RunningCommand running(command, environment);
  const auto output = nlohmann::json::parse(running.read_all(stop), nullptr, /*allow_exceptions=*/false);
  if (const int status = running.wait(stop); status != 0)
    fail<IoError>("the AWS profile's credential_process failed with status {}", status);
  const auto text = [&](const char* name) {
    return output.contains(name) && output[name].is_string() ? output[name].get<std::string>() : "";
  };
  AwsKeys keys{text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken")};
  if (keys.id.empty() || keys.secret.empty() || !output.contains("Version") || output["Version"] != 1)
    fail<IoError>(
        "the AWS profile's credential_process must print JSON with Version 1, AccessKeyId and SecretAccessKey");
  if (!text("Expiration").empty()) keys.expiry = parse_expiry(text("Expiration"));
  return keys;
}

}  // namespace tstore::remote
