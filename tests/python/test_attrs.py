"""A change inside an attribute's value is stored, or raises."""

import copy
import json
import pickle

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
