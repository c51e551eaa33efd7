// Chooses how hard zstd works on a byte plane.
#pragma once

#include <optional>

#include "mmap/base/wire.hpp"

namespace tstore {

/// Compresses the same plane of one block after another, and remembers whether searching it for matches pays.
class PlaneCompressor {
 public:
  /// What sampling found.
  struct Hints {
    float entropy;  ///< Of this plane, in bits per byte.
    bool repeats;   ///< Whether runs of whole elements repeat.
  };

  /// Writes one zstd frame and returns its size, or nothing if the plane is better left raw. It may write anywhere in
  /// `frame`. With no `level`, it is level 1 or Huffman coding alone.
  [[nodiscard]] std::optional<std::size_t> compress(Bytes plane, Hints hints, std::optional<int> level,
                                                    MutableBytes frame);

 private:
  bool matches_pay(Bytes plane, float entropy, int level);

  int blocks_until_trial_ = 0;
  float entropy_at_trial_ = 0;
  bool matches_won_trial_ = false;
};

}  // namespace tstore
