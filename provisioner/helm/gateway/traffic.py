"""What we do with the requests of one Helm action.

To make a revision, Helm first stores its record, with the whole manifest. That is our chance to check it: if we refuse
that request, Helm stops with nothing changed. Afterwards each object passes by, and gets our labels.
"""

import asyncio
import contextvars
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace

from provisioner.api import ownership
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import Object, owner_labels
from provisioner.api.redaction import Redactor
from provisioner.cluster.client import APPLY_PATCH, JSON_PATCH
from provisioner.cluster.installed import fingerprint
from provisioner.helm.content import Content
from provisioner.helm.content import read as read_content
from provisioner.helm.gateway import lookups, record_secret
from provisioner.helm.gateway.absences import Absences
from provisioner.helm.gateway.messages import Answer, Forward, Request
from provisioner.helm.gateway.overlay import overlaid
from provisioner.helm.gateway.record_secret import RecordSecret
from provisioner.helm.secret_lessons import teach

Reads = Mapping[str, Object | None]  # By path, what Helm has just read. None stands for "not found".
Additions = Mapping[str, Object]  # By path, fields to add to an object.


@dataclass(frozen=True)
class NewRevision:
    """For an action that makes one."""

    number: int
    admit: Callable[[Content, Reads], Awaitable[Additions]]  # It raises to refuse the revision.
    labels: Mapping[str, str] = field(default_factory=dict)  # For its record.


class Traffic:
    def __init__(
        self, name: str, namespace: str, redactor: Redactor, revision: NewRevision | None, release: str = ""
    ) -> None:
        self.refusal: Exception | None = None
        self.resource_version = ""  # Of the record that `content` gives.
        self.applied: dict[tuple[str, ...], int] = {}  # The fingerprint of each object that Helm has sent whole.
        self._name = name
        self._labels = {"metadata": {"labels": owner_labels(name)}}
        self._secrets = f"/api/v1/namespaces/{namespace}/secrets"
        self._record_name = re.compile(rf"sh\.helm\.release\.v1\.{re.escape(release or name)}\.v(\d+)")
        self._redactor = redactor
        self._revision = revision
        self._context = contextvars.Context()
        self._admission: asyncio.Task[Additions] | None = None
        self._may_write = revision is None
        self._is_stopping = False
        self._additions: Additions = {}
        self._reads: dict[str, Answer] = {}
        self._absences = Absences()
        self._postponed: list[Request] = []
        self._newest, self._packed = 0, b""
        self._content: Content | None = None

    async def content(self) -> Content | None:
        """The newest record that Helm has written in this action."""
        if (packed := self._packed) and not (self._content and self._content.packed == packed):
            self._content = await read_content(packed, self._content)
        return self._content

    def bind_context(self) -> None:
        """Run the admission with the caller's log keys and redactor, and not the server's."""
        self._context = contextvars.copy_context()

    def stop(self) -> list[asyncio.Task[Additions]]:
        """From now on Helm may only record that it has failed. Returns the tasks that the caller must end."""
        self._is_stopping = True
        return [self._admission] if self._admission else []

    async def __call__(self, request: Request, forward: Forward) -> Answer:
        if request.method == "GET":
            return await self._read(request, forward)
        if number := self._record_number(request):
            return await self._write_record(request, number, forward)
        if self._is_stopping or not self._may_write:
            return Answer.failure(403, "The action was stopped" if self._is_stopping else "No revision was admitted")
        if request.method != "DELETE" and request.content_type != JSON_PATCH:  # That one only moves managedFields.
            if lookups.SECRETS.fullmatch(request.path):
                await teach(self._redactor, lookups.secrets_in(json.loads(request.body)))
            request = replace(request, body=self._marked(request))
        answer = await forward(request)
        if answer.status < 300 and (request.method == "POST" or request.content_type == APPLY_PATCH):
            stored = json.loads(answer.body)
            if ownership.is_labelled(stored, self._name):  # Otherwise the guard has passed over it.
                self.applied[Ref.of(stored).identity] = fingerprint(stored["metadata"])
        return answer

    async def _read(self, request: Request, forward: Forward) -> Answer:
        is_rendering = not self._may_write
        answer = await (self._absences.read(request, forward) if is_rendering else forward(request))
        if is_rendering and answer.is_json and answer.status in (200, 404):
            self._reads[request.path] = answer
        # Helm's errors quote live Secrets, and a template may print one that it looked up. Later lists are a waiter's.
        secrets = lookups.SECRETS.fullmatch(request.path)
        if secrets and (secrets["name"] or is_rendering) and answer.is_json and answer.status == 200:
            await teach(self._redactor, lookups.secrets_in(json.loads(answer.body)))
        return answer

    def _record_number(self, request: Request) -> int:
        """Zero if the request is not about one of this release's records."""
        if request.method == "POST" and request.path == self._secrets:
            name = RecordSecret.read(request.body).name
        else:
            name = request.path.removeprefix(f"{self._secrets}/")
        return int(match[1]) if (match := self._record_name.fullmatch(name)) else 0

    async def _write_record(self, request: Request, number: int, forward: Forward) -> Answer:
        if not self._may_write and request.method == "PUT":
            # `install --replace` changes the last record first. A refusal must leave that as it was, too.
            self._postponed.append(request)
            return Answer(200, request.content_type, request.body)
        if not self._may_write and request.method == "POST":
            self._newest, self._packed = number, RecordSecret.read(request.body).packed
            if refusal := await self._admit():
                return refusal
            for postponed in self._postponed:
                await forward(postponed)
        if self._revision and self._revision.labels and number == self._newest and request.method != "DELETE":
            request = replace(request, body=record_secret.labelled(request.body, self._revision.labels))
        answer = await forward(request)
        if request.method != "DELETE" and answer.status < 300 and number >= self._newest:
            stored = RecordSecret.read(answer.body)
            self._newest, self._packed, self.resource_version = number, stored.packed, stored.resource_version
        return answer

    async def _admit(self) -> Answer | None:
        """Return the refusal, if there is one."""
        if not self._is_stopping:
            self._admission = asyncio.create_task(self._inspect(), context=self._context)
            await asyncio.wait([self._admission])
        if self._is_stopping or not self._admission:
            return Answer.failure(403, "The action was stopped")
        try:
            self._additions, self._may_write = self._admission.result(), True
        except Exception as error:
            self.refusal = error
            return Answer.failure(403, str(error) if isinstance(error, ProvisionerError) else "Internal error")
        return None

    async def _inspect(self) -> Additions:
        content, answers, self._reads = await self.content(), self._reads, {}
        assert content and self._revision
        if self._newest != self._revision.number:  # `helm rollback` would not even notice a pending one.
            raise ProvisionerError("Another Helm process has just changed the release")
        await teach(self._redactor, content.secrets)
        reads = {path: json.loads(answer.body) if answer.status == 200 else None for path, answer in answers.items()}
        return await self._revision.admit(content, reads)

    def _marked(self, request: Request) -> bytes:
        """The body is an object or a merge patch. In either, our fields are simply added."""
        text, path = request.body.decode(), request.path
        if self._additions and request.method == "POST":
            path += f"/{json.loads(text)['metadata'].get('name')}"
        if path in self._additions:
            text = overlaid(text, self._additions[path])
        return overlaid(text, self._labels).encode()
