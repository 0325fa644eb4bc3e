"""What already exists of the objects that a bundle would install or replace. It changes nothing."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote

from provisioner.api import ownership
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.spec import Replaced
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.discovery import Discovery


@dataclass(frozen=True)
class Found:
    ref: Ref
    path: str | None
    live: Object | None
    document: Document | None = None

    @cached_property
    def wanted(self) -> Object:
        assert self.document
        return self.document.body_of(self.ref)


@dataclass(frozen=True)
class Survey:
    cluster: Cluster
    discovery: Discovery
    name: str
    namespace: str
    known: Mapping[str, Object | None] = field(default_factory=dict)  # By path, what was read a moment ago.
    server_side: bool = True  # How Helm will apply, which decides what the server lets pass.
    unlabelled_hooks: Listing | None = None  # Those of a revision that we did not make, if that is known.
    release: str = ""  # The default is `name`, which is the bundle's.

    def in_release(self, live: Object) -> bool:
        return ownership.in_release(live, self.release or self.name, self.namespace)

    def other_owner(self, live: Object) -> str:
        return ownership.other_owner(live, self.name, self.namespace, self.release)

    def marked(self, body: Object) -> Object:
        return ownership.as_helm_applies(body, self.name, self.namespace, self.release)

    async def placed(self, refs: Iterable[Ref]) -> list[Ref]:
        """The references, each with the namespace that its object really has."""
        return [(await self.discovery.locate(ref, self.namespace))[0] for ref in refs]

    async def find(self, ref: Ref, document: Document | None = None) -> Found:
        ref, path = await self.discovery.locate(ref, self.namespace)
        if path and unquote(path) in self.known:
            return Found(ref, path, self.known[unquote(path)], document)
        return Found(ref, path, await self.cluster.get(path) if path else None, document)

    async def find_all(self, refs: Iterable[Ref]) -> list[Found]:
        return [await self.find(ref) for ref in refs]

    async def rendered(
        self, documents: Iterable[Document], wanted: Callable[[Ref], bool] = lambda _: True
    ) -> list[Found]:
        return await asyncio.gather(
            *(self.find(ref, document) for document in documents for ref in document.refs() if wanted(ref))
        )

    async def replaced(self, entry: Replaced) -> Found:
        return await self.find(entry.ref)

    def is_clash(self, found: Found) -> bool:
        """It exists, and this release did not make it."""
        live = found.live
        if live and found.document and found.document.is_hook:
            return not self._is_own_hook(found.ref, live)
        return bool(live and (ownership.from_rukpak(live) or not self.in_release(live)))

    def obstacle(self, found: Found) -> str:
        """Why not even `adopt` may take it."""
        if found.live and (owner := self.other_owner(found.live)):
            return f"{found.ref} belongs to {owner}"
        if found.document and found.document.is_hook and self.is_clash(found):
            is_hook = found.live and ownership.hook_events(found.live)
            advice = " (it is a hook of another release; if that is gone, delete it)" if is_hook else ""
            return f"{found.ref} has the name of one of the chart's hooks, so Helm would delete it{advice}"
        return ""

    def _is_own_hook(self, ref: Ref, live: Object) -> bool:
        if self.other_owner(live) or ownership.from_rukpak(live):
            return False
        # The chart may have turned one of its objects into a hook.
        is_marked = ownership.is_labelled(live, self.name) or self.in_release(live)
        was_listed = self.unlabelled_hooks is None or ref in self.unlabelled_hooks
        return is_marked or (was_listed and bool(ownership.hook_events(live)))

    def replacement_problem(self, entry: Replaced, old: Found, chart: Sequence[Ref]) -> str:
        if any(ref.identity == old.ref.identity for ref in chart):
            return f"{old.ref} is in the chart, so it is adopted; take it out of spec.adopt.replaces"
        candidates = [ref.name for ref in chart if ref.kind == entry.kind or entry.kind != "DaemonSet"]
        if entry.by and entry.by not in candidates:
            same_kind = ", ".join(ref.name for ref in chart if ref.kind == entry.kind) or "none"
            return f'{old.ref} is to be replaced by "{entry.by}", but of that kind the chart has {same_kind}'
        return self.obstacle(old)

    def as_applied(self, found: Found) -> Object:
        wanted = self.marked(found.wanted)
        if not found.ref.namespace:
            wanted["metadata"].pop("namespace", None)
        return wanted

    async def dry_run(self, found: Found) -> Object | str | None:
        """The object as it would be, or the server's objection, or None if that cannot be known yet."""
        if found.path is None or (found.document and found.document.is_hook):
            return None
        wanted = self.as_applied(found)
        query = {"dryRun": "All", "fieldValidation": "Strict" if self.server_side else "Ignore"}
        try:
            if found.live:
                body = ownership.taken_over(await self.cluster.request("GET", found.path), wanted)
                return await self.cluster.request("PUT", found.path, body, query=query)
            if self.server_side:
                return await self.cluster.apply(found.path, wanted, dry_run=True)
            return await self.cluster.request("POST", found.path.rpartition("/")[0], wanted, query=query)
        except ApiError as error:
            if error.code in (0, 409, 429):
                raise
            needs_another = found.live is None and "not found" in str(error)  # Such as its namespace.
            return None if needs_another else f"{found.ref}: {error}"
