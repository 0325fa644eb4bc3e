"""The steps of docs/flux.md, on a release as Flux leaves it."""

import re
import subprocess
from functools import partial

import pytest
import yaml

from tests.support import charts, flux
from tests.support.bundles import named
from tests.support.flux import chart_from, flux_object, helm_release
from tests.support.plugin import Plugin

SETTINGS = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {{ toJson .Values.data }}
"""
CHART = charts.chart(SETTINGS, charts.DEPLOYMENT, charts.marker("post-install"))
DATA = {"greeting": "hello", "extra": "soon dropped"}


class Move:
    def __init__(self, api, web, new_bundle, folder, *, elsewhere, on_server=True):
        self.api, self.plugin, self.bundle = api, Plugin(api.sandbox), new_bundle()
        name = self.bundle.name
        self.home = new_bundle().namespace if elsewhere else name
        self.release_name = f"{name}-{name}" if elsewhere else name
        entry = {"name": "app", "version": "1.0.0", "urls": [web.serve(f"/{name}/app.tgz", charts.tgz(CHART))]}
        web.serve(f"/{name}/index.yaml", yaml.safe_dump({"apiVersion": "v1", "entries": {"app": [entry]}}).encode())
        target = {"targetNamespace": name} if elsewhere else {}
        release = helm_release(name, self.home, values={"data": DATA}, **target)
        flux.serve_helm_releases(api)
        self.let_flux_deploy = partial(
            flux.install, api, folder / "chart", release, self.release_name, CHART, {"data": DATA}, on_server=on_server
        )
        self.let_flux_deploy()
        self.before = self.identities()
        given = [release, flux_object("HelmRepository", namespace=self.home, url=f"{web.url}/{name}")]
        self.converted = self.plugin("convert", "-f", "-", stdin=yaml.safe_dump_all(given))

    def identities(self):
        deployment = self.bundle.get("Deployment", "web")
        kept = [self.bundle.uid("ConfigMap", name) for name in ("settings", "post-install")]
        return kept, deployment["metadata"]["uid"], deployment["spec"]

    def suspend(self, suspended=True):
        patch = {"spec": {"suspend": suspended}}
        self.api.patch("HelmRelease", self.bundle.name, self.home, patch, api_version=f"{flux.RELEASES}/v2")

    def create(self):
        self.api.kubectl("create", "-f", "-", stdin=self.converted.stdout)

    def check(self):
        self.bundle.wait("Ready")
        assert self.identities() == self.before
        for kind, name in (("ConfigMap", "settings"), ("Deployment", "web")):
            metadata = self.bundle.get(kind, name)["metadata"]
            assert not [label for label in metadata["labels"] if "fluxcd" in label]
            assert flux.MANAGER not in [entry["manager"] for entry in metadata["managedFields"]]
        fewer = {"config": {"values": {"data": {"extra": None}}}}
        self.api.patch("BundleDeployment", self.bundle.name, "", {"spec": fewer})
        self.bundle.wait("Ready")
        assert self.bundle.get("ConfigMap", "settings")["data"] == {"greeting": "hello"}


@pytest.mark.parametrize("on_server", [True, False], ids=["server-side", "client-side"])
def test_a_release_moves_and_a_later_upgrade_drops_a_field(api, web, new_bundle, tmp_path, controller, on_server):
    move = Move(api, web, new_bundle, tmp_path, elsewhere=False, on_server=on_server)
    move.suspend()
    shown = move.plugin("diff", "-f", "-", stdin=move.converted.stdout, code=1)
    assert re.search(r"(?m)^- +helm.toolkit.fluxcd.io/name", shown.stdout)
    move.create()
    move.check()
    assert move.bundle.status()["adoption"]["phase"] == "Complete"
    assert move.bundle.revisions() == {1: "superseded", 2: "superseded", 3: "deployed"}


def test_the_bundle_waits_for_the_suspension_and_for_the_records(api, web, new_bundle, tmp_path, controller):
    move = Move(api, web, new_bundle, tmp_path, elsewhere=True)
    bundle, command = move.bundle, re.search("`(kubectl get secret .*)`", move.converted.stderr)[1]
    move.create()
    bundle.wait("Ready", "False", saying=f"HelmRelease {move.home}/{bundle.name} is not suspended")
    move.suspend()
    move.plugin("retry", bundle.name)
    bundle.wait("Ready", "False", saying=command)
    assert "core.rukpak.io/owner-name" not in bundle.get("ConfigMap", "settings")["metadata"]["labels"]
    subprocess.run(["sh", "-c", command], env=move.plugin.env, check=True, capture_output=True)
    move.plugin("retry", bundle.name)
    move.check()
    history = yaml.safe_load(bundle.helm("history", move.release_name, "-oyaml"))
    assert [entry["description"] for entry in history] == ["Install complete", "Upgrade complete", "Upgrade complete"]


def test_a_second_move_after_going_back_waits_for_flux_too(api, web, new_bundle, tmp_path, controller):
    move = Move(api, web, new_bundle, tmp_path, elsewhere=False)
    move.suspend()
    move.create()
    move.bundle.wait("Ready")
    api.patch("BundleDeployment", move.bundle.name, "", {"spec": {"deletionPolicy": "Orphan"}})
    move.bundle.delete().gone()
    move.suspend(False)
    move.let_flux_deploy()
    move.create()
    move.bundle.wait("Ready", "False", saying="is not suspended")
    move.suspend()
    move.plugin("retry", move.bundle.name)
    move.check()


def test_a_release_moves_without_its_records_once_the_helm_release_is_gone(api, web, new_bundle, tmp_path, controller):
    move = Move(api, web, new_bundle, tmp_path, elsewhere=True)
    api.delete("HelmRelease", move.bundle.name, move.home, f"{flux.RELEASES}/v2")
    move.create()
    move.check()


def test_the_api_server_accepts_every_field_that_a_conversion_writes(api):
    name, secret = named(), {"secretRef": {"name": "login"}}
    settings = {
        "targetNamespace": "web",
        "suspend": True,
        "timeout": "360000s",
        "maxHistory": 0,
        "serviceAccountName": "deployer",
        "dependsOn": [{"name": "d" * 39 + "." + "d" * 30}],
        "values": {"a": None},
        "valuesFrom": [{"kind": "Secret", "name": "db", "valuesKey": "k", "targetPath": r"a\.b.c", "optional": True}],
        "install": {"createNamespace": True},
        "upgrade": {"disableHooks": True, "serverSideApply": "disabled", "remediation": {"retries": 2}},
        "test": {"enable": True},
        "driftDetection": {"mode": "warn", "ignore": [{"paths": ["/spec/replicas"], "target": {"kind": "Deployment"}}]},
        "postRenderers": [{"kustomize": {"patches": [{"target": {"kind": "Service"}, "patch": "[]"}]}}],
        "commonMetadata": {"labels": {"team": "a"}},
        "healthCheckExprs": [{"apiVersion": "a.example/v1", "kind": "A", "current": "status.ok"}],
    }
    given = [
        flux_object("HelmRepository", url="oci://127.0.0.1:1/charts", type="oci", insecure=True, **secret),
        flux_object("OCIRepository", url="oci://127.0.0.1:1/app", ref={"tag": "1.0.0"}, verify=secret),
        flux_object("GitRepository", url="ssh://git@127.0.0.1:1/charts", verify=secret, **secret),
        helm_release(f"{name}-{'x' * 54}", **settings),
        helm_release(f"{name}-oci", chartRef={"kind": "OCIRepository", "name": "app"}),
        helm_release(f"{name}-git", chart=chart_from("GitRepository", "./charts/app", valuesFiles=["envs/prod.yaml"])),
    ]
    converted = Plugin(api.sandbox)("convert", "-f", "-", stdin=yaml.safe_dump_all(given)).stdout
    stored = api.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", "-o", "yaml", stdin=converted)
    specs = [[body["spec"] for body in yaml.safe_load_all(text)] for text in (stored.stdout, converted)]
    assert specs[0] == specs[1] and len(specs[0]) == 3
