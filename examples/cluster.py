"""Pushes a store, and has a Dask cluster read that one copy by its URL. Usage: cluster STORE [SCHEDULER [URL]]

With no scheduler's address, the workers are processes on this machine. With no URL, the remote is a folder beside the
store. Workers on other machines need a URL that they all reach, such as s3://bucket/prefix, and keys of their own.
"""

import sys
from pathlib import Path

import numpy as np
from distributed import Client

import tstore
from tstore.dask import from_tensor


def connect(scheduler: str | None) -> Client:
    if scheduler:
        return Client(scheduler)
    return Client(n_workers=2, threads_per_worker=1, processes=True, dashboard_address=None)


def main(path: str, scheduler: str | None = None, url: str | None = None) -> None:
    url = url or Path(f"{path}.remote").absolute().as_uri()
    with tstore.open(path, "a") as store:
        data = np.random.default_rng(0).integers(0, 1000, (4096, 512), dtype="int32")
        counts = store.create("counts", data=data, chunks=(128, 512), overwrite=True)
        expected = counts.sum(axis=0)
        print(f"pushed {store.push(url).bytes} bytes to {url}")

    with connect(scheduler) as client, tstore.open(url) as remote:
        # A task carries the URL and the version, and its worker fetches only that block's chunks.
        array = from_tensor(remote["counts"], block_bytes=1 << 20)
        sums = client.compute(array.sum(axis=0)).result()
    if not np.array_equal(sums, expected):
        sys.exit("the cluster's sums differ from the store's")
    print(f"the cluster read {array.npartitions} blocks, and its sums equal the store's")


if __name__ == "__main__":
    main(*sys.argv[1:])
