"""tstore installs and builds into other projects as the docs say. Needs `./run test` to have run."""

import os
import re
import shutil
import sys
from pathlib import Path

from commands import run, run_in_checkout
from snippets import ROOT, snippets

FIND_PACKAGE, FETCH_CONTENT = (snippet for snippet in snippets("cmake") if snippet.page != "c.md")
DEMO_AND_TEST, _, PIP_AND_WHEEL = snippets("setup")


def build_project(folder, cmake_code, source, *options):
    """Returns the program."""
    start = "cmake_minimum_required(VERSION 3.25)\nproject(app CXX)\nadd_executable(app app.cpp)\n"
    (folder / "CMakeLists.txt").write_text(start + cmake_code)
    (folder / "app.cpp").write_text(source)
    run("cmake", "-B", "build", "-G", "Ninja", *options, cwd=folder)
    run("cmake", "--build", "build", "--parallel", str(os.cpu_count()), cwd=folder)
    return folder / "build/app"


def split_includes(snippet):
    pattern = re.compile(r"^#include.*\n", re.MULTILINE)
    return "".join(pattern.findall(snippet.code)), pattern.sub("", snippet.code)


def readme_program():
    includes, body = split_includes(snippets("cpp", "README.md")[0])
    return f"{includes}int main() {{\n{body}return batch.take(0, 0).take(0, 0).item<float>() == 1.5 ? 0 : 1;\n}}\n"


def test_the_demo_runs():
    demo, test = DEMO_AND_TEST.code.splitlines()
    assert test.startswith("./run test ")  # CI runs it just before these tests.
    assert "tstore export" in run_in_checkout(demo)


def test_find_package(prefix, tmp_path):
    app = build_project(tmp_path, FIND_PACKAGE.code, readme_program(), f"-DCMAKE_PREFIX_PATH={prefix}")
    run(app, cwd=tmp_path)
    assert run(prefix / "bin/tstore", "get", "data.tstore", "x", "--slice", "5, :2", cwd=tmp_path) == "[1.5, 0.0]\n"


def test_each_installed_header_compiles_alone(prefix):
    headers = list(prefix.glob("include/tstore/*.h*"))
    assert prefix / "include/tstore/formats.hpp" in headers
    run("c++", "-std=c++20", "-fsyntax-only", f"-I{prefix}/include", "-x", "c++", *headers)


def test_the_cpp_snippets_run(prefix, tmp_path):
    includes, bodies = zip(*map(split_includes, snippets("cpp")), strict=True)
    members = "".join(f"void snippet_{number}() {{\n{body}}}\n" for number, body in enumerate(bodies))
    calls = "".join(f"if (std::stoi(argv[1]) == {n}) return Docs().snippet_{n}(), 0;\n" for n in range(len(bodies)))
    source = f'{"".join(includes)}#include "given.hpp"\nstruct Docs : Given {{\n{members}}};\n'
    source += f"int main(int, char** argv) {{\n{calls}return 1;\n}}\n"
    shutil.copy(Path(__file__).with_name("given.hpp"), tmp_path)
    cmake_code = (
        "find_package(tstore REQUIRED COMPONENTS formats)\ntarget_link_libraries(app PRIVATE tstore::formats)\n"
    )
    app = build_project(tmp_path, cmake_code, source, f"-DCMAKE_PREFIX_PATH={prefix}")
    for number, snippet in enumerate(snippets("cpp")):
        (tmp_path / str(snippet)).mkdir()
        run(app, str(number), cwd=tmp_path / str(snippet))


def test_fetch_content_builds_only_what_is_linked(tmp_path):
    repository = tmp_path / "repository"
    for name in run("git", "ls-files", cwd=ROOT).splitlines():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    commit = "git init -q -b main && git add . && git -c user.name=test -c user.email=test@example.com commit -qm all"
    run("bash", "-c", commit, cwd=repository)

    app = build_project(tmp_path, FETCH_CONTENT.code, readme_program(), f"-DTSTORE_URL={repository.as_uri()}")
    run(app, cwd=tmp_path)
    built = tmp_path / "build/_deps/tstore-build"
    assert {path.relative_to(built).parts[0] for path in built.rglob("*.o")} == {"mmap", "buffers", "index", "store"}


def test_pip_installs_the_checkout_and_the_wheel_needs_nothing_else(tmp_path):
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # A build folder in the checkout lets ccache supply most objects.
    cached = {"SKBUILD_BUILD_DIR": "build-isolated", "CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CXX": "c++"}
    run_in_checkout(PIP_AND_WHEEL.code, PATH=search_path, **cached)

    [wheel] = ROOT.glob("dist/*manylinux*.whl")
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", wheel, cwd=tmp_path)
    script = snippets("python", "README.md")[0].code + "print(open('/proc/self/maps').read())"
    libraries = set(
        re.findall(r"/\S*lib(?:lmdb|hdf5|hwy|spdlog|fmt)\S*", run("venv/bin/python", "-c", script, cwd=tmp_path))
    )
    assert libraries and all(library.startswith(str(tmp_path)) for library in libraries)
    assert run("venv/bin/tstore", "get", "data.tstore", "x", "--slice", "5, :2", cwd=tmp_path) == "[3.0, 0.0]\n"
