"""The engine that opens a store, or its groups, in xarray."""

from __future__ import annotations

import os
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from ._errors import NotFoundError, UnsupportedError
from ._foreign import is_dask_array, unlabelled
from ._groups import UNLIMITED_DIMS, all_folders, folder_of_group, folders_above, marked_folders
from ._json import plain
from ._store import Store, open
from ._tensor import Tensor
from ._values import PathLike
from ._xarray_variables import UNNAMED, dims_of, to_variables

# Where an _OpenedDataset's encoding has what tells its elements from those of any other.
_VERSION = "_tstore_version"


class _OpenedDataset(xr.Dataset):  # type: ignore[misc]
    """A Dataset on its way out of `xarray.open_dataset`, which ends by calling `set_close`.

    xarray names Dask's tasks after the path and its time of change, so Dask would take the values of two openings for
    the same where a mapped tensor was written in between, or a commit fell into the first.
    """

    __slots__ = ()

    def set_close(self, close: Callable[[], None] | None) -> None:
        self.__class__ = xr.Dataset
        self.set_close(close)
        version = self.encoding.pop(_VERSION, None)
        for variable in self.variables.values():
            if is_dask_array(unlabelled(variable)):
                from dask.graph_manipulation import clone

                variable.data = clone(variable.data, seed=version)


class _TreeVariable(xr.Variable):  # type: ignore[misc]
    """Does the same for `xarray.open_datatree`, which keeps no Dataset of ours."""

    __slots__ = ()

    def chunk(self, *arguments: Any, **options: Any) -> xr.Variable:
        naming = options.get("from_array_kwargs") or {}
        if isinstance(naming.get("name"), str):
            from dask.base import tokenize

            options["from_array_kwargs"] = {**naming, "name": f"{naming['name']}-{tokenize(self._data)}"}
        return self.to_base_variable().chunk(*arguments, **options)


class _Opening:
    """What lies under `prefix` in one generation. Names are relative to it."""

    def __init__(
        self,
        source: Store | PathLike,
        *,
        prefix: str = "",
        tag: str | None = None,
        drop_variables: str | Iterable[str] | None = None,
        **decoders: Any,
    ) -> None:
        self._store = source if isinstance(source, Store) else open(source)
        self._snapshot = self._store.snapshot(tag)
        self._prefix = prefix
        self._tag = tag
        self._decoders = decoders
        self._dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
        self._version = str(self._snapshot._identity())
        self._names = [name.removeprefix(prefix) for name in self._snapshot.keys(prefix)]
        self._keys = [key.removeprefix(prefix) for key in self._snapshot.attrs if key.startswith(prefix)]
        if prefix and not self._names and not self._keys:
            raise NotFoundError(f"nothing in the store has a name that starts with {prefix!r}")
        self._groups: dict[str, tuple[list[str], list[str]]] = {
            folder: ([], []) for folder in sorted(all_folders(self._names, self._keys))
        }
        for name in self._names:
            self._groups[folders_above(name)[-1]][0].append(name)
        for key in self._keys:
            self._groups[max(self._groups.keys() & folders_above(key), key=len)][1].append(key)

    def folders_from(self, group: str | None) -> list[str]:
        """The group's own, and then those below it."""
        top = folder_of_group(group)
        if top not in self._groups:
            raise NotFoundError(f"there is no group {group!r}")
        return [folder for folder in self._groups if folder.startswith(top)]

    def group(self, folder: str) -> xr.Dataset:
        names, keys = self._groups[folder]
        return self._dataset(folder, self._tensors(folder, names), keys)

    def flat(self) -> xr.Dataset:
        """Names with slashes too, except in groups, and in folders whose dimensions clash with others."""
        apart = marked_folders(self._keys)
        tensors = self._tensors("", [name for name in self._names if apart.isdisjoint(folders_above(name))])
        apart |= _clashing_folders(tensors)
        tensors = {name: tensor for name, tensor in tensors.items() if apart.isdisjoint(folders_above(name))}
        return self._dataset("", tensors, [key for key in self._keys if apart.isdisjoint(folders_above(key))])

    def _tensors(self, folder: str, names: list[str]) -> dict[str, Tensor]:
        tensors = {}
        for name in names:
            if name.removeprefix(folder) in self._dropped:
                continue
            try:
                tensor = self._snapshot[self._prefix + name]
            except UnsupportedError:
                if self._tag is not None:
                    raise
                tensor = self._store[self._prefix + name]  # Mapped and not constant, so it can only be read live.
                self._version = uuid.uuid4().hex
            if None in tensor.shape:
                warnings.warn(
                    f"left out {name!r}: xarray has no ragged rows; drop_variables silences this", stacklevel=2
                )
            else:
                tensors[name.removeprefix(folder)] = tensor
        return tensors

    def _dataset(self, folder: str, tensors: dict[str, Tensor], keys: list[str]) -> xr.Dataset:
        attrs = {key.removeprefix(folder): plain(self._snapshot.attrs[self._prefix + key]) for key in keys}
        unlimited = attrs.pop(UNLIMITED_DIMS, [])
        variables = to_variables(tensors, self._decoders.get("concat_characters", True))
        variables, attrs, coordinates = xr.conventions.decode_cf_variables(
            variables, attrs, **{**self._decoders, "concat_characters": False}
        )
        named: dict[Any, xr.Variable] = {None if name == UNNAMED else name: item for name, item in variables.items()}
        others = {name: item for name, item in named.items() if name in coordinates or item.dims == (name,)}
        data = {name: item for name, item in named.items() if name not in others}
        dataset = _OpenedDataset(data, xr.Coordinates(others, indexes={}) if _XARRAY_MAKES_INDEXES else others, attrs)
        dataset.encoding[_VERSION] = (self._version, folder)
        if unlimited:
            dataset.encoding["unlimited_dims"] = set(unlimited)
        return dataset


# Since it has this keyword, xarray makes the indexes itself, unless the user wants none.
_XARRAY_MAKES_INDEXES = "create_default_indexes" in (xr.open_dataset.__kwdefaults__ or {})


def _clashing_folders(tensors: Mapping[str, Tensor]) -> set[str]:
    folders: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for name, tensor in tensors.items():
        for dim, size in zip(dims_of(tensor, name), tensor.shape, strict=True):
            folders[dim][size].add(folders_above(name)[-1])
    disputed = (users for by_size in folders.values() if len(by_size) > 1 for users in by_size.values())
    return {folder for users in disputed if "" not in users for folder in users}


class Backend(xr.backends.BackendEntrypoint):  # type: ignore[misc]
    """Opens the tensors whose names start with `prefix`, or one `group` of them, lazily, as of now or of `tag`.

    That generation stays readable, also after `close()`, until its last lazy variable is dropped.
    """

    description = "Open a tstore store"
    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        is_path = isinstance(filename_or_obj, str | os.PathLike)
        return isinstance(filename_or_obj, Store) or (is_path and Path(filename_or_obj).suffix == ".tstore")

    def open_dataset(
        self,
        filename_or_obj: Store | PathLike,
        *,
        drop_variables: str | Iterable[str] | None = None,
        group: str | None = None,
        prefix: str = "",
        tag: str | None = None,
        mask_and_scale: bool | Mapping[str, bool] = True,
        decode_times: Any = True,
        concat_characters: bool | Mapping[str, bool] = True,
        decode_coords: bool | str = True,
        use_cftime: bool | Mapping[str, bool] | None = None,
        decode_timedelta: Any = None,
    ) -> xr.Dataset:
        opening = _Opening(
            filename_or_obj,
            prefix=prefix,
            tag=tag,
            drop_variables=drop_variables,
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            concat_characters=concat_characters,
            decode_coords=decode_coords,
            use_cftime=use_cftime,
            decode_timedelta=decode_timedelta,
        )
        return opening.flat() if group is None else opening.group(opening.folders_from(group)[0])

    def open_groups_as_dict(
        self, filename_or_obj: Store | PathLike, *, group: str | None = None, **options: Any
    ) -> dict[str, xr.Dataset]:
        """As in xarray's own engines, the paths are absolute, or relative to `group` if that is given."""
        opening = _Opening(filename_or_obj, **options)
        folders = opening.folders_from(group)
        paths = (folder.removeprefix(folders[0]).removesuffix("/") for folder in folders)
        return {
            (path or "." if group else f"/{path}"): opening.group(folder)
            for path, folder in zip(paths, folders, strict=True)
        }

    def open_datatree(self, filename_or_obj: Store | PathLike, **options: Any) -> xr.DataTree:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        for dataset in groups.values():
            dataset.set_close(None)
            for variable in dataset.variables.values():
                if type(variable) is xr.Variable:
                    variable.__class__ = _TreeVariable
        return xr.DataTree.from_dict(groups)
