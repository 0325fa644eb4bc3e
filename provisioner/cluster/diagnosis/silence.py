"""A custom resource that failed and now has a blank status, as when it was made anew, has not recovered."""

from collections.abc import Container
from dataclasses import replace

from provisioner.api.names import Object
from provisioner.cluster import health
from provisioner.cluster.diagnosis.finding import Cause, Finding
from provisioner.cluster.health import State

# An operator that has one of these always sets it. A mere error field is cleared on recovery.
_ALWAYS_SET = ("conditions", "phase", "state")


class LastWords:
    def __init__(self) -> None:
        self._said: dict[str, tuple[int, str]] = {}  # By object: the revision, and the failure.

    def keep_only(self, names: Container[str]) -> None:
        self._said = {name: said for name, said in self._said.items() if name in names}

    def weigh(self, finding: Finding, live: Object, revision: int) -> Finding:
        name, status = str(finding.ref), live.get("status")
        if "deletionTimestamp" in live["metadata"]:
            return finding
        if isinstance(status, dict) and any(value not in (None, "", [], {}) for value in status.values()):
            self._said.pop(name, None)
            if any(map(status.get, _ALWAYS_SET)) and health.judge(finding.ref, live).state is State.UNHEALTHY:
                self._said[name] = revision, finding.summary
            return finding
        said_at, failure = self._said.get(name, (0, ""))
        if not failure or said_at != revision:
            return finding
        cause = Cause(f"{failure}; its status has been blank since, so nothing shows that this is over", fix="")
        return replace(finding, state=State.UNHEALTHY, summary=failure, cause=cause, uid=live["metadata"]["uid"])
