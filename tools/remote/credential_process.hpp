// Keys from the program that a profile's credential_process names.
#pragma once

#include "tools/remote/signature.hpp"

namespace tstore::remote {

/// Runs `command` in a shell. Throws IoError, which shows neither the command nor its output.
[[nodiscard]] AwsKeys run_credential_process(const std::string& command, const Environment& environment,
                                             const std::stop_token& stop);

}  // namespace tstore::remote
