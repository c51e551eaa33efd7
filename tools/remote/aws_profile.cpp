#include "tools/remote/aws_profile.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"
#include "tools/remote/url.hpp"

namespace tstore::remote {
namespace {

using Sections = std::map<std::string, AwsProfile::Section>;

/// `[profile  "a b"]` gives "profile a b".
std::string section_name(std::string_view heading) {
  heading = trimmed(heading);
  const std::size_t space = heading.find_first_of(" \t");
  if (space == std::string_view::npos) return std::string(heading);
  std::string_view name = trimmed(heading.substr(space));
  if (name.size() >= 2 && (name[0] == '"' || name[0] == '\'') && name.ends_with(name[0]))
    name = name.substr(1, name.size() - 2);
  return fmt::format("{} {}", heading.substr(0, space), name);
}

std::string_view without_comment(std::string_view value) {
  for (const char* start : {" #", "\t#", " ;", "\t;"}) value = value.substr(0, value.find(start));
  return value;
}

/// INI, but for the indented settings under one that has no value. No error shows a line, which may be a secret.
Sections read_sections(const std::string& path) {
  Sections sections;
  std::ifstream file(path);
  if (!file && errno != ENOENT && errno != ENOTDIR) fail_system(errno, "read", path);
  AwsProfile::Section* section = nullptr;
  std::string parent;
  std::size_t parent_indent = 0;
  std::string whole;
  for (int number = 1; std::getline(file, whole); ++number) {
    if (number == 1 && whole.starts_with("\xEF\xBB\xBF")) whole.erase(0, 3);
    const std::string_view line = trimmed(whole);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (const std::size_t end = line.find(']'); line[0] == '[' && end != std::string_view::npos) {
      section = &sections[section_name(line.substr(1, end - 1))];
      parent.clear();
      continue;
    }
    const std::size_t indent = whole.find_first_not_of(" \t");
    const std::size_t equals = line.find_first_of("=:");
    if (section == nullptr || equals == std::string_view::npos)
      fail<InvalidArgument>("line {} of '{}' is neither a [section] nor a 'name = value' in one", number, path);
    const std::string key = lower_case(trimmed(line.substr(0, equals)));
    const std::string_view rest = line.substr(equals + 1);
    const std::string_view value = trimmed(key == "credential_process" ? rest : without_comment(rest));
    if (!parent.empty() && indent > parent_indent) {
      (*section)[parent + key] = value;
    } else {
      (*section)[key] = value;
      parent = value.empty() ? key + '.' : "";
      parent_indent = indent;
    }
  }
  return sections;
}

std::string value_in(const AwsProfile::Section& section, const std::string& key) {
  const auto found = section.find(key);
  return found == section.end() ? "" : found->second;
}

std::string home_of_user() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> room{};
  getpwuid_r(getuid(), &entry, room.data(), room.size(), &found);
  return found == nullptr ? "" : found->pw_dir;
}

}  // namespace

AwsProfile::AwsProfile(Environment environment)
    : environment_(std::move(environment)), name_(environment_.first_of({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"})) {
  if (name_.empty()) name_ = "default";
  const auto path_from = [&](const char* variable, const char* usual) {
    const std::string path = environment_.first_of({variable});
    return expand_home(path.empty() ? usual : path);
  };
  const std::string config_path = path_from("AWS_CONFIG_FILE", "~/.aws/config");
  const std::string credentials_path = path_from("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  Sections config = read_sections(config_path);
  Sections credentials = read_sections(credentials_path);

  const std::string heading = "profile " + name_;
  if (name_ != "default" && !config.contains(heading) && !credentials.contains(name_))
    fail<InvalidArgument>("the AWS profile {} is in neither '{}' nor '{}'", quote(name_), config_path,
                          credentials_path);
  config_ = config[name_ == "default" && !config.contains(heading) ? name_ : heading];
  credentials_ = credentials[name_];
  if (const std::string services = setting({}, "services"); !services.empty()) {
    if (!config.contains("services " + services))
      fail<InvalidArgument>("the AWS profile {} names the services {}, which '{}' lacks", quote(name_), quote(services),
                            config_path);
    services_ = config["services " + services];
  }
}

std::string AwsProfile::setting(std::initializer_list<const char*> variables, const std::string& key) const {
  std::string value = environment_.first_of(variables);
  if (value.empty()) value = value_in(credentials_, key);
  return value.empty() ? value_in(config_, key) : value;
}

std::string AwsProfile::in_credentials_file(const std::string& key) const { return value_in(credentials_, key); }

std::string AwsProfile::s3_endpoint() const {
  if (is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls")) return "";
  std::string url = environment_.first_of({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (url.empty()) url = value_in(services_, "s3.endpoint_url");
  if (url.empty()) url = setting({}, "endpoint_url");
  // Several providers' guides put it here, for a plugin of the AWS CLI. Ignoring it would send their data to Amazon.
  return url.empty() ? setting({}, "s3.endpoint_url") : url;
}

bool AwsProfile::is_on(const char* variable, const std::string& key) const {
  return lower_case(setting({variable}, key)) == "true";
}

std::string AwsProfile::expand_home(const std::string& path) const {
  if (!path.starts_with("~/")) return path;
  const std::string home = environment_.first_of({"HOME"});
  return (home.empty() ? home_of_user() : home) + path.substr(1);
}

}  // namespace tstore::remote
