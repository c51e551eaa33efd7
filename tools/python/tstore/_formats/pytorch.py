"""What `torch.save` writes. Only PyTorch's restricted loader reads it, so no code in a file is ever run."""

import functools
import pickle
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._errors import UnsupportedError
from .._torch_arrays import to_numpy
from .source import Array, Key, Source, read_box

# Before it, a crafted file could get past the restricted loader.
_SAFE_VERSION = "2.10"
_MAX_VALUES = 10_000_000
_MAX_DEPTH = 100


class _NumpyType:
    """Stands in for NumPy's dtype, which would trust the state that a pickle gives it."""

    def __init__(self, code: str, *flags: object) -> None:
        self.dtype = np.dtype(code)

    def __setstate__(self, state: Sequence[Any]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _NumpyArray:
    """Stands in for an ndarray or a scalar, likewise. Without `array`, it holds something other than plain values."""

    def __init__(self, kind: object = None, content: object = None, *rest: object) -> None:
        self.array: Any = None
        if isinstance(kind, _NumpyType):
            self.__setstate__((1, (), kind, False, content))

    def __setstate__(self, state: Sequence[Any]) -> None:
        _, shape, kind, is_fortran, content = state
        if kind.dtype.kind in "biufcSU":
            self.array = np.frombuffer(content, kind.dtype).reshape(shape, order="F" if is_fortran else "C")


_STAND_INS = [
    (_NumpyType, "numpy.dtype"),
    (_NumpyArray, "numpy.ndarray"),
    *(
        (_NumpyArray, f"numpy.{core}.multiarray.{name}")
        for core in ("core", "_core")
        for name in ("_reconstruct", "scalar")
    ),
]


def _load(path: Path) -> Any:
    if torch.__version__ < _SAFE_VERSION:
        raise UnsupportedError(
            f"PyTorch {torch.__version__} is not safe on files from others: pip install 'torch>={_SAFE_VERSION}'"
        )
    is_zip = zipfile.is_zipfile(path)
    if is_zip:
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                raise UnsupportedError("it is a TorchScript program; save its state_dict() instead")
    try:
        with torch.serialization.safe_globals(_STAND_INS):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip)
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL (\S+)", str(error)) or re.search(r"WeightsUnpickler error:\s*(.*)", str(error))
        cause = f"it has more than tensors and plain values ({named[1]})" if named else "PyTorch cannot load it safely"
        raise UnsupportedError(
            f"{cause}, and tstore never runs a pickle; if you trust it, load it yourself and save its tensors again"
        ) from None


def _read_tensor(tensor: torch.Tensor, key: Key) -> Any:
    if tensor.is_sparse:
        rows = tensor.narrow_copy(0, key[0].start, key[0].stop - key[0].start)
        return to_numpy(rows.to_dense()[(slice(None), *key[1:])])
    return to_numpy(tensor[key])


def _describe(name: str, value: Any) -> Array:
    if isinstance(value, _NumpyArray):
        if value.array is None:
            return Array(name, skip_reason="it is a NumPy array of objects, records or times")
        return Array(name, value.array.dtype, value.array.shape, functools.partial(read_box, value.array))
    if value.is_meta or value.is_nested or value.is_quantized:
        return Array(name, skip_reason="it has no values" if value.is_meta else "it is quantized or nested")
    tensor = value.detach() if value.layout == torch.strided else value.detach().to_sparse_coo()
    try:
        dtype = to_numpy(torch.empty(0, dtype=tensor.dtype)).dtype
    except TypeError:
        return Array(name, skip_reason=f"it holds a type that tstore lacks ({tensor.dtype})")
    return Array(name, dtype, tuple(tensor.shape), functools.partial(_read_tensor, tensor))


class _Walk:
    """Tensors are named by their keys, joined by slashes. All else becomes attributes under such names."""

    def __init__(self) -> None:
        self.source = Source()
        self._steps = 0

    def visit(self, name: str, value: Any, depth: int = 0) -> bool:
        """Returns whether it holds any array. Otherwise it is left to the caller."""
        self._steps += 1
        if depth > _MAX_DEPTH or self._steps > _MAX_VALUES:
            raise UnsupportedError(f"it is nested more than {_MAX_DEPTH} deep, or has over {_MAX_VALUES} values")
        if isinstance(value, torch.Tensor | _NumpyArray):
            self.source.arrays.append(_describe(name, value))
            self.source.arrays[-1].follows_stem = depth == 0
            return True
        if isinstance(value, bytes) or (
            isinstance(value, list | tuple) and value and all(isinstance(item, bytes) for item in value)
        ):
            blobs = np.array(value, object)
            self.source.arrays.append(
                Array(name, blobs.dtype, blobs.shape, functools.partial(read_box, blobs), follows_stem=depth == 0)
            )
            return True
        if not isinstance(value, Mapping | list | tuple):
            return False
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        named = [(f"{name}/{key}" if depth else str(key), item) for key, item in items]
        others = [(key, item) for key, item in named if not self.visit(key, item, depth + 1)]
        if len(others) < len(named):
            for key, item in others:
                self.source.set_attr(self.source.attrs, key, item)
        return len(others) < len(named)


def open_file(format: str, path: Path, only: Sequence[str]) -> Source:
    walk = _Walk()
    walk.visit("", _load(path))
    return walk.source
