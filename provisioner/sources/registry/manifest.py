"""OCI and Docker manifests and indexes, which agree in all that a pull needs."""

import platform

from pydantic import Field, ValidationError

from provisioner.api.errors import SourceError
from provisioner.api.spec import Model
from provisioner.sources.registry.reference import DIGEST

ACCEPT = ", ".join(
    [
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.docker.distribution.manifest.v2+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
    ]
)
CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
PROVENANCE_LAYER = "application/vnd.cncf.helm.chart.provenance.v1.prov"

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "i686": "386"}


class Platform(Model):
    os: str = ""
    architecture: str = ""


class Descriptor(Model):
    digest: str = Field(pattern=f"^({DIGEST.pattern})$")  # It becomes part of a URL.
    size: int = Field(ge=0)
    media_type: str = ""
    artifact_type: str = ""
    platform: Platform | None = None
    annotations: dict[str, str] | None = None


class Manifest(Model):
    schema_version: int
    layers: list[Descriptor] | None = None
    manifests: list[Descriptor] | None = None  # Set in an index.
    annotations: dict[str, str] | None = None


def parse(content: bytes, name: str) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(content)
    except ValidationError:
        raise SourceError(
            f"the answer for {name} is not a valid image manifest; check the registry's address."
        ) from None
    if manifest.schema_version != 2:
        raise SourceError(f"{name} has a manifest of schema {manifest.schema_version}; push it with a current tool.")
    return manifest


def choose(entries: list[Descriptor], name: str) -> Descriptor:
    """This machine's platform, or else the first: a bundle's files seldom depend on it."""
    images = [
        entry
        for entry in entries
        if (entry.annotations or {}).get("vnd.docker.reference.type") != "attestation-manifest"
        and not (entry.platform and entry.platform.os == "unknown")
    ]
    if not images:
        raise SourceError(f"the index of {name} lists no image; push the image again.")
    ours = Platform(os="linux", architecture=_ARCHITECTURES.get(platform.machine(), platform.machine()))
    return next((image for image in images if image.platform == ours), images[0])
