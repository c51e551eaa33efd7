"""How format_2.tar.xz was made: a store that uses all of format 2, and the remote that it was pushed to.

    cmake --build build --target format_2_steps
    python tests/compatibility/make_format_2.py build/tests/compatibility/format_2_steps OUT.tar.xz

The archive stands for what users have stored, so it is never made again.
"""

import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import format_2_contents as contents

import tstore
from tstore.torch import save_state_dict
from tstore.xarray import write_dataset


def create(editor, name, expected):
    layout = {"storage": "mapped"} if expected.chunks is None else {"chunks": expected.chunks, "codec": expected.codec}
    tensor = editor.create(
        name,
        expected.full_shape,
        expected.dtype or expected.values.dtype,
        fill_value=expected.fill_value,
        dims=expected.dims,
        attrs=expected.attrs,
        constant=expected.constant,
        **layout,
    )
    key = slice(-len(expected.values), None) if expected.length else ...
    tensor[key] = expected.values.tolist() if expected.dtype else expected.values


def make_first(store):
    with store.transaction(message="all at once, ü") as transaction:
        for name, expected in contents.without(contents.FIRST, "old name", "steps").items():
            create(transaction, name, expected)
        transaction.attrs.update(contents.FIRST_ATTRS)
    frozen = store.create("old name", data=contents.ints(6), storage="mapped", persistent=False)
    frozen.persistent = True
    frozen.freeze()
    steps = store.create("steps", data=contents.ints([1, 2]), chunks=(8, 2))
    steps.append([3, 4])
    store.tag("first")


def make_second(store):
    store["history"][0] = 10
    del store["deleted"]
    store["grown"].append(2)
    store["grown"][0] = 7
    store["grown"].flush()
    store["steps"].append([5, 6])
    store["tokens"][0] = [9, 8, 7, 6, 5]
    store["tokens"].append([[3, 3]])
    store.tag("second")


def make_pushed(store):
    store.restore("first")
    store.tag("also first", at="first")
    store.tag("removed", mapped="skip")
    store.untag("removed")
    store.create("removed", (1,), storage="mapped")
    del store["removed"], store["deleted"], store.attrs["bytes"]
    store.attrs["stage"] = 2
    store.rename("old name", "new name")
    store.copy("new name", "twin", constant=True)
    history = store["history"]
    history.resize(3)
    history.resize(5)
    history.append(7)
    history.dims = ["time"]
    history.attrs["unit"] = "m"
    store["grown"].append(3)
    store["steps"].append([7, 8])
    store["steps"].append([9, 10])
    write_dataset(contents.WEATHER, store, group="weather", unlimited_dims="time")
    for step in (1, 2):
        save_state_dict(store, contents.training_state(step), f"step-{step}")
    with store.transaction() as transaction:
        for name in ("many", "doomed"):
            create(transaction, name, contents.PUSHED[name])


def make(steps, path, remote):
    subprocess.run([steps, "first", path], check=True)
    with tstore.open(path, "r+") as store:
        make_first(store)
        make_second(store)
        store.push(remote, mapped="skip")
    tstore.gc(remote)  # So that the packs are of two epochs.
    shutil.rmtree(path / "journal")  # So that it starts again, with a checkpoint that has all this.
    with tstore.open(path, "r+") as store:
        make_pushed(store)
        store.push(remote, mapped="skip")
    assert subprocess.run([steps, "last", path]).returncode == -signal.SIGKILL


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", int(member.mtime)
    return member


if __name__ == "__main__":
    steps, out = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        path, remote = Path(folder, "format_2.tstore"), Path(folder, "format_2.remote")
        make(steps, path, remote)
        (path / "index.mdb-lock").unlink()  # Its layout is that of one machine's C library.
        with tarfile.open(out, "x:xz") as archive:
            for made in (path, remote):
                archive.add(made, made.name, filter=without_owner)
