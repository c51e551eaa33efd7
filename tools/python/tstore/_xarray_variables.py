"""Stored tensors as lazy variables of xarray, yet to be decoded."""

import asyncio
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from ._blocks import blocks_for, carries_checksum
from ._cf import DIGITS, ENUM
from ._cf_strings import CHAR_DIM, objects_of
from ._grid import block_keys
from ._json import plain
from ._ragged import RaggedTensor
from ._tensor import Tensor

# Release 1 stored text as UTF-8, zero-padded along one more axis, with this attribute.
TEXT_MARK = "_text"
# What xarray's own engines call a variable whose name is None.
UNNAMED = "__values__"


class LazyTensor(xr.backends.BackendArray):  # type: ignore[misc]
    def __init__(self, tensor: Tensor, dtype: np.dtype[Any]) -> None:
        self._tensor = tensor
        self.shape = tensor.shape
        self.dtype = dtype
        self._is_verified = False

    def __reduce__(self) -> tuple[Any, ...]:
        return (LazyTensor, (self._tensor, self.dtype))

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    async def async_getitem(self, key: Any) -> Any:
        return await asyncio.to_thread(self.__getitem__, key)

    def _read(self, key: tuple[Any, ...]) -> Any:
        if not self._is_verified and carries_checksum(key, self.shape):
            self._tensor._native.verify_checksum()
            self._is_verified = True
        # A live mapped tensor may have grown since it was opened.
        fixed = (_within(item, extent) for item, extent in zip(key, self.shape, strict=True))
        return np.asarray(self._tensor.oindex[(*fixed, ...)], self.dtype)


def _within(item: Any, extent: int) -> Any:
    if isinstance(item, slice):
        span = range(extent)[item]
        return slice(span.start, span.stop, span.step) if span.step > 0 else item
    return np.where(item < 0, item + extent, item)


def dims_of(tensor: Tensor, name: str) -> list[str]:
    return [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(tensor.dims or [""] * tensor.ndim)]


def to_variables(tensors: Mapping[str, Tensor], concat_characters: bool | Mapping[str, bool]) -> dict[str, xr.Variable]:
    widths = {name: width for name, tensor in tensors.items() if (width := _width(tensor)) is not None}
    widest: dict[str, int] = {}
    for name, width in widths.items():
        dim = tensors[name].attrs[CHAR_DIM]
        widest[dim] = max(width, widest.get(dim, 1))
    variables = {}
    for name, tensor in tensors.items():
        variable = _to_variable(tensor, name, widest[tensor.attrs[CHAR_DIM]] if name in widths else None)
        if concat_characters.get(name, True) if isinstance(concat_characters, Mapping) else concat_characters:
            variable = xr.coding.strings.EncodedStringCoder().decode(variable) if name in widths else variable
        elif name in widths:
            characters = np.ascontiguousarray(variable.values[..., None]).view("S1")
            variable = xr.Variable((*variable.dims, variable.encoding["char_dim_name"]), characters, variable.attrs)
        variables[name] = variable
    return variables


def _width(tensor: Tensor) -> int | None:
    """The longest cell of bytes that stand for NetCDF's characters. None for others, or if a cell is missing."""
    if not isinstance(tensor, RaggedTensor) or tensor.dtype.kind != "O" or CHAR_DIM not in tensor.attrs:
        return None
    width = 1
    for key in block_keys(tensor.shape, blocks_for(tensor)):
        lengths = np.asarray(tensor.lengths[key])
        if (lengths < 0).any():
            return None
        width = max(width, int(lengths.max()))
    return width


def _to_variable(tensor: Tensor, name: str, width: int | None) -> xr.Variable:
    attrs, dims, dtype = plain(dict(tensor.attrs.items())), dims_of(tensor, name), tensor.dtype
    if attrs.pop(TEXT_MARK, False):
        codes = tensor[...]
        return xr.Variable(dims[:-1], np.strings.decode(codes.view(f"S{codes.shape[-1]}")[..., 0], "utf-8"), attrs)
    encoding: dict[str, Any] = {"preferred_chunks": dict(zip(dims, blocks_for(tensor), strict=True))}
    if isinstance(tensor, RaggedTensor):
        if CHAR_DIM in attrs:
            encoding |= {"char_dim_name": attrs.pop(CHAR_DIM), "dtype": np.dtype("S1")}
        if dtype.kind == "T" and "_Encoding" in attrs:
            encoding["_Encoding"] = attrs.pop("_Encoding")
        dtype = objects_of(dtype) if width is None else np.dtype(f"S{width}")
    elif dtype.kind in "iu" and isinstance(attrs.get(ENUM), dict):
        encoding["dtype"] = np.dtype(dtype.name, metadata={"enum": attrs.pop(ENUM), "enum_name": f"{name}_enum"})
    if "_Unsigned" in attrs and isinstance(attrs.get("_FillValue"), int):  # xarray needs its type to change its sign.
        attrs["_FillValue"] = np.asarray(attrs["_FillValue"]).astype(dtype)[()]
    if DIGITS in attrs:
        encoding[DIGITS] = attrs.pop(DIGITS)
    return xr.Variable(dims, indexing.LazilyIndexedArray(LazyTensor(tensor, dtype)), attrs, encoding)
