"""Has cosign check an artifact's signatures. It gets them as files, so it needs no network and no credentials."""

import base64
import hashlib
import json
from contextlib import aclosing
from functools import partial

from provisioner.sources.context import Context
from provisioner.sources.registry.client import Client
from provisioner.sources.verify import cosign_signatures, programs
from provisioner.sources.verify.cosign_keys import Key
from provisioner.sources.verify.cosign_signatures import SIGNING, Signature
from provisioner.sources.verify.failure import Unverified
from provisioner.sources.verify.trust import Keys

_NO_AUTHORITIES = '{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}'  # Or it would ask TUF.
_NOT_ITS_SIGNATURE = ("invalid signature", "verification error", "failed to verify signature")


async def verify(client: Client, digest: str, keys: Keys[tuple[Key, ...]], context: Context) -> str:
    """Return the signer of the manifest or index with this digest."""
    ours = others = 0
    trouble = ""
    async with aclosing(cosign_signatures.find(client, digest)) as signatures:
        async for signature in signatures:
            if not signature.is_of(digest):
                others += 1
                continue
            ours += 1
            for key in keys.held:
                if not (objection := await _objection(signature, digest, key, context)):
                    return str(key)
                if not any(words in objection for words in _NOT_ITS_SIGNATURE):
                    trouble = f' With {key.entry}, cosign says "{objection}".'
    subject, way_out = f"{client.name}@{digest}", "sign that digest with `cosign sign --key`"
    if ours:
        entries = ", ".join(dict.fromkeys(key.entry for key in keys.held))
        cause = (
            f'is signed, but by no key in the Secret "{keys.secret}" ({entries}); add the signer\'s key, or {way_out}'
        )
    elif others:
        cause = f"has only signatures that were made for other content; {way_out}"
    else:
        cause = f"is not signed; {way_out}, or copy its signature along with it"
    raise Unverified("cosign", f"{subject} {cause}.{trouble}")


async def _objection(signature: Signature, digest: str, key: Key, context: Context) -> str:
    """Empty if the key made the signature. The verdict is kept, since a refused source is tried again and again."""
    question = "cosign", digest, key.fingerprint, hashlib.sha256(repr(signature).encode()).digest()
    objection: str | None = context.shared.recall(question)
    if objection is None:
        objection = await context.once(question, partial(_ask_cosign, signature, digest, key, context))
        if not objection or any(words in objection for words in _NOT_ITS_SIGNATURE):
            context.shared.remember(question, objection)
    return objection


async def _ask_cosign(signature: Signature, digest: str, key: Key, context: Context) -> str:
    program = await programs.find("cosign")
    with context.cache.scratch() as folder:
        (folder / "key.pub").write_text(key.pem)
        if signature.is_bundle:
            (folder / "bundle.json").write_text(_bundle(signature))
            (folder / "root.json").write_text(_NO_AUTHORITIES)
            algorithm, _, digits = digest.partition(":")
            command = ["verify-blob-attestation", "--new-bundle-format", "--bundle=bundle.json"]
            command += [
                "--trusted-root=root.json",
                f"--type={SIGNING}",
                f"--digestAlg={algorithm}",
                f"--digest={digits}",
            ]
        else:
            (folder / "payload").write_bytes(signature.payload)
            (folder / "signature").write_text(signature.value)
            command = ["verify-blob", "--new-bundle-format=false", "--signature=signature", "payload"]
        command += ["--key=key.pub", "--insecure-ignore-tlog"]
        for name in key.hashes:
            flags = [] if name == "sha256" else [f"--signature-digest-algorithm={name}"]
            outcome = await programs.run(program, *command, *flags, folder=folder, context=context)
            if outcome.succeeded:
                return ""
    return outcome.last_words or "it failed"


def _bundle(signature: Signature) -> str:
    """Written anew, so that cosign checks the very payload that we read, and meets no log entry or timestamp."""
    envelope = {
        "payload": base64.b64encode(signature.payload).decode(),
        "payloadType": "application/vnd.in-toto+json",
        "signatures": [{"sig": signature.value}],
    }
    return json.dumps(
        {
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": {"publicKey": {"hint": "key"}},
            "dsseEnvelope": envelope,
        }
    )
