"""Has git check the signature of a commit or a tag, with gpg or ssh-keygen and only the Secret's keys."""

import asyncio
import re
from contextlib import suppress

from provisioner.sources import complaints
from provisioner.sources.git.program import Failed, Git
from provisioner.sources.verify import openpgp, programs
from provisioner.sources.verify.failure import Unverified
from provisioner.sources.verify.trust import GitKeys, Keys

_BEGIN = rb"-----BEGIN (PGP SIGNATURE|PGP MESSAGE|SSH SIGNATURE|SIGNED MESSAGE)-----"
_ALTERED = "has a signature that does not match its content; it was changed after it was signed, so sign it again"


class _Refused(Exception):
    """What is wrong with the object, as the rest of a sentence about it."""


async def verify(git: Git, commit: str, keys: Keys[GitKeys], tag: str = "", tag_object: str = "") -> str:
    """Return the signer. A tag that is signed decides, and otherwise the commit does."""
    subject = f"the tag {tag}"
    try:
        if tag_object not in ("", commit) and (signer := await _signer_of_tag(git, tag, tag_object, commit, keys)):
            return signer
        subject = f"the commit {commit[:12]}"
        headers = (await _read(git, "commit", commit)).partition(b"\n\n")[0]
        if not (signed := re.search(rb"(?m)^gpgsig(?:-sha256)? " + _BEGIN, headers)):
            nor, or_tag = (f", and neither is the tag {tag}", " or `git tag -s`") if tag else ("", "")
            raise _Refused(f"is not signed{nor}; sign it with `git commit -S`{or_tag}")
        return await _signer(git, ("verify-commit", "--raw", commit), signed[1], keys)
    except _Refused as refusal:
        raise Unverified("git", f"{subject} {refusal}.") from None


async def _signer_of_tag(git: Git, tag: str, tag_object: str, commit: str, keys: Keys[GitKeys]) -> str:
    try:
        target = (await _output(git, "rev-parse", "--verify", f"{tag_object}^{{commit}}")).decode().strip()
    except Failed:
        target = ""
    if target != commit:
        raise _Refused("moved while it was fetched; it will be fetched again")
    content = await _read(git, "tag", tag_object)
    if not (signatures := re.findall(rb"(?m)^" + _BEGIN, content)):
        return ""
    signer = await _signer(git, ("verify-tag", "--raw", tag_object), signatures[-1], keys)
    # git does not compare the names, so an old release could be served as a new one.
    own_name = content.split(b"\n")[2].removeprefix(b"tag ").decode(errors="replace")
    if own_name != tag:
        raise _Refused(
            f'was signed as "{complaints.quotable(own_name, ())}"; make it with `git tag -s` under this name'
        )
    return signer


async def _signer(git: Git, command: tuple[str, ...], armor: bytes, keys: Keys[GitKeys]) -> str:
    if armor.startswith(b"PGP"):
        return await _openpgp_signer(git, command, keys)
    if armor.startswith(b"SSH"):
        return await _ssh_signer(git, command, keys)
    raise _Refused("has an X.509 signature, which is not supported; sign it with an OpenPGP or SSH key")


async def _openpgp_signer(git: Git, command: tuple[str, ...], keys: Keys[GitKeys]) -> str:
    keyring, secret = keys.held.keyring, f'the Secret "{keys.secret}"'
    if not keyring.keys:
        raise _Refused(f"has an OpenPGP signature, but {secret} has no OpenPGP key; add the signer's key")
    options = "".join(f"{option}\n" for option in openpgp.OPTIONS)
    await git.write({".gnupg/pubring.gpg": keyring.content, ".gnupg/gpg.conf": options.encode()})
    passed, said = await _ask(git, command, {"gpg.program": str(await programs.find("gpg"))})
    status = {words[0]: words[1:] for words in map(str.split, re.findall(r"(?m)^\[GNUPG:\] (\w.*)", said))}
    if passed and "GOODSIG" in status and (key := keyring.find(status.get("VALIDSIG", [""])[-1])) and not key.lapse:
        return str(key)
    if "BADSIG" in status:
        raise _Refused(_ALTERED)
    if "NO_PUBKEY" in status:
        raise _Refused(_by_a_stranger(f"the OpenPGP key {status['NO_PUBKEY'][0]}", keys))
    for word, lapse in (
        ("REVKEYSIG", "that key is revoked; sign it with another"),
        ("EXPKEYSIG", f"that key has expired; store the extended key in {secret}, or sign it with another"),
        ("EXPSIG", "that signature has expired; sign it again"),
    ):
        if word in status:
            raise _Refused(f"is signed by {keyring.find(status[word][0]) or status[word][0]}, but {lapse}")
    raise _Refused(_unreadable("gpg", said))


async def _ssh_signer(git: Git, command: tuple[str, ...], keys: Keys[GitKeys]) -> str:
    signers, secret = keys.held.ssh_signers, f'the Secret "{keys.secret}"'
    if not signers:
        raise _Refused(f"has an SSH signature, but {secret} has no SSH key; add the signer's .pub file")
    await git.write({"allowed_signers": "".join(f"{signer.line}\n" for signer in signers).encode()})
    settings = {
        "gpg.ssh.program": str(await programs.find("ssh-keygen")),
        "gpg.ssh.allowedSignersFile": "allowed_signers",
        "gpg.minTrustLevel": "fully",
    }
    passed, said = await _ask(git, command, settings)
    good = re.search(r'(?m)^Good "git" signature (?:for (.*) )?with \S+ key (SHA256:\S+)$', said)
    if not good and "allowed_signers:" in said:
        objection = complaints.quotable(said.rpartition("allowed_signers:")[2].partition(": ")[2], ())
        raise _Refused(f"is signed by an SSH key, but its line in {secret} does not allow that ({objection})")
    if not good:
        raise _Refused(_ALTERED if "incorrect signature" in said else _unreadable("ssh-keygen", said))
    principal, fingerprint = good.groups()
    known = next((signer for signer in signers if signer.fingerprint == fingerprint), None)
    key = f"the SSH key {fingerprint}{f' in {known.entry}' if known else ''}"
    if passed and principal:
        return f"{(known and known.comment) or complaints.quotable(principal, ())} ({key})"
    if known:
        raise _Refused(f"is signed by {key}, but its line in {secret} does not allow that; check its dates and options")
    raise _Refused(_by_a_stranger(key, keys))


async def _ask(git: Git, command: tuple[str, ...], settings: dict[str, str]) -> tuple[bool, str]:
    """Whether git accepts the signature, and what the signing program said."""
    passed = False
    with suppress(Failed):
        await git.run(*(part for name, value in settings.items() for part in ("-c", f"{name}={value}")), *command)
        passed = True
    return passed, await git.tail("stderr")


async def _read(git: Git, kind: str, name: str) -> bytes:
    return await _output(git, "cat-file", kind, name)


async def _output(git: Git, *command: str) -> bytes:
    return await asyncio.to_thread((await git.run(*command)).read_bytes)


def _by_a_stranger(key: str, keys: Keys[GitKeys]) -> str:
    return f'is signed by {key}, which is not in the Secret "{keys.secret}"; add that key, or sign with one that is'


def _unreadable(program: str, said: str) -> str:
    return f'has a signature that {program} does not accept: "{complaints.quotable(said, ())}"; sign it again'
