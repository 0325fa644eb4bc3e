"""Indexes as different tools write them: we download what `helm pull --repo` downloads."""

import asyncio
import hashlib
import json
import re

import pytest
import yaml

from provisioner.api.errors import SourceError
from provisioner.api.semver import Range
from provisioner.sources.cache import Cache
from provisioner.sources.charts import pull
from provisioner.sources.charts.repository import Repository
from provisioner.sources.context import Context
from provisioner.sources.limits import Limits
from tests.support import charts
from tests.support.registry import helm

ARCHIVE = charts.tgz(charts.chart())
DIGEST = hashlib.sha256(ARCHIVE).hexdigest()


def entry(version, *urls, **fields):
    return {"name": "app", "version": version, "urls": list(urls or [f"app-{version}.tgz"]), **fields}


def index(*entries, **fields):
    return {"apiVersion": "v1", "entries": {"other": [], "app": list(entries)}, **fields}


def as_yaml(*entries, **fields):
    return yaml.safe_dump(index(*entries, **fields))


# Each is an index, and the ranges to ask for. SERVER stands for the server's address.
INDEXES = {
    "ChartMuseum": (
        as_yaml(
            entry("1.1.0+b7", "charts/app-1.1.0+b7.tgz", digest=DIGEST, created="2024-01-02T03:04:05.123456789Z"),
            entry("1.0.0", "charts/app-1.0.0.tgz"),
            serverInfo={"contextPath": "/stable"},
        ),
        ["", "1.1.0", "1.1.0+other", "~1.0"],
    ),
    "Artifactory": (
        f"""\
---
apiVersion: "v1"
entries:
  app:
  - apiVersion: "v2"
    created: 2024-01-02T03:04:05.678Z
    dependencies: [{{name: db}}, {{name: db}}]
    description: "A long text \\
      \\ that goes on"
    digest: "{DIGEST}"
    name: "app"
    urls: ["SERVER/artifactory/api/helm/app-1.1.0%2Bb7.tgz"]
    version: "1.1.0+b7"
  - {{name: app, version: 1.0.0, urls: ["local://app-1.0.0.tgz"]}}
""",
        ["", "1.0.0"],
    ),
    "Nexus": (
        """\
apiVersion: '1.0'
entries:
  app:
  - {name: app, version: 1.9.0, appVersion: '1.10', maintainers: null, sources: null, urls: [app-1.9.0.tgz]}
  - {name: app, version: 1.10.0, digest: '', urls: [app-1.10.0.tgz]}
  - {name: app, version: 2.0.0-rc.1, urls: [app-2.0.0-rc.1.tgz]}
""",
        ["", "<1.10", ">=1-0"],
    ),
    "Harbor": (
        as_yaml(entry("v1.1.0", "library/charts/app-v1.1.0.tgz"), entry("1.0.0", "../other/charts/app-1.0.0.tgz")),
        ["1.1.0", "v1.0.0"],
    ),
    "chart-releaser": (
        as_yaml(entry("1.0.0", "SERVER/releases/download/app-1.0.0/app-1.0.0.tgz?raw=true", "SERVER/mirror.tgz")),
        [""],
    ),
    "odd links": (
        as_yaml(entry("1.0.0", "/top/app.tgz"), entry("2.0.0", "./a b/é.tgz"), entry("3.0.0") | {"urls": []}),
        ["1", "2", "3"],
    ),
    "JSON with tabs": (json.dumps(index(entry("1.0.0"), None), indent="\t", separators=(",", "\n:\t")), [""]),
    "JSON with a surrogate pair": (json.dumps(index(entry("1.0.0", description="😀"))), [""]),
    "JSON with raw controls": (json.dumps(index(entry("1.0.0", description="\x7f\x99")), ensure_ascii=False), [""]),
    "flow YAML": ("{apiVersion: v1, entries: {app: [{name: app, version: 1.0.0, urls: [a.tgz]}]}}", [""]),
    "short versions": (as_yaml(entry("1"), entry("1.5"), entry("20240131")), ["", "1", "<2"]),
    "removed or twice": (
        as_yaml(entry("2.0.0", removed=True), entry("1.0.0", "a"), entry("1.0.0", "b")),
        ["", "1"],
    ),
    **{
        f"invalid entries in {form}": (
            dump(
                index(
                    None,
                    {},
                    entry("latest"),
                    {"version": "8.0.0", "urls": ["nameless.tgz"]},
                    entry("7.0.0", name=None),
                    entry("6.0.0", name="group/app"),
                    entry("5.0.0", type="plugin"),
                    entry("4.0.0", maintainers=[None]),
                    entry("3.0.0", dependencies=[None]),
                    entry("2.0.0", dependencies=[{"name": "db", "alias": "a.b"}]),
                    entry("1.0.0", type="application", maintainers=[{}], dependencies=[{"name": "db", "alias": "a"}]),
                )
            ),
            ["", "5.0.0"],
        )
        for form, dump in (("YAML", yaml.safe_dump), ("JSON", json.dumps))
    },
}


class Everywhere(dict):
    """Routes that answer every other path with the chart, and note it as it was asked for."""

    def __init__(self):
        self.asked = []

    def get(self, path):
        return super().get(path) or self.answer

    def answer(self, handler):
        self.asked.append(handler.path)
        handler.reply(200, ARCHIVE)


def compare(folder, web, url, ranges):
    async def fetch(wanted):
        context = Context(None, "", Limits(), Cache(folder / f"cache-{ranges.index(wanted)}", Limits()))
        await (await pull.find(Repository.at(url), "app", Range(wanted), context)).files()

    for wanted in ranges:
        pulled = helm(folder, "pull", "app", "--repo", url, "--version", wanted, "-d", folder, check=False)
        stock, web.routes.asked = web.routes.asked, []
        assert bool(stock) == (pulled.returncode == 0), pulled.stderr
        assert "not a valid chart repository" not in pulled.stderr
        if stock:
            asyncio.run(fetch(wanted))
        else:
            with pytest.raises(SourceError):
                asyncio.run(fetch(wanted))
        ours, web.routes.asked = web.routes.asked, []
        assert ours == stock, wanted


@pytest.mark.parametrize("tool", INDEXES)
def test_the_download_is_helms(tmp_path, web, tool):
    text, ranges = INDEXES[tool]
    web.routes = Everywhere()
    web.serve("/stable/index.yaml", text.replace("SERVER", web.url).encode())
    compare(tmp_path, web, f"{web.url}/stable", ranges)


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["yaml", "json"])
def test_an_index_by_helm_itself_in_a_repository_with_a_query(tmp_path, web, flags):
    for version in ("1.0.0", "v1.1.0+b7", "2.0.0-rc.1"):
        charts.write({f"app-{version}.tgz": charts.tgz(charts.chart(version=version))}, tmp_path / "stable/deep")
    helm(tmp_path, "repo", "index", tmp_path / "stable", *flags)
    text = re.sub("[0-9a-f]{64}", DIGEST, (tmp_path / "stable/index.yaml").read_text())
    web.routes = Everywhere()
    web.serve("/stable/index.yaml", text.encode())
    compare(tmp_path, web, f"{web.url}/stable/?token=a", ["", "1.0.0"])


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
def test_a_number_as_a_version_is_read_although_helm_refuses_the_index(tmp_path, web, dump):
    web.serve("/index.yaml", dump(index(entry(1.25), entry(1))).encode())
    assert "cannot unmarshal number" in helm(tmp_path, "pull", "app", "--repo", web.url, check=False).stderr
    context = Context(None, "", Limits(), Cache(tmp_path / "cache", Limits()))
    assert asyncio.run(pull.find(Repository.at(web.url), "app", Range(""), context)).version == "1.25"
