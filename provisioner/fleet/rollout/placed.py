"""The standing of a cluster that matches its set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from provisioner.api.set_spec import Stage
from provisioner.api.spec import format_duration
from provisioner.api.status import ROLLED_BACK
from provisioner.api.text import timestamp
from provisioner.fleet.rollout import leaving, releases
from provisioner.fleet.rollout.record import FORGOTTEN, Record
from provisioner.fleet.rollout.standing import Errand, Setting, Standing, State, Step, out_of_reach
from provisioner.fleet.rollout.view import NO_CONTROLLER, Finding, Seen, View, digest_of
from provisioner.fleet.rollout.wanted import Wanted

ANSWER_WITHIN = 20.0
_WAITS_FOR_ANOTHER = "DependencyNotReady"

# A Finding says why this cluster's values cannot be worked out. With None, the set has no content to place yet.
Goal = Sequence[Wanted] | Finding | None


def judge(
    setting: Setting, stage: Stage, view: View, goal: Goal, record: Record | None, errand: Errand, now: float
) -> Standing:
    if record and record.request == FORGOTTEN and view.problem:
        return Standing(view.name, State.FORGOTTEN, record)
    if record or (not view.problem and setting.bundles_in(view)):
        record = replace(record or Record(""), name=view.name, stage=stage.name, request="")
        if goal is not None and record.digest != ("" if isinstance(goal, Finding) else _digest(goal)):
            record = Record(view.name, stage.name, record.rollout)
    base = Standing(view.name, State.WAITING, record, stage.name, is_busy=errand.is_running, address=view.address)
    if view.problem:
        state = State.FAILED if view.problem.reason == NO_CONTROLLER else out_of_reach(view.problem)
        return replace(base, state=state, finding=view.problem)
    if isinstance(goal, Finding):
        return replace(base, state=State.FAILED, finding=goal)
    return _Judge(setting, stage, view, errand, now, base).judge(goal)


def _digest(goal: Sequence[Wanted]) -> str:
    return digest_of(sorted((wanted.name, wanted.digest) for wanted in goal))


@dataclass(frozen=True)
class _Judge:
    setting: Setting
    stage: Stage
    view: View
    errand: Errand
    now: float
    base: Standing

    def judge(self, goal: Sequence[Wanted] | None) -> Standing:
        own = {seen.name: seen for seen in self.setting.bundles_in(self.view)}
        if paused := next((seen for seen in own.values() if seen.is_suspended), None):
            words = f"spec.suspend is true in the cluster; `kubectl bundle resume {paused.name}` there ends that"
            return replace(self.base, state=State.SUSPENDED, finding=Finding("Suspended", words, paused.name))
        if goal is None:
            return self._waiting(list(own.values()), Step.NONE)
        if going := next(
            (own[wanted.name] for wanted in goal if wanted.name in own and own[wanted.name].is_deleting), None
        ):
            state = State.FAILED if going.is_stalled else State.PROGRESSING
            words = f"It is being deleted there, and will then be made anew. {going.message}".rstrip()
            return self._unready(self.base.record, state, Finding("Deleting", words, going.name))
        if any(wanted.name not in own or own[wanted.name].digest != wanted.digest for wanted in goal):
            return self._unwritten(list(own.values()))
        record, dropped = self.base.record, leaving.unwanted(self.setting, self.view, goal)
        assert record
        if dropped and record.rollout != self.setting.rollout and not record.digest:
            return self._waiting(list(own.values()), Step.TAKE_TURN)
        return self._written(
            replace(record, digest=_digest(goal)), [(wanted, own[wanted.name]) for wanted in goal], dropped
        )

    def _waiting(self, own: Sequence[Seen], step: Step) -> Standing:
        """What it has from an earlier rollout may still fail."""
        waiting = replace(self.base, step=step, is_outdated=True)
        if failing := next((seen for seen in own if seen.is_stalled), None):
            return replace(waiting, state=State.FAILED, finding=Finding(failing.reason, failing.message, failing.name))
        return waiting

    def _unwritten(self, own: Sequence[Seen]) -> Standing:
        record, errand = self.base.record, self.errand
        step = Step.RESTORE if record and record.digest else Step.TAKE_TURN
        if errand.refusal:
            is_due = not errand.is_running and self.now >= errand.retry_at
            standing = self._unready(record, State.FAILED, errand.refusal)
            standing = replace(standing, step=step if is_due else Step.NONE, is_refused=True)
            return standing if is_due or errand.is_running else replace(standing, due=errand.retry_at)
        if errand.is_running or (step is Step.RESTORE and self.setting.may_change):
            standing = self._unready(record, State.PROGRESSING, Finding("Writing", "The hub is writing its bundles"))
            return standing if errand.is_running else replace(standing, step=step)
        if step is Step.RESTORE:
            return self._unready(record, State.WAITING, Finding("Edited", "A bundle was edited or deleted there"))
        return self._waiting(own, step)

    def _written(self, record: Record, pairs: Sequence[tuple[Wanted, Seen]], dropped: Sequence[Seen]) -> Standing:
        if fault := next(filter(None, (self._fault(wanted, seen) for wanted, seen in pairs)), None):
            return self._unready(record, State.FAILED, fault)
        unready = [seen for _, seen in pairs if not seen.is_ready]
        if held := next((seen for seen in unready if seen.reason == ROLLED_BACK), None):
            return self._unready(record, State.SUSPENDED, Finding(held.reason, held.message, held.name))
        if unready:
            first = min(unready, key=lambda seen: seen.reason == _WAITS_FOR_ANOTHER)
            finding = Finding(first.reason or "Pending", first.message or "Its controller is to answer", first.name)
            due = min((seen.noticed + ANSWER_WITHIN for seen in unready if not seen.reason), default=self.base.due)
            return replace(self._unready(record, State.PROGRESSING, finding), due=due)
        if dropped:
            step = Step.DISOWN if self.setting.spec.deletion_policy == "Orphan" else Step.UNINSTALL
            if step is Step.UNINSTALL and (needed := leaving.still_needed(dropped, [one for one, _ in pairs])):
                return self._unready(record, State.FAILED, needed)
            going = leaving.remove_next(self.setting, self.base, dropped, step, self.errand, self.now)
            state = State.PROGRESSING if going.state is State.REMOVING else going.state
            return replace(going, state=state, record=self._unready(record, state, going.finding).record)
        return self._ready(record, [seen for _, seen in pairs])

    def _fault(self, wanted: Wanted, seen: Seen) -> Finding | None:
        if seen.is_stalled:
            return Finding(seen.reason, seen.message, seen.name)
        if not seen.reason and self.now >= seen.noticed + ANSWER_WITHIN:
            words = (
                f"No controller has answered within {ANSWER_WITHIN:g}s; check that one runs in the cluster, "
                f"and is new enough to serve {wanted.spec['provisionerClassName']}"
            )
            return Finding(NO_CONTROLLER, words, seen.name)
        if seen.is_first_release and (fields := releases.newer_fields(wanted.spec)):
            return Finding(releases.TOO_OLD, releases.too_old_for(fields), seen.name)
        if seen.is_ready and seen.content and wanted.content not in ("", seen.content):
            words = f"It has other files than this rollout's. {releases.too_old_for(['spec.source.digest'])}"
            return Finding(releases.TOO_OLD, words, seen.name)
        return None

    def _unready(self, record: Record | None, state: State, finding: Finding) -> Standing:
        """After the rollout a proof stands, so that one site's later trouble does not keep new sites waiting."""
        if record:
            proved = record.proved and self.setting.is_complete
            record = replace(record, proved=proved, failed=state is State.FAILED and not proved, since=0, streak="")
        return replace(self.base, state=state, finding=finding, record=record)

    def _ready(self, record: Record, bundles: Sequence[Seen]) -> Standing:
        if not record.proved and (seconds := self.stage.min_success_time):
            streak = digest_of([(seen.uid, seen.generation, seen.turned) for seen in bundles])
            since = record.since if record.streak == streak else round(self.now + 0.001, 3)
            if self.view.heard < (due := since + seconds):
                words = f"It counts at {timestamp(due)}, when it has been ready for {format_duration(seconds)}"
                record = replace(record, failed=False, since=since, streak=streak)
                proving = replace(self.base, state=State.PROVING, record=record, finding=Finding("Proving", words))
                return replace(proving, step=Step.CONFIRM) if self.now >= due else replace(proving, due=due)
        record = replace(record, proved=True, failed=False, since=0, streak="")
        return replace(self.base, state=State.READY, record=record)
