#include "store/replica/extent.hpp"

#include <charconv>
#include "mmap/base/checksum.hpp"

namespace tstore {

std::optional<PackId> PackId::parse(std::string_view name) {
  constexpr std::size_t digits = 16;
  PackId pack;
  const std::size_t length = pack.name().size();
  if (name.size() < length || (name.size() > length && name[length] != '.')) return std::nullopt;
  const auto number_at = [&](std::size_t start, std::uint64_t& number) {
    const std::string_view text = name.substr(packs_folder.size() + start, digits);
    std::from_chars(text.begin(), text.end(), number, 16);
  };
  number_at(0, pack.epoch);
  number_at(digits + 1, pack.high);
  number_at(2 * digits + 1, pack.low);
  return name.starts_with(pack.name()) ? std::optional(pack) : std::nullopt;
}

std::string PackId::prefix(std::uint64_t epoch) { return fmt::format("{}{:016x}-", packs_folder, epoch); }

std::string PackId::name() const { return fmt::format("{}{:016x}{:016x}", prefix(epoch), high, low); }

void write_pack_id(WireWriter& writer, const PackId& pack) {
  writer.field(pack.epoch).field(pack.high).field(pack.low);
}

PackId read_pack_id(WireReader& reader) {
  const PackId pack{reader.field<std::uint64_t>(), reader.field<std::uint64_t>(), reader.field<std::uint64_t>()};
  if (pack.epoch == 0) fail<Corrupt>("an object of epoch 0 is named");
  return pack;
}

Extent Extent::read(WireReader& reader, std::size_t max_bytes) {
  const Extent extent{read_pack_id(reader), reader.field<std::uint32_t>(), reader.field<std::uint32_t>(),
                      reader.field<std::uint64_t>()};
  if (extent.size > max_bytes) fail<Corrupt>("{} bytes are named where the limit is {}", extent.size, max_bytes);
  return extent;
}

void Extent::write(WireWriter& writer) const {
  write_pack_id(writer, pack);
  writer.field(offset).field(size).field(checksum);
}

std::string finish_with_checksum(WireWriter& writer) { return writer.field(checksum(writer.bytes())).finish(); }

WireReader without_checksum(std::string_view bytes, const char* subject) {
  WireReader all(bytes_of(bytes), subject);
  const Bytes covered = all.take(std::max(bytes.size(), sizeof(std::uint64_t)) - sizeof(std::uint64_t));
  if (all.field<std::uint64_t>() != checksum(covered)) fail<Corrupt>("{} fails its checksum", subject);
  return {covered, subject};
}

}  // namespace tstore
