"""Which clusters get their turn now, and how far each stage has come."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum

from provisioner.api.set_spec import Stage
from provisioner.fleet.rollout.standing import Setting, Standing, State, Step


class StageState(StrEnum):
    WAITING = "Waiting"
    AWAITING_APPROVAL = "AwaitingApproval"
    PROGRESSING = "Progressing"
    HALTED = "Halted"
    PASSED = "Passed"
    EMPTY = "Empty"


@dataclass(frozen=True)
class Progress:
    name: str
    state: StageState
    clusters: Collection[Standing]

    @property
    def is_passed(self) -> bool:
        return self.state in (StageState.PASSED, StageState.EMPTY)


@dataclass(frozen=True)
class Plan:
    turns: tuple[str, ...] = ()  # The clusters' keys.
    stages: tuple[Progress, ...] = ()

    @property
    def current(self) -> Progress | None:
        return next((stage for stage in self.stages if not stage.is_passed), None)

    @property
    def is_complete(self) -> bool:
        return not self.current and any(cluster.is_proved for stage in self.stages for cluster in stage.clusters)


def plan(setting: Setting, standings: Mapping[str, Standing], approved: Collection[str] = ()) -> Plan:
    """A stage begins when all before it have passed. That is asked anew each time, so a late failure halts too."""
    members: defaultdict[str, dict[str, Standing]] = defaultdict(dict)
    for key, standing in standings.items():
        members[standing.stage][key] = standing
    stages = setting.spec.rollout.all_stages
    has_work = [any(cluster.step is Step.TAKE_TURN for cluster in members[stage.name].values()) for stage in stages]
    is_owed = [any(map(_is_away_without_content, members[stage.name].values())) for stage in stages]
    turns: list[str] = []
    progress: list[Progress] = []
    for index, stage in enumerate(stages):
        clusters = members[stage.name]
        # Within a rollout an approval also guards the later stages, even if its own has nothing to do.
        is_guarding = has_work[index] if setting.is_complete else any(has_work[index:] + is_owed[index:])
        if not all(earlier.is_passed for earlier in progress):
            state = StageState.WAITING if clusters else StageState.EMPTY
        elif stage.approval == "Manual" and stage.name not in approved and is_guarding:
            state = StageState.AWAITING_APPROVAL
        else:
            state, chosen = _Stage(setting, stage, clusters).advance()
            turns += chosen
        progress.append(Progress(stage.name, state, clusters.values()))
    return Plan(tuple(turns) if setting.may_change else (), tuple(progress))


class _Stage:
    def __init__(self, setting: Setting, stage: Stage, clusters: Mapping[str, Standing]) -> None:
        self._setting, self._stage, self._clusters = setting, stage, clusters
        self._has_proof = any(cluster.is_proved for cluster in clusters.values())
        self._skips = setting.spec.rollout.on_unreachable == "Skip" or setting.is_complete

    def advance(self) -> tuple[StageState, list[str]]:
        clusters = self._clusters.values()
        if not clusters:
            return StageState.EMPTY, []
        tolerance = self._stage.tolerance(len(clusters))
        failures = [cluster for cluster in clusters if _has_failed(cluster)]
        turns = self._turns([cluster for cluster in failures if self._had_a_turn(cluster)], tolerance)
        if len(failures) > tolerance:
            is_under_way = turns or any(map(self._holds_a_place, clusters))
            halts = sum(map(self._had_a_turn, failures)) > tolerance or not is_under_way
            return StageState.HALTED if halts else StageState.PROGRESSING, turns
        return StageState.PASSED if all(map(self._is_done, clusters)) else StageState.PROGRESSING, turns

    def _turns(self, failures: list[Standing], tolerance: int) -> list[str]:
        """Only this rollout's own failures stop its stage, so that a fix reaches all that need it."""
        clusters = self._clusters
        if any(cluster.state is State.CONNECTING and self._had_a_turn(cluster) for cluster in clusters.values()):
            return []  # It may have failed while the hub was away.
        if sum(not cluster.is_refused for cluster in failures) > tolerance:
            return []
        waiting = [
            key
            for key, cluster in clusters.items()
            if cluster.step is Step.TAKE_TURN and (cluster.is_refused or len(failures) <= tolerance)
        ]
        places = self._stage.concurrency(len(clusters)) - sum(map(self._holds_a_place, clusters.values()))
        return sorted(waiting, key=lambda key: self._rank(clusters[key]))[:places] if places > 0 else []

    def _rank(self, cluster: Standing) -> tuple[bool, bool, str]:
        """First those whose turn was cut short, and then those that are broken anyway."""
        return not self._had_a_turn(cluster), cluster.state is not State.FAILED, cluster.name

    def _had_a_turn(self, cluster: Standing) -> bool:
        return bool(cluster.record and cluster.record.rollout == self._setting.rollout)

    def _holds_a_place(self, cluster: Standing) -> bool:
        if cluster.is_proved or _has_failed(cluster):
            return cluster.is_busy and cluster.is_refused
        if cluster.state is State.UNREACHABLE:
            return _is_lost(cluster) and not self._is_done(cluster)
        return cluster.state in (State.PROGRESSING, State.PROVING)

    def _is_done(self, cluster: Standing) -> bool:
        if cluster.state is State.CONNECTING:
            return False
        if cluster.is_proved or _has_failed(cluster):
            return True
        if cluster.state is State.UNREACHABLE:  # The new content may be what has cut it off.
            return self._skips and (self._has_proof or not _is_lost(cluster))
        return cluster.state is State.SUSPENDED and (self._has_proof or self._setting.is_complete)


def _has_failed(cluster: Standing) -> bool:
    """With the new content, or so that it cannot be given that. Going silent is no recovery."""
    if cluster.state is State.UNREACHABLE:
        return bool(cluster.record and cluster.record.failed and cluster.record.digest)
    return cluster.state is State.FAILED and not (cluster.is_outdated or cluster.is_proved)


def _is_away_without_content(cluster: Standing) -> bool:
    return cluster.state is State.UNREACHABLE and not (cluster.record and cluster.record.digest)


def _is_lost(cluster: Standing) -> bool:
    return bool(cluster.record and cluster.record.is_unproved)
