"""PyTorch datasets and checkpoints."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from . import _core, _state_tags
from ._catalog import Catalog
from ._dataset import Dataset
from ._errors import ExistsError, NotFoundError
from ._state_arrays import store_arrays
from ._state_layout import Flattened, Layout, array_names, is_layout, layout_text, rebuilt
from ._store import Store, Transaction
from ._torch_arrays import to_torch
from ._values import as_optional_tag

__all__ = ["Dataset", "load_state_dict", "save_state_dict"]


def save_state_dict(
    store: Store | Transaction,
    state_dict: Mapping[Any, Any],
    tag: str | None = None,
    *,
    prefix: str = "model/",
    keep_last: int | None = None,
) -> int:
    """Replaces the checkpoint under `prefix` in one commit, which `tag` names. Returns its generation.

    It takes a whole training state, and names the key of anything in it that would need pickle. Its tensors become
    constant ones, of which only those that changed are written, and the rest goes into the store's attribute `prefix`.
    The tag does not copy the store's other mapped tensors. `keep_last` removes the tags of all earlier saves under
    this prefix but so many, this one included. It spares one such as "best", which was saved without `keep_last` and
    whose tag differs from this one in more than its numbers.

    Ranks that save under prefixes of their own may give the same tag. In a transaction the save is part of its commit,
    and the result is the generation that it reads.
    """
    if not isinstance(store, Store | Transaction):
        raise TypeError(f"a checkpoint is saved to an open store or a transaction, not to {type(store).__name__}")
    tag = as_optional_tag(tag)
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"state_dict must be a mapping, not {type(state_dict).__name__}")
    if keep_last is not None and (operator.index(keep_last) < 1 or tag is None):
        raise ValueError("keep_last counts tagged checkpoints, so it needs a tag and must be at least 1")
    state = Flattened(state_dict, prefix)
    home = store._store if isinstance(store, Transaction) else store

    def drop_outdated(transaction: Transaction, tag: str) -> None:
        if keep_last is not None:
            _state_tags.drop_outdated(transaction, prefix, tag, keep_last, has_other_shards=transaction is store)

    def replace(transaction: Transaction) -> None:
        if tag is not None:
            _state_tags.check_available(home, tag, prefix)
        _replace(transaction, prefix, state, tag, expires=keep_last is not None)

    if isinstance(store, Transaction):
        replace(store)
        if tag is not None:
            _state_tags.disown(store, tag, prefix)
            _state_tags.join(store, tag, prefix)
            drop_outdated(store, tag)
        return store.generation

    def save(transaction: Transaction) -> int:
        replace(transaction)
        if tag is not None:
            # Another rank may be first, and a commit that failed for that would lose all that was written.
            transaction.tag(tag, mapped="skip", exist_ok=True)
            if tag not in home.tags():
                drop_outdated(transaction, tag)
        return transaction.commit()

    home._refuse_inside_transaction()
    if tag is None:
        return home.retry(save)
    # All but the save commit nothing unless other ranks share the tag.
    home.retry(lambda transaction: _state_tags.disown(transaction, tag, prefix))
    generation = home.retry(save)
    home.retry(lambda transaction: _state_tags.join(transaction, tag, prefix))
    home.retry(lambda transaction: drop_outdated(transaction, tag))
    return generation


def _replace(transaction: Transaction, prefix: str, state: Flattened, tag: str | None, expires: bool) -> None:
    editor = transaction._native
    previous = editor.attr(prefix)
    if previous is not None and not is_layout(previous):
        raise ExistsError(f"the store's attribute {prefix!r} is no checkpoint; delete it, or use another prefix")
    owned = set() if previous is None else set(array_names(json.loads(previous)))
    taken = [name for name in state.arrays if name not in owned and editor.contains(prefix + name)]
    if taken and editor.attr(prefix + "format") != '"pt"':  # Or they are an imported model's.
        raise ExistsError(f"the tensor {prefix + taken[0]!r} is of no checkpoint; delete it, or use another prefix")
    text = layout_text({**state.layout, **_state_tags.last_keys(previous, tag, expires)})
    with transaction._rolled_back_on_failure(), transaction._store.snapshot() as snapshot:
        editor.update_attrs({prefix: text})
        for name in owned.difference(state.arrays):
            if editor.contains(prefix + name):
                editor.remove(prefix + name)
        store_arrays(
            transaction, prefix, state, owned, _newest_alike(snapshot._native, state) if previous is None else {}
        )


def _newest_alike(catalog: _core.Catalog, state: Flattened) -> dict[str, _core.Tensor]:
    """For a program that gives each save a new prefix: the files of the last save that has its largest array."""
    largest = max(state.arrays, key=lambda name: state.arrays[name].nbytes, default="")
    prefixes = [key for key, text in catalog.attrs().items() if is_layout(text) and catalog.contains(key + largest)]
    if not prefixes:
        return {}
    prefix = max(prefixes, key=lambda other: catalog.info(other + largest).generation)
    infos = {name: catalog.info(prefix + name) for name in state.arrays if catalog.contains(prefix + name)}
    return {name: catalog.tensor(info.name) for name, info in infos.items() if info.mapped and info.constant}


def load_state_dict(
    source: Catalog,
    tag: str | None = None,
    *,
    prefix: str = "model/",
    keys: str | Iterable[Any] | None = None,
    zero_copy: bool = False,
    map_location: Any = None,
) -> dict[Any, Any]:
    """Loads the checkpoint under `prefix`: the newest, or the one at `tag`. An imported model's tensors load too.

    `keys` chooses some of its entries, and reaches inside others with slashes, as in "model/layer0.weight". Tensors are
    on the CPU unless `map_location` gives a device, a dict from the devices that they were saved on to others, or a
    function of a tensor and that device. With `zero_copy` the large ones map the store's files. Changing one copies the
    pages that it touches, and never changes the checkpoint. Raises CorruptError if one is damaged.
    """
    if not isinstance(source, Catalog):
        raise TypeError(f"a checkpoint is loaded from an open store or a snapshot, not from {type(source).__name__}")
    catalog = source
    if isinstance(source, Store):
        catalog = source.snapshot() if tag is None else _state_tags.snapshot_for(source, tag, prefix)
    elif tag is not None:
        raise ValueError("a snapshot has only one generation; give the store to load a tag")
    loaded: dict[str, torch.Tensor] = {}

    def load(name: str, layout: Layout) -> Any:
        is_live = isinstance(source, Store) and tag is None and not catalog._native.info(prefix + name).constant
        stored = (source if is_live and catalog._native.info(prefix + name).mapped else catalog)[prefix + name]
        if "numpy" in layout or "as" in layout:
            return _as_saved(stored[...], layout.get("numpy"))
        first = layout.get("tied", name)
        if first not in loaded:
            tensor = torch.from_dlpack(stored) if zero_copy and stored.constant else to_torch(stored[...])
            loaded[first] = _moved(tensor, layout.get("on", "cpu"), map_location)
        if "parameter" in layout and not isinstance(loaded[first], torch.nn.Parameter):
            loaded[first] = torch.nn.Parameter(loaded[first], layout["parameter"])
        return loaded[first] if "parameter" in layout or not loaded[first].requires_grad else loaded[first].detach()

    wanted = None if keys is None else [keys] if isinstance(keys, str) else [f"{key}" for key in keys]
    try:
        state: dict[Any, Any] = rebuilt(_layout_in(catalog, prefix), wanted, load)
    except NotFoundError:
        raise
    except KeyError as missing:
        raise NotFoundError(f"the checkpoint under {prefix!r} has no entries {missing}") from None
    return state


def _as_saved(array: Any, dtype: object) -> Any:
    return array.astype(dtype) if isinstance(dtype, str) else array


def _layout_in(catalog: Catalog, prefix: str) -> Layout:
    text = catalog._native.attr(prefix)
    if text is not None and is_layout(text):
        saved: Layout = json.loads(text)
        return saved
    names = [name for name in catalog.keys(prefix) if catalog._native.info(name).dtype.kind not in "TO"]
    if not names:
        hint = "; give the prefix of its tensors' names, which may be ''" if len(catalog) else ""
        raise NotFoundError(f"there is no checkpoint under {prefix!r}{hint}")
    if all(name.startswith(f"{prefix}/") for name in names) and prefix and not prefix.endswith("/"):
        raise NotFoundError(f"there is no checkpoint under {prefix!r}; give the prefix {prefix + '/'!r}")
    return _nested([name.removeprefix(prefix) for name in names], "")


def _nested(names: list[str], above: str) -> Layout:
    """An import joins the keys of nested dicts with slashes."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name.partition("/")[0], []).append(name)
    entries: list[Any] = []
    for key, members in groups.items():
        if key in members:
            entries += [[name, {"tensor": True, "name": above + name}] for name in members]
        else:
            entries.append([key, _nested([name.partition("/")[2] for name in members], f"{above}{key}/")])
    return {"dict": entries}


def _moved(tensor: torch.Tensor, saved_on: str, map_location: Any) -> torch.Tensor:
    if callable(map_location):
        moved = map_location(tensor, saved_on)
        return tensor if moved is None else moved
    device = map_location.get(saved_on, saved_on) if isinstance(map_location, Mapping) else map_location
    return tensor if device is None else tensor.to(device)
