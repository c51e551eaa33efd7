"""A decoder that follows docs/format-payload.md alone, and the reading of fields that docs/format.md describes."""

import gzip
import io
import struct

import ml_dtypes
import numcodecs
import numpy as np
from xxhash import xxh3_64_intdigest as checksum

CUSTOM = 255


class Input(io.BytesIO):
    def one(self, code):
        return struct.unpack(f"<{code}", self.read(struct.calcsize(code)))[0]

    def array(self, count):
        return np.frombuffer(self.read(count), np.uint8)

    def data(self):
        return self.read(self.one("I"))

    def block(self, *codes_by_version):
        length, version = self.one("H"), self.one("H")
        return struct.unpack(f"<{codes_by_version[version]}", self.read(length))

    def group(self, codes, data_count):
        length, count = self.one("H"), self.one("I")
        return [
            (*struct.unpack(f"<{codes}", self.read(length)), *(self.data() for _ in range(data_count)))
            for _ in range(count)
        ]

    def list(self, item, count="I"):
        return [item() for _ in range(self.one(count))]

    def is_at_end(self):
        return self.tell() == len(self.getbuffer())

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


class Decoder:
    """`seen` gathers the features that it has met."""

    def __init__(self):
        self.seen = set()

    def decode(self, codec, payload, count, fill):
        self.seen.add(f"codec {codec}")
        if codec == CUSTOM:  # The only one in the kept stores inverts each bit.
            return (~payload.array(-1)).view(fill.dtype)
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
        kind = payload.one("B")
        lag, base = (payload.one("I"), payload.array(dtype.itemsize)) if kind else (0, None)
        self.seen.add("differences in rows" if kind == 2 else f"lag {min(lag, 2)}")
        elements = np.stack([self.plane(payload, count) for _ in range(dtype.itemsize)], axis=1)
        if lag:
            word = f"u{dtype.itemsize // (2 if dtype.kind == 'c' else 1)}"
            elements = elements.view(word) >> 1 ^ -(elements.view(word) & 1)
            for i in range(count):
                back = lag if i >= lag and (kind == 1 or i % lag == 0) else 1
                elements[i] += elements[i - back] if i else base.view(word)
        return elements.view(dtype).ravel()

    def plane(self, payload, count):
        method = payload.one("B")
        self.seen.add(f"method {method}")
        if method < 2:
            return np.broadcast_to(payload.array(1 if method else count), count)
        if method == 2:
            return np.frombuffer(numcodecs.Zstd().decode(payload.data()), np.uint8)
        if method == 4:
            steps, plane = Input(payload.data()), b""
            while not steps.is_at_end():
                plane += steps.read(steps.one("H"))
                plane += steps.one("H") * steps.read(1)
            return np.frombuffer(plane, np.uint8)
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
