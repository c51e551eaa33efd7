#include "store/replica/remote.hpp"

#include "mmap/base/checksum.hpp"
#include "mmap/base/text.hpp"

namespace tstore {
namespace {

// Fetching a gap of this size costs about what another request does.
constexpr std::uint64_t max_gap_bytes = 128 << 10;
constexpr std::uint64_t max_gaps_bytes = 64 << 20;
constexpr std::uint64_t least_read_split_bytes = 4 << 20;
constexpr std::uint64_t max_range_bytes = 16 << 20;
constexpr const char* probe_name = "PROBE";
constexpr const char* impossible_version = "\"00000000000000000000000000000000\"";

}  // namespace

Remote::Remote(std::shared_ptr<ObjectStore> objects, const OpenOptions& options)
    : objects(std::move(objects)), check_interrupt(options.check_interrupt) {
  if (!options.cache_dir.empty()) cache_ = std::make_unique<DiskCache>(options.cache_dir, options.cache_dir_bytes);
  request([&](const std::stop_token& stop) {
    if (const auto found = this->objects->get(head_name, max_head_bytes, stop)) {
      head = Head::decode(found->bytes);
      head_version_ = found->version;
    }
  });
}

void Remote::check_exists() const {
  if (!exists()) fail<NotFound>("nothing has been pushed there; a remote is made by a push, and a store is not one");
}

const PushedVersion& Remote::tagged(std::string_view tag) const {
  const auto found = head.tags.find(std::string(tag));
  if (found == head.tags.end()) fail<NotFound>("there is no tag {} in '{}'", quote(tag), objects->location());
  return found->second;
}

Manifest Remote::manifest(const PushedVersion& version, const Payloads& fetched) {
  const std::optional<Bytes>& bytes = fetched.bytes[0];
  if (!bytes) fail<Corrupt>("the manifest '{}' is missing or fails its checksum", version.manifest.pack.name());
  return Manifest::decode(text_of(*bytes), version.number);
}

void Remote::request(Requests::Task task) const {
  Requests one = requests();
  one.start(std::move(task));
  one.wait();
}

void Remote::count(std::uint64_t bytes) const {
  bytes_ += bytes;
  ++requests_;
}

Payloads Remote::fetch(std::span<const Extent> extents) const {
  Payloads payloads;
  Requests running = requests();
  start_fetching(extents, least_read_split_bytes, payloads, running);
  running.wait();
  return payloads;
}

void Remote::start_fetching(std::span<const Extent> extents, std::uint64_t least_split_bytes, Payloads& into,
                            Requests& requests) const {
  into = {std::vector<std::optional<Bytes>>(extents.size())};
  std::vector<std::pair<std::size_t, Extent>> wanted;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    if (extents[i].size == 0) {
      into.bytes[i] = Bytes();
    } else if (Scratch cached = cache_ ? cache_->find(extents[i]) : Scratch()) {
      into.bytes[i] = Bytes(into.memory.emplace_back(std::move(cached)).get(), extents[i].size);
    } else {
      wanted.emplace_back(i, extents[i]);
    }
  }
  for (Range& range : merge_ranges(std::move(wanted), least_split_bytes)) {
    const MutableBytes memory{into.memory.emplace_back(make_scratch(range.whole.size)).get(), range.whole.size};
    requests.start([this, range = std::move(range), memory, &into](const std::stop_token& stop) {
      fetch_range(range, memory, into, stop);
    });
  }
}

std::vector<Remote::Range> Remote::merge_ranges(std::vector<std::pair<std::size_t, Extent>> wanted,
                                                std::uint64_t least_split_bytes) const {
  std::ranges::sort(wanted, {}, &std::pair<std::size_t, Extent>::second);
  std::uint64_t total = 0;
  for (const auto& [place, extent] : wanted) total += extent.size;
  const std::uint64_t longest = std::clamp(total / objects->concurrency(), least_split_bytes, max_range_bytes);
  std::uint64_t gaps_left = max_gaps_bytes;
  std::vector<Range> ranges;
  for (const auto& [place, extent] : wanted) {
    Extent* last = ranges.empty() || ranges.back().whole.pack != extent.pack ? nullptr : &ranges.back().whole;
    const std::uint64_t gap = last == nullptr ? 0 : std::max<std::uint64_t>(extent.offset, last->end()) - last->end();
    if (last != nullptr && gap <= std::min(max_gap_bytes, gaps_left) && extent.end() - last->offset <= longest) {
      last->size = std::max(last->end(), extent.end()) - last->offset;
      gaps_left -= gap;
    } else {
      ranges.push_back({extent});
    }
    ranges.back().parts.emplace_back(place, extent);
  }
  return ranges;
}

void Remote::fetch_range(const Range& range, MutableBytes memory, Payloads& into, const std::stop_token& stop) const {
  try {
    objects->read(range.whole.pack.name(), range.whole.offset, memory, stop);
    count(memory.size());
  } catch (const NotFound&) {
    if (const auto now = head_now(stop); !now || now->id != head.id || now->epoch != head.epoch)
      fail<Expired>("this version has been removed from '{}'; open it again", objects->location());
    return;
  } catch (const Corrupt&) {
    // The object is cut short, and what lies before the cut is sound.
    if (range.parts.size() == 1) return;
    for (const auto& [place, extent] : range.parts)
      fetch_range({extent, {{place, extent}}}, memory.subspan(extent.offset - range.whole.offset, extent.size), into,
                  stop);
    return;
  }
  for (const auto& [place, extent] : range.parts) {
    const Bytes bytes = memory.subspan(extent.offset - range.whole.offset, extent.size);
    if (checksum(bytes) != extent.checksum) continue;
    into.bytes[place] = bytes;
    if (cache_) cache_->insert(extent, bytes);
  }
}

std::optional<Head> Remote::head_now(const std::stop_token& stop) const {
  const auto found = objects->get(head_name, max_head_bytes, stop);
  return found ? std::optional(Head::decode(found->bytes)) : std::nullopt;
}

bool Remote::has_new_epoch() const {
  std::optional<Head> now;
  request([&](const std::stop_token& stop) { now = head_now(stop); });
  return now && now->epoch != head.epoch;
}

void Remote::check_conditions() const {
  request([&](const std::stop_token& stop) {
    const auto stores = [&](const std::optional<std::string>& version) {
      return objects->put_if(probe_name, bytes_of(probe_name), version, stop);
    };
    const bool was_new = stores(std::nullopt);
    if ((was_new && stores(std::nullopt)) || stores(impossible_version))
      fail<Unsupported>("the service ignores the conditions on a write, so one push could silently undo another");
  });
}

bool Remote::replace_head(const Head& next) const {
  const std::string bytes = next.encode();
  bool is_stored = false;
  request([&](const std::stop_token& stop) {
    const auto has_arrived = [&] {
      const auto now = head_now(stop);
      return now && now->has_token(next.tokens.back());
    };
    try {
      is_stored = objects->put_if(head_name, bytes_of(bytes), head_version_, stop) || has_arrived();
    } catch (const NotDurable&) {
      throw;
    } catch (const IoError&) {
      is_stored = has_arrived();
      if (!is_stored) throw;
    }
  });
  return is_stored;
}

}  // namespace tstore
