"""Readers that follow the docs alone find in the kept stores what was put there, and every feature of their format."""

import json
import struct
import tarfile
from pathlib import Path

import format_2_contents as contents
import numpy as np
import pytest
from documented_format import BYTES, TABLES, TEXT, TYPES, RemoteReader, StoreReader, read_ledger, replay_journal
from documented_payload import CUSTOM, Input, checked
from sameness import assert_same
from xxhash import xxh3_64_intdigest as checksum

import tstore

PAYLOADS_OF_FORMAT_1 = {
    *(f"codec {number}" for number in [*range(8), CUSTOM]),
    *(f"method {number}" for number in range(4)),
    *(f"{feature} {number}" for feature in ("lag", "tiers") for number in range(3)),
    *("1 reserved", "4 reserved", "low bits False", "low bits True", "top bit 0", "top bit 1"),
}
PAYLOADS = PAYLOADS_OF_FORMAT_1 | {"method 4", "differences in rows"}


@pytest.fixture
def unpacked(tmp_path):
    for name in ("format_1.tar.gz", "format_2.tar.xz"):
        with tarfile.open(Path(__file__).parent / name) as archive:
            archive.extractall(tmp_path)
    return tmp_path


def check_against_tstore(path):
    reader, store = StoreReader(path), tstore.open(path)
    assert reader.tags == store.tags()
    for tag, generation in [(None, reader.generation), *reader.tags.items()]:
        source = store.snapshot(tag) if tag else store
        assert {key: json.loads(text) for key, text in reader.attrs(generation).items()} == dict(source.attrs)
        for name, tensor in reader.tensors(generation).items():
            for origin, elements in tensor.boxes if tensor.codec_number != CUSTOM or not tensor.codec else []:
                key = tuple(slice(at, at + extent) for at, extent in zip(origin, elements.shape, strict=True))
                expected = source[name][key]
                assert elements[tuple(map(slice, expected.shape))].tobytes() == expected.tobytes(), name
    return reader


def test_format_1_holds_what_tstore_reads_and_uses_every_feature(unpacked):
    types = {f"storage {storage} of type {number}" for storage in (1, 2) for number in range(1, 18)}
    assert check_against_tstore(unpacked / "format_1.tstore").seen == types | PAYLOADS_OF_FORMAT_1


def test_a_migrated_store_is_as_documented(unpacked):
    path = unpacked / "format_1.tstore"
    with tstore.open(path, "r+") as store:
        store.attrs["ü"] = [1]
        store["grown"][0] = 5
        store.tag("third")
        del store["grown"]
    reader = check_against_tstore(path)
    assert reader.tensors(reader.tags["third"])["grown"].elements().tolist() == [5, 2]
    assert (reader.version, Input(reader.tables["header"].pop(b"journal")).block("7QB")[0]) == (1, reader.short_id)
    assert replay_journal(path / "journal")[0] == reader.tables


def check_tensors(found, wanted):
    wanted = wanted | {"custom": contents.CUSTOM}
    assert {name for name in found if not name.startswith(("\1", *contents.PREFIXES))} == set(wanted)
    for name, expected in wanted.items():
        tensor = found[name]
        first_row = expected.length - len(expected.values) if expected.length else 0
        values = tensor.cells(found["\1" + name]) if tensor.values else tensor.elements(first_row)
        assert_same(values, expected.values, name)
        assert tensor.attrs.keys() == expected.attrs.keys()
        assert tensor.values or (tensor.shape, tensor.dims) == (expected.full_shape, expected.dims)


def test_format_2_holds_its_contents_and_uses_every_type_and_payload(unpacked):
    reader = StoreReader(unpacked / "format_2.tstore")
    assert (reader.version, reader.syncs) == (2, 1)
    check_tensors(reader.tensors(reader.tags["first"]), contents.FIRST)
    check_tensors(reader.tensors(reader.tags["second"]), contents.SECOND)
    check_tensors(last := reader.tensors(reader.generation), contents.LAST)
    assert {tensor.cell_type for tensor in last.values()} >= {TEXT, BYTES, 7, 12}
    assert reader.seen == PAYLOADS | {
        *(f"storage 1 of type {number}" for number in TYPES),
        *(f"storage 2 of type {number}" for number in [*range(1, 21), 38]),
    }
    attrs = {key: json.loads(text) for key, text in reader.attrs(reader.tags["first"]).items()}
    assert attrs == {
        "json": contents.ATTRS["json"],
        "floats": [{"_float": "nan"}, {"_float": "inf"}, {"_float": "-inf"}],
        "float32": {"_dtype": "float32", "_value": pytest.approx(0.1)},
        "array": {"_dtype": "int16", "_value": [[1, -2], [3, 4]]},
        "specials": {"_dtype": "float32", "_value": ["nan", "inf", "-inf"]},
        "no elements": {"_dtype": "uint8", "_value": [[], []], "_shape": [2, 0]},
        "complex": {"_dtype": "complex64", "_value": {"re": 1, "im": -2}},
        "dates": {"_dtype": "datetime64[s]", "_value": ["2031-03-01T12:00:00", "NaT"]},
        "duration": {"_dtype": "timedelta64[m]", "_value": 90},
        "bytes": {"_dtype": "bytes", "_value": "AP8="},
        "long key " * 30: 1,
        "stage": 1,
    }


def test_format_2_uses_every_table_and_file(unpacked):
    path = unpacked / "format_2.tstore"
    reader = StoreReader(path)
    tables, log = reader.tables, reader.log()
    assert [name for name in TABLES if not tables[name]] == []
    for key in [*tables["retired"], *tables["held"]]:
        queued = Input(key)
        _, table = queued.number(), queued.number()
        assert queued.read() in tables[TABLES[table]]
    assert {(key.number(), key.read().decode()) for key in map(Input, tables["tagged"])} == {
        (generation, name) for name, generation in reader.tags.items()
    }
    assert [Input(key).number() for key in tables["kept"]] == [reader.tags["first"]]
    assert [(Input(value).block("Q"), value[12:]) for value in tables["dropped"].values()] == [
        ((reader.generation,), bytes(4))
    ]
    segments = np.array([Input(value).block("QQ") for value in tables["segments"].values()])
    assert segments.sum(0).tolist() == list(reader.header[3:5])

    assert {action for changes, *_ in log.values() for action, *_ in changes} == {
        *("create", "append", "resize", "write", "rename", "dims", "attrs", "flush", "freeze", "persist", "delete"),
        *("tag", "untag", "restore"),
    }
    assert (len(log[2][0]), log[2][1] > 0, log[2][2]) == (32, True, "all at once, ü")
    assert ([("append", "steps", [3, 0, 1, 2])], 0, "") in log.values()

    assert Input(tables["header"].pop(b"journal")).block("7QB")[0] == reader.short_id
    assert replay_journal(path / "journal") == (tables, {0, 1, 3})
    assert [file.stat().st_size > 4096 for file in (path / "journal").glob("*.checkpoint")] == [True]
    assert Input(checked((path / "index.mdb-length").read_bytes())).one("Q") <= (path / "index.mdb").stat().st_size
    assert (path / "writers").stat().st_size == 4096
    assert [file.stat().st_nlink for file in (path / "mapped").iterdir()].count(2) == 2


def test_the_remote_of_format_2_holds_its_contents_and_uses_every_field(unpacked):
    remote = RemoteReader(unpacked / "format_2.remote")
    check_tensors(remote.manifest(remote.tags["first"])[1], contents.FIRST)
    check_tensors(remote.manifest(remote.tags["second"])[1], contents.SECOND)
    attrs, tensors = remote.manifest(remote.newest)
    check_tensors(tensors, contents.without_unfrozen(contents.PUSHED))
    assert attrs["stage"] == "2"
    assert remote.seen == PAYLOADS | {"0 maps", "1 maps", "2 maps"}
    assert (remote.epoch, len(remote.tokens), len(remote.replaced)) == (2, 3, 1)
    assert remote.first_maps and all(map(remote.fetch, remote.first_maps))

    for version in [*remote.tags.values(), remote.replaced[0][0]]:
        remote.manifest(version)
    assert {file.name for file in (remote.path / "objects").iterdir()} == set(remote.parts)
    assert {int(name[:16], 16) for name in remote.parts} == {1, 2}
    for name, parts in remote.parts.items():
        listed = b"".join(parts[offset] for offset in sorted(parts))
        assert name[17:] == f"{checksum(listed, 1):016x}{checksum(listed, 2):016x}"
    assert (remote.path / "PROBE").read_bytes() == b"PROBE"


def test_the_ledger_of_format_2_agrees_with_the_store_and_the_remote(unpacked):
    store, remote = StoreReader(unpacked / "format_2.tstore"), RemoteReader(unpacked / "format_2.remote")
    (generation, stamp), [(last_number, tags, link)] = read_ledger(store.path / "remotes" / remote.id.hex())
    assert stamp == checksum(store.tables["log"][struct.pack("BB", 1, generation)])
    assert last_number == remote.last_number
    assert tags == {name: (store.tags[name], extent, "") for name, (_, extent) in remote.tags.items()}
    assert link[:2] == (remote.newest[1], generation)
    assert link[3].keys() == remote.manifest(remote.newest)[1].keys()
