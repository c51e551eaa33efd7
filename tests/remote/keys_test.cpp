#include <doctest/doctest.h>

#include <thread>

#include <tstore/error.hpp>

#include "tests/remote/aws_home.hpp"
#include "tools/remote/aws_keys.hpp"

namespace tstore::remote {
namespace {

using namespace testing;

std::string pair_named(const std::string& id) { return "aws_access_key_id = " + id + "\naws_secret_access_key = s\n"; }

std::string process_printing(const std::string& more) {
  return R"(credential_process = echo '{"AccessKeyId": "run", "SecretAccessKey": "hunter2", )" + more + "}'\n";
}

AwsKeys keys_in(const AwsHome& home, const std::map<std::string, std::string>& variables = {}) {
  return Keyring(home.profile(variables)).current({});
}

TEST_CASE("keys come from variables, the credentials file, a process or the config file, in that order") {
  const std::string process = process_printing(R"("Version": 1)");
  const AwsHome home("[default]\n" + pair_named("config") + process, "[default]\n" + pair_named("file"));
  CHECK(keys_in(home, {{"AWS_ACCESS_KEY_ID", "a"}, {"AWS_SECRET_ACCESS_KEY", "b"}, {"AWS_SESSION_TOKEN", "c"}}) ==
        AwsKeys{"a", "b", "c"});
  CHECK(keys_in(home, {{"AWS_SESSION_TOKEN", "of other keys"}}) == AwsKeys{"file", "s"});
  CHECK(keys_in(AwsHome("[default]\n" + pair_named("config") + process)).id == "run");
  CHECK(keys_in(AwsHome("[default]\n" + pair_named("config"))).id == "config");
  CHECK(keys_in(AwsHome("", "[other]\n" + pair_named("other"))) == AwsKeys{});
  CHECK(keys_in(AwsHome("", "[other]\n" + pair_named("other")), {{"AWS_PROFILE", "other"}}).id == "other");
}

TEST_CASE("keys that cannot be used are an error, and not an anonymous request") {
  CHECK_THROWS_AS(keys_in(AwsHome(), {{"AWS_ACCESS_KEY_ID", "a"}}), InvalidArgument);
  CHECK_THROWS_AS(keys_in(AwsHome(), {{"AWS_ACCESS_KEY_ID", "a\nb"}, {"AWS_SECRET_ACCESS_KEY", "b"}}), InvalidArgument);
  CHECK_THROWS_AS(keys_in(AwsHome("", "[default]\naws_secret_access_key = s")), InvalidArgument);
  CHECK_THROWS_AS(keys_in(AwsHome(), {{"AWS_WEB_IDENTITY_TOKEN_FILE", "/token"}}), Unsupported);
  for (const std::string setting : {"role_arn", "sso_session", "sso_start_url"}) {
    const AwsHome home("[default]\n" + setting + " = x\n", "[default]\n" + pair_named("file"));
    CHECK(mentions(message_of<Unsupported>([&] { return keys_in(home); }), "export-credentials"));
  }
}

TEST_CASE("a process gives a token and an expiry") {
  using namespace std::chrono;
  for (const std::string time : {"2100-01-02T03:00:00Z", "2100-01-02T04:30:00.123+01:30"}) {
    const AwsHome home("[default]\n" +
                       process_printing(R"("Version": 1, "SessionToken": "t", "Expiration": ")" + time + '"'));
    CHECK(keys_in(home) == AwsKeys{"run", "hunter2", "t", sys_days(2100y / January / 2) + 3h});
  }
}

TEST_CASE("a process that fails is an error without its output") {
  for (const std::string& process : {process_printing(R"("Version": 2)"), process_printing("cut"),
                                     process_printing(R"("Version": 1, "Expiration": "soon")"),
                                     std::string("credential_process = echo hunter2; exit 3")}) {
    const std::string message = message_of<IoError>([&] { return keys_in(AwsHome("[default]\n" + process)); });
    CHECK(mentions(message, "credential_process"));
    CHECK_FALSE(mentions(message, "hunter2"));
  }
}

TEST_CASE("a process that hangs can be stopped") {
  const Keyring keyring(AwsHome("[default]\ncredential_process = exec sleep 600").profile());
  std::stop_source source;
  const std::jthread stopper([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    source.request_stop();
  });
  CHECK(mentions(message_of<IoError>([&] { return keyring.current(source.get_token()); }), "stopped"));
}

TEST_CASE("keys are kept until a server calls them expired") {
  const AwsHome home("", "[default]\n" + pair_named("old"));
  const Keyring keyring(home.profile());
  const AwsKeys old = keyring.current({});
  CHECK_FALSE(keyring.renew(old, {}));
  home.write(".aws/credentials", "[default]\n" + pair_named("new"));
  CHECK(keyring.current({}).id == "old");
  CHECK(keyring.renew(old, {}));
  CHECK(keyring.current({}).id == "new");
}

}  // namespace
}  // namespace tstore::remote
