"""The logs of the controller's pods. There may be several, and the leader may change or restart."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from urllib.parse import quote

from provisioner.api.names import Object
from provisioner.cli.bundle.lines import split_lines
from provisioner.cluster.client import PATIENCE, ApiError, Cluster
from provisioner.cluster.controller_pod import SELECTOR as SELECTOR

RELIST_SECONDS = 2.0
SILENCE_SECONDS = 30.0  # A quiet log and a dead connection look alike, so either is opened anew.


class PodLogs:
    """Each line starts with the kubelet's timestamp, whose fixed width makes it sort as text."""

    def __init__(self, cluster: Cluster, namespace: str, warn: Callable[[str], None]) -> None:
        self._cluster = cluster
        self._path = f"/api/v1/namespaces/{quote(namespace, safe='')}/pods"
        self._warn = warn
        self._warned: set[str] = set()
        self._read_until: dict[str, bytes] = {}

    async def check(self) -> bool:
        """Whether there is a pod. Raises if no pod's log can be read."""
        refusal = None
        for pod in await self._pods():
            try:
                async for _ in self._lines(pod, tailLines="0"):
                    pass
                return True
            except ApiError as error:
                refusal = error
        if refusal:
            raise refusal
        return False

    async def read(self) -> AsyncIterator[bytes]:
        lines: list[bytes] = []
        for pod in await self._pods():
            try:
                lines += [line async for line in self._new_lines(pod)]
            except ApiError as error:
                self._complain(pod["metadata"]["name"], error)
        for line in sorted(lines, key=_time):
            yield line

    async def follow(self) -> AsyncIterator[bytes]:
        async for line in self.read():
            yield line
        arrived: asyncio.Queue[bytes] = asyncio.Queue(1000)
        readers: dict[str, asyncio.Task[None]] = {}

        async def relay(pod: Object) -> None:
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(SILENCE_SECONDS) as silence:
                        async for line in self._new_lines(pod, follow="true"):
                            silence.reschedule(None)  # The time that our reader takes is not the server's.
                            await arrived.put(line)
                            silence.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)
            except ApiError as error:
                self._complain(pod["metadata"]["name"], error)

        try:
            while True:
                readers = {uid: task for uid, task in readers.items() if not task.done()}
                try:
                    for pod in await self._pods():
                        if pod["metadata"]["uid"] not in readers:
                            readers[pod["metadata"]["uid"]] = asyncio.create_task(relay(pod))
                except ApiError as error:
                    self._complain("the controller's pods", error)
                deadline = asyncio.get_running_loop().time() + RELIST_SECONDS
                while True:
                    try:
                        async with asyncio.timeout_at(deadline):
                            line = await arrived.get()
                    except TimeoutError:
                        break
                    yield line
        finally:
            for task in readers.values():
                task.cancel()

    async def _pods(self) -> list[Object]:
        pods = await self._cluster.items(self._path, labelSelector=SELECTOR)
        return [pod for pod in pods if pod["status"].get("phase") != "Pending"]

    async def _new_lines(self, pod: Object, **query: str) -> AsyncIterator[bytes]:
        uid = pod["metadata"]["uid"]
        if seen := self._read_until.get(uid, b""):
            query["sinceTime"] = seen.decode()  # The server rounds it down to the second, and repeats some lines.
        async for line in self._lines(pod, **query):
            if line[:1].isdigit() and (moment := _time(line)) > seen:
                self._read_until[uid] = moment
                yield line

    async def _lines(self, pod: Object, **query: str) -> AsyncIterator[bytes]:
        default = pod["metadata"].get("annotations", {}).get("kubectl.kubernetes.io/default-container")
        query |= {"container": default or pod["spec"]["containers"][0]["name"], "timestamps": "true"}
        path = f"{self._path}/{pod['metadata']['name']}/log"
        timeout = 0 if "follow" in query else 120
        async with self._cluster.open("GET", path, query, {}, timeout=timeout, patience=PATIENCE) as response:
            async for line in split_lines(response.content.iter_any()):
                yield line

    def _complain(self, what: str, error: ApiError) -> None:
        if (message := f"Cannot read the log of {what}: {error}") not in self._warned:
            self._warned.add(message)
            self._warn(message)


def _time(line: bytes) -> bytes:
    return line.partition(b" ")[0]
