#include <doctest/doctest.h>

#include <tstore/error.hpp>

#include "tests/remote/aws_home.hpp"
#include "tools/remote/retries.hpp"
#include "tools/remote/s3_bucket.hpp"

namespace tstore::remote {
namespace {

using namespace testing;
using namespace std::chrono_literals;

std::string url_of(const AwsProfile& profile, const std::string& name = "data", const std::string& key = "a b/HEAD") {
  const S3Bucket bucket(name, profile);
  return bucket.url(bucket.region(), key);
}

TEST_CASE("without an endpoint, a bucket is at Amazon in its region") {
  const AwsHome home;
  CHECK(url_of(home.profile()) == "https://data.s3.us-east-1.amazonaws.com/a%20b/HEAD");
  CHECK(url_of(home.profile(), "data", "") == "https://data.s3.us-east-1.amazonaws.com/");
  CHECK(url_of(home.profile(), "my.data", "") == "https://s3.us-east-1.amazonaws.com/my.data");
  CHECK(url_of(home.profile(), "Old_Name", "k") == "https://s3.us-east-1.amazonaws.com/Old_Name/k");
  CHECK(S3Bucket("data", home.profile()).url("cn-north-1", "k") == "https://data.s3.cn-north-1.amazonaws.com.cn/k");
  CHECK(url_of(home.profile({{"AWS_USE_FIPS_ENDPOINT", "true"}, {"AWS_USE_DUALSTACK_ENDPOINT", "TRUE"}}), "data",
               "k") == "https://data.s3-fips.dualstack.us-east-1.amazonaws.com/k");
}

TEST_CASE("variables come before the profile") {
  const AwsHome home("[default]\nregion = first\n[profile other]\nregion = second\n[other]\nregion = ignored\n");
  const auto region = [&](const std::map<std::string, std::string>& variables) {
    return S3Bucket("data", home.profile(variables)).region();
  };
  CHECK(region({}) == "first");
  CHECK(region({{"AWS_PROFILE", "other"}, {"AWS_REGION", ""}}) == "second");
  CHECK(region({{"AWS_PROFILE", "other"}, {"AWS_DEFAULT_REGION", "third"}}) == "third");
  CHECK(region({{"AWS_REGION", "fourth"}, {"AWS_DEFAULT_REGION", "third"}}) == "fourth");
  home.write("elsewhere", "[default]\nregion = fifth");
  CHECK(region({{"AWS_CONFIG_FILE", "~/elsewhere"}}) == "fifth");
  CHECK_THROWS_AS(region({{"AWS_REGION", "host.test/"}}), InvalidArgument);
  CHECK(mentions(message_of<InvalidArgument>([&] { return region({{"AWS_PROFILE", "typo"}}); }), "'typo'"));
}

TEST_CASE("the most specific endpoint wins, and variables before files") {
  const AwsHome home(R"([default]
endpoint_url = http://profile.test
[profile both]
endpoint_url = http://profile.test
services = mine
[profile hosted]
s3 =
  addressing_style = virtual
endpoint_url = https://profile.test:443/
[profile lost]
services = typo
[services mine]
s3 =
  endpoint_url = http://service.test:9000/base/
sqs =
  endpoint_url = http://queue.test
)");
  const auto url = [&](const std::map<std::string, std::string>& variables) {
    return url_of(home.profile(variables), "data", "k");
  };
  CHECK(url({}) == "http://profile.test/data/k");
  CHECK(url({{"AWS_PROFILE", "hosted"}}) == "https://data.profile.test/k");
  CHECK(url({{"AWS_PROFILE", "both"}}) == "http://service.test:9000/base/data/k");
  CHECK(url({{"AWS_PROFILE", "both"}, {"AWS_ENDPOINT_URL", "http://all.test"}}) == "http://all.test/data/k");
  CHECK(url({{"AWS_ENDPOINT_URL_S3", "http://s3.test"}, {"AWS_ENDPOINT_URL", "http://all.test"}}) ==
        "http://s3.test/data/k");
  CHECK(url({{"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true"}}) == "https://data.s3.us-east-1.amazonaws.com/k");
  CHECK_THROWS_AS(url({{"AWS_PROFILE", "lost"}}), InvalidArgument);
  for (const char* bad : {"s3.test:9000", "ftp://s3.test", "https://me:hunter2@s3.test"})
    CHECK_FALSE(mentions(message_of<InvalidArgument>([&] { return url({{"AWS_ENDPOINT_URL", bad}}); }), "hunter2"));
}

TEST_CASE("files are read as editors save them") {
  const AwsHome home(
      "\xEF\xBB\xBF# mine\r\n[ profile  \"my lab\" ] ; work\r\n\r\n  Region=eu-west-1 # near\r\n  output: a#b\r\n");
  const AwsProfile profile = home.profile({{"AWS_PROFILE", "my lab"}});
  CHECK(profile.setting({}, "region") == "eu-west-1");
  CHECK(profile.setting({}, "output") == "a#b");

  const std::string message = message_of<InvalidArgument>([] { return AwsHome("", "[default]\nhunter2\n").profile(); });
  CHECK(mentions(message, "line 2 of"));
  CHECK_FALSE(mentions(message, "hunter2"));
}

TEST_CASE("tries, the stall timeout and certificates can be set") {
  const Environment environment{{{"TSTORE_STALL_SECONDS", "0.25"}, {"SSL_CERT_FILE", "/all.pem"}}};
  CHECK(HttpSettings::from(environment, "", "").stall == 250ms);
  CHECK(HttpSettings::from(environment, "", "").ca_bundle == "/all.pem");
  CHECK(HttpSettings::from(environment, "/aws.pem", "").ca_bundle == "/aws.pem");
  CHECK(HttpSettings::from({}, "", "3").attempts == 3);
  for (const char* bad : {"0", "-1", "2x", "nan"}) {
    CHECK_THROWS_AS((void)HttpSettings::from({}, "", bad), InvalidArgument);
    CHECK_THROWS_AS((void)HttpSettings::from({{{"TSTORE_STALL_SECONDS", bad}}}, "", ""), InvalidArgument);
  }
}

TEST_CASE("pauses double up to a limit, and heed Retry-After") {
  for (const auto& [tries, longest] : {std::pair{1U, 100ms}, {2U, 200ms}, {5U, 1600ms}, {900U, 20'000ms}}) {
    const auto pause = pause_after(tries, {});
    CHECK((pause >= longest / 2 && pause <= longest));
  }
  CHECK(pause_after(1, {.headers = {{"retry-after", "3"}}}) == 3s);
  CHECK(pause_after(1, {.headers = {{"retry-after", "3600"}}}) == 20s);
}

}  // namespace
}  // namespace tstore::remote
