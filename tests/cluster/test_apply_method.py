"""Client-side and server-side apply: a release keeps its method, unless `helm.serverSide` chooses one."""

import json

from provisioner.api.names import owner_labels
from tests.support import charts
from tests.support.charts import CONFIG, SERVICE, chart
from tests.support.controller import HELM_3

# Server-side apply refuses a name that stands twice, and a change to Recreate while the default rollingUpdate is live.
WEB = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  {{- if .Values.recreate }}
  strategy: {type: Recreate}
  {{- end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: localhost/busybox:{{ .Values.tag | default 1 }}
        {{- if .Values.twice }}
        env: [{name: MODE, value: first}, {name: MODE, value: second}]
        {{- end }}
"""
FILES = chart(CONFIG, WEB, SERVICE)
ADOPT = {"enabled": True}


def method(bundle):
    return json.loads(bundle.helm("get", "metadata", bundle.name, "-o", "json"))["applyMethod"]


def image(bundle):
    return bundle.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"]


def install_client_side(bundle, folder, *flags):
    bundle.helm("install", bundle.name, charts.write(FILES, folder), "--server-side=false", *flags)


def test_an_adopted_client_side_release_upgrades_with_an_env_name_twice(bundle, controller, tmp_path):
    install_client_side(bundle, tmp_path, "--set=twice=true")
    bundle.apply(FILES, {"twice": True, "tag": 2}, adopt=ADOPT).wait("Ready", timeout=30)
    assert (image(bundle), method(bundle)) == ("localhost/busybox:2", "csa")
    for kind, name in (("Deployment", "web"), ("ConfigMap", "settings")):  # The upgrade changed only the first.
        assert owner_labels(bundle.name).items() <= bundle.get(kind, name)["metadata"]["labels"].items()


def test_an_adopted_client_side_release_later_changes_to_recreate(bundle, controller, tmp_path):
    install_client_side(bundle, tmp_path)
    bundle.apply(FILES, adopt=ADOPT).wait("Ready")
    bundle.apply(values={"recreate": True}).wait("Ready", timeout=30)
    assert bundle.get("Deployment", "web")["spec"]["strategy"] == {"type": "Recreate"}
    assert method(bundle) == "csa"


def test_a_new_release_is_server_side(bundle, controller):
    bundle.apply(FILES).wait("Ready")
    assert method(bundle) == "ssa"


def test_always_moves_a_client_side_release_to_the_server(bundle, controller, tmp_path):
    install_client_side(bundle, tmp_path)
    bundle.apply(FILES, {"tag": 2}, adopt=ADOPT, helm={"serverSide": "Always"}).wait("Ready")
    assert (image(bundle), method(bundle)) == ("localhost/busybox:2", "ssa")


def test_never_installs_upgrades_and_rolls_back_what_the_server_would_refuse(bundle, either_helm):
    bundle.apply(FILES, {"twice": True}, helm={"serverSide": "Never"}, onFailure="Rollback").wait("Ready")
    bundle.apply(values={"twice": True, "recreate": True, "tag": 2}).wait("Ready")
    bundle.apply(values={"twice": True, "recreate": True, "tag": 3, "bad": True})
    bundle.wait("Ready", "False", "UpgradeFailed", ["99999", "Rolled back to revision 2"])
    assert image(bundle) == "localhost/busybox:2"


def test_always_on_helm_3_names_the_field(bundle, process):
    process.ensure(helm=HELM_3)
    bundle.apply(FILES, helm={"serverSide": "Always"}).wait("Ready", "False", "InstallFailed", "spec.helm.serverSide")
    assert bundle.revisions() == {}
