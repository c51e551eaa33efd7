"""The shell and Python code in the README and the docs runs as it is. tests/package runs what needs a compiler."""

import gzip
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from snippets import ALL, snippets

import tstore

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def update_message(iteration):
    groups = b"".join(struct.pack("<HH", length, 0) for length in (9, 32, 8, 0, 0, 4, 0))
    texts = b"".join(struct.pack("<I", len(text)) + text for text in (b"run", b"StatsListener", b"worker", b""))
    return struct.pack("<4HqiiIid", 32, 2, 1, 0, iteration, 1, iteration, 1, 0, 0.5) + groups + texts


def mapdb_file(message):
    page, record = 1 << 20, struct.pack(">i", 2) + message
    file = bytearray(b"\x4a\x03".ljust(page, b"\0") + record.ljust(page, b"\0"))
    pointer = len(record) << 48 | page
    struct.pack_into(">QQ", file, 32, 1 << 3, len(file))
    struct.pack_into(">Q", file, 32880, pointer | (pointer.bit_count() + 1) % 2)
    return file


@pytest.fixture
def files(tmp_path, monkeypatch):
    """What the snippets suppose that their reader has."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    np.save("images.npy", np.random.default_rng(0).integers(256, size=(30, 8, 8), dtype="uint8"))
    Path("images.npy.gz").write_bytes(gzip.compress(Path("images.npy").read_bytes()))
    Path("prices.csv").write_text("low,high\n1.5,2\n")
    Path("table.csv.gz").write_bytes(gzip.compress(b"1,2\n3,4\n"))
    with open("scan.dat", "wb") as scan:
        scan.truncate(352 + 512 * 512 * 90 * 2)
    rain = xr.Dataset({"rain": ("day", [0.5, 2.0])})
    rain.to_netcdf("weather.nc")
    rain.to_zarr("climate.zarr", group="daily", consolidated=False)
    Path("ui-stats.dl4j").write_bytes(mapdb_file(update_message(1)))
    Path("updates").mkdir()
    Path("updates/2.sbe").write_bytes(update_message(2))
    with tstore.open("data.tstore", "x") as store:
        store.create("labels", data=np.arange(5))
        store.create("loss", data=np.linspace(1, 0, 50))
        store.create("heat", data=np.full((2, 4, 4), 280.0))
        store.create("rolls", data=np.repeat(np.arange(5, dtype="uint8"), [119, 365, 325, 169, 22]))
        store.create("a/b", data=[1, 2])


def shell(code):
    return subprocess.check_output(["bash", "-e", "-o", "pipefail", "-c", code], text=True)


def test_every_snippet_is_of_a_kind_that_a_test_runs():
    languages = {snippet.language for snippet in ALL if snippet.page != "c.md"}  # tests/package/test_c.py has those.
    assert languages == {"sh", "console", "python", "setup", "cpp", "cmake", ""}
    assert {snippet.page for snippet in snippets("")} == {"format.md", "format-payload.md"}  # Bytes, not code.


@pytest.mark.parametrize("snippet", snippets("sh"), ids=str)
def test_shell(files, snippet):
    shell(snippet.code)


@pytest.mark.parametrize("snippet", snippets("console"), ids=str)
def test_a_command_prints_what_is_shown(files, snippet):
    command, shown = snippet.code.removeprefix("$ ").split("\n", 1)
    assert shell(command) == shown


@pytest.mark.parametrize("page", sorted({snippet.page for snippet in snippets("python")}))
def test_python(files, page):
    tstore.export_file("data.tstore", "out.zarr")
    exec("\n".join(snippet.code for snippet in snippets("python", page)), {})
