"""SSH public keys, as the allowed signers that ssh-keygen wants."""

import base64
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from provisioner.sources import complaints
from provisioner.sources.verify.key_files import KeyFile

_KEY = re.compile(r"(?:^|\s)((?:ssh|ecdsa|sk)-[\w@.-]{1,60})\s++([A-Za-z0-9+/]++=*+)(?:\s|$)")


@dataclass(frozen=True)
class Signer:
    line: str = field(repr=False)
    fingerprint: str
    entry: str  # Its place in the Secret.
    comment: str = ""  # Of a .pub line, which names no principal.


def read(file: KeyFile, *, beside_openpgp: bool) -> list[Signer]:
    signers = list(_signers(file, beside_openpgp))
    if not (signers or beside_openpgp):
        raise file.refusal("holds no public key")
    return signers


def _signers(file: KeyFile, beside_openpgp: bool) -> Iterator[Signer]:
    for number, line in enumerate(file.text.split("\n"), 1):
        if not line or line.startswith("#"):
            continue
        if not (match := _KEY.search(line)):
            if beside_openpgp:
                continue
            raise file.refusal(f"is neither an OpenPGP key nor, in line {number}, an SSH public key")
        kind, encoded = match.groups()
        if not (blob := _decoded(kind, encoded)):
            raise file.refusal(f"has a damaged SSH key in line {number}")
        fingerprint = "SHA256:" + base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")
        if match.start():
            yield Signer(line, fingerprint, file.name)
        else:
            comment = complaints.quotable(line[match.end() :], ())
            yield Signer(f"{file.name} {kind} {encoded}", fingerprint, file.name, comment)


def _decoded(kind: str, encoded: str) -> bytes:
    """A key is a row of strings, each after its length, and the first is its type."""
    with suppress(ValueError):
        blob, offset = base64.b64decode(encoded, validate=True), 0
        while offset < len(blob):
            offset += 4 + int.from_bytes(blob[offset : offset + 4])
        if offset == len(blob) > 4 + len(kind) and blob[4:].startswith(kind.encode()):
            return blob
    return b""
