"""cosign's public keys, which are PEM."""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from provisioner.sources.verify.failure import Unverified
from provisioner.sources.verify.key_files import KeyFile

MOST = 32  # Each may take a run of cosign for each signature.
# By the identifiers of P-384 and P-521. cosign signs with these hashes, but must be told so when it verifies.
_LONGER_HASHES = {bytes.fromhex("06052b81040022"): "sha384", bytes.fromhex("06052b81040023"): "sha512"}


@dataclass(frozen=True)
class Key:
    pem: str = field(repr=False)
    fingerprint: str
    entry: str  # Its place in the Secret.
    hashes: tuple[str, ...]

    def __str__(self) -> str:
        return f"the cosign key sha256:{self.fingerprint[:16]} in {self.entry}"


def read(files: Sequence[KeyFile]) -> tuple[Key, ...]:
    keys: list[Key] = []
    for file in files:
        if not (blocks := file.blocks("PUBLIC KEY")):
            raise file.refusal('is not a public key in PEM, which starts with "BEGIN PUBLIC KEY"')
        for pem in blocks:
            if not (der := _decoded(pem)):
                raise file.refusal("has a damaged key")
            longer = [name for curve, name in _LONGER_HASHES.items() if curve in der[:32]]
            keys.append(Key(pem, hashlib.sha256(der).hexdigest(), file.name, (*longer, "sha256")))
        if len(keys) > MOST:
            raise Unverified("cosign", f'the Secret "{file.secret}" has more keys than the limit of {MOST}.')
    return tuple(keys)


def _decoded(pem: str) -> bytes:
    """Only if it is one whole DER sequence."""
    with suppress(ValueError, IndexError):
        der = base64.b64decode("".join(pem.split("\n")[1:-2]), validate=True)
        width = der[1] - 0x80 if der[1] > 0x80 else 0
        if der[0] == 0x30 and len(der) == 2 + width + (int.from_bytes(der[2 : 2 + width]) if width else der[1]):
            return der
    return b""
