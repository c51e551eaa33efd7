// Chooses and applies the method for a byte plane.
#pragma once

#include <optional>

#include "buffers/codecs/payload_writer.hpp"
#include "buffers/codecs/sampling.hpp"

namespace tstore {

/// The numbers are part of the stored format.
enum class PlaneMethod : std::uint8_t { raw = 0, constant = 1, zstd = 2, packed = 3 };

/// How many bits per byte each of these planes may give up to be faster.
[[nodiscard]] float spare_bits_per_plane(std::span<const PlaneSample> planes);

/// Compresses the same plane of one block after another, and remembers whether searching it for matches pays.
class PlaneCompressor {
 public:
  /// What sampling found.
  struct Hints {
    const PlaneSample& sample;
    float spare_bits;  ///< From spare_bits_per_plane.
    bool repeats;      ///< Whether runs of whole elements repeat.
  };

  /// Writes the method and its data, for which `out` needs one byte more than the plane. With a `level`, the only
  /// compression is zstd's. It overwrites plane_slack bytes after the plane.
  void compress(MutableBytes plane, const Hints& hints, std::optional<int> level, PayloadWriter& out);

 private:
  bool matches_pay(Bytes plane, float entropy, int level);

  int blocks_until_trial_ = 0;
  float entropy_at_trial_ = 0;
  bool matches_won_trial_ = false;
};

}  // namespace tstore
