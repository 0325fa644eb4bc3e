"""A Helm release, as its records in the cluster describe it."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from provisioner.api.manifests import Ref
from provisioner.api.names import GROUP, OWNER_NAME
from provisioner.api.packed_manifest import ManifestIndex

# The labels that we add to a release record. FORMAT versions their meaning, and how DIGEST is computed.
FORMAT = f"{GROUP}/format"
FORMAT_VERSION = "1"
DIGEST = f"{GROUP}/digest"
REVISION = f"{GROUP}/revision"
HELM_VERSION = f"{GROUP}/helm-version"
SHARD = f"{GROUP}/shard"  # The name of the Lease under which it was made.
IDLE_PATCHES = f"{GROUP}/idle-patches"  # In hexadecimal, a bit for each entry of spec.patches that matched nothing.
SECRET_VALUES = f"{GROUP}/secret-values"  # "true" if some of its values came from a Secret.
RESTORES = f"{GROUP}/restores"  # "5.2" if revision 5 is our rollback to 2. Later revisions inherit it.

ONCE_DEPLOYED = ("deployed", "superseded")


def own_labels(name: str, number: int, helm_version: str, shard: str) -> dict[str, str]:
    """The labels that mark a revision as made by us."""
    return {OWNER_NAME: name, FORMAT: FORMAT_VERSION, REVISION: str(number), HELM_VERSION: helm_version, SHARD: shard}


@dataclass(frozen=True)
class Revision:
    """A release record's metadata, which is 20 times smaller than its content."""

    number: int
    status: str
    labels: Mapping[str, str]
    modified: float
    resource_version: str
    uid: str = ""

    @property
    def made_by_us(self) -> bool:
        """A person's upgrade or rollback inherits our labels, but under another number."""
        return self.labels.get(REVISION) == str(self.number)

    @property
    def origin(self) -> int:
        """The revision that first had this content: its own number, unless it is our rollback."""
        number, _, restored = self.labels.get(RESTORES, "").partition(".")
        return int(restored) if number == str(self.number) and restored.isdecimal() else self.number

    @property
    def has_anothers_values(self) -> bool:
        """It was made before an adoption, or it is our rollback to such a revision."""
        return OWNER_NAME not in self.labels or (self.made_by_us and not self.labels.get(DIGEST))

    @property
    def locked(self) -> bool:
        return self.status.startswith("pending") or self.status == "uninstalling"


@dataclass(frozen=True)
class Release:
    name: str
    revisions: tuple[Revision, ...]  # Oldest first, and never empty.
    bundle: str = ""  # The one that looks at it. The default is that of the release's name.

    @property
    def latest(self) -> Revision:
        return self.revisions[-1]

    @property
    def deployed(self) -> Revision | None:
        return next((revision for revision in reversed(self.revisions) if revision.status == "deployed"), None)

    @property
    def current(self) -> list[Revision]:
        """Those whose objects may be in use: the deployed revision, and a later one that failed."""
        deployed = self.deployed
        return [deployed, self.latest] if deployed and deployed != self.latest else [self.latest]

    @property
    def is_ours(self) -> bool:
        return self.latest.labels.get(OWNER_NAME) == (self.bundle or self.name)

    @property
    def other_bundle(self) -> str:
        """The one that it belongs to instead, if any."""
        return "" if self.is_ours else self.latest.labels.get(OWNER_NAME, "")

    @property
    def is_settled(self) -> bool:
        """Whether it is ours, and its latest record describes what should be in the cluster."""
        return self.is_ours and self.latest.status == "deployed"

    @property
    def ever_deployed(self) -> bool:
        for revision in reversed(self.revisions):
            if revision.status in (*ONCE_DEPLOYED, "uninstalled"):
                return revision.status != "uninstalled"
        return False

    def matches(self, digest: str) -> bool:
        latest = self.latest
        return latest.status == "deployed" and latest.made_by_us and latest.labels.get(DIGEST) == digest


@dataclass(frozen=True)
class Versions:
    chart: str = ""
    chart_version: str = ""
    app_version: str = ""
    helm_version: str = ""
    revision: int = 0

    def __str__(self) -> str:
        app = f" (app {self.app_version})" if self.app_version else ""
        parts = [
            self.chart and f"chart {self.chart} {self.chart_version}{app}",
            f"revision {self.revision}" if self.revision else "",
            self.helm_version and f"Helm {self.helm_version}",
        ]
        return ", ".join(filter(None, parts))

    def fields(self) -> dict[str, str | int]:
        fields: dict[str, str | int] = {
            "chart": self.chart,
            "chartVersion": self.chart_version,
            "appVersion": self.app_version,
            "revision": self.revision,
            "helmVersion": self.helm_version,
        }
        return {key: value for key, value in fields.items() if value}


@dataclass(frozen=True)
class Hook:
    ref: Ref
    events: frozenset[str]
    phase: str  # Of its last run: Running, Succeeded, Failed, or empty.


@dataclass(frozen=True)
class Record:
    """What we use of one revision's content."""

    versions: Versions
    deployed_at: float
    notes: str
    objects: tuple[Ref, ...]
    secrets: frozenset[str]
    guarded_values: frozenset[str]  # All its values, if any of them came from a Secret.
    hooks: tuple[Hook, ...]
    packed_manifest: bytes  # One record is held for every bundle.
    server_side: bool = False  # Whether Helm applied it on the server.
    is_upgrade: bool = False  # Or a rollback: the release had been installed before it.
    index: ManifestIndex | None = None  # Where each of `objects` is in the packed manifest.

    @property
    def manifest(self) -> str:
        return zlib.decompress(self.packed_manifest).decode()
