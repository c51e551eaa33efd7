"""Readers of a store and of a remote that follow docs/format.md alone. They check each field that they can."""

import math
import struct
from dataclasses import dataclass, field

import lmdb
import ml_dtypes
import numpy as np
from documented_payload import CUSTOM, Decoder, Input, checked
from xxhash import xxh3_64_intdigest as checksum

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", ml_dtypes.bfloat16, "f4", "f8"]
TYPES += [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, "c8", "c16"]
TYPES += [ml_dtypes.float8_e8m0fnu, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz]
TYPES = dict(enumerate(TYPES, 1))
for step, unit in enumerate(["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as"]):
    TYPES |= {32 + step: f"M8[{unit}]", 48 + step: f"m8[{unit}]"}
TEXT, BYTES = 30, 31
TABLES = ["names", "tensors", "attrs", "chunks", "header", "segments", "retired", "held", "kept", "released"]
TABLES += ["dropped", "scratch", "tags", "tagged", "log", "attributes", "copies", "tails"]
CODECS = ["noop", "zstd", "gzip", "float16", "float8", "int16", "int8", "uint8"]


@dataclass
class Stored:
    """A descriptor, and what its tensor holds. Each of `boxes` is an origin and the elements from there on."""

    number: int
    storage: int
    persistent: int
    constant: int
    has_dims: int
    fill_bytes: bytes
    reset: int
    stored_bytes: int
    digest: int
    tail_rows: int = 0
    tail_appends: int = 0
    values: int = 0
    cell_type: int = 0
    attrs: dict = field(default_factory=dict)
    boxes: list = field(default_factory=list)

    @classmethod
    def read(cls, record):
        tensor = cls(*record.block("5B16s3Q", "5B16s3QIIQB"))
        axes = record.group("qq", 1)
        tensor.shape, tensor.chunks, dims = (tuple(axis[i] for axis in axes) for i in range(3))
        tensor.dims = tuple(dim.decode() for dim in dims) if tensor.has_dims else None
        tensor.name, tensor.codec = record.data().decode(), record.data().decode()
        tensor.fill = np.frombuffer(tensor.fill_bytes, TYPES[tensor.number])[0]
        assert record.is_at_end()
        return tensor

    @property
    def codec_number(self):
        name = self.codec.partition(":")[0]
        return CODECS.index(name) if name in CODECS else CUSTOM

    def add_chunk(self, decoder, place, payload):
        elements = decoder.decode(self.codec_number, payload, math.prod(self.chunks), self.fill)
        self.boxes.append(([place.number() * extent for extent in self.chunks], elements.reshape(self.chunks)))
        assert payload.is_at_end() and place.is_at_end()

    def elements(self, first_row=0):
        """Those from that row on, before which nothing may have been written."""
        skipped = [first_row] + [0] * len(self.shape)
        result = np.full([extent - start for extent, start in zip(self.shape, skipped, strict=False)], self.fill)
        for origin, elements in self.boxes:
            corner = [at - start for at, start in zip(origin, skipped, strict=False)]
            part = result[(*(slice(at, at + extent) for at, extent in zip(corner, elements.shape, strict=True)), ...)]
            part[...] = elements[tuple(map(slice, part.shape))]
        return result

    def cells(self, values):
        """Those of a ragged tensor, of which this has the spans."""
        spans, everything = self.elements(), values.elements()
        convert = {TEXT: lambda row: row.tobytes().decode(), BYTES: np.ndarray.tobytes}.get(self.cell_type, np.array)
        found = [
            None if start == stop == -1 else convert(everything[start:stop]) for start, stop in spans.reshape(-1, 2)
        ]
        return np.fromiter(found, object, len(found)).reshape(spans.shape[:-1])


def checksum_in_runs(elements):
    digest = 0
    for at in range(0, len(elements), 16 << 20):
        digest = checksum(elements[at : at + (16 << 20)], digest)
    return digest


class StoreReader(Decoder):
    def __init__(self, path):
        super().__init__()
        self.path = path
        start = Input(checked((path / "FORMAT").read_bytes()))
        assert start.read(8) == b"\x89TST\r\n\x1a\n"
        self.version, self.syncs = start.one("I"), start.one("I")
        self.short_id = checksum(start.read()[16 if self.version == 1 else 0 :]) | 1
        with lmdb.open(str(path / "index.mdb"), subdir=False, readonly=True, lock=False, max_dbs=18) as index:
            with index.begin() as main:
                names = [name for name in TABLES if main.get(name.encode()) is not None]
            self.tables = {name: self.table(index, name) if name in names else {} for name in TABLES}
        self.header = Input(self.tables["header"][b"store"]).block("7Q", "7Q")
        self.generation = self.header[0]
        self.tags = {name.decode(): Input(value).block("Q")[0] for name, value in self.tables["tags"].items()}

    @staticmethod
    def table(index, name):
        table = index.open_db(name.encode(), create=False)
        with index.begin(table) as transaction:
            return {key: checked(value, checksum(key, TABLES.index(name))) for key, value in transaction.cursor()}

    def visible(self, table, generation, prefix=b""):
        for key, value in self.tables[table].items():
            if key.startswith(prefix):
                birth, record = ~int.from_bytes(key[-8:], "big") % 2**64, Input(value)
                if birth <= generation < record.one("Q"):
                    yield key[:-8], record

    def attrs(self, generation, owner=b"\0"):
        """As JSON texts."""
        found = {}
        for stored_key, record in self.visible("attributes", generation, owner):
            _, key, value = record.block(""), record.data(), record.data()
            rest = Input(stored_key[len(owner) :])
            hashes = struct.pack("<QQ", checksum(key, 1), checksum(key, 2)) if len(key) > 200 else b""
            assert (rest.number(), rest.read()) == (len(key), key[:200] + hashes)
            found[key] = value
        for _, record in self.visible("attrs", generation, owner):
            if totals := record.block("", "QQ"):
                assert totals == (len(found), sum(map(len, [*found, *found.values()])))
            else:
                found = dict(record.group("", 2))
        return {key.decode(): value.decode() for key, value in found.items()}

    def tensors(self, generation):
        """The persistent ones whose elements that generation has, by name."""
        names = {key[:-1].decode(): record.block("QB") for key, record in self.visible("names", generation)}
        found = {}
        for key, record in self.visible("tensors", generation):
            tensor, number = Stored.read(record), Input(key).number()
            assert names[tensor.name] == (number, tensor.persistent)
            assert not tensor.values or names["\1" + tensor.name][0] == tensor.values
            self.seen.add(f"storage {tensor.storage} of type {tensor.number}")
            tensor.attrs = self.attrs(generation, key)
            add = self.add_chunks if tensor.storage == 1 else self.add_file
            if tensor.persistent and add(tensor, key, generation):
                found[tensor.name] = tensor
        return found

    def add_file(self, tensor, key, generation):
        copy = next((record.block("QQ") for _, record in self.visible("copies", generation, key)), None)
        if not (copy or tensor.constant or generation == self.generation):
            return False
        number, digest = copy or (Input(key).number(), tensor.digest)
        file = (self.path / f"mapped/{number}.npy").read_bytes()
        assert file.startswith(b"\x93NUMPY\1\0\xf6\x0f{'descr'") and file[4095] == 0x0A
        elements = np.frombuffer(file[4096:], tensor.fill.dtype, math.prod(tensor.shape))
        assert digest == (checksum_in_runs(elements.tobytes()) if copy or tensor.constant else 0)
        tensor.boxes.append(([0] * len(tensor.shape), elements.reshape(tensor.shape)))
        return True

    def add_chunks(self, tensor, tensor_key, generation):
        total = 0
        for key, address in self.visible("chunks", generation, tensor_key):
            segment, offset, size = address.block("QQI")
            record = Input(checked((self.path / f"data/{segment}.seg").read_bytes()[offset : offset + size]))
            marker, codec, key_size, record_size = map(record.one, "BBHI")
            assert (marker, codec, record_size, record.read(key_size)) == (0xC5, tensor.codec_number, size, key)
            tensor.add_chunk(self, Input(key[len(tensor_key) :]), record)
            total += size
        tail = [
            (
                [Input(key[len(tensor_key) :]).number()] + [0] * (len(tensor.shape) - 1),
                np.frombuffer(record.read(), tensor.fill.dtype).reshape(-1, *tensor.shape[1:]),
            )
            for key, record in self.visible("tails", generation, tensor_key)
        ]
        assert (total, sum(len(rows) for _, rows in tail)) == (tensor.stored_bytes, tensor.tail_rows)
        tensor.boxes += tail
        return True

    def log(self):
        """For each generation, its changes, how many are left out, and its message."""
        entries = {}
        for key, value in self.tables["log"].items():
            record = Input(value)
            *_, left_out = record.block(None, "qIQ")
            changes = [
                (action.decode(), name.decode(), np.frombuffer(region, "<i8").tolist())
                for action, name, region in record.group("", 3)
            ]
            entries[Input(key).number()] = (changes, left_out, record.data().decode())
        return entries


def replay_journal(folder):
    """The tables that the newest checkpoint and the logs from its own on give, and the flags of their blocks."""
    tables, all_flags = {name: {} for name in TABLES}, set()
    checkpoint = max(folder.glob("*.checkpoint"), key=lambda file: int(file.stem))
    logs = sorted(folder.glob("*.log"), key=lambda file: int(file.stem))
    for file in [checkpoint, *logs[logs.index(checkpoint.with_suffix(".log")) :]]:
        blocks, at, link = file.read_bytes(), 0, None
        while len(blocks) - at > 8:
            previous, size, flags = struct.unpack_from("<QII", blocks, at)
            assert link in (None, previous)
            all_flags.add(flags)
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
        assert blocks[at:] == (link.to_bytes(8, "little") if file.suffix == ".log" and blocks else b"")
    return tables, all_flags


def read_extent(source):
    return tuple(map(source.one, "QQQIIQ"))


def read_attrs(source):
    return dict(source.list(lambda: (source.data().decode(), source.data().decode())))


class RemoteReader(Decoder):
    def __init__(self, path):
        super().__init__()
        self.path = path
        # For each pack, the size and checksum of the parts that were read, by their offset.
        self.parts = {}
        head = Input(checked((path / "HEAD").read_bytes()))
        assert (head.read(14), head.one("I")) == (b"tstore remote\n", 2)
        self.id, self.epoch, self.last_number = head.read(16), head.one("Q"), head.one("Q")

        def version():
            return head.one("Q"), read_extent(head)

        self.newest, self.tokens = version(), head.list(lambda: head.one("Q"))
        self.tags = dict(head.list(lambda: (head.data().decode(), version())))
        self.replaced = head.list(lambda: (version(), head.one("q")))
        self.first_maps = head.list(lambda: read_extent(head))
        assert head.is_at_end()

    def fetch(self, extent):
        *pack, offset, size, digest = extent
        name = "{:016x}-{:016x}{:016x}".format(*pack)
        part = (self.path / "objects" / name).read_bytes()[offset : offset + size]
        assert checksum(part) == digest
        self.parts.setdefault(name, {})[offset] = struct.pack("<IQ", size, digest)
        return Input(part)

    def manifest(self, version):
        """The store's attributes, and its tensors by name."""
        manifest = self.fetch(version[1])
        attrs, tensors = read_attrs(manifest), manifest.list(lambda: self.tensor(manifest))
        assert manifest.is_at_end()
        return attrs, {tensor.name: tensor for tensor in tensors}

    def tensor(self, manifest):
        tensor = Stored.read(Input(manifest.data()))
        was_mapped, tensor.attrs = manifest.one("B"), read_attrs(manifest)
        assert (tensor.storage, tensor.persistent, tensor.tail_rows, tensor.reset) == (1, 1, 0, 0)
        assert tensor.values == bool(tensor.cell_type)
        maps = manifest.list(lambda: (manifest.data(), read_extent(manifest)))
        assert tensor.stored_bytes == sum(self.add_map(tensor, *one) for one in maps)
        self.seen.add(f"{min(len(maps), 2)} maps")
        if was_mapped:
            assert (tensor.constant, tensor.codec) == (1, "noop")
            assert tensor.digest == checksum_in_runs(tensor.elements().tobytes())
        return tensor

    def add_map(self, tensor, first_place, extent):
        """Returns the size of its payloads."""
        source = self.fetch(extent)
        packs = source.list(lambda: tuple(map(source.one, "QQQ")), "H")
        chunks = source.list(lambda: (source.read(source.one("H")), *map(source.one, "HIIQ")), "H")
        assert source.is_at_end() and chunks[0][0] == first_place
        for place, pack, *rest in chunks:
            tensor.add_chunk(self, Input(place), self.fetch((*packs[pack], *rest)))
        return sum(size for *_, size, _ in chunks)


def read_ledger(file):
    """Its stamp, and each knowledge as a last number, tags and a link."""
    source = Input(checked(file.read_bytes()))
    _, *stamp, _ = map(source.one, "QQQQ")

    def tag():
        return source.data().decode(), (source.one("Q"), read_extent(source), source.data().decode())

    def link():
        fields = read_extent(source), source.one("Q"), source.one("Q")
        return *fields, dict(source.list(lambda: (source.data().decode(), tuple(map(source.one, "QQ")))))

    known = []
    while not source.is_at_end():
        known.append((source.one("Q"), dict(source.list(tag)), link() if source.one("B") else None))
    return tuple(stamp), known
