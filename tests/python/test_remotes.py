"""Push, pull, gc and lazy reads, with a folder as the remote."""

import pickle
import shutil

import numpy as np
import pytest

import tstore


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 2**63, shape)


def contents(catalog):
    def elements(tensor):
        found = tensor[...]
        return [row.tolist() for row in found] if isinstance(found, tstore.RaggedArray) else np.asarray(found).tolist()

    tensors = {name: catalog[name] for name in catalog}
    described = {n: (elements(t), t.shape, t.dtype, t.dims, t.constant, dict(t.attrs)) for n, t in tensors.items()}
    return described, dict(catalog.attrs)


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@pytest.fixture
def url(tmp_path):
    return tmp_path / "remote"


@pytest.fixture
def source(tmp_path):
    with tstore.open(tmp_path / "source.tstore", "x") as store:
        store.create("x", data=noise(200, 64), chunks=(2, 64), dims=["row", "column"], attrs={"unit": "K"})
        yield store


def fill_with_every_kind(store):
    store.attrs["title"] = "all kinds"
    store.create("scalar", data=np.float32(1.5))
    store.create("empty", shape=(0, 3), dtype="int8")
    store.create("sparse", shape=(40, 40), dtype="int16", chunks=(4, 4), fill_value=7)[5, 33] = 1
    store.create("lossy", data=np.linspace(0, 1, 999), codec="int8")
    store.create("frozen", data=noise(9), constant=True)
    store.create("text", data=np.array(["a", "", "Zürich"], np.dtypes.StringDType()))
    store.create("rows", shape=(0, None), dtype="int32").append([np.arange(3), np.arange(0), np.arange(5)])
    store.create("weights", data=noise(3, 40_001), storage="mapped", constant=True)
    store.create("one weight", data=np.int8(3), storage="mapped", constant=True, fill_value=2)
    store.create("no weights", shape=(4, 0), dtype="int8", storage="mapped", constant=True)
    log = store.create("log", shape=(0, 2), dtype="int64")
    for row in range(3):
        log.append([row, 1])


def test_every_kind_of_tensor_is_read_and_pulled_with_its_tags(source, url, tmp_path):
    fill_with_every_kind(source)
    source.tag("v1")
    source["x"][3] = 0
    source["log"].append([9, 9])
    source["text"][1] = "b"
    del source["scalar"]
    source.push(url)
    tstore.pull(url, tmp_path / "copy")
    for copy in (tstore.open(url), tstore.open(tmp_path / "copy")):
        assert contents(copy) == contents(source)
        assert contents(copy.snapshot("v1")) == contents(source.snapshot("v1"))
        assert copy.verify() == []
    assert copy["weights"].storage == "mapped"


@pytest.mark.parametrize("seed", range(4))
def test_random_changes_travel_both_ways(source, url, tmp_path, seed):
    random = np.random.default_rng(seed)
    fill_with_every_kind(source)
    source.push(url)
    tstore.pull(url, tmp_path / "other")
    stores = [source, tstore.open(tmp_path / "other", "r+")]

    def swap(store):
        store.rename("log", "was log")
        store.create("log", data=store["was log"][::-1])
        del store["was log"]

    changes = [
        lambda s: s["x"].__setitem__(random.integers(len(s["x"])), random.integers(2)),
        lambda s: s["x"].__setitem__(slice(0, 4), 0),
        lambda s: s["x"].resize((random.integers(5, 260), 64)),
        lambda s: s["log"].append([random.integers(9), 1]),
        lambda s: s["log"].__setitem__(-1, random.integers(9)),
        lambda s: s["log"].resize((max(len(s["log"]) - 1, 1), 2)),
        lambda s: s["sparse"].__setitem__((5, 33), random.choice([1, 7])),
        lambda s: s["text"].__setitem__(random.integers(3), "x" * random.integers(9)),
        lambda s: s["rows"].append([np.arange(random.integers(4))]),
        lambda s: s["x"].attrs.update(step=int(random.integers(9))),
        lambda s: s.attrs.update(step=int(random.integers(9))),
        lambda s: s.tag(f"t{random.integers(3)}", overwrite=True),
        lambda s: s.tags() and s.restore(min(s.tags())),
        lambda s: s.compact(),
        swap,
    ]
    for _ in range(15):
        writer, reader = stores if random.integers(3) else stores[::-1]
        for change in random.choice(changes, 4):
            change(writer)
        writer.push(url)
        if random.integers(3) == 0:
            tstore.gc(url, now=True)
        tstore.pull(url, reader.path)
        for copy in (tstore.open(url), reader):
            assert contents(copy) == contents(writer)
            assert copy.tags().keys() == writer.tags().keys()
            for tag in writer.tags():
                assert contents(copy.snapshot(tag)) == contents(writer.snapshot(tag))


def test_only_what_changed_travels(source, url, tmp_path):
    source["x"] = noise(400, 8192)
    whole = source.push(url).bytes
    tstore.pull(url, tmp_path / "copy")
    assert source.push(url).bytes < whole / 500
    source["x"][::100] = noise(4, 8192, seed=1)
    source.compact()
    assert whole / 100 < source.push(url).bytes < whole / 50
    assert whole / 100 < tstore.pull(url, tmp_path / "copy").bytes < whole / 50
    source.rename("x", "y")
    assert source.push(url).bytes < whole / 500


def test_a_push_never_replaces_what_it_has_not_seen(source, url, tmp_path):
    source.push(url)
    tstore.pull(url, tmp_path / "other")
    other = tstore.open(tmp_path / "other", "r+")
    other["x"][0] = 1
    other.push(url)
    source["x"][0] = 2
    stranger = tstore.open(tmp_path / "stranger", "x")
    for store in (source, stranger):
        with pytest.raises(tstore.ConflictError):
            store.push(url)
    assert tstore.open(url)["x"][0, 0] == 1
    source.push(url, force=True)
    assert tstore.open(url)["x"][0, 0] == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s["x"].__setitem__(9, 9),
        lambda s: s.__delitem__("x"),
        lambda s: s.create("mine", data=[1]),
        lambda s: s.attrs.update(mine=1),
        lambda s: s["x"].attrs.update(mine=1),
    ],
)
def test_a_pull_never_undoes_local_changes(source, url, tmp_path, change):
    source.push(url)
    tstore.pull(url, tmp_path / "other")
    other = tstore.open(tmp_path / "other", "r+")
    change(other)
    before = contents(other)
    source["x"][0] = 1
    source.push(url)
    with pytest.raises(tstore.ConflictError, match="own changes"):
        tstore.pull(url, other.path)
    assert contents(other) == before
    tstore.pull(url, other.path, force=True)
    assert contents(other) == contents(source)


def test_tags_and_prefixes_choose_less(source, url, tmp_path):
    source["a/y"] = [1]
    source.tag("v1")
    source["a/y"][0] = 2
    source.push(url, tag="v1", prefix="a/")
    assert list(tstore.open(url)) == ["a/y"]
    source.push(url)
    assert contents(tstore.open(url).snapshot("v1")) == contents(source.snapshot("v1"))
    source["a/y"][0] = 3
    source["x"][0] = 0
    source.push(url, prefix="a/")
    remote = tstore.open(url)
    assert remote["a/y"][0] == 3
    assert remote["x"][0].all()
    tstore.pull(url, tmp_path / "old", tag="v1")
    assert contents(tstore.open(tmp_path / "old")) == contents(source.snapshot("v1"))
    source.untag("v1")
    source.push(url)
    assert contents(tstore.open(url)) == contents(source)
    assert tstore.open(url).tags() == {}


def test_a_mapped_tensor_that_can_change_goes_only_with_a_tag(source, url):
    source.create("live", data=[1, 2], storage="mapped")
    source.tag("v1")
    source["live"][0] = 5
    with pytest.raises(tstore.UnsupportedError, match="'live'"):
        source.push(url)
    source.push(url, mapped="skip")
    assert "live" not in tstore.open(url)
    assert tstore.open(url).snapshot("v1")["live"][...].tolist() == [1, 2]


def test_gc_spares_recent_versions_and_then_expires_their_readers(source, url):
    source.push(url)
    old, before, size = tstore.open(url, cache_bytes=0), source["x"][...], size_of(url)
    source["x"][...] = noise(200, 64, seed=1)
    source.push(url)
    assert tstore.gc(url).bytes == 0
    np.testing.assert_array_equal(old["x"][...], before)
    assert tstore.gc(url, now=True).bytes > before.nbytes
    assert size_of(url) < 1.1 * size
    with pytest.raises(tstore.ExpiredError):
        old["x"][...]
    assert contents(tstore.open(url)) == contents(source)


def test_damage_is_named_and_never_read(source, url, tmp_path):
    source.push(url)
    pack = max((url / "objects").iterdir(), key=lambda file: file.stat().st_size)
    pack.write_bytes(b"\xff\x00" + pack.read_bytes()[2:-1])
    remote = tstore.open(url)
    assert [(damage.tensor, damage.region[0].start) for damage in remote.verify()] == [("x", 0), ("x", 198)]
    np.testing.assert_array_equal(remote["x"][2:198], source["x"][2:198])
    with pytest.raises(tstore.CorruptError):
        remote["x"][0]
    with pytest.raises(tstore.CorruptError):
        tstore.pull(url, tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_a_pickle_keeps_its_version(source, url):
    source.push(url)
    remote, before = tstore.open(url), source["x"][...]
    pickles = [pickle.dumps(thing) for thing in (remote["x"], remote, remote.snapshot())]
    source["x"][...] = 0
    source.push(url)
    tensor, store, snapshot = map(pickle.loads, pickles)
    for found in (tensor, store["x"], snapshot["x"]):
        np.testing.assert_array_equal(found[...], before)
    store.close()
    np.testing.assert_array_equal(pickle.loads(pickles[0])[...], before)


def test_remote_tensors_compute_copy_and_refuse_writes(source, url):
    source["y"] = np.arange(10**5.0)
    source.push(url)
    remote = tstore.open(url)
    assert remote["y"].sum() == source["y"].sum()
    source["z"] = remote["y"].lazy * 2
    source.copy(remote["x"], "x again")
    np.testing.assert_array_equal(source["z"][...], np.arange(10**5.0) * 2)
    np.testing.assert_array_equal(source["x again"][...], source["x"][...])
    for write in (lambda: remote["y"].__setitem__(0, 1), lambda: remote.tag("v"), lambda: tstore.open(url, "a")):
        with pytest.raises(tstore.ReadOnlyError):
            write()


def test_the_disk_cache_serves_reads_and_stays_in_bounds(source, url, tmp_path):
    source.push(url)
    tstore.open(url, cache_dir=tmp_path / "small", cache_dir_bytes=64 << 10)["x"][...]
    assert 0 < size_of(tmp_path / "small") <= 64 << 10
    tstore.open(url, cache_dir=tmp_path / "cache")["x"][...]
    shutil.rmtree(url / "objects")
    (url / "objects").mkdir()
    np.testing.assert_array_equal(tstore.open(url, cache_dir=tmp_path / "cache")["x"][...], source["x"][...])


def test_a_place_that_holds_something_else_is_refused(source, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "todo.txt").write_text("keep")
    with pytest.raises(ValueError, match=r"todo\.txt"):
        source.push(tmp_path / "notes")
    with pytest.raises(tstore.NotFoundError):
        tstore.pull(tmp_path / "nothing", tmp_path / "copy")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes", "source.tstore"]


def test_a_copied_folder_is_another_store(source, tmp_path):
    source["c"] = [1, 2]
    shutil.copytree(source.path, tmp_path / "copy")
    other = tstore.open(tmp_path / "copy", "r+")
    other["c"][0] = 9
    assert np.asarray(source["c"] - other["c"]).tolist() == [-8, 0]


@pytest.fixture
def other(source, url, tmp_path):
    source.push(url)
    tstore.pull(url, tmp_path / "other")
    with tstore.open(tmp_path / "other", "r+") as store:
        yield store


def test_forcing_a_prefix_gives_no_right_to_replace_the_rest(source, other, url):
    other["theirs"] = [1]
    other.push(url)
    source["a/y"] = [2]
    source.push(url, prefix="a/", force=True)
    with pytest.raises(tstore.ConflictError):
        source.push(url)
    tstore.pull(url, source.path, force=True)
    assert sorted(source) == ["a/y", "theirs", "x"]


def test_a_pull_keeps_a_tag_of_which_only_a_prefix_was_pushed(source, other, url):
    source["a/y"] = [1]
    source.tag("v1")
    del source["a/y"]
    source.push(url, prefix="x")
    tstore.pull(url, other.path)
    other["x"][0] = 0
    other.tag("v1", overwrite=True)
    other.push(url)
    with pytest.raises(tstore.ConflictError, match="'v1'"):
        tstore.pull(url, source.path)
    assert "a/y" in source.snapshot("v1")


def test_an_older_copy_of_the_remote_does_not_undo_the_store(source, url, tmp_path):
    source.push(url)
    shutil.copytree(url, tmp_path / "older")
    source["x"][0] = 5
    source.push(url)
    with pytest.raises(tstore.ConflictError):
        tstore.pull(tmp_path / "older", source.path)
    assert source["x"][0, 0] == 5
    shutil.rmtree(url)
    source.push(url)
    assert contents(tstore.open(url)) == contents(source)


@pytest.mark.parametrize("later_commits", [0, 1, 3])
def test_a_store_that_lost_commits_neither_undoes_the_remote_nor_is_undone(source, other, url, tmp_path, later_commits):
    shutil.copytree(other.path, tmp_path / "rebooted")
    source["x"][0] = 5
    source.push(url)
    tstore.pull(url, other.path)
    shutil.copytree(tmp_path / "other/remotes", tmp_path / "rebooted/remotes", dirs_exist_ok=True)
    rebooted = tstore.open(tmp_path / "rebooted", "r+")
    for row in range(later_commits):
        rebooted["x"][9 + row] = 1
    with pytest.raises(tstore.ConflictError):
        rebooted.push(url)
    with pytest.raises(tstore.ConflictError):
        tstore.pull(url, rebooted.path)
    tstore.pull(url, rebooted.path, force=True)
    assert contents(rebooted) == contents(source)


@pytest.mark.parametrize("harm", ["remove", "cut", "change"])
def test_a_forced_push_mends_a_remote(source, url, tmp_path, harm):
    source.tag("v1")
    source["x"][0] = 0
    source.push(url)
    assert source.push(url, force=True).bytes < source["x"].nbytes / 10
    for n in range(len(list((url / "objects").iterdir()))):
        place = shutil.copytree(url, tmp_path / f"harmed {n}")
        store = tstore.open(shutil.copytree(source.path, tmp_path / f"store {n}"), "r+")
        pack = sorted((place / "objects").iterdir())[n]
        pack.write_bytes(pack.read_bytes()[:-1] if harm == "cut" else bytes(pack.stat().st_size))
        if harm == "remove":
            pack.unlink()
        store.push(place, force=True)
        if harm == "change" and (damage := tstore.open(place).verify()):
            assert f"its bytes in 'objects/{pack.name}'" in damage[0].cause  # Only verify reads the chunks.
            pack.unlink()
            store.push(place, force=True)
        tstore.gc(place)
        remote = tstore.open(place)
        assert remote.verify() == []
        assert contents(remote) == contents(source)
        assert contents(remote.snapshot("v1")) == contents(source.snapshot("v1"))


def test_tags_alone_travel_without_false_conflicts(source, other, url):
    source["x"][0] = 1
    source.tag("v1")
    source["x"][0] = 2
    source.push(url, tag="v1")
    tstore.pull(url, source.path)
    tstore.pull(url, other.path)
    assert (source["x"][0, 0], other["x"][0, 0]) == (2, 1)
    source.untag("v1")
    source.push(url)
    tstore.pull(url, other.path)
    other.push(url)
    assert contents(other) == contents(source)
    assert list(other.tags()) == ["v1"]
    assert tstore.open(url).tags() == {}
