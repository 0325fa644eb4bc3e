"""Which of the members' messages count as one cause."""

import pytest
import yaml

from provisioner import assets
from provisioner.fleet.rollout import releases
from provisioner.fleet.rollout.causes import fold
from provisioner.fleet.rollout.standing import Standing, State
from provisioner.fleet.rollout.view import Finding
from tests.support import released

WEB = "Deployment shop/web: "
CRASH = "container main exited with code 3 (Error); its log says: "


def counts(*messages, names=("eu-1", "eu-2", "web")):
    clusters = [
        Standing(name, State.FAILED, finding=Finding("Unhealthy", message, "app"), address=f"api.{name}.example")
        for name, message in zip(names, messages, strict=False)
    ]
    return [cause.count for cause in fold(clusters)]


@pytest.mark.parametrize(
    "pair",
    [
        (
            f"{WEB}pod web-5d8f7c9b6-x2x9k: {CRASH}no table",
            f"{WEB}2 of 3 pods: {CRASH}no table; 1 of 3 old pods still serves",
        ),
        (f"StatefulSet a/db: pod db-0: {CRASH}x", f"StatefulSet a/db: pod db-2: {CRASH}x"),
        (f"{CRASH}2031-05-06T07:08:09.123Z dial 10.0.0.7:5432", f"{CRASH}2031-05-07T17:18:19.9Z dial 10.9.0.71:5432"),
        (f"{CRASH}E0506 07:08:09.123456 lost after 1m2.5s", f"{CRASH}E0507 17:08:19.000001 lost after 58s"),
        ('pods "web-5d8f7c9b6-x2x9k" is forbidden: quota', 'pods "web-7f9c6d5b8d-qq7zt" is forbidden: quota'),
        ("0/3 nodes are available: 3 Insufficient cpu.", "0/12 nodes are available: 12 Insufficient cpu."),
        ("bad (chart app 1.0, revision 2, Helm v4.2.0)", "bad (chart app 1.0, revision 17, Helm v3.19.0)"),
        ("bad port. What is running still serves: 2 workloads healthy", "bad port; 1 warning: a key"),
        ('Secret "eu-1-tls" not found', 'Secret "eu-2-tls" not found'),
        (
            "Cannot reach https://api.eu-1.example:6443: refused",
            "Cannot reach https://api.eu-2.example:443/k8s/c-2: refused",
        ),
    ],
)
def test_circumstances_do_not_part_a_cause(pair):
    assert counts(*pair) == [2]


@pytest.mark.parametrize(
    "pair",
    [
        ("exited with code 1 (Error)", "exited with code 137 (Error)"),
        ("cannot pull app:1.2.3", "cannot pull app:1.2.4"),
        ("GET https://charts.example/a answered 401", "GET https://charts.example/a answered 404"),
        (f"{WEB}pod a-0: {CRASH}no table", f"{WEB}pod a-0: {CRASH}no user"),
        (f"{WEB}pod a-0: {CRASH}x", f"Deployment shop/api: pod a-0: {CRASH}x"),
        ('Secret "db-login" not found', 'Secret "db-token" not found'),
        ("0/3 nodes are available: 3 Insufficient cpu.", "0/3 nodes are available: 3 Insufficient memory."),
    ],
)
def test_different_causes_stay_apart(pair):
    assert counts(*pair) == [1, 1]


def test_a_cluster_that_is_named_like_an_object_still_agrees_with_the_others():
    assert counts(*[f"{WEB}{CRASH}x"] * 3) == [3]


def test_the_list_of_newer_fields_is_what_the_first_release_lacks():
    def paths(schema, above=""):
        for key, inner in schema.get("items", schema).get("properties", {}).items():
            yield from (above + key, *paths(inner, f"{above}{key}."))

    def fields(path):
        [version] = yaml.safe_load(path.read_text())["spec"]["versions"]
        return set(paths(version["schema"]["openAPIV3Schema"]["properties"]["spec"]))

    added = fields(assets.CRD) - fields(released.tree() / "config/crd/bundledeployments.yaml") - {"source.digest"}
    assert sorted(path for path in added if path.rpartition(".")[0] not in added) == list(releases.ADDED_SINCE)
