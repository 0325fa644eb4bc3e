"""The review in docs/review.md, with that page's files, in a real git repository."""

import re
from pathlib import Path

import pytest

from tests.support import charts
from tests.support.bundles import Bundle
from tests.support.git import GitWeb, Repository
from tests.support.plugin import Plugin

PAGE = (Path(__file__).parents[2] / "docs/review.md").read_text()
NAMES = ("shop-dev", "shop-prod", "tools", "cache")


def files_of_the_page(addresses):
    text = "".join(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
    for example, real in addresses.items():
        text = text.replace(example, real)
    parts = re.split(r"^# (\S+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def assert_shown(command, result):
    """The page shows this output, with `...` for what it leaves out."""
    [shown] = re.findall(rf"\$ {re.escape(command)}\n(.*?)```", PAGE, re.DOTALL)
    printed = result.stdout + result.stderr
    assert set(shown.splitlines()) - {"..."} <= set(printed.splitlines()), printed


@pytest.fixture
def repository(web, tmp_path, monkeypatch):
    repository = Repository(tmp_path / "deploy")
    repository.commit()
    monkeypatch.chdir(repository.folder)
    cache = web.serve("/cache-2.0.0.tgz", charts.tgz(charts.chart(charts.DEPLOYMENT, version="2.0.0")))
    with GitWeb(tmp_path) as server:
        git = server.publish(repository)
        repository.commit(
            files_of_the_page({"https://git.example/deploy.git": git, "https://charts.example/cache-2.0.0.tgz": cache})
        )
        yield repository


@pytest.mark.slow
def test_a_change_goes_from_diff_to_approval_and_a_bad_one_is_rolled_back(api, controller, new_bundle, repository):
    plugin = Plugin(api.sandbox)
    dev, prod, tools, cache = (new_bundle(name, make_namespace=False) for name in NAMES)

    def greeting(bundle: Bundle):
        return bundle.get("ConfigMap", "shop")["data"]["greeting"]

    def pipeline(commit):
        return "status", "-l", "repository=deploy", "--revision", commit, "--timeout=2m"

    api.kubectl("apply", "-f", repository.folder / "bundles")
    plugin("approve", "shop-prod")
    plugin("status", *NAMES, "--watch")
    assert (greeting(dev), greeting(prod)) == ("hello, tester", "welcome")
    assert prod.get("ConfigMap", "shop")["metadata"]["labels"]["team"] == "shop"
    assert any(body["metadata"]["name"].startswith("prod-tools-") for body in api.list("ConfigMap", "tools"))
    assert cache.get("Deployment", "web")["spec"]["template"]["spec"]["priorityClassName"] == "high"

    Path("charts/shop/values-prod.yaml").write_text("greeting: welcome\nlegacy: false\n")
    assert_shown(
        "kubectl bundle diff -f bundles/ --source .", plugin("diff", "-f", "bundles/", "--source", ".", code=1)
    )
    with plugin.started(*pipeline(repository.commit())) as waiting:
        request = prod.wait("Ready", "False", "AwaitingApproval")
        assert_shown("kubectl bundle status shop-prod", plugin("status", "shop-prod", code=3))
        assert waiting.poll() is None and prod.get("ConfigMap", "legacy")
        plugin(*re.search(r"`kubectl bundle (approve .*)`", request)[1].split())
        waiting.communicate()
        assert waiting.returncode == 0
    assert not prod.get("ConfigMap", "legacy") and dev.get("ConfigMap", "legacy")
    assert [bundle.status()["release"]["revision"] for bundle in (dev, prod, tools)] == [1, 2, 1]

    Path("charts/shop/values-dev.yaml").write_text("greeting: broken\nport: 99999\n")
    refused = plugin("diff", "-f", "bundles/shop-dev.yaml", "--source", ".", code=2)
    assert_shown("kubectl bundle diff -f bundles/shop-dev.yaml --source .", refused)
    assert "99999" in plugin(*pipeline(repository.commit()), code=1).stdout
    assert greeting(dev) == "broken"

    plugin("rollback", "shop-dev")
    assert greeting(dev) == "hello, tester"
    repository.git("revert", "--no-edit", "HEAD")
    plugin("resume", "shop-dev")
    plugin(*pipeline(repository.git("rev-parse", "HEAD")))
    assert prod.status()["release"]["revision"] == 2
