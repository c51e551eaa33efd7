#include "tests/cli/program.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace tstore::testing {

pid_t ProgramFixture::start(const Names& words) const {
  std::vector<const char*> argv{program};
  for (const std::string& word : words) argv.push_back(word.c_str());
  argv.push_back(nullptr);
  const Path out = output_ / "out";
  const Path err = output_ / "err";
  const rlimit limit{file_size_limit.value_or(0), file_size_limit.value_or(0)};

  const pid_t process = fork();
  REQUIRE(process != -1);
  if (process != 0) return process;
  constexpr int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
  dup2(open(out.c_str(), flags, 0600), STDOUT_FILENO);
  dup2(open(err.c_str(), flags, 0600), STDERR_FILENO);
  std::signal(SIGINT, SIG_DFL);  // A shell ignores it in the jobs that it runs in the background.
  if (file_size_limit) setrlimit(RLIMIT_FSIZE, &limit);
  if (prepare) prepare();
  if (chdir(folder.path().c_str()) == 0) execv(program, const_cast<char**>(argv.data()));
  _exit(127);
}

Outcome ProgramFixture::finish(pid_t process) const {
  int status = 0;
  REQUIRE(waitpid(process, &status, 0) == process);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(output_ / "out"),
          read_file(output_ / "err")};
}

std::string ProgramFixture::ok(const Names& words) const {
  const Outcome outcome = run(words);
  INFO(fmt::format("{}: {}", fmt::join(words, " "), outcome.err));
  CHECK(outcome.code == 0);
  CHECK(outcome.err.empty());
  return outcome.out;
}

void ProgramFixture::fails(int code, std::string_view part, const Names& words) const {
  const Generation generation = store.generation();
  const Names entries = entries_of(folder.path());
  const Outcome outcome = run(words);
  INFO(fmt::format("{}: {}", fmt::join(words, " "), outcome.err));
  CHECK(outcome.code == code);
  CHECK(outcome.out.empty());
  CHECK(outcome.err.starts_with("tstore: "));
  check_mentions(outcome.err, part);
  CHECK(store.generation() == generation);
  CHECK(entries_of(folder.path()) == entries);
}

}  // namespace tstore::testing
