"""The pure parts of the checks for warnings: paths, near names, selectors, and the table itself."""

import math

import pytest

from provisioner.api.manifests import Ref
from provisioner.cluster.references import fields, kinds, spelling
from provisioner.cluster.references.concern import Concern
from provisioner.cluster.references.pods import PodSelector, PodTemplate
from provisioner.cluster.references.table import REFERENCES


def found(body, pattern):
    return {field.path: field.value for field in fields.find(body, pattern)}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("rules[].host", {"rules[0].host": "a", "rules[2].host": "c"}),
        ("left|right.name", {"left.name": "l", "right.name": "r"}),
        ("*.name", {"left.name": "l", "right.name": "r"}),
        ("text.name", {}),
        ("nothing[].name", {}),
    ],
)
def test_a_pattern_finds_the_fields_that_are_set(pattern, expected):
    rules = [{"host": "a"}, {"host": ""}, {"host": "c"}, None]
    body = {"rules": rules, "left": {"name": "l"}, "right": {"name": "r"}, "text": "name", "nothing": None}
    assert found(body, pattern) == expected


@pytest.mark.parametrize(
    ("name", "names", "expected"),
    [
        ("wbe", ["db", "web"], "web"),
        ("pasword", ["password", "user"], "password"),
        ("redis", ["shop-redis", "shop-web"], "shop-redis"),
        ("shop-web-http", ["shop-web"], "shop-web"),
        ("Password", ["password"], "password"),
        ("queue", ["web", "db"], None),
        ("web", ["web"], None),
    ],
)
def test_the_nearest_name(name, names, expected):
    assert spelling.nearest(name, names) == expected


@pytest.mark.parametrize(("one", "other"), [("shard-1", "shard-2"), ("web", "wet"), ("reader", "writer"), ("a", "a")])
def test_names_that_are_meant_to_differ_are_no_misspelling(one, other):
    assert not spelling.is_misspelling(one, other)


def template(kind="Deployment", name="web", **labels):
    return PodTemplate.of(Ref("apps/v1", kind, "shop", name), {"spec": {"template": {"metadata": {"labels": labels}}}})


@pytest.mark.parametrize(
    ("key", "operator", "values", "matches"),
    [
        ("app", "In", ["db", "web"], True),
        ("app", "NotIn", ["web"], False),
        ("tier", "NotIn", ["cache"], True),
        ("tier", "Exists", None, False),
        ("tier", "DoesNotExist", None, True),
        ("pod-template-hash", "Exists", None, True),
    ],
)
def test_a_selector_follows_the_rules_of_kubernetes(key, operator, values, matches):
    selector = PodSelector.of({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
    assert (not selector.unmet(template(app="web"))) is matches


def test_a_selector_of_one_pod_needs_the_stateful_set_of_that_name():
    selector = PodSelector.of({"statefulset.kubernetes.io/pod-name": "db-0"}, is_plain=True)
    assert not selector.unmet(template("StatefulSet", "db"))
    assert selector.unmet(template("StatefulSet", "cache"))


def test_the_closest_template_is_the_one_that_a_slip_would_explain():
    selector = PodSelector.of({"app": "shop", "role": "frontnd"}, is_plain=True)
    candidates = [template(app="other"), template(app="shop", role="worker"), template(app="shop", role="frontend")]
    assert selector.difference(min(candidates, key=selector.distance)) == "role=frontend"


def test_a_value_under_another_key_is_pointed_out():
    selector = PodSelector.of({"app": "web"}, is_plain=True)
    assert selector.difference(template(**{"app.kubernetes.io/name": "web"})) == "app.kubernetes.io/name=web"


@pytest.mark.parametrize("kind", kinds.POD_TEMPLATES, ids=lambda kind: kind.name)
def test_the_table_follows_the_pods_of_each_workload(kind):
    body = {"spec": {"initContainers": [{"envFrom": [{"secretRef": {"name": "login"}}]}]}}
    for key in reversed(kinds.POD_TEMPLATES[kind].split(".")[:-1]):
        body = {key: body}
    named = [(row.kind, name) for row in REFERENCES[kind] for name in found(body, row.path).values()]
    assert named == [(kinds.SECRET, "login")]


def test_what_the_bundle_may_make_itself_is_not_due_before_it_is_healthy():
    concern = Concern("claim", certain_at=50, after_start=120)
    assert concern.due_at(healthy_since=math.inf) == math.inf
    assert concern.due_at(healthy_since=10) == 130
    assert Concern("claim", certain_at=50).due_at(healthy_since=math.inf) == 50
