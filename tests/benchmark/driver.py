"""The real plugin process and API server, on a generated machine of 1,024 CPUs.

No runtime can pin to CPUs that do not exist, so this program makes the kubelet's and containerd's calls.
"""

import asyncio
import itertools
import subprocess
import sys
import time

import grpc

from driver import resource_api
from driver.nri import ttrpc
from driver.parameters import POLICIES
from driver.protos import kubelet_pb2, nri_pb2
from provisioner.sandbox.services import free_ports
from tests.benchmark.measure import cluster, memory_mb, percentile
from tests.support import machines
from tests.support.pods import claim_body

CONTAINERS, CLAIMS, CPUS_EACH, ROUNDS = 250, 50, 16, 10


class Runtime:
    def __init__(self):
        self.plugin = asyncio.get_running_loop().create_future()
        self._streams = itertools.count(1, 2)

    async def accept(self, reader, writer):
        channel = ttrpc.Channel(reader, writer)
        registration = await channel.receive()
        if self.plugin.done():  # The short connection for updates. Refusing it leaves them all to the timed replies.
            channel.close()
            return
        channel.send(ttrpc.Message(registration.connection, registration.stream, ttrpc.RESPONSE, b""))
        self.plugin.set_result(channel)

    async def call(self, method, request):
        channel = await self.plugin
        data = nri_pb2.Request(method=method, payload=request.SerializeToString()).SerializeToString()
        start = time.perf_counter()
        channel.send(ttrpc.Message(ttrpc.PLUGIN_CONNECTION, next(self._streams), ttrpc.REQUEST, data))
        reply = await channel.receive()
        return time.perf_counter() - start, nri_pb2.Response.FromString(reply.data).payload


def allocated_claim(api, index):
    claim = api.apply(claim_body(f"claim-{index}", CPUS_EACH))["metadata"]
    result = {"request": "cpus", "driver": "dra.cpu", "pool": "big", "device": "cpudevmachine"}
    result["consumedCapacity"] = {"dra.cpu/cpu": str(CPUS_EACH)}
    parameters = {"apiVersion": "v1alpha1", "cpuConfig": {"policy": POLICIES[index % 4] if index < 24 else "packed"}}
    config = {"source": "FromClaim", "opaque": {"driver": "dra.cpu", "parameters": parameters}}
    status = {
        "allocation": {"devices": {"results": [result], "config": [config]}},
        "reservedFor": [{"resource": "pods", "name": "pod", "uid": "pod"}],
    }
    api.patch("ResourceClaim", claim["name"], "default", {"status": status}, "status")
    return kubelet_pb2.Claim(namespace="default", name=claim["name"], uid=claim["uid"])


async def measure(api, folder):
    api.sandbox.services.stop("kube-controller-manager")  # It would release claims whose pods do not exist.
    api.apply({"kind": "Node", "metadata": {"name": "big"}})
    claims = [allocated_claim(api, index) for index in range(CLAIMS)]
    runtime = Runtime()
    server = await asyncio.start_unix_server(runtime.accept, folder / "nri.sock")
    flags = {
        "node-name": "big",
        "group-by": "machine",
        "sysfs": machines.write_sysfs(machines.generate(**machines.LARGE), folder / "sys"),
        "kubelet-root": folder,
        "cdi-dir": folder / "cdi",
        "nri-socket": folder / "nri.sock",
        "kubeconfig": api.sandbox.kubeconfig,
        "listen": f"127.0.0.1:{free_ports(1)[0]}",
    }
    argv = [sys.executable, "-m", "driver", "plugin", *(f"--{key}={value}" for key, value in flags.items())]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as plugin:
        try:
            prepares, replies = await drive(api, runtime, folder, claims)
            peak = memory_mb(plugin.pid)
        finally:
            plugin.terminate()
            server.close()
    for name, samples in (("Prepare", prepares), ("NRI reply", replies)):
        figures = ", ".join(f"p{share * 100:.0f} {percentile(samples, share) * 1000:.1f} ms" for share in (0.5, 0.99))
        print(f"{name}: {figures} ({len(samples)} calls)")
    print(f"Peak memory: {peak:.0f} MB")


async def drive(api, runtime, folder, claims):
    pod = nri_pb2.Pod(id="pod", uid="pod")
    shared = [nri_pb2.Container(id=f"{n:064}", pod_sandbox_id="pod", state=3) for n in range(CONTAINERS)]
    await runtime.call("Synchronize", nri_pb2.SynchronizeRequest(pods=[pod], containers=shared))
    while not api.list("ResourceSlice"):
        await asyncio.sleep(0.1)
    prepares, replies = [], []
    async with grpc.aio.insecure_channel(f"unix:{folder}/plugins/dra.cpu/dra.sock") as channel:

        async def kubelet(method, claim):
            call = channel.unary_unary(f"/{resource_api.KUBELET_SERVICES[0]}/{method}")
            return await call(kubelet_pb2.ClaimsRequest(claims=[claim]).SerializeToString())

        await channel.channel_ready()
        for _ in range(ROUNDS):
            for claim in claims:
                start = time.perf_counter()
                answer = await kubelet("NodePrepareResources", claim)
                prepares.append(time.perf_counter() - start)
                entry = kubelet_pb2.PrepareResponse.FromString(answer).claims[claim.uid]
                assert entry.devices, entry.error
                container = nri_pb2.Container(id=claim.uid, env=[f"DRA_CPUSET_{claim.uid}=0"])
                seconds, payload = await runtime.call(
                    "CreateContainer", nri_pb2.ContainerRequest(pod=pod, container=container)
                )
                assert len(nri_pb2.CreateResponse.FromString(payload).update) >= CONTAINERS
                replies.append(seconds)
            for claim in claims:
                await runtime.call("StopContainer", nri_pb2.ContainerRequest(container=nri_pb2.Container(id=claim.uid)))
                await kubelet("NodeUnprepareResources", claim)
    return prepares, replies


def main():
    with cluster(controller=False) as (api, folder):
        asyncio.run(measure(api, folder))
