"""`xarray.open_dataset(path, engine="tstore")`, and writing a Dataset."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from ._blocks import blocks_for
from ._errors import UnsupportedError
from ._store import Store, Transaction, open
from ._tensor import Tensor
from ._values import PathLike

__all__ = ["Backend", "write_dataset"]

# A variable of strings is stored as UTF-8, zero-padded along one more axis, and has this attribute.
_TEXT_MARK = "_text"
# JSON has no NaN or infinity, so an attribute holds {_FLOAT_MARK: "nan"} instead.
_FLOAT_MARK = "_float"


def write_dataset(
    dataset: xr.Dataset, store: Store | PathLike, *, prefix: str = "", overwrite: bool = False, **options: Any
) -> None:
    """Writes each variable as a tensor named `prefix` plus its name, all in one commit and in bounded memory.

    Times and packed values are encoded by the CF conventions. `overwrite` replaces variables of the same names; others
    stay, so they must agree on the size of each dimension. `options` go to `Store.create`.
    """
    target = store if isinstance(store, Store) else open(store, "a")
    variables, attrs = xr.conventions.encode_dataset_coordinates(dataset)
    encoded = {str(name): _encode(variable, name) for name, variable in variables.items()}

    def write(transaction: Transaction) -> None:
        for name in transaction.keys(prefix):
            if name.removeprefix(prefix) not in encoded:
                _check_sizes(transaction[name], dataset)
        for name, variable in encoded.items():
            transaction.create(
                prefix + name,
                data=variable,
                dims=[str(dim) for dim in variable.dims],
                attrs=_to_json(variable.attrs),
                overwrite=overwrite,
                **options,
            )
        transaction.attrs.update({prefix + key: value for key, value in _to_json(attrs).items()})

    target.retry(write)


def _check_sizes(kept: Tensor, dataset: xr.Dataset) -> None:
    for dim, size in zip(kept.dims or (), kept.shape, strict=False):
        if dataset.sizes.get(dim, size) != size:
            raise ValueError(
                f"the dimension {dim!r} has size {dataset.sizes[dim]}, but {size} in the tensor {kept.name!r};"
                " delete that, or use another prefix"
            )


def _encode(variable: xr.Variable, name: object) -> xr.Variable:
    variable = variable.to_base_variable()
    if variable.dtype.kind in "UT" or (
        variable.dtype.kind == "O" and all(isinstance(v, str) for v in variable.values.flat)
    ):
        text = np.array([str(item).encode() for item in variable.values.flat], "S").reshape(-1, 1)
        codes = text.view(np.uint8).reshape(*variable.shape, text.itemsize)
        return xr.Variable((*variable.dims, f"{name}_bytes"), codes, {**variable.attrs, _TEXT_MARK: True})
    if variable.dtype.kind == "b":
        return variable
    if variable.dtype.kind == "f":
        variable.encoding.setdefault("_FillValue", None)
    return xr.conventions.encode_cf_variable(variable, name=name)


def _to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    return {_FLOAT_MARK: str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return (
            float(value[_FLOAT_MARK]) if value.keys() == {_FLOAT_MARK} else {k: _from_json(v) for k, v in value.items()}
        )
    return [_from_json(item) for item in value] if isinstance(value, list) else value


class _LazyTensor(xr.backends.BackendArray):  # type: ignore[misc]
    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self.shape = tensor.shape
        self.dtype = tensor.dtype

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        # A live mapped tensor may have grown since it was opened.
        fixed = (_within(item, extent) for item, extent in zip(key, self.shape, strict=True))
        return self._tensor.oindex[(*fixed, ...)]


def _within(item: Any, extent: int) -> Any:
    if isinstance(item, slice):
        return slice(*item.indices(extent))
    return np.where(item < 0, item + extent, item)


def _to_variable(tensor: Tensor, name: str) -> xr.Variable:
    attrs = _from_json(dict(tensor.attrs.items()))
    dims = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(tensor.dims or [""] * tensor.ndim)]
    if attrs.pop(_TEXT_MARK, False):
        codes = tensor[...]
        return xr.Variable(dims[:-1], np.strings.decode(codes.view(f"S{codes.shape[-1]}")[..., 0], "utf-8"), attrs)
    encoding = {"preferred_chunks": dict(zip(dims, blocks_for(tensor), strict=True))}
    return xr.Variable(dims, indexing.LazilyIndexedArray(_LazyTensor(tensor)), attrs, encoding)


class Backend(xr.backends.BackendEntrypoint):  # type: ignore[misc]
    """Opens the tensors whose names start with `prefix`, lazily, as of now or of `tag`."""

    description = "Open a tstore store"

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        is_path = isinstance(filename_or_obj, str | os.PathLike)
        return isinstance(filename_or_obj, Store) or (is_path and Path(filename_or_obj).suffix == ".tstore")

    def open_dataset(
        self,
        filename_or_obj: Store | PathLike,
        *,
        drop_variables: str | Iterable[str] | None = None,
        prefix: str = "",
        tag: str | None = None,
        mask_and_scale: bool = True,
        decode_times: bool = True,
        decode_coords: bool = True,
        decode_timedelta: bool | None = None,
    ) -> xr.Dataset:
        store = filename_or_obj if isinstance(filename_or_obj, Store) else open(filename_or_obj)
        snapshot = store.snapshot(tag)
        dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
        variables = {}
        for full_name in snapshot.keys(prefix):
            name = full_name.removeprefix(prefix)
            if name in dropped:
                continue
            try:
                tensor = snapshot[full_name]
            except UnsupportedError:
                if tag is not None:
                    raise
                tensor = store[full_name]  # Mapped and not constant, so it can only be read live.
            variables[name] = _to_variable(tensor, name)
        attrs = {key.removeprefix(prefix): value for key, value in snapshot.attrs.items() if key.startswith(prefix)}

        variables, attrs, coordinates = xr.conventions.decode_cf_variables(
            variables,
            _from_json(attrs),
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            decode_coords=decode_coords,
            decode_timedelta=decode_timedelta,
        )
        data = {
            name: variable
            for name, variable in variables.items()
            if name not in coordinates and variable.dims != (name,)
        }
        others = {name: variable for name, variable in variables.items() if name not in data}
        dataset = xr.Dataset(data, others, attrs)
        dataset.set_close(snapshot.close)
        return dataset
