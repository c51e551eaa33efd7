"""Includes point only down the modules, in the order that docs/architecture.md gives."""

import graphlib
import re

from snippets import ROOT

FORMATS = ("adapted", "csv", "folders", "hdf5", "memory_dump", "nd4j", "numpy", "raw", "safetensors", "zarr")
# Folders on one line are peers, which do not include each other.
LAYERS = [
    ["mmap/base"],
    ["mmap"],
    ["buffers", "index"],
    ["store/plan"],
    ["store/schema"],
    ["store/disk"],
    ["store/runtime"],
    ["store/generations"],
    ["store/chunked", "store/mapped"],
    ["store/maintenance", "store/reduce"],
    ["store/commit", "store/recovery"],
    ["store/operations"],
    ["store/replica"],
    ["store/api"],
    ["tools/c", "tools/remote"],
    ["tools/formats/base"],
    ["tools/formats/archive", "tools/formats/parse"],
    [f"tools/formats/{name}" for name in FORMATS],
    ["tools/formats/dl4j", "tools/formats/netcdf"],
    ["tools/formats/transfer"],
    ["tools/cli"],
    ["tools/python", "tools/bench"],
]
LEVELS = {folder: level for level, layer in enumerate(LAYERS) for folder in layer}
# A public header is where the lowest code that needs its types is.
PUBLIC_HOMES = {"mmap": "mmap/base", "buffers": "buffers", "store": "store/plan", "tools": "tools/formats/base"}
# Besides mmap/, the only private headers of the library that a tool may include.
LENT_TO_TOOLS = {"buffers/view/copy.hpp"}
LENT_TO_BENCHMARKS = {"buffers/codecs/codec.hpp", "buffers/codecs/zstd_frame.hpp", "buffers/kernels/shuffle.hpp"}

TOPS = ("mmap", "buffers", "index", "store", "tools")
SOURCES = [path for top in TOPS for path in (ROOT / top).rglob("*") if path.suffix in (".cpp", ".hpp", ".h")]
PUBLIC = {f"tstore/{path.name}": path for path in SOURCES if path.parent.match("include/tstore")}


def folder_of(path):
    if path in PUBLIC.values() and not any(path.is_relative_to(ROOT / "tools" / own) for own in ("c", "remote")):
        return PUBLIC_HOMES[path.relative_to(ROOT).parts[0]]
    return max((folder for folder in LEVELS if path.is_relative_to(ROOT / folder)), key=len)


def includes_of(path):
    for quoted, public in re.findall(r'^#include (?:"(.+)"|<(tstore/.+)>)', path.read_text(), re.MULTILINE):
        if not quoted.startswith("hwy/"):
            yield ROOT / quoted if quoted else PUBLIC[public]


def test_includes_point_down():
    edges = [(source, target) for source in SOURCES for target in includes_of(source)]
    assert len(edges) > len(SOURCES) > 100
    wrong = [
        f"{source.relative_to(ROOT)} includes {target.relative_to(ROOT)}"
        for source, target in edges
        if folder_of(source) != folder_of(target) and LEVELS[folder_of(source)] <= LEVELS[folder_of(target)]
    ]
    assert wrong == []


def test_tools_use_the_store_through_its_public_headers():
    for source in (ROOT / "tools").rglob("*.[ch]pp"):
        private = {str(path.relative_to(ROOT)) for path in includes_of(source) if path not in PUBLIC.values()}
        lent = LENT_TO_TOOLS | (LENT_TO_BENCHMARKS if source.is_relative_to(ROOT / "tools/bench") else set())
        assert {path for path in private if not path.startswith(("tools/", "mmap/"))} <= lent, source


def test_public_headers_include_only_public_and_standard_ones():
    for header in PUBLIC.values():
        for included in re.findall(r"^#include (.*)", header.read_text(), re.MULTILINE):
            assert re.fullmatch(r"<std\w+\.h>" if header.suffix == ".h" else r"<(\w+|tstore/\w+\.hpp)>", included), (
                header
            )


def test_the_python_modules_import_in_no_circle():
    imports = {}
    for path in (ROOT / "tools/python/tstore").glob("*.py"):
        imports[path.stem] = set(re.findall(r"^\s*from \.(\w+) import", path.read_text(), re.MULTILINE))
    order = list(graphlib.TopologicalSorter(imports).static_order())  # Raises for a circle.
    assert order.index("_tensor") < order.index("_blocks") < order.index("_catalog")
