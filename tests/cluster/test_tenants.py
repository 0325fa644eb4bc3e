"""The tenant policy, on a real API server. Each team has a namespace, a user and the account `deployer`."""

import json
import subprocess
import sys

import pytest
import yaml

from provisioner import assets
from provisioner.api.names import COLLECTION
from tests.support import rukpak
from tests.support.bundles import Bundle, http, named
from tests.support.charts import CONFIG, chart
from tests.support.objects import down, records
from tests.support.waiting import eventually

SYSTEM, RBAC = "rukpak-system", "rbac.authorization.k8s.io"
URL = "https://charts.example/app.tgz"


def bind(api, user, role, namespace=""):
    kind = "RoleBinding" if namespace else "ClusterRoleBinding"
    metadata = {"name": f"{user}-{role}", **({"namespace": namespace} if namespace else {})}
    subjects = [{"apiGroup": RBAC, "kind": "User", "name": user}]
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    api.apply({"kind": kind, "metadata": metadata, "roleRef": role, "subjects": subjects})


def grant(api, user, namespace="", **rule):
    name = named()
    api.apply({"kind": "ClusterRole", "metadata": {"name": name}, "rules": [{"apiGroups": [""], **rule}]})
    bind(api, user, name, namespace)


class Team:
    """`bundle` is written as the team's user."""

    def __init__(self, api, bundle):
        self.user = self.namespace = bundle.namespace
        self.api = api.acting_as(self.user)
        bind(api, self.user, "bundle-provisioner-tenant")
        bind(api, self.user, "bundle-provisioner-team", self.namespace)
        self.bundle = Bundle(self.api, bundle.web, bundle.name)
        self.bundle.spec = bundle.restrict("configmaps").spec
        eventually(lambda: not self.refusal())

    def refusal(self, metadata=None, **spec):
        """The server's words for a new bundle with these changes, or None."""
        body = self.bundle.manifest()
        body["metadata"] = {"name": named(), **(metadata or {})}
        body["spec"] = {key: value for key, value in {**body["spec"], "source": http(URL), **spec}.items() if value}
        return self.tries("POST", "", body)

    def tries(self, method, name, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        response = self.api.request(method, f"{COLLECTION}/{name}".rstrip("/"), body, kind, dryRun="All")
        return None if response.ok else response.json()["message"]


@pytest.fixture(scope="module")
def policy(api):
    printed = subprocess.check_output([sys.executable, "-m", "provisioner", "manifests", "--tenant-policy"])
    objects = [body for body in yaml.safe_load_all(printed) if body["kind"].startswith(("Validating", "ClusterRole"))]
    objects = [body for body in objects if body["kind"] != "ClusterRoleBinding"]
    for body in objects:
        api.apply(body)
    yield
    for body in objects:
        api.delete(body["kind"], body["metadata"]["name"])


@pytest.fixture
def new_team(api, policy, new_bundle):
    def make():
        team = Team(api, new_bundle())
        eventually(lambda: team.refusal(serviceAccountName=None))  # The server takes a moment to load a policy.
        return team

    return make


@pytest.fixture
def team(new_team):
    return new_team()


def test_the_server_finds_no_fault_in_the_policy(api, policy):
    def checked():
        return api.get("ValidatingAdmissionPolicy", "bundle-provisioner-tenants")["status"].get("observedGeneration")

    eventually(checked)
    assert not api.get("ValidatingAdmissionPolicy", "bundle-provisioner-tenants")["status"].get("typeChecking")


def test_a_team_installs_changes_and_deletes_a_bundle_with_its_own_secret(api, team, controller):
    api.apply({"kind": "Secret", "metadata": {"name": "db", "namespace": team.namespace}, "stringData": {"k": "one"}})
    entry = {"secret": {"name": "db", "namespace": team.namespace}, "key": "k", "targetPath": "greeting"}
    team.bundle.apply(chart(CONFIG), config={"valuesFrom": [entry]}).wait("Ready")
    assert team.bundle.greeting() == "one"
    team.bundle.apply(values="greeting: two").installed(revision=2)
    team.bundle.delete().gone()
    assert team.bundle.get("ConfigMap", "settings") is None


def test_a_team_names_only_an_account_that_it_may_impersonate(team):
    assert "would have the rights of the controller" in team.refusal(serviceAccountName=None)
    assert "may not impersonate the ServiceAccount default/deployer" in team.refusal(installNamespace="default")
    own = {"installNamespace": SYSTEM, "serviceAccountName": "bundle-provisioner"}
    assert f"may not impersonate the ServiceAccount {SYSTEM}/bundle-provisioner" in team.refusal(**own)
    team.bundle.apply(chart(CONFIG), suspend=True)
    assert "rights of the controller" in team.tries("PATCH", team.bundle.name, {"spec": {"serviceAccountName": None}})


def test_an_account_may_name_itself_but_not_its_neighbour(api, team):
    user = f"system:serviceaccount:{team.namespace}:pipeline"
    bind(api, user, "bundle-provisioner-tenant")
    team.api = api.acting_as(user)
    eventually(lambda: not team.refusal(serviceAccountName="pipeline"))
    assert "may not impersonate" in team.refusal(serviceAccountName="deployer")


def references(name):
    """A part of a spec for each field that can name a Secret or a ConfigMap, by the field's path."""
    auth, git = {"secret": {"name": name}}, {"repository": URL, "ref": {"tag": "1"}}
    sources = {
        "http.auth.secret": {"url": URL, "auth": auth},
        "git.auth.secret": {**git, "auth": auth},
        "helm.auth.secret": {"repository": URL, "chart": "app", "auth": auth},
        "image.pullSecret": {"ref": "registry.example/app", "pullSecret": name},
        "configMaps.configMap": [{"configMap": {"name": name}}],
    }
    return {
        **{
            f"source.{path}": {"source": {"type": (kind := path.partition(".")[0]), kind: member}}
            for path, member in sources.items()
        },
        **{
            f"config.valuesFrom.{kind}": {"config": {"valuesFrom": [{kind: {"name": name}, "optional": True}]}}
            for kind in ("secret", "configMap")
        },
        **{
            f"source.verify.{verifier}.secret": {"source": {"type": kind, kind: member, "verify": {verifier: auth}}}
            for verifier, kind, member in (
                ("cosign", "image", {"ref": "registry.example/app"}),
                ("provenance", "http", {"url": URL}),
                ("git", "git", git),
            )
        },
        "notify.secret": {"notify": [auth]},
    }


def fields_that_name_data(schema, path=""):
    for name, field in schema.get("items", schema).get("properties", {}).items():
        if name.lower().endswith(("secret", "secretref", "secretname", "configmap")):
            yield path + name
        yield from fields_that_name_data(field, f"{path}{name}.")


def test_a_team_uses_only_secrets_and_config_maps_that_it_may_read(api, team):
    [version] = yaml.safe_load(assets.CRD.read_text())["spec"]["versions"]
    assert set(references("")) == set(fields_that_name_data(version["schema"]["openAPIV3Schema"]["properties"]["spec"]))
    grant(api, team.user, SYSTEM, resources=["secrets", "configmaps"], resourceNames=["lent"], verbs=["get"])
    for path, spec in references("private").items():
        kind = "ConfigMap" if path.endswith("configMap") else "Secret"
        assert f"you may not read the {kind} {SYSTEM}/private" in team.refusal(**spec), path
    for spec in references("lent").values():
        eventually(lambda spec=spec: not team.refusal(**spec))


@pytest.mark.parametrize("position", [0, 11, 23])
def test_each_of_many_references_is_checked(team, position):
    entries = [{"secret": {"name": f"own-{number}", "namespace": team.namespace}} for number in range(24)]
    assert team.refusal(config={"valuesFrom": entries}) is None
    assert "at most 24" in team.refusal(config={"valuesFrom": [*entries, entries[0]]})
    entries[position] = {"secret": {"name": "private"}}
    assert f"you may not read the Secret {SYSTEM}/private" in team.refusal(config={"valuesFrom": entries})


def test_a_team_cannot_send_an_administrators_credentials_elsewhere(api, team):
    api.apply(team.bundle.define(source=http(URL, secret={"name": "private"}), suspend=True).manifest())
    name, elsewhere = team.bundle.name, {"spec": {"source": {"http": {"url": "https://team.example/app.tgz"}}}}
    assert "you may not read the Secret" in team.tries("PATCH", name, elsewhere)
    assert team.tries("PATCH", name, {"spec": {"suspend": False}}) is None
    assert team.tries("PATCH", name, {"metadata": {"annotations": {"core.rukpak.io/retry": "1"}}}) is None


def test_a_team_cannot_change_or_delete_the_bundles_of_others(api, new_team, new_bundle):
    team, other = new_team(), new_team()
    theirs = other.bundle.apply(chart(CONFIG), suspend=True)
    platforms = new_bundle(namespace=team.namespace).apply(chart(CONFIG), suspend=True)
    edits = [
        {"spec": {"suspend": False}},
        {"spec": {"serviceAccountName": "mine"}},
        {"metadata": {"finalizers": ["team.example/hold"]}},
        {"metadata": {"labels": {"shard": "none"}}},
        {"metadata": {"annotations": {"core.rukpak.io/ignore-dependents": "true"}}},
    ]
    for bundle in (theirs, platforms):
        for method, body in [("DELETE", None), *(("PATCH", edit) for edit in edits)]:
            assert "belongs to another team" in team.tries(method, bundle.name, body)
    grant(api, team.user, apiGroups=["core.rukpak.io"], resources=["*"], verbs=["*"])
    team.bundle.apply(chart(CONFIG), suspend=True)
    forged = {"status": {"observedGeneration": 7}}
    eventually(lambda: "only the controller" in team.tries("PATCH", f"{team.bundle.name}/status", forged))
    assert not team.api.request("DELETE", COLLECTION, fieldSelector=f"metadata.name={theirs.name}").ok
    assert "deletionTimestamp" not in theirs.body()["metadata"]
    owner = {"apiVersion": "core.rukpak.io/v1alpha2", "kind": "BundleDeployment", "name": theirs.name}
    owner |= {"uid": theirs.body()["metadata"]["uid"], "blockOwnerDeletion": True}
    assert "may not block" in team.refusal({"ownerReferences": [owner]})


@pytest.mark.parametrize("owner", ["another team", "an administrator"])
def test_depending_on_a_bundle_of_others_does_not_hold_up_its_deletion(api, new_team, new_bundle, controller, owner):
    team = new_team()
    below = new_team().bundle if owner == "another team" else new_bundle(namespace=team.namespace)
    below.apply(chart(CONFIG.replace("settings", "below")))
    team.bundle.apply(chart(CONFIG), dependsOn=[{"name": below.name}]).wait("Ready")
    below.delete().gone()
    events = api.list("Event", "default", fieldSelector=f"involvedObject.name={below.name},reason=DependentsIgnored")
    assert team.bundle.name in json.dumps(events)


def test_a_teams_own_bundles_and_an_administrators_still_go_in_order(api, team, new_bundle, controller):
    below = team.bundle.apply(chart(CONFIG))
    needs = {"dependsOn": [{"name": below.name}], "suspend": True}
    own = new_bundle(namespace=team.namespace).apply(chart(), serviceAccountName="other", **needs)
    plain, mighty = new_bundle().apply(chart(), **needs), new_bundle().restrict().apply(chart(), **needs)
    bind(api, f"system:serviceaccount:{mighty.namespace}:deployer", "admin", team.namespace)
    below.wait("Ready")
    below.delete().wait("Ready", "False", "DependentsRemain", [own.name, plain.name, mighty.name])


def test_copying_a_bundles_marks_does_not_hold_up_its_deletion(api, team, new_bundle, controller):
    below, above = new_bundle().apply(chart(CONFIG)), new_bundle()
    above.apply(chart(CONFIG), dependsOn=[{"name": below.name}]).wait("Ready")
    marks = {key: above.get("ConfigMap", "settings")["metadata"][key] for key in ("labels", "annotations")}
    metadata = {"name": "settings", "namespace": team.namespace, "finalizers": ["team.example/hold"], **marks}
    api.apply({"kind": "ConfigMap", "metadata": metadata})
    api.delete("ConfigMap", "settings", team.namespace)
    above.delete().gone()


def test_taking_a_name_that_rukpak_left_does_not_delete_its_records(api, team, new_bundle, controller, tmp_path):
    with down(controller):
        left = rukpak.install_chart(new_bundle(), tmp_path, chart(CONFIG), finalizers=[])
        api.kubectl("delete", "bd", left.name, "--cascade=orphan")
        api.delete("ConfigMap", "settings", left.namespace)
    squatter = Bundle(team.api, left.web, left.name, team.namespace)
    squatter.apply(chart(CONFIG), serviceAccountName="deployer").wait("Ready")
    squatter.delete().gone()
    assert records(left, SYSTEM)
