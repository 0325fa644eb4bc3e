"""A copy of the working tree, in which a test may change the version and run `make`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def copy_of_the_tree(folder):
    """The working tree and not HEAD, so that uncommitted changes are tested too."""
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


class Checkout:
    def __init__(self, folder, **environment):
        self.folder = copy_of_the_tree(folder)
        (folder / ".venv").symlink_to(sys.prefix)
        # No base image can be pulled in a test, and the shared environment must not be installed into.
        self.environment = {**os.environ, "BASE": "debootstrap", "MAKEFLAGS": "INSTALLED=", **environment}

    def set_version(self, version):
        path = self.folder / "pyproject.toml"
        path.write_text(re.sub(r'(?m)^version = ".*"$', f'version = "{version}"', path.read_text()))

    def run(self, script, check=True, **environment):
        command, environment = ["bash", "-euo", "pipefail", "-c", script], self.environment | environment
        result = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert (result.returncode == 0) == check, (result.stdout + result.stderr)[-5000:]
        return result.stdout + result.stderr
