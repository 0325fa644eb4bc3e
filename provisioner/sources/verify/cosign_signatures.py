"""Finds an artifact's cosign signatures, with the same connection that fetches it. Nothing here is believed yet."""

import base64
import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass

from provisioner.sources.registry.client import Client, NotFound
from provisioner.sources.registry.manifest import Descriptor

SIGNING = "https://sigstore.dev/cosign/sign/v1"  # The predicate of a signature. An attestation has another.
MOST = 32  # Of each format.

_SIGNATURE = "dev.cosignproject.cosign/signature"
_PREDICATE = "dev.sigstore.bundle.predicateType"
_BUNDLE = "application/vnd.dev.sigstore.bundle"
_UNTOLD_TYPES = ("", "application/vnd.oci.empty.v1+json")  # A list of referrers may give the config's type.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Signature:
    payload: bytes
    value: str  # In base64.
    is_bundle: bool  # cosign 3's format.

    def is_of(self, digest: str) -> bool:
        """Whether the payload says that it signs this manifest."""
        with suppress(*_MALFORMED):
            said = json.loads(self.payload)
            if not self.is_bundle:
                return bool(said["critical"]["image"]["docker-manifest-digest"] == digest)
            algorithm, _, digits = digest.partition(":")
            return any(subject["digest"].get(algorithm) == digits for subject in said["subject"])
        return False


async def find(client: Client, digest: str) -> AsyncGenerator[Signature, None]:
    """The newest first, where the registry tells."""
    with suppress(NotFound):
        for layer in ((await client.manifest(f"{digest.replace(':', '-')}.sig")).layers or [])[::-1][:MOST]:
            if value := (layer.annotations or {}).get(_SIGNATURE):
                with suppress(NotFound):
                    yield Signature(await client.read(layer), value, is_bundle=False)
    for referrer in list(filter(_may_sign, await client.referrers(digest)))[::-1][:MOST]:
        with suppress(NotFound):  # A list in a tag outlives what is deleted.
            found = await client.manifest(referrer.digest)
            bundle = next((layer for layer in found.layers or [] if layer.media_type.startswith(_BUNDLE)), None)
            is_signing = (found.annotations or {}).get(_PREDICATE, SIGNING) == SIGNING
            if bundle and is_signing and (signature := _in_bundle(await client.read(bundle))):
                yield signature


def _may_sign(referrer: Descriptor) -> bool:
    is_bundle = referrer.artifact_type in _UNTOLD_TYPES or referrer.artifact_type.startswith(_BUNDLE)
    return is_bundle and (referrer.annotations or {}).get(_PREDICATE, SIGNING) == SIGNING


def _in_bundle(content: bytes) -> Signature | None:
    with suppress(*_MALFORMED):
        envelope = json.loads(content)["dsseEnvelope"]
        payload = base64.b64decode(envelope["payload"])
        if json.loads(payload)["predicateType"] == SIGNING:
            return Signature(payload, str(envelope["signatures"][0]["sig"]), is_bundle=True)
    return None
