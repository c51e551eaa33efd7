// The requests and signatures are the worked examples of Amazon's S3 API reference for Signature Version 4.
#include <doctest/doctest.h>

#include "tools/remote/signature.hpp"
#include "tools/remote/url.hpp"

namespace tstore::remote {
namespace {

const std::string example_bucket = "https://examplebucket.s3.amazonaws.com/";

Headers signed_example(Request request, const std::string& token = "") {
  using namespace std::chrono;
  sign(request, {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", token}, "us-east-1",
       sys_days(2013y / May / 24));
  return request.headers;
}

TEST_CASE("a ranged read is signed as in Amazon's example") {
  CHECK(signed_example({.url = example_bucket + "test.txt", .headers = {{"range", "bytes=0-9"}}}).at("authorization") ==
        "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
        "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
        "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
}

TEST_CASE("a write is signed as in Amazon's example") {
  const Headers headers = signed_example(
      {.method = "PUT",
       .url = example_bucket + percent_encode("test$file.text"),
       .headers = {{"date", "Fri, 24 May 2013 00:00:00 GMT"},
                   {"x-amz-storage-class", "REDUCED_REDUNDANCY"},
                   {"x-amz-content-sha256", "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072"}}});
  CHECK(headers.at("authorization").ends_with("=98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"));
}

TEST_CASE("queries are signed as in Amazon's examples") {
  const auto authorization = [](const std::map<std::string, std::string>& parameters) {
    return signed_example({.url = example_bucket + '?' + canonical_query(parameters)}).at("authorization");
  };
  CHECK(authorization({{"lifecycle", ""}})
            .ends_with("=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
  CHECK(authorization({{"prefix", "J"}, {"max-keys", "2"}})
            .ends_with("=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
  CHECK(canonical_query({{"prefix", "a b/é~"}, {"continuation-token", "1+/="}}) ==
        "continuation-token=1%2B%2F%3D&prefix=a%20b%2F%C3%A9~");
}

TEST_CASE("a session token is sent and signed, and a body is not hashed") {
  const std::byte body[1]{};
  const Headers headers = signed_example({.method = "PUT", .url = example_bucket + "a", .body = body}, "token");
  CHECK(headers.at("x-amz-security-token") == "token");
  CHECK(headers.at("x-amz-content-sha256") == "UNSIGNED-PAYLOAD");
  CHECK(headers.at("authorization").find("x-amz-date;x-amz-security-token,") != std::string::npos);
}

}  // namespace
}  // namespace tstore::remote
