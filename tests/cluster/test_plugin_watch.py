"""What `kubectl bundle` waits for or follows, behind a proxy that spoils its requests."""

import asyncio
import subprocess
from contextlib import aclosing

import pytest
from aiohttp import web

from provisioner.cli.bundle import pod_logs
from provisioner.cluster.client import Cluster
from tests.support.charts import CONFIG, chart
from tests.support.faulty_api import ANSWERS, FaultyApi, no_answer
from tests.support.plugin import Plugin
from tests.support.waiting import eventually


@pytest.fixture
def faulty(api, tmp_path):
    with FaultyApi(api.sandbox, tmp_path) as proxy:
        yield proxy


def test_a_wait_outlasts_every_answer_and_ends_with_the_bundle(api, bundle, faulty):
    bundle.apply(chart(CONFIG), provisionerClassName="nobody")
    plugin, answers = Plugin(api.sandbox), list(ANSWERS.values())
    argv = plugin.argv(["status", bundle.name, "--through-failures", f"--kubeconfig={faulty.kubeconfig}"])
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=plugin.env) as watch:
        try:
            assert watch.stdout.readline()
            faulty.spoil(lambda request: answers.pop()(request), lambda _: bool(answers))
            eventually(lambda: not answers or watch.poll() is not None)
            assert watch.poll() is None, watch.stderr.read()
            bundle.delete()
            assert watch.wait(60) == 2
            assert f"{bundle.name} was deleted" in watch.stderr.read()
        finally:
            watch.kill()


def test_a_followed_log_is_opened_anew_after_silence(faulty, monkeypatch):
    monkeypatch.setattr(pod_logs, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(pod_logs, "RELIST_SECONDS", 0.1)
    pod = {"metadata": {"name": "one", "uid": "1"}, "spec": {"containers": [{"name": "manager"}]}, "status": {}}
    lines = [b"2026-01-01T00:00:0%d.000000000Z line" % number for number in range(3)]
    requests = []

    async def kubelet(request):
        """Each stream has one line more, and then goes dead in the middle of the next."""
        if not request.path.endswith("/log"):
            return web.json_response({"items": [pod]})
        if "follow" not in request.query:
            return web.Response()
        requests.append(request)
        await (response := web.StreamResponse()).prepare(request)
        await response.write(b"\n".join(lines[: len(requests)]) + b"\n2026-01-01T00:00:09.000000000Z ha")
        return await no_answer(request)

    async def follow():
        cluster, warnings = await Cluster.connect(str(faulty.kubeconfig)), []
        try:
            async with asyncio.timeout(30), aclosing(pod_logs.PodLogs(cluster, "any", warnings.append).follow()) as log:
                return [await anext(log) for _ in lines], warnings
        finally:
            await cluster.close()

    faulty.spoil(kubelet, lambda _: True)
    assert asyncio.run(follow()) == (lines, [])
