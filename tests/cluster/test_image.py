"""The image source, against a real registry."""

import base64
import json
import platform

import pytest
import yaml

from provisioner import assets
from provisioner.sandbox.oci import ARCHITECTURES
from tests.support import charts, registry
from tests.support.registry import BASIC, PASSWORD, USER, chart, layer, secret
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("controller")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with registry.registries(tmp_path_factory.mktemp("registry")) as started:
        yield started


def image(ref, **fields):
    return {"type": "image", "image": {"ref": ref, **fields}}


def pull_secret(bundle, host, password=PASSWORD):
    config = {"auths": {host: {"username": USER, "password": password}}}
    return secret(bundle.api, bundle.name, {".dockerconfigjson": json.dumps(config)})


def refused(bundle, source, *saying):
    return bundle.apply(source=source).wait("Unpacked", "False", "UnpackFailed", saying)


def test_a_moved_tag_upgrades_once_and_an_unmoved_one_costs_a_head(bundle, servers):
    server, name = servers.open, bundle.name
    base = layer(chart(files={"templates/broken.yaml": "{{"}))
    first = server.push_image(name, base, layer({"templates/.wh.broken.yaml": ""}, compress=False), docker=True)
    bundle.apply(source=image(f"{server.host}/{name}"), interval="1s").installed(1)
    assert bundle.status()["resolvedSource"]["image"] == {"ref": f"{server.host}/{name}@{first['digest']}"}

    server.push_image(name, layer(chart(version="2.0.0")))
    bundle.installed(2)
    looks = server.hits("HEAD", f"{name}/manifests/")
    eventually(lambda: server.hits("HEAD", f"{name}/manifests/") >= looks + 2)
    assert server.hits("GET", f"{name}/manifests/") == 2
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}
    assert bundle.get("ConfigMap", "app")["data"] == {"version": "2.0.0"}


def test_a_cached_digest_needs_no_request(new_bundle, servers):
    server, first, second = servers.open, new_bundle(), new_bundle()
    digest = server.push_image(first.name, layer(chart()))["digest"]
    first.apply(source=image(f"{server.host}/{first.name}@{digest}")).installed()
    second.apply(source=image(f"{server.host}/{first.name}:ignored@{digest}")).installed()
    assert (server.hits("HEAD", first.name), server.hits("GET", first.name)) == (0, 2)  # The manifest and the layer.


@pytest.mark.parametrize(("other", "version"), [(ARCHITECTURES[platform.machine()], "3.0.0"), ("mips", "2.0.0")])
def test_an_index_gives_this_platform_or_else_the_first_image(bundle, servers, other, version):
    entries = [
        servers.open.push_image(bundle.name, layer(chart(version=f"{number}.0.0")))
        | {"platform": {"os": system, "architecture": architecture}}
        for number, (system, architecture) in enumerate(
            [("unknown", "unknown"), ("linux", "s390x"), ("linux", other)], 1
        )
    ]
    digest = servers.open.push_index(bundle.name, entries)["digest"]
    bundle.apply(source=image(f"{servers.open.host}/{bundle.name}")).installed()
    assert bundle.status()["release"]["chartVersion"] == version
    assert bundle.status()["resolvedSource"]["image"]["ref"].endswith(digest)


@pytest.mark.parametrize("kind", ["password", "token"])
def test_a_private_registry(bundle, servers, controller, kind):
    host = getattr(servers, kind).host
    servers.open.push_image(bundle.name, layer(chart()))
    ref, trusted = f"{host}/{bundle.name}", {"certificateData": servers.authority}
    refused(bundle, image(ref), "certificate is not trusted", "certificateData")
    refused(bundle, image(ref, **trusted), "without credentials", "pullSecret")
    refused(bundle, image(ref, pullSecret=pull_secret(bundle, "other.example"), **trusted), f"add an entry for {host}")
    pull_secret(bundle, host, "wr0ng-pass")
    bundle.wait("Unpacked", "False", saying=["refused the credentials", f'the Secret "{bundle.name}"'])
    pull_secret(bundle, f"https://{host}/v1/")
    bundle.installed(1)
    said = bundle.everything_said(controller)
    assert not any(each in said for each in (PASSWORD, "wr0ng-pass", BASIC.split()[1]))


def test_the_cache_does_not_stand_in_for_credentials(new_bundle, servers):
    owner, stranger, host = new_bundle(), new_bundle(), servers.password.host
    ref = f"{host}/{owner.name}@{servers.open.push_image(owner.name, layer(chart()))['digest']}"
    name = secret(owner.api, owner.name, {".dockercfg": json.dumps({host: {"auth": BASIC.split()[1]}})})
    owner.apply(source=image(ref, pullSecret=name, insecureSkipTLSVerify=True)).installed()
    refused(stranger, image(ref, insecureSkipTLSVerify=True), "without credentials")


def test_an_anonymous_token(bundle, servers):
    servers.open.push_image(f"public/{bundle.name}", layer(chart()))
    bundle.apply(source=image(f"{servers.token.host}/public/{bundle.name}", certificateData=servers.authority))
    assert "chart app 1.0.0" in bundle.installed()


def test_bad_references_and_settings(bundle, servers):
    name = f"{servers.open.host}/{bundle.name}"
    refused(bundle, image(name), 'no tag "latest"', "repository's name")
    servers.open.push_image(bundle.name, layer(chart()))
    refused(bundle, image(f"{name}:v9"), 'no tag "v9"')
    refused(bundle, image(f"{name}@sha256:{'0' * 64}"), "no digest")
    refused(bundle, image(f"{name}@sha256:abc"), "64 lowercase hex digits")
    refused(bundle, image(f"{name}/Upper"), "lowercase")
    refused(bundle, image(name, certificateData=base64.b64encode(servers.authority.encode()).decode()), "PEM")
    refused(bundle, image(name, pullSecret="absent"), '"absent" does not exist')
    refused(bundle, image(name, pullSecret=secret(bundle.api, bundle.name, {"token": "x"})), ".dockerconfigjson")


def test_bad_content(bundle, servers):
    server, name = servers.open, f"{servers.open.host}/{bundle.name}"
    content = layer(chart(bundle.name))
    digest = server.push_image(bundle.name, content)["digest"]
    server.stored(registry.describe("", content)["digest"]).write_bytes(content[::-1])
    refused(bundle, image(name), "digest mismatch: the layer")
    server.stored(digest).write_bytes(server.stored(digest).read_bytes() + b"\n")
    refused(bundle, image(f"{name}@{digest}"), "digest mismatch: the manifest")
    server.push_image(bundle.name, b"\x28\xb5\x2f\xfd\x20\x00\x01\x00\x00", tag="zstd")
    refused(bundle, image(f"{name}:zstd"), "zstd", "gzip")
    server.push_image(bundle.name, layer({"../outside": ""}), tag="escape")
    refused(bundle, image(f"{name}:escape"), "outside the bundle")


def test_the_sample(bundle, servers):
    manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: sample-image}}"
    base = layer({"bin/busybox": "program"}, [charts.link("etc/mtab", "/proc/mounts")])
    servers.open.push_image(
        "operator-framework/combo-bundle", base, layer({"manifests/a.yaml": manifest}), tag="v0.0.2"
    )
    sample = yaml.safe_load((assets.SAMPLES / "image.yaml").read_text())
    source = sample["spec"]["source"]["image"]
    source["ref"] = f"{servers.open.host}/{source['ref'].partition('/')[2]}"
    bundle.name, bundle.namespace = sample["metadata"]["name"], sample["spec"]["installNamespace"]
    bundle.api.apply(sample)
    bundle.wait("Ready")
    assert bundle.get("ConfigMap", "sample-image")
    bundle.delete().gone()


def test_the_download_limit_is_on_all_layers_together(bundle, servers, process):
    process.ensure(flags=("--max-download-mib=1",))
    layers = [layer({name: bytes(600_000)}, compress=False) for name in "ab"]
    servers.open.push_image(bundle.name, *layers)
    refused(bundle, image(f"{servers.open.host}/{bundle.name}"), "--max-download-mib")
    assert servers.open.hits("GET", f"{bundle.name}/blobs") == 0
