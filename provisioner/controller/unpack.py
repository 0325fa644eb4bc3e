"""A name that was released here. reconcile/release/desired.py supersedes it."""

from dataclasses import dataclass

from provisioner.api.release import Versions


@dataclass(frozen=True)
class Unpacked:
    digest: str
    versions: Versions
