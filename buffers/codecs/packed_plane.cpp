#include "buffers/codecs/packed_plane.hpp"

#include "buffers/codecs/payload_writer.hpp"
#include "mmap/base/per_thread.hpp"

namespace tstore {
namespace {

using namespace kernels;

constexpr BitField top_bit{.width = 1, .shift = 7};

/// Room for what each tier passes on to the next. Only the pages that are used take memory.
struct TierScratch {
  // The odd length keeps the tiers out of each other's cache sets.
  alignas(64) std::array<std::array<std::byte, max_plane_bytes + plane_slack + 1088>, max_tiers> escaped;
};

/// Fills the last group with a value that takes code 0, and so never escapes.
std::size_t pad_to_groups(std::byte* values, std::size_t count, std::byte symbol) {
  std::fill(values + count, values + groups_for(count) * pack_group, symbol);
  return groups_for(count);
}

class Packer {
 public:
  Packer(MutableBytes plane, const PackingPlan& plan, MutableBytes packed)
      : plane_(plane), plan_(plan), out_(packed), room_(packed.size()) {}

  std::optional<std::size_t> run() {
    const std::size_t groups = pad_to_groups(plane_.data(), plane_.size(), plan_.symbols[0]);
    if (!has_room(4 + packed_size(groups, plan_.plain.count()))) return std::nullopt;
    out_.field(static_cast<std::uint8_t>(plan_.plain.low));
    out_.field(static_cast<std::uint8_t>(plan_.plain.top));
    if (plan_.plain.low > 0) put_bits(plane_.data(), groups, {plan_.plain.low});
    if (plan_.plain.top) put_bits(plane_.data(), groups, top_bit);
    const bool fits = plan_.tiers == 0 ? put_only_symbol(groups) : put_tiers();
    return fits ? std::optional(room_ - out_.rest().size()) : std::nullopt;
  }

 private:
  [[nodiscard]] bool has_room(std::size_t size) const { return size <= out_.rest().size(); }

  void put_bits(const std::byte* values, std::size_t groups, BitField field) {
    pack_bits(values, groups, field, out_.skip(packed_size(groups, field.width)));
  }

  bool put_only_symbol(std::size_t groups) {
    out_.field(std::uint8_t{0});
    out_.field(plan_.symbols[0]);
    const Symbols only(plan_.symbols.data(), 1);
    return to_codes(plane_.data(), groups, plan_.plain.symbol_mask(), only, codes_, escaped_) == 0;
  }

  bool put_tiers() {
    out_.field(static_cast<std::uint8_t>(plan_.tiers));
    MutableBytes values = plane_;
    const std::byte* next_symbol = plan_.symbols.data();
    for (const int width : std::span(plan_.widths).first(plan_.tiers)) {
      const Symbols symbols(next_symbol, symbols_per_tier(width));
      next_symbol += symbols.size();
      const std::size_t groups = pad_to_groups(values.data(), values.size(), symbols[0]);
      if (!has_room(5 + symbols.size() + packed_size(groups, width))) return false;
      values = {escaped_, to_codes(values.data(), groups, plan_.plain.symbol_mask(), symbols, codes_, escaped_)};
      out_.field(static_cast<std::uint8_t>(width));
      out_.raw(symbols);
      put_bits(codes_, groups, {width});
      out_.field(static_cast<std::uint32_t>(values.size()));
    }
    if (!has_room(values.size())) return false;
    out_.raw(values);
    return true;
  }

  MutableBytes plane_;
  const PackingPlan& plan_;
  PayloadWriter out_;
  std::size_t room_;
  std::shared_ptr<TierScratch> scratch_ = per_thread<TierScratch>();
  std::byte* codes_ = scratch_->escaped[0].data();
  std::byte* escaped_ = scratch_->escaped[1].data();
};

std::uint8_t read_number(WireReader& in, const char* what, int least, int most) {
  const auto number = in.field<std::uint8_t>();
  if (number < least || number > most) fail<Corrupt>("a packed plane has {} {}", number, what);
  return number;
}

/// Reads `tiers` tiers and the rest, which hold `count` values, and puts those from `first` up to `end` in their places
/// in `values`. The stored counts are checked against each other, so no bytes can lead outside the scratch.
void read_tiers(WireReader& in, std::size_t tiers, std::size_t count, std::size_t first, std::size_t end,
                std::byte* values, TierScratch& scratch) {
  if (tiers == 0) {
    std::ranges::copy(in.take(count).subspan(first, end - first), values + first);
    return;
  }
  const int width = read_number(in, "bits in a code", 1, max_code_width);
  const Symbols symbols = in.take(symbols_per_tier(width));
  unpack_bits(in.take(packed_size(groups_for(count), width)).data(), groups_for(end), width, values);
  const std::size_t escapes = in.field<std::uint32_t>();
  const std::size_t first_escape = count_escapes({values, first}, symbols);
  const bool is_whole = end - first == count;
  const std::size_t end_escape =
      is_whole ? escapes : first_escape + count_escapes({values + first, end - first}, symbols);
  const auto fail_count = [&] { fail<Corrupt>("a packed plane does not have the {} escapes that it claims", escapes); };
  if (escapes > count || end_escape > escapes) fail_count();

  std::byte* escaped = scratch.escaped[tiers - 1].data();
  read_tiers(in, tiers - 1, escapes, first_escape, end_escape, escaped, scratch);
  const std::size_t taken = from_codes(values + first, end - first, symbols, escaped + first_escape);
  if (is_whole && taken != escapes) fail_count();
}

}  // namespace

std::optional<std::size_t> pack_plane(MutableBytes plane, const PackingPlan& plan, MutableBytes packed) {
  return Packer(plane, plan, packed).run();
}

void unpack_plane(WireReader& in, MutableBytes plane, std::size_t first, std::size_t end) {
  const std::size_t groups = groups_for(plane.size());
  const BitField low{read_number(in, "plain low bits", 0, 7)};
  const BitField top{read_number(in, "plain top bits", 0, 1), top_bit.shift};
  const Bytes low_bits = in.take(packed_size(groups, low.width));
  const Bytes top_bits = in.take(packed_size(groups, top.width));

  const std::size_t first_group = first / pack_group;
  std::byte* const start = plane.data() + first_group * pack_group;
  if (const std::size_t tiers = read_number(in, "tiers", 0, max_tiers); tiers == 0) {
    std::fill(start, plane.data() + end, in.field<std::byte>());
  } else {
    read_tiers(in, tiers, plane.size(), first_group * pack_group, end, plane.data(), *per_thread<TierScratch>());
  }
  for (const auto& [field, bits] : {std::pair(low, low_bits), std::pair(top, top_bits)}) {
    if (field.width > 0)
      add_bits(bits.data() + packed_size(first_group, field.width), groups_for(end) - first_group, field, start);
  }
}

}  // namespace tstore
