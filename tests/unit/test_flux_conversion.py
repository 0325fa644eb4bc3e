"""`kubectl bundle convert` on Flux's objects."""

import base64
import json
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner

from provisioner.cli.bundle.main import plugin
from tests.support.flux import chart_from, flux_object, helm_release

REPOSITORY = flux_object("HelmRepository", url="https://charts.example")
GIT = flux_object("GitRepository", url="https://git.example/charts")
BY_OCI = helm_release(chartRef={"kind": "OCIRepository", "name": "app"})
BY_GIT = helm_release(chart=chart_from("GitRepository", "./charts/app"))


def convert(*objects, code=0, arguments=("-f", "-")):
    result = CliRunner().invoke(plugin, ["convert", *map(str, arguments)], input=yaml.safe_dump_all(objects))
    assert result.exit_code == code and "Traceback" not in result.stderr, result.output
    bodies = list(yaml.safe_load_all(result.stdout))
    specs = {body["metadata"]["name"]: body["spec"] for body in bodies if body["kind"] == "BundleDeployment"}
    return SimpleNamespace(bodies=bodies, specs=specs, spec=next(iter(specs.values()), None), said=result.stderr)


def converted(**spec):
    return convert(helm_release(**spec), REPOSITORY)


def data(kind, name, **texts):
    field = "stringData" if kind == "Secret" else "data"
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"}, field: texts}


def oci(**spec):
    return flux_object("OCIRepository", url="oci://registry.example/charts/app", **spec)


@pytest.mark.parametrize("version", ["v2", "v2beta2", "v2beta1"])
def test_the_least_release_gets_fluxs_defaults_and_no_remark(version):
    result = convert(helm_release() | {"apiVersion": f"helm.toolkit.fluxcd.io/{version}"}, REPOSITORY)
    assert len(result.bodies) == 1 and result.said == ""
    assert result.spec == {
        "provisionerClassName": "core-rukpak-io-helm",
        "installNamespace": "shop",
        "adopt": {"enabled": True},
        "source": {"type": "helm", "helm": {"repository": "https://charts.example", "chart": "app"}},
        "interval": "10m",
        "helm": {"wait": True},
        "drift": {"mode": "Disabled"},
    }


@pytest.mark.parametrize(
    ("given", "field", "wanted"),
    [
        ({"targetNamespace": "web"}, "releaseName", "web-app"),
        ({"targetNamespace": "shop"}, "releaseName", "shop-app"),
        ({"targetNamespace": "web", "releaseName": "app"}, "releaseName", None),
        ({"maxHistory": 0}, "helm", {"wait": True, "historyLimit": 0}),
        ({"upgrade": {"disableWait": True, "disableHooks": True}}, "helm", {"disableHooks": True}),
        ({"test": {"enable": True}}, "helm", {"wait": True, "test": True}),
        ({"install": {"serverSideApply": False}}, "helm", {"wait": True, "serverSide": "Never"}),
        ({"install": {"createNamespace": True}}, "createNamespace", True),
        ({"timeout": "2m"}, "timeout", "2m"),
        ({"timeout": "2m", "upgrade": {"timeout": "9m"}}, "timeout", "9m"),
        ({"install": {"timeout": "1m"}, "upgrade": {"timeout": "1m"}}, "timeout", "1m"),
        ({"timeout": "360000s"}, "timeout", "100h0s"),
        ({"interval": "0s"}, "interval", None),
        ({"suspend": True}, "suspend", True),
        ({"upgrade": {"remediation": {"retries": 3}}}, "onFailure", "Rollback"),
        ({"upgrade": {"remediation": {"remediateLastFailure": True}}}, "onFailure", "Rollback"),
        ({"upgrade": {"remediation": {"retries": 3, "remediateLastFailure": False}}}, "onFailure", None),
        ({"install": {"remediation": {"retries": 3}}}, "onFailure", None),
        ({"driftDetection": {"mode": "warn"}}, "drift", {"mode": "Report"}),
        (
            {"driftDetection": {"mode": "enabled", "ignore": [{"paths": [""], "target": {"kind": "Secret"}}]}},
            "drift",
            {"mode": "Repair", "ignore": [{"kind": "Secret"}]},
        ),
        ({"values": {"a": {"b": None}}}, "config", {"values": "a:\n  b: null\n"}),
        (
            {"healthCheckExprs": [{"apiVersion": "a/v1", "kind": "A", "current": "status.data == 'status'"}]},
            "health",
            {"checks": [{"apiVersion": "a/v1", "kind": "A", "healthy": "object.status.data == 'status'"}]},
        ),
    ],
)
def test_a_field_is_carried_over(given, field, wanted):
    assert converted(**given).spec.get(field) == wanted


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ({"kubeConfig": {"secretRef": {"name": "edge"}}}, "spec.kubeConfig"),
        ({"storageNamespace": "records"}, "spec.storageNamespace"),
        ({"targetNamespace": "web"}, "spec.storageNamespace"),
        ({"invented": False}, "spec.invented"),
        ({"upgrade": {"remediation": {"invented": 1}}}, "spec.upgrade.remediation.invented"),
        ({"valuesFrom": [{"kind": "Secret", "name": "a", "invented": 1}]}, "spec.valuesFrom[0].invented"),
        ({"valuesFrom": [{"kind": "Secret", "name": "a", "targetPath": "env[0].value"}]}, "spec.valuesFrom[0]"),
        ({"upgrade": {"force": True}}, "spec.upgrade.force"),
        ({"upgrade": {"crds": "Skip"}}, "spec.upgrade.crds"),
        ({"install": {"disableHooks": True}}, "spec.install.disableHooks"),
        ({"install": {"timeout": "1m"}}, "spec.install.timeout"),
        ({"postRenderers": [{"kustomize": {"images": [{"name": "a"}]}}]}, "spec.postRenderers[0].kustomize.images"),
        ({"dependsOn": [{"name": "db", "readyExpr": "true"}]}, "spec.dependsOn[0].readyExpr"),
        ({"test": {"enable": True, "filters": [{"name": "a"}]}}, "spec.test.filters"),
        (
            {"driftDetection": {"ignore": [{"paths": ["/spec"], "target": {"labelSelector": "a=b"}}]}},
            "spec.driftDetection.ignore[0]",
        ),
    ],
)
def test_what_is_lost_is_named_by_its_path(given, path):
    lines = converted(**given).said.splitlines()
    assert any(line.startswith(f"app: {path} ") and "not carried over" in line for line in lines), lines


def test_a_long_name_is_shortened_as_flux_shortens_it():
    release = helm_release("a-release-from-git-with-values-files", targetNamespace="team-with-a-rather-long-name")
    assert convert(release, REPOSITORY).spec["releaseName"] == "team-with-a-rather-long-name-a-release-f-b80625a26735"
    [(bundle, spec)] = convert(helm_release("a" * 53), REPOSITORY).specs.items()
    assert spec["releaseName"] == "a" * 53 and len(bundle) == 52


def test_namesakes_are_kept_apart_and_their_dependents_and_secrets_follow():
    sources = [
        flux_object("HelmRepository", namespace=place, url="https://charts.example", secretRef={"name": "login"})
        for place in "ab"
    ]
    front = helm_release("front", "a", dependsOn=[{"name": "db"}, {"name": "db", "namespace": "b"}])
    specs = convert(helm_release("db", "a"), helm_release("db", "b"), front, *sources).specs
    assert [specs[name]["releaseName"] for name in ("a-db", "b-db")] == ["db", "db"]
    assert specs["front"]["dependsOn"] == [{"name": "a-db"}, {"name": "b-db"}]
    assert specs["b-db"]["source"]["helm"]["auth"] == {"secret": {"name": "b-login"}}


def test_a_release_does_not_depend_on_itself_for_a_namesake_that_was_not_given():
    result = converted(dependsOn=[{"name": "app", "namespace": "base"}])
    assert result.specs["shop-app"]["dependsOn"] == [{"name": "base-app"}] and "which was not given" in result.said


@pytest.mark.parametrize(
    ("paths", "earlier", "inline"),
    [
        (["db.user"], "", {"user": "inline", "db": {"password": "inline"}}),
        (["user"], "", {"user": "inline", "db": {"user": "inline", "password": "inline"}}),
        (["db.user", "db.password"], "", {"user": "inline", "db": {"password": "inline"}}),
        (["db.user"], "db: {port: 1}", {"user": "inline", "db": {"user": "inline", "password": "inline"}}),
    ],
)
def test_an_inline_value_goes_where_a_target_path_wins_in_flux(paths, earlier, inline):
    entries = [{"kind": "ConfigMap", "name": "base"}]
    entries += [{"kind": "Secret", "name": "db", "valuesKey": "k", "targetPath": path} for path in paths]
    release = helm_release(
        valuesFrom=entries, values={"user": "inline", "db": {"user": "inline", "password": "inline"}}
    )
    config = convert(release, REPOSITORY, data("ConfigMap", "base", **{"values.yaml": earlier})).spec["config"]
    assert config["values"] == inline
    assert ("give those objects too" in convert(release, REPOSITORY).said) == ("." in paths[0])
    assert config["valuesFrom"][1] == {
        "secret": {"name": "db", "namespace": "shop"},
        "key": "k",
        "targetPath": paths[0],
    }


@pytest.mark.parametrize(("text", "is_typed"), [("hunter2", False), ("007", False), ("4711", True), ("'x1'", True)])
def test_content_that_flux_would_not_take_as_text_is_named_but_not_shown(text, is_typed):
    entry = {"kind": "Secret", "name": "db", "valuesKey": "k", "targetPath": "a"}
    said = convert(helm_release(valuesFrom=[entry]), REPOSITORY, data("Secret", "db", k=text)).said
    assert ("helm --set" in said) == is_typed and text not in said


def test_values_files_start_from_the_charts_folder():
    files = ["./charts/app/values.yaml", "charts/app/prod.yaml", "envs/eu.yaml"]
    result = convert(helm_release(chart=chart_from("GitRepository", "./charts/app/", valuesFiles=files)), GIT)
    assert result.spec["config"] == {"valuesFiles": ["prod.yaml", "../../envs/eu.yaml"]}
    assert result.spec["source"]["git"]["directory"] == "charts/app" and "replaces" not in result.said
    assert "replaces the chart's values.yaml" in converted(chart=chart_from(valuesFiles=["prod.yaml"])).said


@pytest.mark.parametrize(
    ("ref", "wanted"),
    [
        ({}, {"branch": "master"}),
        ({"branch": "main", "tag": "v1"}, {"tag": "v1"}),
        ({"branch": "main", "commit": "a" * 40}, {"commit": "a" * 40}),
        ({"tag": "v1", "name": "refs/heads/a/b"}, {"branch": "a/b"}),
        ({"semver": "1.x"}, {"tag": "v1.4.0"}),
    ],
)
def test_a_git_ref_is_chosen_as_flux_chooses(ref, wanted):
    source = GIT | {"spec": GIT["spec"] | {"ref": ref}, "status": {"artifact": {"revision": "v1.4.0@sha1:abc"}}}
    assert convert(BY_GIT, source).spec["source"]["git"]["ref"] == wanted


def test_a_chart_ref_is_followed():
    result = convert(BY_OCI, oci(ref={"tag": "1.0.0_a"}, verify={"provider": "cosign", "secretRef": {"name": "keys"}}))
    assert result.spec["source"] == {
        "type": "helm",
        "helm": {"repository": "oci://registry.example/charts", "chart": "app", "version": "1.0.0+a"},
        "verify": {"cosign": {"secret": {"name": "keys"}}},
    }
    assert "add the digest to the chart's version" in result.said
    assert (
        "OCIRepository shop/app: spec.verify is not carried" in convert(BY_OCI, oci(verify={"provider": "cosign"})).said
    )
    chart = flux_object("HelmChart", **chart_from(version="1.x")["spec"])
    result = convert(helm_release(chartRef={"kind": "HelmChart", "name": "app"}), chart, REPOSITORY)
    assert result.spec["source"]["helm"]["version"] == "1.x" and len(result.bodies) == 1


def test_secrets_that_were_given_are_copied_under_our_keys():
    source = flux_object("GitRepository", url="ssh://git@git.example/charts", secretRef={"name": "key"})
    result = convert(BY_GIT, source, data("Secret", "key", identity="PRIVATE", known_hosts="HOSTS"))
    [copy] = [body for body in result.bodies if body["metadata"].get("namespace") == "rukpak-system"]
    texts = {key: base64.b64decode(value) for key, value in copy["data"].items()}
    assert texts == {"ssh-privatekey": b"PRIVATE", "ssh-knownhosts": b"HOSTS"} and "PRIVATE" not in result.said
    assert result.spec["source"]["git"]["auth"] == {"secret": {"name": copy["metadata"]["name"]}}
    encrypted = data("Secret", "key", identity="ENC[...]") | {"sops": {}}
    assert "rukpak-system/key needs identity as ssh-privatekey" in convert(BY_GIT, source, encrypted).said


def test_patches_keep_kustomizes_order():
    merge, operations = {"kind": "Service", "metadata": {"name": "a"}}, [{"op": "remove", "path": "/a"}]
    kustomize = {
        "patchesJson6902": [{"target": {"kind": "Job"}, "patch": operations}],
        "patches": [{"target": {"name": "b"}, "patch": "b: 1"}],
        "patchesStrategicMerge": [merge],
    }
    patches = converted(postRenderers=[{"kustomize": kustomize}]).spec["patches"]
    found = [(patch.get("target"), yaml.safe_load(patch["patch"])) for patch in patches]
    assert found == [(None, merge), ({"name": "b"}, {"b": 1}), ({"kind": "Job"}, operations)]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([helm_release()], "add its file with -f, or the output of `kubectl get helmrepository app -n shop -o yaml`"),
        ([helm_release(chart=chart_from("Bucket"))], "sourceRef.kind is Bucket, which cannot be converted"),
        ([helm_release(chart=None)], "spec.chart or spec.chartRef must be set"),
        ([helm_release(timeout="soon"), REPOSITORY], "spec.timeout is not a duration"),
        ([helm_release(dependsOn=["db"]), REPOSITORY], "spec.dependsOn must be a list of mappings"),
        ([helm_release(chart=chart_from(version=1.1)), REPOSITORY], "spec.chart.spec.version must be a string"),
        ([helm_release(targetNamespace="${ENV}"), REPOSITORY], 'installNamespace cannot be "${ENV}"'),
        ([helm_release(), helm_release(suspend=True), REPOSITORY], "is given twice"),
        ([BY_OCI, oci(ref={"digest": "sha256:ab"})], "spec.ref.digest cannot be converted"),
        ([BY_GIT, GIT | {"spec": GIT["spec"] | {"ref": {"semver": "1.x"}}}], "spec.ref.semver cannot be converted"),
    ],
)
def test_what_cannot_be_converted_is_an_error_with_the_way_out(given, words):
    result = convert(*given, code=2)
    assert "standard input: HelmRelease shop/app: " in result.said and words in result.said and not result.bodies


def mistyped(value):
    """Copies, each with one place that has another type."""
    yield from (None, "text", 7, ["text"], {"a": "b"})
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        for other in mistyped(item):
            (copy := value.copy())[key] = other
            yield copy


def test_no_field_of_a_wrong_type_ends_in_a_traceback():
    entry = {"kind": "Secret", "name": "db", "targetPath": "a.b"}
    release = helm_release(valuesFrom=[entry], dependsOn=[{"name": "db"}], targetNamespace="web", releaseName="a")
    source = flux_object("HelmRepository", url="oci://registry.example", secretRef={"name": "db"})
    for given in mistyped([release, source, data("Secret", "db", password="x")]):
        result = CliRunner().invoke(plugin, ["convert", "-f", "-"], input=json.dumps({"kind": "List", "items": given}))
        assert result.exit_code in (0, 2) and "Traceback" not in result.stderr, (given, result.stderr)


def test_a_folder_with_what_kubectl_get_prints(tmp_path):
    release = helm_release(chart=chart_from(version="*", reconcileStrategy="ChartVersion")) | {"status": {"a": 1}}
    labels = {"team": "a", "kustomize.toolkit.fluxcd.io/name": "apps"}
    release["metadata"] |= {
        "uid": "1",
        "resourceVersion": "2",
        "finalizers": ["finalizers.fluxcd.io"],
        "labels": labels,
    }
    source = flux_object("HelmRepository", url="https://charts.example", provider="generic", interval="10m0s")
    (tmp_path / "sources").mkdir()
    (tmp_path / "sources/all.yml").write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [source]}))
    (tmp_path / "app.yaml").write_text("\ufeff" + yaml.safe_dump(release), newline="\r\n")
    (tmp_path / "kustomization.yaml").write_text("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n")
    assert f"{tmp_path}/app.yaml: HelmRelease shop/app" in convert(code=2, arguments=["-f", tmp_path]).said
    result = convert(arguments=["-R", "-f", tmp_path])
    assert [body["metadata"] for body in result.bodies] == [{"name": "app", "labels": {"team": "a"}}]
    assert result.spec == converted().spec and len(result.said.splitlines()) == 2
