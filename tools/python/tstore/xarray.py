"""`xarray.open_dataset(path, engine="tstore")`, and writing a Dataset."""

from __future__ import annotations

import contextlib
import os
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from . import _core
from ._blocks import blocks_for, carries_checksum
from ._cf import TEXT_MARK, encode_variables, from_json, missing_mark, to_json
from ._errors import UnsupportedError
from ._filling import Filling
from ._foreign import is_dask_array, unlabelled
from ._store import Snapshot, Store, Transaction, open
from ._tensor import Tensor
from ._values import PathLike

__all__ = ["Backend", "write_dataset"]

# Where an _OpenedDataset's encoding has what tells its elements from those of any other.
_VERSION = "_tstore_version"


def write_dataset(
    dataset: xr.Dataset, store: Store | PathLike, *, prefix: str = "", overwrite: bool = False, **options: Any
) -> None:
    """Writes each variable as a tensor named `prefix` plus its name, all in one commit and in bounded memory.

    Times and packed values are encoded by the CF conventions; a value that its encoding cannot hold is a ValueError.
    `overwrite` replaces variables of the same names; others stay, so they must agree on the size of each dimension.
    `options` go to `Store.create`, but a `dtype` or a lossy codec spares coordinates, their bounds, times and text.
    With `exist_ok`, the variables and attributes that exist stay as they are.
    """
    if not isinstance(dataset, xr.Dataset):
        raise TypeError(f"write_dataset takes a Dataset, not a {type(dataset).__name__}; try its to_dataset()")
    _check_names_differ(dataset.variables)
    _check_names_differ(dataset.dims)
    variables, attrs = xr.conventions.encode_dataset_coordinates(dataset)
    encoded, exact = encode_variables(variables), _exact_names(dataset)
    keeps_existing = bool(options.get("exist_ok"))

    def create_empty(transaction: Transaction) -> list[Filling]:
        existing = {name.removeprefix(prefix) for name in transaction.keys(prefix)}
        fillings = {}
        sizes: dict[Any, int] = {}
        for name, variable in encoded.items():
            given = _options_for(variable, options, is_exact=name in exact)
            tensor = transaction.create(prefix + name, variable.shape, overwrite=overwrite, **given)
            if not (keeps_existing and name in existing):
                fillings[name] = (tensor, unlabelled(variable))
                sizes |= {str(dim): size for dim, size in variable.sizes.items()}
        kept = existing - fillings.keys()
        for name in sorted(kept):
            _check_sizes(transaction._native, prefix + name, sizes)
        _write_attrs(transaction, prefix, to_json(attrs), kept, keeps_existing)
        return list(fillings.values())

    def relied_on(now: Snapshot) -> object:
        infos = map(now._native.info, now.keys(prefix))
        keys = [prefix + key for key in (*attrs, "coordinates")]
        return [(info.name, info.shape) for info in infos], list(map(now._native.attr, keys))

    with contextlib.nullcontext(store) if isinstance(store, Store) else open(store, "a") as target:
        target._commit_filled(create_empty, relied_on)


def _check_names_differ(names: Iterable[Hashable]) -> None:
    for name, count in Counter(map(str, names)).items():
        if count > 1:
            raise ValueError(f"{count} of the dataset's names are {name!r} as text; rename them")


def _exact_names(dataset: xr.Dataset) -> set[str]:
    """The variables whose values are labels rather than measurements."""
    names = set(dataset.coords)
    for name, variable in dataset.variables.items():
        names.add(variable.attrs.get("bounds", variable.encoding.get("bounds")))
        if variable.dtype.kind not in "fiuc":
            names.add(name)
    return {str(name) for name in names if name is not None}


def _options_for(variable: xr.Variable, options: Mapping[str, Any], *, is_exact: bool) -> dict[str, Any]:
    given = dict(options)
    if is_exact:
        given.pop("dtype", None)
        if "codec" in given and _core.is_lossy(given["codec"]):
            del given["codec"]
    # As the fill value, the mark survives a lossy codec, and elements that are added later read as missing.
    given.setdefault("fill_value", missing_mark(variable))
    if given.get("dtype") is None:
        given["dtype"] = variable.dtype
    return dict(**given, dims=[str(dim) for dim in variable.dims], attrs=to_json(variable.attrs))


def _check_sizes(transaction: _core.Transaction, name: str, sizes: Mapping[str, int]) -> None:
    kept = transaction.tensor(name)
    if sizes.keys().isdisjoint(kept.dims()):  # Asking for its shape would conflict with its appends.
        return
    for dim, size in zip(kept.dims(), kept.shape(), strict=True):
        if sizes.get(dim, size) != size:
            raise ValueError(
                f"the dimension {dim!r} has size {sizes[dim]}, but {size} in the tensor {name!r};"
                " delete that, or use another prefix"
            )


def _write_attrs(
    transaction: Transaction, prefix: str, attrs: dict[str, Any], kept: set[str], keeps_existing: bool
) -> None:
    stored = transaction.attrs
    coordinates, earlier = attrs.get("coordinates"), stored.get(prefix + "coordinates")
    if keeps_existing:
        attrs = {key: value for key, value in attrs.items() if prefix + key not in stored}
    if isinstance(coordinates, str) and isinstance(earlier, str):  # Those that stay are still coordinates.
        attrs["coordinates"] = " ".join(sorted({*coordinates.split(), *kept.intersection(earlier.split())}))
    stored.update({prefix + key: value for key, value in attrs.items()})


class _LazyTensor(xr.backends.BackendArray):  # type: ignore[misc]
    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self.shape = tensor.shape
        self.dtype = tensor.dtype
        self._is_verified = False

    def __reduce__(self) -> tuple[Any, ...]:
        return (_LazyTensor, (self._tensor,))

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        if not self._is_verified and carries_checksum(key, self.shape):
            self._tensor._native.verify_checksum()
            self._is_verified = True
        # A live mapped tensor may have grown since it was opened.
        fixed = (_within(item, extent) for item, extent in zip(key, self.shape, strict=True))
        return self._tensor.oindex[(*fixed, ...)]


def _within(item: Any, extent: int) -> Any:
    if isinstance(item, slice):
        return slice(*item.indices(extent))
    return np.where(item < 0, item + extent, item)


def _to_variable(tensor: Tensor, name: str) -> xr.Variable:
    attrs = from_json(dict(tensor.attrs.items()))
    dims = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(tensor.dims or [""] * tensor.ndim)]
    if attrs.pop(TEXT_MARK, False):
        codes = tensor[...]
        return xr.Variable(dims[:-1], np.strings.decode(codes.view(f"S{codes.shape[-1]}")[..., 0], "utf-8"), attrs)
    encoding = {"preferred_chunks": dict(zip(dims, blocks_for(tensor), strict=True))}
    return xr.Variable(dims, indexing.LazilyIndexedArray(_LazyTensor(tensor)), attrs, encoding)


class _OpenedDataset(xr.Dataset):  # type: ignore[misc]
    """A Dataset on its way out of `xarray.open_dataset`, which ends by calling `set_close`.

    xarray names Dask's tasks after the path and its time of change, so Dask would take the values of two openings for
    the same where a mapped tensor was written in between, or a commit fell into the first.
    """

    __slots__ = ()

    def set_close(self, close: Callable[[], None] | None) -> None:
        self.__class__ = xr.Dataset
        self.set_close(close)
        version = self.encoding.pop(_VERSION, None)
        for variable in self.variables.values():
            if is_dask_array(unlabelled(variable)):
                from dask.graph_manipulation import clone

                variable.data = clone(variable.data, seed=version)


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
        variables, version = {}, str(snapshot._identity())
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
                version = uuid.uuid4().hex
            if None in tensor.shape:
                warnings.warn(
                    f"left out {name!r}: xarray has no ragged rows; drop_variables silences this", stacklevel=2
                )
                continue
            variables[name] = _to_variable(tensor, name)
        attrs = {key.removeprefix(prefix): value for key, value in snapshot.attrs.items() if key.startswith(prefix)}

        variables, attrs, coordinates = xr.conventions.decode_cf_variables(
            variables,
            from_json(attrs),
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
        dataset = _OpenedDataset(data, others, attrs)
        dataset.encoding[_VERSION] = version
        xr.Dataset.set_close(dataset, snapshot.close)
        return dataset
