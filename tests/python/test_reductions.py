"""Reductions give NumPy's values and types, whatever the chunks, the selection and the threads."""

import math
import tracemalloc
import warnings

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tstore

PLAIN = ["sum", "mean", "var", "std", "min", "max", "any", "all"]
SKIPPING = [f"nan{name}" for name in PLAIN[:6]]
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def random_array(random, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = np.array(
        random.integers(-3, 4, shape) / 4 + (1j * random.integers(3, size=shape) if dtype.kind == "c" else 0)
    )
    if dtype.kind != "b":
        values[random.random(shape) < random.choice([0, 0.02, 0.7])] = random.choice([np.nan, np.nan, np.inf])
    return values.astype(dtype)


def check(function, lazy, array, **options):
    try:
        wanted = function(array, **options)
    except ValueError:
        with pytest.raises(ValueError, match="empty"):
            function(lazy, **options)
        return
    found = np.asarray(function(lazy, **options))
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    if found.dtype.kind in "biu":
        np.testing.assert_array_equal(found, wanted)
        return
    precise = function(array.astype(np.clongdouble if array.dtype.kind == "c" else np.longdouble), **options)
    if found.dtype.kind == "c":  # NumPy's complex division spreads an infinity to NaN.
        np.testing.assert_array_equal(np.isfinite(found), np.isfinite(precise))
        found, precise = (np.where(np.isfinite(side), side, 0) for side in (found, precise))
    rounding = 8 * float(np.finfo(found.dtype).eps)
    scale = np.abs(array.astype(float)).max(initial=0) if array.dtype.kind in "iu" else 1
    np.testing.assert_allclose(found, precise.astype(found.dtype), rtol=rounding, atol=rounding * scale)


@given(data=st.data())
def test_any_selection_and_axes_match_numpy(store, data):
    random = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=9))
    array = random_array(random, shape, data.draw(st.sampled_from(TYPES)))
    chunks = tuple(data.draw(st.integers(1, 5)) for _ in shape)
    layout = data.draw(st.sampled_from([{"storage": "mapped"}, {"chunks": chunks}, {"chunks": chunks}]))
    fill = random_array(random, (), array.dtype)
    tensor = store.create("x", shape, array.dtype, fill_value=fill, overwrite=True, **layout)
    written = data.draw(st.just(...) | arrays.basic_indices(shape))
    model = np.full(shape, fill)
    tensor[written] = model[written] = array[written]

    keys = st.just(...) | arrays.basic_indices(shape, allow_newaxis=True)
    if shape and 0 not in shape:
        keys |= arrays.integer_array_indices(shape) | arrays.arrays(bool, shape[:1])
    key = data.draw(keys)
    chosen = np.asarray(model[key])
    axis = data.draw(st.none() | arrays.valid_tuple_axes(chosen.ndim))
    name = data.draw(st.sampled_from(PLAIN + SKIPPING))
    operand = tensor if key is ... else tensor.lazy[key]
    if data.draw(st.booleans()):
        operand = np.where(True, operand if key is not ... else tensor.lazy, model[key])
    check(getattr(np, name), operand, chosen, axis=axis, keepdims=data.draw(st.booleans()))


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("layout", [{"storage": "mapped"}, {"chunks": (7, 2, 600)}, {"chunks": (70, 3, 33)}])
def test_wide_and_long_blocks_match_numpy(store, dtype, layout):
    array = random_array(np.random.default_rng(5), (150, 3, 700), dtype)
    array[::7, 1, ::5] = array.flat[0] if dtype[0] in "iu" else np.nan
    tensor = store.create("x", data=array, **layout)
    for name in ["sum", "max", "nanmean", "nanstd", "nanmin"]:
        for axis in [None, 0, 1, 2, (0, 2)]:
            if dtype != "f2" or name not in ("sum", "nanmean", "nanstd"):
                check(getattr(np, name), tensor, array, axis=axis)


def test_the_result_does_not_depend_on_the_threads(store, storage):
    array = np.random.default_rng(1).standard_normal((1500, 1100)) * 1e3
    store.create("x", data=array, storage=storage)
    alone = tstore.open(store.path, threads=1)["x"]
    for job in (lambda a: a.sum(), lambda a: a.std(axis=0), lambda a: np.asarray(np.sin(a.lazy).mean())):
        assert job(alone).tobytes() == job(store["x"]).tobytes()


def test_sums_keep_digits_that_plain_addition_loses(store):
    random = np.random.default_rng(2)
    doubles = random.standard_normal(300_000) * 10.0 ** random.integers(-8, 8, 300_000)
    assert store.create("d", data=doubles).sum() == math.fsum(doubles)
    singles = store.create("s", data=np.full((200_000, 3), 0.1, "f4"))
    np.testing.assert_array_equal(singles.mean(axis=0), np.float32(0.1))
    far = 1e15 + random.integers(0, 8, 100_000)
    assert store.create("far", data=far).var() == pytest.approx((far - 1e15).var(), rel=1e-14)


def test_overflow_is_numpys(store):
    assert store.create("i", data=np.full(5, 2**62)).sum() == np.full(5, 2**62).sum() == 2**62
    assert store.create("h", data=np.full(5, 60_000, "f2")).sum() == np.inf
    assert store.create("f", data=np.full(5, 3e38, "f4")).mean() == np.float32(3e38)
    assert store.create("d", data=[1e200, -1e200, 0.0]).var() == np.inf


def test_unwritten_chunks_count_without_being_visited(store):
    tensor = store.create("x", (10**7, 10**6), "i4", chunks=(8, 8), fill_value=2)
    tensor[5, 7] = -10
    tensor[-1, -1] = 100
    assert tensor.sum() == 2 * 10**13 - 12 + 98
    assert (tensor.min(), tensor.max(), tensor.all()) == (-10, 100, True)
    assert tensor.var() == pytest.approx((12**2 + 98**2) / 10**13, rel=1e-9)
    wanted = np.full(10**6, 2)
    wanted[7] = -10
    np.testing.assert_array_equal(tensor.min(axis=0), wanted)
    assert np.asarray(tensor.lazy[::-2, 1::2].sum()) == 2 * 25 * 10**11 - 12 + 98


def test_numpys_other_arguments(store):
    array = np.random.default_rng(3).integers(0, 200, (6, 5)).astype("u1")
    tensor, mask = store.create("x", data=array, chunks=(4, 2)), array % 3 > 0
    calls = [
        (np.sum, {"dtype": "u1"}),
        (np.sum, {"dtype": "f4", "axis": 0, "initial": 5}),
        (np.sum, {"where": mask, "axis": -1}),
        (np.mean, {"where": mask, "axis": 0, "keepdims": True}),
        (np.std, {"where": mask[0], "ddof": 1}),
        (np.var, {"correction": 1, "dtype": "f4"}),
        (np.max, {"where": mask, "initial": 150, "axis": 1}),
        (np.all, {"where": mask}),
        (np.count_nonzero, {"axis": 0}),
        (np.add.reduce, {}),
    ]
    for function, options in calls:
        found, wanted = function(tensor, **options), function(array, **options)
        assert found.dtype == wanted.dtype
        np.testing.assert_allclose(found, wanted, rtol=1e-6)
    out = np.empty(5)
    assert np.mean(tensor, 0, out=out) is out
    np.testing.assert_allclose(out, array.mean(0))
    assert np.asarray(tensor.lazy[:0].max(initial=7)) == 7
    with pytest.raises(np.exceptions.AxisError):
        tensor.sum(axis=2)


def test_times_and_small_floats(store):
    dates = np.array(["2031-03-01", "NaT", "2030-01-01"], "M8[D]")
    tensor = store.create("dates", data=dates)
    assert np.isnat(tensor.max())
    assert (np.nanmin(tensor), np.nanmax(tensor)) == (dates[2], dates[0])
    spans = np.array([-7, 2, 0], "m8[s]")
    assert (store.create("spans", data=spans).mean(), store["spans"].sum()) == (spans.mean(), spans.sum())
    with pytest.raises(TypeError):
        tensor.sum()
    with pytest.raises(TypeError, match="text"):
        store.create("words", data=["a"]).max()
    ones = store.create("ones", data=np.ones(1024, ml_dtypes.bfloat16))
    assert (ones.sum(), ones.sum().dtype) == (1024, ml_dtypes.bfloat16)


@pytest.mark.parametrize("function", [np.mean, np.nanstd, np.max, np.count_nonzero])
def test_numpys_functions_do_not_load_the_tensor(store, function, monkeypatch):
    tensor = store.create("x", data=np.ones((4000, 1000)))
    monkeypatch.setattr(tstore.Tensor, "__array__", None)
    tracemalloc.start()
    with warnings.catch_warnings(action="error"):
        assert function(tensor, axis=0).shape == (1000,)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tensor.nbytes / 4


def test_a_transaction_reduces_its_own_writes_and_relies_on_what_it_read(store, elsewhere):
    tensor = store.create("x", data=np.arange(10), chunks=(4,))
    with pytest.raises(tstore.ConflictError), store.transaction() as transaction:
        transaction["x"][0] = 100
        assert transaction["x"].sum() == 145
        elsewhere(tensor.write, 9, 0)
    tensor.append(np.array([7]))
    assert tensor.sum() == 43


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.sum(x, dtype=object),
        lambda x: np.nanmean(x, axis=0, dtype=np.longdouble),
        lambda x: np.var(x, axis=0, mean=np.zeros((1, 3))),
        lambda x: np.logical_or.reduce(x, dtype=bool),
        lambda x: np.logical_and.reduce(x, initial=False),
        lambda x: np.maximum.reduce(x, dtype="f8"),
        lambda x: np.sum(x[0, 0, ...], axis=0),
        lambda x: np.mean(x.astype("m8[s]"), where=np.array([True, False, True])),
        lambda x: 5 in x,
    ],
)
def test_numpys_rarer_arguments_give_its_results(store, call):
    array = np.array([[2**61, 1, 2], [2**61 + 1, 4, 5]])
    np.testing.assert_array_equal(np.asarray(call(store.create("x", data=array).lazy)), call(array), strict=True)
