"""An array of any size whose elements are computed when asked for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import tstore

BLOCK_BYTES = 16 << 20


class Noise:
    """No two rows are alike, and it compresses by only a few percent."""

    dtype = np.dtype(np.uint32)

    def __init__(self, rows: int, columns: int) -> None:
        self.shape = (rows, columns)
        self.nbytes = rows * columns * self.dtype.itemsize
        self._factors, self._masks = np.random.default_rng(0).integers(1 << 32, size=(2, columns), dtype=np.uint32) | 1

    def __getitem__(self, key: tuple[slice, slice]) -> NDArray[Any]:
        return self.rows(np.arange(*key[0].indices(self.shape[0])))[:, key[1]]

    def rows(self, numbers: NDArray[Any]) -> NDArray[Any]:
        values = np.multiply.outer((numbers * 0x9E3779B1 + 1).astype(np.uint32), self._factors)
        values ^= self._masks
        return np.asarray(values)

    def blocks(self) -> list[slice]:
        rows, height = self.shape[0], BLOCK_BYTES * self.shape[0] // self.nbytes
        return [slice(start, min(start + height, rows)) for start in range(0, rows, height)]

    def check_rows(self, tensor: tstore.Tensor, key: slice | NDArray[Any]) -> None:
        numbers = np.arange(key.start, key.stop) if isinstance(key, slice) else key
        if not np.array_equal(tensor[key], self.rows(numbers)):
            raise AssertionError(f"the rows {key} are wrong")

    def check_all(self, tensor: tstore.Tensor) -> None:
        for block in self.blocks():
            self.check_rows(tensor, block)
