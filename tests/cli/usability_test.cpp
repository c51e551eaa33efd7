// Slips at the keyboard, and the streams that the program may be given.
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <pty.h>
#include <unistd.h>

#include <csignal>

#include "tests/cli/program.hpp"

namespace tstore::testing {
namespace {

class Terminal {
 public:
  Terminal() { REQUIRE(openpty(&screen_, &device_, nullptr, nullptr, nullptr) == 0); }
  ~Terminal() {
    close(screen_);
    close(device_);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  [[nodiscard]] std::function<void()> as(int stream) const {
    return [this, stream] {
      dup2(device_, stream);
      setenv("TERM", "xterm", 1);
      setenv("COLORTERM", "truecolor", 1);
      unsetenv("NO_COLOR");
    };
  }

  /// What is shown from now until `part` is, or until nothing more comes.
  [[nodiscard]] std::string read_until(std::string_view part) const {
    std::string shown;
    pollfd input{.fd = screen_, .events = POLLIN};
    char byte = 0;
    while (!shown.ends_with(part) && poll(&input, 1, 30'000) == 1 && read(screen_, &byte, 1) == 1) shown += byte;
    return shown;
  }

 private:
  int screen_ = -1;
  int device_ = -1;
};

}  // namespace

TEST_CASE_FIXTURE(ProgramFixture, "a mistyped name suggests the nearest one") {
  for (const char* name : {"train/images", "labels", "w1", "w2"}) store.create(name, {.data = View(1)});
  store.tag("release");
  fails(2, "did you mean 'stats'?", {"stast", "store"});
  fails(2, "did you mean 'rm'?", {"delete", "store"});
  fails(2, "did you mean '--version'?", {"--verison"});
  fails(2, "did you mean '--slice'?", {"get", "store", "labels", "--slcie", "0"});
  fails(2, "did you mean 'float32'?", {"cp", "store", "labels", "y", "--dtype", "flaot32"});
  for (const char* path : {"stoer", "stoer/"}) fails(1, "did you mean 'store'?", {"ls", path});
  for (const char* command : {"get", "info", "stats", "plot", "rm"}) {
    fails(1, "did you mean 'labels'?", {command, "store", "Lables"});
  }
  fails(1, "did you mean 'labels'?", {"export", "store", "out.npy", "label"});
  fails(1, "did you mean 'train/images'?", {"mv", "store", "images", "y"});
  fails(1, "did you mean 'w1' or 'w2'?", {"set", "store", "w3", "--value", "1"});
  fails(1, "'tstore ls' lists them", {"get", "store", "weights"});
  fails(1, "did you mean 'release'?", {"restore", "store", "relase"});
  fails(1, "did you mean 'release'?", {"verify", "store", "--at", "relase"});
}

TEST_CASE_FIXTURE(ProgramFixture, "a misplaced word is told where it goes, and a remedy names its option") {
  store.create("x", {.shape = {3}, .data = View(300)});
  store.tag("v1");
  write_file(folder / "a.npy", npy("<i4", "()", counting(1)));
  fails(1, "did you mean 'x' --slice '0:2'?", {"get", "store", "x[0:2]"});
  fails(2, "did you mean --slice '0:2'?", {"get", "store", "x", "0:2"});
  fails(2, "did you mean --output 'x.png'?", {"plot", "store", "x", "x.png"});
  fails(2, "OUT goes before the names", {"export", "store", "x", "out.npy"});
  fails(1, "'tstore import STORE FILE'", {"import", "a.npy", "store"});
  fails(1, "is not a store\n", {"ls", "."});
  fails(2, "options follow it", {"--json", "ls", "store"});
  fails(2, "--slice needs a value", {"get", "store", "x", "--slice"});
  fails(2, "--slice is given more than once", {"get", "store", "x", "--slice", "0", "--slice", "1"});
  fails(2, "such as 1000,64", {"create", "store", "y", "--shape", "3x4", "--dtype", "int8"});
  fails(1, "--cast", {"cp", "store", "x", "y", "--dtype", "uint8"});
  fails(1, "--overwrite", {"create", "store", "x", "--shape", "3", "--dtype", "int8"});
  fails(1, "--overwrite", {"tag", "store", "v1"});
}

TEST_CASE_FIXTURE(ProgramFixture, "a reader that leaves early ends the program without a message") {
  store.create("x", {.shape = {1'000'000}, .dtype = DType::uint8});
  for (const bool ignored : {false, true}) {
    prepare = [ignored] {
      std::signal(SIGPIPE, ignored ? SIG_IGN : SIG_DFL);
      std::array<int, 2> ends{};
      if (pipe2(ends.data(), O_CLOEXEC) == 0) dup2(ends[1], STDOUT_FILENO);
    };
    for (const Names& words : {Names{"get", "store", "x", "--json"}, Names{"ls", "store"}}) {
      const Outcome outcome = run(words);
      CHECK(outcome.code == (ignored ? 1 : -SIGPIPE));
      CHECK(outcome.err.empty());
    }
  }
}

TEST_CASE_FIXTURE(ProgramFixture, "output that cannot be written is an error, and never lands in a store's file") {
  store.create("x", {.shape = {1'000'000}, .dtype = DType::uint8});
  prepare = [] { dup2(open("/dev/full", O_WRONLY | O_CLOEXEC), STDOUT_FILENO); };
  fails(1, "standard output: No space", {"ls", "store"});
  fails(1, "standard output: No space", {"get", "store", "x", "--json"});
  prepare = [] { close(STDOUT_FILENO); };
  fails(1, "standard output: Bad file descriptor", {"get", "store", "x", "--json"});
  CHECK(store.verify().empty());
}

TEST_CASE_FIXTURE(ProgramFixture, "long work shows its speed and time left on a terminal, and erases that at Ctrl-C") {
  // Both are far too long to be read before the signal comes.
  store.create("x", {.shape = {1, 10'000'000}, .dtype = DType::uint8, .data = 1});
  const std::string rows = fmt::format("[{}]", fmt::join(std::vector(10'000, 0), ","));
  std::filesystem::resize_file(file("zeros.npy", npy("|u1", "(100000000000,)", "")), 128 + 100'000'000'000);
  for (const Names& words : {Names{"stats", "store", "x", "--slice", rows},
                             {"plot", "store", "x", "--slice", rows},
                             {"import", "store", "zeros.npy"}}) {
    const Terminal terminal;
    prepare = terminal.as(STDERR_FILENO);
    const pid_t process = start(words);
    const std::string bar = terminal.read_until(" left");
    kill(process, SIGINT);
    for (const std::string& part : Names{words[0] + " [", "% of 93", "B/s", " left"}) check_mentions(bar, part);
    check_mentions(terminal.read_until("interrupted"), "\r\x1b[Ktstore: interrupted");
    CHECK(finish(process).code == -SIGINT);
  }
}

TEST_CASE_FIXTURE(ProgramFixture, "on a terminal an image is in colour, and binary output is refused") {
  store.create("x", {.shape = {2, 2, 3}, .dtype = DType::uint8}).write({Ellipsis{}, 1}, 200);
  const Terminal terminal;
  prepare = terminal.as(STDOUT_FILENO);
  const pid_t process = start({"plot", "store", "x"});
  check_mentions(terminal.read_until("└"), "\x1b[48;2;0;200;0m\x1b[38;2;0;200;0m▀");
  CHECK(finish(process).code == 0);
  fails(2, "is a terminal", {"plot", "store", "x", "--output", "-"});
  fails(2, "is a terminal", {"export", "store", "-", "x"});
  store.create("table", {.data = View(Integers{1}), .attrs = {{"columns", R"(["a\u202e"])"}}});
  fails(1, R"(the column 'a\u202e' has unprintable)", {"export", "store", "-", "table", "--format", "csv"});
}

}  // namespace tstore::testing
