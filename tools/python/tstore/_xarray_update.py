"""Appending to a stored dataset, and replacing a region of it."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from . import _core
from ._blocks import blocks_for
from ._cf import in_numpy_type
from ._cf_stored import StoredEncoding, are_equal
from ._grid import Key, block_keys
from ._groups import UNLIMITED_DIMS, folders_above
from ._json import plain
from ._store import Store, Transaction
from ._tensor import Tensor, changes_in_place
from ._xarray_staging import staged
from ._xarray_variables import TEXT_MARK, dims_of

Region = Mapping[str, slice | str]

_BLOCK_BYTES = 16 << 20


class Match(NamedTuple):
    # For each stored axis, the given axis that has its name.
    order: tuple[int, ...]
    # The stored axes that grow, or of which a part is written. With none, the values must equal the stored ones.
    along: tuple[int, ...]


@dataclass
class _Target:
    tensor: Tensor
    dims: list[str]
    match: Match
    attrs: dict[str, Any]


def update(
    store: Store, prefix: str, variables: Mapping[str, xr.Variable], append_dim: str | None, region: Region
) -> None:
    """Appends along `append_dim`, or else writes `region`, in one commit."""
    store._refuse_inside_transaction()
    given = {name: in_numpy_type(variable.to_base_variable()) for name, variable in variables.items()}
    _share_time_units({name: variable.attrs for name, variable in given.items()})

    def commit(sources: Mapping[str, xr.Variable]) -> None:
        store.retry(lambda transaction: _Update(store, transaction, prefix, sources, append_dim, region).write())

    if all(variable.chunks is None for variable in given.values()):
        commit(given)
        return
    with contextlib.closing(store.transaction()) as trial:
        _Update(store, trial, prefix, given, append_dim, region)  # Refuses what it can before anything is computed.
    with staged(given, store) as computed:
        commit({name: in_numpy_type(variable) for name, variable in computed.items()})


def _share_time_units(attrs: Mapping[str, dict[str, Any]]) -> None:
    """By CF, bounds need not repeat the units of their times."""
    for own in attrs.values():
        bounds = own.get("bounds")
        if isinstance(bounds, str) and bounds in attrs and " since " in str(own.get("units")):
            for key in own.keys() & {"units", "calendar"}:
                attrs[bounds].setdefault(key, own[key])


class _Update:
    """Making one checks names and shapes, and changes nothing."""

    def __init__(
        self,
        store: Store,
        transaction: Transaction,
        prefix: str,
        variables: Mapping[str, xr.Variable],
        append_dim: str | None,
        region: Region,
    ) -> None:
        self._store = store
        self._transaction = transaction
        self._prefix = prefix
        self._variables = variables
        self._append_dim = append_dim
        along = list(region) if append_dim is None else [append_dim]
        self._targets = {name: self._target(name, along) for name in sorted(variables)}
        _share_time_units({name: target.attrs for name, target in self._targets.items()})
        self._looked_up = {dim for dim, part in region.items() if not isinstance(part, slice)}
        if append_dim is None:
            self._starts = {dim: self._region_start(dim, part) for dim, part in region.items()}
        else:
            self._check_none_is_left_behind(append_dim)
            self._starts = {append_dim: self._stored_size(append_dim)}

    def write(self) -> None:
        for name, target in self._targets.items():
            if not target.match.along:
                self._check_equal(name)
        for name, target in self._targets.items():
            if target.match.along and name not in self._looked_up:
                self._write(name)

    def _target(self, name: str, along: list[str]) -> _Target:
        if self._prefix + name not in self._transaction:
            raise ValueError(f"{name!r} is not stored yet; drop it, or first write it without append_dim or region")
        tensor, variable = self._transaction[self._prefix + name], self._variables[name]
        attrs, dims = plain(dict(tensor.attrs.items())), dims_of(tensor, name)
        if attrs.get(TEXT_MARK):
            raise ValueError(f"{name!r} is text of a fixed width; drop it, or first write it again with overwrite=True")
        placed = _core.place_variable(name, dims, tensor.shape, list(map(str, variable.dims)), variable.shape, along)
        return _Target(tensor, dims, Match(*placed), attrs)

    def _check_none_is_left_behind(self, dim: str) -> None:
        names = (name.removeprefix(self._prefix) for name in self._transaction.keys(self._prefix))
        others = (name for name in names if name not in self._targets and self._sees(name, dim))
        if absent := [name for name in others if dim in (self._transaction[self._prefix + name].dims or ())]:
            raise ValueError(f"the stored variables {absent} lie along {dim!r} too; add them to the dataset")

    def _sees(self, name: str, dim: str) -> bool:
        """An inner group shares the dimension, unless it has its own."""
        groups = (self._prefix + folder for folder in folders_above(name)[1:])
        store = self._transaction
        return all(
            dim not in store.attrs.get(group + UNLIMITED_DIMS, [dim]) and group + dim not in store for group in groups
        )

    def _stored_size(self, dim: str) -> int:
        targets = self._targets.items()
        sizes = {name: item.tensor.shape[item.dims.index(dim)] for name, item in targets if dim in item.dims}
        if len(set(sizes.values())) > 1:
            raise ValueError(f"the stored variables differ in size along {dim!r}: {sizes}; resize them to one")
        return next(iter(sizes.values()))

    def _given_size(self, dim: str) -> int:
        sizes = (pair for variable in self._variables.values() for pair in variable.sizes.items())
        return next(int(size) for name, size in sizes if str(name) == dim)

    def _region_start(self, dim: str, part: slice | str) -> int:
        if not isinstance(part, slice):
            return self._start_by_coordinate(dim)
        extent = self._stored_size(dim)
        span = range(extent)[part]
        size = self._given_size(dim)
        if span.step != 1 or len(span) != size:
            raise ValueError(
                f"the region of {dim!r} must be {size} adjacent positions of the stored {extent}, and {part} is not"
            )
        return span.start

    def _start_by_coordinate(self, dim: str) -> int:
        target = self._targets.get(dim)
        if target is None or target.dims != [dim]:
            size = self._given_size(dim)
            if size != self._stored_size(dim):
                raise ValueError(f"{dim!r} has no coordinate by which to find its region; give a slice")
            return 0
        stored, labels = self._readable(dim)[...], self._encoded(dim, (slice(None),))
        if labels.size == 0 or are_equal(stored, labels):
            return 0
        candidates = np.flatnonzero(stored == labels[0])
        starts = [int(at) for at in candidates if are_equal(stored[at : at + labels.size], labels)]
        if not starts:
            raise ValueError(
                f"the stored coordinate {dim!r} does not have these values side by side; give a slice, or use"
                " append_dim for new values"
            )
        if len(starts) > 1:
            raise ValueError(f"the stored coordinate {dim!r} has these values in {len(starts)} places; give a slice")
        return starts[0]

    def _readable(self, name: str) -> Tensor:
        """A transaction cannot read a mapped tensor that is not constant."""
        tensor = self._targets[name].tensor
        return self._store[tensor.name] if changes_in_place(tensor._native.info()) else tensor

    def _encoded(self, name: str, key: Key) -> Any:
        """A block of the new values. The key and the result have the stored order of axes."""
        target = self._targets[name]
        order = target.match.order
        block = self._variables[name][tuple(key[order.index(axis)] for axis in range(len(order)))]
        return StoredEncoding(name, target.tensor.dtype, target.attrs).encode(block.compute()).transpose(order)

    def _check_equal(self, name: str) -> None:
        tensor = self._readable(name)
        for key in block_keys(tensor.shape, blocks_for(tensor, _BLOCK_BYTES)):
            new = self._encoded(name, key)
            if not are_equal(np.asarray(tensor[key], object if new.dtype == object else None), new):
                raise ValueError(
                    f"{name!r} does not lie along {' or '.join(map(repr, self._starts))}, and differs from the stored"
                    " one; make it equal, or drop it from the dataset"
                )

    def _write(self, name: str) -> None:
        target = self._targets[name]
        tensor = target.tensor
        shape = [self._variables[name].shape[axis] for axis in target.match.order]
        origin = [self._starts.get(dim, 0) for dim in target.dims]
        if self._append_dim is not None:
            tensor.resize([start + size for start, size in zip(origin, shape, strict=True)])
        # Blocks end where chunks do, so that each chunk is stored once.
        steps = blocks_for(tensor, _BLOCK_BYTES)
        leads = [start % step for start, step in zip(origin, steps, strict=True)]
        padded = [lead + size if size else 0 for lead, size in zip(leads, shape, strict=True)]
        for box in block_keys(padded, steps):
            key = tuple(slice(max(at.start - lead, 0), at.stop - lead) for at, lead in zip(box, leads, strict=True))
            place = tuple(slice(at.start + start, at.stop + start) for at, start in zip(key, origin, strict=True))
            tensor[place] = self._encoded(name, key)
