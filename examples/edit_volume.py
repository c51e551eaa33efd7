"""Edits a volume in place, and reduces it with Dask before and after. Usage: edit_volume STORE"""

import sys

import dask.array as da

import tstore
from tstore.dask import from_tensor


def main(path: str) -> None:
    with tstore.open(path, "a") as store:
        # Dask computes the source a block at a time, so it could be far larger than memory.
        source = da.ones((256, 256, 256), dtype="float32", chunks=128)
        volume = store.create("volume", data=source, dims=["z", "y", "x"], overwrite=True)
        with store.snapshot() as original:
            volume[100:132, 100:132, 100:132] = 0  # Rewrites only the chunks under the box.
            before = from_tensor(original["volume"], block_bytes=8 << 20).mean()
            after = from_tensor(volume, block_bytes=8 << 20).mean()
            print("mean before {:.4f}, after {:.4f}".format(*da.compute(before, after)))


if __name__ == "__main__":
    main(sys.argv[1])
