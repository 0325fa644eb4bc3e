"""OpenPGP public keys, read by gpg."""

import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from provisioner.sources import complaints
from provisioner.sources.context import Context
from provisioner.sources.verify import programs
from provisioner.sources.verify.key_files import KeyFile

# With these, gpg starts no daemon and asks no server.
OPTIONS = ("batch", "no-autostart", "disable-dirmngr", "no-auto-key-retrieve")
_LABEL = "PGP PUBLIC KEY BLOCK"
_LAPSES = {"e": "has expired", "r": "is revoked"}


@dataclass(frozen=True)
class Key:
    fingerprint: str
    user: str
    entry: str  # Its place in the Secret.
    lapse: str  # Why it no longer counts.

    def __str__(self) -> str:
        return f"{self.user} (the OpenPGP key {self.fingerprint} in {self.entry})"


@dataclass(frozen=True)
class Keyring:
    content: bytes = field(default=b"", repr=False)  # In the binary form, which every Helm and gpg reads.
    keys: Mapping[str, Key] = field(default_factory=dict)  # By their own fingerprints, and by those of their subkeys.
    next_expiry: float = math.inf

    def find(self, digits: str) -> Key | None:
        """By a fingerprint, or by a key id, which is its end."""
        return next((key for whole, key in self.keys.items() if len(digits) >= 16 and whole.endswith(digits)), None)


def is_in(file: KeyFile) -> bool:
    return file.is_binary or f"-----BEGIN {_LABEL}-----" in file.text


async def read(files: Sequence[KeyFile], context: Context) -> Keyring:
    if not files:
        return Keyring()
    program = await programs.find("gpg")
    with context.cache.scratch() as home:
        options = ["--no-options", "--homedir=.", "--with-colons", *(f"--{option}" for option in OPTIONS)]
        gpg = partial(programs.run, program, *options, folder=home, context=context)
        origins: dict[str, KeyFile] = {}
        keys: list[str] = []
        revocations: list[str] = []
        for number, file in enumerate(files):
            if not is_in(file):
                is_keybox = file.content[8:12] == b"KBXf"
                raise file.refusal("is gpg's own database" if is_keybox else "is not an OpenPGP public key")
            path = home / f"entry-{number}"
            path.write_bytes(file.content if file.is_binary else "".join(file.blocks(_LABEL)).encode())
            shown = await gpg("--show-keys", path.name)
            kinds = {line[:3] for line in shown.text.splitlines()}
            if kinds & {"sec", "ssb"}:
                raise file.refusal_as_private()
            if not (shown.succeeded and kinds & {"pub", "rvs"}):
                raise file.refusal("is damaged, or is not an OpenPGP public key")
            origins |= dict.fromkeys((_fingerprints(records)[0] for records in _keys_in(shown.text)), file)
            (keys if "pub" in kinds else revocations).append(path.name)
        await gpg("--import", *keys, *revocations)  # The listing tells what it took.
        now = time.time()
        listing, exported = await gpg("--list-keys"), await gpg("--export")
    listed = {_fingerprints(records)[0]: records for records in _keys_in(listing.text)}
    found: dict[str, Key] = {}
    for fingerprint, file in origins.items():
        if not (records := listed.get(fingerprint)):
            raise file.refusal(f"has the key {fingerprint}, which gpg does not take, as when it has no user ID")
        key = Key(fingerprint, _user(records), file.name, _LAPSES.get(records[0][1], ""))
        found |= dict.fromkeys(_fingerprints(records), key)
    ends = [float(row[6]) for records in listed.values() for row in records if row[0] in ("pub", "sub") and row[6]]
    return Keyring(exported.output, found, min((end + 1 for end in ends if end + 1 > now), default=math.inf))


def _keys_in(listing: str) -> Iterator[list[list[str]]]:
    """The records of each key, in the format of gpg's doc/DETAILS."""
    for part in re.split(r"(?m)^(?=pub:)", listing)[1:]:
        yield [line.split(":") for line in part.split("\n")]


def _fingerprints(records: list[list[str]]) -> list[str]:
    return [row[9] for row in records if row[0] == "fpr"]


def _user(records: list[list[str]]) -> str:
    escaped = next((row[9] for row in records if row[0] == "uid"), "")
    return complaints.quotable(re.sub(r"\\x([0-9a-f]{2})", lambda code: chr(int(code[1], 16)), escaped), ())
