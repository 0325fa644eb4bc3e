"""Sends the server the write that Helm would send for one object, as a dry run."""

import json
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlencode

from provisioner.api import ownership, three_way
from provisioner.api.names import Object
from provisioner.api.refusal import Refusal
from provisioner.cluster.client import APPLY_PATCH, JSON, ApiError
from provisioner.cluster.health import is_custom
from provisioner.helm.gateway.messages import Answer, Request
from provisioner.helm.gateway.placeholders import Placeholders
from provisioner.helm.gateway.server import forward
from provisioner.reconcile.release.comparison import Subject
from provisioner.reconcile.target import Target

_MOST_TRIES = 5
_STAND_IN = "default"  # The one namespace that always exists.


@dataclass(frozen=True)
class Rehearsed:
    live: Object | None
    result: Object | None = None  # As it would be stored.
    refusal: Refusal | None = None


@dataclass(frozen=True)
class Rehearsal:
    target: Target
    server_side: bool
    was_server_side: bool  # Of the deployed revision, if there is one.
    _placeholders: Placeholders = field(default_factory=Placeholders)

    async def write(self, subject: Subject) -> Rehearsed:
        """Raises ApiError if the object cannot be read, or the server is not answering."""
        assert subject.new
        wanted = self.target.survey.as_applied(subject.new)
        for _ in range(_MOST_TRIES):
            read = await self._send(Request("GET", subject.path, {"Accept": JSON}))
            if read.status not in (200, 404):
                raise ApiError(read.status, Refusal.read(read.status, read.body).message)
            live = json.loads(read.body) if read.status == 200 else None
            answer = await self._send(self._update(subject, wanted, live) if live else self._creation(subject, wanted))
            if answer.status != 409:  # Its controller has just written its status.
                break
        if answer.status < 300:
            return Rehearsed(live, json.loads(answer.body))
        refusal = Refusal.read(answer.status, answer.body)
        if answer.status in (409, 429, 502, 503, 504):
            raise ApiError(answer.status, refusal.message)
        return Rehearsed(live, refusal=refusal)

    async def elsewhere(self, subject: Subject) -> Refusal | None:
        """For an object whose namespace is still to be made. A name that is taken there is no fault."""
        assert subject.new
        wanted = self.target.survey.as_applied(subject.new)
        wanted["metadata"]["namespace"] = _STAND_IN
        path = subject.path.replace(f"/namespaces/{subject.ref.namespace}/", f"/namespaces/{_STAND_IN}/", 1)
        answer = await self._send(self._whole("POST", path.rpartition("/")[0], wanted))
        return None if answer.status < 300 or answer.status == 409 else Refusal.read(answer.status, answer.body)

    async def deletion(self, path: str) -> Refusal | None:
        try:  # The server reads the options of a deletion from its body.
            await self.target.cluster.request("DELETE", path, {"dryRun": ["All"]}, query={"dryRun": "All"})
        except ApiError as error:
            if error.code in (0, 429, 502, 503, 504):
                raise
            return None if error.code in (404, 409) else Refusal(error.code, str(error))
        return None

    def _creation(self, subject: Subject, wanted: Object) -> Request:
        if self.server_side and not subject.is_hook:
            return self._apply(subject.path, wanted)
        return self._whole("POST", subject.path.rpartition("/")[0], wanted)

    def _update(self, subject: Subject, wanted: Object, live: Object) -> Request:
        old, survey = subject.deployed_body, self.target.survey
        if old and not self.server_side:
            body = three_way.patched(old, wanted, live, is_custom=is_custom(subject.ref))
        elif self.server_side and self.was_server_side and survey.in_release(live) and not ownership.from_flux(live):
            return self._apply(subject.path, wanted)
        else:  # Its fields are handed to Helm first, which no dry run can show.
            body = ownership.taken_over(live, three_way.without_blanks(wanted))
        return self._whole("PUT", subject.path, body)

    def _apply(self, path: str, body: Object) -> Request:
        query = urlencode({"dryRun": "All", "fieldManager": ownership.HELM_MANAGER, "force": "true"})
        text = json.dumps(body, ensure_ascii=False)
        return Request("PATCH", f"{path}?{query}", {"Content-Type": APPLY_PATCH, "Accept": JSON}, text.encode())

    def _whole(self, method: str, path: str, body: Object) -> Request:
        validation = "Strict" if self.server_side else "Ignore"
        query = urlencode({"dryRun": "All", "fieldManager": ownership.HELM_MANAGER, "fieldValidation": validation})
        return Request(method, f"{path}?{query}", {"Content-Type": JSON, "Accept": JSON}, json.dumps(body).encode())

    async def _send(self, request: Request) -> Answer:
        return await self._placeholders(request, partial(forward, self.target.cluster))
