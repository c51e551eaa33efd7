#include "store/replica/head.hpp"

#include <chrono>

#include <tstore/checks.hpp>

#include "mmap/base/machine.hpp"

namespace tstore {
namespace {

constexpr std::string_view head_magic = "tstore remote\n";
constexpr std::uint32_t remote_format = 2;
constexpr std::size_t kept_tokens = 64;
constexpr std::chrono::seconds replaced_kept_for = std::chrono::hours(24);

}  // namespace

Head Head::decode(std::string_view bytes) {
  if (!bytes.starts_with(head_magic)) fail<InvalidArgument>("its HEAD is not that of a tstore remote");
  WireReader reader = without_checksum(bytes, "the remote's HEAD");
  reader.take(head_magic.size());
  if (const auto format = reader.field<std::uint32_t>(); format != remote_format)
    fail<Unsupported>("the remote has format {}, which needs a newer tstore", format);
  Head head;
  std::ranges::copy(reader.take(head.id.size()), head.id.begin());
  head.epoch = reader.field<std::uint64_t>();
  head.last_number = reader.field<std::uint64_t>();
  if (head.epoch == 0 || std::max(head.epoch, head.last_number) > INT64_MAX)
    fail<Corrupt>("the remote's HEAD has impossible counters");
  const auto read_version = [&] {
    const PushedVersion version{reader.field<std::uint64_t>(), Extent::read(reader, max_manifest_bytes)};
    if (version.number == 0 || version.number > head.last_number)
      fail<Corrupt>("the remote's HEAD has version {} of {}", version.number, head.last_number);
    return version;
  };
  head.newest = read_version();
  for (auto left = reader.field<std::uint32_t>(); left > 0; --left)
    head.tokens.push_back(reader.field<std::uint64_t>());
  for (auto left = reader.field<std::uint32_t>(); left > 0; --left) {
    const std::string_view name = reader.data();
    if (!is_valid_name(name) || !head.tags.emplace(name, read_version()).second)
      fail<Corrupt>("the remote's HEAD has a bad or repeated tag");
  }
  for (auto left = reader.field<std::uint32_t>(); left > 0; --left)
    head.replaced.push_back({read_version(), reader.field<std::int64_t>()});
  const auto map_count = reader.field<std::uint32_t>();
  if (map_count > max_first_maps) fail<Corrupt>("the remote's HEAD names {} maps", map_count);
  while (head.first_maps.size() < map_count) head.first_maps.push_back(Extent::read(reader, max_first_maps_bytes));
  return head;
}

std::string Head::encode() const {
  WireWriter writer;
  const auto write_version = [&](const PushedVersion& version) {
    version.manifest.write(writer.field(version.number));
  };
  writer.raw(bytes_of(head_magic)).field(remote_format).raw(id).field(epoch).field(last_number);
  write_version(newest);
  writer.field(static_cast<std::uint32_t>(tokens.size())).raw(std::as_bytes(std::span(tokens)));
  writer.field(static_cast<std::uint32_t>(tags.size()));
  for (const auto& [name, version] : tags) {
    writer.data(name);
    write_version(version);
  }
  writer.field(static_cast<std::uint32_t>(replaced.size()));
  for (const Replaced& one : replaced) {
    write_version(one.version);
    writer.field(one.unix_seconds);
  }
  writer.field(static_cast<std::uint32_t>(first_maps.size()));
  for (const Extent& map : first_maps) map.write(writer);
  std::string bytes = finish_with_checksum(writer);
  if (bytes.size() > max_head_bytes)
    fail<Unsupported>("the remote's tags and recent versions would take over {} bytes", max_head_bytes);
  return bytes;
}

std::vector<PushedVersion> Head::versions() const {
  std::vector all{newest};
  for (const auto& [name, version] : tags) all.push_back(version);
  for (const Replaced& one : replaced) all.push_back(one.version);
  return all;
}

std::uint64_t Head::add_token() {
  if (tokens.size() >= kept_tokens) tokens.erase(tokens.begin());
  return tokens.emplace_back(random_number());
}

bool Head::has_token(std::uint64_t token) const { return std::ranges::count(tokens, token) > 0; }

std::int64_t unix_seconds_now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()).time_since_epoch().count();
}

void forget_old_versions(Head& head) {
  const std::int64_t oldest = unix_seconds_now() - replaced_kept_for.count();
  std::erase_if(head.replaced, [&](const Head::Replaced& one) { return one.unix_seconds < oldest; });
}

}  // namespace tstore
