"""`spec.helm.recreate`: when the server refuses Helm's write for an immutable field, we replace the object."""

import asyncio
import contextvars
import copy
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from provisioner.api.deletion import Decision, Occasion
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.refusal import Refusal
from provisioner.api.release import Release
from provisioner.api.spec import Spec
from provisioner.api.text import brief, some_of
from provisioner.cluster.client import APPLY_PATCH, JSON, JSON_PATCH, METADATA, ApiError
from provisioner.helm.content import Content
from provisioner.helm.gateway.messages import Answer, Forward, Request
from provisioner.reconcile.checks.restore import Restorer
from provisioner.reconcile.journal import Announce
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release import comparison, objections, owned_data, terminating
from provisioner.reconcile.release.comparison import Subject
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.release.objections import Objection
from provisioner.reconcile.release.terminating import Terminating
from provisioner.reconcile.target import Target

PATIENCE = 30.0  # For the old object to go. After that the action fails, and is tried again when it has gone.


def is_allowed(ref: Ref, spec: Spec) -> bool:
    return any(entry.kind.lower() == ref.kind.lower() and entry.name in ("", ref.name) for entry in spec.helm.recreate)


class Recreator:
    """An interceptor, for one action."""

    def __init__(
        self,
        spec: Spec,
        target: Target,
        deleter: Deleter,
        content: Callable[[], Awaitable[Content | None]],
        announce: Announce,
        is_approved: Callable[[Ref], bool],
    ) -> None:
        self.final_words: dict[str, Objection] = {}  # By path, why an object was not recreated.
        self._spec = spec
        self._target = target
        self._deleter = deleter
        self._content = content
        self._announce = announce
        self._is_approved = is_approved
        self._context = contextvars.copy_context()  # The action's log keys and redactor, and not the server's.
        self._subjects: dict[str, Subject] | None = None

    async def __call__(self, request: Request, forward: Forward) -> Answer:
        answer = await forward(request)
        is_write = request.method in ("PATCH", "PUT", "POST") and request.content_type != JSON_PATCH
        if not (self._spec.helm.recreate and is_write and answer.status in (400, 403, 422)):
            return answer
        work = self._instead(request, Refusal.read(answer.status, answer.body), forward)
        return await asyncio.create_task(work, context=self._context.copy()) or answer

    async def _instead(self, request: Request, refusal: Refusal, forward: Forward) -> Answer | None:
        """None if the refusal stands."""
        target, path = self._target, request.object_path
        if self._subjects is None and (content := await self._content()):
            self._subjects = await comparison.subjects(content, target)
        subject = (self._subjects or {}).get(path)
        if not (subject and subject.new and is_allowed(subject.ref, self._spec)) or subject.is_hook:
            return None
        live = await target.cluster.get(subject.path)
        objection = await objections.examine(refusal, subject, live, target)
        if not (live and objection.is_immutable):
            return None
        body = target.survey.as_applied(subject.new)
        try:
            because, is_lasting = await self._remove(subject, live, body), objection.is_lasting
        except ProvisionerError as error:
            because, is_lasting = str(error), False
        if because:
            text = f"{objection.text}; it was not recreated, because {brief(target.redactor(because), 500)}"
            self.final_words[path] = replace(objection, text=text, is_lasting=is_lasting)
            return None
        answer = await forward(_creation(request, subject, body))
        if answer.status < 300:
            remark = f"; {objections.CLAIMS_STAY}" if objection.touches_claims else ""
            message = f"Recreated {objection.text}{remark} (spec.helm.recreate)"
            await self._announce(Notice("Recreated", message, warning=True))
        return answer

    async def _remove(self, subject: Subject, live: Object, body: Object) -> str:
        """Return why the object stays, if it does. What may pass by itself is raised."""
        ref, target = subject.ref, self._target
        if because := await obstacle(subject, live, self._deleter, target):
            return because
        if not self._is_approved(ref):
            raise ProvisionerError("that needs a plan that says so, and its approval")
        await owned_data.protect_claims(ref, subject.path, live, target)
        verdict = await self._deleter.make_room(ref, keep_dependents=owned_data.can_keep_its_pods(live, body))
        if verdict.decision not in (Decision.DELETE, Decision.ABSENT):
            return verdict.because
        deadline = time.monotonic() + min(PATIENCE, self._spec.timeout / 2)
        while old := Terminating.of(ref, await target.cluster.get(subject.path, accept=METADATA)):
            if time.monotonic() > deadline:
                return f"the old one is still being deleted: {await terminating.describe([old], target)}"
            await asyncio.sleep(min(1.0, 0.05 + old.age / 10))
        return ""


async def obstacle(subject: Subject, live: Object, deleter: Deleter, target: Target) -> str:
    """Why the object may not be replaced, if so. What may pass by itself is raised. It changes nothing."""
    assert subject.new
    if because := (await deleter.preview(subject.ref, Occasion.RECREATED)).because:
        return because
    body = _without_own_addresses(target.survey.as_applied(subject.new), live)
    if error := await objections.refusal_of_new(body, subject.path, target):
        because = f"the new one would be refused too: {error}"
        if error.code == 422 and not Refusal(error.code, str(error)).may_pass:
            return because
        raise ProvisionerError(because)
    if keys := owned_data.others_keys(subject, live):
        return f"others have written its keys {some_of(keys)}, so save those and delete it yourself"
    data = await owned_data.find(subject.ref, live, target)
    return f"it owns {data}, whose data would go with it" if data else ""


async def finish_interrupted(release: Release, spec: Spec, target: Target) -> None:
    """A chart may keep a password by looking it up. If it rendered while its Secret was away, it would make another."""
    deployed = await target.deployed_record() if spec.helm.recreate and release.latest.status == "failed" else None
    candidates = [
        ref
        for ref in (deployed.objects if deployed else ())
        if ref.api_version == "v1" and ref.kind in ("Secret", "ConfigMap") and is_allowed(ref, spec)
    ]
    missing = Listing.of((found.ref for found in await target.survey.find_all(candidates) if not found.live), "")
    if not (missing and release.latest.made_by_us and (record := await target.record(release.latest))):
        return
    for found in await comparison.placed_objects(record, target):
        if found.ref in missing and found.path:
            restorer = Restorer(target.cluster, found.path, server_side=record.server_side)
            try:
                await restorer.create(target.survey.as_applied(found))
            except ApiError as error:  # The failed revision's may be invalid, and this action is to mend that.
                if error.transient and not error.refuses_the_apply:
                    raise


def _creation(refused: Request, subject: Subject, body: Object) -> Request:
    if refused.method == "POST" or refused.content_type == APPLY_PATCH:
        return refused
    target = f"{subject.path.rpartition('/')[0]}?{refused.target.partition('?')[2]}"
    return Request("POST", target, {**refused.headers, "Content-Type": JSON}, json.dumps(body).encode())


def _without_own_addresses(body: Object, live: Object) -> Object:
    """A dry run would find a Service's ports and address taken, by the very Service that is to go."""
    if (body["apiVersion"], body["kind"]) != ("v1", "Service") or not isinstance(body.get("spec"), dict):
        return body
    spec, held = copy.deepcopy(body["spec"]), live["spec"]
    ports = {held.get("healthCheckNodePort"), *(port.get("nodePort") for port in held.get("ports") or [])}
    for holder, key in [(spec, "healthCheckNodePort"), *((port, "nodePort") for port in spec.get("ports") or [])]:
        if holder.get(key) in ports:
            holder.pop(key, None)
    if spec.get("clusterIP") == held.get("clusterIP") != "None":
        spec = {key: value for key, value in spec.items() if key not in ("clusterIP", "clusterIPs")}
    return {**body, "spec": spec}
