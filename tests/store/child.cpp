#include "tests/store/child.hpp"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <list>
#include <thread>

#include "mmap/file.hpp"

namespace tstore::testing {

Child::Child(const std::function<void()>& work) : pid_(fork()) {
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  for (const int fatal : {SIGABRT, SIGSEGV, SIGTERM, SIGFPE, SIGILL}) std::signal(fatal, SIG_DFL);
  alarm(120);
  try {
    work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "child failed: %s\n", error.what());
    _exit(1);
  }
  _exit(0);
}

Child::~Child() {
  if (pid_ > 0) kill();
}

Child::End Child::wait() {
  int status = 0;
  waitpid(pid_, &status, 0);
  pid_ = 0;
  if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGKILL ? End::killed : End::crashed;
  return WEXITSTATUS(status) == 0 ? End::succeeded : End::failed;
}

Child::End Child::kill() {
  ::kill(pid_, SIGKILL);
  return wait();
}

bool run_children(int count, const std::function<void(int)>& work) {
  const auto ready = shared_counter();
  std::list<Child> children;
  for (int number = 0; number < count; ++number) {
    children.emplace_back([&] {
      ++*ready;
      wait_for(*ready, count);
      work(number);
    });
  }
  bool succeeded = true;
  for (Child& child : children) succeeded &= child.wait() == Child::End::succeeded;
  return succeeded;
}

void die_at_call(int calls_before) {
  set_file_hook([calls_before](const FileEvent&) mutable { return calls_before-- == 0 ? raise(SIGKILL) : 0; });
}

void drop_privileges() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  expect(syscall(SYS_capset, &header, none.data()) == 0, "cannot drop capabilities");
}

void expect(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

std::shared_ptr<std::atomic<std::int64_t>> shared_counter() {
  using Counter = std::atomic<std::int64_t>;
  void* memory = mmap(nullptr, sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return {new (memory) Counter(0), [](Counter* counter) { munmap(counter, sizeof(Counter)); }};
}

void wait_for(const std::atomic<std::int64_t>& counter, std::int64_t value) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (counter < value) {
    expect(std::chrono::steady_clock::now() < deadline, "the other process never got there");
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

}  // namespace tstore::testing
