#include "store/chunked/stored_chunks.hpp"

#include "mmap/paging.hpp"

namespace tstore {
namespace {

constexpr std::size_t max_probes = 8;

}  // namespace

StoredChunks::StoredChunks(State& state, const ChunkFormat& format, std::span<const std::string> keys)
    : engine_(state.engine()), format_(format), keys_(keys), addresses_(state.locate(format.tensor, keys)) {
  // A cleaner may have moved the records since the lookup. If nothing moved, what is missing is damage.
  while (!map_records()) {
    auto again = state.locate(format.tensor, keys);
    if (again == addresses_) break;
    addresses_ = std::move(again);
  }
  read_ahead_if_cold();
}

bool StoredChunks::map_records() {
  records_.assign(addresses_.size(), {});
  mappings_.clear();
  bool complete = true;
  Id segment = 0;
  FileMaps::Mapped mapped;
  for (std::size_t i = 0; i < addresses_.size(); ++i) {
    const index::Address& address = addresses_[i];
    if (!address) continue;
    const std::uint64_t end = address.offset + address.size;
    if (address.segment != segment || mapped.size < end) {
      segment = address.segment;
      mapped = engine_.maps.get(DataFile::segment, segment, end);
      mappings_.push_back(mapped.mapping);
    }
    if (address.offset < end && end <= mapped.size)
      records_[i] = mapped.mapping->bytes().subspan(address.offset, address.size);
    complete &= !records_[i].empty();
  }
  return complete;
}

void StoredChunks::read_ahead_if_cold() const {
  const std::size_t step = records_.size() / max_probes + 1;
  bool cold = false;
  for (std::size_t i = 0; i < records_.size() && !cold; i += step) {
    cold = !records_[i].empty() && !is_resident(&records_[i][records_[i].size() / 2]);
  }
  if (!cold) return;
  ReadAhead ahead;
  for (const Bytes record : records_) {
    if (!record.empty()) ahead.add(record);
  }
}

void StoredChunks::decode_part(std::size_t i, MutableBytes elements, Bytes needed) const {
  const index::Address& address = addresses_[i];
  if (!address) return fill_with(elements, format_.tensor.fill_bytes());
  try {
    if (records_[i].empty()) fail<Corrupt>("its file is missing or cut short");
    format_.decode(keys_[i], records_[i], elements, needed);
  } catch (Corrupt& error) {
    const Box region = format_.region(format_.coordinates(keys_[i]));
    error.add_context(fmt::format("the chunk of shape {} at {}, stored at byte {} of '{}', is damaged",
                                  to_string(region.shape), to_string(region.origin), address.offset,
                                  engine_.folder.file(DataFile::segment, address.segment).native()));
    throw;
  }
}

}  // namespace tstore
