"""The examples run as they are."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("train_while_ingesting", "accuracy 1.00"),
        ("train_on_documents", "as a guess at random"),
        ("edit_volume", "mean before 1.0000, after 0.9980"),
        ("checkpoint", "the same 20 losses, bit for bit"),
        ("cluster", "read 8 blocks, and its sums equal the store's"),
    ],
)
def test_an_example_runs(tmp_path, name, expected):
    command = [sys.executable, ROOT / "examples" / f"{name}.py", tmp_path / "data.tstore"]
    assert expected in subprocess.check_output(command, text=True)
