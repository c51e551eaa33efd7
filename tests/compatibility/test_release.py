"""What a release offered stays in its tests, and whatever is public is in some release's tests."""

import dataclasses
import hashlib
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def words_in(pattern):
    return set(re.findall(r"-*\w[\w-]*|\w+", " ".join(path.read_text() for path in HERE.glob(f"release_*/{pattern}"))))


def test_no_file_of_a_release_was_edited():
    """New names get their tests in a new folder, release_<n>, with lines of their own in SHA256SUMS."""
    files = [path for path in HERE.glob("release_*/*") if path.is_file()]
    found = {f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(HERE)}" for path in files}
    assert found == set((HERE / "SHA256SUMS").read_text().splitlines())


def declared_names(header):
    code = re.sub(r"//.*|^#.*", "", header.read_text(), flags=re.MULTILINE)
    hidden = r"^namespace detail \{.*?^\} *$|^( *) (?:private|protected):.*?^\1\};"
    code = re.sub(hidden, "", code, flags=re.M | re.S)
    types = re.findall(r"^ *(?:class|struct|enum class|using|concept) (\w+)\b(?!;|::)", code, re.M)
    functions = re.findall(r"^ {0,4}(?:\[\[nodiscard\]\] )?(?!return|else|if)\w[\w:<>,*& ]* ([a-z]\w+)\(", code, re.M)
    fields = re.findall(r"^ {2,4}(?!return|using|friend|class)\w[\w:<>,*&() ]* ([a-z]\w+)(?: = .*)?;", code, re.M)
    enumerators = re.findall(r"\b[a-z]\w+", " ".join(re.findall(r"enum class [^{]*\{(.*?)\}", code, re.S)))
    return {*types, *functions, *fields, *enumerators}


# Locals and keywords that look like declarations, and the traits of an iterator.
NOT_SURFACE = {"widths_above_8_bits", "operator", "Result", "noexcept", "timeout", "entry_"}
NOT_SURFACE |= {"iterator_concept", "iterator_category", "difference_type", "reference"}


def test_every_public_cpp_name_is_used():
    headers = [*ROOT.glob("*/include/tstore/*.hpp"), *ROOT.glob("tools/*/include/tstore/*.hpp")]
    names = set().union(*map(declared_names, headers))
    assert {"Store", "read_into", "exist_ok", "create_new", "Scope", "trim"} <= names
    assert names - words_in("*.cpp") <= NOT_SURFACE


def names_within(thing):
    if dataclasses.is_dataclass(thing):
        return {field.name for field in dataclasses.fields(thing)}
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        return {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)} - {"self"}
    if not inspect.isclass(thing):
        return set()
    ours = [base for base in thing.__mro__ if base.__module__.startswith("tstore")]
    members = {name: member for base in ours for name, member in vars(base).items() if not name.startswith("_")}
    return set(members).union(*map(names_within, members.values()))


@pytest.mark.parametrize("name", ["tstore", "tstore.dask", "tstore.torch", "tstore.xarray"])
def test_every_public_python_name_is_used(name):
    module = importlib.import_module(name)
    names = set(module.__all__).union(*(names_within(getattr(module, name)) for name in module.__all__))
    assert names - words_in("*.py") <= {"description", "open_dataset_parameters"}  # xarray's own.


def test_every_command_and_flag_is_used():
    def help_of(*command):
        return subprocess.check_output([sys.executable, "-m", "tstore", *command, "--help"], text=True)

    commands = set(re.findall(r"^  ([a-z]+)  ", help_of(), re.MULTILINE))
    flags = {flag for command in commands for flag in re.findall(r"--[a-z][a-z-]*", help_of(command))}
    assert {"import", "bins", "--no-header"} <= commands | flags
    assert (commands | flags) - words_in("*.py") == set()
