"""Encoding more values as a stored variable has its own: in its units, calendar, packing and type."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ._cells import is_string_type
from ._cf import ENUM, enum_of, spelled_out
from ._cf_strings import as_cells
from ._foreign import complete, is_instance

_MARKS = ("_FillValue", "missing_value")
_CODING = ("units", "calendar", "scale_factor", "add_offset", "_Unsigned", *_MARKS)
_LIMITS = ("valid_min", "valid_max", "valid_range")
_MEANINGS = ("flag_values", "flag_masks", "flag_meanings", *_LIMITS)
_NO_PACKING = {"scale_factor": 1, "add_offset": 0}
_CALENDAR_ALIASES = {"gregorian": "standard", "365_day": "noleap", "366_day": "all_leap"}
_GREGORIAN = {"standard", "proleptic_gregorian"}
_FIRST_GREGORIAN_YEAR = 1583


def are_equal(one: Any, other: Any) -> bool:
    """NaN is equal to NaN, and NaT to NaT."""
    one, other = np.asarray(one), np.asarray(other)
    return one.shape == other.shape and bool(np.all((one == other) | ((one != one) & (other != other))))


class StoredEncoding:
    """Raises ValueError for values that would not read back as they are, to the stored precision."""

    def __init__(self, name: str, dtype: np.dtype[Any], attrs: Mapping[str, Any]) -> None:
        self._name = name
        self._dtype = dtype
        self._attrs = dict(attrs)
        self._units = spelled_out(str(attrs.get("units", "")))
        self._is_packed = "scale_factor" in attrs or "add_offset" in attrs

    def encode(self, block: xr.Variable) -> NDArray[Any]:
        """`block` may be decoded, or still be encoded as its attributes say."""
        if is_string_type(self._dtype):
            return as_cells(block.values, self._name, self._dtype, self._attrs)
        self._check_meaning(block)
        is_encoded_alike = all(are_equal(block.attrs.get(key), self._attrs.get(key)) for key in _CODING)
        if is_encoded_alike and block.dtype == self._dtype:
            return np.asarray(complete(block.data))
        is_duration = self._dtype.kind == "m" or str(self._attrs.get("dtype")).startswith("timedelta64")
        block = xr.conventions.decode_cf_variable(self._name, block, decode_timedelta=is_duration)
        values = np.asarray(complete(block.values))
        if self._dtype.kind in "Mm":
            if values.dtype.kind != self._dtype.kind:
                self._refuse(f"{values.dtype} values")
            return values
        flat = values.ravel()
        if " since " in self._units or is_duration or values.dtype.kind == "m":
            numbers, missing = self._counts(flat)
        elif values.dtype.kind in "MOSTU":
            self._refuse(f"{values.dtype} values")
        elif self._units and block.attrs.get("units", self._units) != self._units:
            raise ValueError(f"{self._name!r} is stored in {self._units!r}, not {block.attrs['units']!r}; convert it")
        else:
            numbers, missing = flat, flat != flat
        return self._packed(numbers, missing, flat).reshape(values.shape)

    def _check_meaning(self, block: xr.Variable) -> None:
        """Only by what the block states, since a computation drops attributes and encoding."""
        stated = {key: block.attrs[key] for key in _MEANINGS if key in block.attrs}
        if (labels := enum_of(block)) is not None:
            stated[ENUM] = labels
        coding = {**block.encoding, **block.attrs}
        if stated.keys() & _LIMITS and coding.keys() & _NO_PACKING:  # A valid range is in codes.
            stated |= {key: coding.get(key, neutral) for key, neutral in _NO_PACKING.items()}
        for key, value in stated.items():
            stored: Any = self._attrs.get(key, _NO_PACKING.get(key))
            if not are_equal(np.ravel(value), np.ravel(stored)):
                raise ValueError(
                    f"{self._name!r} is stored with another {key}, {stored!r:.100} and not {value!r:.100}, so its"
                    " numbers mean something else; make the two agree"
                )

    def _refuse(self, what: object) -> NoReturn:
        coding = "".join(f", {key} {self._attrs[key]}" for key in _CODING if key in self._attrs)
        raise ValueError(
            f"{self._name!r} is stored as {self._dtype}{coding}, which cannot hold {what}; convert the new values, or"
            " write the stored variable again with overwrite=True and an encoding that holds both"
        )

    def _counts(self, times: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Times as numbers in the stored units, and which are missing."""
        missing = times != times
        present = times[~missing]
        if present.size == 0:
            return np.zeros(times.shape, np.int64), missing
        counts = self._count(present, np.float64)[0]
        if self._dtype.kind in "iu" and not self._is_packed:
            if (fractions := counts != np.round(counts)).any():
                self._refuse(present[fractions][0])
            counts, units = self._count(present, np.int64)
            if units.split()[0].rstrip("s") != self._units.split()[0].lower().rstrip("s"):  # It took a finer unit.
                self._refuse(f"times that need {units}")
        elif not self._is_packed:
            moved = ~np.isclose(counts.astype(self._dtype), counts, rtol=1e-12, atol=1e-9)
            if moved.any():
                self._refuse(present[moved][0])
        numbers = np.zeros(times.shape, counts.dtype)
        numbers[~missing] = counts
        return numbers, missing

    def _count(self, times: NDArray[Any], dtype: type[Any]) -> tuple[NDArray[Any], str]:
        coding = xr.coding.times
        if times.dtype.kind == "m" and self._units in coding.TIME_UNITS:
            counts, units = coding.encode_cf_timedelta(times, self._units, np.dtype(dtype))
            return counts, units
        is_cftime = is_instance(times[0], "cftime", "datetime")
        if " since " not in self._units or not (is_cftime or times.dtype.kind == "M"):
            self._refuse(f"{times.dtype} values")
        if self._units.split()[0].lower().rstrip("s") + "s" not in coding.TIME_UNITS:
            self._refuse("decoded dates, as xarray cannot count them in that unit")
        calendar = str(self._attrs.get("calendar", "standard")).lower()
        given = times[0].calendar if is_cftime else "proleptic_gregorian"
        calendars = {_CALENDAR_ALIASES.get(name, name) for name in (calendar, given)}
        first_year = times.min().year if is_cftime else times.min().astype("M8[Y]").astype(int) + 1970
        if len(calendars) > 1 and (calendars != _GREGORIAN or first_year < _FIRST_GREGORIAN_YEAR):
            self._refuse(f"dates of the calendar {given!r}")
        counts, units, _ = coding.encode_cf_datetime(times, self._units, calendar, np.dtype(dtype))
        return counts, units

    def _packed(self, numbers: NDArray[Any], missing: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
        dtype, attrs = self._dtype, self._attrs
        if "_Unsigned" in attrs and dtype.kind in "iu":
            dtype = np.dtype(f"{'u' if attrs['_Unsigned'] == 'true' else 'i'}{dtype.itemsize}")
        if numbers.dtype.kind == "c" and dtype.kind != "c":
            self._refuse("complex numbers")
        is_whole = dtype.kind in "biu"
        if self._is_packed:
            numbers = (numbers.astype(np.float64) - attrs.get("add_offset", 0)) / attrs.get("scale_factor", 1)
            numbers = np.round(numbers) if is_whole else numbers
        with np.errstate(all="ignore"):
            codes = numbers.astype(dtype)
            fits = codes == numbers if is_whole else np.isfinite(codes) == np.isfinite(numbers)
        marks = [mark for key in _MARKS for mark in np.ravel(attrs.get(key, [])) if mark == mark or not is_whole]
        for mark in marks:
            fits &= codes != (mark.astype(dtype) if dtype != self._dtype else mark)
        if not (fits | missing).all():
            self._refuse(values[~(fits | missing)][0])
        if missing.any():
            if marks or not is_whole:
                codes[missing] = marks[0].astype(dtype) if marks else np.nan
            elif dtype == np.int64 and values.dtype.kind in "Mm":
                codes[missing] = np.iinfo(np.int64).min  # As xarray stores NaT.
            else:
                self._refuse("a missing value")
        return codes.view(self._dtype)
