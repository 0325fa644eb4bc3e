"""Keeps Helm from deleting or overwriting what must stay, without making it fail or wait for what we spare.

A spared object is hidden: Helm is told that it is gone. If Helm then creates it, the object that is there is updated.
"""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from urllib.parse import quote

from yarl import URL

from provisioner.api import ownership
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.cluster.client import JSON, MERGE_PATCH
from provisioner.helm.gateway.messages import Answer, Forward, Request

Delete = Callable[[str, str], Awaitable[bool]]  # From a path and a propagation policy to whether the object is going.

_SUCCESS = Answer(200, JSON, b'{"apiVersion":"v1","kind":"Status","status":"Success"}')


class Guard:
    """For one action."""

    def __init__(self, name: str, namespace: str, delete: Delete, release: str = "") -> None:
        self.refusal: ProvisionerError | None = None  # Helm does not always pass on why a deletion failed.
        self._name, self._namespace, self._release = name, namespace, release or name
        self._delete = delete
        self._record = re.compile(
            rf"/api/v1/namespaces/{namespace}/secrets/sh\.helm\.release\.v1\.{re.escape(self._release)}\.v\d+"
        )
        marks = ((OWNER_NAME, name), (ownership.RELEASE_NAME, self._release), (ownership.RELEASE_NAMESPACE, namespace))
        self._marks = [f'"{key}":"{value}"'.encode() for key, value in marks]
        self._hidden: set[str] = set()
        self._foreign: dict[str, str] = {}  # By path, why Helm must not write there.
        self._passed_over: dict[str, Object] = {}

    def hide(self, paths: Iterable[str]) -> None:
        """A rollback fails on an object that exists although the latest revision does not have it."""
        self._hidden.update(paths)

    def pass_over(self, objects: Mapping[str, Object]) -> None:
        """By path, live objects that Helm is to leave as they are. It is told that its write has succeeded."""
        self._passed_over.update(objects)

    async def __call__(self, request: Request, forward: Forward) -> Answer:
        if self._record.fullmatch(request.path):
            return await forward(request)
        if request.method == "GET":
            return await self._read(request, forward)
        if request.method == "DELETE":
            return await self._judge(request)
        path = request.object_path if self._hidden else request.path
        if path in self._passed_over:
            self._hidden.discard(path)
            return Answer(200, JSON, json.dumps(self._passed_over[path]).encode())
        if path in self._foreign:
            return self._refuse(ProvisionerError(self._foreign[path]))
        answer = await forward(request)
        if request.method == "POST" and answer.status == 409 and path in self._hidden:
            target = URL(request.target, encoded=True)
            patch = f"{target.raw_path}/{quote(path.rpartition('/')[2], safe='')}?{target.raw_query_string}"
            headers = {**request.headers, "Content-Type": MERGE_PATCH}
            answer = await forward(Request("PATCH", patch, headers, request.body))
        if answer.status < 300:
            self._hidden.discard(path)
        return answer

    async def _read(self, request: Request, forward: Forward) -> Answer:
        path = request.path
        if names := [
            name for collection, _, name in (item.rpartition("/") for item in self._hidden) if collection == path
        ]:
            return await forward(_without(request, names))
        answer = await forward(request)
        if answer.status == 200 and answer.is_json and not all(mark in answer.body for mark in self._marks):
            self._note_owner(path, answer.body)
        return Answer.failure(404, "not found") if path in self._hidden and answer.status == 200 else answer

    def _note_owner(self, path: str, body: bytes) -> None:
        """Helm checks the owner only of objects that are new to the release, and reads each before it writes."""
        if OWNER_NAME.encode() not in body and ownership.RELEASE_NAME.encode() not in body:
            return
        live = json.loads(body)
        if "items" not in live and (owner := ownership.other_owner(live, self._name, self._namespace, self._release)):
            advice = "take it out of this chart, or give it back"
            self._foreign[path] = f"{Ref.of(live)} now belongs to {owner}, so it is left alone; {advice}"

    async def _judge(self, request: Request) -> Answer:
        try:
            is_going = await self._delete(request.path, json.loads(request.body).get("propagationPolicy", "Background"))
        except ProvisionerError as error:
            return self._refuse(error)
        if not is_going:
            self._hidden.add(request.path)
        return _SUCCESS

    def _refuse(self, error: ProvisionerError) -> Answer:
        self.refusal = self.refusal or error
        return Answer.failure(403, str(error))


def _without(request: Request, names: list[str]) -> Request:
    """The same list or watch, from which the server leaves out these names."""
    target = URL(request.target, encoded=True)
    terms = [*filter(None, [target.query.get("fieldSelector")]), *(f"metadata.name!={name}" for name in sorted(names))]
    return replace(request, target=target.update_query(fieldSelector=",".join(terms)).raw_path_qs)
