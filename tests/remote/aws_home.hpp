// A home folder with AWS's files, for one test.
#pragma once

#include <fstream>

#include "tests/support/scratch_folder.hpp"
#include "tools/remote/aws_profile.hpp"

namespace tstore::testing {

class AwsHome {
 public:
  explicit AwsHome(const std::string& config = "", const std::string& credentials = "") {
    std::filesystem::create_directory(folder_ / ".aws");
    write(".aws/config", config);
    write(".aws/credentials", credentials);
  }

  void write(const std::string& name, const std::string& text) const { std::ofstream(folder_ / name) << text; }

  [[nodiscard]] remote::AwsProfile profile(std::map<std::string, std::string> variables = {}) const {
    variables["HOME"] = folder_.path();
    return remote::AwsProfile({std::move(variables)});
  }

 private:
  ScratchFolder folder_;
};

/// The message of the Kind that `call` throws.
template <class Kind, class Call>
std::string message_of(const Call& call) {
  try {
    (void)call();
  } catch (const Kind& error) {
    return error.what();
  }
  throw std::logic_error("nothing was thrown");
}

inline bool mentions(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

}  // namespace tstore::testing
