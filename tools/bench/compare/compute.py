"""Reductions and arithmetic on a compressed field, beside Blosc2's own engine and Dask on Zarr."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import blosc2
import dask.array as da
import numpy as np
import zarr

import tstore

from .contenders import THREADS
from .datasets import field
from .results import Result, median_times, timed

BLOSC2 = {
    "cparams": {"codec": blosc2.Codec.ZSTD, "clevel": 1, "nthreads": THREADS},
    "dparams": {"nthreads": THREADS},
}


def _checked(work: Callable[[], Any], check: Callable[[Any], None]) -> Callable[[int], float]:
    def run(number: int) -> float:
        seconds, found = timed(work)
        check(found)
        return seconds

    return run


def compare(scratch: Path, rounds: int) -> list[Result]:
    zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"})
    data = np.concatenate([field(), field()[::-1]])
    top = float(data.max() - 0.5)
    jobs: dict[str, Callable[[Any], Any]] = {
        "sum": lambda a: a.sum(),
        "mean over axis 0": lambda a: a.mean(axis=0),
        "std": lambda a: a.std(),
        "max over axis 2": lambda a: a.max(axis=2),
        "count above a threshold": lambda a: (a > top).sum(),
    }
    packed = blosc2.asarray(data, urlpath=str(scratch / "x.b2nd"), **BLOSC2)
    layout = {
        "chunks": (64, 128, 224),
        "compressors": zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
    }
    source = zarr.create_array(scratch / "x.zarr", data=data, **layout)
    target = zarr.create_array(scratch / "y.zarr", shape=data.shape, dtype=data.dtype, **layout)

    with tstore.open(scratch / "x.tstore", "x", sync=False, cache_bytes=8 << 20) as store:
        x, y = store.create("x", data=data), store.create("y", data.shape, data.dtype)
        engines: dict[str, Callable[[Callable[[Any], Any]], Any]] = {
            "tstore": lambda job: np.asarray(job(x.lazy)),
            "Blosc2": lambda job: job(packed),
            "Dask": lambda job: job(da.from_zarr(source)).compute(),
        }
        times = {}
        for name, job in jobs.items():
            wanted = job(data.astype(np.float64))
            # The peers sum in float32.
            checks = {who: partial(np.testing.assert_allclose, desired=wanted, rtol=0.5) for who in engines}
            checks["tstore"] = partial(np.testing.assert_allclose, desired=wanted, rtol=1e-7)
            times[name] = median_times(
                rounds, {who: _checked(partial(run, job), checks[who]) for who, run in engines.items()}
            )

        def written(array: Callable[[Any], Any]) -> Callable[[Any], None]:
            return lambda result: np.testing.assert_array_equal(array(result)[::37], data[::37] * 2 + 1)

        writers = {
            "tstore": _checked(lambda: y.write(..., x.lazy * 2 + 1), written(lambda _: y)),
            "Blosc2": _checked(
                lambda: (packed * 2 + 1).compute(urlpath=str(scratch / "y.b2nd"), mode="w", **BLOSC2),
                written(lambda made: made),
            ),
            "Dask": _checked(
                lambda: da.store(da.from_zarr(source) * 2 + 1, target, lock=False), written(lambda _: target)
            ),
        }
        times["y = 2x + 1"] = median_times(rounds, writers)
    return [Result("compute", name, found.pop("tstore"), found) for name, found in times.items()]
