import multiprocessing

import ml_dtypes
import numpy as np
import pytest
import torch

import tstore
from tstore.torch import Dataset, load_state_dict, save_state_dict


def append_until(store, stop):
    while not stop.is_set():
        with store.transaction() as transaction:
            label = transaction["images"].append(np.zeros((1, 8, 8), "u1"))
            transaction["labels"].append([label])
            transaction["images"][0] = 255


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_loader_sees_one_snapshot_while_another_process_appends(store, method):
    labels = np.arange(200)
    store.create("images", data=np.broadcast_to(labels[:, None, None], (200, 8, 8)), dtype="u1")
    store.create("labels", data=labels)
    dataset = Dataset(store, ["images", "labels"])
    loader = torch.utils.data.DataLoader(dataset, 64, shuffle=True, num_workers=2, multiprocessing_context=method)

    context = multiprocessing.get_context("fork")
    stop = context.Event()
    writer = context.Process(target=append_until, args=(store, stop))
    writer.start()
    try:
        assert store.wait(store.generation + 2, timeout=30)
        batches = list(loader)
    finally:
        stop.set()
        writer.join()
    assert writer.exitcode == 0
    assert len(store["labels"]) > len(dataset) == 200
    images, seen = (torch.cat(parts) for parts in zip(*batches, strict=True))
    assert sorted(seen.tolist()) == labels.tolist()
    assert torch.equal(images, seen.to(torch.uint8)[:, None, None].expand(200, 8, 8))


def test_a_dataset_gives_rows_and_batches_of_any_type(store):
    store.create("x", data=np.array([1, -2, 3], ml_dtypes.bfloat16))
    store.create("short", data=[1])
    dataset = Dataset(store, "x")
    assert dataset[1].item() == -2
    assert torch.equal(dataset[[2, 0]], torch.tensor([3, 1], dtype=torch.bfloat16))
    with pytest.raises(ValueError, match="one length"):
        Dataset(store, ["x", "short"])


@pytest.mark.parametrize("name", ["bool", "float32", "complex64", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_dlpack_shares_a_mapped_tensor(store, name):
    tensor = store.create("w", data=[0, 1], dtype=name, storage="mapped")
    shared = torch.from_dlpack(tensor)
    assert shared.dtype == getattr(torch, name)
    tensor[0] = 1
    shared[1] = 0
    assert shared.tolist() == tensor[...].tolist() == [1, 0]
    assert torch.from_dlpack(store.copy(tensor, "c", storage="chunked")).tolist() == [1, 0]


def test_a_checkpoint_restores_a_model_and_its_optimizer(store):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4)).to(torch.bfloat16)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.rand(5, 3, dtype=torch.bfloat16)).sum().backward()
    optimizer.step()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "best": float("inf")}
    generation = save_state_dict(store, state, "epoch-1")
    assert store.tags() == {"epoch-1": generation} == {"epoch-1": 1}
    save_state_dict(store, {"other": torch.ones(2, 3).T}, "epoch-2")

    assert store.keys() == ["model/other"]
    for zero_copy in (False, True):
        loaded = load_state_dict(store, "epoch-1", zero_copy=zero_copy)
        assert loaded["best"] == float("inf")
        assert loaded["optimizer"]["param_groups"] == state["optimizer"]["param_groups"]
        torch.testing.assert_close(loaded["model"], dict(state["model"]), rtol=0, atol=0)
        torch.testing.assert_close(loaded["optimizer"]["state"], state["optimizer"]["state"], rtol=0, atol=0)


def test_loads_may_be_partial_and_never_change_the_checkpoint(store):
    save_state_dict(store, {"a": torch.ones(3), "b": torch.zeros(0)})
    loaded = load_state_dict(store, keys=["a"], zero_copy=True)
    assert list(loaded) == ["a"]
    loaded["a"] += 1
    assert load_state_dict(store)["a"].tolist() == [1, 1, 1]
    with pytest.raises(tstore.NotFoundError, match="'c'"):
        load_state_dict(store, keys=["c"])
    with pytest.raises(TypeError):
        save_state_dict(store, {"a": torch.zeros(3), "bad": object()}, "failed")
    assert (store.tags(), store["model/a"][0]) == ({}, 1)


def test_a_checkpoint_keeps_module_versions_and_numpy_values(store):
    state = torch.nn.BatchNorm1d(2).state_dict()
    save_state_dict(store, {"model": state, "keys": np.arange(3, dtype="u4"), "best": np.float32("inf")})
    loaded = load_state_dict(store)
    assert loaded["model"]._metadata == state._metadata == {"": {"version": 2}}
    np.testing.assert_array_equal(loaded["keys"], np.arange(3, dtype="u4"), strict=True)
    assert load_state_dict(store, keys="best") == {"best": float("inf")}


class Normalized(Dataset):
    def __getitem__(self, index):
        return super().__getitem__(index) / 255


def test_a_loader_calls_the_getitem_of_a_subclass(store):
    store.create("x", data=np.array([255, 0, 51], "uint8"))
    dataset = Normalized(store, "x")
    for source in (dataset, torch.utils.data.Subset(dataset, range(3))):
        assert next(iter(torch.utils.data.DataLoader(source, batch_size=3))).tolist() == pytest.approx([1, 0, 0.2])


def test_a_save_does_not_start_again_for_others_attributes_or_checkpoints(store, elsewhere):
    passes = []

    class Meddling(dict):
        def items(self):
            if not passes:
                elsewhere(store.attrs.update, heartbeat=1)
                elsewhere(save_state_dict, store, {"w": torch.zeros(1)}, prefix="rank1/")
            passes.append(1)
            return super().items()

    save_state_dict(store, Meddling(w=torch.ones(1)), prefix="rank0/")
    assert (passes, sorted(store.attrs)) == ([1], ["heartbeat", "rank0/", "rank1/"])


def test_a_save_replaces_only_a_checkpoint_and_degrades_no_value(store):
    store.attrs["model"] = "resnet"
    with pytest.raises(tstore.ExistsError, match="no checkpoint"):
        save_state_dict(store, {"step": 1}, prefix="model")
    with pytest.raises(TypeError, match="'seen/0': a function would need pickle"):
        save_state_dict(store, {"seen": [lambda: 1]})
    assert dict(store.attrs) == {"model": "resnet"}
    state = {"saved": np.datetime64("2031-03-01", "ns"), "rate": np.float32(0.1), "best": float("inf")}
    save_state_dict(store, state)
    assert repr(load_state_dict(store)) == repr(state)
