"""Has Helm check a chart's archive against its provenance file."""

import re
from functools import partial
from pathlib import Path

from aiohttp import ClientResponse

from provisioner.sources import download, urls
from provisioner.sources.context import Context
from provisioner.sources.limits import MIB
from provisioner.sources.verify import programs
from provisioner.sources.verify.failure import Unverified
from provisioner.sources.verify.openpgp import Keyring
from provisioner.sources.verify.trust import Keys

_SIGN_IT = "package it with `helm package --sign`, and publish the .prov file with it"
_CAUSES = {
    "unknown entity": 'is signed, but by no key in the Secret "{secret}"; add the signer\'s key, or sign it again',
    "sum does not match": f"is not the archive that was signed; {_SIGN_IT}",
    "does not contain a SHA": f"has a provenance file that was made for another chart or version; {_SIGN_IT}",
    "key expired": 'is signed by a key that has expired; extend it in the Secret "{secret}", or sign with another',
    "revoked": "is signed by a key that is revoked; sign it with another",
    "invalid signature": f"has a provenance file that was changed after it was signed; {_SIGN_IT}",
    "signature block not found": f"has a provenance file without a signature; {_SIGN_IT}",
}


def address(archive_url: str) -> str:
    url = urls.parse(archive_url)
    return str(urls.with_query(url.with_path(f"{url.raw_path}.prov", encoded=True), url.raw_query_string))


async def read(response: ClientResponse, url: str) -> bytes:
    if response.status == 404:
        raise unsigned(f"{download.public(url)} does not exist")
    await download.check(response, url)
    return await download.read(response, MIB)


def unsigned(evidence: str) -> Unverified:
    return Unverified("provenance", f"the chart is not signed, since {evidence}; {_SIGN_IT}.")


async def verify(archive: Path, name: str, provenance: bytes, keys: Keys[Keyring], context: Context) -> str:
    """Return the signer. `name` is the archive's file name, which the signature covers too."""
    refuse = partial(Unverified, "provenance")
    if not re.fullmatch(r"[^/\x00-\x1f]{1,200}\.tgz", name):
        raise refuse(f"Helm verifies only an archive whose name ends with .tgz, and not {name[:200]!r}.")
    program = context.helm or await programs.find("helm")
    with context.cache.scratch() as folder:
        (folder / name).hardlink_to(archive)
        (folder / f"{name}.prov").write_bytes(provenance)
        (folder / "keyring.gpg").write_bytes(keys.held.content)
        command = "verify", "--keyring=keyring.gpg", f"./{name}"
        outcome = await programs.run(program, *command, folder=folder, context=context)
    # The last one, because a user ID comes before it.
    fingerprints = re.findall(r"(?m)^Using Key With Fingerprint: ([0-9A-F]+)$", outcome.text)
    if not (key := keys.held.find(fingerprints[-1]) if outcome.succeeded and fingerprints else None):
        cause = next((cause for words, cause in _CAUSES.items() if words in outcome.errors), None)
        cause = cause.format(secret=keys.secret) if cause else f'does not pass `helm verify`: "{outcome.last_words}"'
        # To Helm 3, a revoked key is one that it does not know.
        lapsed = dict.fromkeys(f" The key of {key} {key.lapse}." for key in keys.held.keys.values() if key.lapse)
        raise refuse(f"{name} {cause}.{''.join(list(lapsed)[:3]) if 'unknown entity' in outcome.errors else ''}")
    if key.lapse:  # Helm 3 does not look at that.
        way_out = f'renew the key in the Secret "{keys.secret}", or sign it with another'
        raise refuse(f"{name} is signed by {key}, but that key {key.lapse}; {way_out}.")
    return str(key)
