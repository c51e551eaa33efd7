// Objects that any web server serves, for reading.
#pragma once

#include <string_view>

#include <tstore/object_store.hpp>

#include "tools/remote/environment.hpp"

namespace tstore::remote {

[[nodiscard]] std::shared_ptr<ObjectStore> web_objects(std::string_view url, const Environment& environment);

}  // namespace tstore::remote
