"""The writable views that are alive, so that other arrays of the same elements can be given the same memory.

NumPy finds overlap by address. With a mapping for each side, `view[::-1] = tensor` would read what it has just written.
"""

import weakref
from collections.abc import Callable
from typing import Any, Protocol

from numpy.typing import NDArray

from . import _core


class _Handle(Protocol):
    """A Tensor."""

    _native: _core.Tensor


class _Mapping:
    """The array from which all of a tensor's writable views derive. It lasts as long as the last of them."""

    def __init__(self, array: NDArray[Any], owner: _Handle, on_end: Callable[[object], object]) -> None:
        self._array = weakref.ref(array, on_end)
        self._owner = weakref.ref(owner)
        # A handle would keep alive a tensor that is not persistent.
        self._handle = owner._native if owner._native.info().persistent else None

    def array_for(self, tensor: _core.Tensor) -> NDArray[Any] | None:
        array, owner = self._array(), self._owner()
        handle = self._handle if owner is None else owner._native
        fits = array is not None and handle is not None and handle.is_same(tensor) and array.shape == tensor.shape()
        return array if fits else None


class WritableViews:
    """Those of one store's or transaction's tensors."""

    def __init__(self) -> None:
        self._by_name: dict[str, _Mapping] = {}

    def writable(self, tensor: _Handle) -> NDArray[Any]:
        fresh = tensor._native.view(True)  # Raises if it may not be written now.
        name, owner = tensor._native.name(), weakref.ref(self)
        known = self._by_name.get(name)
        if known and (array := known.array_for(tensor._native)) is not None:
            return array.view()

        def forget(_: object) -> None:
            if views := owner():
                views._by_name.pop(name, None)

        self._by_name[name] = _Mapping(fresh, tensor, forget)
        return fresh.view()

    def read_only(self, tensor: _Handle) -> NDArray[Any]:
        fresh = tensor._native.view(False)
        known = self._by_name.get(tensor._native.name())
        # It may have been renamed since.
        for mapping in [known] if known else list(self._by_name.values()):
            if (array := mapping.array_for(tensor._native)) is not None:
                shared = array.view()
                shared.flags.writeable = False
                return shared
        return fresh
