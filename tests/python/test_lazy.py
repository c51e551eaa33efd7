"""Lazy expressions: their values, and what writing one promises."""

import multiprocessing
import os
import signal

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tstore
from tstore import _evaluation, _indexing, _transform

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

STEPS = [
    lambda a, b: a + b,
    lambda a, b: b * a - a,
    lambda a, b: np.sqrt(abs(a) * 2.5) / (b + 1),
    lambda a, b: np.where(a > b, a, 3),
    lambda a, b: a.astype("i2") ** 2,
    lambda a, b: np.maximum(a, b, dtype="f8"),
    lambda a, b: np.divmod(a, 3)[1] + (a == b),
    lambda a, b: np.clip(a, 1, b),
    lambda a, b: a - a.sum(axis=tuple(range(a.ndim))[:1], dtype="i8"),
    lambda a, b: a.T.T + (2 - a),
]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_evaluation.Evaluation.block_for, "__defaults__", (32,))
    monkeypatch.setattr(_evaluation, "_PRODUCT_BLOCK_BYTES", 96)
    monkeypatch.setattr(_evaluation, "_RESIDENT_BYTES", 64)
    monkeypatch.setattr(_transform, "_WINDOW_BYTES_PER_THREAD", 32)
    monkeypatch.setattr(_indexing, "_CHEAP_ELEMENTS", 1)


def keys_for(shape):
    keys = arrays.basic_indices(shape, allow_newaxis=True)
    if shape and 0 not in shape:
        rows = st.lists(st.integers(-shape[0], shape[0] - 1), max_size=5)
        keys |= rows | arrays.integer_array_indices(shape) | arrays.arrays(bool, shape[:2])
        if len(shape) > 2:
            keys |= st.tuples(rows, st.sampled_from([slice(None), ..., 0]), st.just([-1]))
            keys |= st.tuples(st.just(slice(None, None, -2)), st.just([[0], [-1]]), st.just(-1))
    return keys


def stored(store, name, data, shape):
    array = (
        np.random.default_rng(len(shape)).integers(0, 100, shape).astype(data.draw(st.sampled_from(["u1", "i4", "f4"])))
    )
    chunks = tuple(data.draw(st.integers(1, 4)) for _ in shape)
    layout = data.draw(st.sampled_from([{"storage": "mapped"}, {"chunks": chunks}]))
    return store.create(name, data=array, overwrite=True, **layout), np.asarray(array)


@given(data=st.data())
def test_expressions_match_numpy(store, small_blocks, data):
    shape = data.draw(arrays.array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=7))
    x, a = stored(store, "x", data, shape)
    z, b = stored(store, "z", data, data.draw(arrays.broadcastable_shapes(shape, min_side=0, max_side=7, max_dims=3)))
    lazy, wanted = x.lazy, a
    for step in data.draw(st.lists(st.sampled_from(STEPS), max_size=3)):
        lazy, wanted = step(lazy, data.draw(st.sampled_from([z, z.lazy, b]))), step(wanted, b)
    for _ in range(data.draw(st.integers(0, 2))):
        key = data.draw(keys_for(wanted.shape))
        lazy, wanted = lazy[key], np.asarray(wanted[key])
    assert (lazy.shape, lazy.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_array_equal(np.asarray(lazy), wanted, strict=True)
    np.testing.assert_array_equal(store.create("y", data=lazy, overwrite=True)[...], wanted, strict=True)


@given(data=st.data())
def test_writing_to_any_selection_matches_numpy(store, small_blocks, data):
    shape = data.draw(arrays.array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=7))
    y, model = stored(store, "y", data, shape)
    key = data.draw(keys_for(shape))
    chosen = np.shape(model[key])
    x, a = stored(store, "x", data, chosen[data.draw(st.integers(0, len(chosen))) :])
    y[key] = x.lazy + 1
    model[key] = a + 1
    np.testing.assert_array_equal(y[...], model)


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_value_that_reads_its_target_sees_none_of_the_write(store, small_blocks, in_transaction):
    model = np.arange(144.0).reshape(12, 12)
    store.create("x", data=model, chunks=(2, 5))
    for step in (lambda a: a[::-1] + a, lambda a: a.T, lambda a: a - a.mean(axis=0), lambda a: a * 2, lambda a: a[3]):
        with store.transaction() if in_transaction else tstore.open(store.path, "r+") as editor:
            editor["x"].write(..., step(editor["x"].lazy))
            editor["x"][1:] = editor["x"].lazy[:-1]
        model[...] = step(model.copy())
        model[1:] = model[:-1].copy()
        np.testing.assert_allclose(store["x"][...], model, atol=1e-9)


@pytest.mark.parametrize(
    ("left", "right"),
    [((9, 7), (7,)), ((9, 7), (7, 5)), ((7,), (7, 5)), ((7,), (7,)), ((2, 1, 4, 7), (3, 7, 2)), ((3, 0), (0, 2))],
)
def test_matrix_products_match_numpy(store, small_blocks, left, right):
    a, b = (np.random.default_rng(1).integers(9, size=shape).astype("f2") for shape in (left, right))
    x, q = store.create("x", data=a, chunks=(3,) * a.ndim), store.create("q", data=b, storage="mapped")
    for found in (x @ b, a @ q, x @ q, np.matmul(x, b), np.asarray(x @ q.lazy), np.asarray((x.lazy + 0) @ b)):
        np.testing.assert_array_equal(found, a @ b, strict=True)
    with pytest.raises(ValueError, match="no matrix product"):
        x @ np.ones(6)


def test_in_place_operators_are_one_commit_each(store, small_blocks):
    x = original = store.create("x", data=np.arange(100, dtype="u1"), chunks=(7,))
    before = store.generation
    x *= 3
    store["x"] += x
    np.subtract(x, 1, out=x)
    assert x is original
    assert store.generation == before + 3
    np.testing.assert_array_equal(x[...], np.arange(100, dtype="u1") * 6 - 1)
    with pytest.raises(TypeError):
        x *= 0.5
    x[x.lazy > 50] = 0
    assert x.max() == 49


def test_what_cannot_be_all_or_nothing_is_refused(store):
    mapped = store.create("m", data=np.arange(4), storage="mapped")
    with pytest.raises(tstore.UnsupportedError, match="view"):
        mapped *= 2
    with pytest.raises(tstore.ReadOnlyError):
        store.create("c", data=[1], constant=True).__imul__(2)
    np.testing.assert_array_equal(
        store.create("m", data=mapped.lazy * 2, storage="mapped", overwrite=True), [0, 2, 4, 6]
    )
    assert store.keys() == ["c", "m"]


def test_a_failure_half_way_changes_nothing(store, small_blocks, storage):
    x, y = store.create("x", data=np.arange(300), chunks=(8,)), store.create("y", (300,), "u1", storage=storage)
    with pytest.raises(ValueError, match="uint8"):
        y[...] = x.lazy + 1
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        y[...] = 1 // (x.lazy - 290) * 0
    assert not y.any()
    y.write(..., x.lazy, cast=True)
    assert y[-1] == 255


def calling(callback, lazy):
    """The same values, by a step that calls back for each block."""

    def step(block):
        if block.size:
            callback(block)
        return block

    return tstore._lazy.elementwise(step, lazy)


def test_shapes_that_do_not_broadcast_fail_before_anything_is_read(store):
    x = store.create("x", data=np.ones((3, 4)))
    unread = calling(pytest.fail, x.lazy)
    with pytest.raises(ValueError, match=r"\(3, 4\) and \(3,\)"):
        unread + np.ones(3)
    with store.transaction() as transaction:
        with pytest.raises(ValueError, match="broadcast"):
            transaction["x"][:2] = unread - unread.mean()
        transaction["x"][0] = 2
    assert x.sum() == 16


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_or_interrupted_transform_changes_nothing(store, small_blocks, ending):
    x = store.create("x", data=np.arange(4000), chunks=(8,))

    def transform():
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
        x[...] = calling(lambda block: block[0] == 2000 and os.kill(os.getpid(), ending), x.lazy) * 2

    child = multiprocessing.get_context("fork").Process(target=transform)
    child.start()
    child.join(60)
    assert child.exitcode == (1 if ending == signal.SIGINT else -ending)
    np.testing.assert_array_equal(x[...], np.arange(4000))
    assert store.verify() == []


@pytest.mark.parametrize("replaces", [False, True])
def test_a_transform_that_races_a_writer_loses_no_write(store, elsewhere, replaces):
    store.create("x", data=np.ones(100), chunks=(10,))
    rivals = [5]

    def transform():
        value = calling(lambda block: rivals and elsewhere(store["x"].write, 0, rivals.pop()), store["x"].lazy) * 2
        store.create("x", data=value, overwrite=True) if replaces else store["x"].write(..., value)

    transform()
    assert store["x"][:2].tolist() == [10, 2]
    rivals += [7, 8, 9]
    with pytest.raises(tstore.ConflictError):
        transform()
    assert store["x"][:2].tolist() == [7, 2]


def test_an_expression_and_blocks_see_one_generation(store, small_blocks, elsewhere):
    x, z = (store.create(name, data=np.zeros(64), chunks=(4,)) for name in "xz")
    raced = calling(lambda block: elsewhere(lambda: [tensor.write(..., 1) for tensor in (x, z)]), x.lazy) + z
    assert not np.asarray(raced).any()
    seen = np.empty(64)
    for key, block in x.blocks(max_bytes=100):
        x[...] = 2
        seen[key] = block
        assert len(block) <= 12
    assert (seen == 1).all()
    assert sum(block.sum() for _, block in (x.lazy + z).blocks(100)) == 3 * 64
    x.resize(3)
    with pytest.raises(tstore.ConflictError, match="shrunk"):
        np.asarray(raced)


def test_a_sparse_tensor_stays_sparse(store):
    x = store.create("x", (10**6, 10**6), "f4", chunks=(16, 16))
    x[77, 99] = 3
    x *= 2
    y = store.create("y", data=np.sqrt(x.lazy * 6))
    assert (x.sum(), y.sum(), y.chunks) == (6, 6, (16, 16))


def test_a_long_chain_and_a_shared_step_cost_their_length(store):
    x = store.create("x", data=np.ones(3))
    total = doubled = x.lazy
    for _ in range(2000):
        total = total + x
    for _ in range(60):
        doubled = doubled + doubled
    assert (float(total[0]), float(doubled.max()), f"{total.mean():.1f}") == (2001, 2.0**60, "2001.0")


def test_asarray_of_a_mapped_tensor_copies_only_where_it_must(store):
    x = store.create("x", data=np.arange(4), storage="mapped")
    shared, copied, converted = np.asarray(x), np.array(x), np.asarray(x, "f4")
    x[0] = 9
    assert (shared[0], copied[0], converted[0]) == (9, 0, 0)
    assert not shared.flags.writeable


def test_other_libraries_still_get_an_array_of_their_own(store):
    x = store.create("x", data=np.arange(4.0))
    labelled = xr.DataArray(x)
    labelled[0] = 7
    total = np.ones(4)
    total += x
    assert (x[0], total[3], np.median(x), np.shape(x)) == (0, 4, 1.5, (4,))
    with pytest.raises(TypeError, match="copy"):
        np.add.at(x, [0], 1)


@pytest.mark.parametrize("chunks", [(-1, 4, 4), (3, -1, -1)])
def test_minus_one_is_a_whole_axis(store, chunks):
    array = np.arange(600).reshape(10, 6, 10)
    copy = store.copy(store.create("x", data=array, chunks=(1, -1, -1)), "y", chunks=chunks)
    assert copy.chunks == tuple(
        extent if step == -1 else step for step, extent in zip(chunks, array.shape, strict=True)
    )
    np.testing.assert_array_equal(copy, array)
    with pytest.raises(ValueError, match="no length yet"):
        store.create("z", (0, 3), chunks=(-1, 3))


def test_a_loop_of_shifts_or_reductions_costs_its_length(store):
    model = np.random.default_rng(0).random(400)
    x, blocks = store.create("x", data=model), []
    for step, turns in [
        (lambda a: (a[1:] + a[:-1]) / 2, 100),
        (lambda a: a[::-1] + 1, 1500),
        (lambda a: a - a.mean(), 200),
    ]:
        lazy, wanted = calling(blocks.append, x.lazy), model
        for _ in range(turns):
            lazy, wanted = step(lazy), step(wanted)
        np.testing.assert_allclose(lazy.compute(), wanted, atol=1e-12)
    assert len(blocks) < 200


@pytest.mark.parametrize("use", ["write", "create", "sum", "asarray", "blocks"])
def test_chunks_that_lie_across_each_other_are_decoded_once(store, small_blocks, monkeypatch, use):
    for module in (_evaluation, _transform):
        monkeypatch.setattr(module, "LARGEST_UNIT_BYTES", 2 * 40 * 8)
    model = np.arange(1600.0).reshape(40, 40)
    maps, series = (store.create(f"{chunks}", data=model, chunks=chunks) for chunks in [(1, 40), (40, 1)])
    decoded, selection = [], _evaluation.Evaluation._selection

    def counting(self, node, box):
        if found := selection(self, node, box):
            decoded.append(len(box[found[0].chunks().index(1)]))
        return found

    monkeypatch.setattr(_evaluation.Evaluation, "_selection", counting)
    both = maps.lazy + series
    if use == "write":
        series[...] = both
    found = {
        "write": lambda: series[...],
        "create": lambda: store.create("new", data=maps, chunks=(40, 1))[...] * 2,
        "sum": lambda: both.sum(axis=()).compute(),
        "asarray": both.compute,
        "blocks": lambda: np.concatenate([block for _, block in both.blocks(320)]),
    }[use]()
    np.testing.assert_array_equal(found, 2 * model)
    assert 40 <= sum(decoded) <= 80


def test_every_way_of_changing_in_place_reaches_the_store(store):
    model = np.arange(9).reshape(3, 3)
    x, y = store.create("x", data=model, attrs={"units": "K"}), store.create("y", data=model)
    for a, b in [(x, y), (model, rest := model.copy())]:
        a @= np.arange(9).reshape(3, 3)
        np.divmod(a, 7, out=(a, b))
        np.clip(a, 3, 12, out=a)
        np.clip(getattr(a, "lazy", a), 4, 11, a)
    np.testing.assert_array_equal([store["x"], y], [model, rest])
    assert x.attrs == {"units": "K"}
    with pytest.raises(ValueError, match="shape"):
        x @= np.ones((3, 1), int)
    with pytest.raises(TypeError):
        x @= np.ones((3, 3))


def test_rows_appended_after_an_expression_was_made_are_not_lost(store, storage):
    x = store.create("x", data=[[1, 2]], storage=storage)
    doubled = x.lazy * 2
    x.append([3, 4])
    for replace in (lambda: x.write(slice(None), doubled), lambda: store.__setitem__("x", doubled)):
        with pytest.raises(tstore.ConflictError, match="resized"):
            replace()
    assert (store.keys(), x[...].tolist()) == (["x"], [[1, 2], [3, 4]])


def test_a_tensor_is_replaced_by_its_own_values(store):
    store.create("x", data=[1, 2])
    with store.snapshot() as before:
        with store.transaction() as transaction:
            transaction["x"].append(3)
            transaction.create("x", data=transaction["x"], dtype="f4", overwrite=True)
        np.testing.assert_array_equal(store["x"], np.float32([1, 2, 3]), strict=True)
        store["x"] = before["x"].lazy * 2
    assert store["x"][...].tolist() == [2, 4]


def test_a_counter_that_races_loses_no_step(store, elsewhere):
    store.create("n", data=0)
    rivals = [10]
    store["n"] = calling(lambda block: rivals and elsewhere(store["n"].write, ..., rivals.pop()), store["n"].lazy) + 1
    assert store["n"][()] == 11


def test_a_large_tensor_is_assigned_in_blocks(store):
    x, y = (store.create(name, (10**6, 10**6), "f4", chunks=(16, 16)) for name in "xy")
    x[5, 7], y[99, 99] = 3, 4
    y[...] = x
    assert (y[5, 7], y.sum()) == (3, 3)


def test_a_mapped_operand_may_overlap_the_view_that_is_changed(store):
    x = store.create("x", data=np.arange(10**5), storage="mapped")
    x.view(writable=True)[::-1] += x
    assert (x[...] == 10**5 - 1).all()


@pytest.mark.parametrize("options", [{"dtype": "int8"}, {"chunks": (1, 1)}, {"dims": ["a", "b"]}])
def test_a_failed_replacement_names_the_tensor_and_keeps_it(store, options):
    x = store.create("x", data=[1, 2, 300])
    with pytest.raises(ValueError, match="'x'"):
        store.create("x", data=x.lazy + 1, overwrite=True, **options)
    assert store.keys() == ["x"] and x[...].tolist() == [1, 2, 300]
