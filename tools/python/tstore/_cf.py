"""How new variables of xarray are stored: by the CF conventions, but text and bytes as such."""

import warnings
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ._cf_strings import encode_strings, string_type
from ._foreign import complete, is_dask_array, is_instance
from ._values import as_array

ENUM = "hdf5.enum"
# As in xarray's NetCDF engines, this attribute is part of the encoding.
DIGITS = "least_significant_digit"

_WHOLE_SECONDS = ("days", "hours", "minutes", "seconds")
_FINE_UNITS = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
# CF's short names, which xarray reads but cannot write.
_SHORT_UNITS = {
    "d": "days",
    **dict.fromkeys(("h", "hr", "hrs"), "hours"),
    **dict.fromkeys(("min", "mins"), "minutes"),
    **dict.fromkeys(("s", "sec", "secs"), "seconds"),
    **dict.fromkeys(("ms", "msec", "msecs", "millisec", "millisecs"), "milliseconds"),
    **dict.fromkeys(("us", "microsec", "microsecs"), "microseconds"),
}


def encode_variables(variables: Mapping[str, xr.Variable], growing: Collection[Hashable]) -> dict[str, xr.Variable]:
    """`growing` has the dimensions that are meant to grow.

    Variables that Dask computes stay lazy, and raise then if a value does not fit its packing.
    """
    for name, variable in variables.items():
        xr.conventions.ensure_not_multiindex(variable, name=name)
    bases = _with_objects_loaded({name: variable.to_base_variable() for name, variable in variables.items()})
    parents = {bounds: name for name, base in bases.items() if (bounds := bounds_of(base)) in bases}
    encoded: dict[str, xr.Variable] = {}
    for name in sorted(bases, key=parents.__contains__):
        variable = in_numpy_type(bases[name])
        if is_date(variable):
            _choose_time_units(variable, encoded.get(parents.get(name, "")), growing)
        elif (
            variable.dtype.kind == "m"
            and any(dim in growing for dim in variable.dims)
            and variable.encoding.keys().isdisjoint(("units", "dtype"))
        ):
            variable.encoding["units"] = _FINE_UNITS.get(np.datetime_data(variable.dtype)[0], "seconds")
        encoded[name] = _encode(variable, name)
    return {name: encoded[name] for name in bases}


def bounds_of(variable: xr.Variable) -> str | None:
    bounds = variable.attrs.get("bounds", variable.encoding.get("bounds"))
    return bounds if isinstance(bounds, str) else None


def enum_of(variable: xr.Variable) -> Any:
    """The code of each label, or None."""
    metadata = np.dtype(variable.encoding.get("dtype", variable.dtype)).metadata or {}
    if "enum" in metadata:
        return {label: int(code) for label, code in metadata["enum"].items()}
    return variable.attrs.get(ENUM)


def spelled_out(units: str) -> str:
    """Gives "hours since 2031-03-01" for "hrs since 2031-03-01"."""
    unit, since, origin = units.partition(" since ")
    return _SHORT_UNITS.get(unit.strip().lower(), unit) + since + origin if since else units


def is_date(variable: xr.Variable) -> bool:
    if variable.dtype.kind != "O" or variable.size == 0:
        return bool(variable.dtype.kind == "M")
    return variable.chunks is None and is_instance(variable[(0,) * variable.ndim].values.item(), "cftime", "datetime")


def in_numpy_type(variable: xr.Variable) -> xr.Variable:
    """With no type of pandas, and numbers and times not as objects."""
    if not isinstance(variable.dtype, np.dtype):
        values = np.asarray(variable.data, object) if variable.dtype.kind in "OU" else complete(variable.data)
        variable = xr.Variable(variable.dims, values, variable.attrs, variable.encoding)
    if (
        variable.dtype.kind == "O"
        and variable.chunks is None
        and not is_date(variable)
        and string_type(variable) is None
    ):
        values = as_array(variable.values.tolist(), lambda: None).reshape(variable.shape)
        return xr.Variable(variable.dims, values, variable.attrs, variable.encoding)
    return variable


def _with_objects_loaded(variables: dict[str, xr.Variable]) -> dict[str, xr.Variable]:
    """Only their values tell whether objects are text, bytes, dates or numbers."""
    lazy = {
        name: variable.data
        for name, variable in variables.items()
        if variable.dtype == object and variable.chunks is not None and string_type(variable) is None
    }
    if lazy:
        import dask

        warnings.warn(
            f"loading {list(lazy)}, since a dask array with dtype=object does not tell what it holds",
            xr.SerializationWarning,
            stacklevel=2,
        )
        for name, values in dask.compute(lazy)[0].items():
            variables[name].data = values
    return variables


def _choose_time_units(variable: xr.Variable, parent: xr.Variable | None, growing: Collection[Hashable]) -> None:
    """`parent` is the encoded variable whose bounds these are. CF has them share its units."""
    encoding = variable.encoding
    if "units" in encoding:
        encoding["units"] = spelled_out(encoding["units"])
    # xarray takes the coarsest unit that fits, which would not hold later times of day, or bounds.
    needs_room = variable.shape in ((0,), (1,)) or bounds_of(variable) or any(dim in growing for dim in variable.dims)
    if parent is not None and " since " in str(parent.attrs.get("units")):
        if encoding.get("units") != parent.attrs["units"]:
            encoding.pop("dtype", None)
        encoding.update({key: parent.attrs[key] for key in ("units", "calendar") if key in parent.attrs})
        encoding["units"] = spelled_out(encoding["units"])
    elif needs_room and variable.chunks is None and encoding.keys().isdisjoint(("units", "dtype")):
        units = xr.coding.times.infer_datetime_units(variable.values) if variable.size else "days since 1970-01-01"
        unit, _, origin = units.partition(" since ")
        if "." in origin or unit not in _WHOLE_SECONDS:  # Later times will have any fraction.
            unit = (
                _FINE_UNITS.get(np.datetime_data(variable.dtype)[0], unit)
                if variable.dtype.kind == "M"
                else "microseconds"
            )
        encoding["units"] = f"{'seconds' if unit in _WHOLE_SECONDS else unit} since {origin}"
    if variable.chunks is not None and "units" in encoding:
        encoding.setdefault("dtype", np.dtype("f8" if encoding["units"].startswith(_WHOLE_SECONDS) else "i8"))


def _encode(variable: xr.Variable, name: str) -> xr.Variable:
    if (dtype := string_type(variable)) is not None:
        return encode_strings(variable, name, dtype)
    if variable.dtype.kind == "b":
        return variable
    stored = np.dtype(variable.encoding.get("dtype", variable.dtype))
    if (labels := enum_of(variable)) is not None:
        variable.attrs[ENUM] = labels
    has_mark = any(variable.encoding.get(key) is not None for key in ("_FillValue", "missing_value"))
    if variable.encoding.get("_Unsigned") == "true" and stored.kind == "i" and not has_mark:
        del variable.encoding["_Unsigned"]  # xarray would drop it, and keep the signed type.
        stored = variable.encoding["dtype"] = np.dtype(f"u{stored.itemsize}")
    if DIGITS in variable.encoding:
        variable.attrs[DIGITS] = variable.encoding[DIGITS]
    if stored.kind in "iu" or any("missing_value" in keys for keys in (variable.encoding, variable.attrs)):
        variable.encoding.setdefault("_FillValue", None)  # Or xarray would make it NaN.
    if variable.dtype.kind in "fiu" and "dtype" in variable.encoding and stored.kind in "iu":
        variable = _with_checked_packing(variable, name)
    if (variable.dtype.kind == "m" or is_date(variable)) and stored.kind in "iuf" and stored.itemsize < 8:
        return _encode_in_narrow_type(variable, name, stored)
    return xr.conventions.encode_cf_variable(variable, name=name)


def _encode_in_narrow_type(times: xr.Variable, name: str, stored: np.dtype[Any]) -> xr.Variable:
    """xarray would let the counts wrap around, or round them."""
    times.encoding["dtype"] = np.dtype("f8" if stored.kind == "f" else "i8")
    wide = xr.conventions.encode_cf_variable(times, name=name)

    def narrowed(counts: NDArray[Any]) -> NDArray[Any]:
        codes = counts.astype(stored)
        if not (
            np.isclose(codes, counts, 1e-12, 1e-9, equal_nan=True) if stored.kind == "f" else codes == counts
        ).all():
            raise ValueError(
                f"the encoding of {name!r}, as {stored} in {wide.attrs.get('units')}, cannot hold its times; change it,"
                " or call drop_encoding()"
            )
        return codes

    data = wide.data
    return wide.copy(data=data.map_blocks(narrowed, dtype=stored) if is_dask_array(data) else narrowed(data))


def _with_checked_packing(variable: xr.Variable, name: Hashable) -> xr.Variable:
    """xarray lets values wrap around that outgrew the encoding of the file that they once came from."""
    encoding = dict(variable.encoding)
    stored = np.dtype(encoding["dtype"])
    is_packed = "scale_factor" in encoding or "add_offset" in encoding
    if stored == variable.dtype and not is_packed:
        return variable
    marks = [mark for key in ("_FillValue", "missing_value") if (mark := encoding.get(key)) is not None]
    if marks and "_Unsigned" in encoding:
        stored = np.dtype(f"{'u' if encoding['_Unsigned'] == 'true' else 'i'}{stored.itemsize}")
        marks = [np.asarray(mark).astype(stored) for mark in marks]
    limits = np.iinfo(stored)

    def check(block: NDArray[Any]) -> NDArray[Any]:
        values = np.ravel(complete(block))
        codes = np.round(xr.coding.variables.CFScaleOffsetCoder().encode(xr.Variable("x", values, None, encoding)).data)
        fits = (codes >= limits.min) & (codes < limits.max + 1)
        for mark in marks:
            fits = (fits & ((codes != mark) | (not is_packed))) | np.isnan(codes)
        if not fits.all():
            raise ValueError(
                f"the encoding of {name!r}, as {stored}, cannot hold {values[~fits][0]}; change it, or call"
                " drop_encoding()"
            )
        return block

    data = variable.data
    return variable.copy(
        deep=False, data=data.map_blocks(check, meta=data._meta) if is_dask_array(data) else check(data)
    )


def missing_mark(variable: xr.Variable) -> Any:
    """The element that stands for a missing value in an encoded variable, or None."""
    mark = np.asarray(variable.attrs.get("_FillValue", variable.attrs.get("missing_value")))
    if mark.size != 1 or mark.dtype.kind not in "fiu":
        return None
    with np.errstate(all="ignore"):
        element = mark.reshape(()).astype(variable.dtype)
    return element if variable.dtype.kind == "f" or element == mark else None
