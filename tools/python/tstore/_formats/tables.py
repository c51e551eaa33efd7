"""Parquet and Arrow, a column at a time. A struct gives a tensor for each field."""

import functools
import itertools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .. import _arrow
from .._cells import BYTES, TEXT
from .source import Array, Key, Source, is_chosen

METADATA_KEY = b"tstore"

_BATCH_BYTES = 8 << 20
_MAX_BATCH_ROWS = 1 << 20
_FIRST_BATCH_ROWS = 64
_DIGITS_OF_FLOAT64 = 15
_PERIOD_UNITS = {"Y-DEC": "Y", "A-DEC": "Y", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}

Batches = Callable[[], Iterator[pa.Array]]


def _overflows_nanoseconds(file: pq.ParquetFile, open_as: Callable[..., pq.ParquetFile]) -> bool:
    """Spark's INT96 times reach further than Arrow's default unit, which would wrap around."""
    leaves = [leaf for leaf, column in enumerate(file.schema) if column.physical_type == "INT96"]
    coarse = open_as(coerce_int96_timestamp_unit="us") if leaves else file
    for leaf, group in itertools.product(leaves, range(file.num_row_groups)):
        for batch in coarse.reader.iter_batches(_MAX_BATCH_ROWS, [group], [leaf], use_threads=False):
            *_, times = _levels(batch.column(0))
            while pa.types.is_struct(_innermost(times.type)[0]):
                *_, times = _levels(_field_of(times, 0))
            if any(abs(bound.as_py() or 0) >= 2**63 // 1000 for bound in pc.min_max(times.cast(pa.int64())).values()):
                return True
    return False


def _in_pieces(array: pa.Array) -> Iterator[pa.Array]:
    """Cuts a dictionary of strings, which may be far larger once it is decoded."""
    if not isinstance(array, pa.DictionaryArray) or not (
        _arrow.is_text(array.type.value_type) or _arrow.is_bytes(array.type.value_type)
    ):
        yield array
        return
    sizes = pc.binary_length(array.dictionary.cast(pa.large_binary())).take(array.indices).fill_null(0).to_numpy()
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _BATCH_BYTES)) + 1
    yield from (array[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(array)]))


class _Parquet:
    def __init__(self, path: Path) -> None:
        open_as = functools.partial(
            pq.ParquetFile, path, pre_buffer=False, buffer_size=1 << 20, page_checksum_verification=True
        )
        self._file = open_as()
        if _overflows_nanoseconds(self._file, open_as):
            self._file = open_as(coerce_int96_timestamp_unit="us")
        self.schema = self._file.schema_arrow
        strings = [field.name for field in self.schema if _arrow.is_text(field.type) or _arrow.is_bytes(field.type)]
        self._encoded = open_as(metadata=self._file.metadata, read_dictionary=strings)
        self.length = self._file.metadata.num_rows
        self._is_encoded = [pa.types.is_dictionary(kind) for kind in self._encoded.schema_arrow.types]
        self._leaves: dict[str, list[int]] = {}
        for leaf, parts in enumerate(self._file.reader.column_paths):
            self._leaves.setdefault(parts[0], []).append(leaf)

    def _chunks(self, column: int, group: int) -> list[Any]:
        metadata = self._file.metadata.row_group(group)
        return [metadata.column(leaf) for leaf in self._leaves[self.schema.names[column]]]

    def has_no_nulls(self, column: int) -> bool:
        chunks = (chunk for group in range(self._file.num_row_groups) for chunk in self._chunks(column, group))
        return all(c.is_stats_set and c.statistics.has_null_count and c.statistics.null_count == 0 for c in chunks)

    def batches(self, column: int) -> Iterator[pa.Array]:
        name = self.schema.names[column]
        among_namesakes = self.schema.get_all_field_indices(name).index(column)

        def read(group: int, rows: int, file: pq.ParquetFile = self._file) -> Iterator[pa.Array]:
            for batch in file.reader.iter_batches(rows, [group], self._leaves[name], use_threads=False):
                yield from _in_pieces(batch.column(among_namesakes))

        for group in range(self._file.num_row_groups):
            if rows := self._file.metadata.row_group(group).num_rows:
                row_bytes = sum(chunk.total_uncompressed_size for chunk in self._chunks(column, group)) // rows
                # A dictionary hides the size of its values.
                if self._is_encoded[column] and rows * row_bytes < _BATCH_BYTES:
                    yield from read(group, _MAX_BATCH_ROWS, self._encoded)
                    continue
                if not pa.types.is_primitive(self.schema.types[column]):
                    first = next(read(group, 1 if row_bytes > _BATCH_BYTES // _FIRST_BATCH_ROWS else _FIRST_BATCH_ROWS))
                    row_bytes = max(row_bytes, _arrow.plain(first).nbytes // len(first))
                yield from read(group, min(_BATCH_BYTES // (row_bytes + 8) + 1, _MAX_BATCH_ROWS))


class _Ipc:
    def __init__(self, path: Path) -> None:
        self._path = str(path)
        with path.open("rb") as file:
            self._is_stream = file.read(6) != b"ARROW1"
        self.schema = self._open([]).schema
        self.length = sum(map(len, self.batches(0))) if self.schema else 0

    def _open(self, columns: list[int]) -> Any:
        options = pa.ipc.IpcReadOptions(included_fields=columns, use_threads=False)
        if self._is_stream:  # Only in a mapping can it pass over the other columns.
            return pa.ipc.open_stream(pa.memory_map(self._path), options=options)
        return pa.ipc.open_file(pa.OSFile(self._path), options=options)

    def has_no_nulls(self, column: int) -> bool:
        return False

    def batches(self, column: int) -> Iterator[pa.Array]:
        reader = self._open([column])
        for batch in reader if self._is_stream else map(reader.get_batch, range(reader.num_record_batches)):
            array = batch.column(0)
            array.validate(full=not _arrow.is_text(array.type))  # The store checks text, and names the row.
            yield from _in_pieces(array)


class _Cursor:
    """Cuts batches into the rows that are asked for."""

    def __init__(self, batches: Batches) -> None:
        self._open = batches
        self._batches: Iterator[pa.Array] | None = None
        self._batch: Any = ()
        self._start = 0

    def rows(self, wanted: slice, length: int) -> Iterator[pa.Array]:
        if self._batches is None or wanted.start < self._start:
            self._batches, self._batch, self._start = self._open(), (), 0
        position = wanted.start
        while position < wanted.stop:
            while position >= self._start + len(self._batch):
                self._start += len(self._batch)
                self._batch = next(self._batches or iter(()), None)
                if self._batch is None:
                    raise ValueError(f"it has {self._start} rows, and its metadata says {length}")
            part = self._batch.slice(position - self._start, wanted.stop - position)
            position += len(part)
            if position == length:  # Other columns need the memory.
                self._batches, self._batch = None, ()
            yield part


def _field_of(array: pa.Array, index: int) -> pa.Array:
    """Of a struct, or of each in a list."""
    array = _arrow.plain(array)
    if pa.types.is_struct(array.type):
        return array.flatten()[index]
    mask = array.is_null() if array.null_count else None
    if pa.types.is_fixed_size_list(array.type):
        return pa.FixedSizeListArray.from_arrays(
            _field_of(_arrow.fixed_values(array), index), array.type.list_size, mask=mask
        )
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    offsets, _ = _arrow.list_offsets(array)
    return pa.LargeListArray.from_arrays(offsets, _field_of(array.flatten(), index), mask=mask)


def _innermost(kind: pa.DataType) -> tuple[pa.DataType, list[int | None]]:
    """The type within all lists, and the lengths of those."""
    kind = _arrow.plain_type(kind)
    if pa.types.is_map(kind):
        return pa.struct([kind.key_field, kind.item_field]), [None]
    if not _arrow.is_list(kind) and not pa.types.is_fixed_size_list(kind):
        return kind, []
    inner, extents = _innermost(kind.value_type)
    return inner, [getattr(kind, "list_size", None), *extents]


def _levels(array: pa.Array) -> Iterator[pa.Array]:
    """The array, the contents of its lists, and so on."""
    array = _arrow.plain(array)
    yield array
    if pa.types.is_fixed_size_list(array.type):
        yield from _levels(_arrow.fixed_values(array))
    elif _arrow.is_list(array.type):
        yield from _levels(array.flatten())


class _Column:
    def __init__(self, name: str, kind: pa.DataType, batches: Batches, length: int) -> None:
        self._leaf, extents = _innermost(kind)
        self._batches = batches
        self._cursor = _Cursor(batches)
        self._shape: list[Any] = [length, *extents]
        self._is_string = _arrow.is_text(self._leaf) or _arrow.is_bytes(self._leaf) or self._is_long_decimal()
        self.array = Array(name, read=self._read, sequential=True)

    def _is_long_decimal(self) -> bool:
        return pa.types.is_decimal(self._leaf) and bool(self._leaf.precision > _DIGITS_OF_FLOAT64)

    def describe(self, has_no_nulls: bool) -> Array:
        leaf, array = self._leaf, self.array
        if self._shape.count(None) > (0 if self._is_string else 1):
            self._fix_even_lists()
        if self._shape.count(None) > (0 if self._is_string else 1):
            array.skip_reason = (
                f"it holds lists of {'text or bytes' if self._is_string else 'lists'} that vary in length"
            )
        elif self._is_string:
            array.dtype = BYTES if _arrow.is_bytes(leaf) else TEXT
        elif pa.types.is_decimal(leaf) or pa.types.is_null(leaf):
            array.dtype = np.dtype(np.float64)
        elif not pa.types.is_primitive(leaf) or pa.types.is_interval(leaf):
            array.skip_reason = f"it holds {leaf}, which tstore lacks"
        else:
            array.dtype = _arrow.elements(pa.array([], leaf)).dtype
            if array.dtype.kind in "biu" and not has_no_nulls:
                self._make_room_for_nulls()
        if getattr(leaf, "tz", None):
            array.attrs["timezone"] = json.dumps(leaf.tz)
        array.shape = tuple(self._shape)
        return array

    def _fix_even_lists(self) -> None:
        """Lists that all have one length, such as the boxes in a list of boxes, are an axis."""
        lengths: list[set[Any]] = [set() for _ in self._shape[1:]]
        for batch in self._batches():
            for seen, level in zip(lengths, _levels(batch), strict=False):
                if len(seen) < 2:
                    seen.update(pc.unique(pc.list_value_length(level)).to_pylist())
        for axis in reversed(range(1, len(self._shape))):
            even = lengths[axis - 1] - {None, 0}
            if (
                self._shape[axis] is None
                and len(even) == len(lengths[axis - 1]) == 1
                and self._shape.count(None) > (0 if self._is_string else 1)
            ):
                self._shape[axis] = even.pop()

    def _make_room_for_nulls(self) -> None:
        has_nulls, fits = False, True
        for batch in self._batches():
            *_, values = _levels(batch)
            has_nulls = has_nulls or values.null_count > 0
            fits = fits and _arrow.fits_float64(values)
        if has_nulls and not fits:
            self.array.skip_reason = "it has nulls, which only floats can mark, and integers that float64 would round"
        elif has_nulls:
            self.array.dtype = np.dtype(np.float32 if self._leaf.bit_width <= 16 else np.float64)

    def _read(self, key: Key) -> Any:
        parts = self._cursor.rows(key[0], self._shape[0])
        if not self._is_string and None not in self._shape:
            blocks = [
                self._values(part).reshape(len(part), *self._shape[1:])[(slice(None), *key[1:])] for part in parts
            ]
            return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        part = next(parts)
        part = part.slice(0, max(len(part) * _BATCH_BYTES * 4 // max(part.nbytes, 1), 1))
        cells = list(_levels(part))[len(key) - 1]
        whole = (len(part), *self._shape[1 : len(key)])
        shape = (len(part), *(item.stop - item.start for item in key[1:]))
        if shape != whole:
            cells = cells.take(np.arange(len(cells)).reshape(whole)[(slice(None), *key[1:])].ravel())
        if self._is_string:
            return (shape, *_arrow.string_parts(cells.cast(pa.string()) if self._is_long_decimal() else cells)[1:])
        offsets, missing = _arrow.list_offsets(cells)
        return (shape, self._values(cells).reshape(-1, *self._shape[len(key) + 1 :]), offsets, missing)

    def _values(self, array: pa.Array) -> Any:
        *_, values = _levels(array)
        if pa.types.is_decimal(self._leaf):  # By way of text, since Arrow's own cast is not always the nearest.
            values = values.cast(pa.string()).cast(pa.float64())
        return _arrow.elements(values, self.array.dtype).astype(self.array.dtype, copy=False)


def _columns(name: str, kind: pa.DataType, batches: Batches, length: int) -> Iterator[_Column]:
    record, extents = _innermost(kind)
    if not pa.types.is_struct(record):
        yield _Column(name, kind, batches, length)
        return
    for index, field in enumerate(record):

        def of_field(index: int = index) -> Iterator[pa.Array]:
            return (_field_of(batch, index) for batch in batches())

        nested = field.type
        for extent in reversed(extents):
            nested = pa.large_list(nested) if extent is None else pa.list_(nested, extent)
        yield from _columns(f"{name}/{field.name}", nested, of_field, length)


def _take_own_metadata(array: Array, field: pa.Field) -> None:
    own = json.loads((field.metadata or {}).get(METADATA_KEY, b"{}"))
    array.attrs |= {key: json.dumps(value) for key, value in own.get("attrs", {}).items()}
    array.dims = own["dims"] if len(own.get("dims", ())) == len(array.shape) else ()
    if "dtype" in own and array.dtype is not None and array.dtype.kind == np.dtype(own["dtype"]).kind in "Mm":
        array.dtype = np.dtype(own["dtype"])


def _take_extension(array: Array, field: pa.Field) -> None:
    """It is in the field's metadata unless a package has registered it."""
    name, details = ((field.metadata or {}).get(b"ARROW:extension:" + key, b"") for key in (b"name", b"metadata"))
    if isinstance(field.type, pa.ExtensionType):
        name, details = field.type.extension_name.encode(), field.type.__arrow_ext_serialize__()
    unit = _PERIOD_UNITS.get(json.loads(details)["freq"]) if name == b"pandas.period" else None
    if unit and array.dtype == np.int64:
        array.dtype = np.dtype(f"M8[{unit}]")
    elif name:
        array.attrs["arrow.extension"] = json.dumps([text.decode(errors="replace") for text in (name, details)])


def _counted_indexes(schema: pa.Schema, length: int) -> Iterator[Array]:
    """For an index that counts evenly, such as years, pandas writes no column."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("kind") == "range" and index["name"] not in (None, *schema.names):
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == length:
                yield Array(str(index["name"]), np.dtype(np.int64), (length,), functools.partial(_read_range, labels))


def _read_range(labels: range, key: Key) -> Any:
    part = labels[key[0]]
    return np.arange(len(part)) * part.step + part.start


def _read_missing(dtype: np.dtype[Any], key: Key) -> Any:
    return np.full(key[0].stop - key[0].start, None, dtype if dtype.kind in "Mm" else object)


def open_file(
    format: str, path: Path, only: Sequence[str], known_types: Mapping[str, np.dtype[Any]] | None = None
) -> Source:
    table = _Parquet(path) if format == "parquet" else _Ipc(path)
    source = Source()
    taken: set[str] = set()
    for index, field in enumerate(table.schema):
        name = " ".join(field.name.splitlines()).replace("\t", " ") or f"column{index + 1}"
        while name in taken:
            name += f"_{index + 1}"
        taken.add(name)
        if not is_chosen(name, only):
            source.arrays.append(Array(name, skip_reason="it was not asked for"))
            continue
        if pa.types.is_null(field.type) and known_types and name in known_types:
            dtype = known_types[name]
            source.arrays.append(Array(name, dtype, (table.length,), functools.partial(_read_missing, dtype)))
            continue

        def batches(index: int = index) -> Iterator[pa.Array]:
            return table.batches(index)

        for column in _columns(name, field.type, batches, table.length):
            source.arrays.append(column.describe(table.has_no_nulls(index)))
            _take_own_metadata(column.array, field)
            _take_extension(column.array, field)
    source.arrays += _counted_indexes(table.schema, table.length)
    for key, value in (table.schema.metadata or {}).items():
        if key == METADATA_KEY:
            source.attrs |= {name: json.dumps(item) for name, item in json.loads(value).items()}
        elif key != b"pandas":  # That only describes the columns again, and differs from one part to the next.
            source.attrs[key.decode(errors="replace")] = json.dumps(value.decode(errors="replace"))
    return source
