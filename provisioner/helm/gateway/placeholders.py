"""Keeps Helm from blanking what was filled into a placeholder.

Helm reads each object just before it writes it, so we know the live values and their managers without asking.
"""

import base64
import json
import re
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

from provisioner import threads
from provisioner.api import drift, fields, ownership, placeholders
from provisioner.api.fields import MISSING, Field, Location, Shape
from provisioner.api.managers import Claims, helms_data_keys
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.cluster.client import APPLY_PATCH, JSON, JSON_PATCH
from provisioner.helm import content
from provisioner.helm.gateway.messages import Answer, Forward, Request
from provisioner.helm.gateway.overlay import edited

_EMPTY_VALUE = re.compile(rb'":\s*(?:""|null|\[\]|\{\}|"Cg==")')
_READS_KEPT = 8  # Helm updates one object at a time.


class Placeholders:
    """An interceptor, for one action."""

    def __init__(self) -> None:
        self._reads: dict[str, bytes] = {}
        self._deployed: list[Document] | None = None

    async def __call__(self, request: Request, forward: Forward) -> Answer:
        read = self._reads.pop(request.path, None)
        if read and request.method == "PATCH" and request.content_type != JSON_PATCH:
            request = await self._sparing(request, read, forward)
        answer = await forward(request)
        # Helm patches managedFields between its read and its apply, when it moves a release to the server's side.
        is_current = (request.method == "GET" and "?" not in request.target) or request.content_type == JSON_PATCH
        if is_current and answer.status == 200 and answer.is_json:
            self._reads[request.path] = answer.body
            if len(self._reads) > _READS_KEPT:
                del self._reads[next(iter(self._reads))]
        return answer

    async def _sparing(self, request: Request, read: bytes, forward: Forward) -> Request:
        if not _EMPTY_VALUE.search(request.body):
            return request
        body, live, filled = await threads.compute(len(read) // 10, partial(_find, request.body, read))
        edits = {} if request.content_type == APPLY_PATCH else _keeping_others_keys(body, live)
        # The chart had a value there, and now takes it away. A patch also says so with a null.
        emptied = _given(await self._deployed_manifest(live, forward), live) if filled else []
        for field in filled:
            if not any(path[: len(field.live_path)] == field.live_path for path in emptied):
                edits |= _edits(field, body, live, is_apply=request.content_type == APPLY_PATCH)
        return replace(request, body=edited(request.body.decode(), edits).encode()) if edits else request

    async def _deployed_manifest(self, live: Object, forward: Forward) -> Object | None:
        annotations = live["metadata"].get("annotations") or {}
        name, namespace = annotations.get(ownership.RELEASE_NAME), annotations.get(ownership.RELEASE_NAMESPACE)
        if not (name and namespace):
            return None
        if self._deployed is None:
            self._deployed = await _deployed_documents(name, namespace, forward)
        ref = Ref.of(live)

        def is_it(listed: Ref) -> bool:
            return replace(listed, namespace=ref.namespace and (listed.namespace or namespace)).identity == ref.identity

        documents = (document for document in self._deployed if any(map(is_it, document.refs())))
        return next((body for document in documents for body in document.bodies() if is_it(Ref.of(body))), None)


def _find(sent: bytes, read: bytes) -> tuple[Object, Object, list[Field]]:
    body, live = json.loads(sent), json.loads(read)
    wanted = {key: value for key, value in body.items() if key != "status"}
    encoded, plain = body.get("data") or {}, body.get("stringData")
    if live.get("kind") == "Secret" and isinstance(encoded, dict) and isinstance(plain, dict):
        wanted["data"] = encoded | plain  # Only which of them are empty matters here.
    compared = fields.compare(wanted, live) if "metadata" in live else []
    return body, live, [part for field in compared for part in placeholders.filled(field, live.get("kind", ""))]


def _keeping_others_keys(patch: Object, live: Object) -> dict[Location, Any]:
    """An empty `data` beside `stringData` would clear the whole Secret, so the patch names only Helm's keys."""
    if not (live.get("kind") == "Secret" and patch.get("stringData") and patch.get("data", {}) is None):
        return {}
    claims = Claims.of(live).field("data")
    helms = [key for key in live.get("data") or {} if claims.field(key).managers <= {ownership.HELM_MANAGER}]
    return {("data",): dict.fromkeys(helms)} if len(helms) < len(live.get("data") or {}) else {}


async def _deployed_documents(name: str, namespace: str, forward: Forward) -> list[Document]:
    """With none to be read, every placeholder keeps its value, which loses nothing."""
    query = urlencode({"labelSelector": f"owner=helm,name={name},status=deployed"})
    answer = await forward(Request("GET", f"/api/v1/namespaces/{namespace}/secrets?{query}", {"Accept": JSON}))
    records = json.loads(answer.body).get("items") if answer.status == 200 else None
    if not records:
        return []
    newest = max(records, key=lambda record: int(record["metadata"]["labels"]["version"]))
    packed = base64.b64decode(newest["data"]["release"])
    return (await content.read(packed)).documents


def _given(manifest: Object | None, live: Object) -> list[Location]:
    """The places in the live object for which the manifest has a value."""
    compared = fields.compare(drift.as_stored(manifest), live) if manifest else []
    return [
        part.live_path
        for field in compared
        for part in field.inner()
        if MISSING not in (part.wanted, part.live) and not placeholders.is_empty(part.path, part.wanted)
    ]


def _edits(field: Field, body: Object, live: Object, *, is_apply: bool) -> dict[Location, Any]:
    """A field that is left out stays with its manager. Where that would remove it, its live value is sent."""
    path = field.path
    if path[0] == "data" and isinstance(body.get("stringData"), dict):
        sections = (section for section in ("data", "stringData") if body.get(section))
        return {(section, *path[1:]): MISSING for section in sections}
    if is_apply:
        would_go = field.shape is Shape.INNER or field.managers == {ownership.HELM_MANAGER}
        would_go |= (live.get("kind"), path[0]) == ("Secret", "data") and path[-1] in helms_data_keys(live)
    else:  # A patch may replace a list as a whole.
        would_go = any(isinstance(step, int) for step in path)
    return {path: field.live if would_go else MISSING}
