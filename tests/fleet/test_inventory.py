"""`kubectl bundle cluster`, stored kubeconfigs and ClusterProfiles, on real control planes."""

import base64
import json
import shlex

import pytest
import yaml

from provisioner import assets
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.api.set_names import CLUSTER
from provisioner.fleet.inventory.account import Account
from provisioner.fleet.inventory.entry import PROFILE_GROUP
from provisioner.sandbox.services import free_ports
from tests.support.fleet import Set
from tests.support.waiting import eventually

EXEC = "client.authentication.k8s.io/v1"


@pytest.fixture
def account(api):
    return Account(api.uid("Namespace", "kube-system"))


@pytest.fixture
def sites(api, members, account):
    """Two members, which are in no inventory yet."""
    for site in members[:2]:
        site.line.mend()
    yield members[:2]
    api.request("DELETE", api.path("Secret", "", SYSTEM_NAMESPACE), labelSelector=CLUSTER)
    for site in members[:2]:
        for kind in ("Secret", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"):
            site.api.delete(kind, account.name, "kube-system")


@pytest.fixture(scope="module")
def providers(tmp_path_factory):
    """A folder with a provider file. Its plugin notes how it was called, and prints the file `answer`."""
    folder = tmp_path_factory.mktemp("providers")
    script = f'cd {shlex.quote(str(folder))}; echo "$*" > arguments; echo "$KUBERNETES_EXEC_INFO" > request; cat answer'
    (folder / "plugin").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "plugin").chmod(0o755)
    plugin = {"apiVersion": EXEC, "command": str(folder / "plugin"), "args": ["ours"], "provideClusterInfo": True}
    (folder / "providers.json").write_text(json.dumps({"providers": [{"name": "manager", "execConfig": plugin}]}))
    return folder


@pytest.fixture
def hub(process, providers):
    return process.ensure(flags=("--fleet", f"--clusterprofile-provider-file={providers}/providers.json"))


@pytest.fixture
def cluster(plugin):
    return lambda *arguments, **options: plugin("cluster", *arguments, **options)


def listed(cluster, **states):
    def check():
        rows = {row["name"]: row for row in json.loads(cluster("list", "-o", "json").stdout)}
        assert {name: row["state"] for name, row in rows.items()} == states, rows
        return [rows]

    return eventually(check)[0]


def admin(site):
    return "--from", site.api.sandbox.kubeconfig


def token_of(kubeconfig):
    return kubeconfig["users"][0]["user"]["token"]


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def stored(api, name):
    return yaml.safe_load(base64.b64decode(api.get("Secret", name, SYSTEM_NAMESPACE)["data"]["value"]))


def all_that_is_shown(api, hub):
    kinds = [api.list("ConfigMap", SYSTEM_NAMESPACE), api.list("BundleSet"), api.list("Event")]
    return json.dumps([kinds, [secret["metadata"] for secret in api.list("Secret", SYSTEM_NAMESPACE)]]) + hub.text()


def test_a_cluster_is_added_served_and_removed(api, hub, sites, cluster, account, edge, tmp_path):
    site, config = sites[0], sites[0].kubeconfig()
    site.controller.ensure()
    secret = token_of(config)
    answer = json.dumps({"apiVersion": EXEC, "kind": "ExecCredential", "status": {"token": secret}})
    plugin = {"apiVersion": EXEC, "command": "echo", "args": [answer], "interactiveMode": "Never"}
    config["users"][0]["user"], config["current-context"] = {"exec": plugin}, "elsewhere"
    (tmp_path / "ca.crt").write_bytes((site.api.sandbox.state / "pki/ca.crt").read_bytes())
    settings = {"server": site.api.server, "certificate-authority": "ca.crt", "tls-server-name": "localhost"}
    config["clusters"][0]["cluster"] = settings
    (tmp_path / "config").write_text(yaml.safe_dump(config), encoding="utf-8-sig", newline="\r\n")
    server = f"https://127.0.0.1:{site.line.port}"
    source = "--from", tmp_path / "config", "--from-context=sandbox"

    added = cluster("add", "oslo", *source, "--server", server, "--label=tier=edge", "--label=old=1")
    assert added.stdout.startswith("Added oslo") and not added.stderr
    kubeconfig = stored(api, "oslo")
    assert kubeconfig["clusters"][0]["cluster"] == {
        "server": server,
        "certificate-authority-data": encoded(tmp_path / "ca.crt"),
        "tls-server-name": "localhost",
    }
    assert secret not in str(kubeconfig)
    edge.greet("hello").wait()
    edge.greet("again").wait()
    assert site.greeting(edge.name) == "again"
    as_hub = site.api.acting_as(account.user)
    for path in ("/api/v1/secrets", "/api/v1/namespaces", "/api/v1/namespaces/default"):
        assert as_hub.request("GET", path).status_code == 403

    updated = cluster("add", "oslo", "--from", "/dev/stdin", "--label=old-,new=2", stdin=json.dumps(site.kubeconfig()))
    assert updated.stdout.startswith("Updated oslo")
    assert listed(cluster, oslo="Reachable")["oslo"]["labels"] == {"new": "2", "tier": "edge"}
    table = cluster("list", "-l", "new in (2)")
    assert table.stdout.split()[4:] == ["oslo", "Reachable", "Secret", "new=2,tier=edge"] and not table.stderr
    assert not cluster("list", "-l", "old").stdout
    assert token_of(kubeconfig) not in all_that_is_shown(api, hub) + added.stdout + updated.stdout

    installation = site.installation(edge.name)
    assert "does not lead to oslo" in cluster("remove", "oslo", *admin(sites[1]), code=2).stderr
    assert "revoked the hub's login. Nothing is uninstalled" in cluster("remove", "oslo", *admin(site)).stdout
    assert not api.get("Secret", "oslo", SYSTEM_NAMESPACE) and not site.api.get("Secret", account.name, "kube-system")
    eventually(lambda: as_hub.request("GET", as_hub.path("BundleDeployment")).status_code == 403)
    assert site.installation(edge.name) == installation


def test_a_refusal_changes_nothing(api, hub, sites, cluster, account):
    first, second = sites
    cluster("add", "oslo", *admin(first))
    api.apply({"kind": "Secret", "metadata": {"name": "taken", "namespace": SYSTEM_NAMESPACE}})
    before = api.list("Secret", SYSTEM_NAMESPACE)
    for arguments, cause in [
        (("bergen", *admin(first)), "already in the inventory as oslo"),
        (("oslo", *admin(second)), "the name of another cluster"),
        (("taken", *admin(second)), "is not the entry"),
        (("lima", *admin(second), "--system-namespace=absent"), "check --context and --system-namespace"),
        (("lima", *admin(second), "--server", first.api.server), "new login does not work"),
    ]:
        assert cause in cluster("add", *arguments, code=2).stderr
    assert api.list("Secret", SYSTEM_NAMESPACE) == before
    for kind in ("Secret", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"):
        assert not second.api.get(kind, account.name, "kube-system")

    revoking = cluster("remove", "oslo").stderr.partition("run there: kubectl")[2]
    first.api.kubectl(*revoking.split())
    eventually(lambda: not first.api.get("Secret", account.name, "kube-system"))


def test_what_stands_in_the_hubs_way_is_a_note(api, hub, sites, cluster, account, web):
    closed = f"https://127.0.0.1:{free_ports(1)[0]}"
    assert "does not answer from here" in cluster("add", "oslo", *admin(sites[0]), "--server", closed).stderr
    listed(cluster, oslo="Unreachable")

    site, policy = sites[1], assets.CONFIG / "tenants/policy.yaml"
    bundle = Set(api, web).entry()
    body = {"apiVersion": "core.rukpak.io/v1alpha2", "kind": "BundleDeployment", "metadata": {"name": "tried"}}

    def may_write():
        path = site.api.path("BundleDeployment")
        return site.api.acting_as(account.user).request("POST", path, body | {"spec": bundle["spec"]}, dryRun="All").ok

    site.api.kubectl("apply", "-f", policy)
    try:
        eventually(lambda: f"Add {account.user} to tenantPolicy" in cluster("add", "lima", *admin(site)).stderr)
        assert not may_write()
        chart, exempt = assets.BUNDLES / "bundle-provisioner", f"--set=tenantPolicy.exemptUsers={{{account.user}}}"
        only = "--set=tenantPolicy.enabled=true", "--show-only=templates/tenant-policy.yaml"
        rendered = site.api.helm("template", chart.name, chart, "-n", SYSTEM_NAMESPACE, exempt, *only)
        site.api.kubectl("apply", "-f", "-", stdin=rendered)
        eventually(may_write)
    finally:
        site.api.kubectl("delete", "-f", policy)


def test_a_member_without_the_crd_and_a_hub_that_is_away(api, hub, sites, cluster):
    site = sites[1]
    site.controller.stop()
    for bundle in site.api.list("BundleDeployment"):
        site.api.patch("BundleDeployment", bundle["metadata"]["name"], "", {"metadata": {"finalizers": None}})
    site.api.kubectl("delete", "-f", assets.CRD)
    try:
        assert "has no BundleDeployment CRD" in cluster("add", "lima", *admin(site)).stderr
        listed(cluster, lima="NoController")
    finally:
        site.api.kubectl("apply", "-f", assets.CRD)
    hub.stop()
    assert "No hub is running" in cluster("list").stderr

    api.kubectl("create", "namespace", "no-hub")
    cluster("add", "lima", *admin(site), "--system-namespace=no-hub")
    shown = cluster("list", "--system-namespace=no-hub")
    assert "Unknown" in shown.stdout and "No hub has reported" in shown.stderr


def test_stored_kubeconfigs(api, hub, sites, cluster, tmp_path):
    first, second = sites

    def register(site, name, user):
        config = site.kubeconfig() | {"users": [{"name": "admin", "user": user}]}
        site.register(name, "\ufeff" + yaml.safe_dump(config).replace("\n", "\r\n"))

    (tmp_path / "token").write_text(secret := token_of(first.kubeconfig()))
    touch = {"apiVersion": EXEC, "command": "touch", "args": [f"{tmp_path}/ran"], "interactiveMode": "Never"}
    register(first, "runs", {"exec": touch})
    register(first, "reads", {"tokenFile": f"{tmp_path}/token"})
    register(first, "stale", {"token": "a-revoked-token"})
    first.register("damaged", f"users: [{{token: {secret}")

    # As Cluster API writes it. The sandbox's server takes client certificates only when it is told to.
    box, pki = second.api.sandbox, second.api.sandbox.state / "pki"
    argv = json.loads((box.services.folder / "kube-apiserver.json").read_text())["argv"]
    box.services.stop("kube-apiserver")
    box.services.start("kube-apiserver", [*argv, f"--client-ca-file={pki}/ca.crt"])
    eventually(lambda: box.answers("/readyz"))
    second.api.kubectl(
        "create", "clusterrolebinding", "by-certificate", "--clusterrole=cluster-admin", "--user=sandbox-server"
    )
    pair = {"client-certificate-data": encoded(pki / "server.crt"), "client-key-data": encoded(pki / "server.key")}
    register(second, "lima", pair)
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": api.uid("Namespace", "default")}
    api.patch("Secret", "lima", SYSTEM_NAMESPACE, {"metadata": {"ownerReferences": [owner]}})

    invalid = dict.fromkeys(("runs", "reads", "damaged"), "InvalidEntry")
    rows = listed(cluster, **invalid, stale="LoginRefused", lima="Reachable")
    assert "never runs" in rows["runs"]["message"] and "tokenFile names a file" in rows["reads"]["message"]
    assert not (tmp_path / "ran").exists()
    shown = all_that_is_shown(api, hub)
    assert not any(text in shown for text in (secret, "a-revoked-token", pair["client-key-data"]))

    assert "belongs to the Namespace default" in cluster("add", "lima", *admin(second), code=2).stderr
    assert "only its label is removed" in cluster("remove", "lima").stderr
    assert stored(api, "lima")["users"][0]["user"] == pair
    api.delete("Secret", "lima", SYSTEM_NAMESPACE)
    cluster("add", "runs", *admin(first))
    listed(cluster, **invalid | {"runs": "Reachable"}, stale="LoginRefused")


def profile_crd(version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"clusterprofiles.{PROFILE_GROUP}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": PROFILE_GROUP,
            "scope": "Namespaced",
            "names": {"kind": "ClusterProfile", "plural": "clusterprofiles"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.mark.parametrize(("version", "field"), [("v1alpha1", "credentialProviders"), ("v1alpha2", "accessProviders")])
def test_cluster_profiles(api, hub, sites, cluster, providers, edge, version, field):
    site, config = sites[0], sites[0].kubeconfig()
    site.controller.ensure()
    answer = {"apiVersion": EXEC, "kind": "ExecCredential", "status": {"token": token_of(config)}}
    (providers / "answer").write_text(json.dumps(answer))
    extensions = [
        {"name": "client.authentication.k8s.io/exec", "extension": {"clusterName": version}},
        {"name": f"clusterprofiles.{PROFILE_GROUP}/exec/additional-args", "extension": ["theirs"]},
    ]

    def publish(name, provider="manager", healthy="True"):
        status = {
            field: [{"name": provider, "cluster": config["clusters"][0]["cluster"] | {"extensions": extensions}}],
            "conditions": [{"type": "ControlPlaneHealthy", "status": healthy, "message": "etcd has no leader"}],
        }
        metadata = {"name": name, "namespace": SYSTEM_NAMESPACE, "labels": {"tier": "edge"} if name == "oslo" else {}}
        head = {"apiVersion": f"{PROFILE_GROUP}/{version}", "kind": "ClusterProfile"}
        return api.apply(head | {"metadata": metadata, "status": status})

    crd = api.apply(profile_crd(version))["metadata"]["name"]
    try:
        eventually(lambda: publish("oslo"))
        publish("foreign", provider="unlisted")
        edge.greet(version).wait(oslo="Ready")
        assert site.greeting(edge.name) == version
        assert (providers / "arguments").read_text() == "ours\n"
        assert json.loads((providers / "request").read_text())["spec"]["cluster"]["config"] == {"clusterName": version}
        assert "belongs to its cluster manager" in cluster("remove", "oslo", code=2).stderr

        installation = site.installation(edge.name)
        publish("oslo", healthy="False")
        rows = listed(cluster, oslo="Unreachable", foreign="InvalidEntry")
        assert "etcd has no leader" in rows["oslo"]["message"] and "has unlisted" in rows["foreign"]["message"]
        publish("oslo")
        listed(cluster, oslo="Reachable", foreign="InvalidEntry")
        assert token_of(config) not in all_that_is_shown(api, hub)
    finally:
        api.kubectl("delete", "crd", crd)
    eventually(lambda: 'provisioner_member_up{cluster="oslo"}' not in hub.metrics())
    assert site.installation(edge.name) == installation
