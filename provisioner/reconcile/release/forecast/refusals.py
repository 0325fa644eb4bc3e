"""Which answers to a dry run mean that the action would fail, and which say nothing about it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from provisioner.api.errors import ProvisionerError
from provisioner.api.forecast import Forecast
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Ref
from provisioner.api.refusal import Refusal
from provisioner.api.spec import Spec
from provisioner.api.text import brief
from provisioner.cluster.client import refusal_of
from provisioner.cluster.survey import Found
from provisioner.reconcile.release import objections, recreate
from provisioner.reconcile.release.comparison import Subject
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.release.forecast.rehearsal import Rehearsal, Rehearsed
from provisioner.reconcile.target import Target

_BY_RBAC = re.compile(r"cannot \w+ resource |is attempting to grant RBAC")
_BY_POD_SECURITY = "violates PodSecurity"
NO_RIGHT = "you lack the right, which the controller may have"


class Refusals:
    """For one forecast, in which it notes them."""

    def __init__(self, forecast: Forecast, spec: Spec, target: Target, has_bundles_rights: bool) -> None:
        self._forecast = forecast
        self._spec = spec
        self._target = target
        self._has_bundles_rights = has_bundles_rights
        self.adopts = False
        self.arriving: set[Ref] = set()  # All that the revision has.
        self.defined: set[tuple[str, str]] = set()  # The kinds whose CRDs are new or change, as a group and a kind.

    @contextmanager
    def bearing(self, ref: Ref | None = None) -> Iterator[None]:
        """What would stop the action is noted, so that the rest is still foreseen."""
        try:
            yield
        except ProvisionerError as error:
            words = self._target.redactor(str(refusal_of(error)))
            if self._has_bundles_rights or not _BY_RBAC.search(words):
                self._forecast.refusals.append(words.removeprefix("Nothing was changed. "))
            elif ref:
                self._forecast.leave_unchecked(ref, NO_RIGHT)

    async def judge(self, subject: Subject, seen: Rehearsed, rehearsal: Rehearsal) -> str:
        """Note the refusal. Return why, if the object would be recreated instead."""
        ref, refusal, target = subject.ref, seen.refusal, self._target
        assert refusal
        if not seen.live and refusal.message == f'namespaces "{ref.namespace}" not found':
            if ref.namespace == target.namespace or Ref("v1", "Namespace", "", ref.namespace) in self.arriving:
                refusal = await rehearsal.elsewhere(subject)
                if refusal and (refusal.code not in (400, 422) or refusal.may_pass):  # It may hold only there.
                    self._forecast.leave_unchecked(ref, "its namespace does not exist yet")
                    return ""
            if not refusal:
                return ""
        if because := self._why_inconclusive(ref, refusal):
            self._forecast.leave_unchecked(ref, because)
            return ""
        objection = objections.Objection(ref, f"{ref} was refused: {brief(target.redactor(refusal.message), 700)}")
        advice = ""
        with self.bearing(ref):
            objection = await objections.examine(refusal, subject, seen.live, target)
            advice = objections.way_out(objection)
            if objection.is_immutable and self.adopts:
                advice = "an adoption recreates nothing, so adopt first and make this change afterwards"
            elif seen.live and objection.is_immutable and recreate.is_allowed(ref, self._spec):
                deleter = Deleter(target, also_listed=Listing.of([ref], target.namespace))
                if not (obstacle := await recreate.obstacle(subject, seen.live, deleter, target)):
                    return objection.text.removeprefix(f"{ref}: ")
                advice = f"it would not be recreated, because {brief(target.redactor(obstacle), 500)}"
        self._forecast.refusals.append("; ".join(filter(None, [objection.text, advice])))
        return ""

    async def try_hook(self, hook: Found) -> None:
        """A hook runs among objects that are not there yet, so only a fault of its own or a denial counts."""
        assert hook.path
        error = await objections.refusal_of_new(self._target.survey.as_applied(hook), hook.path, self._target)
        if not error or error.code not in (400, 403, 422):
            return
        refusal = Refusal(error.code, str(error))
        is_denied = refusal.is_by_admission or _BY_RBAC.search(refusal.message) or _BY_POD_SECURITY in refusal.message
        if is_denied or not (refusal.code == 403 or refusal.may_pass):
            self._note(f"The hook {hook.ref}", hook.ref, refusal)

    async def try_deletion(self, ref: Ref, rehearsal: Rehearsal) -> None:
        _, path = await self._target.discovery.locate(ref, self._target.namespace)
        if path and (refusal := await rehearsal.deletion(path)):
            self._note(f"Cannot delete {ref}", ref, refusal)

    def _note(self, subject: str, ref: Ref, refusal: Refusal) -> None:
        if because := self._why_inconclusive(ref, refusal):
            self._forecast.leave_unchecked(ref, because)
        else:
            self._forecast.refusals.append(f"{subject}: {brief(self._target.redactor(refusal.message), 700)}")

    def _why_inconclusive(self, ref: Ref, refusal: Refusal) -> str:
        words = refusal.message
        if refusal.code == 403 and _BY_RBAC.search(words):
            if not self._has_bundles_rights:
                return NO_RIGHT
        elif "does not support dry run" in words:
            return "a webhook does not allow dry runs"
        elif (ref.group, ref.kind) in self.defined:
            return "its CRD changes first"
        quoted = set(re.findall(r"[\w.:-]+", words.partition("forbidden: ")[2] or words))
        needs_another = any(other.name in quoted for other in self.arriving if other != ref)
        return "it needs an object that is made first" if re.search("(not|was) found", words) and needs_another else ""
