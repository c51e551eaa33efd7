// The commands for remotes: push, pull and gc.
#include <fmt/format.h>

#include "mmap/base/text.hpp"
#include "tools/cli/interrupt.hpp"
#include "tools/cli/locations.hpp"
#include "tools/cli/lookup.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/terminal.hpp"

namespace tstore::cli {
namespace {

void report_traffic(const Arguments& arguments, std::string_view verb, const Traffic& traffic, ProgressBar& bar) {
  bar.clear();
  if (arguments.json) {
    fmt::print("{{\"bytes\":{},\"requests\":{},\"seconds\":{:.3f}}}\n", traffic.bytes, traffic.requests, bar.seconds());
  } else {
    fmt::print("{} {} in {:.2f} s\n", verb, format_bytes(traffic.bytes), bar.seconds());
  }
}

}  // namespace

void run_push(const Arguments& arguments) {
  const auto remote = connect_to(arguments.url);
  ProgressBar bar("push");
  const PushOptions options{arguments.tag, arguments.prefix, arguments.mapped, arguments.force, bar.callback()};
  report_traffic(arguments, "sent", open_store(arguments, Mode::read).push(remote, options), bar);
}

void run_pull(const Arguments& arguments) {
  const OpenOptions options = open_options(arguments, Mode::create_if_missing);
  ProgressBar bar("pull");
  const Traffic fetched =
      pull(connect_to(arguments.url), arguments.store, {arguments.tag, arguments.force, bar.callback()}, options);
  report_traffic(arguments, "fetched", fetched, bar);
}

void run_gc(const Arguments& arguments) {
  ProgressBar bar("gc");
  report_traffic(arguments, "removed", gc(connect_to(arguments.url), {arguments.now, bar.heartbeat()}), bar);
}

}  // namespace tstore::cli
