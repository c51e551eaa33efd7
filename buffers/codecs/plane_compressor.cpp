#include "buffers/codecs/plane_compressor.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "buffers/codecs/sampling.hpp"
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

constexpr int blocks_per_trial = 32;
/// A change of entropy by this much means other data, of which the last trial says nothing.
constexpr float entropy_drift = 1;
constexpr std::size_t trial_bytes = 4096;
/// Matches are slower to find and to decode than Huffman codes, so they have to be this much smaller.
constexpr double matches_must_reach = 0.95;

bool is_within(std::size_t size, double share, std::size_t whole) {
  return static_cast<double>(size) <= share * static_cast<double>(whole);
}

/// Tries an excerpt, so that a write of one chunk does not pay for compressing it three times.
bool matches_win_trial(Bytes plane, float entropy, int level) {
  std::array<std::byte, trial_bytes> excerpt;
  std::array<std::byte, trial_bytes> frame;
  if (plane.size() > trial_bytes) {
    take_excerpt(plane, excerpt);
    plane = excerpt;
  }
  const bool noise = entropy > noise_entropy;
  // Level -1 is much like level 1 without the Huffman codes, which noise has no use for.
  const std::size_t with_matches =
      compress_frame(plane, noise && level == 1 ? -1 : level, frame).value_or(plane.size());
  if (!is_within(with_matches, matches_must_reach, plane.size())) return false;
  return noise ||
         is_within(with_matches, matches_must_reach, compress_frame_huffman(plane, frame).value_or(plane.size()));
}

/// On noisy planes the higher levels lose to Huffman coding alone, and who asks for them wants the smaller frame.
std::optional<std::size_t> compress_smallest(Bytes plane, int level, MutableBytes frame) {
  const std::size_t huffman = compress_frame_huffman(plane, frame).value_or(plane.size());
  const auto size = compress_frame(plane, level, frame);
  return size && *size <= huffman ? size : compress_frame_huffman(plane, frame);
}

}  // namespace

std::optional<std::size_t> PlaneCompressor::compress(Bytes plane, Hints hints, std::optional<int> level,
                                                     MutableBytes frame) {
  if (plane.size() < shortest_plane) return std::nullopt;
  const bool noise = hints.entropy > noise_entropy;
  const bool search = hints.repeats || hints.entropy < sparse_entropy || (level && !noise) ||
                      matches_pay(plane, hints.entropy, level.value_or(1));
  if (noise && !search) return std::nullopt;

  std::optional<std::size_t> size;
  if (!search) {
    size = compress_frame_huffman(plane, frame);
  } else if (level > 1) {
    size = compress_smallest(plane, *level, frame);
  } else {
    size = compress_frame(plane, level.value_or(1), frame);
  }
  return size && is_within(*size, frame_must_reach, plane.size()) ? size : std::nullopt;
}

bool PlaneCompressor::matches_pay(Bytes plane, float entropy, int level) {
  if (blocks_until_trial_ == 0 || std::abs(entropy - entropy_at_trial_) > entropy_drift) {
    matches_won_trial_ = matches_win_trial(plane, entropy, level);
    entropy_at_trial_ = entropy;
    blocks_until_trial_ = blocks_per_trial;
  }
  --blocks_until_trial_;
  return matches_won_trial_;
}

}  // namespace tstore
