// The extension module's entry, its errors and its handling of signals.
#include <unistd.h>

#include "tools/cli/cli.hpp"
#include "tools/python/native/bindings.hpp"

namespace tstore::python {
namespace {

using Clock = std::chrono::steady_clock;

// Taking the GIL can mean a wait of 5 ms for another thread, so short calls never do.
constexpr auto signal_interval = std::chrono::milliseconds(50);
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

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A path in the message need not be UTF-8.
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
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

WithoutGil::WithoutGil() : state_(PyEval_SaveThread()) { next_signal_check = {}; }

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
  if (next_signal_check == Clock::time_point()) next_signal_check = now + signal_interval;
  if (now < next_signal_check) return;
  next_signal_check = now + signal_interval;
  if (gettid() != getpid()) return;  // Handlers run only on the main thread.
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  next_signal_check = Clock::now() + signal_interval;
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
  bind_tensor(module);
  bind_store(module);
}
