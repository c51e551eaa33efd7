"""Includes point only down the modules, in the order that docs/architecture.md gives."""

import graphlib
import re

from snippets import ROOT

# Folders on one line are peers, which do not include each other.
LAYERS = [
    ["mmap/base"],
    ["mmap"],
    ["buffers", "index"],
    ["store/plan"],
    ["store/engine"],
    ["store/chunked", "store/mapped"],
    ["store/maintenance"],
    ["store/commit"],
    ["store"],
    ["tools/formats"],
    ["tools/cli"],
    ["tools/python", "tools/bench"],
]
LEVELS = {folder: level for level, layer in enumerate(LAYERS) for folder in layer}
# A public header is where the lowest code that needs its types is.
PUBLIC_HOMES = {"mmap": "mmap/base", "store": "store/plan"}

SOURCES = [path for top in ("mmap", "buffers", "index", "store", "tools") for path in (ROOT / top).rglob("*.[ch]pp")]
PUBLIC = {f"tstore/{path.name}": path for path in SOURCES if path.parent.match("include/tstore")}


def folder_of(path):
    folder = max((folder for folder in LEVELS if path.is_relative_to(ROOT / folder)), key=len)
    return PUBLIC_HOMES.get(folder, folder) if path in PUBLIC.values() else folder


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


def test_public_headers_include_only_public_and_standard_ones():
    for header in PUBLIC.values():
        for included in re.findall(r"^#include (.*)", header.read_text(), re.MULTILINE):
            assert re.fullmatch(r"<(\w+|tstore/\w+\.hpp)>", included), header


def test_the_python_modules_import_in_no_circle():
    imports = {}
    for path in (ROOT / "tools/python/tstore").glob("*.py"):
        imports[path.stem] = set(re.findall(r"^\s*from \.(\w+) import", path.read_text(), re.MULTILINE))
    order = list(graphlib.TopologicalSorter(imports).static_order())  # Raises for a circle.
    assert order.index("_tensor") < order.index("_blocks") < order.index("_catalog")
