"""The commands and the libraries' entry points, given a remote in place of a store."""

import json
import os
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

import tstore
from tstore.dask import from_tensor
from tstore.torch import Dataset, load_state_dict, save_state_dict
from tstore.xarray import write_dataset

CLI = [os.environ["TSTORE_CLI"]] if "TSTORE_CLI" in os.environ else [sys.executable, "-m", "tstore"]
OLD = np.arange(48).reshape(12, 4)
NEW = OLD + 100
WEATHER = xr.Dataset({"rain": ("day", [0.5, 2.0, np.nan], {"units": "mm"})}, {"day": [1, 2, 3]})
# Large enough to be saved as a mapped tensor.
WEIGHTS = torch.arange(300_000, dtype=torch.float32)


class RangeHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        path = Path(self.translate_path(self.path))
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not wanted or not path.is_file():
            return super().do_GET()
        data, start = path.read_bytes(), int(wanted[1])
        part = data[start : int(wanted[2] or len(data)) + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        self.wfile.write(part)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with tstore.open(folder / "source.tstore", "x", sync=False) as store:
        store.create("x", data=OLD, chunks=(2, 4))
        write_dataset(WEATHER, store, group="weather")
        save_state_dict(store, {"w": WEIGHTS, "tied": WEIGHTS, "step": 1}, "v1")
        store["x"][...] = NEW
        save_state_dict(store, {"w": -WEIGHTS, "step": 2})
        store.push(folder / "remote")
    return folder / "remote"


@pytest.fixture(scope="module")
def web_url(pushed):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(RangeHandler, directory=pushed.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/remote"
        server.shutdown()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(params=["folder", "file", "http"])
def url(request, pushed, web_url):
    return {"folder": str(pushed), "file": pushed.as_uri(), "http": web_url}[request.param]


def run(*words):
    return subprocess.run([*CLI, *map(str, words)], capture_output=True, text=True, timeout=60)


def answer(*words):
    done = run(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("at", "expected"), [((), NEW), (("--at", "v1"), OLD)])
def test_commands_read_a_remote(url, at, expected):
    assert [tensor["name"] for tensor in answer("ls", url, "x", *at)] == ["x"]
    assert answer("info", url, "x", *at)["shape"] == [12, 4]
    assert answer("get", url, "x", *at)["values"] == expected.tolist()
    assert answer("stats", url, "x", *at)["mean"] == expected.mean()
    assert answer("du", url, *at)["live_bytes"] > 0
    assert answer("verify", url, *at) == []
    assert [tag["name"] for tag in answer("tag", url)] == ["v1"]
    answer("plot", url, "x", "--output", "x.png", *at)
    assert Path("x.png").read_bytes().startswith(b"\x89PNG")
    answer("export", url, "x.npy", "x", *at)
    np.testing.assert_array_equal(np.load("x.npy"), expected)
    answer("pull", url, "copy", *(("--tag", "v1") if at else ()))
    assert answer("get", "copy", "x")["values"] == expected.tolist()


def test_commands_that_need_a_store_say_so(url):
    np.save("x.npy", OLD)
    for command, *rest in [
        ["log"],
        ["diff", "v1"],
        ["backup", "copy"],
        ["compact"],
        ["import", "x.npy"],
        ["create", "y", "--shape", "1", "--dtype", "int8"],
        ["set", "x", "--value", "1"],
        ["tail", "x", "--follow"],
        ["tag", "v2"],
        ["restore", "v1"],
        ["rm", "x"],
        ["mv", "x", "y"],
        ["cp", "x", "y"],
        ["push", "other"],
    ]:
        done = run(command, url, *rest)
        assert done.returncode == 1 and re.search("a remote|pull", done.stderr), (command, done.stderr)
    assert os.listdir() == ["x.npy"]
    assert "is a remote, which keeps no log" in run("log", url).stderr
    assert "pull it, and compare the tags there" in run("diff", url, "v1").stderr


def test_a_url_is_never_taken_for_a_local_path(pushed, web_url):
    with tstore.open(pushed.parent / "source.tstore") as store:
        for call in [
            lambda url: tstore.open(url, "a"),
            tstore.repair,
            store.backup,
            lambda url: tstore.pull(pushed, url),
            lambda url: tstore.import_file(url, "x.npy"),
            lambda url: tstore.import_file("new", url),
            lambda url: tstore.export_file(store, url, format="zarr"),
            lambda url: write_dataset(WEATHER, url),
        ]:
            with pytest.raises((tstore.ReadOnlyError, tstore.UnsupportedError), match=r"remote|URL"):
                call(web_url)
            with pytest.raises(ValueError, match="one slash"):
                call(Path(web_url))
        for call in (store.push, tstore.gc, tstore.open, lambda url: tstore.pull(url, "new")):
            with pytest.raises(ValueError, match="one slash"):
                call(Path(web_url))
    with pytest.raises(tstore.UnsupportedError, match="URL"):
        tstore.open(pushed, cache_dir=web_url)
    source = pushed.parent / "source.tstore"
    for words in [
        ["bins", web_url],
        ["repair", web_url],
        ["backup", source, web_url],
        ["import", "new", web_url],
        ["export", source, web_url, "x", "--format", "npy"],
        ["plot", source, "x", "--output", web_url],
        ["set", source, "x", "--from", web_url],
        ["pull", pushed, web_url],
    ]:
        assert re.search("a remote|a URL", run(*words).stderr), words
    assert os.listdir() == []


def test_export_file(url):
    tstore.export_file(url, "x.npy", "x")
    np.testing.assert_array_equal(np.load("x.npy"), NEW)


@pytest.mark.parametrize("chunks", [None, {}])
def test_xarray(url, chunks):
    xr.testing.assert_identical(xr.open_dataset(url, engine="tstore", group="weather", chunks=chunks), WEATHER)
    xr.testing.assert_identical(xr.open_datatree(url, engine="tstore", chunks=chunks)["weather"].to_dataset(), WEATHER)
    np.testing.assert_array_equal(xr.open_dataset(url, engine="tstore", tag="v1", chunks=chunks)["x"], OLD)


def test_computing_and_copying(url, store):
    x = tstore.open(url)["x"]
    np.testing.assert_array_equal(from_tensor(x, block_bytes=64).sum(0).compute(), NEW.sum(0))
    np.testing.assert_array_equal(x.mean(axis=0), NEW.mean(axis=0))
    np.testing.assert_array_equal(store.create("twice", data=x.lazy * 2), NEW * 2)
    np.testing.assert_array_equal(store.copy(x, "copy"), NEW)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_the_workers_of_a_data_loader(web_url, start):
    dataset = Dataset(tstore.open(web_url), "x")
    np.testing.assert_array_equal(dataset[0], NEW[0])
    loader = torch.utils.data.DataLoader(dataset, 4, num_workers=1, multiprocessing_context=start, timeout=60)
    np.testing.assert_array_equal(torch.cat(list(loader)), NEW)


@pytest.mark.parametrize("zero_copy", [False, True])
def test_checkpoints(url, zero_copy):
    remote = tstore.open(url)
    newest, first = (load_state_dict(remote, tag, zero_copy=zero_copy) for tag in (None, "v1"))
    assert (newest["step"], first["step"]) == (2, 1)
    assert torch.equal(newest["w"], -WEIGHTS) and torch.equal(first["w"], WEIGHTS) and first["tied"] is first["w"]
    with pytest.raises(tstore.ReadOnlyError, match="remote"):
        save_state_dict(remote, newest)
