// The tstore command as a function.
#pragma once

namespace tstore {

/// Runs one command line, whose first word is the program's name, and returns its exit code.
///
/// It handles SIGINT, SIGTERM and SIGHUP while it runs: it undoes the command's work, puts the earlier handlers back,
/// and raises the signal again. So only one thread may be in it at a time.
int run_cli(int argc, const char* const* argv);

}  // namespace tstore
