"""The end of a container's log, fit to be shown to whoever may read the BundleDeployment."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.text import keep_head, one_line, printable
from provisioner.cluster import objects
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.diagnosis.finding import LogSource

LONGEST_LINE = 400
_MOST_BYTES = 256 << 10
_MOST_SECRETS = 100  # One that has been forgotten is read again before a log is quoted.
_TIMEOUT = 3.0  # A node that is down must not delay the diagnosis.
_ALARMING = re.compile(r"error|fatal|panic|exception|fail", re.IGNORECASE)


class Excerpts:
    def __init__(self, cluster: Cluster, redactor: Redactor) -> None:
        self._cluster = cluster
        self._redactor = redactor
        self._memory = redactor.memory
        self._readable: dict[tuple[str, str], bool] = {}

    async def learn_secrets(self, pod: Object) -> bool:
        """A pod may print any Secret that it is given. If one cannot be read, its log cannot be made safe."""
        return await self._learn(pod["metadata"]["namespace"], secret_names(pod["spec"]))

    def may_quote(self, pod_created: float) -> bool:
        """A pod keeps the secrets that it was started with, and the redactor may have forgotten those."""
        return pod_created >= self._memory.complete_since

    async def _learn(self, namespace: str, names: Iterable[str]) -> bool:
        keys = [(namespace, name) for name in names]
        for key in keys:
            if key not in self._readable:
                try:
                    data = await objects.read_data(self._cluster, "Secret", *key) or {}
                    with self._memory.replacing(("Secret", key)):
                        self._redactor.learn(value.decode(errors="replace") for value in data.values())
                    self._memory.keep_latest("Secret", _MOST_SECRETS)
                    self._readable[key] = True
                except ApiError as error:
                    if error.transient:
                        raise
                    self._readable[key] = False
        return all(self._readable[key] for key in keys)

    async def tail(self, source: LogSource, count: int) -> list[str] | None:
        """None if the log cannot be had just now."""
        if not self.may_quote(source.pod_created):
            return None
        if not await self._learn(source.namespace, source.secrets):  # They may have changed since the diagnosis.
            return None
        path = f"/api/v1/namespaces/{source.namespace}/pods/{source.pod}/log"
        query = {"container": source.container, "previous": str(source.previous).lower()}
        query |= {"tailLines": str(count), "limitBytes": str(_MOST_BYTES)}
        text = None
        with suppress(ApiError):
            async with self._cluster.open("GET", path, query, {}, timeout=_TIMEOUT) as response:
                data = await response.read()
            if len(data) >= _MOST_BYTES:  # The cut may have split a secret.
                data = data.rpartition(b"\n")[0]
            if not data.startswith((b"unable to retrieve container logs", b"failed to try resolving symlinks")):
                text = data.decode(errors="replace")
        if text is None and not source.fallback:
            return None
        # Twice, because colour codes may stand inside a secret, and a secret may hold control characters.
        lines = self._redactor(printable(self._redactor(text or source.fallback))).splitlines()
        return [keep_head(line.rstrip(), LONGEST_LINE) for line in lines if line.strip()][-count:]


def gist(lines: list[str]) -> str:
    """The one line that most likely says why."""
    line = next((line for line in reversed(lines) if _ALARMING.search(line)), lines[-1])
    if line.startswith("{") and (match := re.search(r'"(?:event|message|msg)": ?("(?:[^"\\]|\\.)*")', line)):
        with suppress(ValueError):
            error = re.search(r'"(?:error|err)": ?("(?:[^"\\]|\\.)*")', line)
            line = printable(": ".join(json.loads(found[1]) for found in (match, error) if found))
    return one_line(line)


def secret_names(value: object) -> set[str]:
    if isinstance(value, list):
        return {name for item in value for name in secret_names(item)}
    if not isinstance(value, dict):
        return set()
    references = [value[key] for key in ("secret", "secretRef", "secretKeyRef") if isinstance(value.get(key), dict)]
    own = {name for reference in references if (name := reference.get("name") or reference.get("secretName"))}
    return own | secret_names(list(value.values()))
