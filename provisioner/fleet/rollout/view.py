"""What the hub knows of one member cluster, and of the BundleDeployments that sets have there."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from provisioner.api import kubeyaml
from provisioner.api.interning import shared
from provisioner.api.names import Object
from provisioner.api.resolved_source import revision_of
from provisioner.api.set_names import HUB, SET, WRITTEN
from provisioner.api.status import LINE_LIMIT, READY, STALLED, read_conditions
from provisioner.api.text import keep_head, one_line, printable

# Why a whole cluster cannot be worked on.
CONNECTING = "Connecting"
UNREACHABLE = "Unreachable"
LOGIN_REFUSED = "LoginRefused"
NO_CONTROLLER = "NoController"
INVALID_ENTRY = "InvalidEntry"
DUPLICATE = "Duplicate"
REPLACED = "Replaced"
MAY_PASS = (UNREACHABLE, LOGIN_REFUSED)  # An API server that is starting refuses logins for a moment.


@dataclass(frozen=True, slots=True)
class Finding:
    reason: str = ""
    message: str = ""
    bundle: str = ""  # Empty if it is about the whole cluster.
    since: float = field(default=0.0, compare=False)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def spec_digest(spec: Object) -> str:
    """`suspend` is the cluster's own."""
    return digest_of({key: value for key, value in spec.items() if key != "suspend"})


def tidy(message: str) -> str:
    """A member's words go into the hub's status, and from there to terminals."""
    return shared(keep_head(one_line(printable(message)), LINE_LIMIT))


@dataclass(frozen=True, slots=True)
class Seen:
    """One BundleDeployment. What its status says of an earlier generation is left out."""

    name: str
    uid: str = ""
    generation: int = 1
    set_name: str = ""
    hub: str = ""
    digest: str = ""  # Of the spec that the hub meant, unless someone has changed it. Empty if it never wrote one.
    depends_on: tuple[str, ...] = ()
    is_suspended: bool = False
    is_deleting: bool = False
    is_ready: bool = False
    is_stalled: bool = False
    reason: str = ""  # Empty while no controller has answered.
    message: str = ""
    turned: str = ""  # When Ready last did, on the member's clock.
    revision: str = ""
    content: str = ""  # The digest of the files that `is_ready` speaks of.
    is_first_release: bool = False  # Its controller is 0.1.0.
    noticed: float = field(default=0.0, compare=False)  # When the hub first saw this generation.

    @classmethod
    def of(cls, body: Object, now: float) -> "Seen":
        metadata, spec, status = body["metadata"], body["spec"], body.get("status") or {}
        annotations, generation = metadata.get("annotations") or {}, metadata["generation"]
        current = {kind: found for kind, found in read_conditions(status).items() if found.generation == generation}
        ready, resolved = current.get(READY), status.get("resolvedSource") or {}
        written_as, meant, stored, *_ = f"{annotations.get(WRITTEN, '')}::".split(":")
        # Someone's copy under another name has the marks too, and must not pass for a bundle that the set has dropped.
        hub = annotations.get(HUB, "") if written_as in (metadata["name"], "") else ""
        digest = spec_digest(spec)
        turned = (row.get("lastTransitionTime", "") for row in status.get("conditions", []) if row["type"] == READY)
        content = kubeyaml.at(status, "attempted", "sourceDigest") or resolved.get("digest", "")
        return cls(
            shared(metadata["name"]),
            metadata["uid"],
            generation,
            shared((metadata.get("labels") or {}).get(SET, "")),
            shared(hub),
            (meant if stored == digest else digest) if hub else "",
            tuple(shared(entry["name"]) for entry in spec.get("dependsOn") or ()),
            bool(spec.get("suspend")),
            "deletionTimestamp" in metadata,
            bool(ready and ready.status),
            STALLED in current,
            shared(ready.reason[:64]) if ready else "",
            tidy(ready.message) if ready else "",
            next(turned, ""),
            shared(revision_of(resolved)[:255]) if content == resolved.get("digest") else "",
            shared(str(content)[:80]),
            bool(ready and ready.status and "attempted" not in status),
            now,
        )

    def belongs_to(self, hub: str, set_name: str) -> bool:
        """A person hands a bundle to a set by giving it the label alone."""
        return self.set_name == set_name and self.hub in (hub, "")


@dataclass(frozen=True, slots=True)
class View:
    """An entry of the inventory. `bundles` counts only while there is no `problem`."""

    name: str
    id: str = ""  # The UID of its kube-system, once it has been reached.
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    problem: Finding | None = None
    bundles: Mapping[str, Seen] = field(default_factory=dict)
    heard: float = 0.0  # It was alive at least until then.
    address: str = ""  # Its host, which its own messages quote.
