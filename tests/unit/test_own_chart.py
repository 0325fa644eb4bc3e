"""The controller's chart, with the real Helm, and what is made from it."""

import json
import os
import ssl
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from provisioner import assets
from provisioner.api.shard import Shard, parse_classes
from provisioner.cli.main import main
from provisioner.fleet.inventory.logins import read_providers
from provisioner.formats.stamp import Stamp
from provisioner.publish import config
from provisioner.sandbox.pki import Authority
from tests.support import charts, released
from tests.support.registry import helm

DIGEST = "sha256:" + "0123456789abcdef" * 4


@pytest.fixture
def render(tmp_path):
    def rendered(chart=config.CHART, namespace="rukpak-system", check=True, **values):
        (tmp_path / "values.json").write_text(json.dumps(values))
        arguments = ["template", "bundle-provisioner", chart, "-n", namespace, "-f", tmp_path / "values.json"]
        result = helm(tmp_path, *arguments, check=check)
        return by_name(result.stdout) if check else result.stderr

    return rendered


def by_name(text):
    return {(body["kind"], body["metadata"]["name"]): body for body in yaml.safe_load_all(text) if body}


def container(objects, name="bundle-provisioner", kind="Deployment"):
    return objects[kind, name]["spec"]["template"]["spec"]["containers"][0]


def test_the_generated_files_are_up_to_date():
    stale = [path.name for path, content in config.files().items() if path.read_bytes() != content]
    assert stale == [], "run `make config`"


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        ([], {}),
        (["--fleet"], {"fleet": {"enabled": True}}),
        (["--tenant-policy"], {"tenantPolicy": {"enabled": True}}),
        (["--image", "r.example:5000/p:1"], {"image": {"repository": "r.example:5000/p", "tag": "1"}}),
        (["--require-service-account", "--notify-secret=ops"], {"requireServiceAccount": True, "notifySecret": "ops"}),
    ],
)
def test_the_command_prints_what_the_chart_renders(render, flags, values):
    printed, rendered = by_name(CliRunner().invoke(main, ["manifests", *flags]).output), render(**values)
    del printed["Namespace", "rukpak-system"], rendered["Deployment", "bundle-provisioner"]["spec"]["replicas"]
    assert printed == rendered


def test_only_the_crds():
    printed = by_name(CliRunner().invoke(main, ["manifests", "--crds-only"]).output)
    assert [name for _, name in printed] == ["bundledeployments.core.rukpak.io", "bundlesets.core.rukpak.io"]


def test_a_hub_gets_its_provider_file_and_plugins(render, tmp_path):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "/plugins/login"}
    fleet = {
        "providers": [{"name": "manager", "execConfig": plugin}],
        "volumes": [{"name": "plugins", "emptyDir": {}}],
        "volumeMounts": [{"name": "plugins", "mountPath": "/plugins"}],
        "initContainers": [{"name": "copy", "image": "r.example/login:1"}],
    }
    assert render(fleet=fleet) == render(fleet=None) == render()
    objects = render(fleet=fleet | {"enabled": True}, extraCAs={"configMap": "ours"})
    (tmp_path / "file").write_text(objects["ConfigMap", "bundle-provisioner-providers"]["data"]["providers.json"])
    assert read_providers(str(tmp_path / "file"))["manager"].command == "/plugins/login"
    assert container(objects)["args"][1:] == ["--fleet", "--clusterprofile-provider-file=/etc/fleet/providers.json"]
    pod = objects["Deployment", "bundle-provisioner"]["spec"]["template"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container(objects)["volumeMounts"]}
    assert mounts == {"scratch": "/tmp", "fleet-providers": "/etc/fleet", "plugins": "/plugins"}
    assert [volume["name"] for volume in pod["spec"]["volumes"]] == [*mounts, "extra-cas"]
    assert [each["name"] for each in pod["spec"]["initContainers"]] == ["copy", "authorities"]
    assert "checksum/providers" in pod["metadata"]["annotations"]


def test_both_pass_the_same_flags_for_a_shard(render):
    output = CliRunner().invoke(main, ["manifests", "--shard-selector=a in (1, 2)", "--classes=plain, Helm"]).output
    [name] = [name for kind, name in by_name(output) if kind == "Deployment"]
    assert container(by_name(output), name) == container(render(shards=["a in (1, 2)"], classes=["helm", "plain"]))


def test_an_install_of_the_last_release_can_be_updated_in_place(render):
    old = by_name(subprocess.check_output([*released.program(), "manifests"], text=True))
    new = render(shards=["shard!=b", "shard=b"], podLabels={"app.kubernetes.io/instance": "other"})
    deployment = "Deployment", "bundle-provisioner"
    assert set(old) - set(new) == {("Namespace", "rukpak-system")}
    assert new[deployment]["spec"]["selector"] == old[deployment]["spec"]["selector"]
    assert new[deployment]["spec"]["template"]["metadata"]["labels"]["app.kubernetes.io/instance"] == deployment[1]
    assert container(new, "bundle-provisioner-2")["args"][-1] == "--shard-selector=shard=b"


def test_another_namespace_becomes_the_system_namespace(render):
    objects = render(namespace="platform", tenantPolicy={"enabled": True}, crds={"enabled": False})
    assert "--system-namespace=platform" in container(objects)["args"]
    assert "rukpak-system" not in json.dumps(list(objects.values()))
    assert "CustomResourceDefinition" not in {kind for kind, _ in objects}


def test_a_proxy_never_stands_before_the_api_server(render):
    proxy = {"https": "http://proxy.example:3128", "noProxy": ".corp"}
    variables = {entry["name"]: entry.get("value") for entry in container(render(proxy=proxy))["env"]}
    assert variables["HTTPS_PROXY"] == proxy["https"] and "HTTP_PROXY" not in variables
    assert variables["NO_PROXY"] == "$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local,.corp"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 0}, "/replicas"),
        ({"replica": 2}, "'replica' not allowed"),
        ({"classes": ["chart"]}, "/classes/0"),
        ({"shards": ["a=1", "a=1"]}, "/shards"),
        ({"proxy": {"https": "http://me:hunter2@proxy.example"}}, "name that in proxy.secret"),
    ],
)
def test_a_bad_value_is_refused(render, values, cause):
    assert cause in (error := render(check=False, **values)) and "hunter2" not in error


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("", "localhost/bundle-provisioner:1.2.0"),
        ("r.example:5000/p:1.2.0", "r.example:5000/p:1.2.0"),
        ("r.example/p:1.10", "r.example/p:1.10"),
        ("r.example:5000/p", "r.example:5000/p:latest"),
        ("[::1]:5000/p:dev", "[::1]:5000/p:dev"),
        (f"r.example/p:7@{DIGEST}", f"r.example/p:7@{DIGEST}"),
        (f"r.example:5000/p@{DIGEST}", f"r.example:5000/p:1.2.0@{DIGEST}"),
    ],
)
def test_a_stamped_chart_runs_that_image(render, tmp_path, image, expected):
    stamp = Stamp("1.2.0", image)
    assert container(render(stamp.copy(config.CHART, tmp_path / "own")))["image"] == expected
    driver = render(stamp.copy(assets.BUNDLES / "dra-driver-cpu", tmp_path / "driver"), resourceApiVersion="v1")
    assert container(driver, kind="DaemonSet")["image"] == expected


@pytest.mark.parametrize("name", ["dra-driver-cpu", "example-addons"])
def test_a_version_can_be_taken_out_of_a_chart_again(tmp_path, name):
    """Which is how a built-in chart keeps its digest from version to version."""
    original = charts.read(Stamp("0.1.0").copy(assets.BUNDLES / name, tmp_path / "original"))
    later = Stamp("2.0.0-rc1").copy(assets.BUNDLES / name, tmp_path / "later")
    assert charts.read(later) != original == charts.read(Stamp("0.1.0").copy(later, tmp_path / "again"))


def test_classes_have_a_lease_of_their_own_however_they_are_written():
    def lease(text):
        return Shard(classes=parse_classes(text)).name

    assert lease("helm,plain") == lease(" core-rukpak-io-plain, HELM,helm,") != lease("helm") != Shard().name
    assert lease("helm,kustomize,plain,registry") == Shard().name
    for text in ("", ",", "helm,chart"):
        with pytest.raises(ValueError, match="choose from helm, plain, registry"):
            parse_classes(text)


@pytest.mark.parametrize("damage", [None, lambda pem: pem[:200] + pem[260:], lambda pem: "ca.crt"])
def test_extra_authorities_join_the_usual_ones_or_stop_the_pod(tmp_path, damage):
    Authority(tmp_path)
    pem, target = (tmp_path / "ca.crt").read_text(), tmp_path / "joined.pem"
    text = damage(pem) if damage else "\ufeff" + pem.replace("\n", "\r\n").strip()
    argv = [sys.executable, config.CHART / "files/join_authorities.py", target]
    result = subprocess.run(argv, env={**os.environ, "EXTRA_CAS": text}, capture_output=True, text=True)
    if damage:
        assert result.stderr.startswith("extraCAs.pem does not hold whole certificates")
    else:
        usual = ssl.create_default_context(cafile=ssl.get_default_verify_paths().cafile).get_ca_certs()
        assert len(ssl.create_default_context(cafile=target).get_ca_certs()) == len(usual) + 1
