"""A real Prometheus scrapes the real controller, with the rules that docs/operation.md names."""

import re
import subprocess

import pytest
import requests
import yaml

from provisioner import assets, binaries
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.api.set_names import CLUSTER
from provisioner.sandbox.services import free_ports
from tests.support.bundles import Bundle, named
from tests.support.charts import CONFIG, SERVICE, chart
from tests.support.controller import Holds
from tests.support.fleet import Set
from tests.support.waiting import eventually

PROMETHEUS = "2.34.0"
RULES = assets.CONFIG / "prometheus/alerts.yaml"
MANY = "{{ range until 12 }}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c{{ . }}}}\n{{ end }}"


class Prometheus:
    """It has the rules as they are shipped, and a copy in which each waits one second instead of minutes."""

    def __init__(self, folder, target):
        programs = binaries.install(f"prometheus-{PROMETHEUS}", [f"prometheus={PROMETHEUS}"]) / "bin"
        (folder / "rules.yaml").write_text(re.sub(r"(?m)^( +for:) \w+$", r"\1 1s", RULES.read_text()))
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
            "rule_files": [str(RULES), "rules.yaml"],
            "scrape_configs": [{"job_name": "provisioner", "static_configs": [{"targets": [target]}]}],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
        self._address = f"127.0.0.1:{free_ports(1)[0]}"
        self._session = requests.Session()
        self._session.trust_env = False
        argv = [programs / "prometheus", f"--web.listen-address={self._address}"]
        self.process = subprocess.Popen(argv, cwd=folder, stderr=subprocess.DEVNULL)

    def _get(self, path, **query):
        try:
            response = self._session.get(f"http://{self._address}/api/v1/{path}", params=query, timeout=30)
        except requests.ConnectionError as error:
            raise AssertionError("Prometheus does not answer") from error
        assert response.ok, response.text
        return response.json()["data"]

    def query(self, expression):
        return self._get("query", query=expression)["result"]

    def alerts(self, *states):
        alerts = [alert for alert in self._get("alerts")["alerts"] if alert["state"] in states]
        assert not any("error expanding" in alert["annotations"]["summary"] for alert in alerts)
        return {(alert["labels"]["alertname"], alert["labels"].get("name")) for alert in alerts}

    def wait_for(self, expected):
        def check():
            assert expected - self.alerts("firing") == set()
            return True

        eventually(check)


@pytest.fixture
def shard():
    """So that the controller sees no bundle of another test."""
    return {"alerts": named()}


@pytest.fixture
def holds(tmp_path):
    return Holds(tmp_path)


@pytest.fixture
def controller(process, shard, holds):
    return process.ensure(flags=("--fleet", f"--shard-selector=alerts={shard['alerts']}"), before_helm=holds.script)


@pytest.fixture
def prometheus(controller, tmp_path):
    server = Prometheus(tmp_path, f"127.0.0.1:{controller.port}")
    yield server
    server.process.kill()
    server.process.wait()


@pytest.mark.slow
def test_every_alert_fires_and_none_for_a_sound_bundle(api, web, new_bundle, shard, holds, controller, prometheus):
    def in_shard(bundle):
        bundle.metadata["labels"] = shard
        return bundle

    sound, drifting, cut_off = (in_shard(new_bundle()) for _ in range(3))
    for bundle, template in ((sound, CONFIG), (drifting, MANY), (cut_off, CONFIG)):
        bundle.apply(chart(template)).wait("Ready")
    eventually(lambda: len(prometheus.query('provisioner_bundle_ready{reason="Ready"}')) == 3)
    eventually(lambda: not prometheus.alerts("pending", "firing"))

    broken = in_shard(new_bundle()).apply(chart(SERVICE), {"bad": True}, notify=[{"secret": {"name": named()}}])
    doubtful = in_shard(new_bundle()).apply(chart(CONFIG, files={"values.yaml": "greeting: hi"}), {"greting": "yo"})
    api.request("DELETE", api.path("ConfigMap", "", drifting.namespace))
    del web.routes[cut_off.path]
    api.patch("BundleDeployment", cut_off.name, "", {"metadata": {"annotations": {"core.rukpak.io/retry": "1"}}})
    of_bundles = {
        ("BundleNotReady", broken.name),
        ("BundleNotificationsFail", broken.name),
        ("BundleHasWarnings", doubtful.name),
        ("BundleSourceIsDown", cut_off.name),
        ("BundleDriftKeepsReturning", None),
    }
    prometheus.wait_for(of_bundles)
    assert sound.name not in dict.fromkeys(name for _, name in prometheus.alerts("pending", "firing"))

    bad_set = Set(api, web)
    bad_set.apply(bad_set.entry(), clusterSelector={"matchLabels": {"no key": "a"}})
    entry = {"name": bad_set.name, "namespace": SYSTEM_NAMESPACE, "labels": {CLUSTER: "empty"}}
    api.apply({"kind": "Secret", "metadata": entry})
    prometheus.wait_for(of_the_hub := {("BundleSetIsStalled", bad_set.name), ("BundleMemberIsDown", None)})
    api.delete("Secret", bad_set.name, SYSTEM_NAMESPACE)
    bad_set.delete().gone()

    crowd = [in_shard(holds.hold(Bundle(api, web, named(), sound.namespace))) for _ in range(101)]
    try:
        for bundle in crowd:
            bundle.apply(source=sound.spec["source"])
        prometheus.wait_for({("BundleProvisionerIsBehind", None)})
    finally:
        controller.kill()
        for bundle in crowd:
            api.patch("BundleDeployment", bundle.name, "", {"metadata": {"finalizers": None}})
            bundle.delete()
    prometheus.wait_for({("BundleProvisionerHasNoLeader", None)})

    shown = {name for name, _ in of_bundles | of_the_hub}
    shown |= {
        "BundleProvisionerIsBehind",
        "BundleProvisionerHasNoLeader",
    }
    assert {rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]} == shown
