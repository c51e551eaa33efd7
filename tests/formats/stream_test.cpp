// Standard input and output, pipes, and raw binary.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/formats/java_files.hpp"
#include "tools/formats/transfer/transfer.hpp"

namespace tstore::testing {
namespace {

struct StreamCancelled {};

/// Puts `replacement`, which it then owns, in the place of a standard descriptor.
class Redirection {
 public:
  Redirection(int standard, int replacement) : standard_(standard), saved_(dup(standard)) {
    std::fflush(stdout);
    dup2(replacement, standard);
    close(replacement);
  }
  ~Redirection() {
    dup2(saved_, standard_);
    close(saved_);
  }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;

 private:
  int standard_;
  int saved_;
};

struct StreamFixture : FilesFixture {
  [[nodiscard]] Redirection input(std::string_view bytes) const {
    return {STDIN_FILENO, open(file("in", bytes).c_str(), O_RDONLY)};
  }

  [[nodiscard]] std::string output(const ExportOptions& options) const {
    const Redirection redirection(STDOUT_FILENO, open(file("out", "").c_str(), O_WRONLY));
    export_file(store, "-", options);
    return read_file(folder / "out");
  }
};

}  // namespace

TEST_CASE_FIXTURE(StreamFixture, "standard input is imported by its content, and leaves no file behind") {
  const auto check_imports = [&](const std::string& bytes, ImportOptions options) {
    const Redirection redirection = input(bytes);
    options.overwrite = true;
    import_file(store, "-", options);
    CHECK(bits_of(store["x"]) == counting(5000));
    CHECK(entries_of(folder.path()) == Names{"in", "store"});
  };
  const std::string array = npy("<i4", "(5000,)", counting(5000));
  check_imports(array, {.name = "x"});
  check_imports(zipped({{"x.npy", array}}, false), {});
  check_imports(counting(5000), {.name = "x", .dtype = DType::int32, .shape = {5000}});

  const auto import = [&](const std::string& bytes, const ImportOptions& options) {
    const Redirection redirection = input(bytes);
    import_file(store, "-", options);
  };
  check_fails<InvalidArgument>("--name", [&] { import(array, {}); });
  check_fails<Corrupt>("standard input: it is empty", [&] { import("", {.name = "y"}); });
  check_fails<Corrupt>("cut short", [&] { import(array.substr(0, 9000), {.name = "y"}); });
  check_fails<Unsupported>("by its path", [&] { import(R"({"weight_map":{"a":"in"}})", {}); });
  check_fails<InvalidArgument>("only once", [&] { import_files(store, {"-", "-"}); });
  CHECK(entries_of(folder.path()) == Names{"in", "store"});
}

TEST_CASE_FIXTURE(StreamFixture, "a named pipe is imported, and a silent one can be cancelled") {
  const Path pipe = folder / "x.npy";
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  int calls = 0;
  const auto cancel_soon = [&](std::uint64_t, std::uint64_t) {
    if (++calls == 2) throw StreamCancelled();
  };
  CHECK_THROWS_AS(import_file(store, pipe, {.progress = cancel_soon}), StreamCancelled);
  const std::jthread writer([&] { write_file(pipe, npy("<i4", "(100000,)", counting(100'000))); });
  import_file(store, pipe);
  CHECK(bits_of(store["x"]) == counting(100'000));
  CHECK(entries_of(folder.path()) == Names{"store", "x.npy"});
}

TEST_CASE_FIXTURE(StreamFixture, "standard output gets .npy or raw bytes, and a closed pipe ends it quietly") {
  std::ignore = imported(npy("<i4", "(3, 4)", counting(12)), {.chunks = {2, 2}});
  CHECK(output({}) == npy("<i4", "(3, 4)", counting(12)));
  CHECK(output({.slice = {Slice{}, 1}, .format = "raw"}) == raw<std::int32_t>({1, 5, 9}));
  check_fails<Unsupported>("export it to a file", [&] { std::ignore = output({.format = "npz"}); });

  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  close(ends[0]);
  const auto handler = std::signal(SIGPIPE, SIG_IGN);
  const Transfer transfer = [&] {
    const Redirection redirection(STDOUT_FILENO, ends[1]);
    return export_file(store, "-");
  }();
  std::signal(SIGPIPE, handler);
  CHECK(transfer.bytes == 0);
}

TEST_CASE_FIXTURE(FilesFixture, "raw binary is read by its type, shape, offset and both orders") {
  const ImportOptions plain{.dtype = DType::int32, .shape = {2, 3}};
  CHECK(values_of(imported(counting(6), plain)) == Integers{0, 1, 2, 3, 4, 5});
  ImportOptions other = plain;
  other.raw = {.offset = 3, .byte_order = std::endian::big, .order = Order::fortran};
  CHECK(values_of(imported("abc" + swapped(counting(6), 4), other)) == Integers{0, 2, 4, 1, 3, 5});

  import_file(store, file("magic.raw", "\x93NUMPY"), {.dtype = DType::uint8, .shape = {6}});
  CHECK(bits_of(store["magic"]) == "\x93NUMPY");

  check_refused<InvalidArgument>("a.raw", counting(6), "give its --dtype and --shape");
  check_refused<Corrupt>("a.bin", counting(6), "give its --dtype and --shape");
  check_refused<InvalidArgument>("a.bin", counting(7), "takes 24 bytes, but the file has 28", plain);
  check_refused<InvalidArgument>("a.raw", counting(6), "has 21 after the offset of 3", other);
  check_refused<InvalidArgument>("a.raw", "a", "the offset is 3", other);
}

}  // namespace tstore::testing
