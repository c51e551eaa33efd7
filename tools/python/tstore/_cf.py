"""How xarray's variables and attributes are stored: by the CF conventions, with marks for what those lack."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ._foreign import complete, is_dask_array
from ._json import plain

# A variable of strings is stored as UTF-8, zero-padded along one more axis, and has this attribute.
TEXT_MARK = "_text"
# JSON has no NaN or infinity, so an attribute holds {_FLOAT_MARK: "nan"} instead.
_FLOAT_MARK = "_float"


def encode_variables(variables: Mapping[Hashable, xr.Variable]) -> dict[str, xr.Variable]:
    """Variables of numbers. Those that Dask computes stay lazy, and raise then if a value does not fit its packing."""
    bases = {name: variable.to_base_variable() for name, variable in variables.items()}
    # The longest string decides the shape, so text cannot wait.
    lazy_text = {
        name: base.data for name, base in bases.items() if base.dtype.kind in "UTO" and base.chunks is not None
    }
    if lazy_text:
        import dask

        for name, text in dask.compute(lazy_text)[0].items():
            bases[name].data = text
    return {str(name): _encode(base, name) for name, base in bases.items()}


def _encode(variable: xr.Variable, name: Hashable) -> xr.Variable:
    if variable.dtype.kind in "UT" or (variable.dtype.kind == "O" and _has_text(variable.values)):
        return _encode_text(variable, name)
    if variable.dtype.kind == "b":
        return variable
    if not isinstance(variable.dtype, np.dtype):
        variable = variable.copy(data=complete(variable.data))
    if variable.dtype.kind == "f":
        variable.encoding.setdefault("_FillValue", None)
    if variable.dtype.kind in "fiu" and np.dtype(variable.encoding.get("dtype", float)).kind in "iu":
        variable = _with_checked_packing(variable, name)
    return xr.conventions.encode_cf_variable(variable, name=name)


def _has_text(objects: NDArray[Any]) -> bool:
    return objects.size == 0 or any(isinstance(item, str) for item in objects.flat)


def _encode_text(variable: xr.Variable, name: Hashable) -> xr.Variable:
    items = variable.values.ravel().tolist()
    for item in items:
        if not isinstance(item, str) or item.endswith("\0"):
            raise ValueError(f"the text of {name!r} cannot hold {item!r}; replace it, such as with fillna('')")
    text = np.array([item.encode() for item in items], "S").reshape(-1, 1)
    codes = text.view(np.uint8).reshape(*variable.shape, text.itemsize)
    return xr.Variable((*variable.dims, f"{name}_bytes"), codes, {**variable.attrs, TEXT_MARK: True})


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


def to_json(attrs: Mapping[Any, Any]) -> Any:
    return _with_marks(plain(attrs))


def _with_marks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_marks(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_marks(item) for item in value]
    return {_FLOAT_MARK: str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {_FLOAT_MARK}:
            return float(value[_FLOAT_MARK])
        return {key: from_json(item) for key, item in value.items()}
    return [from_json(item) for item in value] if isinstance(value, list) else value
