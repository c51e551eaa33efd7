"""MAT files before version 7.3, a variable at a time. Structs and cells give a tensor for each array in them."""

import functools
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from scipy.io import matlab

from .._cells import TEXT
from .source import Array, Key, Source, is_chosen, read_box


def _load(path: Path, variable: str) -> Any:
    """In MATLAB's type, and not the narrower one in which it may be stored."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        try:
            return scipy.io.loadmat(file, variable_names=[variable], mat_dtype=True)[variable]
        except np.exceptions.ComplexWarning:  # SciPy would drop the imaginary parts.
            return scipy.io.loadmat(file, variable_names=[variable])[variable]


def _is_label(cell: Any) -> bool:
    return type(cell) is np.ndarray and cell.dtype.kind == "U" and cell.size <= 1


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """None stands for what is no array."""
    if scipy.sparse.issparse(value):
        yield name, value.tocsr()
    elif isinstance(value, matlab.MatlabOpaque | matlab.MatlabFunction) or not isinstance(value, np.ndarray):
        yield name, None
    elif value.dtype.names:
        for field in value.dtype.names:
            yield from _leaves(f"{name}/{field}", value[field].item() if value.size == 1 else np.asarray(value[field]))
    elif value.dtype != object:
        yield name, value
    elif all(map(_is_label, value.flat)):
        yield name, np.array(["".join(cell) for cell in value.flat], TEXT).reshape(value.shape)
    elif not all(cell is None for cell in value.flat):  # As in a struct with no fields.
        for number, cell in enumerate(value.ravel(order="F"), 1):
            yield from _leaves(f"{name}/{number}", cell)


def open_file(format: str, path: Path, only: Sequence[str]) -> Source:
    @functools.lru_cache(maxsize=1)
    def arrays_of(variable: str) -> dict[str, Any]:
        return dict(_leaves(variable, _load(path, variable)))

    def read(variable: str, name: str, key: Key) -> Any:
        value = arrays_of(variable)[name]
        return value[key].toarray() if scipy.sparse.issparse(value) else read_box(value, key)

    source = Source()
    for variable in _variables(path):
        if not is_chosen(variable, only):
            source.arrays.append(Array(variable, skip_reason="it was not asked for"))
            continue
        for name, value in arrays_of(variable).items():
            if value is None:
                source.arrays.append(
                    Array(name, skip_reason="it is a MATLAB object, such as a string, table or datetime")
                )
            else:
                source.arrays.append(Array(name, value.dtype, value.shape, functools.partial(read, variable, name)))
    return source


def _variables(path: Path) -> list[str]:
    with path.open("rb") as file:
        try:
            names = [name for name, *_ in scipy.io.whosmat(file)]
        except TypeError:  # It cannot list a file that has an object.
            names = list(scipy.io.loadmat(file))
    return [name for name in names if not name.startswith("__")]
