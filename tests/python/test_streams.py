"""Appenders, followers and `tstore tail`."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tstore


@pytest.fixture
def log(tmp_path):
    with tstore.open(tmp_path / "s", "x", sync=False) as store:
        yield store.create("log", (0, 2), "int16")


def test_append_takes_one_row(log):
    assert log.append([1, 2]) == 0
    assert log.append([[3, 4]]) == 1
    with pytest.raises(ValueError, match=r"\(3,\)"):
        log.append([1, 2, 3])
    assert log[:].tolist() == [[1, 2], [3, 4]]


def test_rows_are_copied_checked_and_kept_when_the_block_raises(log):
    row = np.array([1, 0, 2])[::2]
    with pytest.raises(ValueError, match="100000"), log.appender(flush_every=None) as appender:
        appender.append(row)
        row += 2
        appender.append(row)
        assert len(log) == 0
        appender.append([100_000, 0])
    assert log[:].tolist() == [[1, 2], [3, 4]]


def test_a_child_commits_none_of_its_parents_rows(log):
    with log.appender(flush_every=None) as appender:
        appender.append([1, 2])
        if (child := os.fork()) == 0:
            appender.close()
            try:
                appender.append([3, 4])
            except ValueError:
                os._exit(0)
            os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
    assert log[:].tolist() == [[1, 2]]


def test_follow_sees_a_process_that_exits_without_closing(log, tmp_path):
    code = "import sys, tstore; log = tstore.open(sys.argv[1], 'r+')['log'].appender(100); log.append([5, 6])"
    batches = log.follow(timeout=60)
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "s"]):
        assert next(batches).tolist() == [[5, 6]]
    assert list(log.follow(1, timeout=0)) == []


def test_tail_prints_the_last_rows_and_follows_until_a_freeze(log, tmp_path):
    log.append(np.arange(30).reshape(15, 2))
    command = [sys.executable, "-m", "tstore", "tail", tmp_path / "s", "log"]
    assert subprocess.check_output(command, text=True).splitlines() == [f"[{i}, {i + 1}]" for i in range(10, 30, 2)]
    with subprocess.Popen([*command, "--rows", "1", "--follow", "--json"], stdout=subprocess.PIPE, text=True) as tail:
        assert tail.stdout.readline() == "[28,29]\n"
        log.append([7, 8])
        assert tail.stdout.readline() == "[7,8]\n"
        log.freeze()
    assert tail.returncode == 0


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_worker_of_multiprocessing_commits_its_rows_when_it_ends(store, tmp_path, method):
    numbers = store.create("numbers", (0,), "i8")
    script = tmp_path / "workers.py"
    script.write_text(f"""
import multiprocessing, tstore
def begin(): return tstore.open({str(store.path)!r}, "r+")["numbers"].appender(None)
at_import = begin()
def work():
    global own
    own = begin()
    own.append(1)
    ({"own" if method == "fork" else "at_import"}).append(2)
if __name__ == "__main__":
    worker = multiprocessing.get_context({method!r}).Process(target=work)
    worker.start()
    worker.join()
""")
    subprocess.run([sys.executable, script], check=True)
    assert sorted(numbers[:]) == [1, 2]
