"""The loopback gateway through which Helm reaches the API server, as Helm and a user see it."""

import asyncio
import base64
import re
import sys

import aiohttp
import pytest
import requests
import yaml

from provisioner.api.names import GROUP, owner_labels
from provisioner.cluster.client import Cluster
from provisioner.helm.gateway.server import Gateway
from tests.support.charts import CONFIG, SERVICE, chart, hook, marker
from tests.support.controller import Holds, is_running
from tests.support.waiting import eventually

ADDRESS = re.compile(r"(http://127\.0\.0\.1:\d+)/([^/]{16,})/?")
# The usual soft limit, which is lower than the number of requests that Helm may have open.
FEW_FILES = ("/bin/sh", "-c", 'ulimit -Sn 1024 && exec "$@"', "sh", sys.executable, "-m", "provisioner")


@pytest.fixture
def holds(process):
    return Holds(process.folder)


@pytest.fixture(autouse=True)
def controller(process, helm_version, holds):
    """It keeps the kubeconfig and the arguments that each Helm process gets."""
    copy = f"{process.folder}/given-$2-$$"
    keep = f'[ "$1" = version ] || {{ echo "$@" > "{copy}.argv"; cp "$KUBECONFIG" "{copy}.kubeconfig"; }}'
    return process.ensure(helm=helm_version, before_helm=f"{keep}\n{holds.script}", program=FEW_FILES)


def given(controller, bundle, what):
    """What each of the bundle's Helm processes got, oldest first."""
    calls = controller.helm_calls(bundle.name)
    return [(controller.folder / f"given-{bundle.name}-{pid}.{what}").read_text() for pid, _ in calls]


def addresses(controller, bundle):
    """The origin and the secret of each action."""
    servers = [
        yaml.safe_load(text)["clusters"][0]["cluster"]["server"] for text in given(controller, bundle, "kubeconfig")
    ]
    assert servers and all(map(ADDRESS.fullmatch, servers)), f"Helm was not given a gateway: {servers}"
    return [ADDRESS.fullmatch(server).groups() for server in servers]


def get(url, headers=None):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, headers=headers, timeout=30)


def is_refused(url):
    try:
        return get(url).status_code in (401, 403, 404, 410)
    except requests.ConnectionError:
        return True


def has_owner_labels(bundle, kind, name):
    return owner_labels(bundle.name).items() <= bundle.get(kind, name)["metadata"].get("labels", {}).items()


def test_helm_gets_no_credentials_no_post_renderer_and_no_user(bundle, controller):
    bundle.restrict("configmaps").apply(chart(CONFIG)).wait("Ready")
    [arguments], [kubeconfig] = given(controller, bundle, "argv"), given(controller, bundle, "kubeconfig")
    assert "--post-renderer" not in arguments and "--kube-as-user" not in arguments
    assert [entry["name"] for entry in yaml.safe_load(kubeconfig).get("users") or [] if entry.get("user")] == []


def test_an_address_needs_its_secret_and_lasts_for_one_action(api, bundle, controller):
    first_hook = bundle.apply(chart(CONFIG, hook("post-install,post-upgrade"))).running_hook()
    [(origin, secret)] = addresses(controller, bundle)
    path = api.path("ConfigMap", "settings", bundle.namespace)
    assert get(f"{origin}/{secret}{path}").json()["data"] == {"greeting": "hello"}
    for wrong in ("", f"/{secret[:-1]}", f"/{secret}0", f"/{secret[::-1]}"):
        assert is_refused(f"{origin}{wrong}{path}")

    bundle.end_hook()
    bundle.wait("Ready")
    assert is_refused(f"{origin}/{secret}{path}")

    bundle.apply(values={"greeting": "again"}).running_hook(other_than=first_hook)
    next_origin, next_secret = addresses(controller, bundle)[1]
    assert get(f"{next_origin}/{next_secret}{path}").ok
    assert is_refused(f"{next_origin}/{secret}{path}")
    bundle.end_hook(other_than=first_hook)
    bundle.wait("Ready")


def test_the_secret_is_never_shown_even_when_the_api_server_goes_away(api, new_bundle, controller, holds):
    waiting, starting = new_bundle(), holds.hold(new_bundle())
    waiting.apply(chart(CONFIG, hook("post-install"))).running_hook()
    starting.apply(chart(CONFIG))
    [(helm, _)] = eventually(lambda: controller.helm_calls(starting.name))
    services = api.sandbox.services
    services.stop("kube-apiserver")
    try:
        holds.release(starting)
        eventually(lambda: not is_running(helm))
    finally:
        services.resume("kube-apiserver")
        services.wait("kube-apiserver", lambda: api.sandbox.answers("/readyz"))

    said = "".join(bundle.everything_said(controller) for bundle in (waiting, starting))
    starting.wait("Ready")
    # Helm may have been stopped with the Lease, and have made the hook anew.
    hook_status = api.path("Pod", "hook", waiting.namespace) + "/status"

    def end_hook_until_ready():
        api.request("PATCH", hook_status, {"status": {"phase": "Succeeded"}}, "application/merge-patch+json")
        return waiting.condition("Ready")["status"] == "True"

    eventually(end_hook_until_ready)
    for bundle in (waiting, starting):
        said += bundle.everything_said(controller) + "".join(given(controller, bundle, "argv"))
    secrets = [secret for bundle in (waiting, starting) for _, secret in addresses(controller, bundle)]
    assert [secret for secret in secrets if secret in said] == []


def test_a_callers_own_identity_headers_are_ignored(api, bundle, controller):
    bundle.restrict("configmaps", "pods").apply(chart(CONFIG, hook("post-install"))).running_hook()
    [(origin, secret)] = addresses(controller, bundle)
    token = yaml.safe_load(api.sandbox.kubeconfig.read_text())["users"][0]["user"]["token"]
    for headers in (
        {},
        {"Authorization": f"Bearer {token}"},
        {"Authorization": "Bearer wrong"},
        {"Impersonate-User": "admin", "Impersonate-Group": "system:masters"},
        {"impersonate-group": "system:masters"},
    ):
        assert get(f"{origin}/{secret}{api.path('ConfigMap', 'settings', bundle.namespace)}", headers).ok
        answer = get(f"{origin}/{secret}{api.path('ConfigMap', '', 'kube-system')}", headers)
        assert answer.status_code == 403, list(headers)
        assert f'User "system:serviceaccount:{bundle.namespace}:deployer" cannot list' in answer.json()["message"]
    bundle.end_hook()
    bundle.wait("Ready")


def test_owner_labels_are_on_live_objects_and_not_in_the_record(bundle):
    def recorded():
        return bundle.helm("get", "manifest", bundle.name) + bundle.helm("get", "hooks", bundle.name)

    files = chart(CONFIG, SERVICE, marker("pre-install"), marker("post-rollback"), hook("test", "check"))
    tested = bundle.apply(files, helm={"test": True}, onFailure="Rollback").end_hook("check")
    bundle.wait("Ready")
    assert "name: settings" in recorded() and GROUP not in recorded()
    for kind, name in (("ConfigMap", "settings"), ("Service", "web"), ("ConfigMap", "pre-install"), ("Pod", "check")):
        assert has_owner_labels(bundle, kind, name), f"{kind} {name}"
    assert bundle.uid("Pod", "check") == tested

    # The rollback has to make the ConfigMap anew, and to change the Service back.
    bundle.apply(chart(SERVICE.replace("80", "81"), hook("post-upgrade"))).end_hook(phase="Failed")
    bundle.wait("Ready", "False", "UpgradeFailed", "Rolled back to revision 1")
    assert "name: settings" in recorded() and GROUP not in recorded()
    for kind, name in (("ConfigMap", "settings"), ("Service", "web"), ("ConfigMap", "post-rollback")):
        assert has_owner_labels(bundle, kind, name), f"{kind} {name}"


@pytest.mark.parametrize("uninstalled", [False, True], ids=["deployed", "uninstalled"])
def test_a_refused_action_changes_no_object_and_no_record(api, bundle, uninstalled):
    def versions():
        found = [body["metadata"] for kind in ("ConfigMap", "Secret") for body in api.list(kind, bundle.namespace)]
        return {metadata["name"]: metadata["resourceVersion"] for metadata in found}

    # The history is full, so Helm would trim it before it stores another revision.
    bundle.apply(chart(CONFIG), helm={"historyLimit": 2}).installed(revision=1)
    bundle.apply(values={"greeting": "second"}).installed(revision=2)
    if uninstalled:
        bundle.apply(suspend=True).wait("Ready", "False", "Suspended")
        bundle.helm("uninstall", bundle.name, "--keep-history")
    api.apply({"kind": "ConfigMap", "metadata": {"name": "theirs", "namespace": bundle.namespace}})
    before = versions()

    files = chart(CONFIG, CONFIG.replace("settings", "theirs"), marker("pre-install"), marker("pre-upgrade"))
    bundle.apply(files, {"greeting": "third"}, suspend=None)
    bundle.wait("Installed", "False", saying=[f"ConfigMap {bundle.namespace}/theirs", "spec.adopt.enabled"])
    assert versions() == before
    assert bundle.revisions() == {1: "superseded", 2: "uninstalled" if uninstalled else "deployed"}


def leaks(bundle, controller, value):
    said = bundle.everything_said(controller)
    return [form for form in (value, base64.b64encode(value.encode()).decode().rstrip("=")) if form in said]


def test_a_secret_with_a_misspelt_kind_key_leaks_no_value(bundle, controller):
    secret = """\
apiVersion: v1
knd: Secret
metadata: {name: login}
stringData: {password: {{ print "plain-" .Release.Name }}}
data: {token: {{ print "encoded-" .Release.Name | b64enc }}}
"""
    message = bundle.apply(chart(secret)).wait("Installed", "False", "InstallFailed")
    assert "kind" in message.lower()
    assert leaks(bundle, controller, f"plain-{bundle.name}") + leaks(bundle, controller, f"encoded-{bundle.name}") == []


def test_a_secret_that_a_template_looked_up_leaks_no_value(api, bundle, controller):
    password, metadata = f"looked-up-{bundle.name}", {"name": "login", "namespace": bundle.namespace}
    api.apply({"kind": "Secret", "metadata": metadata, "stringData": {"password": password}})
    template = """\
{{ $password := (lookup "v1" "Secret" .Release.Namespace "login").data.password }}
{{ fail (printf "Too weak: %s, stored as %s" (b64dec $password) $password) }}
"""
    bundle.apply(chart(template)).wait("Installed", "False", "InstallFailed", "Too weak")
    assert leaks(bundle, controller, password) == []


@pytest.mark.slow
def test_a_chart_with_more_objects_than_open_files_installs(api, bundle):
    many = "{{ range until 1200 }}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: item-{{ . }}}\n{{ end }}"
    ours = {"labelSelector": ",".join(map("=".join, owner_labels(bundle.name).items()))}
    bundle.apply(chart(many), drift={"mode": "Disabled"}).wait("Ready", timeout=180)
    assert bundle.revisions() == {1: "deployed"}
    assert len(api.list("ConfigMap", bundle.namespace, **ours)) == 1200
    api.request("DELETE", api.path("ConfigMap", "", bundle.namespace), **ours)  # They would slow later tests down.


def test_without_the_lease_it_passes_reads_on_and_no_write(api, bundle):
    path = api.path("ConfigMap", "", bundle.namespace)

    async def scenario():
        cluster = await Cluster.connect(str(api.sandbox.kubeconfig))
        cluster.may_write = lambda: False
        try:
            async with (
                Gateway.serve() as gateway,
                gateway.open(cluster, lambda request, forward: forward(request)) as address,
                aiohttp.ClientSession() as helm,
            ):
                read = await helm.get(address.url + path)
                write = await helm.post(address.url + path, json={"metadata": {"name": "late"}})
                return read.status, write.status, (await write.json())["message"]
        finally:
            await cluster.close()

    assert asyncio.run(scenario()) == (200, 503, "This controller does not hold its Lease")
    assert bundle.get("ConfigMap", "late") is None


MANY = """\
{{ range until 20 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: part-{{ printf "%02d" . }}}
{{ end }}"""


def test_a_clash_among_many_new_objects_is_found(api, bundle, controller):
    api.apply({"kind": "ConfigMap", "metadata": {"name": "part-19", "namespace": bundle.namespace}})
    bundle.apply(chart(MANY)).wait("Installed", "False", saying=["1 object already exists", "part-19"])
    assert bundle.get("ConfigMap", "part-00") is None


def test_many_new_objects_need_no_right_to_list_them(api, bundle, controller):
    bundle.restrict()
    rules = [
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "patch"]},
    ]
    api.apply({"kind": "Role", "metadata": {"name": "deployer", "namespace": bundle.namespace}, "rules": rules})
    bundle.apply(chart(MANY)).wait("Ready")
    assert bundle.get("ConfigMap", "part-19")
