#include "store/maintenance/live_records.hpp"

#include "mmap/paging.hpp"
#include "store/chunked/chunk_record.hpp"
#include "store/generations/index_read.hpp"
#include "store/generations/record_users.hpp"

namespace tstore {
namespace {

constexpr std::size_t lookups_per_read = 4096;

/// The next records from `offset` on. Padding and damage are skipped a page at a time.
std::vector<LiveRecord> next_records(Id segment, Bytes bytes, std::uint64_t& offset) {
  std::vector<LiveRecord> records;
  while (offset < bytes.size() && records.size() < lookups_per_read) {
    const auto header = RecordHeader::parse(bytes.subspan(offset));
    if (header) records.push_back({std::string(header->key), {segment, offset, header->size}});
    offset = header ? offset + header->size : next_page(offset + 1);
  }
  return records;
}

std::vector<LiveRecord> search_segment(SharedStore& store, Id segment, Bytes bytes) {
  std::vector<LiveRecord> live;
  for (std::uint64_t offset = 0; offset < bytes.size();) {
    std::vector<LiveRecord> records = next_records(segment, bytes, offset);
    const IndexRead read(store);
    // Under many tags a chunk has many versions, and many of them in one segment, so each key is looked up once.
    std::set<std::string_view> keys;
    for (const LiveRecord& record : records) keys.insert(record.key);
    std::set<index::Address> used;
    for (const std::string_view key : keys) {
      for_each_user(read.transaction, key, [&](const RecordUser& user) { used.insert(user.address); });
    }
    for (LiveRecord& record : records) {
      if (used.contains(record.address)) live.push_back(std::move(record));
    }
  }
  return live;
}

std::vector<LiveRecord> search_index(SharedStore& store, Id segment) {
  std::map<std::uint64_t, LiveRecord> by_offset;
  for (std::optional<std::string> next = ""; next;) {
    next = visit_some_users(IndexRead(store).transaction, {}, *next, [&](const RecordUser& user) {
      if (user.address.segment == segment)
        by_offset.try_emplace(user.address.offset, LiveRecord{std::string(user.key), user.address});
    });
  }
  std::vector<LiveRecord> live;
  live.reserve(by_offset.size());
  for (auto& [offset, record] : by_offset) live.push_back(std::move(record));
  return live;
}

}  // namespace

std::vector<LiveRecord> find_live_records(SharedStore& store, Id segment, Bytes bytes) {
  const auto counted = [&] {
    return find_segment(IndexRead(store).transaction, segment).value_or(index::Segment{}).live;
  };
  if (counted() == 0) return {};
  std::vector<LiveRecord> live = search_segment(store, segment, bytes);
  std::uint64_t found = 0;
  for (const LiveRecord& record : live) found += record.address.size;
  // The count can only have fallen meanwhile, so finding less means that damage hid some records.
  return found >= counted() ? live : search_index(store, segment);
}

}  // namespace tstore
