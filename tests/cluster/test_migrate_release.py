"""`kubectl bundle migrate` and `diff` for a release that stock Helm made."""

import json
import subprocess

import pytest
import yaml

from provisioner import binaries
from provisioner.api.names import SYSTEM_NAMESPACE
from tests.support import charts
from tests.support.plugin import Plugin

PASSWORD = "Xq7L&Rt9K-word"
ECHO = """\
apiVersion: v1
kind: Secret
metadata: {name: echo}
stringData: {awkward: {{ toJson .Values.awkward | quote }}, password: {{ .Values.db.password | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: numbers}
data: {set: "{{ .Values.account }} {{ .Values.huge }}", file: "{{ .Values.bytes }}"}
"""
DEFAULTS = "db: {password: default}\nawkward: {removed: default, empty: default}\n"
CHART = charts.chart(charts.CONFIG, ECHO, files={"values.yaml": DEFAULTS})
AWKWARD = {
    "removed": None,
    "empty": "",
    "texts": [
        "no",
        "012",
        "1e3",
        "0x1f",
        "null",
        "~",
        "12:30",
        "2024-01-02",
        " x ",
        "<no value>",
        "é😀",
        "a\x85b\u2028c",
    ],
    "blocks": ["a\n---\nb\n", "a \n\n", "\ta\r\nb", "\n"],
    "others": [[], {}, None, False, 0, 1.5, 1e-7, 1e21, 123456789012, [{"on": 1}]],
    "volume": {"emptyDir": {}},
    "012": {"y": "n", "<<": "=", "a.b/c": 1},
}


@pytest.fixture
def plugin(api):
    return Plugin(api.sandbox)


@pytest.fixture
def by_hand(api, bundle, tmp_path):
    def run(*flags, version=binaries.HELM_VERSION, chart=CHART, succeeds=True):
        (tmp_path / "app.tgz").write_bytes(charts.tgz(chart))
        command = [binaries.helm(version), "upgrade", "--install", bundle.name, tmp_path / "app.tgz", *flags]
        command += [f"--kubeconfig={api.sandbox.kubeconfig}", f"--namespace={bundle.namespace}"]
        result = subprocess.run(command, capture_output=True, text=True, env={"HOME": str(tmp_path)})
        assert (result.returncode == 0) == succeeds, result.stderr

    return run


def migrate(plugin, bundle, *flags, code=0):
    return plugin("migrate", "-f", "-", *flags, stdin=json.dumps(bundle.manifest()), code=code)


def comments(result):
    return "\n".join(line for line in result.stdout.splitlines() if line.startswith("#"))


def test_applying_the_output_changes_no_data(plugin, bundle, by_hand, either_helm, helm_version, tmp_path):
    (tmp_path / "given.yaml").write_text(yaml.safe_dump({"awkward": AWKWARD, "bytes": 5_000_000}, default_style='"'))
    flags = ["--values", tmp_path / "given.yaml", "--set", f"db.password={PASSWORD},account=123456789012"]
    by_hand(*flags, "--set", "huge=9007199254740993", version=helm_version)

    def data():
        return [bundle.get("Secret", "echo")["data"], bundle.get("ConfigMap", "numbers")["data"]]

    before = data()
    assert before[1] == {"set": "123456789012 9007199254740993", "file": "5e+06"}
    result = migrate(plugin, bundle.define(CHART))
    assert "#   db.password" in comments(result) and "# Disruption to expect:\n#   none" in comments(result)
    for text in (comments(result), result.stderr):
        assert "may be passwords" in text and "valuesFrom" in text and PASSWORD not in text
    subprocess.run(["kubectl", "apply", "-f", "-"], input=result.stdout, text=True, env=plugin.env, check=True)
    bundle.installed(2)
    assert data() == before
    assert "already belongs to a BundleDeployment" in migrate(plugin, bundle, code=2).stderr


def test_the_spec_and_its_secrets_win_and_the_plan_says_what_changes(api, plugin, bundle, by_hand):
    old = CHART | {"templates/service.yaml": charts.SERVICE, "templates/claim.yaml": charts.VOLUME}
    by_hand("--set", f"db.password={PASSWORD},db.user=app,greeting=old,gone=1", chart=old)
    metadata = {"name": bundle.name, "namespace": SYSTEM_NAMESPACE}
    api.apply({"kind": "Secret", "metadata": metadata, "stringData": {"values.yaml": f"db: {{password: {PASSWORD}}}"}})
    bundle.define(CHART, config={"valuesFrom": [{"secret": {"name": bundle.name}}]})
    output = migrate(plugin, bundle.define(values={"greeting": "new", "gone": None}), "-o", "json").stdout
    plan = json.loads(output)
    written = yaml.safe_load(plan["bundleDeployment"]["spec"]["config"]["values"])
    assert written == {"db": {"user": "app"}, "greeting": "new", "gone": None} and PASSWORD not in output
    assert (plan["keptValues"], plan["overriddenValues"]) == (["db.user"], ["gone", "greeting"])
    for section, kind in (("disruption", "ConfigMap"), ("replaced", "Service"), ("leftAlone", "PersistentVolumeClaim")):
        assert [row.split()[0] for row in plan[section]] == [kind]


def test_a_teams_secret_provides_one_value_and_is_advised_for_the_rest(api, plugin, bundle, by_hand):
    by_hand("--set", f"db.password={PASSWORD},db.user=app")
    secret = {"name": "db", "namespace": bundle.namespace}
    api.apply({"kind": "Secret", "metadata": secret, "stringData": {"password": PASSWORD}})
    entries = [{"secret": secret, "key": "password", "targetPath": "db.password"}, {"secret": secret, "optional": True}]
    result = migrate(plugin, bundle.define(CHART, config={"valuesFrom": entries}), "-o", "json")
    plan = json.loads(result.stdout)
    assert (plan["keptValues"], plan["overriddenValues"]) == (["db.user"], []) and PASSWORD not in result.stdout
    assert f"[{{secret: {{name: {bundle.name}-values, namespace: {bundle.namespace}}}}}]" in plan["warning"]
    assert SYSTEM_NAMESPACE not in plan["warning"]
    assert "Skipped the optional spec.config.valuesFrom[1]" in result.stderr


def test_diff_and_migrate_from_a_file_name_the_values_that_would_be_lost(plugin, bundle, by_hand, tmp_path):
    by_hand("--set", f"db.password={PASSWORD}")
    (tmp_path / "old.yaml").write_text("")
    bundle.define(CHART, adopt={"enabled": True})
    planned = migrate(plugin, bundle, "--from", tmp_path / "old.yaml", code=1).stdout
    compared = plugin("diff", "-f", "-", stdin=json.dumps(bundle.manifest()), code=2).stderr
    for text in (planned, compared):
        assert "would lose it: db.password." in text and PASSWORD not in text
    plugin("diff", "-f", "-", stdin=json.dumps(bundle.define(values="db: {password: null}").manifest()), code=1)


def test_a_release_that_is_missing_or_not_settled_is_explained(api, plugin, new_bundle, bundle, by_hand):
    chart = charts.chart(charts.SERVICE)
    by_hand(chart=chart)
    misnamed = new_bundle(namespace=bundle.namespace).define(chart)
    assert f'but there is "{bundle.name}" in {bundle.namespace}' in migrate(plugin, misnamed, code=2).stderr
    by_hand("--set", "bad=true", chart=chart, succeeds=False)
    failed = migrate(plugin, bundle.define(chart), code=2).stderr
    assert "is failed at revision 2" in failed and f"helm rollback {bundle.name} 1" in failed
    pending = {"metadata": {"labels": {"status": "pending-upgrade"}}}
    api.patch("Secret", f"sh.helm.release.v1.{bundle.name}.v2", bundle.namespace, pending)
    assert "wait until Helm has finished" in migrate(plugin, bundle, code=2).stderr
