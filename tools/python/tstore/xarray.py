"""`xarray.open_dataset(path, engine="tstore")`, and writing a Dataset."""

from __future__ import annotations

import contextlib
import inspect
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import xarray as xr

from ._errors import ExistsError
from ._groups import folder_of_group
from ._store import Store, open
from ._values import PathLike
from ._xarray_backend import Backend
from ._xarray_create import STORAGE_KEYS, Mode, create
from ._xarray_update import Region, update
from ._xarray_variables import UNNAMED

__all__ = ["Backend", "write_dataset"]

_CREATE_KEYS = inspect.signature(Store.create).parameters.keys() - {"self", "name", "shape", "data", "dims", "attrs"}
_ENCODING_KEYS = STORAGE_KEYS | {
    *("dtype", "_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"),
    *("units", "calendar", "_Encoding", "char_dim_name"),
}


def write_dataset(
    dataset: xr.Dataset,
    store: Store | PathLike,
    *,
    mode: Mode | None = None,
    group: str | None = None,
    prefix: str = "",
    append_dim: Hashable | None = None,
    region: Mapping[Any, slice | Literal["auto"]] | Literal["auto"] | None = None,
    encoding: Mapping[Any, Mapping[str, Any]] | None = None,
    unlimited_dims: str | Iterable[Hashable] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Writes each variable as a tensor named `prefix`, `group/` and its name, in one commit and in bounded memory.

    Times and packed values are encoded by the CF conventions; a value that its encoding cannot hold is a ValueError.
    `encoding` gives, by variable, CF's keys and `chunks`, `codec` and `storage`.
    `unlimited_dims`, by default those in the dataset's encoding, are recorded for NetCDF; any dimension can grow.
    `mode` is that of `to_zarr`. "w-" refuses a place that holds anything, and "w" first deletes all that is there: the
    whole store, without `group` or `prefix`. "a" adds or replaces variables, but changes the size of no dimension.
    `overwrite` replaces variables of the same names; others stay, so they must agree on the size of each dimension.
    `options` go to `Store.create`, but a `dtype` or a lossy codec spares coordinates, their bounds, times and text.
    With `exist_ok`, the variables and attributes that exist stay as they are.

    `append_dim` grows the stored variables along that dimension, or creates them if none exists. `region` replaces a
    part of them: a slice for each dimension, or "auto" to find it by the coordinates. Both keep the stored encoding and
    attributes, and variables that lack those dimensions must equal the stored ones.
    """
    if not isinstance(dataset, xr.Dataset):
        raise TypeError(f"write_dataset takes a Dataset, not a {type(dataset).__name__}; try its to_dataset()")
    if unknown := sorted(options.keys() - _CREATE_KEYS):
        raise TypeError(f"write_dataset has no option {unknown[0]!r}")
    _check_names_differ(dataset.variables)
    _check_names_differ(dataset.dims)
    _check_names_are_text(dataset.variables)
    if None in dataset.variables:
        dataset = dataset.rename_vars({None: UNNAMED})
    variables = {str(name): variable for name, variable in dataset.variables.items()}
    encodings = _checked_encoding(encoding or {}, variables)
    if group is not None and (nested := [name for name in variables if "/" in name]):
        raise ValueError(f"the names {nested} have a slash, which would put them in another group; rename them")
    _check_mode(mode, append_dim is not None, region is not None, bool(overwrite or options.get("exist_ok")))
    if append_dim is not None and append_dim not in dataset.dims:
        raise ValueError(f"the dataset has no dimension {append_dim!r} to append along; try its expand_dims()")
    if region is not None and (encodings or options):
        raise ValueError(f"a region keeps the stored encoding, so it takes no {[*encodings, *options][0]!r} settings")
    parts = {} if region is None else _checked_region(region, dataset)
    unlimited = _checked_unlimited(unlimited_dims, dataset)
    folder = folder_of_group(group)
    prefix += folder

    opened = contextlib.nullcontext(store) if isinstance(store, Store) else open(store, "r+" if parts else "a")
    with opened as target:

        def is_stored() -> bool:
            return any(prefix + name in target for name in variables)

        if region is None and (append_dim is None or not is_stored()):
            try:
                create(
                    target,
                    prefix,
                    dataset,
                    encodings,
                    {**options, "overwrite": overwrite or (mode == "a" and append_dim is None)},
                    mode=mode,
                    is_group=bool(folder),
                    unlimited=unlimited,
                    append_dim=append_dim,
                )
                return
            except (ExistsError, ValueError):
                if append_dim is None or not is_stored():  # Otherwise another appender came first.
                    raise
        update(target, prefix, variables, None if append_dim is None else str(append_dim), parts)


def _check_mode(mode: str | None, appends: bool, has_region: bool, meets_existing: bool) -> None:
    if appends + has_region + meets_existing > 1:
        raise ValueError("append_dim, region, and overwrite or exist_ok exclude each other; give one")
    if mode is not None and meets_existing:
        raise ValueError("mode, and overwrite or exist_ok exclude each other; give one")
    modes = ("a",) if appends else ("a", "r+") if has_region else ("w-", "w", "a")
    if mode is not None and mode not in modes:
        case = "with append_dim" if appends else "with a region" if has_region else "without append_dim or region"
        raise ValueError(f"{case}, the mode is {' or '.join(map(repr, modes))}, and not {mode!r}")


def _check_names_differ(names: Iterable[Hashable]) -> None:
    for name, count in Counter(map(str, names)).items():
        if count > 1:
            raise ValueError(f"{count} of the dataset's names are {name!r} as text; rename them")


def _check_names_are_text(names: Iterable[Hashable]) -> None:
    for name in names:
        if not isinstance(name, str | None):
            raise TypeError(f"a variable's name is a string or None, and {name!r} would come back as text; rename it")
        if name == "":
            raise ValueError("as a variable's name, a string must be length 1 or more, and '' is not; rename it")


def _checked_unlimited(given: str | Iterable[Hashable] | None, dataset: xr.Dataset) -> list[str]:
    dims = dataset.encoding.get("unlimited_dims") or () if given is None else given
    wanted = {dims} if isinstance(dims, str) else set(dims)
    if absent := sorted(map(str, wanted - set(dataset.dims))):
        origin = "dataset.encoding" if given is None else "unlimited_dims-kwarg"
        message = f"Unlimited dimension(s) {absent} declared in {origin!r} are not in the dataset; remove them there"
        if given is not None:
            raise ValueError(message)
        warnings.warn(message, stacklevel=3)  # A selection may have dropped them.
    return [str(dim) for dim in dataset.dims if dim in wanted]


def _checked_encoding(encoding: Mapping[Any, Any], variables: Mapping[str, xr.Variable]) -> dict[str, Any]:
    for name, settings in encoding.items():
        if str(name) not in variables:
            raise KeyError(f"there is an encoding for {name!r}, but no such variable")
        if not isinstance(settings, Mapping):
            raise ValueError(f"the encoding of {name!r} must be castable to a dict, and {settings!r} is not")
        if unknown := sorted(settings.keys() - _ENCODING_KEYS):
            raise ValueError(f"unexpected encoding {unknown} for {name!r}; the keys are {sorted(_ENCODING_KEYS)}")
    return {str(name): settings for name, settings in encoding.items()}


def _checked_region(region: Mapping[Any, Any] | str, dataset: xr.Dataset) -> Region:
    parts = dict.fromkeys(dataset.dims, "auto") if region == "auto" else region
    if not isinstance(parts, Mapping) or not parts:
        raise ValueError(f"a region is 'auto' or a dict, and needs a dimension; this is {region!r}")
    for dim, part in parts.items():
        if dim not in dataset.dims:
            raise ValueError(f"the region names {dim!r}, which is no dimension of the dataset")
        if not isinstance(part, slice) and part != "auto":
            raise ValueError(f"the region of {dim!r} must be a slice or 'auto', not {part!r}")
    return {str(dim): part for dim, part in parts.items()}
