// Chooses and applies the method for a byte plane.
#pragma once

#include <optional>

#include "buffers/codecs/packing_plan.hpp"
#include "buffers/codecs/payload_writer.hpp"

namespace tstore {

/// The numbers are part of the stored format.
enum class PlaneMethod : std::uint8_t { raw = 0, constant = 1, zstd = 2, packed = 3, runs = 4 };

/// How many bits per byte each plane of a block may give up to be faster.
struct SpareBits {
  SpareBits(const Surveyor& survey, bool is_read_in_parts);

  float to_pack;
  float to_skip_matches;
  /// All that a plane of runs may take.
  float for_runs;
};

/// Compresses the same plane of one block after another, and remembers whether searching it for matches pays.
class PlaneCompressor {
 public:
  /// What sampling found.
  struct Hints {
    const PlaneSample& sample;
    std::uint64_t sample_number;
    SpareBits spare;
    bool repeats;  ///< Whether runs of whole elements repeat.
  };

  /// Writes the method and its data, for which `out` needs one byte more than the plane. With a `level`, the only
  /// compression is zstd's. It overwrites plane_slack bytes after the plane.
  void compress(MutableBytes plane, const Hints& hints, std::optional<int> level, PayloadWriter& out);

 private:
  struct Verdict {
    std::uint8_t blocks = 0;
    bool matches_pay = false;
  };

  bool put_compressed(MutableBytes plane, const Hints& hints, std::optional<int> level, PayloadWriter& out);

  /// By whether there are repeats, and by whole bits of entropy: a trial says nothing of other kinds of data.
  std::array<std::array<Verdict, 9>, 2> verdicts_{};
  PackingPlan plan_;
  std::uint64_t planned_sample_ = 0;
};

}  // namespace tstore
