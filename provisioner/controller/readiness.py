"""Why this controller cannot do its work at the moment. /readyz prints it."""

import asyncio
import time
from collections.abc import Callable

from provisioner import tasks
from provisioner.api import redaction
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION
from provisioner.api.text import keep_head, one_line
from provisioner.cluster import watch
from provisioner.cluster.client import METADATA_LIST, ApiError, Cluster

ANSWER_WITHIN = 3.0  # The kubelet waits for 5 s.
_ASK_EVERY = 1.0
_GIVE_UP_AFTER = 10.0


async def access_problem(cluster: Cluster) -> str | None:
    """Why we cannot list BundleDeployments. That tries the login, the way to the server, our rights and the CRD."""
    try:
        watch.version_of(await cluster.read_now(COLLECTION, {"limit": "1"}, METADATA_LIST, _GIVE_UP_AFTER))
    except ProvisionerError as error:
        code = error.code if isinstance(error, ApiError) else 0
        if code == 404:
            return "The CRD is missing; run `provisioner manifests --crds-only | kubectl apply -f -`"
        return f"The API server refuses our login: {error}" if code == 401 else str(error)
    return None


class Readiness:
    def __init__(self, cluster: Cluster) -> None:
        self.of_parts: Callable[[], list[str]] = list
        self._cluster = cluster
        self._asking: asyncio.Task[str | None] | None = None
        self._asked_at = 0.0

    async def problems(self) -> list[str]:
        """The server is asked each time, since an open watch outlives a login, and may be dead without a sign."""
        if self._asking is None or (self._asking.done() and time.monotonic() > self._asked_at + _ASK_EVERY):
            self._asking, self._asked_at = asyncio.create_task(access_problem(self._cluster)), time.monotonic()
        asking = self._asking
        await asyncio.wait([asking], timeout=ANSWER_WITHIN)
        access = asking.result() if asking.done() else f"The API server has not answered for {ANSWER_WITHIN:g}s"
        problems = [access] if access else dict.fromkeys(self.of_parts())
        return [keep_head(one_line(redaction.everywhere(problem)), 1000) for problem in problems]

    async def close(self) -> None:
        if self._asking:
            await tasks.end(self._asking)
