"""xarray's variables of text and bytes, as the cells of a tensor."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ._cells import BYTES, TEXT

# The attribute that names NetCDF's dimension of characters, which the tensor does not have.
CHAR_DIM = "_char_dim"


def objects_of(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """xarray's type for objects that are known to be TEXT or BYTES."""
    return np.dtype(object, metadata={"element_type": str if dtype.kind == "T" else bytes})


def string_type(variable: xr.Variable) -> np.dtype[Any] | None:
    """TEXT or BYTES. None for other values, and for objects of unknown type that Dask has yet to compute."""
    kind = variable.dtype.kind
    if kind != "O":
        return TEXT if kind in "UT" else BYTES if kind == "S" else None
    element = (getattr(variable.dtype, "metadata", None) or {}).get("element_type")
    if element is None and variable.chunks is None:
        found = (type(item) for item in variable.values.flat if isinstance(item, str | bytes))
        element = next(found, None if variable.size else str)
    return None if element is None else TEXT if issubclass(element, str) else BYTES


def encode_strings(variable: xr.Variable, name: str, dtype: np.dtype[Any]) -> xr.Variable:
    attrs, encoding = dict(variable.attrs), variable.encoding
    for key in ("_FillValue", "missing_value", *xr.conventions.CF_RELATED_DATA):
        if encoding.get(key) is not None:
            attrs[key] = encoding[key]
    if dtype.kind == "T" and isinstance(attrs.get("_FillValue"), bytes):
        attrs["_FillValue"] = attrs["_FillValue"].decode()
    if variable.dtype.kind == "S" or "char_dim_name" in encoding or encoding.get("dtype") == "S1":
        default = f"string{variable.dtype.itemsize}" if variable.dtype.kind == "S" else f"{name}_chars"
        attrs[CHAR_DIM] = encoding.get("char_dim_name", default)
        if dtype.kind == "T":
            attrs["_Encoding"] = encoding.get("_Encoding", "utf-8")
    has_char_fill = dtype.kind == "T" and encoding.get("dtype") == "S1" and "_FillValue" in attrs
    convert = partial(as_cells, name=name, dtype=dtype, attrs=attrs, may_lack=not has_char_fill)
    data, cells = variable.data, objects_of(dtype)
    if variable.chunks is not None:
        data = data.map_blocks(convert, dtype=cells, meta=np.empty((0,) * data.ndim, cells))
    # The short way, or pandas would have a say in the type.
    return xr.Variable(variable.dims, convert(data) if variable.chunks is None else data, attrs, fastpath=True)


def as_cells(
    values: Any, name: str, dtype: np.dtype[Any], attrs: dict[str, Any], *, may_lack: bool = True
) -> NDArray[Any]:
    """Objects for a tensor of `dtype` with `attrs`. What is missing becomes its `_FillValue`, or else None."""
    cells = np.array(values, object).view(objects_of(dtype))
    element = str if dtype.kind == "T" else bytes
    mark = attrs.get("_FillValue")
    missing = np.asarray(xr.Variable("cell", cells.ravel(), fastpath=True).isnull()).reshape(cells.shape)
    if not may_lack and missing.any():  # NetCDF's mark is one character, and stands for no string of them.
        raise NotImplementedError(
            f"{name!r} has missing text, which a _FillValue cannot mark among characters of dtype 'S1'; drop the dtype"
            " or the _FillValue from its encoding, or use fillna()"
        )
    if element is bytes and "_Encoding" in attrs:
        cells.flat[:] = [item.encode(attrs["_Encoding"]) if isinstance(item, str) else item for item in cells.flat]
    is_padded = element is bytes and CHAR_DIM in attrs
    for item in cells[~missing]:
        if not isinstance(item, element) or (is_padded and item[-1:] == b"\0"):
            raise ValueError(f"{name!r} is {'text' if element is str else 'bytes'}, and cannot hold {item!r}")
    cells[missing] = mark if isinstance(mark, element) else None
    return cells
