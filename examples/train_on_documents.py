"""One process appends documents while loader workers train a model of bytes on them. Usage: train_on_documents STORE

The documents are the source files of Python's own library.
"""

import math
import multiprocessing
import sys
import sysconfig
from pathlib import Path
from typing import Any

import numpy as np
import torch

import tstore
from tstore.torch import Dataset

FILES = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
FILES_PER_COMMIT = 32
WINDOW = 512


def ingest(store: tstore.Store) -> None:
    for start in range(0, len(FILES), FILES_PER_COMMIT):
        files = FILES[start : start + FILES_PER_COMMIT]
        with store.transaction() as transaction:
            transaction["titles"].append([file.name for file in files])
            transaction["tokens"].append([np.fromfile(file, np.uint8) for file in files])


def random_window(sample: dict[str, Any]) -> torch.Tensor:
    tokens = sample["tokens"]
    start = int(torch.randint(max(len(tokens) - WINDOW, 1), ()))
    return tokens[start : start + WINDOW].long()


def pairs_in(windows: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    """Each token, and the one after it."""
    return torch.cat([window[:-1] for window in windows]), torch.cat([window[1:] for window in windows])


def main(path: str) -> None:
    store = tstore.open(path, "a")
    store.create("titles", (0,), str, overwrite=True)
    store.create("tokens", (0, None), "uint8", overwrite=True)
    seen = store.generation
    ingester = multiprocessing.Process(target=ingest, args=(store,))
    ingester.start()

    torch.manual_seed(0)
    model = torch.nn.Embedding.from_pretrained(torch.zeros(256, 256), freeze=False)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.3)
    documents = 0
    while documents < len(FILES) and store.wait(seen, timeout=30):
        snapshot = store.snapshot()
        dataset = Dataset(snapshot, {"title": "titles", "tokens": "tokens"}, transform=random_window)
        loader = torch.utils.data.DataLoader(dataset, batch_size=8, shuffle=True, num_workers=2, collate_fn=pairs_in)
        for tokens, following in loader:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(tokens), following)
            loss.backward()
            optimizer.step()
        documents, seen = len(dataset), snapshot.generation
        print(f"trained on {documents} documents, up to {snapshot['titles'][-1]}")
    ingester.join()

    print(f"the next byte takes {loss.item() / math.log(2):.1f} bits, and 8 as a guess at random")


if __name__ == "__main__":
    main(sys.argv[1])
