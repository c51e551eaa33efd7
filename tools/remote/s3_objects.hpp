// Objects under a prefix of an S3 bucket.
#pragma once

#include <string_view>

#include <tstore/object_store.hpp>

#include "tools/remote/environment.hpp"

namespace tstore::remote {

[[nodiscard]] std::shared_ptr<ObjectStore> s3_objects(std::string_view url, const Environment& environment);

}  // namespace tstore::remote
