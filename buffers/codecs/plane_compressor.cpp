#include "buffers/codecs/plane_compressor.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "buffers/codecs/packed_plane.hpp"
#include "buffers/codecs/run_plane.hpp"
#include "buffers/codecs/zstd_frame.hpp"

namespace tstore {
namespace {

/// A frame's own bytes outweigh what it could save on a shorter plane.
constexpr std::size_t shortest_plane = 32;
/// A raw plane costs nothing to read, so a frame has to be this much smaller.
constexpr double frame_must_reach = 0.96;
constexpr float noise_entropy = 8 * frame_must_reach;
/// Huffman codes take a bit per byte at least, so only matches can follow an entropy down from here.
constexpr float sparse_entropy = 1.2F;

/// Packing may add this share of a block's entropy to what Huffman codes would need.
constexpr float packing_may_add = 0.03F;
/// Where reads want a piece of a chunk it may add a bit per byte, since Huffman codes must be decoded whole.
constexpr float parts_may_add = 1;
/// In bits per byte: what Huffman codes usually take beyond the entropy, and how far a sample may mislead.
constexpr float huffman_excess = 0.05F;
constexpr float sampling_error = 0.3F;

/// Of what the filter saved, this share may go on skipping the search for matches, and as much again on packing. Each
/// is several times faster. Neither may take more than the second share of the entropy.
constexpr float share_of_saving = 0.25F;
constexpr float most_of_entropy = 0.15F;

constexpr int blocks_per_trial = 32;
constexpr std::size_t trial_bytes = 4096;
/// Matches are slower to find and to decode than Huffman codes, so they have to be this much smaller.
constexpr double matches_must_reach = 0.95;

bool is_within(std::size_t size, double share, std::size_t whole) {
  return static_cast<double>(size) <= share * static_cast<double>(whole);
}

/// Tries an excerpt, so that a write of one chunk does not pay for compressing it three times.
bool matches_win_trial(Bytes plane, bool noise, int level, double must_reach) {
  std::array<std::byte, trial_bytes> excerpt;
  std::array<std::byte, trial_bytes> frame;
  if (plane.size() > trial_bytes) {
    take_excerpt(plane, excerpt);
    plane = excerpt;
  }
  // Level -1 is much like level 1 without the Huffman codes, which noise has no use for.
  const std::size_t with_matches =
      compress_frame(plane, noise && level == 1 ? -1 : level, frame).value_or(plane.size());
  if (!is_within(with_matches, must_reach, plane.size())) return false;
  return noise || is_within(with_matches, must_reach, compress_frame_huffman(plane, frame).value_or(plane.size()));
}

/// On noisy planes the higher levels lose to Huffman coding alone, and who asks for them wants the smaller frame.
std::optional<std::size_t> compress_smallest(Bytes plane, int level, MutableBytes frame) {
  const std::size_t huffman = compress_frame_huffman(plane, frame).value_or(plane.size());
  const auto size = compress_frame(plane, level, frame);
  return size && *size <= huffman ? size : compress_frame_huffman(plane, frame);
}

bool is_constant(Bytes plane) { return std::memcmp(plane.data(), plane.data() + 1, plane.size() - 1) == 0; }

// Each of these writes the method and its data, or returns false and leaves `out` where it was.

bool put_packed(MutableBytes plane, const PackingPlan& plan, const PlaneCompressor::Hints& hints, PayloadWriter& out) {
  const float allowed = hints.sample.entropy + huffman_excess + hints.spare.to_pack;
  if (plan.bits_per_byte > allowed) return false;
  const float most = std::min(allowed + sampling_error, noise_entropy) / 8 * static_cast<float>(plane.size());
  const auto size = pack_plane(plane, plan, out.rest().subspan(sizeof(PlaneMethod), static_cast<std::size_t>(most)));
  if (!size) return false;
  out.field(PlaneMethod::packed);
  out.skip(*size);
  return true;
}

bool put_runs(Bytes plane, float most_bits_per_byte, PayloadWriter& out) {
  constexpr std::size_t runs_offset = sizeof(PlaneMethod) + sizeof(std::uint32_t);
  const auto most = static_cast<std::size_t>(most_bits_per_byte / 8 * static_cast<float>(plane.size()));
  const auto size = encode_runs(plane, out.rest().subspan(runs_offset, most));
  if (!size) return false;
  out.field(PlaneMethod::runs);
  out.field(static_cast<std::uint32_t>(*size));
  out.skip(*size);
  return true;
}

/// With no level, it is Huffman coding alone.
bool put_frame(Bytes plane, std::optional<int> level, PayloadWriter& out) {
  constexpr std::size_t frame_offset = sizeof(PlaneMethod) + sizeof(std::uint32_t);
  const MutableBytes frame = out.rest().subspan(frame_offset);
  const auto size = !level       ? compress_frame_huffman(plane, frame)
                    : *level > 1 ? compress_smallest(plane, *level, frame)
                                 : compress_frame(plane, *level, frame);
  if (!size || !is_within(*size, frame_must_reach, plane.size()) || frame_offset + *size > plane.size()) return false;
  out.field(PlaneMethod::zstd);
  out.field(static_cast<std::uint32_t>(*size));
  out.skip(*size);
  return true;
}

}  // namespace

SpareBits::SpareBits(const Surveyor& survey, bool is_read_in_parts) {
  float entropy = 0;
  float packable = 0;
  float sparse = 0;
  for (const PlaneSample& plane : survey.planes()) {
    entropy += plane.entropy;
    sparse += plane.entropy > 0 && plane.entropy < sparse_entropy ? 1.0F : 0.0F;
    packable += plane.entropy >= sparse_entropy && plane.entropy <= noise_entropy ? 1.0F : 0.0F;
  }
  for_runs = std::min(packing_may_add * entropy / std::max(sparse, 1.0F), sparse_entropy);
  packable = std::max(packable, 1.0F);
  to_skip_matches = std::min(share_of_saving * survey.saved_bits(), most_of_entropy * entropy) / packable;
  to_pack = to_skip_matches + (is_read_in_parts ? parts_may_add : packing_may_add * entropy / packable);
}

void PlaneCompressor::compress(MutableBytes plane, const Hints& hints, std::optional<int> level, PayloadWriter& out) {
  if (is_constant(plane)) {
    out.field(PlaneMethod::constant);
    out.field(plane.front());
  } else if (plane.size() < shortest_plane || !put_compressed(plane, hints, level, out)) {
    out.field(PlaneMethod::raw);
    out.raw(plane);
  }
}

bool PlaneCompressor::put_compressed(MutableBytes plane, const Hints& hints, std::optional<int> level,
                                     PayloadWriter& out) {
  const float entropy = hints.sample.entropy;
  const bool noise = entropy > noise_entropy;
  const auto put_matches = [&] { return put_frame(plane, level.value_or(1), out); };
  const bool keeps_all_repeats = level || hints.spare.to_skip_matches == 0;
  if (entropy < sparse_entropy && !level && !hints.repeats && put_runs(plane, hints.spare.for_runs, out)) return true;
  if (entropy < sparse_entropy || (level && !noise) || (hints.repeats && keeps_all_repeats)) return put_matches();

  Verdict& verdict = verdicts_[hints.repeats ? 1 : 0][std::min(static_cast<int>(entropy), 8)];
  if (verdict.blocks++ % blocks_per_trial == 0) {
    const double must_reach = matches_must_reach - hints.spare.to_skip_matches / entropy;
    if (hints.repeats) {
      // An excerpt would miss distant repeats, so the plane is its own trial.
      const std::size_t room = out.rest().size();
      const bool is_put = put_matches();
      verdict.matches_pay =
          is_put && is_within(room - out.rest().size(), must_reach * (entropy + huffman_excess) / 8, plane.size());
      return is_put;
    }
    verdict.matches_pay = matches_win_trial(plane, noise, level.value_or(1), must_reach);
  }
  if (verdict.matches_pay) return put_matches();
  if (noise) return false;
  if (std::exchange(planned_sample_, hints.sample_number) != hints.sample_number)
    plan_ = plan_packing(hints.sample, plane.size());
  if (put_packed(plane, plan_, hints, out)) return true;
  // Huffman codes are the slowest to read, so the filter's saving may also go on leaving a plane as it is.
  const bool may_stay_raw = entropy + huffman_excess + hints.spare.to_pack + hints.spare.to_skip_matches / 2 >= 8;
  return !may_stay_raw && put_frame(plane, std::nullopt, out);
}

}  // namespace tstore
