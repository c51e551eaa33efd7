"""Writing a dataset's variables as new tensors."""

import importlib.util
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr

from . import _core
from ._cf import bounds_of, encode_variables, in_numpy_type, missing_mark
from ._cf_stored import StoredEncoding, are_equal
from ._cf_strings import string_type
from ._errors import ExistsError
from ._filling import Filling, Saturated
from ._foreign import unlabelled
from ._groups import UNLIMITED_DIMS
from ._json import plain
from ._store import Snapshot, Store, Transaction
from ._tensor import Tensor, changes_in_place
from ._xarray_variables import TEXT_MARK

Mode = Literal["w-", "w", "a", "r+"]

STORAGE_KEYS = frozenset({"chunks", "codec", "storage"})

_LOADED_BYTES = 64 << 20


def create(
    store: Store,
    prefix: str,
    dataset: xr.Dataset,
    encoding: Mapping[str, Mapping[str, Any]],
    options: Mapping[str, Any],
    *,
    mode: Mode | None,
    is_group: bool,
    unlimited: Sequence[str],
    append_dim: Hashable | None,
) -> None:
    """`options` go to `Store.create` for each variable, and its entry in `encoding` outranks them."""
    variables, attrs = xr.conventions.encode_dataset_coordinates(dataset)
    variables = {str(name): _prepared(item, encoding.get(str(name))) for name, item in variables.items()}
    encoded, exact = encode_variables(variables, {*unlimited, append_dim}), _exact_names(dataset)
    if append_dim is not None:  # Later writes must find these equal.
        exact |= {name for name, variable in encoded.items() if append_dim not in variable.dims}
    keeps_existing = bool(options.get("exist_ok"))

    def create_empty(transaction: Transaction) -> list[Filling]:
        if mode in ("w", "w-"):
            _make_way(transaction, prefix, may_delete=mode == "w")
        existing = {name.removeprefix(prefix) for name in transaction.keys(prefix)}
        if mode == "a":
            _check_sizes(transaction, prefix, existing, {str(dim): size for dim, size in dataset.sizes.items()})
        if keeps_existing or options.get("overwrite"):
            _check_labels(store, transaction, prefix, dataset, existing, keeps_existing)
        fillings = {}
        sizes: dict[Any, int] = {}
        for name, variable in encoded.items():
            given = _options_for(variable, options, encoding.get(name, {}), is_exact=name in exact)
            tensor = transaction.create(prefix + name, variable.shape, **given)
            if not (keeps_existing and name in existing):
                source = unlabelled(variable) if string_type(variable) is None else variable.data
                fillings[name] = (tensor, Saturated(source) if given.get("cast") else source)
                sizes |= {str(dim): size for dim, size in variable.sizes.items()}
        kept = existing - fillings.keys()
        _check_sizes(transaction, prefix, kept, sizes)
        _write_attrs(transaction, prefix, dict(attrs), kept, keeps_existing)
        if unlimited or is_group:
            key = prefix + UNLIMITED_DIMS
            transaction.attrs[key] = list(dict.fromkeys([*transaction.attrs.get(key, []), *unlimited]))
        return list(fillings.values())

    def relied_on(now: Snapshot) -> object:
        infos = map(now._native.info, now.keys(prefix))
        keys = [f"{prefix}{key}" for key in (*attrs, "coordinates", UNLIMITED_DIMS)]
        return [(info.name, info.shape) for info in infos], list(map(now._native.attr, keys))

    store._commit_filled(create_empty, relied_on)


def _prepared(variable: xr.Variable, encoding: Mapping[str, Any] | None) -> xr.Variable:
    """As in xarray's own writers, `encoding` replaces the variable's, though not its ties to other variables."""
    if encoding is not None:
        ties = {key: value for key, value in variable.encoding.items() if key in xr.conventions.CF_RELATED_DATA}
        variable.encoding = ties | {key: value for key, value in encoding.items() if key not in STORAGE_KEYS}
    # xarray's encoders would load all of a variable that lies in a file.
    is_large = variable.chunks is None and not variable._in_memory and variable.nbytes > _LOADED_BYTES
    if is_large and variable.dtype.kind in "biufc" and importlib.util.find_spec("dask"):
        return variable.chunk("auto", name=False)
    return variable


def _exact_names(dataset: xr.Dataset) -> set[str]:
    """The variables whose values are labels rather than measurements."""
    names = set(dataset.coords)
    for name, variable in dataset.variables.items():
        names.add(bounds_of(variable))
        if variable.dtype.kind not in "fiuc":
            names.add(name)
    return {str(name) for name in names if name is not None}


def _options_for(
    variable: xr.Variable, options: Mapping[str, Any], encoding: Mapping[str, Any], *, is_exact: bool
) -> dict[str, Any]:
    given, attrs = dict(options), dict(variable.attrs)
    if is_exact or "dtype" in encoding:
        given.pop("dtype", None)
    if is_exact and "codec" in given and _core.is_lossy(given["codec"]):
        del given["codec"]
    mark = missing_mark(variable)
    if (strings := string_type(variable)) is not None:
        given |= {"dtype": str if strings.kind == "T" else bytes, "storage": "chunked", "fill_value": None}
    elif given.get("dtype") is None:
        given["dtype"] = variable.dtype.newbyteorder("=")
    elif mark is not None and np.isnan(mark) and np.dtype(given["dtype"]).kind in "biu":
        mark = None
        attrs.pop("_FillValue", None)
    if mark is not None:  # CF wants it in the stored type, which may round it.
        with np.errstate(all="ignore"):
            attrs["_FillValue" if "_FillValue" in attrs else "missing_value"] = mark.astype(given["dtype"])[()]
    # As the fill value, the mark survives a lossy codec, and elements that are added later read as missing.
    given.setdefault("fill_value", mark)
    given |= {key: value for key, value in encoding.items() if key in STORAGE_KEYS}
    return dict(**given, dims=[str(dim) for dim in variable.dims], attrs=attrs)


def _make_way(transaction: Transaction, prefix: str, *, may_delete: bool) -> None:
    names, keys = transaction.keys(prefix), [key for key in transaction.attrs if key.startswith(prefix)]
    if (names or keys) and not may_delete:
        raise ExistsError(f"the store already has {(names or keys)[0]!r}; use mode 'a' or 'w', or another group")
    for name in names:
        del transaction[name]
    for key in keys:
        del transaction.attrs[key]


def _check_sizes(transaction: Transaction, prefix: str, names: set[str], sizes: Mapping[str, int]) -> None:
    for name in sorted(name for name in names if "/" not in name):
        stored = transaction._native.tensor(prefix + name)
        if sizes.keys().isdisjoint(stored.dims()):  # Asking for its shape would conflict with its appends.
            continue
        for dim, size in zip(stored.dims(), stored.shape(), strict=True):
            if sizes.get(dim, size) != size:
                raise ValueError(
                    f"Unable to update size for existing dimension: the dimension {dim!r} has size {sizes[dim]}, but"
                    f" {size} in the tensor {prefix + name!r}; delete that, or use append_dim or another group"
                )


def _check_labels(
    store: Store, transaction: Transaction, prefix: str, dataset: xr.Dataset, existing: set[str], keeps_existing: bool
) -> None:
    """New and old variables that come to share a coordinate must agree on it. One alone may be replaced."""
    written = {name: item for name, item in dataset.variables.items() if not (keeps_existing and name in existing)}
    kept = [name for name in sorted(existing - written.keys()) if "/" not in name]
    for dim in map(str, dataset.dims):
        if dim not in existing or dim not in dataset.variables or dataset.variables[dim].dims != (dim,):
            continue
        new = [name for name, item in written.items() if name != dim and dim in item.dims]
        old = [name for name in kept if name != dim and dim in transaction._native.tensor(prefix + name).dims()]
        stored = transaction[prefix + dim]
        if changes_in_place(stored._native.info()):
            stored = store[prefix + dim]
        if new and (old or keeps_existing) and not _has_labels(stored, dataset.variables[dim], dim):
            raise ValueError(
                f"the coordinate {dim!r} differs from the stored one, so {(new if keeps_existing else old)[0]!r} would"
                " get the wrong labels; reindex the dataset like the stored one, or use another group"
            )


def _has_labels(stored: Tensor, labels: xr.Variable, dim: str) -> bool:
    if stored.shape != labels.shape or TEXT_MARK in stored.attrs:
        return True  # Other sizes have a message of their own, and such text cannot be encoded.
    try:
        encoding = StoredEncoding(dim, stored.dtype, plain(dict(stored.attrs.items())))
        new = encoding.encode(in_numpy_type(labels.to_base_variable()))
    except ValueError:
        return False
    return are_equal(np.asarray(stored[...], object if new.dtype == object else None), new)


def _write_attrs(
    transaction: Transaction, prefix: str, attrs: dict[str, Any], kept: set[str], keeps_existing: bool
) -> None:
    stored = transaction.attrs
    coordinates, earlier = attrs.get("coordinates"), stored.get(prefix + "coordinates")
    if keeps_existing:
        attrs = {key: value for key, value in attrs.items() if prefix + key not in stored}
    if isinstance(coordinates, str) and isinstance(earlier, str):  # Those that stay are still coordinates.
        attrs["coordinates"] = " ".join(sorted({*coordinates.split(), *kept.intersection(earlier.split())}))
    stored.update({prefix + key: value for key, value in attrs.items()})
