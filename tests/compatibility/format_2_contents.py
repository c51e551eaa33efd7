"""What format_2.tar.xz holds, stated without tstore. Like the archive, these values never change."""

import argparse
import collections
import datetime
import hashlib
import pathlib
from dataclasses import dataclass, field, replace

import ml_dtypes
import numpy as np
import torch
import xarray as xr

UNITS = ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as"]
NUMBERS = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "bfloat16"]
NUMBERS += ["float32", "float64", "float8_e4m3fn", "float8_e5m2", "complex64", "complex128", "float8_e8m0fnu"]
NUMBERS += ["float8_e4m3fnuz", "float8_e5m2fnuz"]
CODECS = ["noop", "zstd", "zstd:19", "zstd:-5", "gzip", "float16", "float8", "int16", "int8", "uint8"]


@dataclass(frozen=True)
class Expected:
    """A tensor. The fields but `values` and `length` are keywords of `create`, and without `chunks` it is mapped."""

    # Text, bytes and ragged rows are arrays of objects, and have `dtype` and `shape`.
    values: np.ndarray
    chunks: tuple | None = None
    codec: str = "zstd"
    fill_value: object = None
    dims: tuple | None = None
    attrs: dict = field(default_factory=dict)
    constant: bool = False
    dtype: object = None
    shape: tuple | None = None
    # Of a tensor of which `values` are only the last rows.
    length: int | None = None

    @property
    def full_shape(self):
        return self.shape or ((self.length, *self.values.shape[1:]) if self.length else self.values.shape)


def dtype_named(name):
    return np.dtype(getattr(ml_dtypes, name) if name.startswith(("bfloat", "float8")) else name)


def below(limit, count, seed):
    """Noise that is the same with every NumPy."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(4 * count), "<u4").astype("i8") % limit


def bell(width, count, seed):
    return (below(2 * width + 1, 4 * count, seed) - width).reshape(4, count).sum(0)


def ints(*values):
    return np.array(values, "i4")


def cells(*items, shape=-1):
    return np.fromiter(items, object, len(items)).reshape(shape)


def every_type():
    # All the types hold powers of two.
    table = 2 ** (np.arange(15).reshape(3, 5) % 7)
    for number, name in enumerate(NUMBERS):
        values = table * (1 - 2j) if "complex" in name else table % 3 == 1 if name == "bool" else table
        values = values.astype(dtype_named(name))
        if values.dtype.kind in "iu":
            values[0, :2] = np.iinfo(name).min, np.iinfo(name).max
        yield f"chunked/{name}", Expected(values, (2, 3), fill_value=1)
        yield f"mapped/{name}", Expected(values, constant=number > 0)
    for number, unit in enumerate(UNITS):
        for kind in ("datetime64", "timedelta64"):
            values = np.array([-1, number, -(2**63)]).view(f"{kind}[{unit}]")
            yield f"chunked/{kind}[{unit}]", Expected(values, (3,))
    yield "mapped/datetime64[s]", Expected(np.array(["2031-03-01", "NaT"], "M8[s]"), constant=True)


def textures():
    """Between them, these call for each filter, plane method and part of a packed plane."""
    ramp, row_starts = np.arange(500), 1000 + 3 * np.arange(64)[:, None]
    yield "noise", below(256, 600, "noise").astype("u1")
    yield "narrow", (100 + bell(1, 5000, "narrow")).astype("u1")
    yield "nibbles", (64 + below(16, 5000, "nibbles")).astype("u1")
    yield "steps", bell(5, 8192, "steps").cumsum().astype("i2")
    yield "leaps", (64 * below(2, 8192, "leaps") + 3 * below(7, 8192, "hops")).cumsum().astype("u1")
    yield "ramp", 5_000_000_000 - 3 * ramp
    yield "complex", ((1e3 + ramp) * (1 - 1j)).astype("c8")
    yield "columns", (below(60_000, 64, "top") + below(3, 4096, "columns").reshape(64, 64).cumsum(0)).astype("u2")
    yield "rows", (row_starts + (40 + bell(2, 4096, "rows")).reshape(64, 64).cumsum(1)).astype("i2")
    yield "runs", (below(256, 4096, "low") + 256 * (np.arange(4096) // 3500)).astype("u2")
    yield "two blocks", (np.arange(300_000) // 1000 % 7).astype("i4")


ATTRS = {
    "json": {"text": "°C\0", "list": [1, 2.5, None, True], "large": 2**64 - 1},
    "floats": [float("nan"), float("inf"), -float("inf")],
    "float32": np.float32(0.1),
    "array": np.array([[1, -2], [3, 4]], "i2"),
    "specials": np.array([np.nan, np.inf, -np.inf], "f4"),
    "no elements": np.zeros((2, 0), "u1"),
    "complex": np.complex64(1 - 2j),
    "dates": np.array(["2031-03-01T12:00:00", "NaT"], "M8[s]"),
    "duration": np.timedelta64(90, "m"),
    "bytes": b"\0\xff",
    "long key " * 30: 1,
}


def unchanging():
    yield from every_type()
    yield from ((f"planes/{name}", Expected(values, values.shape)) for name, values in textures())
    # Every codec holds these exactly. The first chunk needs one reserved code, and the second four.
    exact = np.array([1, 2.5, -9999, 96, -3, np.nan, np.inf, -np.inf], "f4")
    yield from ((f"codecs/{codec}", Expected(exact, (4,), codec, -9999)) for codec in CODECS)
    yield "scalar", Expected(np.array(2.5), (), constant=True)
    yield "empty", Expected(np.zeros((0, 3), "i4"), (2, 3))
    yield "empty mapped", Expected(np.zeros((0, 3), "i4"), constant=True)
    yield "sparse", Expected(ints([0, 0], [8, 9]), (1, 2), length=2**40)
    yield "温度 °C", Expected(np.eye(2), (2, 2), dims=("時", "x"), attrs=ATTRS)
    yield (
        "text",
        Expected(cells("cat", "près", None, "", shape=(2, 2)), (1, 2), dims=("a", "b"), dtype=str, shape=(2, 2)),
    )
    yield "one text", Expected(cells("alone", shape=()), (), dtype=str, shape=())
    yield "bytes", Expected(cells(b"\0\xff", None, b""), (2,), "gzip", constant=True, dtype=bytes, shape=(3,))
    points = cells(np.ones((3, 2), "f4"), None, np.zeros((0, 2), "f4"), np.array([[4, 5]], "f4"))
    yield "points", Expected(points, (2, 2, 2), dims=("row", "point", "xy"), dtype="f4", shape=(4, None, 2))
    # Its checksum takes two runs.
    large = np.zeros((16 << 20) + 3, "u1")
    large[[1, -1]] = 7, 9
    yield "large", Expected(large, constant=True)


def tokens(*rows):
    return Expected(cells(*(np.array(row, "u2") for row in rows)), (2, 4), dtype="u2", shape=(len(rows), None))


def without(tensors, *names):
    return {name: tensor for name, tensor in tensors.items() if name not in names}


def without_unfrozen(tensors):
    """Those that a remote's newest version can have."""
    return {name: tensor for name, tensor in tensors.items() if tensor.chunks is not None or tensor.constant}


# The tensors at the tag "first", at "second", at the last push, and at the end.
FIRST = dict(unchanging()) | {
    "history": Expected(ints(1, 2, 3, 4), (2,), fill_value=-1),
    "deleted": Expected(ints(5), (1,)),
    "old name": Expected(ints(6), constant=True),
    "grown": Expected(ints(1)),
    "steps": Expected(ints([1, 2], [3, 4]), (8, 2)),
    "tokens": tokens([1, 2, 3], [4]),
}
SECOND = without(FIRST, "deleted") | {
    "history": replace(FIRST["history"], values=ints(10, 2, 3, 4)),
    "grown": Expected(ints(7, 2)),
    "steps": Expected(ints([1, 2], [3, 4], [5, 6]), (8, 2)),
    "tokens": tokens([9, 8, 7, 6, 5], [4], [3, 3]),
}
PUSHED = without(FIRST, "deleted", "old name") | {
    "history": replace(FIRST["history"], values=ints(1, 2, 3, -1, -1, 7), dims=("time",), attrs={"unit": "m"}),
    "new name": FIRST["old name"],
    "twin": FIRST["old name"],
    "grown": Expected(ints(1, 3)),
    "steps": Expected(ints([1, 2], [3, 4], [7, 8], [9, 10]), (8, 2)),
    "many": Expected(np.ones(1100, "u1"), (1,), "noop"),
    "doomed": Expected(ints(4), (1,)),
}
LAST = without(PUSHED, "doomed") | {"many": Expected(np.array([1] + [0] * 1099, "u1"), (1,), "noop")}
# Only C++ can read this one, which all of them have too.
CUSTOM = Expected(ints(1, -2, 3), (2,), "inverted")

# The store's own attributes, but for those under the two prefixes.
FIRST_ATTRS = ATTRS | {"stage": 1}
LAST_ATTRS = without(ATTRS, "bytes") | {"stage": 2}

# From the last push on, the store has a dataset in the group "weather" and a checkpoint under "model/".
PREFIXES = ("weather/", "model/")
WEATHER = xr.Dataset(
    {"rain": (("time", "place"), [[0.5, np.nan], [2.0, 1.5]], {"units": "mm"})},
    {"time": np.array(["2031-03-01", "2031-03-02"], "M8[ns]"), "place": ["Oslo", "Łódź"], "height": 2.0},
    {"title": "two days"},
)
Pair = collections.namedtuple("Pair", ["left", "right"])


def training_state(step):
    """It has each kind of node."""
    tied = torch.arange(4.0) + step
    layer = collections.OrderedDict(weight=torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16)))
    layer._metadata = {"": {"version": 1}}
    return {
        "tensors": {"first": tied, "tied": tied, "odd\nname": torch.tensor(1), 3: layer},
        "arrays": [np.arange(3), np.array(["a", "bc"]), b"x" * 2000, bytearray(b"y")],
        "mappings": [
            collections.Counter(a=2),
            argparse.Namespace(rate=0.1),
            collections.defaultdict(list, {(1, 2): []}),
        ],
        "sequences": [(1, "a"), torch.Size([2]), {1}, frozenset({2}), collections.deque([3], 5), Pair(1, 2.0)],
        "texts": [
            torch.float16,
            np.dtype("i2"),
            1j,
            torch.device("cpu"),
            pathlib.Path("a"),
            pathlib.PurePosixPath("b"),
        ],
        "times": [datetime.datetime(2031, 3, 1, 12), datetime.date(2031, 3, 1), datetime.timedelta(1, 2, 3)],
        "values": [step, None, float("inf"), b"z", np.float32(0.5), range(1, 7, 2), slice(None, 2)],
    }
