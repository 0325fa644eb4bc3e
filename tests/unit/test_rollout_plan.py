"""Standings and the plan, on a model of the members. ROLLOUT_SEEDS sets the number of random plays."""

import os
import random
from dataclasses import replace

import pytest

from provisioner.api.set_names import HUB, SET, WRITTEN
from provisioner.api.set_spec import SetBundle, SetSpec
from provisioner.api.set_status import SetStatus
from provisioner.fleet.rollout import leaving, placed, report
from provisioner.fleet.rollout.plan import plan
from provisioner.fleet.rollout.record import Record
from provisioner.fleet.rollout.standing import Errand, Setting, State, Step
from provisioner.fleet.rollout.view import CONNECTING, UNREACHABLE, Finding, Seen, View, spec_digest
from provisioner.fleet.rollout.wanted import InvalidSpec, Template, Wanted

SOURCE = {"type": "builtin", "builtin": {"name": "app"}}
SPEC = {"provisionerClassName": "core-rukpak-io-helm", "installNamespace": "app", "source": SOURCE}


class Fleet:
    """The first letter of a cluster's name is its stage."""

    def __init__(self, names, stages, on_unreachable="Wait", bundles=("app",)):
        stages = [
            {"name": name, "clusterSelector": {"matchLabels": {"in": name}}, **more} for name, more in stages.items()
        ]
        rollout, listed = (
            {"stages": stages, "onUnreachable": on_unreachable},
            [{"name": name, "spec": SPEC} for name in bundles],
        )
        self.spec = SetSpec.model_validate({"clusterSelector": {}, "bundles": listed, "rollout": rollout})
        self.views = {name: View(name, name, {"in": name[0]}) for name in names.split()}
        self.records, self.standings, self.now = {}, {}, 1000.0
        self.app = SPEC
        self.release("v1")

    def release(self, version):
        self.version, self.is_complete, self.approved = version, False, set()
        return self

    @property
    def setting(self):
        return Setting("hub", "set", self.spec, self.version, self.is_complete)

    def advance(self):
        """One pass. Return the clusters that were written to."""
        goal, stages = [Wanted("app", self.app, self.version)], self.spec.rollout.all_stages
        self.standings = {key: leaving.without_entry(self.setting, record) for key, record in self.records.items()}
        for name, view in self.views.items():
            stage = next(stage for stage in stages if stage.cluster_selector.matches(view.labels))
            view = replace(view, heard=self.now)
            self.standings[name] = placed.judge(
                self.setting, stage, view, goal, self.records.get(name), Errand(), self.now
            )
        self.plan = plan(self.setting, self.standings, self.approved)
        self.is_complete |= self.plan.is_complete
        self.records = {name: standing.record for name, standing in self.standings.items() if standing.record}
        for name in self.plan.turns:
            self.records[name] = replace(self.records.get(name, Record(name)), rollout=self.version)
            seen = Seen("app", set_name="set", hub="hub", digest=self.version, reason="Upgrading", noticed=self.now)
            self.change(name, bundles={"app": seen})
        return " ".join(self.plan.turns)

    def settle(self):
        return " ".join(filter(None, [self.advance(), self.advance()]))

    def change(self, name, **fields):
        self.views[name] = replace(self.views[name], **fields)

    def answer(self, names, *, ready=True, **fields):
        for name in names.split():
            fields = {"is_ready": ready, "is_stalled": not ready, "reason": "Some", "message": "some", **fields}
            self.change(name, bundles={"app": replace(self.views[name].bundles["app"], **fields)})
        return self.settle()

    def cut(self, name, reason=UNREACHABLE):
        self.change(name, problem=reason and Finding(reason, "away", since=self.now))
        return self.settle()

    def status(self):
        standings = self.standings.values()
        return report.report(self.setting, 1, standings, self.plan, None, None, SetStatus(), self.now)

    def reason(self):
        return self.status().conditions[0].reason


def test_a_stage_keeps_to_its_concurrency_and_halts_past_its_tolerance():
    fleet = Fleet("a1 a2 a3 a4 a5 a6 z", {"a": {"maxConcurrency": "34%", "maxFailures": 1}})
    assert fleet.settle() == "a1 a2"
    assert fleet.answer("a1") == "a3"
    assert fleet.answer("a2", ready=False) == "a4"
    assert fleet.answer("a3", ready=False) == fleet.answer("a4") == ""
    assert fleet.reason() == "Halted"
    assert fleet.answer("a3") == "a5 a6"
    assert fleet.answer("a5 a6") == "z"
    fleet.answer("z")
    assert fleet.reason() == "ClustersFailed"


def test_a_fix_goes_to_the_broken_clusters_first():
    fleet = Fleet("a1 a2 a3", {"a": {"maxConcurrency": 1}})
    fleet.settle(), fleet.answer("a1"), fleet.answer("a2", ready=False)
    assert fleet.release("v2").settle() == "a2"


def test_a_break_begins_the_time_anew_even_if_the_hub_did_not_see_it():
    fleet = Fleet("a z", {"a": {"minSuccessTime": "60s"}})
    fleet.settle(), fleet.answer("a", turned="early")
    fleet.now += 59
    fleet.answer("a", turned="later")
    fleet.now += 59
    assert fleet.settle() == ""
    fleet.now += 2
    assert fleet.settle() == "z"


def test_a_canary_that_fails_late_halts_a_later_stage():
    fleet = Fleet("a b1 b2", {"a": {}, "b": {"maxConcurrency": 1}})
    fleet.settle(), fleet.answer("a"), fleet.answer("a", ready=False)
    assert fleet.answer("b1") == "" and fleet.reason() == "Halted"


@pytest.mark.parametrize(("policy", "written"), [("Wait", ""), ("Skip", "z")])
def test_a_cluster_that_is_away_holds_up_only_later_stages(policy, written):
    fleet = Fleet("a1 a2 z", {"a": {"maxConcurrency": 1}}, policy)
    assert fleet.cut("a1") == "a2"
    assert fleet.answer("a2") == written
    assert fleet.cut("a1", None) == "a1"


@pytest.mark.parametrize("has_failed", [False, True])
def test_skip_does_not_pass_a_canary_that_the_new_content_may_have_cut_off(has_failed):
    fleet = Fleet("a1 a2 z", {"a": {"maxConcurrency": 1}}, "Skip")
    fleet.settle()
    if has_failed:
        fleet.answer("a1", ready=False)
    assert fleet.cut("a1") == ""


def test_deleting_the_entry_of_an_unproved_canary_does_not_pass_its_stage():
    fleet = Fleet("a z", {"a": {}})
    fleet.settle(), fleet.answer("a", ready=False)
    del fleet.views["a"]
    assert fleet.settle() == ""
    fleet.records["a"] = replace(fleet.records["a"], request="Forget")
    assert fleet.settle() == "z"


def test_after_a_restart_nothing_moves_until_the_canary_has_been_heard():
    fleet = Fleet("a b1 b2", {"a": {}, "b": {"maxConcurrency": 1}})
    fleet.settle(), fleet.answer("a"), fleet.cut("a", CONNECTING)
    assert fleet.answer("b1") == ""
    assert fleet.cut("a") == "b2", "one that has proved it may be away"


def test_a_suspended_canary_holds_the_rollout_only_if_it_is_the_only_one():
    fleet = Fleet("a1 a2 z", {"a": {}})
    fleet.settle(), fleet.answer("a1 a2"), fleet.answer("z"), fleet.answer("a1", is_suspended=True)
    assert fleet.release("v2").settle() == "a2"
    assert fleet.answer("a2") == "z"
    fleet.answer("a2", is_suspended=True)
    assert fleet.release("v3").settle() == ""


def test_an_approval_also_guards_later_stages_when_its_own_is_empty():
    fleet = Fleet("z", {"a": {"approval": "Manual"}})
    assert fleet.settle() == "" and fleet.reason() == "AwaitingApproval"
    fleet.approved.add("a")
    assert fleet.settle() == "z"


def test_after_the_rollout_one_sites_trouble_keeps_no_new_site_waiting():
    fleet = Fleet("a1 a2 z1", {"a": {}})
    fleet.settle(), fleet.answer("a1 a2"), fleet.answer("z1"), fleet.answer("a1", ready=False), fleet.cut("a2")
    fleet.views["z2"] = View("z2", "z2")
    assert fleet.settle() == "z2"


def test_removal_puts_a_dependent_first_whatever_the_order_of_the_list():
    fleet = Fleet("a", {}, bundles=("app", "db", "cache"))
    bundles = {
        name: Seen(name, set_name="set", depends_on=needs)
        for name, needs in (("app", ("db",)), ("db", ()), ("cache", ()))
    }
    order, setting = [], replace(fleet.setting, is_deleting=True)
    while standing := leaving.judge(setting, View("a", bundles=bundles), None, Errand(), 0):
        assert standing.step is Step.UNINSTALL
        order.append(bundles.pop(standing.subject.name).name)
    assert order == ["cache", "app", "db"]


def test_a_bundle_that_is_labelled_before_the_set_lists_it_is_never_uninstalled():
    fleet = Fleet("a", {})
    fleet.settle(), fleet.answer("a")
    early = {"mine": Seen("mine", set_name="set")}
    fleet.change("a", bundles=fleet.views["a"].bundles | early)
    fleet.settle()
    assert (fleet.standings["a"].state, fleet.standings["a"].step) == (State.READY, Step.NONE)
    assert not leaving.judge(replace(fleet.setting, is_deleting=True), View("a", bundles=early), None, Errand(), 0)


def test_a_bundle_that_is_handed_over_is_marked_even_if_its_spec_is_right():
    metadata = {"name": "app", "uid": "1", "generation": 1, "labels": {SET: "set"}}
    fleet = Fleet("a", {}).release(spec_digest(SPEC))
    fleet.change("a", bundles={"app": Seen.of({"metadata": metadata, "spec": SPEC}, fleet.now)})
    assert fleet.settle() == "a"


@pytest.mark.parametrize(("policy", "step"), [("Delete", Step.NONE), ("Orphan", Step.DISOWN)])
def test_a_dropped_bundle_is_not_deleted_while_one_that_stays_depends_on_it(policy, step):
    fleet = Fleet("a", {})
    fleet.spec = fleet.spec.model_copy(update={"deletion_policy": policy})
    fleet.app = SPEC | {"dependsOn": [{"name": "db"}]}
    fleet.settle(), fleet.answer("a")
    fleet.change("a", bundles=fleet.views["a"].bundles | {"db": Seen("db", set_name="set", hub="hub")})
    fleet.settle()
    assert fleet.standings["a"].step is step
    assert [cause.reason for cause in fleet.status().causes] == (["StillNeeded"] if policy == "Delete" else [])


def test_an_approval_also_guards_later_clusters_that_are_away():
    fleet = Fleet("a z", {"a": {}, "gate": {"approval": "Manual"}}, "Skip")
    fleet.cut("z"), fleet.answer("a")
    assert fleet.cut("z", None) == "" and fleet.reason() == "AwaitingApproval"


def test_a_yaml_error_does_not_quote_what_may_be_a_password():
    bundle = {"name": "app", "spec": SPEC, "overrides": [{"clusterSelector": {}, "values": "password: *hunter2"}]}
    with pytest.raises(InvalidSpec, match="at line 1, column 11") as caught:
        Template(0, SetBundle.model_validate(bundle), SPEC)
    assert "hunter2" not in str(caught.value)


def test_the_status_of_a_large_fleet_is_bounded():
    fleet = Fleet(" ".join(f"a{number}" for number in range(3000)), {})
    fleet.settle()
    for number, name in enumerate(fleet.views):
        seen = replace(fleet.views[name].bundles["app"], is_stalled=True, message=f"code {number % 50}x " + "y" * 1000)
        fleet.change(name, bundles={"app": seen})
    fleet.advance()
    status = fleet.status()
    assert (status.summary.failed, status.omitted_causes, status.causes[0].count) == (3000, 30, 60)
    assert len(str(status.as_json())) < 100_000


@pytest.mark.parametrize("seed", range(int(os.environ.get("ROLLOUT_SEEDS", "25"))))
def test_no_play_passes_a_stage_early_or_exceeds_its_concurrency(seed):
    chance = random.Random(seed)
    stages = {name: {"maxConcurrency": chance.randint(1, 3), "minSuccessTime": "10s"} for name in "ab"}
    fleet, ready_since, proved = Fleet("a1 a2 a3 b1 b2 b3 b4 z1 z2", stages), {}, set()
    for step in range(500):
        name, is_calm = chance.choice(list(fleet.views)), step >= 300
        seen, roll = fleet.views[name].bundles.get("app"), 1 if is_calm else chance.random()
        if roll < 0.01:
            fleet.release(f"v{step}x")
        elif roll < 0.1:
            fleet.change(name, problem=Finding(chance.choice([UNREACHABLE, CONNECTING]), "away"))
        else:
            fleet.change(name, problem=None)
        if seen and seen.is_ready != (is_ready := roll > 0.15):
            fleet.change(
                name, bundles={"app": replace(seen, is_ready=is_ready, is_stalled=not is_ready, turned=str(step))}
            )
            ready_since[name, seen.digest] = fleet.now if is_ready else float("inf")
        fleet.now += 2
        proved |= {key for key, since in ready_since.items() if fleet.now >= since + 10}
        for given in fleet.advance().split():
            assert all((other, fleet.version) in proved for other in fleet.views if other[0] < given[0])
            on_trial = [
                other
                for other, standing in fleet.standings.items()
                if other[0] == given[0]
                and (other in fleet.plan.turns or standing.state in (State.PROGRESSING, State.PROVING))
            ]
            assert len(on_trial) <= stages.get(given[0], {"maxConcurrency": 9})["maxConcurrency"]
    assert fleet.reason() == "Ready"


def test_a_copy_of_a_sets_bundle_under_another_name_is_not_removed():
    def seen(name):
        marks = {"labels": {SET: "set"}, "annotations": {HUB: "hub", WRITTEN: "old:a:a"}}
        return Seen.of({"metadata": {"name": name, "uid": name, "generation": 1, **marks}, "spec": SPEC}, 0)

    view = View("a", bundles={name: seen(name) for name in ("old", "copy")})
    assert [found.name for found in leaving.unwanted(Fleet("a", {}).setting, view)] == ["old"]
