#include <doctest/doctest.h>

#include <tstore/connect.hpp>
#include <tstore/error.hpp>

#include "tests/remote/aws_home.hpp"
#include "tools/remote/url.hpp"

namespace tstore::remote {
namespace {

using namespace testing;

TEST_CASE("a URL starts with a scheme") {
  for (const char* url : {"s3://b", "S3://b", "https://h/p", "git+ssh://h", "file:///a"}) CHECK(is_url(url));
  for (const char* path : {"", "s3", "s3:/b", "://b", "./s3://b", "/a/http://b", "a b://c", "3s://b"})
    CHECK_FALSE(is_url(path));
}

TEST_CASE("one place has one URL") {
  CHECK(parse_web_url("HTTPS://Host.Test:443/a b/c%20d//", "it").text() == "https://host.test/a%20b/c%20d");
  CHECK(parse_web_url("http://[::1]:9000", "it").text() == "http://[::1]:9000");
  CHECK(parse_web_url("http://[::1]:80/", "it").text() == "http://[::1]");
  CHECK(parse_s3_url("S3://bucket/").text() == "s3://bucket");
  CHECK(parse_s3_url("s3://bucket/a b/50%#@é/").path == "/a b/50%#@é");
}

TEST_CASE("paths and file URLs give folders") {
  CHECK(connect("/data/a%20b")->location() == "/data/a%20b");
  CHECK(connect("file:///data/a%20b")->location() == "/data/a b");
  CHECK(connect("file://localhost/data/")->location() == "/data");
  for (const char* url : {"file://data/a", "file:///a%2", "file:///a%zz", "file:///a%00", "file://"})
    CHECK_THROWS_AS((void)connect(url), InvalidArgument);
}

TEST_CASE("a URL that may hold a secret is refused, and not repeated") {
  for (const char* url :
       {"s3://key:hunter2@bucket/a", "s3://key:hunter2/more@bucket/a", "s3://bucket/a?token=hunter2",
        "https://me:hunter2@127.0.0.1/a", "https://me:hunter2/more@127.0.0.1/a", "https://hunter2@127.0.0.1",
        "http://127.0.0.1?hunter2", "http://127.0.0.1/a#hunter2", "file://me:hunter2@host/a"})
    CHECK_FALSE(mentions(message_of<InvalidArgument>([&] { return connect(url); }), "hunter2"));
  const std::string message = message_of<Unsupported>([] { return connect("gs://me:hunter2@bucket"); });
  CHECK(mentions(message, "gs://"));
  CHECK_FALSE(mentions(message, "hunter2"));
}

TEST_CASE("malformed URLs are refused") {
  for (const char* url : {"s3://", "s3:///a", "s3://../a", "s3://b/a//c", "s3://b/../c", "s3://b/a/.", "s3://b/a\n",
                          "s3://b/\xff", "http://", "http://h:", "http://h:65536", "http://h h", "http://[::1"})
    CHECK_THROWS_AS((void)connect(url), InvalidArgument);
}

TEST_CASE("a web server is never written to") {
  const auto objects = connect("http://127.0.0.1/a/");
  CHECK(objects->location() == "http://127.0.0.1/a");
  CHECK_THROWS_AS(objects->put("x", {}, {}), ReadOnly);
  CHECK_THROWS_AS((void)objects->put_if("x", {}, std::nullopt, {}), ReadOnly);
  CHECK_THROWS_AS(objects->remove("x", {}), ReadOnly);
}

}  // namespace
}  // namespace tstore::remote
