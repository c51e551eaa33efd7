"""Ordinary mistakes get a message that names the cause, and change nothing."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tstore
from tstore.torch import Dataset, load_state_dict, save_state_dict
from tstore.xarray import write_dataset

MISTAKES = {
    "a tag's name is a str": [
        lambda s: s.tag(1),
        lambda s: s.untag(1),
        lambda s: s.restore(3),
        lambda s: s.transaction(1),
        lambda s: s.push("remote", 1),
        lambda s: save_state_dict(s, {}, 100),
    ],
    "a tensor's name is a str": [lambda s: Dataset(s, [s["x"]])],
    "an open store": [
        lambda s: Dataset(s["x"], s["x"]),
        lambda s: Dataset(s.path, "x"),
        lambda s: save_state_dict(s.path, {}),
        lambda s: load_state_dict(s.path),
    ],
    "as one list": [lambda s: Dataset(s, "x", "x")],
    "no order": [lambda s: Dataset(s, {"x"})],
    "is a path": [lambda s: tstore.pull("remote", s), lambda s: tstore.import_file(s, io.BytesIO(b"1\n"))],
    "the store first": [lambda s: tstore.import_file("a.npy", s)],
    "not a transaction": [lambda s: tstore.import_file(s.transaction(), "a.npy")],
    "only=": [lambda s: tstore.import_file(s, "t.csv", columns=["v"])],
    "data=": [
        lambda s: s.create("y", np.ones((2, 2), int)),
        lambda s: s.create("y", np.ones(2)),
        lambda s: s.copy(s["x"].lazy * 2, "y"),
    ],
    "not by name": [lambda s: s.create("y", (4,), chunks={"time": 1})],
    "by its number": [lambda s: s["x"].mean(axis="time"), lambda s: s["x"].lazy.mean(dim=0)],
    "cannot hold the str 'a'": [
        lambda s: s["x"].write(0, "a"),
        lambda s: s.create("y", dtype=float, data=pd.DataFrame({"n": [1], "t": ["a"]})),
    ],
    "only `writable`": [lambda s: s["x"].view("i4")],
    "its fill value": [lambda s: s.copy("x", "y", dtype="i4")],
    "cast=True": [lambda s: s.create("y", dtype="u1", data=[300])],
    "overwrite=True": [lambda s: s.create("x", data=1)],
    "mode 'r\\+'": [lambda s: tstore.open(s.path).create("y", data=1)],
    "no option 'compute'": [lambda s: write_dataset(xr.Dataset({"y": 1}), s, compute=False)],
    "starts with 'typo'": [
        lambda s: s.push("remote", prefix="typo"),
        lambda s: xr.open_dataset(s, engine="tstore", prefix="typo"),
    ],
    "there is no folder": [lambda s: s.backup("a/b/c"), lambda s: tstore.open("a/b/c", "a")],
    "give the prefix 'model/'": [lambda s: load_state_dict(s, prefix="model")],
    "force=": [lambda s: tstore.export_file(s["x"], "taken.npy")],
}


@pytest.mark.parametrize(("cause", "mistake"), [(cause, one) for cause, some in MISTAKES.items() for one in some])
def test_the_message_names_the_cause(store, tmp_path, monkeypatch, cause, mistake):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.npy").touch()
    store.create("x", data=[1.0, 2.0], fill_value=np.nan)
    save_state_dict(store, {"w": np.ones(2)})
    before = store.generation
    with pytest.raises((TypeError, ValueError, tstore.Error), match=cause):
        mistake(store)
    assert store.generation == before


def test_a_prefix_that_only_the_remote_has_is_pushed_as_a_removal(store, tmp_path):
    store["a/x"] = store["b"] = [1]
    store.push(tmp_path / "remote")
    store.remove_prefix("a/")
    store.push(tmp_path / "remote", prefix="a/")
    assert list(tstore.open(tmp_path / "remote")) == ["b"]
