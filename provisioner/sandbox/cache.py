"""Folders that are built once, and shared by all sandboxes."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from provisioner import binaries
from provisioner.api.errors import ProvisionerError


def cached(name: str, inputs: object, build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` fills. The `repr` of `inputs` must change whenever the content would."""
    parent = binaries.cache_dir().resolve() / "node"
    folder = parent / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}"
    if folder.exists():
        return folder
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with (parent / f".{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                draft = parent / f".{name}.draft"
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                build(draft)
                draft.rename(folder)
    except OSError as error:
        raise ProvisionerError(f"Cannot build {folder}: {error}. XDG_CACHE_HOME chooses another place.") from error
    return folder
