"""`kubectl bundle`, through the real kubectl, against the real control plane and controller."""

import base64
import json
import signal

import pytest
import yaml

from provisioner import binaries
from provisioner.sandbox.services import free_ports
from tests.support import charts
from tests.support.controller import HELM_3
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

HOSTILE = "Visit [bold red]the page[/] :smile: {{ .Values.escape }}[31mnow " + "wide " * 40 + "end"
SECRET = """\
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {word: {{ .Values.word | quote }}, pin: "7"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: client}
data:
  url: "db://app:{{ .Values.word }}@db"
  home: {{ (lookup "v1" "Namespace" "" .Release.Namespace).metadata.uid | default "no lookup" | quote }}
  revision: "{{ .Release.Revision }}"
"""


@pytest.fixture
def plugin(api, controller):
    return Plugin(api.sandbox)


def test_a_ready_bundle_shows_its_objects_and_its_notes_as_mere_text(plugin, bundle):
    bundle.apply(charts.chart(charts.CONFIG, charts.DEPLOYMENT, notes=HOSTILE), {"escape": "\x1b"}).wait("Ready")
    literal = r"Visit [bold red]the page[/] :smile: \x1b[31mnow " + "wide " * 40 + "end"

    piped = plugin("status", bundle.name).stdout
    assert piped.startswith(f"{bundle.name}: Ready")
    assert "✓ Deployment web" in piped and "✓ ConfigMap settings" in piped and "Helm's log" not in piped
    assert literal in piped and "\x1b" not in piped

    coloured = plugin.on_a_terminal("status", bundle.name)
    assert "\x1b[1;32mReady" in coloured and literal in coloured and "\x1b[31m" not in coloured
    assert "\x1b" not in plugin.on_a_terminal("list", NO_COLOR="1")
    assert plugin("notes", f"bd/{bundle.name}").stdout == literal + "\n"


def test_a_failure_exits_with_1_and_a_watch_can_outlast_it(plugin, bundle):
    bundle.apply(charts.chart(charts.SERVICE), {"bad": True})
    failed = plugin("status", bundle.name, "--watch", code=1).stdout
    assert "Failed (InstallFailed)" in failed and "99999" in failed and "Helm's log" in failed

    with plugin.started("status", bundle.name, "--through-failures") as watch:
        assert "Failed: " in watch.stdout.readline()
        bundle.apply(values={"bad": False})
        assert f"{bundle.name}: Ready" in watch.stdout.read()
        assert watch.wait() == 0
    _, newest, *older = plugin("history", bundle.name).stdout.splitlines()
    assert "Succeeded" in newest and "Failed" in older[-1] and "99999" in older[-1]


def test_alike_pods_fold(plugin, bundle):
    bundle.apply(charts.chart(charts.DEPLOYMENT), {"replicas": 5}).installed()
    eventually(lambda: sum("conditions" in each["status"] for each in bundle.api.list("Pod", bundle.namespace)) == 5)

    bundle.wait("Ready", "False", "Unhealthy")
    result = plugin("status", bundle.name, code=1)
    [pods] = [line for line in result.stdout.partition("Objects")[2].splitlines() if "Pod web-" in line]
    assert "and 4 more" in pods and "no nodes available" in pods


def test_a_timeout_has_its_own_code(plugin, bundle):
    bundle.apply(charts.chart(charts.hook("pre-install"))).running_hook()
    assert "not ready after 1s" in plugin("status", bundle.name, "--timeout=1s", code=3).stderr
    bundle.end_hook()


def test_a_user_with_few_rights_sees_the_rest_and_what_is_left_out(plugin, bundle, api, tmp_path):
    bundle.apply(charts.chart(charts.CONFIG, charts.DEPLOYMENT, notes="Enjoy")).wait("Ready")
    account, inside = f"--serviceaccount={bundle.namespace}:default", f"--namespace={bundle.namespace}"
    api.kubectl("create", "clusterrole", bundle.name, "--verb=get", "--resource=bundledeployments")
    api.kubectl("create", "clusterrolebinding", bundle.name, f"--clusterrole={bundle.name}", account)
    config = yaml.safe_load(api.sandbox.kubeconfig.read_text())
    token = api.kubectl("create", "token", "default", inside).stdout.strip()
    config["users"].append({"name": "viewer", "user": {"token": token}})
    config["contexts"].append({"name": "viewer", "context": {"cluster": "sandbox", "user": "viewer"}})
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    viewer = f"--kubeconfig={tmp_path}/config", "status", bundle.name, "--context=viewer"

    shown = plugin(*viewer).stdout
    assert "Left out: the objects" in shown and "secrets is forbidden" in shown and "Enjoy" in shown

    api.kubectl("create", "role", "some", "--verb=get,list", "--resource=secrets,configmaps", inside)
    api.kubectl("create", "rolebinding", "some", "--role=some", account, inside)
    report = json.loads(plugin("-o", "json", *viewer).stdout)
    assert [(each["kind"], each["state"]) for each in report["objects"]] == [("ConfigMap", "Healthy")]
    assert report["leftOut"][0].startswith("Deployment web: ") and report["state"] == "Ready"


def test_mistakes_exit_with_2_and_say_what_to_do(plugin, bundle, api, tmp_path):
    bundle.apply(charts.chart(charts.CONFIG))
    error = plugin("status", f"{bundle.name}\x1b[/]", code=2).stderr
    assert rf'"{bundle.name}\x1b[/]"; did you mean {bundle.name}' in error

    closed = api.sandbox.kubeconfig.read_text().replace(api.server, f"https://127.0.0.1:{free_ports(1)[0]}")
    (tmp_path / "closed").write_text(closed)
    assert "Cannot reach the API server" in plugin("list", "--kubeconfig", tmp_path / "closed", code=2).stderr


def test_suspend_resume_and_retry_steer_the_controller(plugin, bundle, web):
    bundle.define(charts.chart(charts.CONFIG))
    archive = web.routes.pop(bundle.path)
    bundle.apply().wait("Stalled", saying="404")

    plugin("suspend", bundle.name)
    bundle.wait("Ready", "False", "Suspended")
    listed = {each["name"]: each["state"] for each in json.loads(plugin("list", "-o", "json").stdout)}
    assert listed[bundle.name] == "Suspended"
    plugin("resume", bundle.name)
    bundle.wait("Stalled", saying="404")

    web.routes[bundle.path] = archive
    stamp = json.loads(plugin("retry", bundle.name, "-o", "json").stdout)["retry"]
    plugin("status", bundle.name, "--watch")  # The failure from before the retry must not end it.
    assert bundle.status()["lastRetry"] == stamp


def test_logs_follow_one_bundle_and_fall_back_to_the_status(plugin, new_bundle, controller):
    bundle, other = (new_bundle().apply(charts.chart(charts.CONFIG)) for _ in range(2))
    bundle.wait("Ready"), other.wait("Ready")

    messy = f'not JSON about {bundle.name}\n["{bundle.name}"]\n{{"{bundle.name}\n' + controller.output.read_text()
    raw = plugin("logs", bundle.name, "--file=-", "-o", "json", stdin=messy).stdout.splitlines()
    assert raw[3:] and [json.loads(each) for each in raw] == controller.log(bundle.name)[: len(raw)]

    with plugin.started("logs", bundle.name, "-f", "--file", controller.output) as follower:
        assert any("INFO    Install started" in line for line in follower.stdout)
        bundle.apply(values={"greeting": "again"})
        assert any("Upgrade succeeded" in line for line in follower.stdout)
        follower.send_signal(signal.SIGINT)
        assert follower.wait() == 130

    bundle.installed(2)
    fallback = plugin("logs", bundle.name)
    assert "no pod labelled app.kubernetes.io/name=bundle-provisioner" in fallback.stderr
    assert fallback.stdout.strip() == bundle.condition("HelmLog")["message"].strip()


@pytest.mark.slow
def test_a_sandbox_names_its_controllers_log_and_a_missing_crd_is_explained(start_sandbox):
    sandbox = start_sandbox()
    plugin = Plugin(sandbox)
    spec = {
        "provisionerClassName": "core-rukpak-io-helm",
        "installNamespace": "default",
        "source": {"type": "builtin", "builtin": {"name": "absent"}},
        "deletionPolicy": "Orphan",
    }
    manifest = {"apiVersion": "core.rukpak.io/v1alpha2", "kind": "BundleDeployment", "metadata": {"name": "app"}}
    sandbox.kubectl("apply", "-f-", stdin=json.dumps({**manifest, "spec": spec}))
    eventually(lambda: "no built-in bundle" in sandbox.services.log("controller").read_text())
    shown = plugin("logs", "app")
    assert "no built-in bundle" in shown.stdout and not shown.stderr

    sandbox.kubectl("delete", "crd", "bundledeployments.core.rukpak.io", "bundlesets.core.rukpak.io")
    eventually(lambda: not sandbox.answers("/apis/core.rukpak.io/v1alpha2"))
    assert "has no BundleDeployment CRD" in plugin("status", "app", code=2).stderr
    sandbox.down()


def test_diff_shows_an_upgrade_without_its_secrets_and_changes_nothing(plugin, bundle):
    old, new = "old-hunter-2", "it's-the-new-one"
    bundle.apply(charts.chart(SECRET, charts.CONFIG, charts.SERVICE), {"word": old, "greeting": "hi 🙂"}).wait("Ready")
    assert plugin("diff", "-f-", stdin=yaml.safe_dump(bundle.body())).stdout == ""

    before = bundle.body()
    bundle.define(charts.chart(SECRET, charts.CONFIG, charts.CLUSTER_ROLE), yaml.safe_dump({"word": new}))
    source = bundle.spec["source"]["http"]
    source["url"] = source["url"].replace("//", "//me:url-hunter@") + "?signature=hunter"
    for helm in ([], [f"--helm={binaries.helm(HELM_3)}"]):
        result = plugin("diff", "-f-", *helm, stdin=yaml.safe_dump(bundle.manifest()), code=1)
        lines = result.stdout.splitlines()
        assert [line for line in lines if line.startswith("+++")] == [
            f"+++ BundleDeployment {bundle.name} (changed)",
            f"+++ ClusterRole {bundle.name} (created)",
            f"+++ ConfigMap {bundle.name}/client (changed)",
            f"+++ ConfigMap {bundle.name}/settings (changed)",
            f"+++ Secret {bundle.name}/login (changed)",
            f"+++ Service {bundle.name}/web (deleted)",
        ]
        assert {"-  word: '[redacted, old]'", "+  word: '[redacted, new]'", "   pin: '[redacted]'"} <= set(lines)
        assert {"+  url: db://app:[redacted, new]@db", "+  greeting: hello", '+  revision: "2"'} <= set(lines)
        for noise in ("hunter", "the-new-one", base64.b64encode(new.encode()).decode(), "owner-name", "no lookup"):
            assert noise not in result.stdout + result.stderr
    assert bundle.body()["spec"] == before["spec"] and bundle.revisions() == {1: "deployed"}


def test_diff_reads_a_windows_file_and_goes_on_after_errors(plugin, new_bundle, api, tmp_path):
    crd = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.diff.example}
spec:
  group: diff.example
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""
    gadget = "apiVersion: diff.example/v1\nkind: Gadget\nmetadata: {name: one}\n"
    fresh = new_bundle(make_namespace=False).define(charts.chart(gadget, files={"crds/gadgets.yaml": crd}))
    invalid = new_bundle(make_namespace=False).define(charts.chart(charts.CONFIG), timeout="soon")
    refusing = charts.chart(SECRET, '{{ if .Values.strict }}{{ fail (print .Values.word " is weak") }}{{ end }}')
    leaky = new_bundle().define(refusing, {"word": "old-hunter-2"}, hideNotes=True)
    api.kubectl("apply", "-f-", stdin=json.dumps(leaky.manifest()))
    leaky.wait("Ready")

    leaky.define(hideNotes=None)
    removal = plugin("diff", "-f-", stdin=json.dumps(leaky.manifest()), code=1).stdout
    assert [line for line in removal.splitlines()[2:] if line[0] in "+-"] == ["-  hideNotes: true"]

    typo = plugin("diff", "-f-", stdin=json.dumps(leaky.define(hideNote=True).manifest()), code=2).stderr
    assert typo == f'Error: {leaky.name}: strict decoding error: unknown field "spec.hideNote"\n'

    leaky.define(hideNote=None, values={"word": "new-hunter-3", "strict": True})
    listed = {"apiVersion": "v1", "kind": "List", "items": [invalid.manifest(), leaky.manifest()]}
    text = yaml.safe_dump_all([{"kind": "Namespace", "metadata": {"name": "other"}}, None, listed, fresh.manifest()])
    (tmp_path / "all.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    result = plugin("diff", "-f", tmp_path / "all.yaml", "-o", "json", code=2)

    first, second, third = json.loads(result.stdout)
    assert "Skipped Namespace other" in result.stderr and "write a duration" in first["error"]
    assert "[redacted] is weak" in second["error"] and "hunter" not in result.stdout + result.stderr
    assert [each["kind"] for each in third["changes"]] == ["BundleDeployment", "CustomResourceDefinition", "Gadget"]
    assert any("does not exist" in each for each in third["notes"]) and fresh.body() is None
