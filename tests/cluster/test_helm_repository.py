"""The helm source, against indexes that Helm made and a real registry."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
import yaml

from provisioner import assets
from tests.support import charts, registry
from tests.support.registry import BASIC, PASSWORD, USER, HelmRepository, secret
from tests.support.waiting import eventually
from tests.support.web import Web

pytestmark = pytest.mark.usefixtures("controller")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with registry.registries(tmp_path_factory.mktemp("registry")) as started:
        yield started


@pytest.fixture
def repository(web, tmp_path):
    return HelmRepository(web, tmp_path / "stable")


def helm(repository, version="", chart="app", **auth):
    return {"type": "helm", "helm": {"repository": repository, "chart": chart, "version": version, "auth": auth}}


def login(bundle, password=PASSWORD):
    return {"name": secret(bundle.api, bundle.name, {"username": USER, "password": password})}


def refused(bundle, source, *saying):
    return bundle.apply(source=source).wait("Unpacked", "False", "UnpackFailed", saying)


def test_a_new_version_in_the_range_upgrades_once(bundle, repository):
    repository.publish(("app", "1.0.0"), ("app", "2.0.0"))
    bundle.apply(source=helm(repository.url, "^1"), interval="1s").installed(1)
    repository.publish(("app", "1.10.0"), ("app", "1.9.0"), ("app", "1.11.0-rc.1"))
    bundle.installed(2)
    looks = len(repository.hits("index.yaml"))
    eventually(lambda: len(repository.hits("index.yaml")) >= looks + 2)
    assert "If-None-Match" in repository.hits("index.yaml")[-1]
    assert len(repository.hits("app-1.10.0.tgz")) == 1
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}
    assert bundle.status()["resolvedSource"]["helm"] == {
        "repository": repository.url,
        "chart": "app",
        "version": "1.10.0",
    }


def test_a_new_tag_in_the_range_upgrades_once(bundle, servers):
    server, name = servers.open, bundle.name
    server.push_chart(name)
    bundle.apply(source=helm(f"oci://{server.host}/{name}", "1.x"), interval="1s").installed(1)
    server.push_chart(name, version="1.1.0+build.7")
    bundle.installed(2)
    looks = server.hits("GET", f"{name}/app/tags")
    eventually(lambda: server.hits("GET", f"{name}/app/tags") >= looks + 2)
    assert server.hits("GET", f"{name}/app/blobs") == 2
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}
    assert bundle.status()["resolvedSource"]["helm"]["version"] == "1.1.0+build.7"


def test_tags_come_in_pages(bundle, servers, web):
    """Debian's registry sends all tags at once, so a front serves pages. It has no HEAD, and redirects blobs."""
    servers.open.push_chart(bundle.name, version="1.2.0")
    path = f"/v2/{bundle.name}/app"

    def tags(request):
        if "last=" in request.path:
            request.reply(200, b'{"tags": ["1.2.0", "20240131"]}')
        else:
            request.reply(200, b'{"tags": ["1.0.0"]}', Link=f'<{path}/tags/list?last=1.0.0&n=1>; rel="next"')

    web.serve(f"{path}/tags/list", tags)
    link = (
        servers.open.folder
        / f"storage/docker/registry/v2/repositories/{bundle.name}/app/_manifests/tags/1.2.0/current/link"
    )
    digest = link.read_text()
    manifest = servers.open.stored(digest).read_bytes()
    for name in ("1.2.0", digest):
        web.serve(f"{path}/manifests/{name}", manifest)
    blob = f"{path}/blobs/{json.loads(manifest)['layers'][0]['digest']}"
    web.serve(blob, lambda request: request.reply(307, Location=f"http://{servers.open.host}{blob}"))
    bundle.apply(source=helm(f"{web.url.replace('http', 'oci')}/{bundle.name}"))
    assert "chart app 1.2.0" in bundle.installed()


def test_many_bundles_download_the_index_and_the_chart_once(new_bundle, repository):
    repository.publish(("app", "1.0.0"))
    bundles = [new_bundle() for _ in range(4)]
    for bundle, version in zip(bundles, ["1.0.0", "^1", "*", "~1.0"], strict=True):
        bundle.apply(source=helm(repository.url, version))
    for bundle in bundles:
        bundle.installed(1)
    assert len(repository.hits("app-1.0.0.tgz")) == 1
    assert sum("If-None-Match" not in each for each in repository.hits("index.yaml")) == 1


def test_a_private_repository(bundle, servers, tmp_path, controller):
    with Web(servers.tls) as web:
        private = HelmRepository(web, tmp_path / "private", password=True)
        private.publish(("app", "1.0.0"), url=private.url)
        refused(bundle, helm(private.url), "certificate is not trusted", "auth.insecureSkipVerify")
        refused(
            bundle, helm(private.url, secret=login(bundle, "wr0ng-pass"), insecureSkipVerify=True), "401", "password"
        )
        login(bundle)
        bundle.installed(1)
    said = bundle.everything_said(controller)
    assert not any(each in said for each in (PASSWORD, "wr0ng-pass", BASIC.split()[1]))


def test_credentials_stay_with_the_repository(bundle, web, tmp_path, controller):
    with Web() as other:
        private = HelmRepository(web, tmp_path / "private", password=True).publish(("app", "1.0.0"), url=other.url)
        other.serve("/app-1.0.0.tgz", (private.folder / "app-1.0.0.tgz").read_bytes())
        bundle.apply(source=helm(private.url.replace("://", f"://{USER}:{PASSWORD}@"))).installed()
        assert ["Authorization" in each for each in other.hits("/app-1.0.0.tgz")] == [False]
    assert PASSWORD not in bundle.everything_said(controller)


@pytest.mark.parametrize("kind", ["password", "token"])
def test_a_private_registry(bundle, servers, kind):
    servers.open.push_chart(bundle.name)
    url = f"oci://{getattr(servers, kind).host}/{bundle.name}"
    refused(bundle, helm(url), "certificate is not trusted")
    refused(bundle, helm(url, secret=login(bundle, "wrong"), insecureSkipVerify=True), "refused the credentials")
    login(bundle)
    bundle.installed(1)


@pytest.mark.parametrize("kind", ["password", "token"])
def test_a_registry_with_a_private_ca(bundle, servers, kind):
    servers.open.push_chart(bundle.name)
    name = secret(bundle.api, bundle.name, {"ca.crt": servers.authority})
    source = helm(f"oci://{getattr(servers, kind).host}/{bundle.name}", secret={"name": name})
    refused(bundle, source, "without credentials", "UNAUTHORIZED: authentication required")
    secret(bundle.api, name, {"ca.crt": servers.authority, "username": USER, "password": PASSWORD})
    bundle.installed(1)


def test_a_stale_digest_can_be_ignored(bundle, repository):
    repository.publish(("app", "1.0.0"))
    repository.serve("app-1.0.0.tgz", charts.tgz(registry.chart(files={"README.md": "Packed again."})))
    source = helm(repository.url)
    refused(bundle, source, "ignoreIndexDigest")
    bundle.apply(source={**source, "helm": {**source["helm"], "ignoreIndexDigest": True}}).installed(1)


def test_a_chart_whose_version_has_two_numbers(bundle, servers, tmp_path):
    servers.open.push_chart(bundle.name, version="1.2")
    url = f"oci://{servers.open.host}/{bundle.name}"
    registry.helm(tmp_path, "show", "chart", f"{url}/app", "--version=1.2", "--plain-http")
    assert "chart app 1.2," in bundle.apply(source=helm(url, "1.2")).installed()


def test_an_index_may_point_into_a_registry(bundle, servers, repository):
    servers.open.push_chart(bundle.name)
    digest = registry.describe("", (servers.open.folder / "app-1.0.0.tgz").read_bytes())["digest"]
    entry = {"version": "1.0.0", "digest": digest[7:], "urls": [f"oci://{servers.open.host}/{bundle.name}/app:1.0.0"]}
    repository.serve("index.yaml", json.dumps({"entries": {"app": [entry]}}).encode())
    assert "chart app 1.0.0" in bundle.apply(source=helm(repository.url)).installed()


def test_bad_input_for_an_index(bundle, repository):
    url = repository.publish(("app", "1.0.0"), ("app", "1.4.0"), ("app", "3.0.0"), ("beta", "1.0.0-rc.1")).url
    refused(bundle, helm(url + "/elsewhere"), "not a Helm repository")
    refused(bundle, helm(url, chart="apps"), 'no chart "apps"', "nearest names are app")
    refused(bundle, helm(url, "^2"), 'matches "^2"', "1.0.0, 1.4.0, 3.0.0")
    refused(bundle, helm(url, chart="beta"), "1.0.0-rc.1", ">=0.0.0-0")
    refused(bundle, helm(url, "latest"), '"latest" is not a version or a range')
    repository.serve("app-3.0.0.tgz", charts.tgz(registry.chart(version="6.6.6")))
    refused(bundle, helm(url), "digest mismatch", "rebuild the index")
    repository.publish(url=repository.folder.as_uri())
    refused(bundle, helm(url, "1.0.0"), "no http(s) or oci address")
    repository.serve("index.yaml", b"<html><body>Sign in</body></html>")
    refused(bundle, helm(url, "1.4.0"), "not a Helm index")


def test_bad_input_for_a_registry(bundle, servers):
    servers.open.push_chart(bundle.name)
    url = f"oci://{servers.open.host}/{bundle.name}"
    refused(bundle, helm(url, "1.0.1"), "the nearest are 1.0.0")
    refused(bundle, helm(url + "/app"), "does not exist", "leave it off")
    servers.open.push_image(f"{bundle.name}/image", registry.layer({"a": ""}), tag="1.0.0")
    refused(bundle, helm(url, chart="image"), "not a Helm chart")


def test_a_huge_index_stops_no_other_bundle(new_bundle, repository, controller):
    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{controller.process.pid}/status").read_text())[1]) << 10

    def scanners():
        children = (
            each.read_text().split() for each in Path(f"/proc/{controller.process.pid}/task").glob("*/children")
        )
        return [
            int(pid) for each in children for pid in each if b"scan.py" in Path(f"/proc/{pid}/cmdline").read_bytes()
        ]

    index = (repository.publish(("app", "1.0.0")).folder / "index.yaml").read_text()
    entry = f"  - description: {'words ' * 120}\n    digest: {'a' * 64}\n    urls:\n    - x.tgz\n    version: 1.0.%d\n"
    versions = "".join(entry % number for number in range(100))
    filler = "".join(f"  other{number}:\n{versions}" for number in range(50_000_000 // len(versions) + 1))
    repository.serve("index.yaml", index.replace("entries:\n", "entries:\n" + filler).encode())
    large, small, before = new_bundle(), new_bundle(), peak()

    large.apply(source=helm(repository.url))
    [scanner] = eventually(scanners)
    os.kill(scanner, signal.SIGSTOP)  # So that the outcome does not depend on which is quicker.
    try:
        small.apply(charts.chart(charts.CONFIG)).installed()
        large.wait("Unpacked", "Unknown")
    finally:
        os.kill(scanner, signal.SIGCONT)
    large.installed()
    assert peak() - before < 25_000_000


@pytest.mark.parametrize("name", ["helm", "oci"])
def test_the_samples(bundle, repository, servers, name):
    sample = yaml.safe_load((assets.SAMPLES / f"{name}.yaml").read_text())
    if name == "oci":
        servers.open.push_chart("samples", "podinfo", "6.7.0")
        address = f"oci://{servers.open.host}/samples"
    else:
        address = repository.publish(("podinfo", "6.7.0")).url
    sample["spec"]["source"]["helm"]["repository"] = address
    bundle.name = sample["metadata"]["name"]
    bundle.api.apply(sample)
    assert "chart podinfo 6.7.0" in bundle.installed()
    bundle.delete().gone()
