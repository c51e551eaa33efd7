"""Changes that are committed together."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from . import _core
from ._attrs import FindOwner
from ._catalog import Creation, Editor
from ._filling import Filling, fill
from ._nodes import Prepare
from ._tensor import Tensor
from ._values import Mapped, Version, as_version, skips
from ._views import WritableViews

if TYPE_CHECKING:
    from ._store import Store

STALE_ATTRIBUTE = "the attribute {!r} has changed since this value was read; get it again, or change a copy() of it"


class Transaction(Editor):
    """Changes that are committed together when the `with` block ends, or not at all if it raises.

    It reads its own writes, and may exceed memory. Its commit raises ConflictError if another commit changed anything
    that it read. It cannot use the existing elements of a mapped tensor that is not constant.
    """

    _native: _core.Transaction

    def __init__(self, native: _core.Transaction, store: Store) -> None:
        self._native = native
        self._store = store
        self._resources = store._resources
        self._views = WritableViews()
        self._ended = False
        self._committed: int | None = None

    @property
    def generation(self) -> int:
        """The generation that it reads, and after its commit the one that it made."""
        return self._native.generation() if self._committed is None else self._committed

    def commit(self) -> int:
        """Commits now, and returns the new generation. The transaction and its tensors are then closed."""
        self._ended = True
        self._committed = self._native.commit()
        return self._committed

    def tag(
        self,
        name: str,
        *,
        mapped: Mapped = "keep",
        at: Version | None = None,
        overwrite: bool = False,
        exist_ok: bool = False,
    ) -> None:
        """As the store's, and part of the commit. Without `at`, it names the generation that the commit makes."""
        self._native.tag(name, skips(mapped), as_version(at), bool(overwrite), bool(exist_ok))

    def untag(self, name: str) -> None:
        """As the store's, and part of the commit."""
        self._native.untag(name)

    def close(self) -> None:
        """Rolls back."""
        self._ended = True
        self._native.close()

    def __exit__(self, *exception: object) -> None:
        if exception[0] is None and not self._ended:
            self.commit()
        else:
            self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a transaction and its tensors cannot be pickled: they belong to one process")

    def _identity(self) -> object:
        return uuid.uuid4().hex

    def _replace_attr(self, find_owner: FindOwner, key: str, old: str, new: str) -> None:
        if not swap_attr(find_owner(self._native), key, old, new):
            raise ValueError(STALE_ATTRIBUTE.format(key))  # No conflict, since a retry would do the same again.

    def _create_filled(self, name: str, create_empty: Callable[[Editor], list[Filling]]) -> Tensor:
        fillings = create_empty(self)
        with self._rolled_back_on_failure():
            fill(fillings, self._resources.folder)
        return self[name]

    def _create_by(self, create: Creation) -> Tensor:
        tensor, fill_it = create(self)
        with self._rolled_back_on_failure():
            fill_it()
        return tensor

    def _all_or_nothing(self, tensor: _core.Tensor, prepare: Prepare) -> None:
        write = prepare(tensor, {})
        with self._rolled_back_on_failure():
            write()

    @contextlib.contextmanager
    def _rolled_back_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._native.close()
            raise


def swap_attr(owner: _core.Editor | _core.Tensor, key: str, old: str, new: str) -> bool:
    if owner.attr(key) != old:
        return False
    owner.update_attrs({key: new})
    return True
