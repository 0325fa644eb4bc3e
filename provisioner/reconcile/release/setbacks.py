"""When a failed action is tried again: after a backoff, as soon as its cause has gone, or not at all."""

import time
from contextlib import suppress
from dataclasses import replace

from provisioner.api import setback
from provisioner.api.backoff import Backoff
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import RETRY
from provisioner.api.release import Release, Versions
from provisioner.api.setback import Setback
from provisioner.api.spec import Bundle
from provisioner.api.text import first_line
from provisioner.cluster.client import ApiError
from provisioner.cluster.installed import Installed, Sighting
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.release.outages import Outages
from provisioner.reconcile.release.postmortem import Evidence, Postmortem
from provisioner.reconcile.release.terminating import RECHECK, StillTerminating
from provisioner.reconcile.results import Failed, Performed
from provisioner.reconcile.target import Target


def attempt_of(job: Job, bundle: Bundle) -> str:
    return setback.digest(bundle.uid, bundle.generation, bundle.annotations.get(RETRY), job.attempt)


class Setbacks:
    """For one bundle."""

    def __init__(self, installed: Installed, outages: Outages) -> None:
        self._outages = outages
        self._installed = installed
        self._backoff = Backoff()
        self._versions = Versions()  # Those of the attempt that failed.
        self._setback = Setback()
        self._record = ""  # The UID of the latest record, which `_setback` is up to date with.
        self._unchanged: dict[Ref, Sighting] = {}  # The obstacles, as the watch showed them when they were last read.

    def forget(self) -> None:
        self._backoff.reset()

    async def standing(self, job: Job, release: Release | None, bundle: Bundle, target: Target) -> Failed | None:
        """The last failure, if this is the same attempt. With `again_in`, that is not to be made yet."""
        attempt = attempt_of(job, bundle)
        await self._load(release, target)
        is_hopeless = self._setback.attempt == attempt
        if release and is_hopeless and not self._backoff.has_failed(attempt):  # After a restart.
            self._versions = replace(job.versions, revision=release.latest.number)
        elif not self._backoff.has_failed(attempt):
            return None
        cause, again_in = self._setback.cause, None
        if not is_hopeless:
            cause, is_over = await self._outages.explain(cause, target)
            again_in = None if is_over else self._backoff.remaining(time.monotonic(), attempt) or None
        elif await self._obstacles_stand(target):
            is_watched = all(ref in target.inventory.current.objects for ref in self._setback.obstacles)
            again_in = bundle.spec.interval if is_watched else RECHECK
        return self._failure(cause, job, again_in)

    def begin_anew(self, job: Job, bundle: Bundle) -> None:
        """Helm has run, so of the last failure only what it had changed still holds."""
        self._outages.forget(bundle.name, keep_provider=job.verb == "Rollback")
        self._setback, self._unchanged = Setback(account=self._setback.done), {}

    async def examine(
        self,
        performed: Performed,
        found: Evidence | StillTerminating | None,
        job: Job,
        bundle: Bundle,
        target: Target,
        journal: Journal,
    ) -> Performed:
        """Give a failure the best cause that we can find."""
        done, attempt = self._setback.done, attempt_of(job, bundle)
        if isinstance(found, StillTerminating):
            self._setback = Setback(attempt, "", found.stamps, done)
        elif found:
            with suppress(ProvisionerError):  # Helm's words will do.
                postmortem = Postmortem(target, journal.status.adoption, done)
                self._setback = await postmortem.examine(found, attempt, performed.cause or "")
        self._setback = replace(self._setback, cause=self._setback.cause or performed.cause or "")
        cause = (
            self._setback.cause
            if self._setback.attempt
            else (await self._outages.explain(self._setback.cause, target))[0]
        )
        return replace(performed, cause=first_line(cause))

    def note(self, performed: Performed, job: Job, bundle: Bundle) -> Failed | None:
        if performed.cause is None:
            self._backoff.reset()
            self._setback = Setback()
            return None
        self._setback = replace(self._setback, cause=self._setback.cause or performed.cause)
        self._versions = performed.versions
        delay = self._backoff.failed(time.monotonic(), attempt_of(job, bundle))
        _, newline, others = self._setback.cause.partition("\n")
        return self._failure(performed.cause + newline + others, job, delay)

    async def store(self, performed: Performed, release: Release | None, target: Target) -> None:
        """Without it, a restart costs one more try and the account of the earlier ones."""
        self._record = release.latest.uid if release else ""
        is_its_record = release and release.latest.number == performed.versions.revision
        if (
            release
            and is_its_record
            and release.latest.status == "failed"
            and (self._setback.attempt or self._setback.account)
        ):
            with suppress(ApiError):
                await target.own_records.annotate(release.latest, {setback.ANNOTATION: self._setback.as_text()})
                await target.release(fresh=True)

    def _failure(self, cause: str, job: Job, again_in: float | None) -> Failed:
        cause = self._setback.message(cause) if job.revision else cause + job.advice
        return Failed(job.verb, cause, self._versions, again_in=again_in)

    async def _load(self, release: Release | None, target: Target) -> None:
        if (record := release.latest.uid if release else "") == self._record:
            return
        stored = Setback()
        if release and release.latest.status == "failed":
            # A crash leaves a revision without one, and then the account of the one before is the best that we have.
            for secret in await target.own_records.secrets():
                metadata = secret["metadata"]
                found = Setback.from_text(metadata.get("annotations", {}).get(setback.ANNOTATION, ""))
                if metadata["labels"].get("status") == "deployed":
                    stored = Setback()
                elif found:
                    stored = found if metadata["uid"] == record else Setback(account=found.done)
        self._record, self._setback, self._unchanged = record, stored, {}
        self._backoff.reset()  # Someone else has changed the release, so the same attempt may end otherwise.

    async def _obstacles_stand(self, target: Target) -> bool:
        for ref, stamp in self._setback.obstacles.items():
            if not (resource := await target.discovery.find(ref.api_version, ref.kind)):
                return False
            self._installed.watch(resource)
            sighting = self._installed.sighting(ref)
            if sighting and sighting == self._unchanged.get(ref) and not self._installed.is_failing(resource):
                continue
            if setback.stamp(await target.own.get(resource.path(ref.namespace, ref.name))) != stamp:
                return False
            if sighting:
                self._unchanged[ref] = sighting
        return True
