"""C and Fortran programs build against the installed package as docs/c.md says, and share stores with Python."""

import ctypes
import shutil
import subprocess
import sys

import numpy as np
import pytest
from commands import run
from snippets import ALL, ROOT, snippets

import tstore

[PKG_CONFIG], [FIND_PACKAGE], [C], [FORTRAN] = (snippets(kind, "c.md") for kind in ("bash", "cmake", "c", "fortran"))
PROGRAMS = ["app_c", "app_fortran"]


def build_with_pkg_config(folder, prefix):
    [description] = prefix.glob("**/pkgconfig/tstore.pc")
    run("bash", "-e", "-c", PKG_CONFIG.code, cwd=folder, PKG_CONFIG_PATH=description.parent)


def build_with_cmake(folder, prefix):
    start = "cmake_minimum_required(VERSION 3.25)\nproject(app C Fortran)\n"
    (folder / "CMakeLists.txt").write_text(start + FIND_PACKAGE.code)
    strict = "-Wall -Wextra -pedantic -Werror"
    flags = [f"-DCMAKE_C_FLAGS=-std=c99 {strict}", f"-DCMAKE_Fortran_FLAGS=-std=f2018 {strict}"]
    # The C interface must not need the development files that the C++ one finds through pkg-config.
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON", *flags]
    run("cmake", ".", "-G", "Ninja", *options, cwd=folder)
    run("cmake", "--build", ".", cwd=folder)


@pytest.fixture(scope="module", params=[build_with_pkg_config, build_with_cmake])
def simulations(request, prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulations")
    for suffix in ("c", "f90"):
        shutil.copy(ROOT / f"examples/simulate.{suffix}", folder / f"app.{suffix}")
    request.param(folder, prefix)
    return folder


def expected_heat():
    plate = np.zeros((34, 50))
    plate[10, 30] = 1000
    for _ in range(50):
        around = sum(np.roll(plate, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        plate[1:-1, 1:-1] = (plate / 2 + around / 8)[1:-1, 1:-1]
        yield plate[1:-1, 1:-1].astype("float32")


@pytest.mark.parametrize("program", PROGRAMS)
def test_python_follows_a_simulation(simulations, program, tmp_path):
    path = tmp_path / "run.tstore"
    command = [sys.executable, ROOT / "examples/follow_simulation.py", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        assert follower.stdout.readline() == "following\n"
        assert run(simulations / program, path) == "stored 50 steps\n"
        lines = follower.stdout.read().splitlines()
    assert follower.returncode == 0

    expected = np.stack(list(expected_heat()))
    assert lines == [f"step {step}: peak {plate.max():.4f} at y=9 x=29" for step, plate in enumerate(expected)]
    with tstore.open(path) as store:
        assert store["heat"].dims == ("time", "y", "x")
        np.testing.assert_allclose(store["heat"][:], expected, rtol=1e-6, atol=1e-44, strict=True)


def test_the_snippets_run(prefix, tmp_path):
    languages = {snippet.language for snippet in ALL if snippet.page == "c.md"}
    assert languages == {"bash", "cmake", "c", "fortran", "rust", "julia"}  # The page says which two are not run.
    (tmp_path / "app.c").write_text(C.code)
    (tmp_path / "app.f90").write_text(FORTRAN.code)
    build_with_pkg_config(tmp_path, prefix)
    for program in PROGRAMS:
        assert run(tmp_path / program, cwd=tmp_path) == "4.0 6.0\n"
        with tstore.open(tmp_path / "data.tstore") as store:
            assert store["x"][:].tolist() == [[1, 2, 3], [4, 5, 6]]
            assert store["x"].attrs["units"] == "K"
        shutil.rmtree(tmp_path / "data.tstore")


def test_ctypes_shares_a_store_with_the_python_package_in_one_process(prefix, tmp_path):
    [path] = prefix.glob("**/libtstore.so.1")
    library = ctypes.CDLL(path)
    library.tstore_last_error.restype = ctypes.c_char_p
    handle, tensor, dtype, write = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int(), 1
    rows = np.arange(6).reshape(3, 2).T
    with tstore.open(tmp_path / "data.tstore", "x") as store:
        x = store.create("x", (0, 3), "int16")
        assert library.tstore_open(bytes(tmp_path / "data.tstore"), write, None, ctypes.byref(handle)) == 0
        assert library.tstore_tensor_open(handle, b"y", 0, ctypes.byref(tensor)) != 0
        assert b"'y'" in library.tstore_last_error()
        assert library.tstore_tensor_open(handle, b"x", 0, ctypes.byref(tensor)) == 0
        assert library.tstore_dtype(rows.dtype.name.encode(), ctypes.byref(dtype)) == 0
        for _ in range(2):
            array = rows.ctypes
            assert library.tstore_append(tensor, 2, array.shape, dtype, array.strides, array, None) == 0
            x.append(-rows)
        assert library.tstore_tensor_close(tensor) == library.tstore_close(handle) == 0
        x.append(rows)
        np.testing.assert_array_equal(x[:], np.concatenate([rows, -rows, rows, -rows, rows]))
        assert store.verify() == []
