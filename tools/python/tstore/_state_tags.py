"""The tags of checkpoints: one that several ranks share, and letting go of old ones.

A checkpoint's layout ends with the tags that its prefix was last saved under, its own first. A rank that finds its tag
taken by other ranks moves it on to its own commit. If one of those has saved again since, that would give the tag the
wrong shard, so the late rank's goes under a side tag, which loading looks for first. Before the name
of a removed tag is used again, the layouts that still have it first get an empty name in front of it.
"""

import contextlib
import itertools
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


def disown(transaction: Transaction, tag: str, prefix: str) -> None:
    """Keeps other prefixes' checkpoints, saved under an earlier tag of this name, from passing as shards of the new."""
    store = transaction._store
    if tag in store.tags():
        return
    for other, text in _saved_under(store, tag).items():
        # Another rank's that is newer than the transaction differs from what that sees.
        if other != prefix and transaction._native.attr(other) == text:
            start = text.rfind(_TAGS_MARK) + len(_TAGS_MARK) + 1
            transaction._native.update_attrs({other: f'{text[:start]}"",{text[start:]}'})


def check_available(store: Store, tag: str, prefix: str) -> None:
    with _shards(store, tag, prefix) as found:
        if found and prefix in found[1]:
            raise ExistsError(f"the tag {tag!r} exists; remove it first, or choose another name")


def join(transaction: Transaction, tag: str, prefix: str) -> None:
    """Makes the tag cover the checkpoint under `prefix` as the transaction has it."""
    store = transaction._store
    with _shards(store, tag, prefix) as found:
        generation, shards = (None, {}) if found is None else (found[0].generation, found[1])
        if prefix in shards:
            return None
        if any(transaction._native.attr(other) != text for other, text in shards.items()):
            return transaction.tag(side_tag(tag, prefix), mapped="skip")
        transaction.tag(tag, mapped="skip", overwrite=True)
        if store.tags().get(tag) != generation:
            raise ConflictError(f"another rank has just moved the tag {tag!r}; run the transaction again")


def snapshot_for(store: Store, tag: str, prefix: str) -> Snapshot:
    """Raises NotFoundError where the tag has other ranks' shards, and this one only from another step."""
    with contextlib.suppress(NotFoundError):
        return store.snapshot(side_tag(tag, prefix))
    snapshot = store.snapshot(tag)
    own = tags_of(snapshot._native.attr(prefix))
    if not own or own[0] in (None, tag):
        return snapshot
    if shards := _saved_under(snapshot, tag):
        if tag in own or any((own[0] or own[1]) in tags_of(text) for text in shards.values()):
            when = f"under {own[0]!r}" if own[0] else "under a tag that has been removed"
            raise NotFoundError(f"the tag {tag!r} has the shards {sorted(shards)}, but {prefix!r} only as saved {when}")
        return snapshot
    # One that was put on another, as with `at`, stands for the same shards.
    for original, generation in store.tags().items():
        if generation == snapshot.generation and _saved_under(snapshot, original):
            return snapshot_for(store, original, prefix)
    return snapshot


@dataclass
class _Save:
    """All that was saved under one name."""

    tags: list[str] = field(default_factory=list)
    prefixes: set[str] = field(default_factory=set)


def _saves(store: Store) -> dict[str, _Save]:
    """By their tags, oldest first."""
    saves: dict[str, _Save] = {}
    for name, _ in sorted(store.tags().items(), key=lambda item: item[1]):
        with contextlib.suppress(NotFoundError), store.snapshot(name) as snapshot:
            for other, text in snapshot._native.attrs().items():
                tag = next(iter(tags_of(text)), None)
                if tag and name in (tag, side_tag(tag, other)):
                    save = saves.setdefault(tag, _Save())
                    save.prefixes.add(other)
                    save.tags += [name] * (name not in save.tags)
    return saves


def outdated(store: Store, prefix: str, keep_last: int, tag: str, pending: Transaction | None = None) -> list[str]:
    """The tags that saves under `prefix` made but for the last few, once it has been saved under `tag`.

    Only newer saves that have all of a save's ranks count, so that a whole checkpoint is always kept. The save after
    a shared one is taken to have the same ranks, so that those who lag behind can still complete one. `pending` may
    hold more shards of the new save.
    """
    saves = _saves(store)
    newest = saves.setdefault(tag, _Save())
    newest.prefixes.add(prefix)
    ours = [save for save in saves.values() if prefix in save.prefixes]
    if pending is not None:
        team = set().union(*(save.prefixes for save in ours))
        newest.prefixes |= {other for other in team if tags_of(pending._native.attr(other))[:1] == [tag]}
    names = []
    for at, save in enumerate(ours):
        ranks = save.prefixes | ours[max(at - 1, 0)].prefixes
        whole = (later for later in itertools.islice(ours, at + 1, None) if later.prefixes >= ranks)
        if save is not newest and len(list(itertools.islice(whole, keep_last))) == keep_last:
            names += save.tags
    return names
