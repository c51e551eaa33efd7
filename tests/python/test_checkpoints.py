"""Checkpoints: what they take, what they cost, and the tags that keep them."""

import argparse
import collections
import datetime
import itertools
import json
import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch

import tstore
from tstore.torch import load_state_dict, save_state_dict

FORK = multiprocessing.get_context("fork")
Pair = collections.namedtuple("Pair", "low high")
MEBIBYTE = 1 << 20


def weights(seed, size=MEBIBYTE // 4):
    return torch.from_numpy(np.random.default_rng(seed).random(size, "f4"))


def disk_mebibytes(store):
    files = {path.stat().st_ino: path.stat() for path in store.path.rglob("*") if path.suffix in (".npy", ".seg")}
    return round(sum(status.st_blocks for status in files.values()) * 512 / MEBIBYTE)


def test_a_training_state_comes_back_with_its_types(store):
    state = {
        "scheduler": collections.Counter({30: 1}),
        "counts": collections.defaultdict(list, a=[1.5, None, True]),
        "size": torch.Size([2, 3]),
        "pair": Pair(1, "b"),
        "types": [torch.bfloat16, np.dtype("f2"), torch.device("cuda:1"), Path("/data/é"), range(3), slice(1, None)],
        "blobs": [b"\0\xff", bytes(5000), bytearray(b"ab")],
        "sets": ({1, 2}, frozenset({"a"}), collections.deque([0.5], 4)),
        "random": [random.Random(1).getstate(), np.random.default_rng(1).bit_generator.state],
        "legacy": np.random.RandomState(1).get_state(),
        "arguments": argparse.Namespace(rate=1e-3, odd=[float("nan"), 1j, np.int16(3)]),
        "when": [datetime.datetime(2031, 3, 1, 12, tzinfo=datetime.UTC), datetime.timedelta(3, 4)],
        "names": np.array(["a", "bc"]),
        (1, "x"): {None: 1, 2.5: 2, "_float": "nan", "tags": ["x"]},
        1: torch.zeros(2),
        "1": torch.ones(2),
        "a": {"b": torch.full((), 2.0), "": torch.zeros(0, 3)},
        "a/b": torch.nn.Parameter(torch.full((1,), 3.0)),
        "long\n" * 200: torch.eye(2).T,
    }
    save_state_dict(store, state, "first")
    for zero_copy in (False, True):
        loaded = load_state_dict(store, "first", zero_copy=zero_copy)
        assert repr(loaded) == repr(state)
        assert type(loaded["pair"]) is Pair
    save_state_dict(store, {})
    assert store.keys() == []


@pytest.mark.parametrize(
    "value",
    [object(), torch.eye(2).to_sparse(), torch.empty(1, device="meta"), np.array([None]), "\ud800", {torch.ones(1): 1}],
)
def test_what_is_refused_is_named_and_changes_nothing(store, value):
    with store.transaction() as transaction:
        with pytest.raises((TypeError, ValueError), match="'optimizer/0/extra'"):
            save_state_dict(transaction, {"w": torch.ones(1), "optimizer": [{"extra": value}]})
        transaction.attrs["open"] = True
    assert (store.keys(), list(store.attrs)) == ([], ["open"])


def test_tied_and_equal_tensors_are_stored_once_and_only_ties_come_back(store):
    table = weights(1)
    almost = table.clone()
    almost[12345] = 2
    save_state_dict(store, {"embed": table, "head": table.detach(), "average": table.clone(), "almost": almost})
    assert disk_mebibytes(store) == round(store.usage().live_bytes / MEBIBYTE) == 2
    for zero_copy in (False, True):
        back = load_state_dict(store, zero_copy=zero_copy)
        back["embed"][0] = 5
        assert [back[name][0].item() for name in back] == [5, 5, table[0], table[0]]
        assert back["almost"][12345] == 2
    del store["model/embed"]
    assert torch.equal(load_state_dict(store, keys="head")["head"], table)
    assert store.verify() == []


@pytest.mark.parametrize("own_prefixes", [False, True])
def test_a_save_costs_what_changed_and_deleting_one_harms_no_other(store, own_prefixes):
    states, prefixes = [], [f"step{step}/" if own_prefixes else "model/" for step in range(4)]
    for step, prefix in enumerate(prefixes):
        states.append({"frozen": weights(0), "bias": torch.ones(3), "trained": weights(1 + step)})
        save_state_dict(store, states[-1], f"step-{step}", prefix=prefix)
    assert disk_mebibytes(store) == 5
    if not own_prefixes:
        assert [entry.name for entry in store.diff("step-0", "step-3")] == ["model/trained"]
    for step in (0, 3, 1):
        store.untag(f"step-{step}")
        if own_prefixes:
            store.remove_prefix(prefixes[step])
        store.compact()
        torch.testing.assert_close(load_state_dict(store, "step-2", prefix=prefixes[2]), states[2], rtol=0, atol=0)
    assert store.verify() == []


def test_a_damaged_tensor_is_written_again(store):
    save_state_dict(store, {"w": weights(0)})
    (file,) = (store.path / "mapped").iterdir()
    file.chmod(0o644)
    with file.open("r+b") as opened:
        opened.seek(900_000)
        opened.write(b"damage")
    save_state_dict(store, {"w": weights(0)})
    assert torch.equal(load_state_dict(store)["w"], weights(0))


def test_keep_last_removes_only_this_prefixs_own_tags(store):
    save_state_dict(store, {"w": weights(9)}, "other", prefix="other/")
    for step in range(5):
        before = store.generation
        assert (
            save_state_dict(store, {"w": weights(step)}, f"step-{step}", keep_last=2) == store.generation == before + 1
        )
        if step == 1:
            store.tag("best", at="step-0")
    assert sorted(store.tags()) == ["best", "other", "step-3", "step-4"]
    assert torch.equal(load_state_dict(store, "best")["w"], weights(0))
    assert disk_mebibytes(store) == 4
    for tag in ("step-4", "best"):
        with pytest.raises(tstore.ExistsError, match=tag):
            save_state_dict(store, {}, tag)


def test_a_save_in_a_transaction_is_part_of_it(store):
    save_state_dict(store, {"w": torch.zeros(1)}, "old", keep_last=1)
    with pytest.raises(KeyboardInterrupt), store.transaction() as transaction:
        save_state_dict(transaction, {"w": torch.ones(1)}, "new", keep_last=1)
        raise KeyboardInterrupt
    with store.transaction(message="epoch 2") as transaction:
        save_state_dict(transaction, {"w": torch.ones(1)}, "new", keep_last=1)
        transaction.create("losses", data=[0.5])
        assert load_state_dict(transaction)["w"] == 1
    assert (store.tags(), store.snapshot("new").keys()) == ({"new": 2}, ["losses", "model/w"])


def save_shards(store, rank, barrier):
    for step in range(6):
        if barrier:
            barrier.wait(60)
        save_state_dict(
            store, {"w": torch.full((3,), 10 * step + rank)}, f"step-{step}", prefix=f"rank{rank}/", keep_last=2
        )


@pytest.mark.parametrize("in_step", [True, False])
def test_ranks_save_their_shards_under_one_tag(store, in_step):
    barrier = FORK.Barrier(4) if in_step else None
    ranks = [FORK.Process(target=save_shards, args=(store, rank, barrier)) for rank in range(4)]
    for action in (FORK.Process.start, FORK.Process.join):
        list(map(action, ranks))
    assert [rank.exitcode for rank in ranks] == [0] * 4
    for step in (4, 5):
        found = [load_state_dict(store, f"step-{step}", prefix=f"rank{rank}/")["w"][0] for rank in range(4)]
        assert found == [10 * step + rank for rank in range(4)]
    if in_step:
        assert sorted(store.tags()) == ["step-4", "step-5"]
        assert [store.snapshot("step-4")[f"rank{rank}/w"][0] for rank in range(4)] == [40, 41, 42, 43]


@pytest.mark.parametrize("listings", range(1, 9))
def test_a_save_survives_the_removal_of_its_tag_at_any_moment(store, monkeypatch, elsewhere, listings):
    save_state_dict(store, {"rank": 0}, "step-1", prefix="a/")
    tags, count = store.tags, itertools.count(1)

    def list_and_remove():
        found = tags()
        if next(count) == listings:
            elsewhere(store.untag, "step-1")
        return found

    monkeypatch.setattr(store, "tags", list_and_remove)
    save_state_dict(store, {"rank": 1}, "step-1", prefix="b/", keep_last=1)
    assert load_state_dict(store, prefix="b/") == {"rank": 1}


def test_a_rank_that_is_late_or_dead_never_gives_another_steps_shard(store):
    def save(rank, step):
        save_state_dict(store, {"step": step}, f"step-{step}", prefix=rank, keep_last=1)

    for rank, step in [("a/", 1), ("b/", 1), ("a/", 2)]:
        save(rank, step)
    assert [load_state_dict(store, "step-1", prefix=rank) for rank in ("a/", "b/")] == [{"step": 1}] * 2
    with pytest.raises(tstore.NotFoundError, match="only as saved under 'step-1'"):
        load_state_dict(store, "step-2", prefix="b/")
    save("b/", 2)
    assert list(store.tags()) == ["step-2"]
    for rank, step in [("a/", 3), ("a/", 4), ("b/", 3)]:
        save_state_dict(store, {"step": step}, f"step-{step}", prefix=rank)
    assert [load_state_dict(store, "step-3", prefix=rank) for rank in ("a/", "b/")] == [{"step": 3}] * 2


def state_at(step):
    trained = weights(step + 1)
    return {"frozen": weights(0), "trained": trained, "tied": trained, "step": torch.tensor(step)}


def save_for_ever(store, first):
    for step in range(first, 10**6):
        save_state_dict(store, state_at(step), f"step-{step}", keep_last=2)


def test_a_kill_at_any_moment_leaves_whole_checkpoints(store):
    save_state_dict(store, state_at(0), "step-0")
    for pause in np.random.default_rng(0).random(15) * 0.05:
        saver = FORK.Process(target=save_for_ever, args=(store, int(store["model/step"][()]) + 1))
        saver.start()
        time.sleep(pause)
        os.kill(saver.pid, signal.SIGKILL)
        saver.join()
        assert 1 <= len(store.tags()) <= 2
        for tag in store.tags():
            torch.testing.assert_close(load_state_dict(store, tag), state_at(int(tag[5:])), rtol=0, atol=0)
    store.compact()
    assert (store.verify(), disk_mebibytes(store)) == ([], 1 + len(store.tags()))


def test_nested_keys_and_map_location(store):
    save_state_dict(
        store, {"model": {"a.w": torch.ones(1), "b/w": torch.zeros(1)}, "history": [1, torch.ones(1)], 7: 8}
    )
    assert repr(load_state_dict(store, keys=["model/b/w", "history/0", 7])) == repr(
        {"model": {"b/w": torch.zeros(1)}, "history": {0: 1}, 7: 8}
    )
    with pytest.raises(tstore.NotFoundError, match="model/c"):
        load_state_dict(store, keys=["model", "model/c"])
    for map_location in ("meta", torch.device("meta"), {"cpu": "meta"}, lambda tensor, saved: tensor.to("meta")):
        assert load_state_dict(store, keys="model", map_location=map_location)["model"]["a.w"].is_meta


def test_a_checkpoint_of_the_first_release_loads_and_is_built_on(store):
    store.create("model/net/w", data=np.ones(2, "f4"), storage="mapped", constant=True)
    store.create("model/pair/0", data=np.arange(2), storage="mapped", constant=True)
    pair = {"tuple": [{"tensor": "model/pair/0", "numpy": True}, {"float": "inf"}]}
    net = {"dict": [["w", {"tensor": "model/net/w"}]], "metadata": {"": {"version": 1}}}
    store.attrs["model/"] = {"dict": [["net", net], ["pair", pair], [3, {"value": "x"}]]}
    store.tag("old")
    store.rename_prefix("model/", "run/")
    state = load_state_dict(store, prefix="run/")
    wanted = {"net": collections.OrderedDict(w=torch.ones(2)), "pair": (np.arange(2), float("inf")), 3: "x"}
    assert repr(state) == repr(wanted) == repr(load_state_dict(store, "old"))
    generation = store["run/net/w"].generation
    save_state_dict(store, {"net": state["net"]}, prefix="run/")
    assert (store.keys(), store["run/net/w"].generation) == (["run/net/w"], generation)


def test_weights_go_out_to_safetensors_and_come_back_in(store, tmp_path):
    model = torch.nn.Linear(3, 2).to(torch.bfloat16)
    save_state_dict(store, {"net": model.state_dict(), "step": 1}, prefix="run/")
    tstore.export_file(store, file := tmp_path / "model.safetensors", prefix="run/net/")
    with safetensors.safe_open(file, "pt") as opened:
        assert opened.metadata() == {"format": "pt"}
    torch.testing.assert_close(safetensors.torch.load_file(file), dict(model.state_dict()), rtol=0, atol=0)
    with pytest.warns(UserWarning, match="--prefix run/"):
        tstore.export_file(store, tmp_path / "long.safetensors")

    tstore.import_file(store, file, prefix="model/")
    torch.testing.assert_close(load_state_dict(store), dict(model.state_dict()), rtol=0, atol=0)
    save_state_dict(store, model.state_dict(), "tuned")
    assert "tags" in json.loads(store._native.attr("model/"))
    store.create("mine/bias", data=[1])
    with pytest.raises(tstore.ExistsError, match="mine/bias"):
        save_state_dict(store, model.state_dict(), prefix="mine/")


def test_tensors_and_types_of_pytorch_are_taken_as_data(store):
    rows = torch.nn.Parameter(torch.tensor([[1.5, 2]], dtype=torch.bfloat16))
    tensor = store.create("x", (0, 2), torch.bfloat16)
    tensor.append(rows)
    tensor.append([rows[0], rows[0]])
    tensor[0] = rows[0] * 2
    assert tensor.read(dtype=torch.float32).tolist() == [[3, 4], [1.5, 2], [1.5, 2]]
    assert store.create("y", data=rows).dtype == tensor.dtype


def save_shard(store, rank, tag, value, **options):
    save_state_dict(store, {"value": value}, tag, prefix=rank, **options)


def shards(store, tag):
    return [load_state_dict(store, tag, prefix=rank)["value"] for rank in ("a/", "b/")]


@pytest.mark.parametrize("in_transaction", [False, True])
def test_ranks_use_the_name_of_a_removed_tag_again(store, in_transaction):
    def save(rank, value):
        if in_transaction:
            return store.retry(lambda transaction: save_shard(transaction, rank, "best", value))
        return save_shard(store, rank, "best", value)

    for value in range(10):
        save("b/", value)
        with pytest.raises(tstore.NotFoundError):
            shards(store, "best")
        save("a/", value)
        assert shards(store, "best") == [value, value]
        store.untag("best")


def test_a_rank_far_behind_is_missing_and_another_model_is_not(store):
    save_shard(store, "teacher/", "base", -1)
    save_shard(store, "b/", "step-0", 0)
    save_shard(store, "a/", "step-0", 0)
    for rank, last in [("b/", 12), ("a/", 30)]:
        for step in range(1, last + 1):
            save_shard(store, rank, f"step-{step}", step)
    with pytest.raises(tstore.NotFoundError, match="only as saved under"):
        shards(store, "step-30")
    assert load_state_dict(store, "step-30", prefix="teacher/") == {"value": -1}


def test_a_rank_that_lags_never_costs_the_last_whole_checkpoint(store):
    for rank in ("a/", "b/"):
        save_shard(store, rank, "step-0", 0, keep_last=1)
    for step in range(1, 9):
        save_shard(store, "a/", f"step-{step}", step, keep_last=1)
    assert sorted(store.tags()) == ["step-0", "step-1", "step-8"]
    save_shard(store, "b/", "step-2", 2, keep_last=1)
    assert shards(store, "step-0") == [0, 0]


@pytest.mark.parametrize("together", [False, True])
def test_keep_last_lets_go_of_shared_tags_in_transactions(store, together):
    for step in range(4):
        for ranks in [("a/", "b/")] if together else [("a/",), ("b/",)]:
            with store.transaction() as transaction:
                for rank in ranks:
                    save_shard(transaction, rank, f"step-{step}", step, keep_last=1)
    assert (list(store.tags()), shards(store, "step-3")) == (["step-3"], [3, 3])


@pytest.mark.parametrize("late_one_commits_first", [False, True])
def test_a_save_is_not_dropped_while_a_late_rank_completes_it(store, elsewhere, late_one_commits_first):
    for rank, step in [("a/", 0), ("b/", 0), ("a/", 1), ("a/", 2), ("a/", 3)]:
        save_shard(store, rank, f"step-{step}", step)
    saves = [("a/", "step-4", 4), ("b/", "step-2", 2)]
    slow, quick = saves if late_one_commits_first else saves[::-1]
    rivals = [quick]

    def save(transaction):
        save_shard(transaction, *slow, keep_last=1)
        if rivals:
            elsewhere(lambda: save_shard(store, *rivals.pop(), keep_last=1))

    store.retry(save)
    step = 2 if late_one_commits_first else 0
    assert shards(store, f"step-{step}") == [step, step]


def test_a_tag_on_a_shared_one_has_the_late_ranks_shard(store):
    for rank, step in [("a/", 0), ("b/", 0), ("a/", 1), ("a/", 2), ("b/", 1)]:
        save_shard(store, rank, f"step-{step}", step)
    store.tag("best", at="step-1")
    assert shards(store, "best") == [1, 1]


def test_keep_last_spares_a_save_of_another_series_that_had_none(store):
    for tag in ("best", "step-1", "epoch-1"):
        save_state_dict(store, {"tag": tag}, tag)
    for tag in ("warm-up", "step-20", "step-300"):
        save_state_dict(store, {"tag": tag}, tag, keep_last=2)
    assert sorted(store.tags()) == ["best", "epoch-1", "step-20", "step-300"]
    assert load_state_dict(store, "best") == {"tag": "best"}
