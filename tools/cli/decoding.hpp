// What stored numbers stand for, by the CF conventions' attributes for missing and packed values.
#pragma once

#include "tools/cli/source.hpp"
#include "tools/cli/summary.hpp"

namespace tstore::cli {

class Decoding {
 public:
  /// With `raw`, and for bool and complex types, the numbers stand for themselves. It warns of a malformed attribute.
  Decoding(const Source& source, bool raw);

  /// The type of the values.
  [[nodiscard]] DType dtype() const;
  /// Adds a contiguous view of stored elements to a summary of dtype(), each `times` over. Returns their values, with
  /// NaN for the missing ones, until the next call.
  View add_to(Summary& summary, const View& stored, std::uint64_t times = 1);
  /// The same values as float64, in new memory, and of complex numbers the magnitudes. Threads may call it at once.
  [[nodiscard]] View values_of(const View& stored) const;
  [[nodiscard]] bool changes_nothing() const { return marks_used_.empty() && !is_packed_ && !wraps_; }

  /// The attributes that apply, such as "_FillValue -32767", or nothing.
  [[nodiscard]] std::string describe_marks() const { return describe(marks_used_); }
  [[nodiscard]] std::string describe_packing() const { return describe(packing_used_); }
  /// The same with the number of missing elements, as members of a JSON object.
  [[nodiscard]] std::string json_members(const Summary& summary) const;

 private:
  /// Keys, with their values as JSON.
  using Used = std::vector<std::pair<std::string, std::string>>;
  struct Bounds {
    Wide low = -std::numeric_limits<Wide>::infinity();
    Wide high = std::numeric_limits<Wide>::infinity();
    [[nodiscard]] bool excludes(Wide value) const { return value < low || value > high; }
  };

  void read_packing(const Attributes& attrs);
  void read_marks(const Attributes& attrs, const View& fill_value);
  void read_bounds(const Attributes& attrs);
  [[nodiscard]] Wide as_stored(Wide number) const;
  /// Nothing for a missing element.
  template <class Value, class Stored>
  [[nodiscard]] std::optional<Value> value_of(Stored element) const;
  template <class Stored, class Value>
  void decode(const View& stored, Summary& summary, std::uint64_t times);
  [[nodiscard]] static std::string describe(const Used& used);

  /// Unsigned, if the tensor's signed integers stand for such.
  DType stored_type_;
  bool wraps_ = false;
  bool is_packed_ = false;
  double scale_ = 1;
  double offset_ = 0;
  std::vector<Wide> marks_;
  Bounds stored_bounds_;
  Bounds value_bounds_;
  Used marks_used_;
  Used packing_used_;
  std::vector<double> values_;
};

}  // namespace tstore::cli
