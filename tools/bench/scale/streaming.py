"""The peak private memory of commands that stream a tensor of 1 GiB."""

import filecmp
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .steps import watch

PROGRAM = Path("build/bin/tstore").resolve()
SHAPE = (1 << 18, 1024)
FORMATS = ["npy", "npz", "safetensors", "zarr", "h5", "csv", "raw"]


def _peak(*arguments: str | Path) -> int:
    with subprocess.Popen([PROGRAM, *arguments], stdout=subprocess.DEVNULL) as process:
        cost = watch(process.pid, lambda: process.poll() is None)
    if process.returncode != 0:
        raise RuntimeError(f"{arguments} failed")
    return cost.private_mebibytes


def _round_trip(store: Path, source: Path, extension: str) -> tuple[int, int]:
    with tempfile.TemporaryDirectory(dir=store.parent) as folder:
        file, second, again = (Path(folder, name) for name in (f"x.{extension}", "store", "again.npy"))
        exported = _peak("export", store, file, "x")
        imported = _peak("import", second, file, "--dtype", "float32", "--shape", ",".join(map(str, SHAPE)))
        _peak("export", second, again, "x")
        if not filecmp.cmp(source, again, shallow=False):
            raise AssertionError(f"the values changed on their way through .{extension}")
    return imported, exported


def _print_table(heading: Sequence[str], *rows: Sequence[object]) -> None:
    print()
    for cells in (heading, ["---"] + ["--:"] * (len(heading) - 1), *rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def run(scratch: Path) -> None:
    source, store = scratch / "x.npy", scratch / "store"
    np.save(source, np.random.default_rng(0).standard_normal(SHAPE, np.float32))
    _peak("import", store, source)
    imports, exports = zip(*(_round_trip(store, source, extension) for extension in FORMATS), strict=True)
    _print_table(["Private memory, MiB", *FORMATS], ["import", *imports], ["export", *exports])
    peaks = {
        "cp to other chunks": _peak("cp", store, "x", "y", "--chunks", "blocks"),
        "cp to mapped": _peak("cp", store, "x", "z", "--storage", "mapped"),
        "set with step 2": _peak("set", store, "y", "--slice", ":, ::2", "--value", "1"),
        "stats": _peak("stats", store, "x"),
        "verify": _peak("verify", store),
        "compact": _peak("compact", store),
        "backup": _peak("backup", store, scratch / "backup"),
    }
    _print_table(["Command", *peaks], ["Private memory, MiB", *peaks.values()])
