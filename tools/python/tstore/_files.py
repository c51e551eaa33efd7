"""Moving tensors between a store and array files, in bounded memory."""

import contextlib
import io
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from numpy.typing import DTypeLike

from . import _core
from ._catalog import Catalog, Storage
from ._store import Snapshot, Store, Transaction, open
from ._tensor import Tensor
from ._values import PathLike, Progress, ShapeLike, as_chunks, as_dtype, as_path, as_shape


def _check_choice(keyword: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{keyword} must be {' or '.join(map(repr, choices))}, not {value!r}")


def _as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


@contextlib.contextmanager
def _explaining_options() -> Iterator[None]:
    """The library's messages name the options as the command line has them."""
    try:
        yield
    except Exception as error:
        if found := re.search(r" --([a-z]+(?:-[a-z]+)*)", str(error)):
            error.add_note(f"In Python, options are keywords: --{found[1]} is {found[1].replace('-', '_')}=.")
        raise


@_explaining_options()
def import_file(
    store: Store | PathLike,
    path: PathLike | Iterable[PathLike],
    *,
    name: str | None = None,
    prefix: str = "",
    format: str | None = None,
    dtype: DTypeLike | None = None,
    cast: bool = False,
    shape: ShapeLike | None = None,
    storage: Storage = "chunked",
    chunks: ShapeLike | Literal["rows", "blocks"] | None = None,
    codec: str = "zstd",
    constant: bool = False,
    append: bool = False,
    append_dim: str | None = None,
    overwrite: bool = False,
    only: str | Iterable[str] | None = None,
    partial: bool = False,
    strict: bool = False,
    columns: bool = False,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header: bool | None = None,
    skip_lines: int | None = None,
    skip_footer: int | None = None,
    missing: str | Iterable[str] = (),
    empty_rows: Literal["skip", "nan"] | None = None,
    text: str | Iterable[str] = (),
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    encoding: str = "utf-8",
    offset: int = 0,
    byte_order: Literal["little", "big"] | None = None,
    order: Literal["C", "F"] = "C",
    progress: Progress = None,
) -> list[str]:
    """Imports one file or several as one commit, with the options of `tstore import`. Returns the tensors' names.

    `only` chooses arrays, groups or columns. One that cannot be stored raises UnsupportedError, or with `partial` is
    left out with a warning. `strict` makes each warning an error. The keywords from `columns`
    to `encoding` describe CSV; `dtype`, `shape`, `offset`, `byte_order` and `order` describe raw binary,
    which is little-endian unless `byte_order` or `dtype` says otherwise. One extent of its shape may be -1.
    """
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1 and delimiter.isascii()):
        raise ValueError(f"delimiter must be one ASCII character, not {delimiter!r}")
    _check_choice("decimal", decimal, (None, ".", ","))
    _check_choice("empty_rows", empty_rows, (None, "skip", "nan"))
    _check_choice("date_order", date_order, (None, "dmy", "mdy", "ymd"))
    if only is not None and not (only := _as_list(only)):
        raise ValueError("only is empty; leave it out to import everything")
    _check_choice("byte_order", byte_order, (None, "little", "big"))
    _check_choice("order", order, ("C", "F"))
    for keyword, count in (("offset", offset), ("skip_lines", skip_lines), ("skip_footer", skip_footer)):
        if count is not None and count < 0:
            raise ValueError(f"{keyword} cannot be negative, and is {count}")
    stored_dtype = as_dtype(dtype)
    if stored_dtype is not None and stored_dtype.byteorder == ">":
        if byte_order == "little":
            raise ValueError(f"byte_order is 'little', but the dtype {stored_dtype} is big-endian")
        stored_dtype, byte_order = stored_dtype.newbyteorder("="), "big"
    if columns not in (True, False):
        raise TypeError(f"columns says whether each column becomes a tensor; to choose some, give only={columns!r}")
    if isinstance(store, Transaction):
        raise TypeError("an import is a commit of its own, so it takes the store and not a transaction")
    if isinstance(path, Catalog):
        raise TypeError("import_file takes the store first and then a path, which may be another store's")
    is_several = isinstance(path, Iterable) and not isinstance(path, str | bytes | io.IOBase)
    paths = [as_path(one, "a file to import") for one in (path if is_several else [path])]  # type: ignore[union-attr]
    if isinstance(store, Store):
        store._refuse_inside_transaction()
    names, skipped = _core.import_files(
        store._native if isinstance(store, Store) else os.fspath(store),
        paths,
        name=name,
        prefix=prefix,
        format=format,
        dtype=stored_dtype,
        cast=cast,
        shape=None if shape is None else as_shape(shape),
        storage=storage,
        chunks=as_chunks(chunks),
        codec=codec,
        constant=bool(constant),
        append=bool(append),
        append_dim=append_dim,
        overwrite=bool(overwrite),
        strict=bool(strict),
        delimiter=delimiter,
        decimal=decimal,
        header=header,
        skip_lines=skip_lines,
        skip_footer=skip_footer,
        missing=_as_list(missing),
        only=only,
        partial=bool(partial),
        columns=bool(columns),
        text=_as_list(text),
        date_order=date_order,
        empty_rows=empty_rows,
        encoding=encoding,
        offset=offset,
        byte_order=byte_order,
        order=order,
        progress=progress,
    )
    for warning in skipped:
        warnings.warn(warning, stacklevel=3)
    return names


@_explaining_options()
def export_file(
    source: Store | Snapshot | Tensor | PathLike,
    path: PathLike,
    names: str | Iterable[str] | None = None,
    *,
    prefix: str = "",
    slice: Any = None,
    isel: Mapping[str, Any] | None = None,
    dtype: DTypeLike | None = None,
    cast: bool = False,
    format: str | None = None,
    force: bool = False,
    chunks: ShapeLike | Literal["keep"] | None = None,
    shards: ShapeLike | None = None,
    codec: str | None = None,
    zarr_format: Literal[2, 3] | None = None,
    progress: Progress = None,
) -> list[str]:
    """Writes a tensor, the named ones, or all, with the options of `tstore export`. Returns their names.

    `slice` is an index such as `numpy.s_[:10, ::2]`, or the same as text, and `isel` has one for each named axis.
    What the format cannot hold, such as an attribute, is left out with a warning.
    """
    origin = source._source if isinstance(source, Tensor) else source
    if isinstance(origin, str | os.PathLike):
        origin = open(origin)
    if not isinstance(origin, Store | Snapshot):
        raise TypeError(f"only a store, a snapshot or their tensors can be exported, not {type(origin).__name__}")
    if isinstance(source, Tensor):
        if names is not None:
            raise ValueError("names chooses among a store's tensors; leave it out to export one tensor")
        names = source.name
    chosen = None if names is None else _as_list(names)
    if chosen == []:
        raise ValueError("names is empty; leave it out to export every tensor")
    if isinstance(chunks, str):
        _check_choice("chunks", chunks, ("keep",))
    if as_path(path, "an export's file") == "-":
        sys.stdout.flush()
    exported, left_out = origin._native.export_file(
        os.fspath(path),
        names=chosen,
        slice=slice,
        dtype=as_dtype(dtype),
        cast=cast,
        format=format,
        force=bool(force),
        prefix=prefix,
        isel=dict(isel or {}),
        chunks=None if chunks is None or isinstance(chunks, str) else as_shape(chunks),
        keeps_chunks=isinstance(chunks, str),
        shards=None if shards is None else as_shape(shards),
        codec=codec,
        zarr_format=zarr_format,
        progress=progress,
    )
    for warning in left_out:
        warnings.warn(warning, stacklevel=3)
    return exported
