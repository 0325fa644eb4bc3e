"""Running the programs that do the work."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from provisioner.api.errors import ProvisionerError

Command = Sequence[str | Path]


def output(command: Command, failure: str) -> str:
    """What it prints. `failure` begins the error, and the program's own words end it."""
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        raise ProvisionerError(f"{failure}: {result.stderr.strip()}")
    return result.stdout


def show(command: Command, failure: str) -> None:
    """For a long step, whose progress the user sees."""
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise ProvisionerError(failure)


def succeeds(command: Command) -> bool:
    return not subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode
