"""PyTorch's tensors as ndarrays and back, with no copy."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

# NumPy has these only through ml_dtypes, which PyTorch does not know, so they cross as integers of the same size.
_SMALL_FLOATS = {"bfloat16": "int16"} | {
    f"float8_{name}": "uint8" for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
}
_SMALL_FLOAT_NAMES = {getattr(torch, name): name for name in _SMALL_FLOATS}


def to_torch(array: NDArray[Any]) -> torch.Tensor:
    """Dates and durations become their counts."""
    if array.dtype.kind in "Mm":
        return torch.from_numpy(array.view(np.int64))
    if array.dtype.kind in "biuc" or array.dtype.name not in _SMALL_FLOATS:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(_SMALL_FLOATS[array.dtype.name])).view(getattr(torch, array.dtype.name))


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    name = _SMALL_FLOAT_NAMES.get(tensor.dtype)
    if name is not None:
        tensor = tensor.detach().view(getattr(torch, _SMALL_FLOATS[name]))
    array: NDArray[Any] = tensor.numpy(force=True)
    return array if name is None else array.view(name)
