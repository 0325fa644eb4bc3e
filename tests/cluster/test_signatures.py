"""source.verify on a cluster: what is installed, what is left alone, and who is told."""

import json

import pytest

from tests.support import git, registry, signing
from tests.support.bundles import http
from tests.support.charts import CONFIG, chart
from tests.support.plugin import Plugin
from tests.support.signing import verified
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("controller")


def store(bundle, signer):
    return registry.secret(bundle.api, bundle.name, {"key": signer.public().decode()})


def refusals(bundle):
    return [event["message"] for event in bundle.events() if event["type"] == "Warning"]


@pytest.fixture
def repository(tmp_path):
    repository = git.Repository(tmp_path / "app")
    with git.GitWeb(tmp_path) as server:
        repository.source = git.source(server.publish(repository))
        yield repository


@pytest.mark.slow
def test_a_commit_that_is_not_verified_fails_the_pipeline_and_changes_nothing(api, bundle, repository, tmp_path):
    ada, eve, plugin = signing.Ssh(tmp_path, "ada"), signing.Ssh(tmp_path, "eve"), Plugin(api.sandbox)

    def wait_for(commit, code):
        return " ".join(plugin("status", bundle.name, "--revision", commit, "--timeout=1m", code=code).stdout.split())

    signing.commit(repository, ada, chart(CONFIG))
    bundle.apply(source=verified(repository.source, git=store(bundle, ada)), interval="1h").wait("Ready")
    bundle.wait("Unpacked", saying=f"signed by ada@laptop (the SSH key {ada.fingerprint} in key)")
    assert "is not signed" in wait_for(repository.commit(chart(CONFIG.replace("hello", "hi"), version="2.0.0")), code=1)
    assert eve.fingerprint in wait_for(signing.commit(repository, eve), code=1)
    eventually(lambda: all(cause in str(refusals(bundle)) for cause in ("is not signed", eve.fingerprint)))
    assert (bundle.condition("Ready")["status"], bundle.revisions()) == ("True", {1: "deployed"})

    manifest = json.dumps(bundle.manifest())
    refused = plugin("diff", "-f", "-", stdin=manifest, code=2)
    assert "source.verify.git" in refused.stdout + refused.stderr
    assert ": hi" in plugin("diff", "-f", "-", "--source", str(repository.folder), stdin=manifest, code=1).stdout
    wait_for(signing.commit(repository, ada), code=0)
    assert bundle.status()["release"]["chartVersion"] == "2.0.0"


def test_verify_and_its_keys_change_on_a_running_bundle(api, bundle, repository, controller, tmp_path):
    ada, eve = signing.Ssh(tmp_path, "ada"), signing.Ssh(tmp_path, "eve")
    commit = signing.commit(repository, ada, chart(CONFIG))
    bundle.apply(source=repository.source, interval="1h").wait("Ready")
    bundle.apply(source=verified(repository.source, git=bundle.name))
    bundle.wait("Ready", "False", "UnpackFailed", ["source.verify.git", "does not exist"])
    store(bundle, ada)
    bundle.wait("Ready")

    store(bundle, eve)
    bundle.wait("Unpacked", "False", saying="not in the Secret")
    Plugin(api.sandbox)("status", bundle.name, "--revision", commit, "--timeout=1m", code=1)
    bundle.apply(values="greeting: hi").wait("Ready", "False", "UnpackFailed")
    controller.restart()
    registry.secret(api, bundle.name, {"key": ada.private().decode()})
    bundle.wait("Unpacked", "False", saying=f'key in the Secret "{bundle.name}" holds a private key')
    assert ada.private().decode().splitlines()[2] not in bundle.everything_said(controller)
    assert (bundle.greeting(), bundle.revisions()) == ("hello", {1: "deployed"})

    store(bundle, ada)
    bundle.installed(revision=2)
    assert bundle.greeting() == "hi"


def test_a_chart_with_both_kinds_of_signature(api, bundle, tmp_path):
    with registry.registries(tmp_path) as registries, signing.gpg_home() as home:
        ada, ci, place = signing.OpenPgp(home, "Ada"), signing.Cosign(tmp_path, "ci"), f"{registries.open.host}/charts"
        registry.helm(tmp_path, "push", "--plain-http", ada.package(tmp_path), f"oci://{place}")
        keys = {"provenance": store(bundle, ada), "cosign": registry.secret(api, "ci", {"ci": ci.public().decode()})}
        source = {"type": "helm", "helm": {"repository": f"oci://{place}", "chart": "app"}}
        bundle.apply(source=verified(source, **keys), interval="1s")
        bundle.wait("Ready", "False", "UnpackFailed", ["source.verify.cosign", "is not signed"])
        assert bundle.revisions() == {}
        ci.sign(f"{place}/app:1.0.0")
        bundle.wait("Ready")
        bundle.wait("Unpacked", saying=["the cosign key", ada.user])
        assert bundle.get("ConfigMap", "app")["data"] == {"version": "1.0.0"}


ARCHIVE, KEYS = http("https://charts.example/app.tgz"), {"secret": {"name": "keys"}}
CHART = {"type": "helm", "helm": {"repository": "https://charts.example", "chart": "app"}}


@pytest.mark.parametrize(
    ("source", "verify", "words"),
    [
        (ARCHIVE, {}, "or leave verify out"),
        (ARCHIVE, {"provenance": None}, "or leave verify out"),
        (ARCHIVE, {"provenance": {}}, "secret: Required"),
        (ARCHIVE, {"provenance": {"secret": {"name": ""}}}, "secret.name"),
        (ARCHIVE, {"git": KEYS}, "is for a git source"),
        (CHART, {"cosign": KEYS}, "helm source with oci://"),
        (git.source("https://git.example/app"), {"git": KEYS, "provenance": KEYS}, "is for a helm or http source"),
    ],
)
def test_the_crd_refuses_a_verify_that_does_not_fit(api, bundle, source, verify, words):
    manifest = json.dumps(bundle.define(source={**source, "verify": verify}).manifest())
    assert words in api.kubectl("create", "--dry-run=server", "-f", "-", stdin=manifest, check=False).stderr
