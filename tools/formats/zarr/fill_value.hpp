// Fill values as JSON text, which has no spaces.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats::zarr {

/// Takes the spellings of both versions; null is 0. Throws DamagedFile if the type has no such value.
[[nodiscard]] View parse_fill_value(std::string_view json, DType dtype);
/// As version 3 spells it, bit for bit.
[[nodiscard]] std::string fill_value_json(const View& value);

/// A number as an attribute. JSON has no NaN or infinity, so they are {"_float":"nan"} and so on, as in tstore.xarray.
[[nodiscard]] std::string attribute_json(double value);

/// In version 2, xarray keeps the value that marks missing data as the fill value, not in the attribute _FillValue.
void add_xarray_mask(Attributes& attrs, const View& fill_value);
/// In version 3, xarray writes the attribute _FillValue of a floating-point array in base64, and fails on a number.
/// These turn it into a number and back, and leave alone what is in neither form.
void decode_xarray_mask(Attributes& attrs, DType dtype);
void encode_xarray_mask(Attributes& attrs, DType dtype);
/// Removes a _FillValue that is still NaN or infinite, as an integer array's is, and tells whether there was one.
[[nodiscard]] bool drop_unreadable_mask(Attributes& attrs);
/// Spells NaN and the infinities as Python does. That is not JSON, but nothing else reads back as those numbers.
[[nodiscard]] std::string with_nan_bare(std::string json);

}  // namespace tstore::formats::zarr
