"""Tensors as a PyTorch dataset."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ._cells import is_string_type
from ._ragged import RaggedTensor
from ._store import Snapshot, Store, Transaction
from ._tensor import Tensor, changes_in_place
from ._torch_arrays import to_torch
from ._values import as_text


class Dataset(torch.utils.data.Dataset):  # type: ignore[misc]
    """The rows of several tensors, all as of one snapshot, so that writers can go on meanwhile.

    A sample has one row of each tensor: as a tuple, as a dict if `names` maps keys to names, or just the row if it is a
    single str. Text and bytes come as such, and dates as their counts. `transform` is applied to each sample.

    A DataLoader fetches a whole minibatch with one gather per tensor, or sample by sample if a subclass has a
    `__getitem__` of its own. `dataset[indices]` gives a batch directly: stacked, but with lists for cells of varying
    length, or with a transform as a list of samples.

    A constant mapped tensor's checksum is verified at the start. Any other mapped one keeps its length, and is read as
    it is found.
    """

    def __init__(
        self,
        source: Store | Snapshot | Transaction,
        names: str | Sequence[str] | Mapping[Any, str],
        transform: Callable[[Any], Any] | None = None,
    ) -> None:
        if not isinstance(source, Store | Snapshot | Transaction):
            raise TypeError(f"a Dataset takes an open store or a snapshot, and then names; not {type(source).__name__}")
        if isinstance(names, set | frozenset):
            raise TypeError("a set has no order; give the names as a list or a dict")
        if transform is not None and not callable(transform):
            raise TypeError(f"transform is a function, not {transform!r}; give several names as one list")
        snapshot = source.snapshot() if isinstance(source, Store) else source
        self.transform = transform
        self._single = isinstance(names, str)
        self._keys = list(names) if isinstance(names, Mapping) else None
        listed = [names] if isinstance(names, str) else list(names.values() if isinstance(names, Mapping) else names)
        infos = [snapshot._native.info(as_text(name, "a tensor's name")) for name in listed]
        self._tensors = [(source if changes_in_place(info) else snapshot)[info.name] for info in infos]
        self._has_live = any(map(changes_in_place, infos))
        lengths = {info.name: info.shape[0] if info.shape else None for info in infos}
        if len(set(lengths.values())) != 1 or None in lengths.values():
            raise ValueError(f"a dataset needs tensors of one length, and these have {lengths}")
        self._length = infos[0].shape[0]
        for tensor in self._tensors:
            tensor._native.verify_checksum()

    def __len__(self) -> int:
        return self._length

    def _gather(self, index: Any) -> list[Any]:
        if self._has_live:
            index = _within(index, self._length)
        return [_read(tensor, index) for tensor in self._tensors]

    def _joined(self, parts: Sequence[Any]) -> Any:
        return (
            parts[0]
            if self._single
            else tuple(parts)
            if self._keys is None
            else dict(zip(self._keys, parts, strict=True))
        )

    def _samples(self, indices: Any) -> list[Any]:
        samples = map(self._joined, zip(*self._gather(indices), strict=True))
        return list(samples if self.transform is None else map(self.transform, samples))

    def __getitem__(self, index: Any) -> Any:
        if self.transform is None:
            return self._joined(self._gather(index))
        if isinstance(index, slice) or np.ndim(index) > 0:
            return self._samples(index)
        return self.transform(self._joined(self._gather(index)))

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        if type(self).__getitem__ is not Dataset.__getitem__:
            return [self[index] for index in indices]
        return self._samples(list(indices))


def _within(index: Any, length: int) -> Any:
    """The same rows of a tensor that may have grown since it had that length."""
    if isinstance(index, slice):
        return np.arange(*index.indices(length))
    positions = np.asarray(index)
    if positions.dtype == bool and positions.shape == (length,):
        return np.flatnonzero(positions)
    if ((positions < -length) | (positions >= length)).any():
        raise IndexError(f"the dataset has {length} samples, and no index {index}")
    return np.where(positions < 0, positions + length, positions) if positions.size else []


def _read(tensor: Tensor, index: Any) -> Any:
    if not isinstance(tensor, RaggedTensor):
        return to_torch(tensor[index, ...])
    cells = tensor[index]
    if is_string_type(tensor._dtype):
        return cells.tolist() if isinstance(cells, np.ndarray) else cells
    return _rows_to_torch(cells)


def _rows_to_torch(rows: Any) -> Any:
    if rows is None:
        return None
    return to_torch(rows) if isinstance(rows, np.ndarray) else [_rows_to_torch(row) for row in rows]
