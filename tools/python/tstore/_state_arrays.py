"""Storing a checkpoint's arrays, and writing only those that the store does not have already."""

import collections
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from . import _core
from ._errors import NotFoundError, UnsupportedError
from ._state_layout import Flattened
from ._store import Transaction
from ._torch_arrays import to_numpy

# A file costs a flush of its own, so smaller arrays are each one plain chunk, and share a segment.
_LEAST_MAPPED_BYTES = 1 << 20
# Only files can be shared, which is worth one from this size on.
_LEAST_SHARED_BYTES = 64 << 10
_SAMPLED_ELEMENTS = 32
# Arrays that agree on the sample seldom differ, and each comparison may take a whole pass.
_MOST_CANDIDATES = 2


def store_arrays(
    transaction: Transaction, prefix: str, state: Flattened, existing: set[str], earlier: dict[str, _core.Tensor]
) -> None:
    """`existing` are the names that may be taken, and `earlier` has tensors of another checkpoint by their names."""
    editor = transaction._native
    marks = {name: _fingerprint(array) for name, array in state.arrays.items() if array.nbytes >= _LEAST_SHARED_BYTES}
    repeated = {mark for mark, count in collections.Counter(marks.values()).items() if count > 1}
    stored: dict[object, list[_core.Tensor]] = collections.defaultdict(list)
    for name, source in state.arrays.items():
        array = to_numpy(source) if isinstance(source, torch.Tensor) else source
        if array.dtype.kind in "USMm":
            transaction.create(prefix + name, data=array, constant=True, overwrite=True)
            continue
        mark = marks.get(name)
        tensor = _unchanged(editor, prefix + name, array) if name in existing else None
        if tensor is None and mark is not None:
            candidates = [*stored[mark][-_MOST_CANDIDATES:], *([earlier[name]] if name in earlier else [])]
            if twin := next((other for other in candidates if other.mapped() and other.equals(array)), None):
                tensor = editor.copy(twin, prefix + name, constant=True, overwrite=True)
        if tensor is None:
            is_mapped = array.nbytes >= _LEAST_MAPPED_BYTES or mark in repeated
            tensor = _created(editor, prefix + name, array, is_mapped)
        if mark in repeated:
            stored[mark].append(tensor)


def _fingerprint(array: NDArray[Any] | torch.Tensor) -> object:
    """Equal for equal arrays."""
    if isinstance(array, torch.Tensor) and array.is_cpu:
        array = to_numpy(array)
    size = array.numel() if isinstance(array, torch.Tensor) else array.size
    sample = array[np.unravel_index(np.arange(_SAMPLED_ELEMENTS) * (size - 1) // (_SAMPLED_ELEMENTS - 1), array.shape)]
    sample = to_numpy(sample) if isinstance(sample, torch.Tensor) else sample
    return tuple(array.shape), sample.dtype, sample.tobytes()


def _unchanged(editor: _core.Editor, name: str, array: NDArray[Any]) -> _core.Tensor | None:
    try:
        tensor = editor.tensor(name)
        return tensor if tensor.equals(array) and tensor.info().constant else None
    except (NotFoundError, UnsupportedError):  # The second for a mapped tensor that can change.
        return None


def _created(editor: _core.Editor, name: str, array: NDArray[Any], is_mapped: bool) -> _core.Tensor:
    if not is_mapped:
        chunks = array.shape if array.size else None
        return editor.create(name, data=array, chunks=chunks, codec="noop", constant=True, overwrite=True)
    tensor = editor.create(name, data=array, storage="mapped", constant=True, overwrite=True)
    tensor.freeze()  # Its checksum is taken while it is in the cache, and its twins can then share its file.
    return tensor
