"""Joining daily NetCDF files into one dataset, beside xarray's `to_zarr(append_dim=...)`."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

import tstore

from .results import Result, median_times, timed

DAYS = 365


def _write_days(folder: Path) -> list[Path]:
    """Each has its own epoch, as xarray gives it."""
    random = np.random.default_rng(10)
    files = [folder / f"{day}.nc" for day in range(DAYS)]
    for day, file in enumerate(files):
        air = (280 + random.standard_normal((1, 180, 360))).astype(np.float32)
        coordinates = {"time": [np.datetime64("2031-01-01", "s") + np.timedelta64(day, "D")], "lat": np.arange(180.0)}
        xr.Dataset({"air": (("time", "lat", "lon"), air)}, coordinates).to_netcdf(file)
    return files


def _at_once(path: Path, files: list[Path]) -> None:
    with tstore.open(path, "x", sync=False) as store:
        tstore.import_file(store, files, append_dim="time")


def _one_by_one(path: Path, files: list[Path]) -> None:
    with tstore.open(path, "x", sync=False) as store:
        for file in files:
            tstore.import_file(store, file, append_dim="time")


def _to_zarr(path: Path, files: list[Path]) -> None:
    for file in files:
        xr.load_dataset(file).to_zarr(path, append_dim="time" if path.exists() else None, consolidated=False)


def _contender(path: Path, join: Callable[[Path, list[Path]], None], files: list[Path]) -> Callable[[int], float]:
    expected = xr.concat(list(map(xr.load_dataset, files)), "time")

    def run(number: int) -> float:
        seconds = timed(lambda: join(path, files))[0]
        options = {"engine": "zarr", "consolidated": False} if join is _to_zarr else {"engine": "tstore"}
        xr.testing.assert_equal(xr.load_dataset(path, **options), expected)
        shutil.rmtree(path)
        return seconds

    return run


def compare(scratch: Path, rounds: int) -> list[Result]:
    files = _write_days(scratch)
    joins = {"in one commit": _at_once, "a commit each": _one_by_one, "zarr": _to_zarr}
    results = []
    for count in (DAYS // 5, DAYS):
        times = median_times(
            rounds, {name: _contender(scratch / name, join, files[:count]) for name, join in joins.items()}
        )
        peer = {"xarray and zarr": times.pop("zarr")}
        results += [Result("daily", f"{count} files, {name}", seconds, peer) for name, seconds in times.items()]
    return results
