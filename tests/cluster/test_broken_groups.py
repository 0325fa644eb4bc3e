"""Someone else's API group is broken or slow: a CRD whose conversion webhook is down, or an aggregated API."""

import base64
import socket
import sys

import pytest

from tests.support import kinds
from tests.support.bundles import named
from tests.support.charts import CLUSTER_ROLE, CONFIG, chart
from tests.support.faulty_api import FaultyApi, body, no_answer, status
from tests.support.waiting import eventually

SPACE = "apiVersion: v1\nkind: Namespace\nmetadata: {name: {{ .Release.Name }}-space}\n"
_HASTY = """
from provisioner.cluster import discovery
discovery.PATIENCE = 2
import provisioner.__main__
"""


@pytest.fixture(scope="module")
def faulty(api, process, tmp_path_factory):
    with FaultyApi(api.sandbox, tmp_path_factory.mktemp("proxy")) as proxy:
        yield proxy
        process.stop()


@pytest.fixture(autouse=True)
def controller(process, faulty):
    yield process.ensure(flags=(f"--kubeconfig={faulty.kubeconfig}",), program=(sys.executable, "-c", _HASTY))
    faulty.mend()


@pytest.fixture
def dead_webhook(api, new_bundle):
    """The group of a CRD with one object, which cannot be read in the preferred version."""
    other = new_bundle()
    group = kinds.define(api, other, kinds.version("v1"), kinds.version("v2", storage=False))
    api.apply({"apiVersion": f"{group}/v1", "kind": "Toy", "metadata": {"name": "one", "namespace": other.namespace}})
    authority = base64.b64encode((api.sandbox.state / "pki" / "ca.crt").read_bytes()).decode()
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        client = {"url": f"https://127.0.0.1:{reserved.getsockname()[1]}/convert", "caBundle": authority}
        conversion = {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}}
        api.patch("CustomResourceDefinition", f"toys.{group}", "", {"spec": {"conversion": conversion}})
        eventually(lambda: not api.request("GET", f"/apis/{group}/v2/toys", limit="1").ok)
        yield group
        mended = {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
        api.patch("CustomResourceDefinition", f"toys.{group}", "", mended)
    api.delete("CustomResourceDefinition", f"toys.{group}")


@pytest.fixture
def dead_service(api):
    """The group of an aggregated API whose Service does not exist."""
    group, version = f"{named()}.example.com", "apiregistration.k8s.io/v1"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"service": {"namespace": "default", "name": "absent"}, "insecureSkipTLSVerify": True}
    api.apply({"apiVersion": version, "kind": "APIService", "metadata": {"name": f"v1.{group}"}, "spec": spec})
    eventually(lambda: api.request("GET", f"/apis/{group}/v1").status_code == 503)
    yield group
    api.delete("APIService", f"v1.{group}", api_version=version)
    eventually(lambda: group not in api.request("GET", "/apis").text)


def is_going(api, namespace):
    found = api.get("Namespace", namespace)
    return not found or "deletionTimestamp" in found["metadata"]


def warned_of(bundle, text):
    return eventually(lambda: [event for event in bundle.events() if text in event["message"]])


def dependent(new_bundle):
    base = new_bundle().apply(chart(CONFIG))
    return new_bundle().define(dependsOn=[{"name": base.name}])


def test_a_dead_conversion_webhook_holds_up_no_install_and_no_deletion(api, new_bundle, dead_webhook):
    bundle = dependent(new_bundle).apply(chart(CONFIG, SPACE))
    bundle.wait("Ready")
    bundle.delete().gone()
    assert not bundle.get("ConfigMap", "settings")
    assert is_going(api, f"{bundle.name}-space")

    homeless = new_bundle().apply(chart(CLUSTER_ROLE))
    homeless.wait("Ready")
    api.delete("Namespace", homeless.namespace)
    homeless.delete().gone()
    assert not api.get("ClusterRole", homeless.name)


def test_a_dead_aggregated_api_keeps_only_the_namespace_and_is_named(api, bundle, controller, dead_service):
    controller.restart()
    bundle.apply(chart(CONFIG, SPACE)).wait("Ready")
    bundle.delete().gone()
    assert not bundle.get("ConfigMap", "settings")
    assert not is_going(api, f"{bundle.name}-space")
    assert warned_of(bundle, dead_service)


@pytest.mark.parametrize("fault", ["dead_webhook", "dead_service"])
@pytest.mark.slow
def test_a_namespace_that_only_a_broken_group_holds_does_not_hold_the_bundle(api, new_bundle, request, fault):
    bundle = dependent(new_bundle).apply(chart(CONFIG))
    bundle.wait("Ready")
    request.getfixturevalue(fault)
    held = {"name": "held", "namespace": bundle.namespace, "finalizers": ["example.com/hold"]}
    api.apply({"kind": "ConfigMap", "metadata": held})
    api.delete("Namespace", bundle.namespace)
    bundle.delete().wait("Ready", "Unknown", saying=[f"the namespace {bundle.namespace}", "example.com/hold"])
    api.patch("ConfigMap", "held", bundle.namespace, {"metadata": {"finalizers": None}})
    bundle.gone()


@pytest.mark.parametrize(
    ("answer", "where"),
    [(no_answer, "/v1"), (status(429), "/toys"), (body(b'{"ok": true}'), "/toys"), (body(b'{"ok": true}'), "/v1")],
    ids=["slow discovery", "busy list", "garbled list", "garbled discovery"],
)
@pytest.mark.slow
def test_a_group_that_cannot_be_searched_keeps_the_namespace_and_is_named(api, bundle, faulty, answer, where):
    group = kinds.define(api, bundle)
    faulty.spoil(answer, lambda request: group in request.path and request.path.endswith(where))
    bundle.apply(chart(CONFIG, SPACE)).wait("Ready")
    bundle.delete().gone()
    assert not is_going(api, f"{bundle.name}-space")
    assert warned_of(bundle, group)
    api.delete("CustomResourceDefinition", f"toys.{group}")


def test_a_failure_of_a_built_in_kind_is_waited_out(api, bundle, faulty):
    bundle.apply(chart(SPACE)).wait("Ready")
    faulty.spoil(status(500), lambda request: request.path.endswith("-space/secrets"))
    bundle.delete().wait("Ready", "False", "UninstallFailed", "fault 500")
    assert not is_going(api, f"{bundle.name}-space")
    faulty.mend()
    bundle.gone()
    assert is_going(api, f"{bundle.name}-space")


def test_the_bundles_own_broken_group_is_named_and_never_passes_for_empty(api, bundle, faulty):
    group = kinds.define(api, bundle)
    bundle.apply(chart(kinds.toy(f"{group}/v1"))).wait("Ready")
    faulty.spoil(body(b'{"ok": true}'), lambda request: group in request.path)
    bundle.delete().wait("Ready", "False", "UninstallFailed", group)
    faulty.spoil(status(503), lambda request: group in request.path)
    bundle.wait("Ready", "False", "UninstallFailed", f"the API {group}/v1 is unavailable")
    faulty.mend()
    bundle.gone()
    assert not api.get("Toy", "one", bundle.namespace, f"{group}/v1")


def test_a_slow_group_does_not_hold_an_orphaning_deletion(api, bundle, faulty):
    group = kinds.define(api, bundle)
    bundle.apply(source={"type": "http", "http": {"url": bundle.web.serve("/absent.tgz", b"")}})
    bundle.apply(deletionPolicy="Orphan").wait("Ready", "False")
    faulty.spoil(no_answer, lambda request: group in request.path)
    bundle.delete().gone()
    assert warned_of(bundle, group)
