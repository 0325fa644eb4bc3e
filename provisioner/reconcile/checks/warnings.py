"""What is probably wrong with the deployed revision's objects, although they pass for healthy."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.manifests import Ref
from provisioner.api.names import RETRY, Object
from provisioner.api.readiness import conditions_in, is_true
from provisioner.api.redaction import Redactor
from provisioner.api.release import Record
from provisioner.api.spec import Bundle, Spec
from provisioner.api.status import HEALTHY, WARNING
from provisioner.api.text import some_of
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.installed import Installed
from provisioner.cluster.references.concern import Concern
from provisioner.cluster.references.dossier import Dossier
from provisioner.cluster.references.look import Reader
from provisioner.cluster.references.news import News
from provisioner.cluster.references.restarts import Past
from provisioner.cluster.references.subscriptions import Subscriptions
from provisioner.reconcile.journal import Announce
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.results import Healthy, Result, Serving, Unhealthy, Warned
from provisioner.reconcile.target import Target

_Health = TypeVar("_Health", bound=Result)


class WarningState:
    def __init__(self, name: str, news: News, clues: Clues, installed: Installed, wake: Callable[[], None]) -> None:
        self._name = name
        self._installed = installed
        self._news = news
        self._subscriptions = Subscriptions(name, news, clues, wake)
        self._past = Past()
        self._dossier: Dossier | None = None
        self._round = 0
        self._said: dict[Ref, list[str]] | None = None  # Each object's lines, without its name.
        self._healthy_since = math.inf  # The first time that this revision was.
        self._doubts: list[tuple[Ref, Concern]] = []  # Those that may yet turn out to be ordinary start-up.
        self._refusals: set[str] = set()  # Those that have been announced.
        self._retry: str | None = None
        self._doubted_before: set[Ref] = set()  # They had a warning already while the spec was installed.

    def stop(self) -> None:
        self._subscriptions.end()
        self._dossier = self._said = None
        self._doubts = []

    async def check(
        self,
        bundle: Bundle,
        stored: BundleStatus,
        target: Target,
        live: Mapping[Ref, Object | None],
        announce: Announce,
        round: int,
    ) -> Warned:
        """`live` has the objects that were read a moment ago."""
        release = await target.release()
        is_wanted = release and release.is_ours and bundle.spec.health.warnings != "Ignore"
        if not (record := await target.deployed_record() if is_wanted else None):
            self.stop()
            return Warned("objects")
        # After a restart, what was said before it is not announced again.
        is_resumed = self._dossier is None and is_true(stored, HEALTHY, bundle.generation)
        dossier = self._dossier_for(record, round, target)
        if is_new := await dossier.notice_changes(target.discovery):
            self._said = _stored_lines(stored, dossier, target.redactor) if self._said is None else self._said
            await self._subscriptions.hear_of(dossier, self._said)

        follow = self._subscriptions.follow
        reader = Reader(target.cluster, target.discovery, self._installed, target.redactor, dossier.contents, follow)
        retry = bundle.annotations.get(RETRY)
        reader.forgets, self._retry = retry != self._retry and not is_resumed, retry
        self._subscriptions.pass_on(dossier, reader.now)
        with self._past.reading(target.namespace, record, target.records.secrets, target.records.read):
            if await dossier.update(reader, self._news, self._past, self._said or {}, live) or is_new:
                self._subscriptions.keep_only(dossier)
        if (refusals := reader.refusals - self._refusals) and not is_resumed:
            await announce(_lacking(bundle, refusals))
        self._refusals |= refusals
        return self._warned(dossier, target.redactor)

    def qualify(self, health: _Health, spec: Spec, status: BundleStatus) -> _Health | Unhealthy:
        """With `warnings: Fail`, a new revision is not accepted while a doubt may still become a warning."""
        now = time.time()
        if isinstance(health, Healthy) or (isinstance(health, Serving) and health.is_healthy):
            self._healthy_since = min(self._healthy_since, now)
        due_at = min((concern.due_at(self._healthy_since) for _, concern in self._doubts), default=math.inf)
        if due_at == math.inf:
            return health
        again_in = min(max(0, due_at - now), math.inf if health.again_in is None else health.again_in)
        is_new = isinstance(health, Healthy) and health.revision != status.last_healthy_revision
        if not (is_new and spec.health.warnings == "Fail"):
            return replace(health, again_in=again_in)
        ref, concern = self._doubts[0]
        waiting = f"{ref}: {concern.claim.rstrip(',')}; that may yet pass, and spec.health.warnings is Fail"
        return Unhealthy(waiting, is_certain=False, is_overdue=False, again_in=again_in)

    def doubt_serving(self, health: _Health) -> _Health:
        """An upgrade that fails half-way may have pointed a Service or an Ingress away from pods that are well."""
        said = {ref: lines for ref, lines in (self._said or {}).items() if ref.kind in ("Service", "Ingress")}
        if not isinstance(health, Serving):
            self._doubted_before = set(said)
        elif health.is_healthy and (cut_off := sorted(said.keys() - self._doubted_before)):
            summary = f"What is running is healthy, but may no longer serve: {cut_off[0]}: {said[cut_off[0]][0]}"
            return replace(health, summary=summary)
        return health

    def _dossier_for(self, record: Record, round: int, target: Target) -> Dossier:
        before = self._dossier
        if before and before.contents.record is record and round == self._round:
            return before
        if not before or before.contents.record.versions.revision != record.versions.revision:
            self._healthy_since = math.inf
        self._dossier, self._round = Dossier(self._name, record, target.namespace, self._installed, before), round
        return self._dossier

    def _warned(self, dossier: Dossier, redact: Redactor) -> Warned:
        now, before, said = time.time(), self._said or {}, {}
        self._doubts = []
        for ref, review in dossier.reviews.items():
            shown = before.get(ref, [])
            if lines := shown if ref in dossier.failed else list(self._lines(ref, review.concerns, shown, redact)):
                said[ref] = lines
        self._said = said
        in_order = dossier.contents.objects.values() if said else ()
        lapses_at = min((review.grounds.lapses_at for review in dossier.reviews.values()), default=math.inf)
        wake_at = min([lapses_at, *(concern.due_at(self._healthy_since) for _, concern in self._doubts)])
        return Warned(
            "objects",
            tuple(f"{ref}: {line}" for ref in in_order for line in said.get(ref, ())),
            again_in=max(0, wake_at - now) if wake_at < math.inf else None,
        )

    def _lines(self, ref: Ref, concerns: Iterable[Concern], shown: list[str], redact: Redactor) -> Iterator[str]:
        """What is neither shown nor due is noted as a doubt."""
        for concern in concerns:
            claims = (concern.claim, redact(concern.claim))
            earlier = next((line for line in shown if line.startswith(claims)), None)
            if earlier or concern.due_at(self._healthy_since) <= time.time():
                yield earlier if earlier and concern.keeps_wording else concern.claim + concern.detail
            else:
                self._doubts.append((ref, concern))


def _stored_lines(stored: BundleStatus, dossier: Dossier, redact: Redactor) -> dict[Ref, list[str]]:
    """The status is the only memory that outlasts a restart."""
    said: dict[Ref, list[str]] = {}
    if warning := conditions_in(stored).get(WARNING):
        refs = {name: ref for ref in dossier.contents.objects.values() for name in (str(ref), redact(str(ref)))}
        for name, _, line in (line.partition(": ") for line in warning.message.splitlines()):
            if name in refs:
                said.setdefault(refs[name], []).append(line)
    return said


def _lacking(bundle: Bundle, refusals: set[str]) -> Notice:
    message = (
        f"Some checks for warnings are left out, because {bundle.user or 'the controller'} may not "
        f"{some_of(sorted(refusals))}; grant that to have them."
    )
    return Notice("ChecksSkipped", message)
