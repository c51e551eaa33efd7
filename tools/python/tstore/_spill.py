"""A mapping that keeps its arrays within a bound on memory, by moving the oldest to a temporary file."""

from collections import OrderedDict, defaultdict
from collections.abc import Container, Hashable, Iterator, MutableMapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

_SMALLEST_SPILLED_BYTES = 1 << 12


@dataclass(frozen=True)
class _Spilled:
    offset: int
    nbytes: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class SpillingDict(MutableMapping[Hashable, Any]):
    """For one thread. It holds `max_bytes` of arrays, but always the newest `min_arrays`.

    Arrays whose `id` is in `held_elsewhere` do not count, since letting go of them would free nothing.
    """

    def __init__(self, file: IO[bytes], max_bytes: int, min_arrays: int, held_elsewhere: Container[int]) -> None:
        self._file = file
        self._max_bytes = max_bytes
        self._min_arrays = min_arrays
        self._held_elsewhere = held_elsewhere
        self._values: dict[Hashable, Any] = {}
        self._resident: OrderedDict[Hashable, int] = OrderedDict()
        self._resident_bytes = 0
        self._free_offsets: defaultdict[int, list[int]] = defaultdict(list)  # By size; blocks come in few sizes.
        self._file_bytes = 0

    def __getitem__(self, key: Hashable) -> Any:
        value = self._values[key]
        if not isinstance(value, _Spilled):
            return value
        self._file.seek(value.offset)
        return np.frombuffer(bytearray(self._file.read(value.nbytes)), value.dtype).reshape(value.shape)

    def __setitem__(self, key: Hashable, value: Any) -> None:
        if key in self._values:
            del self[key]
        self._values[key] = value
        is_numbers = type(value) is np.ndarray and not value.dtype.hasobject
        if is_numbers and value.nbytes >= _SMALLEST_SPILLED_BYTES and id(value) not in self._held_elsewhere:
            self._resident[key] = value.nbytes
            self._resident_bytes += value.nbytes
        while self._resident_bytes > self._max_bytes and len(self._resident) > self._min_arrays:
            self._spill_oldest()

    def __delitem__(self, key: Hashable) -> None:
        value = self._values.pop(key)
        self._resident_bytes -= self._resident.pop(key, 0)
        if isinstance(value, _Spilled):
            self._free_offsets[value.nbytes].append(value.offset)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def _spill_oldest(self) -> None:
        key, nbytes = self._resident.popitem(last=False)
        self._resident_bytes -= nbytes
        free = self._free_offsets[nbytes]
        offset = free.pop() if free else self._file_bytes
        self._file_bytes = max(self._file_bytes, offset + nbytes)
        array = self._values[key]
        self._file.seek(offset)
        self._file.write(array.ravel().view(np.uint8))
        self._values[key] = _Spilled(offset, nbytes, array.shape, array.dtype)
