"""NumPy sees when a mapped tensor overlaps a writable view of it."""

import os
from pathlib import Path

import numpy as np
import pytest

import tstore

VALUES = np.arange(10**6)


def protection_of(array):
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, protection = line.split()[:2]
        start, end = (int(address, 16) for address in span.split("-"))
        if start <= array.ctypes.data < end:
            return protection


@pytest.mark.parametrize("persistent", [True, False])
def test_a_tensor_is_assigned_to_its_own_view(store, persistent):
    m = store.create("m", data=VALUES, storage="mapped", persistent=persistent)
    m.view(writable=True)[::-1] = m
    np.testing.assert_array_equal(m[...], VALUES[::-1])
    first, second = m.view(writable=True)[::-1], m.view(writable=True)
    first[...] = store["m"]
    np.testing.assert_array_equal(second, VALUES)
    store.rename("m", "n")
    first[...] = m
    np.testing.assert_array_equal(second, VALUES[::-1])


def test_so_it_is_with_handles_that_are_dropped_and_in_a_transaction(store):
    with store.transaction() as transaction:
        m = transaction.create("m", data=VALUES, storage="mapped")
        m.view(writable=True)[::-1] = m
    np.testing.assert_array_equal(store["m"][...], VALUES[::-1])
    store["m"].view(writable=True)[::-1] = store["m"]
    np.testing.assert_array_equal(store["m"][...], VALUES)


def test_so_is_any_view_of_it_from_before_or_after(store):
    m = store.create("m", data=VALUES, storage="mapped")
    with tstore.open(store.path, "r+") as other:
        earlier = [m.view(), np.asarray(m), other["m"].view(), np.from_dlpack(m)]
    m.append(VALUES)
    writable = m.view(writable=True)[: len(VALUES)]
    for source in [*earlier, m.view()[: len(VALUES)]]:
        writable[...] = VALUES
        writable[::-1] = source
        np.testing.assert_array_equal(m[: len(VALUES)], VALUES[::-1])


def test_a_view_of_a_store_that_is_open_for_reading_never_accepts_stores(store):
    writable = store.create("m", data=VALUES, storage="mapped").view(writable=True)
    read_only = tstore.open(store.path)["m"].view()
    assert (protection_of(writable), protection_of(read_only)) == ("rw-s", "r--s")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_writes_at_the_address_of_an_inherited_view(store):
    m = store.create("m", data=VALUES, storage="mapped")
    inherited = m.view()
    if (child := os.fork()) == 0:
        try:
            m.view(writable=True)[::-1] = inherited
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    np.testing.assert_array_equal(inherited, VALUES[::-1])
    assert protection_of(inherited) == "r--s"


def test_a_view_never_stands_for_other_elements(store):
    m = store.create("m", data=[1, 2], storage="mapped")
    store.tag("v1")
    view = m.view(writable=True)
    view[0] = 7
    assert not np.asarray(m).flags.writeable
    assert np.asarray(store.snapshot("v1")["m"]).tolist() == [1, 2]
    m.append([3])
    view = m.view(writable=True)
    assert np.asarray(m).tolist() == view.tolist() == [7, 2, 3]
    other = store.create("m", data=[4, 5, 6], storage="mapped", overwrite=True)
    assert np.asarray(other).tolist() == other.view(writable=True).tolist() == [4, 5, 6]


def test_a_tensor_freezes_once_its_writable_memory_is_dropped(store):
    m = store.create("m", data=[1, 2], storage="mapped")
    view = m.view(writable=True)
    earlier = np.asarray(m)
    with pytest.raises(tstore.BusyError):
        m.freeze()
    del view
    m.freeze()
    assert earlier.tolist() == [1, 2]
    assert protection_of(earlier) == "r--s"
