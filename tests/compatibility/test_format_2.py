"""The store and the remote in format_2.tar.xz open whole, and can be used as new ones can."""

import copy
import tarfile
from pathlib import Path

import format_2_contents as contents
import numpy as np
import pytest
import xarray as xr
from sameness import assert_same

import tstore
from tstore.torch import load_state_dict

ON_THE_REMOTE = contents.without_unfrozen(contents.PUSHED)


@pytest.fixture
def path(tmp_path):
    with tarfile.open(Path(__file__).parent / "format_2.tar.xz") as archive:
        archive.extractall(tmp_path)
    return tmp_path / "format_2.tstore"


@pytest.fixture
def remote(path):
    return path.with_suffix(".remote")


def values_of(tensor, expected):
    if expected.dtype is None:
        return tensor[-len(expected.values) :] if expected.length else tensor[...]
    return contents.cells(*(tensor[at] for at in np.ndindex(expected.values.shape)), shape=expected.values.shape)


def check_catalog(catalog, tensors, attrs, is_remote):
    """The elements of the tensor with a custom codec are left to format_2.cpp."""
    assert {name for name in catalog if not name.startswith(contents.PREFIXES)} == {*tensors, "custom"}
    for name, expected in tensors.items():
        tensor = catalog[name]
        assert_same(values_of(tensor, expected), expected.values, name)
        assert_same(copy.deepcopy(dict(tensor.attrs)), expected.attrs, name)
        assert (tensor.shape, tensor.dims) == (expected.full_shape, expected.dims), name
        assert expected.fill_value is None or tensor.fill_value == expected.fill_value, name
        if expected.chunks is None:
            assert tensor.storage == ("chunked" if is_remote else "mapped"), name
            assert tensor.constant == (expected.constant or isinstance(catalog, tstore.Snapshot)), name
        else:
            assert (tensor.chunks, tensor.codec, tensor.constant) == (
                expected.chunks,
                expected.codec,
                expected.constant,
            )
    own = {
        key: value for key, value in copy.deepcopy(dict(catalog.attrs)).items() if not key.startswith(contents.PREFIXES)
    }
    assert_same(own, attrs, "the store")


def check_store(store, newest, is_remote=False):
    assert sorted(store.tags()) == ["also first", "first", "second", "step-1", "step-2"]
    check_catalog(store, newest, contents.LAST_ATTRS, is_remote)
    for tag, tensors in [("first", contents.FIRST), ("also first", contents.FIRST), ("second", contents.SECOND)]:
        with store.snapshot(tag) as snapshot:
            check_catalog(snapshot, tensors, contents.FIRST_ATTRS, is_remote)
    for tag, step in [("step-1", 1), ("step-2", 2), (None, 2)]:
        state = load_state_dict(store, tag)
        assert_same(state, contents.training_state(step), tag)
        assert state["tensors"]["tied"] is state["tensors"]["first"]
    with xr.open_dataset(store.location, engine="tstore", group="weather") as weather:
        xr.testing.assert_identical(weather.load(), contents.WEATHER)
        assert weather.encoding["unlimited_dims"] == {"time"}
    assert store.verify() == []


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.name != "index.mdb-lock"}


def test_the_store_is_read_without_being_changed(path):
    before = files_in(path)
    with tstore.open(path) as store:
        check_store(store, contents.LAST)
        log = store.log()
        assert (log[1].message, log[-1].changes) == ("all at once, ü", [("delete", "doomed")])
        assert {"steps": np.s_[3:4, 0:2]} in [entry.regions for entry in log]
        changed = [entry.name for entry in store.diff("first", "second")]
        assert changed == ["deleted", "grown", "history", "steps", "tokens"]
    assert files_in(path) == before
    assert tstore.repair(path) == []


def test_the_store_is_written_compacted_backed_up_and_restored(path, tmp_path):
    with tstore.open(path, "r+") as store:
        store["steps"].append([11, 12])
        store["tokens"].append([[5]])
        store["history"][1] = 20
        store["grown"][0] = 30
        assert store["steps"][-2:].tolist() == [[9, 10], [11, 12]]
        assert [row.tolist() for row in store["tokens"]] == [[1, 2, 3], [4], [5]]
        assert (store["history"][:2].tolist(), store["grown"][...].tolist()) == ([1, 20], [30, 3])
        store["steps"].resize((4, 2))
        store["tokens"].resize((2, None))
        store["history"][1] = 2
        store["grown"][0] = 1
        store.compact()
        check_store(store, contents.LAST)
        store.backup(tmp_path / "backup")
        check_store(tstore.open(tmp_path / "backup"), contents.LAST)
        store.restore("second")
        check_catalog(store, contents.SECOND, contents.FIRST_ATTRS, False)


def test_the_journal_alone_gives_the_index_back(path):
    (path / "index.mdb").unlink()
    assert tstore.repair(path) == []
    check_store(tstore.open(path), contents.LAST)


def test_the_remote_is_read_in_place(remote):
    store = tstore.open(remote)
    check_store(store, ON_THE_REMOTE, is_remote=True)


def test_the_remote_is_pulled_pushed_to_and_collected(remote, tmp_path):
    tstore.pull(remote, tmp_path / "pulled")
    with tstore.open(tmp_path / "pulled", "r+") as store:
        check_store(store, ON_THE_REMOTE)
        with store.transaction() as transaction:
            del transaction["doomed"]
            transaction["many"][1:] = 0
        store.push(remote)
    assert tstore.gc(remote, now=True).bytes > 0
    check_store(tstore.open(remote), contents.without_unfrozen(contents.LAST), is_remote=True)


def test_the_store_still_knows_what_it_pushed(path, remote):
    before = set(files_in(remote))
    with tstore.open(path, "r+") as store:
        store.push(remote, mapped="skip")  # Without its ledger this would be a conflict.
    assert len(set(files_in(remote)) - before) == 2  # One map, and a manifest.
    check_store(tstore.open(remote), contents.without_unfrozen(contents.LAST), is_remote=True)
