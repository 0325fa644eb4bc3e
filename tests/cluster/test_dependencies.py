"""Charts whose dependencies are not vendored."""

import json

import pytest

from tests.support import charts, git, registry
from tests.support.bundles import http
from tests.support.registry import PASSWORD, USER, HelmRepository, chart, secret
from tests.support.waiting import eventually
from tests.support.web import Web

pytestmark = pytest.mark.usefixtures("controller")


@pytest.fixture
def repository(web, tmp_path):
    return HelmRepository(web, tmp_path / "stable").publish(("db", "1.0.0"))


def needs(name, version, repository, **more):
    return {"name": name, "version": version, "repository": repository, **more}


def lock(*dependencies):
    return {"Chart.lock": json.dumps({"dependencies": dependencies})}


def inside(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def versions(bundle):
    found = bundle.api.list("ConfigMap", bundle.namespace)
    return {each["metadata"]["name"]: each["data"]["version"] for each in found if "version" in each["data"]}


def test_helms_own_lock_file_is_followed_and_a_look_costs_one_request(bundle, repository, tmp_path):
    declared = [needs("db", "^1", repository.url), needs("common", "*", "file://./libs/common")]
    files = chart(dependencies=declared, files=inside("libs/common", chart("common", "0.3.0")))
    registry.helm(tmp_path, "dependency", "update", charts.write(files, tmp_path / "app"))
    repository.publish(("db", "1.1.0"))
    bundle.apply(files | {"Chart.lock": (tmp_path / "app/Chart.lock").read_text()}, interval="1s").installed(1)
    assert versions(bundle) == {"app": "1.0.0", "db": "1.0.0", "common": "0.3.0"}
    asked, looks = len(repository.hits("index.yaml")), len(bundle.web.hits(bundle.path))
    eventually(lambda: len(bundle.web.hits(bundle.path)) >= looks + 2)
    assert "If-None-Match" in bundle.web.hits(bundle.path)[-1]
    assert len(repository.hits("index.yaml")) == asked
    assert bundle.revisions() == {1: "deployed"}


def test_without_a_lock_file_the_range_is_followed(bundle, repository):
    bundle.apply(chart(dependencies=[needs("db", "^1", repository.url)]), interval="1s").installed(1)
    repository.publish(("db", "1.1.0"))
    bundle.installed(2)
    looks = len(repository.hits("index.yaml"))
    eventually(lambda: len(repository.hits("index.yaml")) >= looks + 2)
    assert versions(bundle)["db"] == "1.1.0"
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}


def test_aliases_a_registry_and_a_local_charts_own_dependencies(bundle, repository, tmp_path):
    repository.publish(("db", "2.0.0"))
    with registry.registries(tmp_path / "registry") as servers:
        servers.open.push_chart("charts", "queue", "4.1.0")
        local = chart("common", dependencies=[needs("queue", "~4.1", f"oci://{servers.open.host}/charts")])
        declared = [
            needs("db", "1.x", repository.url, alias="old"),
            needs("db", "2.x", repository.url, alias="new"),
            needs("common", "1.0.0", "file://libs/common"),
        ]
        bundle.apply(chart(dependencies=declared, files=inside("libs/common", local))).installed()
    assert versions(bundle) == {"app": "1.0.0", "old": "1.0.0", "new": "2.0.0", "common": "1.0.0", "queue": "4.1.0"}


def test_a_chart_of_api_version_1(bundle, repository):
    repository.publish(("db", "1.1.0"))
    files = {
        "Chart.yaml": "apiVersion: v1\nname: app\nversion: 1.0.0\n",
        "requirements.yaml": json.dumps({"dependencies": [needs("db", "^1", repository.url)]}),
        "requirements.lock": json.dumps({"dependencies": [needs("db", "1.0.0", repository.url + "/")]}),
    }
    bundle.apply(charts.tgz(chart(files=files), prefix="")).installed()
    assert versions(bundle)["db"] == "1.0.0"


def test_vendored_dependencies_are_not_fetched(bundle, repository):
    files = inside("charts/any", chart("db", "1.5.0")) | {"charts/renamed.tgz": charts.tgz(chart("queue"))}
    declared = [needs("db", "^1", repository.url), needs("queue", "^1", "@stable")]
    bundle.apply(chart(dependencies=declared, files=files)).installed()
    assert versions(bundle) == {"app": "1.0.0", "db": "1.5.0", "queue": "1.0.0"}
    assert not repository.hits("index.yaml")


def test_credentials_go_only_to_the_sources_origin(bundle, web, tmp_path):
    private = HelmRepository(web, tmp_path / "private", password=True).publish(("db", "1.0.0"))
    with Web() as other:
        public = HelmRepository(other, tmp_path / "public").publish(("queue", "1.0.0"))
        files = chart(dependencies=[needs("db", "1.0.0", private.url), needs("queue", "1.0.0", public.url)])
        name = secret(bundle.api, bundle.name, {"username": USER, "password": PASSWORD})
        bundle.apply(source=http(web.serve("/app.tgz", charts.tgz(files)), secret={"name": name})).installed()
        assert ["Authorization" in headers for _, headers in other.requests] == [False, False]


def test_bad_dependencies(bundle, repository, tmp_path):
    url, outside = repository.url, charts.write(chart("db"), tmp_path / "db")
    for dependency, files, saying in [
        (needs("db", "^2", url), lock(needs("db", "1.0.0", url)), 'Chart.lock has 1.0.0, but Chart.yaml asks for "^2"'),
        (needs("db", "^1", url), lock(), "Chart.lock does not list it"),
        (needs("db", "^3", url), {}, "the nearest are 1.0.0"),
        (needs("db", "^1", "@stable"), {}, "write the repository's URL"),
        (needs("db", "^1", ""), {}, "names no repository"),
        (needs("db", "^1", "s3://bucket"), {}, "must start with https://"),
        (needs("db", "^1", outside.as_uri()), {}, "outside the bundle"),
        (needs("db", "^1", "file://../../db"), {}, "outside the bundle"),
        (needs("db", "^1", "file://."), {}, "depends on itself"),
        (needs("db", "^1", "file://db"), {}, "no valid Chart.yaml"),
        (needs("db", "^2", "file://db"), inside("db", chart("db")), "holds db 1.0.0"),
    ]:
        bundle.apply(chart(dependencies=[dependency], files=files))
        bundle.wait("Unpacked", "False", "UnpackFailed", ['the dependency "db"', saying])


def test_the_limits_are_on_the_chart_and_its_dependencies_together(bundle, repository, process):
    process.ensure(flags=("--max-files=3",))
    bundle.apply(chart(dependencies=[needs("db", "^1", repository.url)]))
    bundle.wait("Unpacked", "False", saying="--max-files")
    assert len(repository.hits("db-1.0.0.tgz")) == 1


def test_a_chart_in_git_gets_the_dependencies_of_its_lock_file(bundle, repository, tmp_path):
    repository.publish(("db", "1.1.0"))
    files = chart(dependencies=[needs("db", "^1", repository.url)], files=lock(needs("db", "1.0.0", repository.url)))
    checkout = git.Repository(tmp_path / "git" / "app")
    commit = checkout.commit(files, under="chart")
    with git.GitWeb(tmp_path / "git") as server:
        bundle.apply(source=git.source(server.publish(checkout), "chart")).installed(1)
    assert versions(bundle) == {"app": "1.0.0", "db": "1.0.0"}
    assert bundle.status()["resolvedSource"]["git"]["ref"] == {"commit": commit}
