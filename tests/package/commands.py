"""Running commands that must succeed."""

import os
import subprocess

from snippets import ROOT


def run(*command, cwd=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_in_checkout(code, **variables):
    return run("bash", "-e", "-c", code, cwd=ROOT, **variables)
