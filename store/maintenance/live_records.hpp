// Finding which records of a segment the index still points to.
#pragma once

#include "index/records.hpp"
#include "store/runtime/shared_store.hpp"

namespace tstore {

struct LiveRecord {
  std::string key;
  index::Address address;
};

/// `bytes` are what there is of the segment, which the caller has locked. If it is cut, some records lie past them.
[[nodiscard]] std::vector<LiveRecord> find_live_records(SharedStore& store, Id segment, Bytes bytes);

}  // namespace tstore
