"""The controller behind a proxy that spoils its watches and requests."""

import json
import re
import sys
import time
from collections import Counter

import pytest
import yaml

from provisioner.api.names import COLLECTION, SYSTEM_NAMESPACE
from tests.support import crowds, kinds
from tests.support.charts import CONFIG, chart, hook
from tests.support.controller import Controller
from tests.support.faulty_api import ANSWERS, HTML, FaultyApi, body, is_watch, no_answer, status
from tests.support.waiting import eventually

# The real controller with short watches, so that the test of silence need not take most of a minute.
_HASTY = """
from provisioner.cluster import watch_health
watch_health.WATCH_SECONDS, watch_health.LONGEST_PAUSE, watch_health.GRACE_SECONDS = (3, 4), 0.5, 3
from provisioner.controller import triggers
triggers.SWEEP_SECONDS = 0.5
from provisioner.cluster import installed
installed.LINGER = 0.5
import provisioner.__main__
"""


@pytest.fixture(scope="module")
def faulty(api, tmp_path_factory):
    with FaultyApi(api.sandbox, tmp_path_factory.mktemp("proxy")) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def proxied(api, process, tmp_path_factory):
    process.stop()
    controller = Controller(api.sandbox, tmp_path_factory.mktemp("proxied"))
    yield controller
    controller.stop()


@pytest.fixture(autouse=True)
def controller(proxied, faulty):
    flags = (f"--kubeconfig={faulty.kubeconfig}",)
    yield proxied.ensure(flags=flags, program=(sys.executable, "-c", _HASTY))
    faulty.mend()
    ready(proxied)


def ready(controller):
    eventually(lambda: controller.probe("/readyz") == (200, "ok\n"))


def not_ready(controller, saying):
    def check():
        assert controller.process.poll() is None, controller.text()[-2000:]
        code, text = controller.probe("/readyz")
        assert code == 503 and saying in text, text
        return True

    eventually(check)
    assert controller.probe("/healthz")[0] == 200


def edit(bundle):
    bundle.api.patch("ConfigMap", "settings", bundle.namespace, {"data": {"greeting": "edited"}})


@pytest.mark.slow
def test_every_watch_survives_every_answer(bundle, controller, faulty):
    gate = {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "expression": "has(object.data)"}
    bundle.apply(chart(CONFIG), interval="1h", readyWhen=[gate]).wait("Ready")
    paths = {COLLECTION, "/api/v1/secrets", "/api/v1/configmaps", f"/api/v1/namespaces/{bundle.namespace}/configmaps"}
    for name, answer in ANSWERS.items():
        answered = set()

        async def note(request, answer=answer, answered=answered):
            answered.add(request.path)
            return await answer(request)

        faulty.spoil(note)
        eventually(lambda answered=answered: controller.process.poll() is not None or paths <= answered)
        assert controller.process.poll() is None, name
    faulty.spoil(ANSWERS["event 500"])
    eventually(lambda: re.search(f"Cannot watch {COLLECTION}: .*fault 500", controller.probe("/readyz")[1]))
    not_ready(controller, f"Cannot watch {COLLECTION}")
    assert not [line for line in controller.log() if "exception" in line]
    faulty.mend()
    ready(controller)
    bundle.apply(values="greeting: again").wait("Ready")
    edit(bundle)
    eventually(lambda: bundle.greeting() == "again")


@pytest.mark.parametrize("name", ["status 410", "event 410", "empty"])
@pytest.mark.slow
def test_a_failing_watch_does_not_spin(faulty, name):
    before, began = len(faulty.requests), time.monotonic()
    faulty.spoil(ANSWERS[name])

    def tries():
        return Counter((url.path, url.query.get("labelSelector")) for url in faulty.requests[before:] if url.query)

    eventually(lambda: tries()[COLLECTION, None] >= 7)
    assert max(tries().values()) <= 8 + 5 * (time.monotonic() - began)  # A list and a watch for each pause.


def test_a_watch_waits_as_long_as_the_server_asks(faulty):
    times = []

    async def busy(request):
        times.append(time.monotonic())
        return await status(429, **{"Retry-After": "2"})(request)

    faulty.spoil(busy, lambda request: request.path == "/api/v1/namespaces")
    eventually(lambda: times[1:])
    assert times[1] - times[0] >= 2


def test_what_happened_during_an_outage_is_found_afterwards(api, new_bundle, controller, faulty):
    edited, deleted, reader = new_bundle(), new_bundle(), new_bundle()
    values = {"name": reader.name, "namespace": SYSTEM_NAMESPACE}
    api.apply({"kind": "Secret", "metadata": values, "stringData": {"values.yaml": "greeting: secret"}})
    reader.define(config={"valuesFrom": [{"secret": {"name": reader.name}}]})
    for bundle in [bundle.apply(chart(CONFIG), interval="1h") for bundle in (edited, deleted, reader)]:
        bundle.wait("Ready")
    faulty.spoil(status(503), lambda _: True)
    not_ready(controller, "fault 503")
    edit(edited)
    api.delete("Secret", reader.name, SYSTEM_NAMESPACE)
    api.patch("BundleDeployment", deleted.name, "", {"metadata": {"finalizers": None}})
    deleted.delete().gone()
    faulty.mend()
    eventually(lambda: edited.greeting() == "hello")
    reader.wait("Ready", "False", saying=reader.name)
    eventually(lambda: deleted.name not in controller.metrics())


def test_half_open_watches_are_noticed(new_bundle, controller, faulty):
    edited, late = new_bundle().apply(chart(CONFIG), interval="1h"), new_bundle()
    hooked = new_bundle().apply(chart(CONFIG, hook("pre-install")))
    edited.wait("Ready")
    pods = f"/api/v1/namespaces/{hooked.namespace}/pods"

    def helm_watches():  # Ours always name a selector.
        return any(
            url.path == pods and "watch" in url.query and "labelSelector" not in url.query for url in faulty.requests
        )

    eventually(helm_watches)
    eventually(lambda: pods in faulty.open_watches() and faulty.silence())
    hooked.end_hook()
    edit(edited)
    late.apply(chart(CONFIG))
    eventually(lambda: edited.greeting() == "hello")
    late.wait("Ready")
    hooked.wait("Ready")  # Helm's own watch, through the gateway.
    assert "sent nothing for" in controller.text()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (status(401), "refuses our login"),
        (body(HTML), "is not the API server's"),
        (body(b'{"ok": true}'), "is not the API server's"),
        (no_answer, "has not answered"),
    ],
    ids=["401", "html", "no list", "no answer"],
)
@pytest.mark.slow
def test_readyz_names_the_cause_while_watches_still_stand(controller, faulty, answer, cause):
    faulty.spoil(answer, lambda request: not is_watch(request), end_watches=False)
    not_ready(controller, cause)


def test_a_garbled_lease_gives_no_right_to_work_and_readyz_says_so(controller, faulty):
    faulty.spoil(body(b'{"ok": true}'), lambda request: "/leases" in request.path)
    not_ready(controller, "Cannot take or renew the Lease")


def test_readyz_names_a_dead_watch_of_an_installed_kind(bundle, controller, faulty):
    bundle.apply(chart(CONFIG), interval="1h").wait("Ready")
    faulty.spoil(status(403), lambda request: request.path == "/api/v1/configmaps")
    not_ready(controller, "Cannot watch /api/v1/configmaps")


def test_a_false_404_loses_no_bundle(bundle, faulty):
    bundle.apply(chart(CONFIG), interval="1h").wait("Ready")
    path = f"{COLLECTION}/{bundle.name}"
    faulty.spoil(status(404), lambda request: request.path == path)
    before = len(faulty.requests)
    edit(bundle)
    eventually(lambda: any(url.path == path for url in faulty.requests[before:]))
    faulty.mend()
    eventually(lambda: bundle.greeting() == "hello")


def test_one_bundles_broken_kind_leaves_the_controller_ready(api, bundle, controller, faulty):
    group = kinds.define(api, bundle)
    bundle.apply(chart(kinds.toy(f"{group}/v1")), interval="1h").wait("Ready")
    faulty.spoil(status(500), lambda request: group in request.path)
    eventually(lambda: any(group in line.get("path", "") for line in controller.log()))
    assert controller.probe("/readyz") == (200, "ok\n")


def test_a_kind_that_is_deleted_and_made_again_is_watched_again(api, bundle, faulty):
    group = kinds.define(api, bundle)
    path = f"/apis/{group}/v1/namespaces/{bundle.namespace}/toys/one"
    bundle.apply(chart(kinds.toy(f"{group}/v1")), interval="1h").wait("Ready")
    api.delete("CustomResourceDefinition", f"toys.{group}")
    eventually(lambda: not api.get("CustomResourceDefinition", f"toys.{group}"))
    bundle.wait("Ready", "False")
    kinds.define(api, bundle)
    eventually(lambda: api.request("GET", path).ok)
    bundle.wait("Ready")
    assert api.request("DELETE", path).ok
    eventually(lambda: api.request("GET", path).ok)


@pytest.mark.slow
def test_a_watch_ends_with_the_last_bundle_that_needs_it(api, new_bundle, faulty):
    first, second = new_bundle(), new_bundle()
    group = kinds.define(api, first)
    toys, gated = f"/apis/{group}/v1/toys", f"/apis/{group}/v1/namespaces/{first.namespace}/toys"
    gate = {"apiVersion": f"{group}/v1", "kind": "Toy", "expression": "true"}
    first.apply(chart(kinds.toy(f"{group}/v1")), interval="1h", readyWhen=[gate]).wait("Ready")
    second.apply(chart(kinds.toy(f"{group}/v1")), interval="1h").wait("Ready")
    eventually(lambda: {toys, gated} <= set(faulty.open_watches()))

    def has_ended(path):
        """Two renewals of another watch have passed without a request for this one."""
        paths = [url.path for url in faulty.requests if "watch" in url.query]
        return paths[::-1][: paths[::-1].index(path)].count(COLLECTION) >= 2 and path not in faulty.open_watches()

    first.delete().gone()
    eventually(lambda: has_ended(gated))
    api.delete("Toy", "one", second.namespace, f"{group}/v1")
    eventually(lambda: api.get("Toy", "one", second.namespace, f"{group}/v1"))
    second.apply(chart(CONFIG)).installed(revision=2)
    eventually(lambda: has_ended(toys))

    second.apply(chart(kinds.toy(f"{group}/v1"))).installed(revision=3)
    api.delete("Toy", "one", second.namespace, f"{group}/v1")
    eventually(lambda: api.get("Toy", "one", second.namespace, f"{group}/v1"))


def test_no_verdict_is_kept_while_the_watch_of_its_kind_fails(bundle, controller, faulty):
    bundle.apply(crowds.chart(1, 1)).installed()
    crowds.set_ready(bundle, True)
    bundle.wait("Ready")
    crowds.lose_config_map(bundle)
    faulty.spoil(status(500), lambda request: request.path == "/apis/apps/v1/deployments")
    not_ready(controller, "Cannot watch /apis/apps/v1/deployments")
    crowds.set_ready(bundle, False)
    eventually(lambda: not bundle.get("Deployment", "web-0")["status"].get("availableReplicas"))
    crowds.lose_config_map(bundle)
    bundle.wait("Healthy", "False", saying="web-0")


def test_readyz_names_a_login_plugin_that_begins_to_fail(controller, faulty, tmp_path):
    config, plugin, broken = yaml.safe_load(faulty.kubeconfig.read_text()), tmp_path / "plugin", tmp_path / "broken"
    version, user = "client.authentication.k8s.io/v1", config["users"][0]["user"]
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": user.pop("token")}}
    plugin.write_text(
        f"#!/bin/sh\n[ -e {broken} ] && echo 'the session has ended' >&2 && exit 1\necho '{json.dumps(answer)}'\n"
    )
    plugin.chmod(0o755)
    user["exec"] = {"apiVersion": version, "command": str(plugin), "interactiveMode": "Never"}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    controller.ensure(flags=(f"--kubeconfig={tmp_path / 'kubeconfig'}",), program=controller.settings["program"])

    broken.touch()
    faulty.spoil(status(401), lambda _: True, end_watches=False)
    not_ready(controller, f"the exec plugin {plugin} failed")
    assert "the session has ended" in controller.text()
    broken.unlink()
    faulty.mend()
    ready(controller)


@pytest.mark.slow
def test_a_kind_that_breaks_after_the_install_shows_in_ready(api, bundle, faulty):
    group = kinds.define(api, bundle)
    bundle.apply(chart(kinds.toy(f"{group}/v1")), interval="1h").wait("Ready")
    eventually(lambda: sum(group in url.path and "watch" in url.query for url in faulty.requests) >= 2)
    faulty.spoil(status(500), lambda request: group in request.path)
    bundle.wait("Ready", "False", saying="fault 500")
    faulty.mend()
    bundle.wait("Ready")
