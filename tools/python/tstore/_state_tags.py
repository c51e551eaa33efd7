"""The tags of checkpoints: one that several ranks share, and letting go of old ones.

A checkpoint's layout ends with the tags that its prefix was last saved under, its own first. A rank that finds its tag
taken by other ranks moves it on to its own commit. If one of those has saved again since, that would give the tag the
wrong shard, so the late rank's goes under a side tag, which loading looks for first.
"""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from ._catalog import Catalog
from ._errors import ConflictError, ExistsError, NotFoundError
from ._state_layout import is_layout
from ._store import Snapshot, Store, Transaction

_REMEMBERED_TAGS = 8
_TAGS_MARK = ',"tags":'


def tags_of(layout: str | None) -> list[str | None]:
    """Without parsing all of it. None stands for a save that had no tag."""
    if layout is None or not is_layout(layout):
        return []
    # Inside a string the quotes of the mark would be escaped, and nothing else has such a key.
    start = layout.rfind(_TAGS_MARK)
    try:
        found = json.loads(layout[start + len(_TAGS_MARK) : -1]) if start >= 0 else []
    except ValueError:
        return []
    return found if isinstance(found, list) else []


def next_tags(previous: str | None, tag: str | None) -> list[str | None]:
    return [tag, *filter(None, tags_of(previous))][:_REMEMBERED_TAGS]


def side_tag(tag: str, prefix: str) -> str:
    return f"{tag}:{prefix}"


def _saved_under(catalog: Catalog, tag: str) -> dict[str, str]:
    """The layouts, by their prefixes."""
    return {key: text for key, text in catalog._native.attrs().items() if tags_of(text)[:1] == [tag]}


@contextlib.contextmanager
def _shards(store: Store, tag: str, prefix: str) -> Iterator[tuple[Snapshot, dict[str, str]] | None]:
    """What other ranks have saved under the tag, or None if it is free. Raises ExistsError if it is not to be shared."""
    tags = store.tags()
    if tag not in tags:
        yield None
        return
    with store.snapshot(tag) as snapshot:
        shards = _saved_under(snapshot, tag)
        if not shards or side_tag(tag, prefix) in tags:
            raise ExistsError(f"the tag {tag!r} exists; remove it first, or choose another name")
        yield snapshot, shards


def check_available(store: Store, tag: str, prefix: str) -> None:
    with _shards(store, tag, prefix) as found:
        if found and prefix in found[1]:
            raise ExistsError(f"the tag {tag!r} exists; remove it first, or choose another name")


def join(transaction: Transaction, tag: str, prefix: str) -> None:
    """Makes the tag cover the checkpoint under `prefix` as the transaction has it."""
    store = transaction._store
    with _shards(store, tag, prefix) as found:
        if found is None:
            return transaction.tag(tag, mapped="skip")
        snapshot, shards = found
        if prefix in shards:
            return None
        if any(transaction._native.attr(other) != text for other, text in shards.items()):
            return transaction.tag(side_tag(tag, prefix), mapped="skip")
        transaction.tag(tag, mapped="skip", overwrite=True)
        if store.tags().get(tag) != snapshot.generation:
            raise ConflictError(f"another rank has just moved the tag {tag!r}; run the transaction again")


def snapshot_for(store: Store, tag: str, prefix: str) -> Snapshot:
    """Raises NotFoundError where the tag has other ranks' shards, and this one only from another step."""
    with contextlib.suppress(NotFoundError):
        return store.snapshot(side_tag(tag, prefix))
    snapshot = store.snapshot(tag)
    own = tags_of(snapshot._native.attr(prefix))
    if own and own[0] is not None and own[0] != tag:
        shards = _saved_under(snapshot, tag)
        if shards and (tag in own or any(own[0] in tags_of(text) for text in shards.values())):
            raise NotFoundError(
                f"the tag {tag!r} has the shards {sorted(shards)}, but {prefix!r} only as saved under {own[0]!r}"
            )
    return snapshot


@dataclass
class _Save:
    """All that was saved under one name."""

    tags: list[str] = field(default_factory=list)
    prefixes: set[str] = field(default_factory=set)


def outdated(store: Store, prefix: str, keep_last: int, is_adding: bool) -> list[str]:
    """The tags that saves under `prefix` made, but for the last few. With `is_adding`, one more is about to be made.

    A shared one stays until each of its ranks has that many newer ones, so that some whole checkpoint is always kept.
    """
    saves: dict[str, _Save] = {}
    for name, _ in sorted(store.tags().items(), key=lambda item: item[1]):
        with contextlib.suppress(NotFoundError), store.snapshot(name) as snapshot:
            for other, text in snapshot._native.attrs().items():
                tag = next(iter(tags_of(text)), None)
                if tag is not None and name in (tag, side_tag(tag, other)):
                    save = saves.setdefault(tag, _Save())
                    save.prefixes.add(other)
                    save.tags += [name] * (name not in save.tags)
    newer = {prefix: int(is_adding)}
    names = []
    for save in reversed(saves.values()):
        is_ours = save.prefixes == {prefix} or (prefix in save.prefixes and not is_adding)
        if is_ours and all(newer.get(other, 0) >= keep_last for other in save.prefixes):
            names += save.tags
        for other in save.prefixes:
            newer[other] = newer.get(other, 0) + 1
    return names
