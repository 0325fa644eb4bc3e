"""What a failed revision has left behind. It is kept on that revision's record, so it outlives the controller."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace

from provisioner.api.manifests import Ref
from provisioner.api.names import GROUP, Object
from provisioner.api.text import some_of

ANNOTATION = f"{GROUP}/setback"
CHANGED, CREATED, DELETED, REFUSED, NOT_CHANGED = "Changed", "Created", "Deleted", "Refused", "Not changed"
DONE = (CHANGED, CREATED, DELETED)

_LARGEST = 100_000  # An object's annotations may have 256 KiB in all.
_LARGEST_UNPACKED = 16 << 20


@dataclass(frozen=True)
class Setback:
    attempt: str = ""  # Set if this attempt cannot succeed, for as long as its `obstacles` stay as they are.
    cause: str = ""  # Redacted. Further lines are about further objects.
    obstacles: Mapping[Ref, str] = field(default_factory=dict)  # Each with its `stamp`.
    account: Mapping[str, str] = field(default_factory=dict)  # By object, what became of it since the last success.

    @property
    def done(self) -> dict[str, str]:
        return {name: fate for name, fate in self.account.items() if fate in DONE}

    def message(self, cause: str) -> str:
        """The account goes between the first line of the cause and the others."""
        first, *others = cause.split("\n")
        lines = [f"{CHANGED}: nothing"] if self.account and not self.done else []
        for fate in (*DONE, REFUSED, NOT_CHANGED):
            if names := sorted(name for name, its_fate in self.account.items() if its_fate == fate):
                lines.append(f"{fate}: {some_of(names)}")
        return "\n".join([first, *lines, *others])

    def as_text(self) -> str:
        obstacles = [[*astuple(ref), its_stamp] for ref, its_stamp in self.obstacles.items()]
        fields = {"attempt": self.attempt, "cause": self.cause, "obstacles": obstacles, "account": self.account}
        text = base64.b64encode(zlib.compress(json.dumps(fields).encode())).decode()
        return replace(self, account={}).as_text() if len(text) > _LARGEST and self.account else text

    @classmethod
    def from_text(cls, text: str) -> "Setback | None":
        """None if it is damaged, which costs one more try."""
        try:
            fields = json.loads(zlib.decompressobj().decompress(base64.b64decode(text), _LARGEST_UNPACKED))
            obstacles = {Ref(*map(str, parts)): str(its_stamp) for *parts, its_stamp in fields["obstacles"]}
            return cls(str(fields["attempt"]), str(fields["cause"]), obstacles, dict(fields["account"]))
        except (ValueError, LookupError, TypeError, zlib.error):
            return None


def stamp(live: Object | None) -> str:
    """It changes with whatever could change the server's answer, and not with a rollout or an autoscaler."""
    if live is None:
        return ""
    content = {key: value for key, value in live.items() if key not in ("metadata", "status")}
    if isinstance(spec := content.get("spec"), dict):
        content["spec"] = {key: value for key, value in spec.items() if key != "replicas"}
    # Only a bound claim can grow, and a Namespace's conditions say what holds its deletion.
    telling = {"PersistentVolumeClaim": "phase", "Namespace": "conditions"}.get(live.get("kind", ""), "")
    return digest(live["metadata"].get("uid"), content, (live.get("status") or {}).get(telling))


def digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]
