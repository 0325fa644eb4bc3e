"""When a commit begins a new rollout."""

import asyncio

import pytest

from provisioner.api.set_spec import BundleSet
from provisioner.api.set_status import Rollout, SetStatus
from provisioner.api.status import STALLED
from provisioner.fleet.pins import Pins
from provisioner.fleet.rollout import report, wanted
from provisioner.sources.cache import Cache
from provisioner.sources.context import Context
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.limits import Limits
from tests.support import git, registry


@pytest.mark.parametrize(("reason", "is_taken"), [("ClustersUnreachable", False), ("Halted", True)])
def test_a_commit_with_the_same_files_is_taken_only_where_it_may_be_a_fix(reason, is_taken, repo, git_server, tmp_path):
    source = git.source(git_server.publish(repo), "app")
    spec = {"provisionerClassName": "core-rukpak-io-helm", "installNamespace": "app", "source": source}
    metadata = {"name": "edge", "uid": "1", "generation": 1}
    bundle_set = BundleSet(
        {"metadata": metadata, "spec": {"clusterSelector": {}, "bundles": [{"name": "app", "spec": spec}]}}
    )

    async def resolve(status):
        fetcher = Fetcher(Context(None, "system", Limits(), Cache(tmp_path / "cache", Limits())))
        pins = Pins(fetcher, (), lambda: None, patience=None)
        return (await pins.resolve(bundle_set, wanted.templates(bundle_set), status)).pins

    first = repo.commit(registry.chart(), "app")
    rollout = Rollout(id="1", start_time="2026-01-01T00:00:00Z", pins=asyncio.run(resolve(SetStatus())))
    second = repo.commit({"README": "other"})
    conditions = report.conditions(report.Verdict(reason, "", STALLED), None, 1, SetStatus(), 0)
    [pin] = asyncio.run(resolve(SetStatus(rollout=rollout, conditions=conditions)))
    assert pin.revision == (second if is_taken else first)
