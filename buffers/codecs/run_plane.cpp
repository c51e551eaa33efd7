#include "buffers/codecs/run_plane.hpp"

#include <algorithm>

#include "buffers/codecs/payload_writer.hpp"

namespace tstore {
namespace {

constexpr std::size_t longest_stretch = UINT16_MAX;
/// Two lengths and the run's byte.
constexpr std::size_t step_overhead = 5;

/// How many of the first bytes are equal. There is at least one.
std::size_t run_at(Bytes bytes) {
  const std::uint64_t repeated = std::to_integer<std::uint64_t>(bytes[0]) * 0x0101'0101'0101'0101;
  std::size_t length = 0;
  for (; length + sizeof repeated <= bytes.size(); length += sizeof repeated) {
    if (const std::uint64_t others = load<std::uint64_t>(&bytes[length]) ^ repeated)
      return length + std::countr_zero(others) / 8;
  }
  while (length < bytes.size() && bytes[length] == bytes[0]) ++length;
  return length;
}

}  // namespace

std::optional<std::size_t> encode_runs(Bytes plane, MutableBytes out) {
  PayloadWriter writer(out);
  std::size_t literals = 0;
  while (!plane.empty()) {
    const Bytes rest = plane.subspan(literals);
    const std::size_t run = run_at(rest.first(std::min(rest.size(), longest_stretch)));
    if (literals + step_overhead > writer.rest().size()) return std::nullopt;
    if (run <= step_overhead && run < rest.size() && literals + run <= longest_stretch) {
      literals += run;
      continue;
    }
    writer.field(static_cast<std::uint16_t>(literals));
    writer.raw(plane.first(literals));
    writer.field(static_cast<std::uint16_t>(run));
    writer.field(rest.front());
    plane = rest.subspan(run);
    literals = 0;
  }
  return out.size() - writer.rest().size();
}

void decode_runs(Bytes runs, MutableBytes plane) {
  WireReader reader(runs, "a plane of runs");
  while (!reader.rest().empty()) {
    const Bytes literals = reader.take(reader.field<std::uint16_t>());
    const std::size_t run = reader.field<std::uint16_t>();
    if (literals.size() + run > plane.size()) fail<Corrupt>("a plane's runs are longer than the plane");
    std::ranges::copy(literals, plane.begin());
    std::memset(plane.data() + literals.size(), reader.field<std::uint8_t>(), run);
    plane = plane.subspan(literals.size() + run);
  }
  if (!plane.empty()) fail<Corrupt>("a plane's runs end {} bytes early", plane.size());
}

}  // namespace tstore
