"""`cpu-driver plugin`: puts the node's parts together, and runs them until SIGTERM."""

import asyncio
import gc
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import prometheus_client
import structlog
from aiohttp import web

from driver import cpuset, devices, metrics, serving, topology
from driver.base import DRIVER, DriverError
from driver.cdi import CdiFolder
from driver.claims import Claims
from driver.kube import Kube
from driver.kubelet import KubeletPlugin
from driver.nri.plugin import NriPlugin
from driver.publisher import Publisher, Settings
from driver.readiness import Readiness
from driver.store import Store

log = structlog.get_logger()

NRI_PATIENCE = 10.0  # The kubelet may take a minute to retry a failed Prepare, so a restart is worth waiting for.


@dataclass(frozen=True)
class Options:
    node_name: str
    cpu_device_mode: str
    group_by: str
    reserved_cpus: str
    kubelet_root: Path
    cdi_dir: Path
    nri_socket: Path
    sysfs: Path
    kubeconfig: str | None
    listen: tuple[str, int]


async def run(options: Options) -> None:
    stop = serving.stop_on_signals()
    connecting, stopping = asyncio.create_task(Kube.connect(options.kubeconfig)), asyncio.create_task(stop.wait())
    await asyncio.wait([connecting, stopping], return_when=asyncio.FIRST_COMPLETED)
    if connecting.cancel():  # An exec plugin may wait for minutes.
        return
    kube = connecting.result()
    try:
        plugin = _Plugin(options, kube, stop)
        async with serving.http(plugin.app(), options.listen):
            work = asyncio.create_task(plugin.work())
            await asyncio.wait([work, stopping], return_when=asyncio.FIRST_COMPLETED)
            work.cancel()
            with suppress(asyncio.CancelledError):
                await work
    finally:
        await kube.close()
    log.info("Stopped; prepared claims keep their CPUs")


class _Plugin:
    def __init__(self, options: Options, kube: Kube, stop: asyncio.Event) -> None:
        node, root = options.node_name, options.kubelet_root
        machine = topology.read(options.sysfs)
        settings = Settings(
            options.cpu_device_mode, options.group_by, devices.parse_reserved(options.reserved_cpus, machine)
        )
        self._stop = stop
        self._cpu_manager_state = root / "cpu_manager_state"
        self._readiness = Readiness("state", "nri", "kubelet", "slices")
        self._claims = Claims(
            node, machine, settings.reserved, kube, Store(root / "plugins" / DRIVER), CdiFolder(options.cdi_dir)
        )
        self._nri = NriPlugin(options.nri_socket, self._claims, self._readiness)
        self._publisher = Publisher(node, settings, kube, self._claims, self._readiness)
        self._kubelet = KubeletPlugin(root, node, self._claims, self._require_pinning, self._registered)
        self._serving = False

    async def work(self) -> None:
        await self._open()
        gc.freeze()  # A full collection over the imported modules would delay an NRI reply by tens of milliseconds.
        parts = self._nri.run(), self._nri.push_changes(), self._offer(), self._audit()
        tasks = list(map(asyncio.create_task, parts))
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _open(self) -> None:
        """Until the books are known and no one else pins, touch no container."""
        while True:
            try:
                self._require_no_cpu_manager()
                await self._claims.open()
            except (DriverError, OSError) as error:
                self._readiness.failed("state", str(error))
                self._restart_if_stale()
                await asyncio.sleep(1)
            else:
                self._readiness.ok("state")
                return

    async def _offer(self) -> None:
        async with self._kubelet.serving():
            self._serving = True
            await self._nri.connected.wait()  # A node that cannot pin must not attract pods.
            await self._publisher.run()

    async def _audit(self) -> None:
        await self._nri.connected.wait()  # Before that, no claim would seem to have a container.
        await self._claims.keep_auditing()

    def _require_no_cpu_manager(self) -> None:
        with suppress(FileNotFoundError, ValueError, KeyError):
            if (policy := json.loads(self._cpu_manager_state.read_bytes())["policyName"]) != "none":
                raise DriverError(
                    f"the kubelet's cpuManagerPolicy is {policy}, and both would pin containers; "
                    f"set it to none, delete {self._cpu_manager_state} and restart the kubelet"
                )

    def _restart_if_stale(self) -> None:
        """The pod mounts this one file, not the folder with every pod's secrets. Only a restart shows its successor."""
        with suppress(FileNotFoundError):
            if self._cpu_manager_state.stat().st_nlink == 0:
                log.warning("The kubelet replaced its CPU manager's state; restarting to read it")
                self._stop.set()

    def _registered(self, error: str | None) -> None:
        if error is None:
            log.info("Registered with the kubelet")
            self._readiness.ok("kubelet")
        else:
            self._readiness.failed("kubelet", f"the kubelet refused the plugin: {error}")
        self._restart_if_stale()  # The policy changes only when the kubelet restarts.

    async def _require_pinning(self) -> None:
        if not self._nri.connected.is_set():
            try:
                async with asyncio.timeout(NRI_PATIENCE):
                    await self._nri.connected.wait()
            except TimeoutError:
                raise DriverError(self._readiness.problems.get("nri", "NRI is not connected")) from None

    def app(self) -> web.Application:
        async def healthz(_: web.Request) -> web.Response:
            lost = [
                f"{socket} was deleted\n" for socket in self._kubelet.sockets if self._serving and not socket.exists()
            ]
            return web.Response(status=503 if lost else 200, text="".join(lost) or "ok\n")

        async def readyz(_: web.Request) -> web.Response:
            problems = [f"{part}: {cause}\n" for part, cause in self._readiness.problems.items()]
            return web.Response(status=503 if problems else 200, text="".join(problems) or "ok\n")

        async def scrape(_: web.Request) -> web.Response:
            claims = self._claims
            metrics.READY.set(not self._readiness.problems)
            metrics.PREPARED.set(len(claims.state.claims))
            metrics.CPUS.labels("exclusive").set(len(claims.state.held))
            metrics.CPUS.labels("shared").set(len(claims.shared))
            metrics.CPUS.labels("reserved").set(len(claims.topology.online - claims.state.held - claims.shared))
            metrics.ALLOCATED_CPUS.set(len(claims.state.held))
            metrics.AVAILABLE_CPUS.set(len(claims.topology.online - claims.reserved - claims.state.held))
            metrics.RESERVED_CPUS.set(len(claims.reserved))
            metrics.ACTIVE_CLAIMS.set(len(claims.state.claims))
            headers = {"Content-Type": prometheus_client.CONTENT_TYPE_LATEST}
            return web.Response(body=prometheus_client.generate_latest(), headers=headers)

        async def held(_: web.Request) -> web.Response:
            return web.json_response({uid: cpuset.show(claim.cpus) for uid, claim in self._claims.state.claims.items()})

        app = web.Application()
        app.router.add_get("/claims", held)
        app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
        return app
