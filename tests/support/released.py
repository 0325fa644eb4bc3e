"""Release 0.1.0, taken from this repository's history."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

COMMIT = "096b007"
TODAY = Path(__file__).resolve().parents[2]


@cache
def tree():
    """A folder with the release's files, which lasts as long as this process."""
    archive = subprocess.run(["git", "-C", TODAY, "archive", COMMIT], capture_output=True)
    if archive.returncode:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"No release to compare with; fetch the whole history: {archive.stderr.decode().strip()}")
    folder = Path(tempfile.mkdtemp(prefix="released-")).resolve()
    atexit.register(shutil.rmtree, folder)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@cache
def python():
    """The command for a Python that imports the release's packages, as do its child processes."""
    command = ("env", f"PYTHONPATH={tree()}", sys.executable, "-P")
    where = subprocess.check_output([*command, "-c", "import provisioner; print(provisioner.__file__)"], text=True)
    assert Path(where.strip()).is_relative_to(tree()), f"today's code hides the release: {where}"
    return command


def program():
    """The release's `provisioner` command, for a Controller."""
    return (*python(), "-m", "provisioner")
