"""The peak private memory of commands that stream a tensor of 1 GiB. Run it from the checkout, after ./run build."""

import filecmp
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

PROGRAM = Path("build/bin/tstore").resolve()
SHAPE = (1 << 18, 1024)
FORMATS = ["npy", "npz", "safetensors", "zarr", "h5", "csv", "raw"]


def peak_mebibytes(*arguments: str | Path) -> int:
    """Samples RssAnon every millisecond, which leaves out mapped files and the page cache."""
    peak = 0
    with subprocess.Popen([PROGRAM, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if found := re.search(r"RssAnon:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                peak = max(peak, int(found[1]))
            time.sleep(0.001)
    if process.returncode != 0:
        raise RuntimeError(f"{arguments} failed")
    return peak // 1024


def round_trip(store: Path, source: Path, extension: str) -> None:
    with tempfile.TemporaryDirectory(dir=store.parent) as folder:
        file, second, again = (Path(folder, name) for name in (f"x.{extension}", "store", "again.npy"))
        exported = peak_mebibytes("export", store, file, "x")
        imported = peak_mebibytes("import", second, file, "--dtype", "float32", "--shape", ",".join(map(str, SHAPE)))
        peak_mebibytes("export", second, again, "x")
        if not filecmp.cmp(source, again, shallow=False):
            raise AssertionError(f"the values changed on their way through .{extension}")
    print(f"| export, import .{extension} | {exported}, {imported} |", flush=True)


def measure(folder: Path) -> None:
    source, store = folder / "x.npy", folder / "store"
    np.save(source, np.random.default_rng(0).standard_normal(SHAPE, np.float32))
    peak_mebibytes("import", store, source)
    print("| Command | Peak, MiB |\n|---|--:|")
    for extension in FORMATS:
        round_trip(store, source, extension)
    print(f"| cp to other chunks | {peak_mebibytes('cp', store, 'x', 'y', '--chunks', 'blocks')} |")
    print(f"| cp to mapped storage | {peak_mebibytes('cp', store, 'x', 'z', '--storage', 'mapped')} |")
    print(f"| set, step 2 | {peak_mebibytes('set', store, 'y', '--slice', ':, ::2', '--value', '1')} |")
    print(f"| stats | {peak_mebibytes('stats', store, 'x')} |")
    for command in ("verify", "compact"):
        print(f"| {command} | {peak_mebibytes(command, store)} |")
    print(f"| backup | {peak_mebibytes('backup', store, folder / 'backup')} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="build") as scratch:
        measure(Path(scratch))
