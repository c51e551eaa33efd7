"""A DLPack capsule says whether stores through it reach the tensor."""

import ctypes

import numpy as np
import pytest
import torch

import tstore

READ_ONLY, IS_COPIED = 1, 2


def flags(tensor, copy=None):
    capsule = tensor.__dlpack__(max_version=(1, 0), copy=copy)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(address + 24).value  # After the version and two pointers.


def test_copies_and_read_only_views_are_flagged(store):
    chunked, mapped = store.create("c", data=[1]), store.create("m", data=[1], storage="mapped")
    constant = store.create("k", data=[1], storage="mapped", constant=True)
    assert [flags(chunked), flags(mapped, copy=True), flags(constant)] == [IS_COPIED] * 3
    assert [flags(constant, copy=False), flags(tstore.open(store.path)["m"])] == [READ_ONLY] * 2
    assert flags(mapped) == flags(mapped, copy=False) == 0
    with pytest.raises(BufferError):
        flags(chunked, copy=False)


def test_a_read_only_view_is_live_and_never_changes_the_tensor(store):
    mapped = store.create("m", data=[1, 2], storage="mapped")
    reader = tstore.open(store.path)["m"]
    view = np.from_dlpack(reader)
    mapped[0] = 3
    with pytest.raises(ValueError, match="read-only"):
        view[1] = 9
    torch.from_dlpack(reader)[1] = 9
    assert view.tolist() == mapped[...].tolist() == [3, 2]


def test_a_consumer_from_before_flags_gets_the_elements(store):
    assert torch.from_dlpack(store.create("c", data=[1, 2]).__dlpack__()).tolist() == [1, 2]
