"""TIFF and OME-TIFF: a tensor for each series, and for each smaller level of a pyramid."""

import contextlib
import functools
import logging
import math
import re
import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from .source import Array, Key, Source

# A larger image is decoded into a temporary file.
_MAX_DECODED_BYTES = 64 << 20
_DAMAGE = r"invalid page offset|corrupted (file|tag list)|failed to reshape"
_TAGS = ("ImageDescription", "XResolution", "YResolution", "ResolutionUnit", "DateTime", "ColorMap", "GDAL_NODATA")


def _decode(image: Any) -> NDArray[Any]:
    decoded: NDArray[Any] = image.asarray(out="memmap" if image.nbytes > _MAX_DECODED_BYTES else None)
    return decoded


class _Reader:
    """Keeps the last page or series that it decoded."""

    def __init__(self, file: tifffile.TiffFile) -> None:
        self._file = file
        self._last: tuple[object, NDArray[Any]] | None = None

    def _decoded(self, identity: object, image: Any) -> NDArray[Any]:
        if self._last is None or self._last[0] != identity:
            self._last = None
            self._last = (identity, _decode(image))
        return self._last[1]

    def read(self, series: Any, key: Key) -> NDArray[Any]:
        page_shape = series.keyframe.shape
        stack = series.shape[: len(series.shape) - len(page_shape)]
        if (*stack, *page_shape) != series.shape or math.prod(stack) != len(series) or series.transform is not None:
            return self._decoded(id(series), series)[key]
        numbers = np.asarray(np.arange(len(series)).reshape(stack)[key[: len(stack)]])
        box = np.zeros([item.stop - item.start for item in key], series.dtype)
        for position, number in np.ndenumerate(numbers):
            page = series[int(number)]
            if page is None:
                raise ValueError(f"page {number} of its series {series.name!r} is missing")
            box[position] = self._decoded((id(series), int(number)), page).reshape(page_shape)[key[len(stack) :]]
        return box


def _describe(name: str, series: Any, reader: _Reader, source: Source) -> Array:
    if series.dtype is None:
        return Array(name, skip_reason="it has samples of a type that tstore lacks", follows_stem=True)
    page_shape = series.keyframe.shape
    block = (1,) * (len(series.shape) - len(page_shape)) + page_shape
    array = Array(name, series.dtype, series.shape, functools.partial(reader.read, series), follows_stem=True)
    array.block = block if len(block) == len(series.shape) and 0 not in block else ()
    # The usual axes get OME-Zarr's letters.
    dims = [axis.lower() if axis in "TCZYX" else name for axis, name in zip(series.axes, series.dims, strict=True)]
    array.dims = tuple(dims) if len(set(dims)) == len(series.shape) else ()
    tags = {tag.name: tag.value for tag in series.keyframe.tags if tag.name in _TAGS}
    for key, value in (tags | {"name": series.name, "geotiff": series.keyframe.geotiff_tags}).items():
        if value is not None and not (isinstance(value, str) and not value):
            source.set_attr(array.attrs, f"tiff.{key}", value)
    return array


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    """tifffile only logs that pages are lost, and goes on with the rest."""
    thread, damage = threading.get_ident(), []

    def passes(record: logging.LogRecord) -> bool:
        found = re.search(_DAMAGE, record.getMessage()) if record.thread == thread else None
        if found:
            damage.append(found[0])
        return not found

    tifffile.logger().addFilter(passes)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(passes)
    if damage:
        raise ValueError(f"it is damaged or cut short ({damage[0]})")


def open_file(format: str, path: Path, only: Sequence[str]) -> Source:
    # An OME-TIFF names its other files, and an import opens none but the one that it is given.
    with _refusing_damage():
        file = tifffile.TiffFile(path, _multifile=False)
        source, reader = Source(), _Reader(file)
        weakref.finalize(source, file.close)
        found = file.series
    for number, series in enumerate(found):
        name = f"/{number}" if len(found) > 1 else ""
        for level, image in enumerate(series.levels):
            source.arrays.append(_describe(f"{name}.level{level}" if level else name, image, reader, source))
    return source
