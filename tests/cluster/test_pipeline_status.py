"""`kubectl bundle status` as a pipeline uses it: for given content, and for several bundles."""

import json

import pytest

from tests.support.charts import CONFIG, SERVICE, chart
from tests.support.git import GitWeb, Repository, source
from tests.support.plugin import Plugin


@pytest.fixture
def plugin(api):
    return Plugin(api.sandbox)


@pytest.fixture
def repository(bundle, controller, tmp_path):
    """The bundle is ready on its first commit, and would not look again by itself."""
    repository = Repository(tmp_path / "app")
    repository.commit(chart(CONFIG, SERVICE), under="app")
    with GitWeb(tmp_path) as server:
        bundle.apply(source=source(server.publish(repository), "app"), interval="1h").wait("Ready")
        yield repository


@pytest.fixture
def wait_for(bundle, plugin):
    return lambda revision, code=0: (
        plugin("status", bundle.name, "--revision", revision, "--timeout=1m", code=code).stdout
    )


def test_a_broken_commit_fails_the_wait_for_it_and_not_for_its_fix(bundle, repository, wait_for):
    broken = repository.commit({"templates/0.yaml": "{{ fail `no database` }}"}, under="app")
    bundle.apply()
    assert "no database" in wait_for(broken, code=1)
    wait_for(repository.commit(chart(CONFIG, version="1.1.0"), under="app")[:7])
    assert bundle.status()["release"]["chartVersion"] == "1.1.0"


def test_a_commit_that_cannot_be_loaded_or_fetched_fails(repository, wait_for):
    assert "BundleLoadFailed" in wait_for(repository.commit({"Chart.yaml": "["}, under="app"), code=1)
    repository.git("mv", "app", "elsewhere")
    assert "UnpackFailed" in wait_for(repository.commit(), code=1)


def test_a_commit_that_is_rolled_back_fails(bundle, repository, wait_for):
    bundle.apply(onFailure="Rollback").wait("Ready")
    assert "99999" in wait_for(repository.commit({"values.yaml": "bad: true"}, under="app"), code=1)


def test_a_commit_counts_while_its_files_are_deployed(bundle, repository, wait_for):
    first = repository.git("rev-parse", "HEAD")
    wait_for(repository.commit({"README": "other"}))
    wait_for(first)
    assert bundle.revisions() == {1: "deployed"}
    repository.commit(chart(CONFIG, version="2.0.0"), under="app")
    wait_for("2.0.0")
    assert f"has already moved past {first}" in wait_for(first, code=1)


@pytest.mark.parametrize("filters", ["true", "false"])
@pytest.mark.slow
def test_a_commit_that_the_controller_never_saw_is_found_in_the_history(repository, wait_for, filters):
    repository.git("config", "uploadpack.allowFilter", filters)
    replaced = repository.commit({"values.yaml": "greeting: one"}, under="app")
    lasting = repository.commit({"values.yaml": "greeting: two"}, under="app")
    repository.commit({"README": "other"})
    wait_for(lasting[:8])
    assert "has already moved past" in wait_for(replaced, code=1)


def test_ready_on_the_old_commit_does_not_pass_until_the_push(bundle, repository, plugin):
    repository.git("switch", "--create", "next")
    commit = repository.commit({"values.yaml": "greeting: new"}, under="app")
    assert (
        f"not ready at {commit}" in plugin("status", bundle.name, "--revision", commit, "--timeout=1s", code=3).stderr
    )
    with plugin.started("status", bundle.name, "--revision", commit, "--timeout=1m") as watch:
        assert any("has not got to" in line for line in watch.stdout)
        repository.git("branch", "--force", "main")
        assert watch.wait(60) == 0
    assert bundle.greeting() == "new"


def test_one_failure_among_several_ends_the_wait(new_bundle, controller, plugin):
    good, slow, bad = bundles = [new_bundle() for _ in range(3)]
    for bundle in bundles:
        bundle.metadata["labels"] = {"team": good.name}
    good.apply(chart(CONFIG)).wait("Ready")
    selector = f"team={good.name}"
    assert [row["state"] for row in json.loads(plugin("status", "-l", selector, "-o", "json").stdout)] == ["Ready"]
    slow.apply(chart(CONFIG), provisionerClassName="nobody")
    plugin("status", good.name, f"bd/{slow.name}", code=3)
    bad.apply(chart(SERVICE), {"bad": True})
    report = plugin("status", "-l", selector, "--watch", code=1).stdout
    assert f"{bad.name}: Failed (InstallFailed)" in report and "99999" in report


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [(["-l", "team=nobody", "-w"], "No BundleDeployment matches"), (["-l", ""], "empty"), (["a", "b"], "There is no")],
)
def test_no_bundle_is_no_success(plugin, arguments, saying):
    assert saying in plugin("status", *arguments, code=2).stderr
