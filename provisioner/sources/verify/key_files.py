"""The entries of a Secret with public keys, as people save them. No message quotes their content."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass

from provisioner.sources.verify.failure import Unverified, Verifier

_HOW_TO_EXPORT = {
    "cosign": "store cosign.pub, or the output of `cosign public-key`",
    "provenance": "store the output of `gpg --export --armor KEY`",
    "git": "store the output of `gpg --export --armor KEY`, an SSH key's .pub file, or lines of allowed signers",
}
_PRIVATE = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY|^PuTTY-User-Key-File", re.MULTILINE)


@dataclass(frozen=True, repr=False)
class KeyFile:
    verifier: Verifier
    secret: str
    name: str
    content: bytes

    @property
    def is_binary(self) -> bool:
        """An OpenPGP packet starts with its high bit set, and so does a byte order mark."""
        marks = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
        return self.content[:1] >= b"\x80" and not self.content.startswith(marks)

    @property
    def text(self) -> str:
        is_wide = self.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's `>` writes it.
        text = self.content.decode("utf-16" if is_wide else "utf-8", errors="replace").replace("\ufeff", "")
        return "\n".join(line.strip() for line in text.splitlines())

    def blocks(self, label: str) -> list[str]:
        """Also where `cat` has joined files that had no last newline."""
        begin, end = f"-----BEGIN {label}-----", f"-----END {label}-----"
        parts = self.text.split(begin)[1:]
        if not all(end in part for part in parts):
            raise self.refusal("has a key that is cut short")
        return [f"{begin}{part.partition(end)[0]}{end}\n" for part in parts]

    def refusal(self, fault: str) -> Unverified:
        way_out = f"{_HOW_TO_EXPORT[self.verifier]}, or remove the entry"
        return Unverified(self.verifier, f'{self.name} in the Secret "{self.secret}" {fault}; {way_out}.')

    def refusal_as_private(self) -> Unverified:
        return self.refusal("holds a private key, which verifying does not need")


def of_secret(verifier: Verifier, secret: str, data: Mapping[str, bytes]) -> list[KeyFile]:
    if not data:
        raise Unverified(verifier, f'the Secret "{secret}" is empty; {_HOW_TO_EXPORT[verifier]} under any name.')
    files = [KeyFile(verifier, secret, name, content) for name, content in sorted(data.items())]
    for file in files:
        if _PRIVATE.search(file.text):
            raise file.refusal_as_private()
    return files
