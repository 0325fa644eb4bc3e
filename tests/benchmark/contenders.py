"""The ways to install one chart many times. Each is a context that gives a `Running`."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from provisioner import binaries
from provisioner.sandbox.services import free_ports
from tests.benchmark.measure import cpu_seconds
from tests.support import released
from tests.support.bundles import Bundle, http
from tests.support.controller import Controller
from tests.support.waiting import eventually

CONCURRENCY = 4
FLUX = os.environ.get("FLUX")
INTERVAL = "24h"  # So that no periodic check falls into another contender's turn.


@dataclass(frozen=True)
class Running:
    deploy: Callable  # Takes the names and the round, and blocks.
    cpu_seconds: Callable  # So far, with its children.
    pid: int | None = None  # Of the process whose memory counts.
    controller: Controller | None = None


def values(round):
    return {"replicaCount": 0, "podAnnotations": {"round": str(round)}}


def apply_until_ready(api, bodies):
    """Apply them one after another, as kubectl does, and return when each is Ready at its new generation."""
    kind, version = bodies[0]["kind"], bodies[0]["apiVersion"]
    listing = api.request("GET", api.path(kind, api_version=version), limit=1).json()
    pending = {each["metadata"]["name"] for each in bodies}
    applying = threading.Thread(target=lambda: [api.apply(each) for each in bodies])
    applying.start()
    for line in api.watch(kind, api_version=version, resourceVersion=listing["metadata"]["resourceVersion"]):
        body = json.loads(line)["object"]
        for each in body.get("status", {}).get("conditions", []):
            if (each["type"], each["status"], each["observedGeneration"]) == (
                "Ready",
                "True",
                body["metadata"]["generation"],
            ):
                pending.discard(body["metadata"]["name"])
        if not pending:
            break
    applying.join()
    assert not pending


@contextmanager
def stock_helm(api, archive, web):
    def deploy(names, round):
        (file := archive.with_name("values.json")).write_text(json.dumps(values(round)))
        user = f"--kubeconfig={api.sandbox.controller_kubeconfig}"  # Whose writes are audited, like the others'.
        with ThreadPoolExecutor(CONCURRENCY) as pool:
            list(
                pool.map(
                    lambda name: api.helm("upgrade", "--install", name, archive, "-n", name, "-f", file, user), names
                )
            )

    yield Running(deploy, lambda: os.times().children_user + os.times().children_system)


@contextmanager
def ours(api, archive, web, **settings):
    source = http(f"{web.url}/{archive.name}")

    def deploy(names, round):
        spec = {"source": source, "values": values(round), "interval": INTERVAL}
        apply_until_ready(api, [Bundle(api, web, name).define(**spec).manifest() for name in names])

    controller = Controller(api.sandbox, archive.parent).ensure(
        flags=(f"--concurrency={CONCURRENCY}", f"--helm={binaries.helm()}"), **settings
    )
    try:
        yield Running(deploy, lambda: cpu_seconds(controller.process.pid), controller.process.pid, controller)
    finally:
        controller.stop()


def last_release(api, archive, web):
    return ours(api, archive, web, program=released.program())


@contextmanager
def flux(api, archive, web, waits=True):
    """At its best: one HelmChart for all, and no client-side rate limit."""
    for path in Path(FLUX).glob("*.yaml"):
        api.kubectl("apply", "--server-side", "-f", path)
    api.kubectl("wait", "crd", "--all", "--for=condition=Established")
    storage = f"127.0.0.1:{free_ports(1)[0]}"
    own = {
        "source-controller": [
            f"--storage-path={archive.parent}",
            f"--storage-addr={storage}",
            f"--storage-adv-addr={storage}",
        ],
        "helm-controller": [f"--concurrent={CONCURRENCY}", "--kube-api-qps=1000", "--kube-api-burst=2000"],
    }
    place, sources = {"name": "app", "namespace": "default"}, "source.toolkit.fluxcd.io/v1"
    no_wait = {} if waits else {action: {"disableWait": True} for action in ("install", "upgrade")}

    def deploy(names, round):
        spec = {"interval": INTERVAL, "chartRef": {"kind": "HelmChart", **place}, "values": values(round), **no_wait}
        head = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease"}
        apply_until_ready(
            api, [{**head, "metadata": {"name": name, "namespace": name}, "spec": spec} for name in names]
        )

    with ExitStack() as stack:
        pids = {}
        for program, flags in own.items():
            argv = [f"{FLUX}/{program}", *flags, "--metrics-addr=0", f"--health-addr=127.0.0.1:{free_ports(1)[0]}"]
            log = stack.enter_context((archive.parent / f"{program}.log").open("w"))
            process = stack.enter_context(
                subprocess.Popen(
                    argv,
                    env={"KUBECONFIG": api.sandbox.controller_kubeconfig, "HOME": archive.parent},
                    stdout=log,
                    stderr=log,
                )
            )
            stack.callback(process.kill)
            pids[program] = process.pid
        api.apply(
            {
                "apiVersion": sources,
                "kind": "HelmRepository",
                "metadata": place,
                "spec": {"url": web.url, "interval": INTERVAL},
            }
        )
        chart = {"chart": "app", "interval": INTERVAL, "sourceRef": {"kind": "HelmRepository", "name": "app"}}
        api.apply({"apiVersion": sources, "kind": "HelmChart", "metadata": place, "spec": chart})
        eventually(lambda: api.get("HelmChart", "app", "default", sources).get("status", {}).get("artifact"))
        yield Running(deploy, lambda: sum(map(cpu_seconds, pids.values())), pids["helm-controller"])


WAYS = {"ours": ours, "helm": stock_helm, "released": last_release}
if FLUX:
    WAYS |= {"flux-no-wait": partial(flux, waits=False), "flux": flux}


def chosen(*default):
    """The names in CONTENDERS, or else those of `default` that can run here."""
    names = os.environ.get("CONTENDERS", "").split() or [name for name in default if name in WAYS]
    if unknown := [name for name in names if name not in WAYS]:
        sys.exit(f"CONTENDERS names {unknown[0]!r}; choose from {', '.join(WAYS)}. Flux also needs FLUX=DIR.")
    return names
