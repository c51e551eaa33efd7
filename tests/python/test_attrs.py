"""Attributes keep their types, and a change inside a value is stored, or raises."""

import copy
import datetime
import json
import pickle

import ml_dtypes
import numpy as np
import pytest
import yaml

import tstore

RUN = {"epoch": 1, "losses": [3, 1, 2], "layers": [{"size": 4}]}


@pytest.fixture(params=["store", "tensor", "transaction"])
def attrs(request, store):
    store.create("x", 1, attrs={"run": RUN})
    store.attrs["run"] = RUN
    if request.param == "transaction":
        with store.transaction() as transaction:
            yield transaction["x"].attrs
    else:
        yield store.attrs if request.param == "store" else store["x"].attrs


@pytest.mark.parametrize(
    "change",
    [
        "a['run']['epoch'] = 2",
        "a['run']['epoch'] += 1",
        "del a['run']['epoch']",
        "a['run'] |= {'seed': 7}",
        "a['run'].update(seed=7, self=1)",
        "a['run'].clear()",
        "a['run'].pop('layers').append(1)",
        "a['run'].setdefault('notes', []).append('a')",
        "a['run']['layers'][0]['size'] = 8",
        "a['run']['losses'] += [0]",
        "a['run']['losses'][1:] = []",
        "a['run']['losses'].sort(reverse=True)",
        "x = a['run']['losses']; x.insert(0, 9); x.remove(1); x.pop(); x.extend([5]); x.reverse(); x *= 2; del x[0]",
        "x = a['run']; x['new'] = {'list': []}; x['new']['list'].append({}); x['new']['list'][0]['deep'] = 1",
        "x = a['run']; x['epoch'] = 2; a['run'] = x",
        "x = a['run']\nfor key in x: x[key] = 0",
        "a.get('run')['epoch'] = 2",
        "a.setdefault('log', []).append(1)",
        "a.pop('run')['epoch'] = 2",
        "a.popitem()[1]['epoch'] = 2",
        "for value in a.values(): value['epoch'] = 2",
        "for key, value in a.items(): value['epoch'] = 2",
    ],
)
def test_changes_act_as_on_a_dict(attrs, change):
    model = {"run": copy.deepcopy(RUN)}
    exec(change, {"a": model})
    exec(change, {"a": attrs})
    assert dict(attrs) == model != {"run": RUN}


def test_values_serialize_as_plain_ones_and_their_copies_are_free(attrs):
    run = attrs["run"]
    assert (json.dumps(run), yaml.safe_dump(run), yaml.dump(run), repr(run)) == (
        json.dumps(RUN),
        yaml.safe_dump(RUN),
        yaml.dump(RUN),
        repr(RUN),
    )
    for free in (run.copy(), copy.copy(run), copy.deepcopy(run), pickle.loads(pickle.dumps(run))):
        assert (type(free), type(free["losses"]), free) == (dict, list, RUN)
        free["layers"][0].clear()
    assert attrs["run"] == RUN


def test_a_change_that_cannot_be_stored_raises_and_is_undone(store):
    store.attrs["run"] = RUN
    for error, run, value in [
        (TypeError, store.attrs["run"], object()),
        (tstore.ReadOnlyError, store.snapshot().attrs["run"], 0),
        (tstore.ReadOnlyError, tstore.open(store.path).attrs["run"], 0),
    ]:
        with pytest.raises(error):
            run["losses"].append(value)
        assert run == store.attrs["run"] == RUN


def test_a_stale_value_never_undoes_another_write(store):
    store.attrs["run"] = RUN
    stale = store.attrs["run"]
    store.attrs["run"]["seed"] = 7
    with pytest.raises(tstore.ConflictError, match="'run' has changed"):
        stale["epoch"] = 2
    assert store.attrs["run"] == {**RUN, "seed": 7}


def test_a_change_cannot_escape_an_open_transaction(store):
    store.attrs["run"] = RUN
    with store.transaction(), pytest.raises(ValueError, match="transaction open"):
        store.attrs["run"]["epoch"] = 2


def test_a_transaction_relies_only_on_the_keys_that_it_read(store, elsewhere):
    store.attrs.update(a=1, b=1)

    def add(meanwhile):
        with store.transaction() as transaction:
            transaction.attrs[f"beside {meanwhile}"] = transaction.attrs["a"] + ("absent" in transaction.attrs)
            elsewhere(store.attrs.update, {meanwhile: 2})

    add("b")
    assert dict(store.attrs) == {"a": 1, "b": 2, "beside b": 1}
    for key in ("a", "absent"):
        with pytest.raises(tstore.ConflictError):
            add(key)


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (float("-inf"), {"_float": "-inf"}),
        (b"\0\xff", {"_dtype": "bytes", "_value": "AP8="}),
        (np.float32(0.1), {"_dtype": "float32", "_value": 0.1}),
        (np.float32("nan"), {"_dtype": "float32", "_value": "nan"}),
        (np.uint64(2**64 - 1), {"_dtype": "uint64", "_value": 2**64 - 1}),
        (ml_dtypes.bfloat16(1.5), {"_dtype": "bfloat16", "_value": 1.5}),
        (np.complex64(1 - 2j), {"_dtype": "complex64", "_value": {"re": 1, "im": -2}}),
        (np.array([[1], [2]], "i2"), {"_dtype": "int16", "_value": [[1], [2]]}),
        (np.array([True]), {"_dtype": "bool", "_value": [True]}),
        (np.array([-0.0, np.inf]), {"_dtype": "float64", "_value": [0, "inf"]}),
        (np.zeros((0, 3)), {"_dtype": "float64", "_value": [], "_shape": [0, 3]}),
        (np.array(["2031-03", "NaT"], "M8[D]"), {"_dtype": "datetime64[D]", "_value": ["2031-03-01", "NaT"]}),
        (np.array([5, "NaT"], "m8[ms]"), {"_dtype": "timedelta64[ms]", "_value": [5, "NaT"]}),
    ],
)
def test_a_value_keeps_its_type_at_any_depth(store, value, stored):
    store.attrs.update(top=value, run={"inner": []})
    store.attrs["run"]["inner"].append(value)
    store.attrs["run"]["epoch"] = 1
    assert json.loads(store._native.attr("top")) == stored
    run = store.attrs["run"]
    for found in (store.attrs["top"], run["inner"][0], run.copy()["inner"][0], store.attrs.pop("top")):
        assert (type(found), repr(found)) == (type(value), repr(value))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_floats_come_back_exactly(store, dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(4096), dtype)
    store.attrs["values"] = values
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(store.attrs["values"].astype("f8"), values.astype("f8"))


def test_what_json_has_a_type_for_stays_plain(store):
    store.attrs["all"] = [np.float64(1.5), np.int64(2), np.True_, np.array(["a"])]
    assert store._native.attr("all").replace(" ", "") == '[1.5,2,true,["a"]]'


def test_pythons_times_come_back_as_numpys(store):
    store.attrs["times"] = [datetime.date(2031, 3, 1), datetime.timedelta(seconds=1)]
    assert store.attrs["times"] == [np.datetime64("2031-03-01"), np.timedelta64(1, "s")]


def test_an_array_cannot_be_changed_unseen(store):
    store.attrs["run"] = {}
    run, mine = store.attrs["run"], np.array([1, 2])
    run["range"] = mine
    mine[0] = 7
    for array in (run["range"], store.attrs["run"]["range"]):
        assert array.tolist() == [1, 2]
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_a_dict_stays_a_dict_or_is_refused(store):
    for value in ({"_dtype": "int8", "_value": 1.5}, {"_dtype": "O", "_value": 1}, {"_float": [1]}):
        store.attrs["odd"] = value
        assert store.attrs["odd"] == value
    with pytest.raises(ValueError, match="would read back as"):
        store.attrs["odd"] = {"_dtype": "int8", "_value": 1}
