"""One process ingests images and labels while loader workers train on snapshots. Usage: train_while_ingesting STORE"""

import multiprocessing
import sys

import numpy as np
import torch

import tstore
from tstore.torch import Dataset

BATCHES = 20
BATCH_ROWS = 64
SIDE = 16


def ingest(store: tstore.Store) -> None:
    random = np.random.default_rng(0)
    for _ in range(BATCHES):
        labels = random.integers(0, 2, BATCH_ROWS)
        images = random.integers(0, 100, (BATCH_ROWS, SIDE, SIDE)) + 150 * labels[:, None, None]  # Dark or bright.
        with store.transaction() as transaction:  # Both or neither.
            transaction["images"].append(images)
            transaction["labels"].append(labels)


def main(path: str) -> None:
    store = tstore.open(path, "a")
    store.create("images", (0, SIDE, SIDE), "uint8", overwrite=True)
    store.create("labels", (0,), "int64", overwrite=True)
    seen = store.generation
    ingester = multiprocessing.Process(target=ingest, args=(store,))
    ingester.start()

    torch.manual_seed(0)
    model = torch.nn.Linear(SIDE * SIDE, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    rows = 0
    while rows < BATCHES * BATCH_ROWS and store.wait(seen, timeout=30):
        snapshot = store.snapshot()
        dataset = Dataset(snapshot, ["images", "labels"])
        for images, labels in torch.utils.data.DataLoader(dataset, batch_size=32, shuffle=True, num_workers=2):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images.flatten(1) / 255 - 0.5), labels).backward()
            optimizer.step()
        rows, seen = len(dataset), snapshot.generation
        print(f"trained on {rows} samples, as of generation {seen}")
    ingester.join()

    images, labels = Dataset(store, ["images", "labels"])[:]
    print(f"accuracy {(model(images.flatten(1) / 255 - 0.5).argmax(1) == labels).float().mean():.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
