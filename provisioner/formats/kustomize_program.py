"""Runs the real kustomize, with no plugins, no other program at hand, and limits on its time and memory."""

import resource
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from provisioner import binaries
from provisioner.api.errors import ContentError

SECONDS = 60
MEMORY_MIB = 1024

_TURNS = threading.Semaphore(4)  # At a start, every overlay is built again.
_ENVIRONMENT = {"PATH": "/nonexistent", "HOME": "/nonexistent", "GOMAXPROCS": "1", "GOMEMLIMIT": "512MiB"}


class KustomizeError(ContentError):
    """Its own words, which may quote an object."""


def build(folder: Path, *flags: str) -> bytes:
    """This blocks. The caller must see to it that the kustomization names nothing remote."""
    command = [shutil.which("kustomize") or binaries.kustomize(), "build", *flags, "."]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with _TURNS, subprocess.Popen(command, cwd=folder, env=_ENVIRONMENT, **pipes) as process:  # type: ignore[call-overload]
        with suppress(AttributeError, OSError):  # Only Linux can, and it may have ended.
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY_MIB << 20,) * 2)
        try:
            output, errors = process.communicate(timeout=SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            raise ContentError(f"kustomize did not finish within {SECONDS} s; split the bundle.") from None
    said = errors.decode(errors="replace")
    if process.returncode and "out of memory" in said[:500]:
        raise ContentError(f"kustomize was stopped at {MEMORY_MIB} MiB of memory; split the bundle.")
    if process.returncode < 0:
        raise ContentError(f"kustomize was ended by signal {-process.returncode}; check the controller's memory.")
    if process.returncode:
        said = said.partition("\ngoroutine ")[0].replace("panic: ", "Error: ", 1)  # Some bad input crashes it.
        raise KustomizeError(said.partition("Error: ")[2].strip() or said.strip())
    return bytes(output)
