"""From the standings and the plan to a set's status, whose size does not grow with the fleet."""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from provisioner.api.bundle_status import StoredCondition
from provisioner.api.set_status import Cause, ClusterStatus, SetStatus, StageStatus, Summary
from provisioner.api.status import AWAITING_APPROVAL, LINE_LIMIT, READY, RECONCILING, STALLED, UNPACKED
from provisioner.api.text import keep_head, plural, some_of, timestamp
from provisioner.fleet.rollout import causes
from provisioner.fleet.rollout.plan import Plan, StageState
from provisioner.fleet.rollout.standing import Setting, Standing, State
from provisioner.fleet.rollout.view import MAY_PASS, Finding

MOST_CAUSES, MOST_CLUSTERS = 20, 200
OUTAGE_PATIENCE = 30.0  # A cluster that is away for less than this has not failed.
_BRIEF = 160
_URGENCY = {state: rank for rank, state in enumerate(State)}
_UNDER_WAY = (State.PROGRESSING, State.PROVING, State.CONNECTING, State.WAITING, State.REMOVING)


@dataclass(frozen=True)
class Verdict:
    reason: str
    message: str
    beside: str = RECONCILING  # The condition that is true with it: this, Ready, Stalled, or none while at rest.


def report(
    setting: Setting,
    generation: int,
    clusters: Collection[Standing],
    plan: Plan,
    hindrance: Verdict | None,
    sources: Finding | None,
    status: SetStatus,
    now: float,
) -> SetStatus:
    """`hindrance` is why there is no content to place. `status` is the last one, with the present rollout."""
    shown = [cluster for cluster in clusters if cluster.state is not State.FORGOTTEN]
    folded = causes.fold(cluster for cluster in shown if cluster.state in (State.FAILED, State.UNREACHABLE))
    summary = _summary(shown)
    verdict = hindrance or _Verdicts(setting, shown, plan, summary, status, now).choose()
    listed = heapq.nsmallest(MOST_CLUSTERS, shown, key=lambda cluster: (_URGENCY[cluster.state], cluster.name))
    fields = {
        "observed_generation": generation,
        "conditions": conditions(verdict, sources, generation, status, now),
        "summary": summary,
        "causes": tuple(folded[:MOST_CAUSES]),
        "omitted_causes": len(folded[MOST_CAUSES:]),
        "stages": _stages(setting, plan),
        "clusters": tuple(map(_cluster, listed)),
        "omitted_clusters": len(shown) - len(listed),
    }
    return status.model_copy(update=fields)


def conditions(
    verdict: Verdict, sources: Finding | None, generation: int, before: SetStatus, now: float
) -> tuple[StoredCondition, ...]:
    rows = [(READY, verdict.beside == READY, verdict.reason, verdict.message)]
    rows += [(verdict.beside, True, verdict.reason, verdict.message)] if verdict.beside not in ("", READY) else []
    rows += [(UNPACKED, sources.reason == "UnpackSuccessful", sources.reason, sources.message)] if sources else []
    since = {(row.type, row.status == "True"): row.last_transition_time for row in before.conditions}
    return tuple(
        StoredCondition(
            type=kind,
            status="True" if is_true else "False",
            reason=reason,
            message=keep_head(message, 2 * LINE_LIMIT),
            observed_generation=generation,
            last_transition_time=since.get((kind, is_true)) or timestamp(now),
        )
        for kind, is_true, reason, message in rows
    )


def line_for(cause: Cause) -> str:
    names = ", ".join(cause.clusters[:3]) + (f" and {cause.count - 3:,} more" if cause.count > 3 else "")
    return f"{cause.bundle} in {names}: {cause.message}" if cause.bundle else f"{names}: {cause.message}"


def _summary(clusters: Sequence[Standing]) -> Summary:
    counts = Counter(cluster.state for cluster in clusters)
    return Summary(
        matched=sum(1 for cluster in clusters if cluster.stage),
        ready=counts[State.READY],
        progressing=sum(counts[state] for state in _UNDER_WAY),
        failed=counts[State.FAILED],
        unreachable=counts[State.UNREACHABLE],
        suspended=counts[State.SUSPENDED],
        kept=counts[State.KEPT],
    )


def _stages(setting: Setting, plan: Plan) -> tuple[StageStatus, ...]:
    """The stage that the user did not write is shown only if it has clusters."""
    return tuple(
        StageStatus(
            name=stage.name,
            state=stage.state.value,
            matched=len(stage.clusters),
            ready=sum(cluster.state is State.READY for cluster in stage.clusters),
            failed=sum(cluster.state is State.FAILED for cluster in stage.clusters),
        )
        for index, stage in enumerate(plan.stages)
        if stage.clusters or index < len(setting.spec.rollout.stages)
    )


def _cluster(cluster: Standing) -> ClusterStatus:
    finding = cluster.finding
    words = f"{finding.bundle}: {finding.message}" if finding.bundle else finding.message
    message = words if len(words) <= _BRIEF else f"{words[: _BRIEF - 3]}..."
    return ClusterStatus(
        name=cluster.name, stage=cluster.stage, state=cluster.state.value, reason=finding.reason, message=message
    )


@dataclass(frozen=True)
class _Verdicts:
    setting: Setting
    clusters: Sequence[Standing]
    plan: Plan
    summary: Summary
    before: SetStatus
    now: float

    def choose(self) -> Verdict:
        if self.setting.is_deleting:
            return self._of_deletion()
        if self.setting.spec.suspend:
            return Verdict("Suspended", f"spec.suspend is true, so no cluster is changed; {self._count()}", "")
        stage, failed = self.plan.current, [cluster for cluster in self._in(State.FAILED) if not cluster.is_outdated]
        if stage and stage.state is StageState.HALTED:
            guilty = [
                cluster for cluster in stage.clusters if cluster.state is State.FAILED and not cluster.is_outdated
            ]
            cause = _widest(guilty or [cluster for cluster in stage.clusters if cluster.state is State.UNREACHABLE])
            return Verdict("Halted", f"Halted at the stage {stage.name}. {cause}", STALLED)
        if stage and stage.state is StageState.AWAITING_APPROVAL:
            command = f"kubectl bundle set approve {self.setting.name}"
            return Verdict(AWAITING_APPROVAL, f"The stage {stage.name} waits for `{command}`; {self._count()}")
        active = [cluster for cluster in stage.clusters if cluster.state in _UNDER_WAY] if stage else []
        if stage and (at_work := [cluster for cluster in active if cluster.state is not State.WAITING]):
            return Verdict("Progressing", f"At the stage {stage.name}; {self._count()}. {_widest(at_work)}")
        if failed:
            return Verdict("ClustersFailed", f"{plural(len(failed), 'cluster')} failed. {_widest(failed)}", STALLED)
        return self._of_the_rest()

    def _of_the_rest(self) -> Verdict:
        """Nothing is at work in a stage, and nothing has failed."""
        away, summary = self._in(State.UNREACHABLE), self.summary
        may_skip = self.setting.spec.rollout.on_unreachable == "Skip" and summary.ready and not self.plan.current
        if missed := [cluster for cluster in away if not (may_skip and cluster.finding.reason in MAY_PASS)]:
            return self._of_outage(missed, f"{plural(len(missed), 'cluster')} cannot be reached; {self._count()}")
        if paused := self._in(State.SUSPENDED):
            return Verdict("ClustersSuspended", f"{self._count()}. {_widest(paused)}", "")
        if busy := self._in(*_UNDER_WAY):
            return Verdict("Progressing", f"{self._count()}. {_widest(busy)}")
        kept = f"; {some_of(names, 3)} kept" if (names := sorted(one.name for one in self._in(State.KEPT))) else ""
        if not summary.matched:
            return Verdict("NoClusters", f"No cluster of the inventory matches spec.clusterSelector{kept}", "")
        skipped = f"; skipped {some_of(sorted(one.name for one in away), 3)}, which cannot be reached" if away else ""
        return Verdict("Ready", f"{self._count()}{skipped}{kept}", READY)

    def _of_deletion(self) -> Verdict:
        if failed := self._in(State.FAILED):
            return Verdict("UninstallFailed", _widest(failed), STALLED)
        if going := self._in(*_UNDER_WAY):
            return Verdict("Uninstalling", f"Uninstalling from {plural(len(going), 'cluster')}. {_widest(going)}")
        if away := self._in(State.UNREACHABLE):
            command = f"kubectl bundle set forget {self.setting.name} {min(cluster.name for cluster in away)}"
            return self._of_outage(away, f"The deletion waits for {plural(len(away), 'cluster')}, or for `{command}`")
        return Verdict("Uninstalling", "Waiting to hear from every cluster")

    def _of_outage(self, away: Sequence[Standing], opening: str) -> Verdict:
        stalled = self.before.condition(STALLED)  # A restart of the hub must not pass for a recovery.
        has_lasted = bool(stalled and stalled.reason == "ClustersUnreachable") or any(
            cluster.finding.reason not in MAY_PASS or self.now >= cluster.finding.since + OUTAGE_PATIENCE
            for cluster in away
        )
        return Verdict("ClustersUnreachable", f"{opening}. {_widest(away)}", STALLED if has_lasted else RECONCILING)

    def _in(self, *states: State) -> list[Standing]:
        return [cluster for cluster in self.clusters if cluster.state in states]

    def _count(self) -> str:
        summary = self.summary
        return f"{summary.ready} of {plural(summary.matched, 'cluster')} {'is' if summary.ready == 1 else 'are'} ready"


def _widest(clusters: Sequence[Standing]) -> str:
    if not (folded := causes.fold(cluster for cluster in clusters if cluster.finding.message)):
        return f"Next: {some_of(sorted(cluster.name for cluster in clusters), 3)}"
    return line_for(folded[0]) + (f" (and {len(folded) - 1} more in status.clusters)" if folded[1:] else "")
