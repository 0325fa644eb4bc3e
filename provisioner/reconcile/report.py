"""From the results of a pass to the status and the next wake-up. It is pure, and no step sets a condition itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from provisioner.api import history, warnings
from provisioner.api.bundle_status import Attempted, BundleStatus, DeployedRevision, EarlierSource
from provisioner.api.failures import Failure
from provisioner.api.names import Object
from provisioner.api.readiness import as_stored, conditions_in, readiness
from provisioner.api.redaction import MASK, Redactor
from provisioner.api.release import Versions
from provisioner.api.resolved_source import revision_of
from provisioner.api.status import (
    AWAITING_APPROVAL,
    DRIFTED,
    HAS_VALID_BUNDLE,
    HEALTHY,
    HELM_LOG,
    INSTALLED,
    LINE_LIMIT,
    MESSAGE_LIMIT,
    NOT_INSTALLED,
    RELEASE_NOTES,
    ROLLED_BACK,
    UNPACKED,
    WARNING,
    Condition,
    fitted,
)
from provisioner.api.text import first_line, keep_head, plural, timestamp
from provisioner.reconcile import results as found
from provisioner.reconcile.chronicle import with_action
from provisioner.reconcile.results import Result

_EARLIER_SOURCES = 10
_DOING = {"Install": "Installing", "Upgrade": "Upgrading", "Rollback": "Upgrading", "Uninstall": "Uninstalling"}


@dataclass(frozen=True)
class Subject:
    name: str
    generation: int
    redact: Redactor


def report(
    previous: BundleStatus, results: Sequence[Result], subject: Subject, now: float, stored: BundleStatus | None = None
) -> BundleStatus:
    """What no result speaks of stays as it was, so with no news this returns a status equal to `previous`.

    The transition times go on from `stored`, if something else has been stored since the pass began.
    """
    draft = _Draft(previous, subject)
    for result in results:
        draft.take(result)
    return draft.finish(stored or previous, now)


def next_wake(results: Sequence[Result]) -> float | None:
    return min((result.again_in for result in results if result.again_in is not None), default=None)


def installed_message(name: str, versions: Versions) -> str:
    return f"Instantiated bundle {name} successfully: {versions}"


def _message(kind: str, text: str, public: str, details: str) -> str:
    """The details come on further lines, and are the first to be cut."""
    first = fitted(kind, text, public)
    return keep_head(f"{first}\n{details}", MESSAGE_LIMIT) if details else first


class _Draft:
    def __init__(self, previous: BundleStatus, subject: Subject) -> None:
        self._status = previous
        self._subject = subject
        self._conditions = conditions_in(previous)
        self._holds: list[found.Held] = []
        self._health: found.Healthy | found.Unhealthy | None = None
        self._trigger = found.Triggered("")
        self._serving = self._skipped = self._chart_version = self._request = ""
        self._is_complete = self._has_acted = False
        self._heeds_warnings = True
        self._revision = previous.release.revision if previous.release else 0  # The one whose health is examined.

    def take(self, result: Result) -> None:
        match result:
            case found.Held():
                self._holds.append(result)
            case found.Fetching() | found.Fetched() | found.FetchFailed():
                self._source(result)
            case found.SourcePassed():
                self._note_earlier(result.commit, result.digest, self._subject.generation)
            case found.Loaded():
                self._chart_version = result.versions.chart_version
                self._set(HAS_VALID_BUNDLE, True, "BundleLoaded", public=f"Loaded {result.versions}")
            case found.LoadFailed():
                self._set(HAS_VALID_BUNDLE, False, "BundleLoadFailed", result.cause)
            case found.ValuesSkipped():
                self._skipped = "\n".join(result.lines)
            case found.Triggered():
                self._trigger = result
            case found.Running():
                self._running(result)
            case found.Performed():
                self._performed(result)
            case found.Failed():
                self._failed(result)
            case found.Planned():
                self._planned(result)
            case found.Approved():
                self._update(plan=None, approval=result.approval)
            case found.Locked():
                self._locked(result)
            case found.Deployed():
                self._deployed(result.versions, result.offer)
            case found.Idle():
                self._idle(result.deployed)
            case found.RolledBack():
                self._rollback("Rolled back to revision {}; change the spec, or run `kubectl bundle retry`")
            case found.GivenUp():
                self._note_attempt()
            case found.WentBack():
                self._went_back(result.versions)
            case found.RollbackTargetLost():
                self._rollback_target_lost(result.revision)
            case found.Removing():
                self._set(INSTALLED, None, "Uninstalling", public=result.waiting_for)
            case found.Observed():
                self._observed(result)
            case found.DriftChecked():
                self._drift(result.problems)
            case found.Warned():
                self._warned(result)
            case found.WarningsOff():
                self._heeds_warnings = False
                self._conditions.pop(WARNING, None)
            case found.Healthy() | found.Unhealthy():
                self._examined(result)
            case found.Serving():
                self._still_serving(result)
            case found.AdoptionNoted():
                self._update(adoption=result.progress)
            case found.RollbackNoted():
                self._update(rollback=result.rollback)
            case found.HoldNoted():
                self._hold_noted(result)
            case found.LeftoversNoted():
                self._update(leftovers=result.leftovers)
            case found.RemovalNoted():
                self._update(removing=result.kinds)
            case found.Completed():
                self._is_complete = True
                self._update(plan=self._status.plan if self._request else None)
                self._update(last_retry=result.answered_retry or self._status.last_retry)
                self._update(last_refresh=result.answered_refresh or self._status.last_refresh)
            case found.Aborted():
                self._aborted(result)

    def finish(self, stored: BundleStatus, now: float) -> BundleStatus:
        generation, health = self._subject.generation, self._current(HEALTHY)
        holds = [
            Condition(False, hold.reason, self._subject.redact(hold.message), generation)
            for hold in self._holds
            if not hold.only_if_healthy or (health and (health.status or self._is_all_that_waits(hold, health)))
        ]
        if self._request:
            fault = f". What runs is unhealthy: {health.message}" if health and health.reason == "Unhealthy" else ""
            holds.insert(0, Condition(False, AWAITING_APPROVAL, self._request + fault, generation))
        holds += filter(None, [self._held_back()])
        release = self._status.release if self._is_complete else None
        ready = readiness(self._conditions, generation, holds[0] if holds else None, release)
        rows = as_stored(self._conditions, ready, stored, now)
        return self._status.model_copy(update={"observed_generation": generation, "conditions": rows})

    def _held_back(self) -> Condition | None:
        """`Ready` during a user's rollback, in which the source's troubles are beside the point."""
        installed, health = self._current(INSTALLED), self._current(HEALTHY)
        if not (self._status.hold and installed):
            return None
        if installed.reason != ROLLED_BACK or (health and health.status):
            return installed
        if not (health and self._health):
            return replace(installed, reason="Progressing")
        message = f"{keep_head(first_line(health.message), LINE_LIMIT // 2).rstrip('.')}. {installed.message}"
        return replace(installed, reason=health.reason, message=message)

    def _hold_noted(self, noted: found.HoldNoted) -> None:
        has_changed = noted.hold != self._status.hold
        self._update(hold=noted.hold, last_rollback=noted.answer)
        if has_changed:
            doing = f"Rolling back to revision {noted.hold.to_revision}" if noted.hold else "The hold has ended"
            self._set(INSTALLED, None, "Upgrading", public=doing)
            self._await_installation()
            self._update(rollback=None, attempted=None)

    def _went_back(self, versions: Versions) -> None:
        assert self._status.hold
        self._revision, number = versions.revision, self._status.hold.to_revision
        entry = history.of_revision(self._status.history, versions.revision)
        facts = [
            f"chart {versions.chart} {versions.chart_version}",
            entry.source if entry else "",
            f"deployed as revision {versions.revision}" if versions.revision != number else "",
        ]
        message = (
            f"Rolled back and held at revision {number} ({', '.join(filter(None, facts))}), so the spec is not "
            f"followed; change it, or run `kubectl bundle resume {self._subject.name}`"
        )
        self._set(INSTALLED, False, ROLLED_BACK, public=message)

    def _note_attempt(self) -> None:
        digest = (self._status.resolved_source or {}).get("digest", "")
        self._update(attempted=Attempted(source_digest=digest, chart_version=self._chart_version))

    def _note_source(self, resolved: Object) -> None:
        before, unpacked = self._status.resolved_source or {}, self._conditions.get(UNPACKED)
        self._update(resolved_source=resolved, unusable_source="")
        if unpacked and (old := revision_of(before)) not in ("", revision_of(resolved)):
            self._note_earlier(old, before.get("digest", ""), unpacked.generation)

    def _note_earlier(self, revision: str, digest: str, generation: int) -> None:
        gone = revision, revision_of(self._status.resolved_source or {})
        others = (earlier for earlier in self._status.earlier_sources if earlier.revision not in gone)
        left = EarlierSource(revision=revision, digest=digest, generation=generation)
        self._update(earlier_sources=(left, *others)[:_EARLIER_SOURCES])

    def _is_all_that_waits(self, hold: found.Held, health: Condition) -> bool:
        kinds = self._health.custom_kinds if isinstance(self._health, found.Unhealthy) else None
        return health.reason == "Progressing" and kinds == frozenset([hold.kind])

    def _source(self, result: found.Fetching | found.Fetched | found.FetchFailed) -> None:
        if isinstance(result, found.Fetched):
            self._note_source(result.resolved)
            self._set(UNPACKED, True, "UnpackSuccessful", public=f"Unpacked {result.origin} ({result.digest})")
        elif isinstance(result, found.FetchFailed):
            self._set(UNPACKED, False, "UnpackFailed", result.cause)
            self._update(unusable_source=result.revision)
            if not (result.fetched_before or self._status.release):
                self._set(INSTALLED, False, "InstallFailed", result.cause)
        elif not self._current(UNPACKED):  # After a restart, the stored verdict stands until there is a new one.
            self._set(UNPACKED, None, "Unpacking", public=f"Fetching source.{result.source_type}")

    def _running(self, action: found.Running) -> None:
        if action.log:
            self._set(HELM_LOG, None, action.verb, action.log)
        diagnosis = first_line(action.waiting_for)
        if action.is_retry:  # The last failure stays in view, since it is still the best guess.
            return
        if action.verb == "Rollback" and (hold := self._status.hold):
            doing = f"Rolling back to revision {hold.to_revision}"
            self._set(INSTALLED, None, "Upgrading", diagnosis, public=f" ({doing})" if diagnosis else doing)
        elif action.verb == "Rollback":
            self._rollback("Rolling back to revision {}", diagnosis and f": {diagnosis}")
        elif action.verb == "Test":
            purpose = ", to run the chart's tests" if action.is_queued else ""
            self._set(HEALTHY, False, "Progressing", action.waiting_for + purpose or "Running the chart's tests")
        else:
            doing = f"{_DOING[action.verb]} {action.versions}"
            doing += "; a newer spec or a deletion waits for this to end" if action.is_superseded else ""
            self._set(INSTALLED, None, _DOING[action.verb], diagnosis, public=f" ({doing})" if diagnosis else doing)
            self._set(HEALTHY, None, "Progressing", action.waiting_for, public="" if diagnosis else doing)

    def _performed(self, action: found.Performed) -> None:
        status, cause = self._status, action.cause and self._subject.redact(action.cause)
        self._has_acted = self._has_acted or action.verb != "Test"
        self._update(history=with_action(status, action, cause, self._trigger, self._subject.generation))
        self._set(HELM_LOG, cause is None, action.verb, action.log or action.cause or "Helm logged nothing")
        if action.verb == "Install" and action.versions.revision == 1:  # The numbers of an earlier release are void.
            self._update(last_healthy_revision=0)
        if cause is not None:
            return
        self._revision = action.versions.revision
        if (
            action.verb == "Rollback"
            and status.rollback
            and status.rollback.to_revision == status.last_healthy_revision
        ):
            self._update(last_healthy_revision=action.versions.revision)  # It has the same content.
        elif action.verb == "Test" and isinstance(self._health, found.Healthy):
            self._examined(replace(self._health, awaits_tests=False))
        elif action.verb == "Uninstall":
            self._set(INSTALLED, None, "Uninstalling", public=f"Uninstalled {action.versions}")
        elif action.verb in ("Install", "Upgrade") or status.hold:  # The last revision's health no longer counts.
            self._await_installation()

    def _note_health(self, problem: str | None) -> None:
        """`problem` is not yet redacted."""
        if self._revision:
            redacted = problem and self._subject.redact(problem)
            self._update(history=history.with_health(self._status.history, self._revision, redacted))

    def _failed(self, failure: found.Failed) -> None:
        if failure.verb in ("Install", "Upgrade"):
            self._note_attempt()
        if failure.verb == "Test":
            self._set(HEALTHY, False, "Unhealthy", failure.cause)
            self._note_health(failure.cause)
        elif failure.verb == "Rollback" and (hold := self._status.hold):
            cause = f"The rollback to revision {hold.to_revision} failed: {self._subject.redact(failure.cause)}"
            self._set_false(INSTALLED, "RollbackFailed", cause)
        elif failure.verb == "Rollback":
            self._rollback("The rollback to revision {} failed: ", failure.cause)
        elif failure.versions:
            cause, _, details = self._subject.redact(failure.cause).partition("\n")  # A secret may have line breaks.
            details = "\n".join(filter(None, [details, self._subject.redact(self._skipped)]))
            message = _message(INSTALLED, cause.rstrip("."), f" ({failure.versions})", details)
            self._conditions[INSTALLED] = Condition(False, f"{failure.verb}Failed", message, self._subject.generation)
        else:
            self._set(INSTALLED, False, f"{failure.verb}Failed", failure.cause)

    def _planned(self, planned: found.Planned) -> None:
        self._request = planned.request
        self._update(plan=planned.plan)
        installed = self._conditions.get(INSTALLED)
        if not (installed and installed.status):  # Otherwise it stays true of what runs, whose health is judged.
            self._set(INSTALLED, False, AWAITING_APPROVAL, public=planned.request)

    def _locked(self, lock: found.Locked) -> None:
        message = (
            f"Another Helm process holds the release: revision {lock.revision.number} is {lock.revision.status}. "
            f"Waiting for it until {timestamp(lock.until)} (spec.timeout)"
        )
        self._set(INSTALLED, None, _DOING[lock.verb], public=message)

    def _deployed(self, versions: Versions, offer: str) -> None:
        self._revision, self._chart_version = versions.revision, self._chart_version or versions.chart_version
        self._note_attempt()
        message = installed_message(self._subject.name, versions)
        details = f"{offer}\n{self._skipped}".strip()
        self._set(INSTALLED, True, "InstallationSucceeded", public=message, details=details)
        log = self._conditions.get(HELM_LOG)
        if log is None or log.status is None:  # The controller ended between Helm's success and the next write.
            verb = log.reason if log else "Upgrade" if versions.revision > 1 else "Install"
            note = f"[Revision {versions.revision} is deployed; the rest of its log was not recorded.]"
            self._set(HELM_LOG, True, verb, f"{log.message}\n{note}" if log else note)

    def _idle(self, deployed: Versions | None) -> None:
        installed = self._conditions.get(INSTALLED)
        if installed is None or installed.status is not None or self._status.hold:
            return
        del self._conditions[INSTALLED]
        if deployed:  # Which generation that revision was made for is no longer known.
            message = installed_message(self._subject.name, deployed)
            self._conditions[INSTALLED] = Condition(True, "InstallationSucceeded", message, 0)

    def _rollback(self, outcome: str, problem: str = "") -> None:
        if rollback := self._status.rollback:  # Its cause was redacted when it was noted.
            message = f"{rollback.cause}. {outcome.format(rollback.to_revision)}{self._subject.redact(problem)}"
            self._set_false(INSTALLED, "UpgradeFailed", message)

    def _rollback_target_lost(self, revision: int) -> None:
        if health := self._current(HEALTHY):
            first, newline, rest = health.message.partition("\n")
            remark = f"; cannot roll back, because the record of the last healthy revision, {revision}, is gone"
            message = fitted(HEALTHY, first + remark + newline + rest, "")
            self._conditions[HEALTHY] = replace(health, message=message)

    def _observed(self, deployed: found.Observed) -> None:
        versions, shown = deployed.versions, self._conditions.get(RELEASE_NOTES)
        release = DeployedRevision.model_validate(versions.fields()) if versions else None
        is_same_revision = release == self._status.release and not self._has_acted
        self._update(release=release)
        if deployed.notes is None:
            self._set(RELEASE_NOTES, False, "Hidden", public="spec.hideNotes is true; use `helm get notes`")
        elif shown and shown.status and is_same_revision:
            # They may hide a Secret that the chart only looked up, which a restarted controller no longer knows.
            masked = MASK.join(map(self._subject.redact, shown.message.split(MASK)))
            self._conditions[RELEASE_NOTES] = replace(shown, message=fitted(RELEASE_NOTES, masked, ""))
        elif deployed.notes.strip():
            self._set(RELEASE_NOTES, True, "Rendered", deployed.notes)
        else:
            why = "The chart has no notes" if versions else "Nothing is deployed"
            self._set(RELEASE_NOTES, False, "NoNotes", public=why)
        installed = self._conditions.get(INSTALLED)
        if installed is None or installed.status is None:
            self._await_installation()
        elif not ((installed.status or installed.reason == ROLLED_BACK) and self._health):
            message = ". ".join(filter(None, [NOT_INSTALLED, self._subject.redact(self._serving)]))
            self._set_false(HEALTHY, "InstallationStatusFalse", message)

    def _drift(self, problems: Sequence[found.Problem]) -> None:
        if problems:
            self._set(DRIFTED, True, problems[0].reason, "\n".join(problem.text for problem in problems))
        else:
            self._conditions.pop(DRIFTED, None)

    def _warned(self, warned: found.Warned) -> None:
        before = self._conditions.pop(WARNING, None)
        prefix = warnings.PREFIXES[warned.about]  # A Secret may happen to repeat a part of it.
        lines = [prefix + self._subject.redact(line.removeprefix(prefix)) for line in warned.lines]
        message = warnings.replaced(before.message if before else "", warned.about, lines)
        if message and self._heeds_warnings:
            self._conditions[WARNING] = Condition(True, "ProbablyWrong", message, self._subject.generation)

    def _examined(self, health: found.Healthy | found.Unhealthy) -> None:
        self._health = health
        self._note_failures(health.failures if isinstance(health, found.Unhealthy) else ())
        if isinstance(health, found.Unhealthy):
            reason = "Unhealthy" if health.is_certain or health.is_overdue else "Progressing"
            self._set(HEALTHY, False, reason, health.diagnosis)
            if reason == "Unhealthy":
                self._note_health(health.diagnosis)
        elif health.awaits_tests:
            self._set(HEALTHY, False, "Progressing", public="Waiting for the chart's tests")
        else:
            count = f"{plural(health.workloads, 'workload')} healthy"
            count = count if health.workloads else "There are no workloads to check"
            self._set(HEALTHY, True, "Healthy", public=count, details="\n".join(health.notes))
            self._update(last_healthy_revision=health.revision)
            self._note_health(None)

    def _still_serving(self, serving: found.Serving) -> None:
        self._serving = serving.summary
        self._note_failures(serving.failures)
        entry = history.of_revision(self._status.history, self._revision)
        if entry and entry.action == "Rollback":  # Otherwise a later, failed upgrade may be to blame.
            self._note_health(None if serving.is_healthy else serving.summary)

    def _note_failures(self, failures: Sequence[Failure]) -> None:
        redacted = (failure.model_copy(update={"cause": self._subject.redact(failure.cause)}) for failure in failures)
        self._update(failures=tuple(redacted))

    def _aborted(self, error: found.Aborted) -> None:
        installed = self._current(INSTALLED)
        if installed and installed.reason in ("InstallFailed", "UpgradeFailed"):
            return  # A missing right, say, has already failed the action, and that says more.
        self._set(INSTALLED, False, "UninstallFailed" if error.deleting else "ReconcileFailed", error.cause)
        if HEALTHY in self._conditions and not self._health:
            self._set(HEALTHY, None, "Progressing", public="The objects could not be checked; see Ready")

    def _current(self, kind: str) -> Condition | None:
        condition = self._conditions.get(kind)
        return condition if condition and condition.generation == self._subject.generation else None

    def _set(
        self, kind: str, status: bool | None, reason: str, text: str = "", *, public: str = "", details: str = ""
    ) -> None:
        """`public` follows the text unredacted. It is for names and versions, which a Secret may happen to repeat."""
        message = _message(kind, self._subject.redact(text), public, self._subject.redact(details))
        self._conditions[kind] = Condition(status, reason, message, self._subject.generation)

    def _set_false(self, kind: str, reason: str, redacted: str) -> None:
        self._conditions[kind] = Condition(False, reason, fitted(kind, redacted, ""), self._subject.generation)

    def _await_installation(self) -> None:
        self._set(HEALTHY, None, "Progressing", public="Waiting for the installation")

    def _update(self, **fields: object) -> None:
        self._status = self._status.model_copy(update=fields)
