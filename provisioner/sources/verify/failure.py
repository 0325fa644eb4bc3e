"""Content or keys that do not pass."""

from typing import Literal

from provisioner.api.errors import SourceError
from provisioner.api.resolved_source import VERIFY_FIELD

Verifier = Literal["cosign", "provenance", "git"]


class Unverified(SourceError):
    def __init__(self, verifier: Verifier | None, cause: str) -> None:
        super().__init__(f"{VERIFY_FIELD}{f'.{verifier}' if verifier else ''}: {cause}")
