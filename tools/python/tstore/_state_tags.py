"""The tags of checkpoints: one that several ranks share, and letting go of old ones.

A checkpoint's layout ends with the tags that its prefix was last saved under, its own first. A rank that finds its tag
taken by other ranks moves it on to its own commit. If one of those has saved again since, that would give the tag the
wrong shard, so the late rank's goes under a side tag, which loading looks for first. Before the name
of a removed tag is used again, the layouts that still have it first get an empty name in front of it.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ._catalog import Catalog
from ._errors import ConflictError, ExistsError, NotFoundError
from ._state_layout import is_layout
from ._store import Snapshot, Store, Transaction

_REMEMBERED_TAGS = 8
_TAGS_MARK = ',"tags":'
_EXPIRES_MARK = ',"expires":true'
_TAG_CHANGED = "another rank has just changed the tag {!r}; run the transaction again"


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


def last_keys(previous: str | None, tag: str | None, expires: bool) -> dict[str, object]:
    """What ends a layout. The very first tag stays, so that ranks are known for such however far apart they drift."""
    earlier = list(filter(None, tags_of(previous)))
    tags = [tag, *earlier[:-1][: _REMEMBERED_TAGS - 2], *earlier[-1:]]
    return {"expires": True, "tags": tags} if expires else {"tags": tags}


def _expires(layout: str) -> bool:
    return layout.endswith(_EXPIRES_MARK, 0, layout.rfind(_TAGS_MARK))


def _series_of(tag: str) -> str:
    return re.sub(r"\d+", "0", tag)


def side_tag(tag: str, prefix: str) -> str:
    return f"{tag}:{prefix}"


def _saved_under(catalog: Catalog, tag: str) -> dict[str, str]:
    """The layouts, by their prefixes."""
    return {key: text for key, text in catalog._native.attrs().items() if tags_of(text)[:1] == [tag]}


def _snapshot_if_any(store: Store, tag: str) -> Snapshot | None:
    """Another rank's `keep_last` can remove a tag at any moment, also just after it was listed."""
    try:
        return store.snapshot(tag)
    except NotFoundError:
        return None


@contextlib.contextmanager
def _shards(store: Store, tag: str, prefix: str) -> Iterator[tuple[Snapshot, dict[str, str]] | None]:
    """What other ranks have saved under the tag, or None if it is free. Raises ExistsError if it is no save's."""
    tags = store.tags()
    snapshot = _snapshot_if_any(store, tag) if tag in tags else None
    if snapshot is None:
        yield None
        return
    with snapshot:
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
            return
        is_late = any(transaction._native.attr(other) != text for other, text in shards.items())
        if is_late:
            transaction.tag(side_tag(tag, prefix), mapped="skip")
        # Even where it stays, the commit must fail if the tag is removed meanwhile.
        transaction.tag(tag, mapped="skip", at=generation if is_late else None, overwrite=True)
        if store.tags().get(tag) != generation:
            raise ConflictError(_TAG_CHANGED.format(tag))


def snapshot_for(store: Store, tag: str, prefix: str) -> Snapshot:
    """Raises NotFoundError where the tag has other ranks' shards, and this one only from another step."""
    with contextlib.suppress(NotFoundError):
        return store.snapshot(side_tag(tag, prefix))
    snapshot = store.snapshot(tag)
    own = tags_of(snapshot._native.attr(prefix))
    if not own or own[0] in (None, tag):
        return snapshot
    if shards := _saved_under(snapshot, tag):
        others = (tags_of(text) for other, text in snapshot._native.attrs().items() if other != prefix)
        if not set(filter(None, own)).isdisjoint(itertools.chain(*others)):
            when = f"under {own[0]!r}" if own[0] else "under a tag that has been removed"
            raise NotFoundError(f"the tag {tag!r} has the shards {sorted(shards)}, but {prefix!r} only as saved {when}")
        return snapshot
    # One that was put on another, as with `at`, stands for the same shards.
    for original, generation in store.tags().items():
        if generation == snapshot.generation and _saved_under(snapshot, original):
            try:
                return snapshot_for(store, original, prefix)
            except NotFoundError:
                if original in store.tags():
                    raise
    return snapshot


@dataclass
class _Save:
    """All that was saved under one name."""

    tags: list[str] = field(default_factory=list)
    prefixes: set[str] = field(default_factory=set)
    expires: bool = False


def _saves(store: Store, tags: dict[str, int]) -> dict[str, _Save]:
    """By their tags, oldest first."""
    saves: dict[str, _Save] = {}
    for name, _ in sorted(tags.items(), key=lambda item: item[1]):
        with contextlib.suppress(NotFoundError), store.snapshot(name) as snapshot:
            for other, text in snapshot._native.attrs().items():
                tag = next(iter(tags_of(text)), None)
                if tag and name in (tag, side_tag(tag, other)):
                    save = saves.setdefault(tag, _Save())
                    save.prefixes.add(other)
                    save.expires |= _expires(text)
                    save.tags += [name] * (name not in save.tags)
    return saves


def drop_outdated(transaction: Transaction, prefix: str, tag: str, keep_last: int, has_other_shards: bool) -> None:
    """Removes the tags of the saves under `prefix` but for the last few, of which the one under `tag` may be pending.

    Only newer saves that have all of a save's ranks count, so that a whole checkpoint is always kept. The save after
    a shared one is taken to have the same ranks, so that those who lag behind can still complete one.
    """
    store = transaction._store
    before = store.tags()
    saves = {
        name: save
        for name, save in _saves(store, before).items()
        if save.expires or _series_of(name) == _series_of(tag)
    }
    saves.setdefault(tag, _Save()).prefixes.add(prefix)
    names = [name for name, save in saves.items() if prefix in save.prefixes]
    team = {other for name in names for other in saves[name].prefixes}
    for other in team if has_other_shards else ():
        text = transaction._native.attr(other)
        if tags_of(text)[:1] == [tag] and text != store._native.attr(other):
            saves[tag].prefixes.add(other)
    removed = []
    for at, name in enumerate(names):
        ranks = saves[name].prefixes | saves[names[max(at - 1, 0)]].prefixes
        whole = (later for later in names[at + 1 :] if saves[later].prefixes >= ranks)
        if name != tag and len(list(itertools.islice(whole, keep_last))) == keep_last:
            # Also those that do not exist, so that the commit fails if a late rank completes the save meanwhile.
            removed += [*saves[name].tags, *(side_tag(name, other) for other in team - saves[name].prefixes)]
    for name in removed:
        with contextlib.suppress(NotFoundError):
            transaction.untag(name)
    now = store.tags()
    if changed := [name for name in removed if now.get(name) != before.get(name)]:
        raise ConflictError(_TAG_CHANGED.format(changed[0]))
