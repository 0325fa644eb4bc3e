"""The driver's publisher behind a proxy that spoils its watch and its requests."""

import asyncio
import threading
import uuid
from contextlib import suppress
from types import SimpleNamespace

import pytest

from driver import kube, publisher, topology, watch
from driver.cdi import CdiFolder
from driver.claims import Claims
from driver.readiness import Readiness
from driver.store import Store
from tests.support import machines
from tests.support.faulty_api import ANSWERS, HTML, FaultyApi, body
from tests.support.waiting import eventually


@pytest.fixture
def driver(api, tmp_path, monkeypatch):
    for module, name, value in [
        (watch, "REQUEST_SECONDS", (2, 2)),
        (watch, "LONGEST_PAUSE", 0.1),
        (kube, "GRACE_SECONDS", 2),
        (publisher, "RETRY_SECONDS", 0.1),
    ]:
        monkeypatch.setattr(module, name, value)
    node, readiness, stop = f"node-{uuid.uuid4().hex[:8]}", Readiness("slices"), threading.Event()
    api.apply({"kind": "Node", "metadata": {"name": node}})

    async def publish():
        client, machine = await kube.Kube.connect(str(faulty.kubeconfig)), machines.generate(**machines.LARGE)
        claims = Claims(node, topology.Topology(machine), frozenset(), client, Store(tmp_path), CdiFolder(tmp_path))
        settings = publisher.Settings("auto", "machine", frozenset())
        task = asyncio.create_task(publisher.Publisher(node, settings, client, claims, readiness).run())
        while not (stop.is_set() or task.done()):
            await asyncio.sleep(0.05)
        task.cancel()
        await client.close()
        with suppress(asyncio.CancelledError):
            await task

    def slices():
        return [item["metadata"] for item in api.list("ResourceSlice", fieldSelector=f"spec.nodeName={node}")]

    def restores_a_slice():
        api.delete("ResourceSlice", eventually(slices)[0]["name"])
        return eventually(slices)

    with FaultyApi(api.sandbox, tmp_path) as faulty:
        (thread := threading.Thread(target=lambda: asyncio.run(publish()))).start()
        try:
            eventually(lambda: faulty.open_watches() and not readiness.problems)
            yield SimpleNamespace(api=faulty, problems=readiness.problems, restores_a_slice=restores_a_slice)
        finally:
            stop.set()
            thread.join()
    api.delete("Node", node)


def test_the_watch_survives_every_answer_and_says_so(driver):
    for name, answer in ANSWERS.items():
        answered = []

        async def note(request, answer=answer, answered=answered):
            answered.append(request.path)
            return await answer(request)

        driver.api.spoil(note)
        eventually(lambda answered=answered: answered[1:])
        assert "cannot watch ResourceSlices" in driver.problems.get("watch", ""), name
    driver.api.mend()
    eventually(lambda: not driver.problems)
    assert driver.restores_a_slice()


def test_a_garbled_answer_does_not_end_the_publisher(driver):
    for content in (HTML, b'{"ok": true}'):
        driver.api.spoil(body(content), lambda _: True)
        eventually(lambda: "is not the API server's" in driver.problems.get("slices", ""), timeout=30)
        driver.api.mend()
        eventually(lambda: "slices" not in driver.problems)
    assert driver.restores_a_slice()


def test_a_quiet_watch_is_renewed_without_a_list_and_a_half_open_one_is_noticed(driver):
    def last_three_are_watches():
        return all("watch" in url.query for url in driver.api.requests[-3:])

    eventually(last_three_are_watches)
    eventually(driver.api.silence)
    assert driver.restores_a_slice()
