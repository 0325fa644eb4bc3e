"""Many member clusters in one process: as much of an API server, and of our controller, as the hub can see.

Each has its own port, CA, token and kube-system UID. `Simulator` starts the process and gives it orders.
"""

import asyncio
import asyncio.sslproto
import base64
import json
import random
import resource
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from provisioner.api.names import COLLECTION
from provisioner.api.set_names import IDENTITY
from provisioner.api.text import timestamp
from tests.support.certificates import Certificate

STEP_SECONDS = 0.05  # Between two statuses of the simulated controller.
_HELM_LOG = "".join(f'level=DEBUG msg="Patched resource" kind=Deployment name=part-{n}\n' for n in range(80))
_NOTES = "Get the application's address by running these commands:\n" * 20


class Simulator:
    def __init__(self, count):
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([sys.executable, "-m", __name__, str(count)], stdin=pipe, stdout=pipe)
        self.kubeconfigs = json.loads(self._process.stdout.readline())

    def order(self, action=None, numbers=()):
        """Call that method of those members. Return the requests since the last order, as `reads` and `writes`."""
        self._process.stdin.write(json.dumps([action, list(numbers)]).encode() + b"\n")
        self._process.stdin.flush()
        return Counter(json.loads(self._process.stdout.readline()))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()


class Member:
    def __init__(self, folder, requests):
        self._requests, self._uid, self._token = requests, str(uuid.uuid4()), secrets.token_urlsafe(700)
        self._ca = Certificate(self._uid)
        self._tls = self._ca.issue("kube-apiserver", "127.0.0.1").serving(folder)
        self._port = socket.socket()  # It never listens, and keeps the port ours while the member is away.
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port.bind(("127.0.0.1", 0))
        self._http = web.Server(self._answer, handler_cancellation=True, access_log=None)
        self._listener, self._awake = None, asyncio.Event()
        self._bundles, self._watches, self._version = {}, set(), 1
        self._recent = []  # The last events, with their versions.

    def kubeconfig(self):
        cluster = {
            "server": f"https://127.0.0.1:{self._port.getsockname()[1]}",
            "certificate-authority-data": base64.b64encode(self._ca.pem).decode(),
        }
        return {
            "clusters": [{"name": "member", "cluster": cluster}],
            "users": [{"name": "hub", "user": {"token": self._token}}],
            "contexts": [{"name": "member", "context": {"cluster": "member", "user": "hub"}}],
            "current-context": "member",
        }

    async def serve(self):
        self._awake.set()
        self._listener = self._listener or await asyncio.get_running_loop().create_server(
            self._http, *self._port.getsockname(), ssl=self._tls, reuse_address=True
        )

    async def vanish(self):
        self._listener.close()
        self._listener = None
        for connection in self._http.connections:
            if connection.transport:
                connection.transport.abort()

    async def hang(self):
        """Connections stay open, and nothing is answered."""
        self._awake.clear()

    async def fail(self):
        pod = "-".join("".join(random.choices("bcdfghjklmnpqrstvwxz2456789", k=length)) for length in (10, 5))
        words = f"Deployment app/web: pod web-{pod}: container web keeps crashing with exit code 1: no such table"
        self._report(self._bundles[max(self._bundles)], "CrashLoopBackOff", words, "Stalled")

    async def recover(self):
        self._report(self._bundles[max(self._bundles)], "Ready", "Installed and healthy")

    async def _answer(self, request):
        is_write = request.method != "GET" and "dryRun" not in request.query
        self._requests["writes" if is_write else "reads"] += 1
        body = await request.json() if request.can_read_body else None
        await self._awake.wait()
        if request.headers.get("Authorization") != f"Bearer {self._token}":
            return _refusal(401, "Unauthorized")
        if request.path == IDENTITY:
            return web.json_response({"metadata": {"name": "kube-system", "uid": self._uid}})
        if "watch" in request.query:
            return await self._watch(request)
        if request.method == "POST":
            return self._create(body, is_write)
        if request.path == COLLECTION:
            items = list(self._bundles.values())
            return web.json_response({"metadata": {"resourceVersion": str(self._version)}, "items": items})
        if not (live := self._bundles.get(request.path.removeprefix(f"{COLLECTION}/"))):
            return _refusal(404, "not found")
        if request.method == "PATCH":
            return self._patch(live, body, is_write)
        if request.method == "DELETE":
            return self._delete(live, body["preconditions"])
        return web.json_response(live)

    async def _watch(self, request):
        since, queue = int(request.query["resourceVersion"]), asyncio.Queue()
        if self._recent and since < self._recent[0][0] - 1:
            return _refusal(410, "too old resource version")
        for line in (line for version, line in self._recent if version > since):
            queue.put_nowait(line)
        self._watches.add(queue)
        response = web.StreamResponse()
        try:
            with suppress(TimeoutError, ConnectionError):
                await response.prepare(request)
                async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                    while line := await queue.get():
                        await self._awake.wait()
                        await response.write(line)
            await self._awake.wait()
        finally:
            self._watches.discard(queue)
        return response

    def _create(self, body, is_write):
        if body["metadata"]["name"] in self._bundles:
            return _refusal(409, "already exists")
        body["metadata"] |= {"uid": str(uuid.uuid4()), "generation": 1}
        return self._accept(body, is_write)

    def _patch(self, live, operations, is_write):
        body = live | json.loads(json.dumps({"metadata": live["metadata"]}))
        for operation in operations:
            *parents, key = (part.replace("~1", "/") for part in operation["path"].split("/")[1:])
            table = body
            for parent in parents:
                table = table[parent]
            if operation["op"] == "test" and table.get(key) != operation["value"]:
                return _refusal(422, "the server rejected our request due to an error in our request")
            table[key] = operation["value"]
        body["metadata"]["generation"] += body["spec"] != live["spec"]
        return self._accept(body, is_write)

    def _accept(self, body, is_write):
        if not is_write:
            return web.json_response(body)
        self._store(body, "MODIFIED" if "status" in body else "ADDED")
        steps = [(reason, f"{reason} the chart", "Reconciling") for reason in ("Unpacking", "Upgrading", "Progressing")]
        for number, step in enumerate([*steps, ("Ready", "Installed and healthy")], 1):
            asyncio.get_running_loop().call_later(number * STEP_SECONDS, self._report, body, *step)
        return web.json_response({"metadata": body["metadata"]})

    def _delete(self, live, preconditions):
        if any(live["metadata"][key] != value for key, value in preconditions.items()):
            return _refusal(409, "Precondition failed")
        generation = live["metadata"]["generation"] + 1
        live["metadata"] |= {"deletionTimestamp": timestamp(time.time()), "generation": generation}
        self._report(live, "Uninstalling", "Uninstalling the release", "Reconciling")
        asyncio.get_running_loop().call_later(2 * STEP_SECONDS, self._store, live, "DELETED")
        return web.json_response(live)

    def _report(self, body, reason, message, beside=None):
        if self._bundles.get(body["metadata"]["name"]) is not body:
            return
        generation, now = body["metadata"]["generation"], timestamp(time.time())
        rows = [("Ready", not beside, message), ("HelmLog", True, _HELM_LOG), ("ReleaseNotes", True, _NOTES)]
        rows += [(kind, True, message) for kind in ("Unpacked", "HasValidBundle", "Installed", beside or "Healthy")]
        same = {"reason": reason, "observedGeneration": generation, "lastTransitionTime": now}
        digest = body["spec"]["source"].get("digest", "")
        body["status"] = {
            "observedGeneration": generation,
            "conditions": [{"type": kind, "status": str(truth), "message": text, **same} for kind, truth, text in rows],
            "resolvedSource": body["spec"]["source"],
            "attempted": {"sourceDigest": digest},
            "history": [{"action": "Upgrade", "revision": n, "time": now, "sourceDigest": digest} for n in range(10)],
        }
        self._store(body, "MODIFIED")

    def _store(self, body, kind):
        self._version += 1
        body["metadata"]["resourceVersion"] = str(self._version)
        self._bundles[body["metadata"]["name"]] = body
        if kind == "DELETED":
            del self._bundles[body["metadata"]["name"]]
        line = json.dumps({"type": kind, "object": body}).encode() + b"\n"
        self._recent = [*self._recent[-11:], (self._version, line)]
        for queue in self._watches:
            queue.put_nowait(line)


def _refusal(code, message):
    return web.json_response({"kind": "Status", "code": code, "message": message}, status=code)


async def _simulate(count):
    requests = Counter()
    with tempfile.TemporaryDirectory() as folder:
        members = [Member(Path(folder), requests) for _ in range(count)]
    for member in members:
        await member.serve()
    print(json.dumps([member.kubeconfig() for member in members]), flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        action, numbers = json.loads(line)
        for number in numbers:
            await getattr(members[number], action)()
        print(json.dumps(requests), flush=True)
        requests.clear()


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.sslproto.SSLProtocol.max_size = 16 << 10  # Each connection has a buffer of this size.
    asyncio.run(_simulate(int(sys.argv[1])))
