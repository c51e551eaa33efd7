"""The file formats whose libraries are Python's. An import or export calls these, and does all else itself."""

import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .._errors import UnsupportedError
from .source import Source

# The module that reads each format, and the extra that installs its library.
_ADAPTERS = {
    "parquet": ("tables", "arrow"),
    "arrow": ("tables", "arrow"),
    "torch": ("pytorch", "torch"),
    "mat": ("matlab", "matlab"),
    "tiff": ("tiff", "tiff"),
}


def _load(module: str, format: str) -> ModuleType:
    try:
        return importlib.import_module(f".{module}", __name__)
    except ImportError as error:
        extra = _ADAPTERS[format][1]
        raise UnsupportedError(f"the format {format} needs {error.name}: pip install 'tstore-mmap[{extra}]'") from None


def open_source(format: str, path: Path, only: Sequence[str], known_types: Mapping[str, np.dtype[Any]]) -> Source:
    """`known_types` are those of the columns that a table is appended to, unless they hold numbers."""
    adapter = _load(_ADAPTERS[format][0], format)
    source: Source = adapter.open_file(format, path, only, *([known_types] if known_types else []))
    return source


def create_table(format: str, path: Path, columns: Sequence[Any], attrs: dict[str, str]) -> Any:
    return _load("table_writer", format).TableWriter(format, path, columns, attrs)
