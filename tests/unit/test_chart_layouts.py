"""Charts that share a repository: libraries, values files, what a commit changes, and a local checkout."""

import asyncio
import random
import shutil

import pytest

from provisioner.reconcile.results import Fetched, Warned
from provisioner.sources.limits import MIB
from tests.support import charts
from tests.support.bundles import http
from tests.support.git import Repository, source
from tests.support.layouts import CHARTS, HELM, KUSTOMIZE, OVERLAYS, Pipeline, chart_yaml, config_map, helm, local

PROD = {"valuesFiles": ["values-prod.yaml", "../../envs/eu.yaml"]}


@pytest.fixture
def repo(repo):
    repo.commit(CHARTS)
    return repo


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(tmp_path / "cache")


@pytest.fixture
def at(repo, git_server):
    url = git_server.publish(repo)
    return lambda directory="charts/app", **ref: source(url, directory, **ref)


def stock(repo, *arguments, built=("charts/common", "charts/app")):
    folder = shutil.copytree(repo.folder, repo.folder.with_name("stock"), dirs_exist_ok=True)
    for chart in built:
        helm("dependency", "build", chart, folder=folder)
    return helm("template", "app", ".", *arguments, folder=folder / "charts/app")


def result(resolution, kind):
    return next(found for found in resolution.results if isinstance(found, kind))


def test_nested_libraries_and_aliases_give_what_stock_helm_does(repo, at, pipeline):
    needs = [local("common", "../common/"), *(local("db", "../db", alias=alias) for alias in ("one", "two"))]
    files = {
        "charts/app/Chart.yaml": chart_yaml("app", *needs, local("db", "../db", alias="off", condition="off.on")),
        "charts/app/values.yaml": "greeting: hello\n'off': {'on': false}\ntwo: {size: 2}\n",
        "charts/db/Chart.yaml": chart_yaml("db", local("common", "./../common")),
        "charts/db/.helmignore": "draft.yaml",
        "charts/db/templates/draft.yaml": config_map("draft"),
        "charts/db/size": "{{ .Values.size }}",
        "charts/db/templates/db.yaml": config_map("{{ .Chart.Name }}", size="{{ tpl (.Files.Get `copy`) . }}"),
    }
    repo.commit(files, links={"charts/db/copy": "size"})
    manifest = pipeline.manifest(at())
    assert manifest == stock(repo, built=("charts/common", "charts/db", "charts/app"))
    assert all(text in manifest for text in ("team: shop", '"name": "one"', '"name": "two"'))


@pytest.mark.parametrize(
    ("address", "said"),
    [("../comon", "holds no valid Chart.yaml"), ("../../../common", "outside"), ("../other", "holds other 1.0.0")],
)
def test_a_wrong_address_is_named(repo, at, pipeline, address, said):
    repo.commit({"charts/app/Chart.yaml": chart_yaml("app", local("common", address))})
    error = pipeline.error(at())
    assert f'the dependency "common": file://{address}' in error and said in error


def test_libraries_that_need_each_other(repo, at, pipeline):
    repo.commit({"lib/names/Chart.yaml": chart_yaml("names", local("common", "../../charts/common"))})
    assert "break the cycle" in pipeline.error(at())


@pytest.mark.parametrize("place", ["common", "odd-name"])
def test_a_vendored_library_keeps_the_digest_of_the_folder_alone(repo, at, git_server, pipeline, place):
    repo.commit({f"charts/app/charts/{place}/Chart.yaml": chart_yaml("common")})
    archive = http(git_server.serve("/app.tgz", charts.tgz(charts.read(repo.folder / "charts/app"), "")))
    assert pipeline.digest(at()) == pipeline.digest(archive)


def test_values_files_give_what_helm_does(repo, at, pipeline):
    repo.commit({"charts/app/.helmignore": "values-*.yaml", "envs/eu.yaml": "\ufeffsize:\r\n  cpu: 010\r\nb: yes"})
    flags = [f"--values={path}" for path in PROD["valuesFiles"]]
    assert pipeline.manifest(at(), **PROD) == stock(repo, *flags)
    assert 'greeting: "inline"' in pipeline.manifest(at(), **PROD, values={"greeting": "inline"})


def test_values_files_in_a_packaged_chart(git_server, pipeline):
    files = charts.chart(charts.CONFIG, files={"ci/prod.yaml": "greeting: prod", ".helmignore": "ci/"})
    archive = http(git_server.serve("/app.tgz", charts.tgz(files)))
    assert 'greeting: "prod"' in pipeline.manifest(archive, valuesFiles=["./ci/prod.yaml"])


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("values-prd.yaml", "there is no charts/app/values-prd.yaml in the source; charts/app/ holds values-prod.yaml"),
        ("../../../x.yaml", "is outside the source"),
        ("/x.yaml", "is outside the source"),
        ("envs/eu.yaml", "from the chart's folder: write ../../envs/eu.yaml"),
        ("templates", "is a folder"),
        ("../../out.yaml", "is outside the repository"),
        ("../../latin.yaml", "save it as UTF-8"),
    ],
)
def test_a_bad_values_file_is_named(repo, at, pipeline, path, said):
    commit = repo.commit({"latin.yaml": "a: é".encode("latin-1")}, links={"out.yaml": "../x.yaml"})
    resolution, error = asyncio.run(pipeline.resolving(at(), valuesFiles=["values-dev.yaml", path]))
    assert str(error).startswith("spec.config.valuesFiles[1]: ") and said in str(error)
    assert result(resolution, Fetched).resolved["git"]["ref"]["commit"] == commit


def test_a_warning_names_the_file(repo, at, pipeline):
    repo.commit({"charts/other/templates/a.yaml": charts.CONFIG, "envs/eu.yaml": "greting: a", **OVERLAYS})
    [line] = result(pipeline.resolve(at("charts/other"), valuesFiles=["../../envs/eu.yaml"]), Warned).lines
    assert line.startswith("spec.config.valuesFiles[0] (../../envs/eu.yaml): the chart does not know the key `greting`")
    [line] = result(pipeline.resolve(at("base"), KUSTOMIZE, valuesFiles=["a.yaml"]), Warned).lines
    assert line.startswith("spec.config.valuesFiles: values have no effect")


@pytest.mark.parametrize(
    ("path", "changed"),
    [
        ("README.md", ""),
        ("charts/other/templates/other.yaml", "other"),
        ("lib/names/templates/_names.tpl", "prod dev"),
        ("charts/app/values.yaml", "prod dev"),
        ("charts/app/values-dev.yaml", "dev"),
        ("envs/eu.yaml", "prod"),
    ],
)
def test_a_commit_changes_only_the_bundles_that_it_touches(repo, at, pipeline, path, changed):
    def digests():
        dev = pipeline.digest(at(), valuesFiles=["values-dev.yaml"])
        return {"prod": pipeline.digest(at(), **PROD), "dev": dev, "other": pipeline.digest(at("charts/other"))}

    before = digests()
    repo.commit({path: CHARTS.get(path, "") + "\n# More\n"})
    assert [name for name, digest in digests().items() if digest != before[name]] == changed.split()


@pytest.mark.parametrize(
    ("template", "values", "counts"),
    [
        ('{{ .Files.Get "values-dev.yaml" }}', None, True),
        ('{{ $.Files.Glob "*.yaml" }}', None, True),
        ("{{ .Files.Get .Values.name }}", None, True),
        ("{{ tpl .Values.text . }}", {"text": '{{ .Files.Get "values-dev.yaml" }}'}, True),
        ('{{ .Files.Glob "dashboards/*" }}', None, False),
    ],
)
def test_a_file_that_a_template_may_read_counts(repo, at, pipeline, template, values, counts):
    repo.commit({"charts/app/templates/reader.yaml": template})
    before = pipeline.digest(at(), **PROD, values=values)
    repo.commit({"charts/app/values-dev.yaml": "greeting: new"})
    assert (pipeline.digest(at(), **PROD, values=values) != before) == counts


@pytest.mark.parametrize("options", [(), ("--object-format=sha256",)])
def test_a_commit_is_fetched_once(tmp_path, git_server, pipeline, options):
    repo = Repository(tmp_path / "many", *options)
    url = git_server.publish(repo)

    async def look_at_all(**ref):
        sources = [source(url, f"charts/{name}", **ref) for name in ("app", "other") * 3]
        found = await asyncio.gather(*map(pipeline.resolving, sources[1:]))
        found.append(await pipeline.resolving(sources[0], **PROD))
        return {result(resolution, Fetched).resolved["git"]["ref"]["commit"] for resolution, _ in found}

    for count in (1, 2, 3):
        commit = repo.commit({**CHARTS, "count": str(count)})
        assert (asyncio.run(look_at_all()), git_server.fetches) == ({commit}, count)
    assert len(list(pipeline.folder.glob("*/pack"))) == 1
    assert (asyncio.run(look_at_all(commit=commit)), git_server.fetches) == ({commit}, 4)


def test_a_commit_is_not_shared_with_other_credentials(repo, git_server, at, pipeline):
    commit, url = repo.git("rev-parse", "HEAD"), git_server.publish(repo)
    git_server.login = "Basic YTpi"
    pipeline.resolve(source(url.replace("//", "//a:b@"), "charts/app", commit=commit))
    assert "credentials" in pipeline.error(at(commit=commit))


def test_a_kept_commit_that_the_disk_lost_is_fetched_again(git_server, at, pipeline):
    pipeline.resolve(at())
    next(pipeline.folder.glob("*/pack/*.pack")).write_bytes(b"")
    assert pipeline.resolve(at("charts/other")).desired and git_server.fetches == 2


def test_a_commit_that_would_crowd_the_cache_is_not_kept(repo, at, tmp_path):
    repo.commit({"large": random.randbytes(MIB)})
    pipeline = Pipeline(tmp_path / "small", cache_bytes=2 * MIB)
    assert pipeline.resolve(at()).desired and not list(pipeline.folder.glob("*/pack"))


def test_a_checkout_stands_in_for_the_repository(repo, at, git_server, pipeline, tmp_path):
    def digests(way):
        return way.digest(at(), **PROD), way.digest(at("envs/prod"), KUSTOMIZE), way.digest(at("charts/other"), HELM)

    repo.commit({**OVERLAYS, "charts/other/tracked.log": "a\n"}, links={"charts/other/link": "../../envs/eu.yaml"})
    repo.commit({".gitignore": "*.log\n*.tgz\n", ".gitattributes": "*.yaml text eol=crlf\n"})
    repo.git("worktree", "add", "--detach", tmp_path / "checkout")
    folder = charts.write({"charts/app/charts/common-1.0.0.tgz": "stale"}, tmp_path / "checkout")
    checkout, committed = Pipeline(tmp_path / "local", folder), digests(pipeline)
    assert b"\r\n" in (folder / "envs/eu.yaml").read_bytes() and digests(checkout) == committed

    edits = {"lib/names/new.txt": "new", "base/settings.env": "A=b", "charts/other/templates/new.yaml": ""}
    charts.write(edits, folder)
    before, requests = charts.read(repo.folder), len(git_server.requests)
    edited = digests(checkout)
    assert (charts.read(repo.folder), len(git_server.requests)) == (before, requests)
    repo.commit(edits)
    assert edited == digests(pipeline) and not set(edited) & set(committed)


def test_a_folder_without_git_stands_in_too(at, git_server, pipeline, tmp_path):
    checkout = Pipeline(tmp_path / "local", charts.write(CHARTS, tmp_path / "plain"))
    assert checkout.digest(at(), **PROD) == pipeline.digest(at(), **PROD)
    assert "the directory 'chart' does not exist; the root has charts/" in checkout.error(at("chart"))

    files = charts.chart(charts.CONFIG, files={".helmignore": "draft.yaml", "a.yaml": "greeting: local"})
    archive = http(git_server.serve("/app.tgz", charts.tgz(files, "")))
    folder = charts.write({**files, "templates/draft.yaml": "{{ fail `draft` }}"}, tmp_path / "chart")
    given = {"valuesFiles": ["a.yaml"]}
    assert Pipeline(tmp_path / "other", folder).digest(archive, **given) == pipeline.digest(archive, **given)
