"""CRDs with a conversion webhook: one whose CA is injected later, and one that is down."""

import base64
import socket

import pytest
import yaml

from tests.support import kinds
from tests.support.charts import CONFIG, chart
from tests.support.waiting import eventually

KIND = "CustomResourceDefinition"
PLACEHOLDER = "Cg=="  # A newline, which kubebuilder's scaffold long shipped.


@pytest.fixture
def dead_url():
    """A port that is ours, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{reserved.getsockname()[1]}/convert"


@pytest.fixture
def authority(api):
    return base64.b64encode((api.sandbox.state / "pki" / "ca.crt").read_bytes()).decode()


@pytest.fixture
def crd_name(api, bundle):
    """Its webhook is taken off afterwards, since a dead one holds up the deletion of every namespace."""
    name = f"toys.{bundle.name}.example.com"
    yield name
    if api.get(KIND, name):
        set_conversion(api, name, {"strategy": "None", "webhook": None})


def webhook(url, ca_bundle):
    settings = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": url, "caBundle": ca_bundle}}
    return {"strategy": "Webhook", "webhook": settings}


def set_conversion(api, name, conversion):
    api.patch(KIND, name, "", {"spec": {"conversion": conversion}})


def chart_with_placeholder(bundle, url, *fields):
    schema = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    definition = kinds.definition(f"{bundle.name}.example.com", kinds.version(schema=schema))
    definition["spec"]["conversion"] = webhook(url, PLACEHOLDER)
    return chart(CONFIG, files={"crds/toys.yaml": yaml.safe_dump(definition)})


def test_a_crd_whose_ca_is_still_a_placeholder_installs(api, bundle, controller, crd_name, dead_url):
    bundle.apply(chart_with_placeholder(bundle, dead_url, "colour"), timeout="15s").wait("Ready", timeout=30)
    assert api.get(KIND, crd_name)["spec"]["conversion"]["webhook"]["clientConfig"]["url"] == dead_url


def test_an_injected_ca_outlives_an_upgrade_of_the_crd(api, bundle, controller, crd_name, dead_url, authority):
    bundle.apply(chart_with_placeholder(bundle, dead_url, "colour"))
    eventually(lambda: api.get(KIND, crd_name))
    set_conversion(api, crd_name, webhook(dead_url, authority))
    bundle.wait("Ready")

    bundle.apply(chart_with_placeholder(bundle, dead_url, "colour", "size")).wait("Ready", timeout=30)
    live = api.get(KIND, crd_name)["spec"]
    assert sorted(live["versions"][0]["schema"]["openAPIV3Schema"]["properties"]) == ["colour", "size"]
    assert live["conversion"]["webhook"]["clientConfig"]["caBundle"] == authority


def test_a_lasting_server_error_is_named_until_it_ends(api, bundle, controller, crd_name, dead_url, authority):
    group = kinds.define(api, bundle, kinds.version("v1"), kinds.version("v2", storage=False))
    bundle.apply(chart(CONFIG, kinds.toy(f"{group}/v2")), interval="1s").wait("Ready")

    set_conversion(api, crd_name, webhook(dead_url, authority))
    eventually(lambda: api.request("GET", api.path("Toy", "one", bundle.namespace, f"{group}/v2")).status_code == 500)
    bundle.wait("Ready", "False", "ReconcileFailed", ["conversion webhook", "connection refused"], timeout=45)

    set_conversion(api, crd_name, {"strategy": "None", "webhook": None})
    bundle.wait("Ready")
    assert bundle.revisions() == {1: "deployed"}
