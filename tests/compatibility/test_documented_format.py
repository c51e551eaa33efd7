"""A reader that follows docs/format.md and docs/format-payload.md alone agrees with tstore, in both formats."""

import gzip
import io
import struct
import tarfile
from pathlib import Path

import lmdb
import ml_dtypes
import numcodecs
import numpy as np
import pytest
from xxhash import xxh3_64_intdigest as checksum

import tstore

TYPES = [None, "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", ml_dtypes.bfloat16, "f4", "f8"]
TYPES += [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, "c8", "c16"]
TABLES = ["names", "tensors", "attrs", "chunks", "header", "segments", "retired", "held", "kept", "released"]
TABLES += ["dropped", "scratch", "tags", "tagged", "log", "attributes", "copies"]
CUSTOM = 255


class Input(io.BytesIO):
    def one(self, code):
        return struct.unpack(f"<{code}", self.read(struct.calcsize(code)))[0]

    def array(self, count):
        return np.frombuffer(self.read(count), np.uint8)

    def data(self):
        return self.read(self.one("I"))

    def block(self, codes, version=0):
        length = self.one("H")
        assert self.one("H") == version
        return struct.unpack_from(f"<{codes}", self.read(length))

    def number(self):
        return int.from_bytes(self.read(self.one("B")), "big")

    def bits(self, count, width):
        groups = -(-count // 256)
        columns = self.array(groups * 32 * width).reshape(groups, width, 32).astype(np.uint64)
        integers = (columns << 8 * np.arange(width, dtype=np.uint64)[:, None]).sum(1, keepdims=True)
        fields = integers >> width * np.arange(8, dtype=np.uint64)[:, None] & (1 << width) - 1
        return fields.ravel()[:count].astype(np.uint8)


def checked(stored, seed=0):
    assert stored[-8:] == checksum(stored[:-8], seed).to_bytes(8, "little")
    return stored[:-8]


class Reader:
    def __init__(self, path):
        self.path = path
        self.seen = set()
        assert checked((path / "FORMAT").read_bytes())[:8] == b"\x89TST\r\n\x1a\n"
        with lmdb.open(str(path / "index.mdb"), subdir=False, readonly=True, lock=False, max_dbs=17) as index:
            with index.begin() as main:
                names = [name for name in TABLES if main.get(name.encode()) is not None]
            self.tables = {name: self.table(index, name) for name in names}
        self.generation = Input(self.tables["header"][b"store"]).block("Q", int(names == TABLES))[0]
        self.tags = {name.decode(): Input(value).block("Q")[0] for name, value in self.tables["tags"].items()}

    @staticmethod
    def table(index, name):
        table = index.open_db(name.encode(), create=False)
        with index.begin(table) as transaction:
            return {key: checked(value, checksum(key, TABLES.index(name))) for key, value in transaction.cursor()}

    def visible(self, table, generation):
        for key, value in self.tables[table].items():
            birth, record = ~int.from_bytes(key[-8:], "big") % 2**64, Input(value)
            if birth <= generation < record.one("Q"):
                yield key[:-8], record

    def tensors(self, generation):
        """Each tensor's name, and boxes of it with their elements."""
        for key, record in self.visible("tensors", generation):
            number, storage, persistent, constant, _, fill, _, _, digest = record.block("5B16s3Q")
            length, rank = record.one("H"), record.one("I")
            axes = [(*struct.unpack_from("<qq", record.read(length)), record.data()) for _ in range(rank)]
            name, dtype = record.data().decode(), np.dtype(TYPES[number])
            shape, chunks = [axis[0] for axis in axes], [axis[1] for axis in axes]
            self.seen.add(f"storage {storage} of type {number}")
            if persistent and storage == 1:
                yield name, self.chunks(key, generation, chunks, np.frombuffer(fill, dtype)[0])
            elif persistent and (constant or generation == self.generation):
                elements = (self.path / f"mapped/{Input(key).number()}.npy").read_bytes()[4096:]
                assert digest == (checksum(elements) if constant else 0)
                yield name, [([0] * rank, np.frombuffer(elements, dtype).reshape(shape))]

    def chunks(self, tensor, generation, shape, fill):
        for key, address in self.visible("chunks", generation):
            if key.startswith(tensor):
                segment, offset, size = address.block("QQI")
                record = Input(checked((self.path / f"data/{segment}.seg").read_bytes()[offset : offset + size]))
                marker, codec, key_size, record_size = map(record.one, "BBHI")
                assert (marker, record_size, record.read(key_size)) == (0xC5, size, key)
                self.seen.add(f"codec {codec}")
                if codec != CUSTOM:
                    coordinates = Input(key[len(tensor) :])
                    elements = self.decode(codec, record, int(np.prod(shape)), fill)
                    assert record.read() == b""
                    yield [coordinates.number() * extent for extent in shape], elements.reshape(shape)

    def decode(self, codec, payload, count, fill):
        if codec in (0, 2):
            return np.frombuffer(gzip.decompress(payload.read()) if codec else payload.read(), fill.dtype)
        if codec == 1:
            run = 2**20 // fill.itemsize
            return np.concatenate(
                [self.block(payload, min(run, count - at), fill.dtype) for at in range(0, count, run)]
            )
        if codec == 3:
            halves = payload.array(2 * count).view("f2")
            return np.where(halves.view("u2") == 0xFFFF, fill, halves)
        return self.scaled(codec, payload, fill)

    def scaled(self, codec, payload, fill):
        reserved, exponent, offset = map(payload.one, "Bhq")
        self.seen.add(f"{reserved} reserved")
        codes = np.frombuffer(payload.read(), {5: "i2", 6: "i1"}.get(codec, "u1"))
        if codec == 4:
            levels, specials = codes.view(ml_dtypes.float8_e4m3fn).astype(float), [0xFF, 0x7F, 0x7E, 0xFE]
        else:
            levels, specials = codes.astype(float) - np.iinfo(codes.dtype).min, np.iinfo(codes.dtype).max - np.arange(4)
        values = ((offset + levels) * 2.0**exponent).astype(fill.dtype)
        for code, value in zip(specials[:reserved], [fill, np.nan, np.inf, -np.inf], strict=False):
            values[codes == code] = value
        return values

    def block(self, payload, count, dtype):
        lag, base = (payload.one("I"), payload.array(dtype.itemsize)) if payload.one("B") else (0, None)
        self.seen.add(f"lag {min(lag, 2)}")
        elements = np.stack([self.plane(payload, count) for _ in range(dtype.itemsize)], axis=1)
        if lag:
            word = f"u{dtype.itemsize // (2 if dtype.kind == 'c' else 1)}"
            elements = elements.view(word) >> 1 ^ -(elements.view(word) & 1)
            for i in range(count):
                elements[i] += elements[i - lag] if i >= lag else elements[i - 1] if i else base.view(word)
        return elements.view(dtype).ravel()

    def plane(self, payload, count):
        method = payload.one("B")
        self.seen.add(f"method {method}")
        if method < 2:
            return np.broadcast_to(payload.array(1 if method else count), count)
        if method == 2:
            return np.frombuffer(numcodecs.Zstd().decode(payload.data()), np.uint8)
        low, top = map(payload.one, "BB")
        plain = payload.bits(count, low) | payload.bits(count, top) << 7
        tiers = payload.one("B")
        self.seen |= {f"low bits {low > 0}", f"top bit {top}", f"tiers {min(tiers, 2)}"}
        return plain | (self.symbols(payload, count, tiers) if tiers else payload.one("B"))

    def symbols(self, payload, count, tiers):
        if tiers == 0:
            return payload.array(count)
        width = payload.one("B")
        table, codes = payload.array(2**width - 1), payload.bits(count, width)
        symbols = table.take(codes, mode="clip")
        symbols[codes == len(table)] = self.symbols(payload, payload.one("I"), tiers - 1)
        return symbols


@pytest.fixture
def path(tmp_path):
    with tarfile.open(Path(__file__).parent / "format_1.tar.gz") as archive:
        archive.extractall(tmp_path)
    return tmp_path / "format_1.tstore"


def test_the_documented_bytes_hold_what_tstore_reads_and_use_every_feature(path):
    reader, store = Reader(path), tstore.open(path)
    assert reader.tags == store.tags()
    for tag, generation in [(None, reader.generation), *reader.tags.items()]:
        source = store.snapshot(tag) if tag else store
        for name, boxes in reader.tensors(generation):
            for origin, elements in boxes:
                key = tuple(slice(at, at + extent) for at, extent in zip(origin, elements.shape, strict=True))
                expected = source[name][key]
                assert elements[tuple(map(slice, expected.shape))].tobytes() == expected.tobytes(), name
    assert reader.seen == {
        *(f"storage {storage} of type {number}" for storage in (1, 2) for number in range(1, 18)),
        *(f"codec {number}" for number in [*range(8), CUSTOM]),
        *(f"method {number}" for number in range(4)),
        *(f"{feature} {number}" for feature in ("lag", "tiers") for number in range(3)),
        *("1 reserved", "4 reserved", "low bits False", "low bits True", "top bit 0", "top bit 1"),
    }


def replay_journal(folder):
    """The tables that the newest checkpoint and its log give."""
    tables = {name: {} for name in TABLES}
    checkpoint = max(folder.glob("*.checkpoint"), key=lambda file: int(file.stem))
    for file in (checkpoint, checkpoint.with_suffix(".log")):
        blocks, at, link = file.read_bytes(), 0, None
        while len(blocks) - at > 8:
            previous, size, flags = struct.unpack_from("<QII", blocks, at)
            assert link in (None, previous)
            end = at + 40 + size + 8
            changes = Input(checked(blocks[at:end])[40:])
            while changes.tell() < size:
                table, key_size, value_size = map(changes.one, "BHI")
                entries, key = tables[TABLES[table]], changes.read(key_size)
                if value_size == 0xFFFFFFFF:
                    entries.pop(key, None)
                else:
                    entries[key] = changes.read(value_size)
            link = int.from_bytes(blocks[end - 8 : end], "little")
            at = -(-end // 4096) * 4096 if flags & 2 else end
        assert blocks[at:] == (link.to_bytes(8, "little") if file.suffix == ".log" else b"")
    return tables


def test_the_documented_bytes_of_format_2(path):
    with tstore.open(path, "r+") as store:
        store.attrs["ü"] = [1]
        store["grown"][0] = 5
        generation = store.tag("third")
        del store["grown"]
    reader = Reader(path)
    store_id, *_ = Input(reader.tables["header"].pop(b"journal")).block("7QB")
    assert store_id == checksum((path / "FORMAT").read_bytes()[-24:-8]) | 1
    assert replay_journal(path / "journal") == reader.tables

    attributes = {key: record for key, record in reader.visible("attributes", generation)}
    assert list(attributes) == [b"\0\1\2" + "ü".encode(), b"\0\1\5stage"]
    assert [(record.block(""), record.data(), record.data()) for record in attributes.values()][1] == (
        (),
        b"stage",
        b"2",
    )
    assert dict(reader.visible("attrs", generation))[b"\0"].block("QQ", 1) == (2, 11)

    copies = {record.block("QQ") for _, record in reader.visible("copies", generation)}
    elements = [(path / f"mapped/{file}.npy").read_bytes()[4096:] for file, _ in copies]
    assert [checksum(data) for data in elements] == [digest for _, digest in copies]
    assert np.array([5, 2], "i4").tobytes() in elements
