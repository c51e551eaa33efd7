"""Tags on earlier generations, differences, the log, and the calls that leave equal data alone."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tstore


def summary(differences):
    return {entry.name: (entry.kind, entry.boxes) for entry in differences}


def test_a_tag_goes_on_a_generation_that_is_held_and_can_move(store):
    x = store.create("x", data=[1])
    with store.snapshot() as held:
        x[0] = 2
        assert store.tag("first", at=held.generation) == held.generation
    store.tag("second")
    x[0] = 3
    x[0] = 4
    x[0] = 5
    with pytest.raises(tstore.ExpiredError):
        store.tag("late", at=store.generation - 2)
    with pytest.raises(tstore.ExistsError):
        store.tag("first", at="second")
    store.tag("best", at="first")
    store.tag("first", at="second", overwrite=True)
    assert store.tag("best", exist_ok=True) == 1
    store.untag("second")
    store.compact()
    assert {tag: store.snapshot(tag)["x"][0] for tag in store.tags()} == {"best": 1, "first": 2}
    assert store.verify() == []


def test_an_earlier_generation_has_mapped_elements_only_if_a_tag_kept_them(store):
    mapped = store.create("m", data=[1], storage="mapped")
    with pytest.raises(tstore.UnsupportedError, match="'m'"):
        store.tag("late", at=store.generation)
    generation = store.tag("kept")
    mapped[0] = 2
    store.tag("again", at=generation)
    store.untag("kept")
    store.compact()
    store.restore("again")
    assert mapped[0] == 1


def test_a_transaction_that_moves_a_tag_conflicts_with_another_move(store, elsewhere):
    store.tag("best")
    with pytest.raises(tstore.ConflictError, match="best"), store.transaction() as transaction:
        transaction.tag("best", overwrite=True)
        theirs = elsewhere(store.tag, "best", overwrite=True)
    assert store.tags() == {"best": theirs}


def test_diff_names_what_was_added_removed_and_changed(store):
    for name in ("same", "gone", "old", "edited", "noted", "replaced"):
        store.create(name, data=np.arange(100).reshape(10, 10), chunks=(5, 2))
    log, words = store.create("log", data=np.ones(3)), store.create("words", data=["a", "b", "c"], chunks=(2,))
    mapped, still = (store.create(name, (1000, 1000), "u1", storage="mapped") for name in ("mapped", "still"))
    store.tag("a")
    del store["gone"]
    store.rename("old", "new")
    store["edited"][6, 3:5] = -1
    store["noted"].attrs["units"] = "K"
    store.create("replaced", data=[1], overwrite=True)
    log.append([1, 2])
    words[2] = "longer"
    mapped[999, 5] = 1
    still.flush()
    transient = store.create("transient", data=[1], persistent=False)
    whole = [np.s_[0:10, 0:10]]
    wanted = {
        "edited": ("changed", [np.s_[5:10, 2:6]]),
        "gone": ("removed", whole),
        "log": ("changed", [(slice(3, 5),)]),
        "mapped": ("changed", [np.s_[786:1000, 0:1000]]),
        "new": ("added", whole),
        "noted": ("changed", []),
        "old": ("removed", whole),
        "replaced": ("changed", [(slice(0, 1),)]),
        "words": ("changed", [(slice(2, 3),)]),
    }
    assert summary(store.diff("a")) == wanted
    store.tag("b")
    assert summary(store.diff("a", "b")) == wanted
    assert [entry.attrs for entry in store.diff("a", "b") if entry.attrs] == [["units"]]
    assert summary(store.diff("b", "a"))["gone"] == ("added", whole)
    assert store.diff("b", "b") == store.diff("b") == []
    store.backup(store.path.with_name("copy"))
    assert summary(tstore.open(store.path.with_name("copy")).diff("a", "b")) == wanted
    assert transient[0] == 1


@settings(max_examples=150)
@given(data=st.data())
def test_the_boxes_hold_every_difference_and_no_chunk_that_was_left_alone(tmp_path_factory, data):
    store = tstore.open(tmp_path_factory.mktemp("diff") / "s", "x", sync=False)
    chunks = data.draw(st.sampled_from([(2, 3), (4, 6), (1, 1)]))
    x = store.create("x", (5, 6), "i4", chunks=chunks)
    models, touched = [], []
    for tag in range(4):
        touched.append(np.zeros((40, 6), bool))
        for number, step in enumerate(data.draw(st.lists(st.sampled_from("wwwwarcx"), max_size=4))):
            if step == "w":
                key = data.draw(arrays.basic_indices(x.shape))
                x[key] = data.draw(st.sampled_from([0, 10 * tag + number]))
                touched[-1][: len(x)][key] = True
            elif step == "a":
                x.append(np.full(6, 7))
            elif step == "r":
                x.resize((data.draw(st.integers(0, 9)), 6))
            elif step == "c":
                store.compact()
            elif tag > 0:
                store.restore(str(data.draw(st.integers(0, tag - 1))))
            touched[-1] |= step in "arx"
        store.tag(str(tag))
        models.append(x[...])
    for first, last in [(0, 1), (0, 3), (1, 3), (2, 3)]:
        old, new = models[first], models[last]
        common = min(len(old), len(new))
        found = np.zeros((max(len(old), len(new)), 6), int)
        for entry in store.diff(str(first), str(last)):
            for box in entry.boxes:
                found[box] += 1
                assert np.any(touched[first + 1 : last + 1], axis=0)[box].any()
        assert found.max(initial=0) <= 1
        assert found[common:].all()
        assert found[:common][old[:common] != new[:common]].all()
    store.close()


def test_the_log_has_messages_and_regions(store):
    x = store.create("x", (10, 10), "i4", chunks=(2, 2))
    with store.transaction(message="fix labels") as transaction:
        transaction["x"][1, 3:5] = 1
        transaction["x"][[4], 7] = 1
    x.append(np.ones(10))
    fixed, appended = store.log()[-2:]
    assert (fixed.message, fixed.changes, fixed.regions) == ("fix labels", [("write", "x")], {"x": np.s_[1:6, 3:8]})
    assert (appended.message, appended.regions) == ("", {"x": np.s_[10:11, 0:10]})
    with pytest.raises(ValueError, match="4096"):
        store.transaction(message="x" * 5000)


def test_skip_equal_writes_only_the_chunks_that_differ(store, elsewhere):
    model = np.arange(100.0).reshape(10, 10)
    model[0, 0] = np.nan
    x = store.create("x", data=model, chunks=(4, 4))
    before = store.tag("before")
    x.write(..., model, skip_equal=True)
    x.write(np.s_[1:3], x.lazy[1:3] * 1, skip_equal=True)
    assert store.generation == before
    model[9, 5] = -1
    x.write(..., model, skip_equal=True)
    assert summary(store.diff("before")) == {"x": ("changed", [np.s_[8:10, 4:8]])}
    np.testing.assert_array_equal(x[...], model)

    model[0, 1] = -1
    with pytest.raises(tstore.ConflictError), store.transaction() as transaction:
        transaction["x"].write(..., model, skip_equal=True)
        elsewhere(x.write, (5, 5), 0)


@pytest.mark.parametrize("codec", ["zstd", "int8"])
def test_a_copy_with_the_same_encoding_has_the_same_records(store, tmp_path, codec):
    x = store.create("x", data=np.random.default_rng(0).random((21, 8)), chunks=(4, 8), codec=codec)
    x.append(np.ones(8))
    other = tstore.open(tmp_path / "other", "x", sync=False)
    np.testing.assert_array_equal(other.copy(x, "y")[...], x[...])
    with store.transaction() as transaction:
        for value in (1, 2):
            transaction["x"][0, 0] = value
        np.testing.assert_allclose(transaction.copy("x", "y")[...], transaction["x"][...], atol=0.01)
    assert store.verify() == other.verify() == []
    segment = next((other.path / "data").iterdir())
    with segment.open("r+b") as file:
        file.seek(30)
        file.write(b"damage")
    with pytest.raises(tstore.CorruptError):
        store.copy(other["y"], "z")


def test_only_a_constant_copy_of_a_constant_tensor_shares_its_file(store):
    store.create("x", data=np.arange(10**5), storage="mapped", constant=True)
    size = store.usage().live_bytes
    store.copy("x", "twin", constant=True)
    assert store.usage().live_bytes == size
    store.copy("x", "own")[0] = 5
    with store.transaction() as transaction:
        fresh = transaction.create("fresh", data=[1], storage="mapped", constant=True)
        transaction.copy(fresh, "before", constant=True)
        fresh[0] = 2
        with pytest.raises(tstore.ReadOnlyError):
            transaction.copy("x", "third", constant=True)[0] = 9
    del store["x"]
    assert [store[name][0] for name in ("twin", "own", "before", "fresh", "third")] == [0, 5, 1, 2, 0]
    assert store.verify() == []


def test_a_prefix_moves_and_goes_with_its_attributes(store):
    for name in ("a/x", "a/b/x", "ab", "c/x"):
        store.create(name, data=[name])
    store.attrs.update({"a/title": 1, "title": 2})
    store.rename_prefix("a/", "a/b/")
    assert {name: store[name][0] for name in store.keys("a/")} == {"a/b/b/x": "a/b/x", "a/b/x": "a/x"}
    store.rename_prefix("a/b/", "a/")
    with pytest.raises(tstore.ExistsError, match="c/x"):
        store.rename_prefix("a/", "c/")
    assert (store["a/x"][0], store.attrs["a/title"]) == ("a/x", 1)
    store.remove_prefix("a/")
    assert (store.keys(), list(store.attrs)) == (["ab", "c/x"], ["title"])
    for prefix, error in [("a/", tstore.NotFoundError), ("", ValueError)]:
        with pytest.raises(error):
            store.remove_prefix(prefix)


def test_the_command_line(store):
    def run(command, *words):
        return subprocess.check_output([sys.executable, "-m", "tstore", command, store.path, *words], text=True)

    store.create("g/x", data=np.array([[1, 2], [3, np.nan]]), chunks=(1, 2), dims=["time", "y"])
    generation = store.tag("v1")
    run("set", "g/x", "--slice", "0, 1", "--value", "7", "--message", "a fix")
    assert "a fix: write g/x[0:1, 1:2]" in run("log")
    assert run("diff", "v1").split()[3:] == ["changed", "g/x", "[0:1,", "0:2]"]
    run("tag", "best")
    run("tag", "best", "--at", str(generation), "--overwrite")
    assert json.loads(run("diff", "v1", "best", "--json")) == []
    assert json.loads(run("get", "g/x", "--at", str(generation), "--json"))["values"][0] == [1, 2]
    figures = json.loads(run("stats", "g/x", "--axis", "time", "--json"))
    assert [figures[name] for name in ("axes", "min", "max", "mean", "std")] == [[0], [1, 7], [3, 7], [2, 7], [1, 0]]
    store["g/x"].attrs.update(_FillValue=7, scale_factor=2)
    assert run("stats", "g/x", "--axis", "-1").split()[5:] == ["0", "2.0", "2.0", "2", "0", "1", "6.0", "6.0", "6", "0"]
    run("cp", "g/x", "g/y", "--chunks", "-1,1")
    run("mv", "--prefix", "g/", "h/")
    assert store["h/y"].chunks == (2, 1)
    run("rm", "--prefix", "h/")
    assert store.keys() == []
    (raw := store.path.with_name("x.raw")).write_bytes(bytes(range(6)))
    run("import", raw, "--dtype", "uint8", "--shape", "-1,2")
    run("attrs", "x", "--dims", "a,b", "--set", "unit=1")
    assert (store["x"].shape, store["x"].dims, store.log()[-1].changes) == (
        (3, 2),
        ("a", "b"),
        [("dims", "x"), ("attrs", "x")],
    )
    run("attrs", "x", "--dims", "")
    run("create", "y", "--shape", "1", "--dtype", "int8", "--fill-value", "300", "--cast")
    assert (store["x"].dims, store["y"][0]) == (None, 127)
    for held in (generation, store.generation):
        assert run("verify", "--at", str(held)) == "no damage found\n"
    with pytest.raises(subprocess.CalledProcessError):
        run("verify", "--at", str(generation + 1))


def test_a_version_that_cannot_be_had_says_why(store):
    for value in range(4):
        store["x"] = [value]
    for version, error, cause in [
        (1, tstore.ExpiredError, "generation 1"),
        (50, tstore.Error, "generation 50"),
        (-1, ValueError, "negative"),
        (2**64, ValueError, "64 bits"),
        (1.0, TypeError, "a tag's name or a generation's number"),
        (True, TypeError, "a tag's name or a generation's number"),
    ]:
        for call in (store.snapshot, store.diff, lambda at: store.tag("t", at=at)):
            with pytest.raises(error, match=cause):
                call(version)
