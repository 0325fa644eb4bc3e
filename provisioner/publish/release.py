"""`make release`: the image and the charts of one version, in one registry."""

import re
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from provisioner import assets, binaries
from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.formats.stamp import Stamp
from provisioner.publish import config, engine, image, programs
from provisioner.sources.registry import reference

CHARTS = ("dra-driver-cpu", "bundle-provisioner")

_CRANE_VERSION = "0.21.6"
_VERSION = re.compile(r"(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-[a-z]+[.a-z0-9]*)?")
_ABSENT = re.compile(r"\b(MANIFEST_UNKNOWN|NAME_UNKNOWN|NOT_FOUND)\b|status code 404")


@dataclass(frozen=True)
class Destination:
    prefix: str  # A host, and perhaps a path.
    version: str

    @classmethod
    def parse(cls, registry: str, version: str) -> "Destination":
        example = "write a host and a path, such as REGISTRY=registry.example/platform"
        if not _VERSION.fullmatch(version):
            raise ProvisionerError(f"pyproject.toml: {version} is no version for a chart; write 1.2.0 or 1.2.0rc1.")
        prefix = registry.strip().removeprefix("oci://").removeprefix("https://").rstrip("/")
        host, slash, path = prefix.partition("/")
        if not (re.search(r"[.:]", host) or host == "localhost") or "://" in prefix or "@" in prefix or ":" in path:
            raise ProvisionerError(
                f"REGISTRY must begin with the registry's host, and have no login or tag; {example}."
            )
        try:
            reference.parse(f"{prefix}/image")
        except SourceError as error:
            raise ProvisionerError(f"REGISTRY: {str(error).removesuffix('.')}; {example}.") from None
        return cls(host.lower() + slash + path, version)

    @property
    def image(self) -> str:
        return f"{self.prefix}/bundle-provisioner:{self.version}"

    @property
    def charts(self) -> str:
        return f"{self.prefix}/charts"

    @property
    def parts(self) -> list[str]:
        return [self.image, *(f"{self.charts}/{name}:{self.version}" for name in CHARTS)]


@dataclass(frozen=True)
class Released:
    image: str  # With its digest.
    helm_flags: list[str]  # What Helm needs to reach the registry.


def release(checkout: Path, destination: Destination, base: str, say: Callable[[str], None]) -> Released:
    crane = binaries.install(f"crane-{_CRANE_VERSION}", [f"crane={_CRANE_VERSION}"]) / "bin" / "crane"
    _refuse_stale_crds()
    _refuse_to_overwrite(crane, destination)
    builder = engine.find()
    built = image.build(builder, checkout, base, say)
    helm_flags = ["--plain-http"] if _is_plain_loopback(destination) else []
    with TemporaryDirectory() as folder:
        work = Path(folder)
        say(f"Pushing {destination.image}")
        builder.export(built, work / "image")
        _refuse_to_overwrite(crane, destination)  # The build took a while.
        pushed = programs.output([crane, "push", work / "image", destination.image], f"Cannot push {destination.image}")
        stamp = Stamp(destination.version, f"{destination.image}@{pushed.strip().rpartition('@')[2]}")
        for name in CHARTS:
            say(f"Pushing {destination.charts}/{name}:{destination.version}")
            failure = f"The image is pushed, so the next try needs a new version, but the chart {name} is not"
            chart = stamp.copy(assets.BUNDLES / name, work / name)
            programs.output([binaries.helm(), "package", chart, f"--destination={work}"], failure)
            package = work / f"{name}-{destination.version}.tgz"
            programs.output([binaries.helm(), "push", *helm_flags, package, f"oci://{destination.charts}"], failure)
    return Released(stamp.image, helm_flags)


def _refuse_stale_crds() -> None:
    """Or the chart would install another CRD than the image's controller expects."""
    for path, content in config.crds().items():
        if not path.exists() or path.read_bytes() != content:
            raise ProvisionerError(f"{path.relative_to(assets.CONFIG.parent)} is out of date; run `make config`.")


def _refuse_to_overwrite(crane: Path, destination: Destination) -> None:
    if taken := [part for part in destination.parts if _exists(crane, part)]:
        raise ProvisionerError(
            f"The version {destination.version} is released already, as {', '.join(taken)}. "
            "A release is never overwritten; raise the version in pyproject.toml."
        )


def _exists(crane: Path, name: str) -> bool:
    """Only the registry's word that it is unknown counts as absence."""
    try:
        programs.output([crane, "manifest", name], f"Cannot see whether {name} exists, so nothing was pushed")
    except ProvisionerError as error:
        if _ABSENT.search(str(error)):
            return False
        raise
    return True


def _is_plain_loopback(destination: Destination) -> bool:
    """crane finds this out by itself, and Helm must be told."""
    place = reference.parse(destination.image)
    if not place.is_loopback:
        return False
    address, tls = urlsplit(f"//{place.host}"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    try:
        with socket.create_connection((address.hostname, address.port or 443), 10) as plain, tls.wrap_socket(plain):
            return False
    except OSError:
        return True
