"""A chart from a repository or a registry, which may have both kinds of signature."""

from functools import partial

from provisioner.sources import archive
from provisioner.sources.charts.pull import Found
from provisioner.sources.context import Context
from provisioner.sources.verify import cosign, provenance
from provisioner.sources.verify.trust import Trust


async def verified_files(chart: str, found: Found, trust: Trust, context: Context) -> tuple[str, str]:
    """The digest of the files, and their signers."""
    signers = []
    if trust.cosign:
        assert found.manifest
        signers.append(await cosign.verify(*found.manifest, trust.cosign, context))
    if not trust.provenance:
        return await found.files(), signers[0]  # They are cached under the manifest's digest.
    # Not the cached files: only the archive that Helm has checked may be unpacked.
    assert found.save_with_provenance
    with context.cache.scratch() as scratch:
        path, name = scratch / "archive", f"{chart}-{found.version}.tgz"
        signed = await found.save_with_provenance(path)
        signers.append(await provenance.verify(path, name, signed, trust.provenance, context))
        return await context.cache.store(partial(archive.unpack, path)), " and ".join(signers)
