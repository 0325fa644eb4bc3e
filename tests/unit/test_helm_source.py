"""Ranges, checked against Helm's own, the reader of index.yaml, and shared work."""

import asyncio
import gzip
import json
import subprocess
import sys

import pytest

from provisioner.api.errors import SourceError
from provisioner.sources.charts import scan
from provisioner.sources.charts.repository import Repository
from provisioner.sources.charts.semver import Range
from provisioner.sources.shared import Shared
from tests.support import charts
from tests.support.registry import HelmRepository, helm

VERSIONS = (
    "0.0.0 0.0.3 0.0.4 0.1.0 0.2.0 0.2.3 0.2.9 0.3.0 1.0.0 1.2 1.2.0-rc.1 1.2.3-2 1.2.3-10 "
    "1.2.3-alpha 1.2.3-alpha.1 1.2.3-rc.1 1.2.3 v1.2.3+b7 1.2.4 1.3.0-rc.1 1.3.0 1.10.0 2.0.0-rc.1 2.0.0 2.3.9 3"
)
BOUNDS = "* x 0 0.0 0.0.0 0.0.3 0.2 0.2.3 0.x 1 1.x 1.X.3 1.2 1.2.* v1.2.3 1.2.3+b1 1.2.3-alpha 1.2.x-0 1-0 0.0.0-0 *-0"
RANGES = [
    *(
        operator + bound
        for operator in ["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^"]
        for bound in BOUNDS.split()
    ),
    *("1.2 - 2.3", "1.2.3 - 2.0.0", "0.2 - 1 || 3", ">= 1.2, < 2", ">=1.2 <2 !=1.2.4", ">=1.2,<2", "^0.2||^2"),
    *(">=1.0.0-0 <2.0.0", ">=1.0.0 <2.0.0-0", "^1 || >=2.0.0-0", " 1.2.3 ", "1 - 2, !=1.3.0"),
]


def compare(folder, ranges, check=True):
    """Templates use the library that Helm picks versions with."""
    template = "r:{{ range $r := .Values.ranges }}\n"
    template += "- [{{ range $.Values.versions }}{{ semverCompare $r . }},{{ end }}]{{ end }}"
    values = json.dumps({"ranges": ranges, "versions": VERSIONS.split()})
    chart = charts.write(charts.chart(template, files={"values.yaml": values}), folder / "chart")
    return helm(folder, "template", chart, check=check)


def test_ranges_mean_what_they_mean_to_helm(tmp_path):
    rows = [line[3:-2].split(",") for line in compare(tmp_path, RANGES).stdout.splitlines() if line.startswith("- [")]
    differences = [
        (text, version, answer)
        for text, row in zip(RANGES, rows, strict=True)
        for version, answer in zip(VERSIONS.split(), row, strict=True)
        if Range(text).allows(version) != (answer == "true")
    ]
    assert differences == []


@pytest.mark.parametrize("text", ["latest", "1.2.3.4", ">=", "1 ||", ">=1,", "==1", ">=1<2", "1 -", "1 && 2"])
def test_what_is_no_range_to_helm_is_none_here(tmp_path, text):
    assert "constraint" in compare(tmp_path, [text], check=False).stderr
    with pytest.raises(SourceError, match="not a version or a range"):
        Range(text)


def test_the_choice_is_helms(tmp_path, web):
    versions = ["1.2.3+a", "1.2.3+b", "v1.9.0", "1.10.0", "2.0.0-rc.1"]
    url = HelmRepository(web, tmp_path / "stable").publish(*(("app", each) for each in versions)).url
    for text in ["", "1.2.3+a", "1.9.0", ">=1.0.0-0"]:
        shown = helm(tmp_path, "show", "chart", "app", "--repo", url, "--version", text).stdout
        assert f"version: {Range(text).choose(versions, 'app')}\n" in shown


@pytest.fixture
def read_index(tmp_path):
    def read(content, most=1 << 20):
        (tmp_path / "index").write_bytes(content)
        argv = [sys.executable, "-P", scan.__file__, tmp_path / "index", tmp_path / "listing", str(most)]
        result = subprocess.run(argv, capture_output=True, text=True)
        return result.returncode or [json.loads(line) for line in (tmp_path / "listing").read_text().splitlines()]

    return read


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_an_index_as_other_tools_write_it(read_index, encode):
    content = b"""\xef\xbb\xbf---
entries:
  empty:
  app:
  - &first {version: 1.10, urls: &urls [a.tgz, b.tgz], digest: null, dependencies: [{version: 9}]}
  - {<<: *first, version: "2", digest: abc}
  - {version: 3, urls: *urls}
  - {urls: [no-version.tgz]}
  - null
apiVersion: v1
"""
    assert read_index(encode(content)) == [
        ["app", "1.10", "a.tgz", "", ""],
        ["app", "2", "a.tgz", "abc", ""],
        ["app", "3", "a.tgz", "", ""],
    ]


@pytest.mark.parametrize(
    "content", [b"", b"a: b", b"entries: {a: [", b"\0\1", b"entries: " + b"[" * 5000], ids=range(5)
)
def test_what_is_no_index(read_index, content):
    assert read_index(content) == scan.REFUSED


def test_an_index_that_inflates_past_the_limit(read_index):
    assert read_index(gzip.compress(b"entries: {}\n" + b"#\n" * 100_000), most=50_000) == scan.TOO_LARGE


def test_links_in_an_index():
    repository = Repository.at("https://me:pw@a.example/stable?key=1")
    assert repository.below("app.tgz") == "https://a.example/stable/app.tgz?key=1"
    assert repository.below("../app.tgz?other=2") == "https://a.example/app.tgz?other=2"
    assert repository.below("https://b.example/app.tgz") == "https://b.example/app.tgz"
    places = ["https://a.example:443/x", "oci://a.example/x", "http://a.example/x", "https://a.example:8443/x"]
    assert [each for each in places if repository.toward(each).authorization] == places[:2]


def test_shared_work_lasts_as_long_as_someone_waits():
    async def scenario():
        shared, runs, started = Shared(), [], asyncio.Event()

        async def work():
            runs.append(asyncio.current_task())
            started.set()
            await asyncio.Event().wait()

        waiters = [asyncio.create_task(shared.once("key", work)) for _ in range(2)]
        await started.wait()
        cancelled = []
        for waiter in waiters:
            waiter.cancel()
            await asyncio.wait([waiter])
            cancelled.append([bool(each.cancelling()) for each in runs])
        return cancelled

    assert asyncio.run(scenario()) == [[False], [True]]
