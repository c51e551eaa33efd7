"""Each store behind one interface. Nobody syncs, and no cache of decoded chunks exceeds 8 MiB."""

import os
from pathlib import Path
from typing import Any

import blosc2
import h5py
import hdf5plugin
import numpy as np
import tensorstore
import zarr

import tstore

from .datasets import Array

CACHE_BYTES = 8 << 20
THREADS = len(os.sched_getaffinity(0))


class Contender:
    """One array in a folder of its own."""

    name: str
    array: Any

    def __init__(self, chunks: tuple[int, ...] = ()) -> None:
        self.chunks = chunks

    def write(self, folder: Path, data: Array) -> None:
        """Creates the array, and closes it."""
        raise NotImplementedError

    def open(self, folder: Path) -> None:
        raise NotImplementedError

    def close(self) -> None:
        self.array = None

    def read(self, key: Any) -> Any:
        return self.array[key]

    def assign(self, key: Any, values: Array) -> None:
        self.array[key] = values


class Chunked(Contender):
    name = "tstore chunked"
    storage: Any = "chunked"

    def write(self, folder: Path, data: Array) -> None:
        with tstore.open(folder, "x", sync=False) as store:
            store.create("x", data=data, storage=self.storage)

    def open(self, folder: Path) -> None:
        self.array = tstore.open(folder, "r+", cache_bytes=CACHE_BYTES)["x"]


class Mapped(Chunked):
    name = "tstore mapped"
    storage = "mapped"


class Memmap(Contender):
    """At its best. A file that is filled through `open_memmap` gets small pages, and stays several times slower."""

    name = "numpy.memmap"

    def write(self, folder: Path, data: Array) -> None:
        np.save(folder / "x.npy", data)

    def open(self, folder: Path) -> None:
        self.array = np.load(folder / "x.npy", mmap_mode="r+").view(np.ndarray)

    def read(self, key: Any) -> Any:
        # A slice is only a view until it is copied. An index array makes its own copy.
        return self.array.take(key, axis=0) if type(key) is np.ndarray else np.array(self.array[key])


class H5py(Contender):
    name = "h5py"

    def write(self, folder: Path, data: Array) -> None:
        with h5py.File(folder / "x.h5", "w", rdcc_nbytes=CACHE_BYTES) as file:
            file.create_dataset("x", data=data, chunks=self.chunks, **hdf5plugin.Blosc("zstd", 1, shuffle=1))

    def open(self, folder: Path) -> None:
        self.array = h5py.File(folder / "x.h5", "r+", rdcc_nbytes=CACHE_BYTES)["x"]

    def close(self) -> None:
        self.array.file.close()

    # h5py takes only ascending indices, and is quicker with one row at a time than with a list.
    def read(self, key: Any) -> Any:
        return np.stack([self.array[row] for row in key.tolist()]) if type(key) is np.ndarray else self.array[key]

    def assign(self, key: Any, values: Array) -> None:
        for part, value in zip(key.tolist(), values, strict=True) if type(key) is np.ndarray else [(key, values)]:
            self.array[part] = value
        self.array.flush()  # Otherwise its chunks are compressed later, and no other process sees the write.


class Zarr(Contender):
    name = "zarr"
    pipeline = "zarr.core.codec_pipeline.BatchedCodecPipeline"

    def write(self, folder: Path, data: Array) -> None:
        blosc = zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="shuffle")
        with zarr.config.set({"codec_pipeline.path": self.pipeline}):
            zarr.create_array(folder, shape=data.shape, dtype=data.dtype, chunks=self.chunks, compressors=blosc)[:] = (
                data
            )

    def open(self, folder: Path) -> None:
        with zarr.config.set({"codec_pipeline.path": self.pipeline}):
            self.array = zarr.open_array(folder, mode="r+")


class Zarrs(Zarr):
    name = "zarr + zarrs"
    pipeline = "zarrs.ZarrsCodecPipeline"


class TensorStore(Contender):
    name = "TensorStore"

    @staticmethod
    def _spec(folder: Path) -> dict[str, Any]:
        context = {"cache_pool": {"total_bytes_limit": CACHE_BYTES}, "file_io_sync": False}
        return {"driver": "zarr", "kvstore": f"file://{folder}", "context": context, "recheck_cached_data": False}

    def write(self, folder: Path, data: Array) -> None:
        blosc = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1}
        metadata = {"shape": data.shape, "dtype": data.dtype.str, "chunks": self.chunks, "compressor": blosc}
        array = tensorstore.open({**self._spec(folder), "metadata": metadata}, create=True).result()
        array.write(data, can_reference_source_data_indefinitely=True).result()

    def open(self, folder: Path) -> None:
        self.array = tensorstore.open(self._spec(folder)).result()

    def read(self, key: Any) -> Any:
        return self.array[key].read().result()


class Blosc2(Contender):
    """Its blocks are the unit of compression. It groups them into chunks, which are the unit of writing."""

    name = "Blosc2"

    def __init__(self, chunks: tuple[int, ...], block_per_chunk: bool) -> None:
        super().__init__(chunks)
        self.block_per_chunk = block_per_chunk

    def write(self, folder: Path, data: Array) -> None:
        blosc2.asarray(
            data,
            urlpath=str(folder / "x.b2nd"),
            chunks=self.chunks if self.block_per_chunk else None,
            blocks=self.chunks,
            cparams=blosc2.CParams(codec=blosc2.Codec.ZSTD, clevel=1, nthreads=THREADS),
        )

    def open(self, folder: Path) -> None:
        self.array = blosc2.open(str(folder / "x.b2nd"), "a", dparams=blosc2.DParams(nthreads=THREADS))

    def assign(self, key: Any, values: Array) -> None:
        for part, value in zip(key.tolist(), values, strict=True) if type(key) is np.ndarray else [(key, values)]:
            self.array[part] = value


def compressing_peers(chunk_shapes: list[tuple[int, ...]]) -> list[Contender]:
    peers: list[Contender] = []
    for chunks in chunk_shapes:
        peers += [H5py(chunks), Zarr(chunks), Zarrs(chunks), TensorStore(chunks)]
        peers += [Blosc2(chunks, block_per_chunk=False), Blosc2(chunks, block_per_chunk=True)]
    return peers
