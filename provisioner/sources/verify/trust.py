"""The keys that a source's `verify` names, as its Secrets hold them now."""

import hashlib
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from provisioner.api.errors import SourceError
from provisioner.api.source_spec import Source, Verifier
from provisioner.sources.context import Context
from provisioner.sources.verify import cosign_keys, failure, key_files, openpgp, ssh
from provisioner.sources.verify.failure import Unverified
from provisioner.sources.verify.key_files import KeyFile

Held = TypeVar("Held")


@dataclass(frozen=True)
class Keys(Generic[Held]):
    secret: str
    held: Held
    next_expiry: float = math.inf
    digest: str = ""  # It changes with the Secret, and when a key expires.


@dataclass(frozen=True)
class GitKeys:
    keyring: openpgp.Keyring
    ssh_signers: tuple[ssh.Signer, ...]


@dataclass(frozen=True)
class Trust:
    cosign: Keys[tuple[cosign_keys.Key, ...]] | None = None
    provenance: Keys[openpgp.Keyring] | None = None
    git: Keys[GitKeys] | None = None

    @property
    def digest(self) -> str:
        return " ".join(keys.digest for keys in (self.cosign, self.provenance, self.git) if keys)


ANYONE = Trust()


async def read(source: Source, context: Context) -> Trust:
    if not (verify := source.verify):
        return ANYONE
    if misfit := source.misfit_of_verify():  # The CRD refuses it, but nothing may pass unchecked if that is changed.
        raise Unverified(None, f"{misfit}.")
    return Trust(
        await _keys("cosign", verify.cosign, _for_cosign, context) if verify.cosign else None,
        await _keys("provenance", verify.provenance, _for_provenance, context) if verify.provenance else None,
        await _keys("git", verify.git, _for_git, context) if verify.git else None,
    )


async def _keys(
    kind: failure.Verifier,
    verifier: Verifier,
    parse: Callable[[list[KeyFile], Context], Awaitable[Keys[Held]]],
    context: Context,
) -> Keys[Held]:
    secret = verifier.secret.name
    try:
        data = await context.read("Secret", secret)
    except SourceError as error:
        raise Unverified(kind, str(error)) from error
    digest = hashlib.sha256(repr((kind, secret, sorted(data.items()))).encode()).hexdigest()

    async def read_anew() -> Keys[Held]:
        keys = await parse(key_files.of_secret(kind, secret, data), context)
        return replace(keys, digest=f"{digest}/{keys.next_expiry}")

    known: Keys[Held] | None = context.shared.recall(("keys", digest))
    if not known or known.next_expiry <= time.time():
        known = await context.once(("keys", digest), read_anew)
        context.shared.remember(("keys", digest), known)
    return known


async def _for_cosign(files: list[KeyFile], _context: Context) -> Keys[tuple[cosign_keys.Key, ...]]:
    return Keys(files[0].secret, cosign_keys.read(files))


async def _for_provenance(files: list[KeyFile], context: Context) -> Keys[openpgp.Keyring]:
    keyring = await openpgp.read(files, context)
    return Keys(files[0].secret, keyring, keyring.next_expiry)


async def _for_git(files: list[KeyFile], context: Context) -> Keys[GitKeys]:
    texts = [file for file in files if not file.is_binary]
    signers = tuple(signer for file in texts for signer in ssh.read(file, beside_openpgp=openpgp.is_in(file)))
    keyring = await openpgp.read(list(filter(openpgp.is_in, files)), context)
    return Keys(files[0].secret, GitKeys(keyring, signers), keyring.next_expiry)
