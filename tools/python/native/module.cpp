// The extension module's entry, its errors and its handling of signals.
#include <unistd.h>

#include <tstore/codec.hpp>

#include "tools/cli/cli.hpp"
#include "tools/python/native/bindings.hpp"

namespace tstore::python {
namespace {

using Clock = std::chrono::steady_clock;

// Looking for signals needs the GIL. While it is free that costs next to nothing, so no check of a long call is
// skipped, and the one just before a commit misses nothing. While other threads hold it, each look waits for
// milliseconds, so the next is put off until the call has had ten times as long for its work.
constexpr Clock::duration short_call = std::chrono::milliseconds(1);
constexpr Clock::duration uncontended_wait = std::chrono::microseconds(100);
constexpr Clock::duration longest_signal_pause = std::chrono::milliseconds(50);
constexpr int work_per_wait = 10;
thread_local Clock::duration signal_pause;
thread_local Clock::time_point next_signal_check;

nb::object class_of(const Error& error) {
  const nb::module_ errors = nb::module_::import_("tstore._errors");
  const auto is = [&]<class Kind>(std::type_identity<Kind>) { return dynamic_cast<const Kind*>(&error) != nullptr; };
  if (is(std::type_identity<InvalidIndex>())) return nb::borrow(PyExc_IndexError);
  if (is(std::type_identity<InvalidType>())) return nb::borrow(PyExc_TypeError);
  if (is(std::type_identity<InvalidArgument>())) return nb::borrow(PyExc_ValueError);
  if (is(std::type_identity<NotFound>())) return errors.attr("NotFoundError");
  if (is(std::type_identity<Exists>())) return errors.attr("ExistsError");
  if (is(std::type_identity<ReadOnly>())) return errors.attr("ReadOnlyError");
  if (is(std::type_identity<Conflict>())) return errors.attr("ConflictError");
  if (is(std::type_identity<Busy>())) return errors.attr("BusyError");
  if (is(std::type_identity<Expired>())) return errors.attr("ExpiredError");
  if (is(std::type_identity<Corrupt>())) return errors.attr("CorruptError");
  if (is(std::type_identity<NoSpace>())) return errors.attr("NoSpaceError");
  if (is(std::type_identity<Unsupported>())) return errors.attr("UnsupportedError");
  return errors.attr(is(std::type_identity<IoError>()) ? "IoError" : "Error");
}

/// The library words a remedy for any language. This adds how Python spells it.
std::string with_keyword(std::string message) {
  constexpr auto keywords = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"ask for a cast, which would saturate it", " (cast=True)"},
       {"choose another name, or overwrite it", " (overwrite=True)"},
       {"set the option mapped to skip", " (mapped='skip')"},
       {"the store is open for reading only", "; open it with the mode 'r+'"}});
  for (const auto& [general, ours] : keywords) {
    if (message.ends_with(general)) return message.append(ours);
  }
  return message;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A path in the message need not be UTF-8.
    const nb::object message =
        nb::bytes(with_keyword(error.what()).c_str()).attr("decode")("utf-8", "backslashreplace");
    const auto* io_error = dynamic_cast<const IoError*>(&error);
    const nb::object arguments =
        io_error != nullptr ? nb::make_tuple(io_error->code().value(), message) : nb::make_tuple(message);
    PyErr_SetObject(class_of(error).ptr(), arguments.ptr());
  }
}

int run_command(const std::vector<nb::bytes>& words) {
  std::vector<const char*> argv;
  argv.reserve(words.size());
  for (const nb::bytes& word : words) argv.push_back(word.c_str());
  return run_cli(static_cast<int>(argv.size()), argv.data());
}

}  // namespace

WithoutGil::WithoutGil() : state_(PyEval_SaveThread()) {
  next_signal_check = Clock::now() + std::max(short_call, signal_pause);
}

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Python is exiting, and ends this daemon thread by unwinding it. Through a destructor, that would abort.
    while (true) pause();
  }
}

void check_signals() {
  const auto now = Clock::now();
  if (now < next_signal_check) return;
  if (gettid() != getpid()) {  // Handlers run only on the main thread.
    next_signal_check = Clock::time_point::max();
    return;
  }
  const nb::gil_scoped_acquire gil;
  const auto waited = Clock::now() - now;
  signal_pause = waited < uncontended_wait ? Clock::duration() : std::min(work_per_wait * waited, longest_signal_pause);
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  next_signal_check = Clock::now() + signal_pause;
}

}  // namespace tstore::python

NB_MODULE(_core, module) {  // NOLINT: the macro's own names.
  using namespace tstore::python;
  import_numpy();
  // Handles that a daemon thread or a forked child still has at exit are no leak worth a warning.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = tstore::version();
  module.def("run_cli", run_command);
  module.def("flag_dlpack", flag_dlpack);
  module.def("is_lossy", [](std::string_view codec) { return tstore::parse_codec(codec).lossy; });
  bind_tensor(module);
  bind_ragged(module);
  bind_compute(module);
  bind_streams(module);
  bind_store(module);
  lend_adapters();
}
