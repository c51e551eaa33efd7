#include "store/chunked/stored_chunks.hpp"

#include "mmap/paging.hpp"

namespace tstore {
namespace {

constexpr std::size_t max_probes = 8;

}  // namespace

StoredChunks::StoredChunks(GenerationReader& reader, const ChunkFormat& format, std::span<const std::string> keys)
    : store_(reader.is_remote() ? nullptr : &reader.store()),
      format_(format),
      keys_(keys),
      addresses_(reader.locate(format.tensor, keys)),
      in_memory_(reader.find_open(format.tensor, keys)) {
  if (reader.is_remote()) {
    fetch(reader);
    return;
  }
  // A cleaner may have moved the records since the lookup. If nothing moved, what is missing is damage.
  while (!map_records()) {
    auto again = reader.locate(format.tensor, keys);
    if (again == addresses_) break;
    addresses_ = std::move(again);
  }
  read_ahead_if_cold();
  if (format.lossy()) round_open_chunks();
  if (format.tensor.tail) find_tail(reader);
}

void StoredChunks::fetch(GenerationReader& reader) {
  remote_ = reader.location();
  in_memory_.resize(keys_.size());
  std::vector<std::size_t> places;
  std::vector<std::string> wanted;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    if (!addresses_[i]) continue;
    // A copy needs a lossy chunk's payload, since encoding its elements again could change them.
    if (auto elements = format_.lossy() ? nullptr : reader.connection.cache.find(addresses_[i])) {
      in_memory_[i] = cached_.emplace_back(std::move(elements)).get();
    } else {
      places.push_back(i);
      wanted.push_back(keys_[i]);
    }
  }
  fetched_ = reader.fetch(format_.tensor, wanted);
  const auto arrived = std::exchange(fetched_.bytes, std::vector<std::optional<Bytes>>(keys_.size()));
  for (std::size_t i = 0; i < places.size(); ++i) fetched_.bytes[places[i]] = arrived[i];
}

void StoredChunks::find_tail(GenerationReader& reader) {
  const auto key = std::ranges::find(keys_, format_.tensor.tail_chunk());
  if (key != keys_.end()) tail_ = reader.tail(format_.tensor);
  if (!tail_.empty()) tail_place_ = key - keys_.begin();
}

void StoredChunks::round_open_chunks() {
  for (std::size_t i = 0; i < in_memory_.size(); ++i) {
    if (in_memory_[i] == nullptr) continue;
    const Scratch record = make_scratch(format_.max_record());
    const std::uint32_t size = format_.encode(*format_.encoder(), keys_[i], {in_memory_[i], format_.chunk_bytes},
                                              {record.get(), format_.max_record()});
    const MutableBytes rounded{copies_.emplace_back(make_scratch(format_.chunk_bytes)).get(), format_.chunk_bytes};
    format_.decode(format_.payload_of(keys_[i], {record.get(), size}), rounded, rounded);
    in_memory_[i] = rounded.data();
  }
}

bool StoredChunks::map_records() {
  records_.assign(addresses_.size(), {});
  homes_.assign(addresses_.size(), nullptr);
  mappings_.clear();
  copies_.clear();
  bool complete = true;
  Id segment = 0;
  FileMaps::Mapped mapped;
  for (std::size_t i = 0; i < addresses_.size(); ++i) {
    const index::Address& address = addresses_[i];
    if (!address || in_memory(i) != nullptr) continue;
    const std::uint64_t end = address.offset + address.size;
    if (address.segment != segment || mapped.size < end) {
      if (!store_->maps.has_room_for(address.segment)) {
        records_[i] = read_record(address);
        complete &= !records_[i].empty();
        continue;
      }
      segment = address.segment;
      mapped = store_->maps.get(DataFile::segment, segment, end);
      mappings_.push_back(mapped.mapping);
    }
    if (address.offset < end && end <= mapped.size) {
      records_[i] = mapped.mapping->bytes().subspan(address.offset, address.size);
      homes_[i] = mapped.mapping.get();
    }
    complete &= !records_[i].empty();
  }
  return complete;
}

Bytes StoredChunks::read_record(const index::Address& address) try {
  const File file(store_->folder.file(DataFile::segment, address.segment), File::Access::read);
  const MutableBytes record{copies_.emplace_back(make_scratch(address.size)).get(), address.size};
  file.read(address.offset, record);
  return record;
} catch (const NotFound&) {
  return {};
} catch (const Corrupt&) {
  return {};
}

void StoredChunks::read_ahead_if_cold() const {
  const std::size_t step = records_.size() / max_probes + 1;
  bool cold = false;
  for (std::size_t i = 0; i < records_.size() && !cold; i += step)
    cold = homes_[i] != nullptr && !homes_[i]->is_resident(&records_[i][records_[i].size() / 2]);
  if (!cold) return;
  ReadAhead ahead;
  for (std::size_t i = 0; i < records_.size(); ++i) {
    if (homes_[i] != nullptr) ahead.add(records_[i]);
  }
}

void StoredChunks::decode_part(std::size_t i, MutableBytes elements, Bytes needed) const {
  if (!has_tail(i)) return decode_record(i, elements, needed);
  const Descriptor& tensor = format_.tensor;
  const MutableBytes rows =
      elements.subspan(tensor.tail.first_row % tensor.chunks[0] * tensor.chunk_row_bytes(), tail_.size());
  if (needed.data() < rows.data() || needed.data() + needed.size() > rows.data() + rows.size())
    decode_record(i, elements, needed);
  std::ranges::copy(bytes_of(tail_), rows.begin());
}

void StoredChunks::decode_record(std::size_t i, MutableBytes elements, Bytes needed) const {
  if (const std::byte* open = in_memory(i)) {
    std::copy_n(open, elements.size(), elements.data());
  } else if (!addresses_[i]) {
    fill_with(elements, format_.tensor.fill_bytes());
  } else {
    naming_damage(i, [&] { format_.decode(find_payload(i), elements, needed); });
  }
}

Bytes StoredChunks::record(std::size_t i) const {
  if (records_[i].empty()) fail<Corrupt>("its file is missing or cut short");
  return records_[i];
}

Bytes StoredChunks::find_payload(std::size_t i) const {
  if (store_ != nullptr) return format_.payload_of(keys_[i], record(i));
  const std::optional<Bytes>& payload = fetched_.bytes[i];
  if (!payload) fail<Corrupt>("it is missing or fails its checksum");
  return *payload;
}

Bytes StoredChunks::checked_record(std::size_t i) const {
  naming_damage(i, [&] { ChunkFormat::check(keys_[i], record(i)); });
  return records_[i];
}

Bytes StoredChunks::payload(std::size_t i) const {
  Bytes found;
  naming_damage(i, [&] { found = find_payload(i); });
  return found;
}

void StoredChunks::naming_damage(std::size_t i, FunctionRef<void()> use) const {
  try {
    use();
  } catch (Corrupt& error) {
    const Box region = format_.region(format_.coordinates(keys_[i]));
    const std::string place = store_ == nullptr
                                  ? fmt::format("in '{}'", remote_)
                                  : fmt::format("at byte {} of '{}'", addresses_[i].offset,
                                                store_->folder.file(DataFile::segment, addresses_[i].segment).native());
    error.add_context(fmt::format("the chunk of shape {} at {}, stored {}, is damaged", to_string(region.shape),
                                  to_string(region.origin), place));
    throw;
  }
}

}  // namespace tstore
