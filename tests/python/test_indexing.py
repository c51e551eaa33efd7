"""Indexing equals NumPy's, in values, shapes and error types."""

import math
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)


@st.composite
def items(draw, extents):
    """One index item for the next of `extents`, valid more often than not, and the number of axes it takes."""
    extent = extents[0] if extents else 1
    positions = st.integers(-extent, extent - 1) if extent and draw(st.integers(0, 9)) else st.integers(-7, 7)
    kind = draw(st.sampled_from(["integer", "slice"] * 3 + ["array", "list", "mask"] * 2 + ["none", "ellipsis", "odd"]))
    if kind == "integer":
        return draw(st.sampled_from([int, np.int64, np.int8, np.array]))(draw(positions)), 1
    if kind == "slice":
        bounds = st.none() | st.integers(-7, 7) | st.sampled_from([-(2**70), 2**70])
        return slice(draw(bounds), draw(bounds), draw(bounds.filter(lambda step: step != 0))), 1
    if kind in ("array", "list"):
        array = draw(
            arrays.arrays(np.int64, st.sampled_from([(0,), (1,), (2,), (2,), (3, 1), (3, 2)]), elements=positions)
        )
        dtype = draw(st.sampled_from(["i8", ">i4", "i1", "u2"] if (array >= 0).all() else ["i8", ">i4", "i1"]))
        return (array.tolist() if kind == "list" else array.astype(dtype)[::-1]), 1
    if kind == "mask":
        shape = tuple(extents[: draw(st.integers(0, 2))]) if draw(st.integers(0, 9)) else (2,)
        mask = draw(arrays.arrays(bool, shape))
        return draw(st.sampled_from([mask, mask.tolist()])), len(shape)
    if kind == "odd":
        return draw(st.sampled_from([1.0, "a", [0.5], np.zeros(0), 2**70])), 1
    return (None, 0) if kind == "none" else (..., draw(st.integers(0, len(extents))))


@st.composite
def keys(draw, shape):
    key, extents = [], list(shape)
    for _ in range(draw(st.integers(0, len(shape) + 1))):
        item, taken = draw(items(extents))
        key.append(item)
        extents = extents[taken:]
    return key[0] if len(key) == 1 and draw(st.booleans()) else tuple(key)


def pair(store, storage, data):
    shape = data.draw(shapes)
    array = np.arange(math.prod(shape), dtype=data.draw(st.sampled_from(["i4", "f8", "c8"]))).reshape(shape)
    chunks = [data.draw(st.integers(1, 4)) for _ in shape] if storage == "chunked" else None
    return array, store.create("x", data=array, storage=storage, chunks=chunks, overwrite=True)


def in_c_order(item):
    """NumPy lets the last of repeated indices win only if it walks the arrays in this order."""
    if isinstance(item, tuple):
        return tuple(map(in_c_order, item))
    return np.array(item, order="C") if isinstance(item, np.ndarray) else item


def outcome(call):
    try:
        return call()
    except (IndexError, ValueError, TypeError) as error:
        return type(error)


@given(st.data())
def test_reading_equals_numpy(store, storage, data):
    array, tensor = pair(store, storage, data)
    key = data.draw(keys(array.shape))
    expected, got = outcome(lambda: array[key]), outcome(lambda: tensor[key])
    if isinstance(expected, type):
        assert got is expected
    else:
        assert type(got) is type(expected)
        np.testing.assert_array_equal(got, expected, strict=True)


@given(st.data())
def test_assigning_equals_numpy(store, storage, data):
    array, tensor = pair(store, storage, data)
    key = data.draw(keys(array.shape))
    selected = outcome(lambda: array[key])
    if isinstance(selected, type):
        value = 7
    else:
        shape = [data.draw(st.sampled_from([extent] * 6 + [1, 1, 2])) for extent in selected.shape]
        shape = [1] * data.draw(st.sampled_from([0, 0, 0, 1])) + shape[data.draw(st.integers(0, 1)) :]
        value = -np.arange(1, math.prod(shape) + 1).reshape(shape)
        layouts = [value, value.astype(">i2"), value.astype(np.float32, order="F"), np.flip(value), value.tolist()]
        value = layouts[data.draw(st.integers(0, len(layouts) - 1))]
    before = array.copy()
    expected = outcome(lambda: array.__setitem__(in_c_order(key), in_c_order(value)))
    assert outcome(lambda: tensor.__setitem__(key, value)) is expected
    np.testing.assert_array_equal(tensor[...], before if expected else array, strict=True)


@given(st.data())
def test_outer_indexing_equals_ix(store, storage, data):
    array, tensor = pair(store, storage, data)
    key = [data.draw(st.lists(st.integers(-n, n - 1), max_size=4)) if n else [] for n in array.shape]
    grid = np.ix_(*(np.array(positions, np.intp) for positions in key))
    np.testing.assert_array_equal(tensor.oindex[tuple(key)], array[grid], strict=True)
    tensor.oindex[tuple(key)] = array[grid] = -np.arange(array[grid].size).reshape(array[grid].shape)
    np.testing.assert_array_equal(tensor[...], array)


def test_bad_slices_raise_what_numpy_does(store):
    tensor = store.create("x", data=np.arange(3))
    for key in (slice(None, None, 0), slice(0.5), slice("a", None), [[0], [0, 1]]):
        assert outcome(lambda key=key: tensor[key]) is outcome(lambda key=key: np.arange(3)[key])


def test_a_huge_unsigned_index_never_wraps(store, storage):
    tensor = store.create("x", data=np.arange(3), storage=storage)
    for key in (np.array([2**64 - 1], np.uint64), np.uint64(2**64 - 1), np.array(2**64 - 1, np.uint64)):
        with pytest.raises(IndexError):
            tensor[key]


@pytest.mark.parametrize(
    ("dtype", "value", "saturated"),
    [
        ("uint8", 300, 255),
        ("uint8", -1, 0),
        ("uint8", 1.5, 1),
        ("uint8", float("nan"), 0),
        ("int64", 2**70, 2**63 - 1),
        ("float32", 1 + 2j, 1),
        ("float16", 70000, 65504),
        (ml_dtypes.float8_e4m3fn, float("inf"), 448),
    ],
)
def test_a_value_that_the_type_cannot_hold_needs_a_cast(store, storage, dtype, value, saturated):
    tensor = store.create("x", 2, dtype, storage=storage, fill_value=7)
    with pytest.raises(ValueError, match="hold"):
        tensor[...] = [3, value]
    assert tensor[...].tolist() == [7, 7]
    tensor.write(..., [3, value], cast=True)
    assert tensor[...].tolist() == [3, saturated]


def test_large_integers_in_a_list_are_never_rounded(store):
    tensor = store.create("x", 2, "uint64")
    tensor[...] = [2**63 + 1, 1.0]
    assert tensor[...].tolist() == [2**63 + 1, 1]
    assert store.create("f", dtype="float32", data=[2**70])[0] == 2.0**70
    with pytest.raises(TypeError):
        tensor[0] = None
    with pytest.raises(TypeError):
        tensor[0] = "1"


def test_sources_of_any_layout_are_not_copied(store, storage):
    base = np.arange(1 << 20, dtype=np.float32).reshape(1024, 1024)
    tensor = store.create("x", base.shape, base.dtype, storage=storage)
    out = np.empty_like(base)
    for source in (base.T, base[::-1, ::-1], base.astype(">f4"), np.broadcast_to(base[0], base.shape)):
        tracemalloc.start()
        tensor[...] = source
        assert tensor.read(out=out) is out
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < base.nbytes / 100
        np.testing.assert_array_equal(out, source)
