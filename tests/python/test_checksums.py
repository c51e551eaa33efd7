"""Whatever reads all of a damaged constant mapped tensor raises."""

import numpy as np
import pytest
import torch
import xarray as xr

import tstore
from tstore.dask import from_tensor
from tstore.torch import Dataset, load_state_dict, save_state_dict

READERS = {
    "load_state_dict": load_state_dict,
    "zero_copy": lambda store: load_state_dict(store, zero_copy=True),
    "create": lambda store: store.create("copy", data=store["model/w"]),
    "dlpack": lambda store: np.from_dlpack(store["model/w"]),
    "asarray": lambda store: np.asarray(store["model/w"], copy=False),
    "comparison": lambda store: store["model/w"] == 1,
    "loop": lambda store: list(store["model/w"]),
    "Dataset": lambda store: Dataset(store, "model/w"),
    "from_tensor": lambda store: from_tensor(store["model/w"], block_bytes=100).sum().compute(),
    "xarray": lambda store: xr.open_dataset(store, engine="tstore", chunks=7).compute(),
}


@pytest.fixture
def damaged(store):
    save_state_dict(store, {"w": torch.ones(20, 10)})
    store.copy("model/w", "model/w", storage="mapped", constant=True, overwrite=True)  # As a large one is.
    (path,) = (store.path / "mapped").iterdir()
    path.chmod(0o600)
    with path.open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"\x7e")
    return store


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_reading_all_of_it_raises(damaged, read):
    with pytest.raises(tstore.CorruptError, match="model/w"):
        read(damaged)


def test_a_look_at_its_start_reads_no_more(damaged):
    tensor = damaged["model/w"]
    assert next(iter(tensor)).sum() == from_tensor(tensor, block_bytes=100)[0].sum().compute() == 10
