"""Push, pull and lazy reads against a real S3 server, beside a plain copy, TensorStore and Icechunk."""

import importlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import icechunk
import numpy as np
import tensorstore
import zarr

import tstore

from .datasets import Array, rows
from .latency import delayed
from .results import Result, median_times, timed

sys.path.append(str(Path(__file__).parents[3] / "tests/support"))
s3_server = importlib.import_module("s3_server")
BUCKET = s3_server.BUCKET

LATENCY_SECONDS = 0.02
IN_FLIGHT = 128
#: Rows in a chunk, and in a shard.
LAYOUTS = [(32, None), (32, 8192), (512, None), (4096, None)]
Reader = Callable[[Any], Array]


def _timed_from_rest(work: Callable[[], object]) -> float:
    """The server shares our disk and does not sync, so one that does would wait for what earlier ones had sent."""
    os.sync()
    return timed(work)[0]


def _transfers(server: Any, scratch: Path, rounds: int) -> list[Result]:
    """The plain copy moves files of the pushed bytes. Like a pull, it syncs what it writes."""
    data = np.concatenate([rows(), rows()[::-1]])
    store = tstore.open(scratch / "source.tstore", "x")
    x = store.create("x", data=data)
    whole = store.push(scratch / "plain").bytes
    files = sorted((scratch / "plain/objects").iterdir())

    def put(number: int, file: Path) -> None:
        assert server.request("PUT", f"/{BUCKET}/plain{number}/{file.name}", file.read_bytes())[0] == 200

    def get(number: int, file: Path) -> None:
        with (scratch / "fetched" / file.name).open("wb") as copy:
            assert copy.write(server.request("GET", f"/{BUCKET}/plain{number}/{file.name}")[2]) == file.stat().st_size
            copy.flush()
            os.fsync(copy.fileno())

    def copy(move: Callable[[int, Path], None], threads: int, number: int) -> float:
        (scratch / "fetched").mkdir()
        with ThreadPoolExecutor(threads) as pool:
            seconds = _timed_from_rest(lambda: list(pool.map(partial(move, number), files)))
        shutil.rmtree(scratch / "fetched")
        return seconds

    def push(number: int) -> float:
        return _timed_from_rest(lambda: store.push(f"s3://{BUCKET}/pushed{number}"))

    def pull(number: int) -> float:
        seconds = _timed_from_rest(lambda: tstore.pull(f"s3://{BUCKET}/pushed{number}", scratch / "pulled"))
        with tstore.open(scratch / "pulled") as pulled:
            np.testing.assert_array_equal(pulled["x"][::97], data[::97])
        shutil.rmtree(scratch / "pulled")
        return seconds

    results = []
    for name, ours, move in (("push", push, put), ("pull", pull, get)):
        copies = {f"plain copy, {threads} threads": partial(copy, move, threads) for threads in (4, 16)}
        times = median_times(rounds, {"tstore": ours, **copies})
        results.append(Result("remote", f"{name} {whole / 1e6:.0f} MB", times.pop("tstore"), times))

    assert x.chunks is not None
    chunks = len(x) // x.chunks[0]
    x[np.random.default_rng(5).choice(chunks, chunks // 100, replace=False) * x.chunks[0]] = 1
    sent = store.push(f"s3://{BUCKET}/pushed0").bytes
    print(f"\nremote: after 1% of the chunks changed, a push sent {sent / whole:.2%} of the store")
    return results


def _peak_private_bytes(*words: object) -> int:
    peak = 0
    with subprocess.Popen(
        [Path(sys.executable).with_name("tstore"), *map(str, words)], stdout=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            lines = Path(f"/proc/{run.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) << 10 for line in lines if line.startswith("RssAnon"))])
            time.sleep(0.005)
    assert run.returncode == 0
    return peak


def _report_memory(scratch: Path) -> None:
    part = rows()
    with tstore.open(scratch / "large.tstore", "x", sync=False) as store:
        x = store.create("x", (0, part.shape[1]), part.dtype)
        for turn in range(14):
            x.append(np.roll(part, turn))
        size = x.nbytes
    pushing = _peak_private_bytes("push", scratch / "large.tstore", f"s3://{BUCKET}/large")
    shutil.rmtree(scratch / "large.tstore")
    pulling = _peak_private_bytes("pull", f"s3://{BUCKET}/large", scratch / "large.tstore")
    shutil.rmtree(scratch / "large.tstore")
    peaks = f"{pushing >> 20} MiB to push and {pulling >> 20} to pull"
    print(f"remote: for {size / 2**30:.1f} GiB, private memory peaks at {peaks}")


def _tensorstore(server: Any, scratch: Path, data: Array, chunk: int, shard: int | None) -> Reader:
    """It is written to a folder and copied, since SeaweedFS refuses the condition with which TensorStore creates."""
    folder = scratch / f"tensorstore{chunk}-{shard}"

    def spec() -> dict[str, Any]:
        bucket = {"driver": "s3", "bucket": BUCKET, "path": f"{folder.name}/"}
        place = {
            "endpoint": os.environ["AWS_ENDPOINT_URL"],
            "aws_region": s3_server.REGION,
            "aws_credentials": {"type": "environment"},
        }
        context = {"s3_request_concurrency": {"limit": IN_FLIGHT}, "cache_pool": {"total_bytes_limit": 8 << 20}}
        return {"driver": "zarr3", "kvstore": bucket | place, "context": context, "recheck_cached_data": False}

    blosc = {"name": "blosc", "configuration": {"cname": "zstd", "clevel": 1, "shuffle": "shuffle"}}
    layout = tensorstore.ChunkLayout(
        read_chunk_shape=(chunk, data.shape[1]), write_chunk_shape=(shard or chunk, data.shape[1])
    )
    codec = tensorstore.CodecSpec({"driver": "zarr3", "codecs": [blosc]})
    local = {"driver": "zarr3", "kvstore": f"file://{folder}", "context": {"file_io_sync": False}}
    made = tensorstore.open(local, create=True, dtype=data.dtype, shape=data.shape, chunk_layout=layout, codec=codec)
    made.result().write(data).result()
    for file in filter(Path.is_file, folder.rglob("*")):
        assert server.request("PUT", f"/{BUCKET}/{file.relative_to(scratch)}", file.read_bytes())[0] == 200
    return lambda key: tensorstore.open(spec()).result()[key].read().result()


def _icechunk(data: Array, chunk: int, shard: int | None) -> Reader:
    def storage() -> Any:
        return icechunk.s3_storage(
            bucket=BUCKET,
            prefix=f"icechunk{chunk}-{shard}",
            region=s3_server.REGION,
            endpoint_url=os.environ["AWS_ENDPOINT_URL"],
            allow_http=True,
            force_path_style=True,
            from_env=True,
        )

    session = icechunk.Repository.create(storage()).writable_session("main")
    zarr.create_array(
        session.store,
        name="x",
        data=data,
        chunks=(chunk, data.shape[1]),
        shards=None if shard is None else (shard, data.shape[1]),
        compressors=zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
    )
    session.commit("x")

    def read(key: Any) -> Array:
        session = icechunk.Repository.open(storage()).readonly_session("main")
        return np.asarray(zarr.open_array(session.store, path="x", mode="r", zarr_format=3)[key])

    return read


def _reads(server: Any, endpoint: str, scratch: Path, rounds: int) -> list[Result]:
    """Each read opens the array anew. Each peer has four layouts, of which its best counts for each workload."""
    data = rows()
    with tstore.open(scratch / "rows.tstore", "x", sync=False) as store:
        store["x"] = data
        store.push(f"s3://{BUCKET}/rows")
    readers: dict[str, Reader] = {"tstore": lambda key: tstore.open(f"s3://{BUCKET}/rows")["x"][key]}
    for chunk, shard in LAYOUTS:
        layout = f"{chunk} rows" + (", sharded" if shard else "")
        readers[f"TensorStore ({layout})"] = _tensorstore(server, scratch, data, chunk, shard)
        readers[f"Icechunk ({layout})"] = _icechunk(data, chunk, shard)
    os.environ["AWS_ENDPOINT_URL"] = endpoint

    def run(read: Reader, key_for: Callable[[int], Any], number: int) -> float:
        key = key_for(number)
        seconds, found = timed(lambda: read(key))
        assert np.array_equal(found.view(np.uint16), data[key].view(np.uint16))
        return seconds

    keys: dict[str, Callable[[int], Any]] = {
        "cold gather of 256 rows, 20 ms away": lambda number: np.random.default_rng(number).choice(
            len(data), 256, False
        ),
        f"cold scan of {data.nbytes / 1e6:.0f} MB, 20 ms away": lambda _: slice(None),
    }
    results = []
    for name, key_for in keys.items():
        times = median_times(rounds, {who: partial(run, read, key_for) for who, read in readers.items()})
        results.append(Result("remote", name, times.pop("tstore"), times))
    return results


def compare(scratch: Path, rounds: int) -> list[Result]:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    settings = {"async.concurrency": IN_FLIGHT, "codec_pipeline.path": "zarr.core.codec_pipeline.BatchedCodecPipeline"}
    (scratch / "server").mkdir()
    with (
        s3_server.S3Server(scratch / "server") as server,
        delayed(server.port, LATENCY_SECONDS) as far,
        zarr.config.set(settings),
    ):
        os.environ |= server.variables()
        results = _reads(server, far, scratch, rounds)
        os.environ |= server.variables()
        results = _transfers(server, scratch, rounds) + results
        _report_memory(scratch)
    return results
