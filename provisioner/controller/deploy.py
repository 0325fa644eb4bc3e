"""A name that was released here. reconcile/release/desired.py supersedes it."""

from dataclasses import dataclass

from provisioner.api.release import Versions
from provisioner.api.values import Layer
from provisioner.controller.unpack import Unpacked


@dataclass(frozen=True)
class Wanted:
    unpacked: Unpacked
    values: list[Layer]
    digest: str
    versions: Versions
