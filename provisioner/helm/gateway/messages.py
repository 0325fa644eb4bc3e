"""A request from Helm and its answer, both held whole."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from provisioner.cluster.client import JSON

_REASONS = {403: "Forbidden", 404: "NotFound", 503: "ServiceUnavailable"}


@dataclass(frozen=True)
class Request:
    method: str
    target: str  # The path and the query, encoded as Helm sent them.
    headers: Mapping[str, str]
    body: bytes = b""

    @cached_property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @property
    def content_type(self) -> str:
        return self.headers.get("Content-Type", "")

    @cached_property
    def object_path(self) -> str:
        """The path of the object that is written. A creation goes to the collection, and has the name in its body."""
        if self.method == "POST" and self.content_type.startswith(JSON):
            metadata = json.loads(self.body).get("metadata")
            return f"{self.path}/{metadata.get('name') if isinstance(metadata, dict) else ''}"
        return self.path


@dataclass(frozen=True)
class Answer:
    status: int
    content_type: str
    body: bytes
    headers: tuple[tuple[str, str], ...] = ()

    @classmethod
    def failure(cls, status: int, message: str) -> "Answer":
        """In the API server's own form, so that Helm prints the message."""
        fields = {"status": "Failure", "code": status, "reason": _REASONS[status], "message": message}
        return cls(status, JSON, json.dumps({"apiVersion": "v1", "kind": "Status", **fields}).encode())

    @property
    def is_json(self) -> bool:
        return self.content_type.startswith(JSON)


Forward = Callable[[Request], Awaitable[Answer]]
Interceptor = Callable[[Request, Forward], Awaitable[Answer]]
