"""Text, bytes, dates and ragged rows."""

import datetime
import pickle

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from tstore.torch import Dataset

WORDS = ["cat", "près", None, "", "a\0b\0"]
ROWS = [[1, 2, 3], [], None, [65535]]


@pytest.fixture
def docs(store):
    made = store.create("docs", (0, None), "uint16")
    made.append(ROWS)
    return made


@pytest.mark.parametrize("wrap", [list, pa.array, pd.Series, lambda words: np.array(words, object)])
def test_text_comes_from_any_container(store, wrap):
    names = store.create("names", data=wrap(WORDS))
    assert names[...].tolist() == list(names) == WORDS
    assert (names[1], names[2], names.shape) == ("près", None, (5,))
    assert pickle.loads(pickle.dumps(names))[::-1].tolist() == WORDS[::-1]


def test_bytes_keep_their_zeros_and_do_not_mix_with_text(store):
    blobs = store.create("blobs", (0,), bytes)
    blobs.append([b"\xff\0", None, b""])
    assert blobs.append(b"one") == 3
    assert blobs[:].tolist() == [b"\xff\0", None, b"", b"one"]
    names = store.create("names", 2, str)
    with pytest.raises(ValueError, match="at 1 is not UTF-8"):
        names[:] = [b"ok", b"\xff"]
    with pytest.raises(ValueError, match="at 1"):
        names[:] = ["ok", "\ud800"]
    with pytest.raises(TypeError):
        names[0] = 5
    assert names[:].tolist() == ["", ""]


AXIS = st.integers(-4, 3) | st.slices(4) | st.lists(st.integers(0, 3), max_size=4)


@settings(max_examples=100)
@given(st.lists(st.tuples(st.tuples(AXIS, AXIS), st.none() | st.text(max_size=5)), max_size=6))
def test_text_is_indexed_as_numpy_does(store, steps):
    grid = store.create("grid", (4, 4), str, chunks=(3, 2), overwrite=True)
    model = np.full((4, 4), "", object)
    for key, text in steps:
        try:
            model[key] = text
        except IndexError:
            continue
        grid[key] = text
        assert np.asarray(grid[key], object).tolist() == np.asarray(model[key], object).tolist()
    assert grid[...].tolist() == model.tolist()


def test_rows(store, docs):
    assert (docs.shape, docs.dtype, store.keys()) == ((4, None), np.uint16, ["docs"])
    assert docs[:].tolist() == ROWS
    assert docs.lengths[:].tolist() == [3, 0, -1, 1]
    docs[1] = np.arange(4)
    docs.append(pa.array([[7], [8, 9]]))
    rows = docs[[5, 1, 5]]
    assert (rows.values.tolist(), rows.offsets.tolist()) == ([8, 9, 0, 1, 2, 3, 8, 9], [0, 2, 6, 8])
    assert docs.read([4, 5], pad=0).tolist() == [[7, 0], [8, 9]]
    assert docs[1, 1:3].tolist() == [1, 2]
    with pytest.raises(ValueError, match="65536"):
        docs.append([[1], [65536]])
    assert len(docs) == 6


def test_rows_of_vectors(store):
    tracks = store.create("tracks", (0, None, 3), "f4")
    tracks.append([np.ones((2, 3)), np.zeros((0, 3))])
    assert [row.shape for row in tracks] == [(2, 3), (0, 3)]
    assert tracks.read(pad=np.nan).shape == (2, 2, 3)
    with pytest.raises(ValueError, match="shape"):
        tracks.append([np.ones((2, 4))])


def test_rows_stream_and_keep_their_history(store, docs):
    held = store.snapshot()
    with docs.appender() as log:
        log.append([4, 5])
    assert next(docs.follow(4, timeout=0)).tolist() == [[4, 5]]
    assert store.snapshot(held.generation)["docs"][:].tolist() == ROWS
    assert store.copy(docs, "other")[:].tolist() == [*ROWS, [4, 5]]


def test_times(store, storage):
    times = store.create("times", data=np.array(["2031-03-01", "NaT"], "M8[s]"), storage=storage)
    times.append(np.array(["2031-03-02"], "M8[D]"))
    times[1] = datetime.datetime(2031, 1, 1, 12)
    np.testing.assert_array_equal(
        times[:], np.array(["2031-03-01", "2031-01-01T12", "2031-03-02"], "M8[s]"), strict=True
    )
    with pytest.raises(ValueError, match=r"2031-01-01T00:00:00\.500"):
        times[0] = np.datetime64("2031-01-01T00:00:00.5")
    with pytest.raises(TypeError):
        times[0] = np.timedelta64(1, "s")
    assert np.isnat(store.create("gaps", 3, "m8[ms]", storage=storage)[:]).all()


@pytest.mark.parametrize("name", ["float8_e8m0fnu", "float8_e4m3fnuz", "float8_e5m2fnuz"])
def test_every_pattern_of_a_float8_has_its_value(store, name):
    patterns = np.arange(256, dtype="u1").view(getattr(ml_dtypes, name))
    np.testing.assert_array_equal(store.create("x", data=patterns).read(dtype="f4"), patterns.astype("f4"))


def test_a_dataset_gives_dict_samples_of_any_kind(store, docs):
    store.create("names", data=list("abcd"))
    store.create("labels", data=np.arange(4), storage="mapped")
    names = {"tokens": "docs", "name": "names", "label": "labels"}
    dataset = Dataset(store, names)
    docs.append([[1]])
    store["labels"].append([4])
    assert (len(dataset), dataset[-1]["tokens"].tolist(), dataset[-1]["name"], dataset[-1]["label"]) == (
        4,
        [65535],
        "d",
        3,
    )
    store["names"].append("e")
    named = Dataset(store, names, transform=lambda sample: sample["name"] * int(sample["label"]))
    assert list(torch.utils.data.DataLoader(named, batch_size=3, num_workers=1)) == [["", "b", "cc"], ["ddd", "eeee"]]


@pytest.mark.parametrize("chunks", [None, {}])
def test_xarray_reads_text_and_times(store, chunks):
    days = np.array(["2031-03-01", "2031-03-02"], "M8[ns]")
    store.create("time", data=days, dims=["time"])
    store.create("who", data=["a", "é"], dims=["time"])
    opened = xr.open_dataset(store, engine="tstore", chunks=chunks)
    assert opened.sel(time="2031-03-02")["who"].values.item() == "é"
    assert opened["who"].values.tolist() == ["a", "é"]


def test_xarray_opens_a_store_that_has_ragged_rows(store, docs):
    store.create("n", data=[1])
    with pytest.warns(UserWarning, match="'docs'"):
        assert list(xr.open_dataset(store, engine="tstore")) == ["n"]


def test_an_ellipsis_counts_the_ragged_axis(store):
    points = store.create("points", (0, None, 2), "i4")
    points.append([[[1, 2], [3, 4]], [[5, 6]]])
    assert points[..., 0].tolist() == [[1, 3], [5]]
    with pytest.raises(IndexError):
        points[..., 0] = [[9, 9]]


@pytest.mark.parametrize(
    "day", [datetime.date(2031, 3, 1), datetime.datetime(2031, 3, 1), pd.Timestamp("2031-03-01"), "2031-03-01"]
)
@pytest.mark.parametrize("wrap", [list, pd.Series])
def test_lists_of_dates(store, day, wrap):
    items = [day] if isinstance(day, str) else [day, None]
    assert (
        store.create("x", data=wrap(items), dtype="M8[D]")[:].tolist()
        == [datetime.date(2031, 3, 1), None][: len(items)]
    )


@pytest.mark.parametrize(
    ("shape", "dtype", "value"),
    [
        ((0,), "M8[ns]", "3000-01-01T00:00:00.123456789"),
        ((0,), "m8[us]", datetime.timedelta.max),
        ((0, None), "M8[ns]", [np.array(["1500"], "M8[s]"), np.array(["2031"], "M8[ns]")]),
    ],
)
def test_a_time_never_wraps_around(store, shape, dtype, value):
    with pytest.raises(ValueError, match="cannot hold"):
        store.create("x", shape, dtype).append(value)


def test_a_follower_cuts_its_batches_by_their_bytes(store):
    blobs = store.create("blobs", data=[b""] * 5000 + [bytes(1 << 20)] * 20)
    assert [len(batch) for batch in blobs.follow(timeout=0)] == [5016, 4]


def test_lengths_compute_as_an_array_does(store):
    docs = store.create("docs", (3, None), data=[[1], [], [2, 3]])
    assert (len(docs.lengths), docs.lengths.max(), list(docs.lengths + 1)) == (3, 2, [2, 1, 3])
    assert docs[docs.lengths > 1].tolist() == [[2, 3]]
    docs[docs.lengths != 0] = [0]
    assert docs[:].tolist() == [[0], [], [0]]
    for rows in (docs, docs[:]):
        with pytest.raises(TypeError, match="do not compare"):
            assert rows == docs[:]


def test_an_empty_list_is_never_taken_for_no_rows_where_it_may_be_one(store):
    docs, names = store.create("docs", (0, None), "i4"), store.create("names", (0,), str)
    with pytest.raises(ValueError, match="no rows or one empty row"):
        docs.append([])
    docs.append([[]])
    names.append([])
    assert (docs[:].tolist(), len(names)) == ([[]], 0)
