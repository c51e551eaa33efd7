// Turning a file's numbers into those that mean the same in a tensor with other packing, marks or units of time.
#pragma once

#include "tools/formats/base/format.hpp"
#include "tools/formats/transfer/time_units.hpp"

namespace tstore::formats {

class Recoding {
 public:
  /// Nothing if none is needed. The attributes that it makes up for become, in `given`, those of `stored`.
  [[nodiscard]] static std::optional<Recoding> between(const TensorInfo& tensor, const Attributes& stored,
                                                       Attributes& given, const Member& member);

  [[nodiscard]] DType dtype() const { return dtype_; }
  /// Throws InvalidArgument, with the remedy, for a value that the tensor cannot hold.
  [[nodiscard]] View apply(const View& codes) const;

 private:
  /// It holds any 64-bit integer.
  using Wide = long double;
  struct Coding {
    Coding(const Attributes& attrs, DType dtype);
    [[nodiscard]] bool is_packed_as(const Coding& other) const {
      return scale == other.scale && offset == other.offset;
    }
    /// What stands for a missing value without an attribute: xarray's NaT, and NetCDF's default for unwritten integers.
    void add_implied_marks(const Attributes& attrs, DType dtype, const std::optional<View>& fill_value);
    [[nodiscard]] bool is_packed() const { return scale != 1 || offset != 0; }

    Wide scale = 1;
    Wide offset = 0;
    /// The numbers, besides NaN, that stand for a missing value.
    std::vector<Wide> marks;
    /// False if the attributes are malformed, or change the type.
    bool is_known = true;
  };

  Recoding(const TensorInfo& tensor, Coding from, Coding to, std::optional<TimeMap> times, std::string units);
  [[nodiscard]] Wide convert(Wide code) const;
  [[noreturn]] void refuse(Wide code) const;

  std::string name_;
  /// For a message.
  std::string units_;
  DType dtype_;
  Coding from_;
  Coding to_;
  std::optional<TimeMap> times_;
  Wide least_;
  Wide most_;
};

}  // namespace tstore::formats
