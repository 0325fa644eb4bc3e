"""CRDs: applying those that must exist before Helm starts, and refusing changes that would strand stored objects."""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from provisioner import threads
from provisioner.api import crd_safety, ownership, yaml_nodes
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.spec import Spec
from provisioner.cluster import health
from provisioner.cluster.client import ApiError
from provisioner.cluster.discovery import Resource
from provisioner.cluster.health import State
from provisioner.formats.bundle import Prepared
from provisioner.reconcile.journal import Announce
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.target import Target

KIND = "CustomResourceDefinition"
_DEFINITIONS = Resource("apiextensions.k8s.io/v1", KIND, "customresourcedefinitions", False, frozenset())
_MOST_NAMED = 8
_LONGEST_WAIT = 60.0  # For a CRD to be served, as in Helm.


@dataclass(frozen=True)
class Updates:
    """What can wait until the chart has rendered and passed every check."""

    bodies: list[Object]
    unmanaged: set[str]  # The names of all the CRDs in crds/.


def named(name: str) -> Ref:
    return Ref(_DEFINITIONS.api_version, KIND, "", name)


def kind_of(definition: Object) -> tuple[str, str]:
    """Its group and kind. They are empty where it has not a CRD's shape."""
    try:
        return str(definition["spec"]["group"]), str(definition["spec"]["names"]["kind"])
    except (KeyError, TypeError):
        return "", ""


class Definitions:
    """For one install or upgrade, which calls `prepare`, `check` and `update` in that order."""

    def __init__(self, spec: Spec, target: Target, announce: Announce) -> None:
        self._is_checked = not spec.preflight.crd_upgrade_safety.disabled
        self._patience = min(spec.timeout, _LONGEST_WAIT)
        self._target = target
        self._announce = announce
        self._updates = Updates([], set())
        self._digests: dict[str, str] = {}  # Of the CRDs in crds/, as we leave them.

    async def prepare(self, chart: Prepared, *, first: bool) -> None:
        """Helm must know every kind when it starts, so new kinds and versions are applied now."""
        target, (wanted, unsafe) = self._target, await self.choose(chart, first=first)
        await self.rehearse([body for body, _ in wanted], unsafe)
        now = [body for body, live in wanted if body["kind"] == KIND and not (live and _served(body) <= _served(live))]
        own = [Ref.of(body) for body in now if target.survey.in_release(body)]
        await target.inventory.add(Listing.of(own, target.namespace))  # Even if the revision is then refused.
        await self._apply_all(now)
        unmanaged = {Ref.of(body).name for body in chart.definitions}
        self._updates = Updates([body for body, _ in wanted if body not in now], unmanaged)

    async def choose(self, chart: Prepared, *, first: bool) -> tuple[list[tuple[Object, Object | None]], list[str]]:
        """Those that we would apply, each with its live form, and what is unsafe about that."""
        target, wanted, unsafe = self._target, [], []
        for body in map(crd_safety.without_placeholder_authority, chart.definitions):
            name = Ref.of(body).name
            live = await self._live(name)
            if live and _is_current(live, body):
                self._digests[name] = crd_safety.digest(live)
            elif live and (losses := self._losses_to_others(live, body, first=first)):
                self._digests[name] = ""
                message = (
                    f"Left the existing CRD as it is, since something else brought it. {losses[0]}. To apply the "
                    "chart's, set spec.preflight.crdUpgradeSafety.disabled"
                )
                await self._announce(Notice("DefinitionKept", message, warning=True))
            else:
                wanted.append((body, live))
                unsafe += self._problems(live, body)
        for body in chart.prerequisites:
            live = await self._live(Ref.of(body).name)
            if live is None or target.survey.in_release(live):
                wanted.append((target.survey.marked(body), live))
                unsafe += self._problems(live, body)
        return wanted, unsafe

    async def rehearse(self, bodies: list[Object], unsafe: list[str]) -> None:
        _refuse(unsafe)
        for body in bodies:
            await self._apply(body, dry_run=True)

    @property
    def unmanaged(self) -> list[str]:
        return sorted(self._updates.unmanaged)

    async def check(self, documents: list[Document]) -> None:
        """The CRDs among the templates, which Helm updates by itself."""
        if not self._is_checked:
            return
        chosen = [document for document in documents if any(ref.kind == KIND for ref in document.refs())]
        weight = sum(yaml_nodes.weight(document.text) for document in chosen)
        parsed = await threads.compute(weight, lambda: [body for document in chosen for body in document.bodies()])
        bodies = {Ref.of(body).name: body for body in parsed if body["kind"] == KIND}
        unsafe = [problem for name, body in bodies.items() for problem in self._problems(await self._live(name), body)]
        _refuse(unsafe)

    async def update(self) -> dict[str, str]:
        """Helm never updates crds/, so we do. Returns what the inventory is to say of them."""
        await self._apply_all(self._updates.bodies)
        for name in self._updates.unmanaged & await self._deployed():  # It left templates/, so Helm would delete it.
            keep = {"metadata": {"annotations": {ownership.POLICY: "keep"}}}
            await self._target.cluster.patch(_DEFINITIONS.path(name=name), keep)
        return {name: digest for name, digest in self._digests.items() if name in self._updates.unmanaged}

    async def _deployed(self) -> set[str]:
        record = await self._target.deployed_record()
        return {ref.name for ref in record.objects if ref.kind == KIND} if record else set()

    async def _live(self, name: str) -> Object | None:
        return await self._target.cluster.get(_DEFINITIONS.path(name=name)) if name else None

    def _losses_to_others(self, live: Object, body: Object, *, first: bool) -> list[str]:
        """Several charts may ship one CRD. A chart may narrow it only if it is as that chart has left it."""
        known = self._target.inventory.current.definitions
        is_ours = not first if known is None else known.get(Ref.of(body).name) == crd_safety.digest(live)
        if is_ours:
            return self._problems(live, body) if first else []
        return self._problems(live, body) + self._problems(live, body, crd_safety.narrowings)

    def _problems(
        self, live: Object | None, body: Object, find: Callable[[Object, Object], Iterator[str]] = crd_safety.problems
    ) -> list[str]:
        if not (self._is_checked and live and body["kind"] == KIND):
            return []
        try:
            return [f"{Ref.of(body).name}: {problem}" for problem in find(live, body)]
        except (AttributeError, TypeError, ValueError):  # It has not even a CRD's shape, as the server will explain.
            return []

    async def _apply_all(self, bodies: list[Object]) -> None:
        for body in bodies:
            await self._apply(body, dry_run=False)
        deadline = time.monotonic() + self._patience
        for ref in (ref for ref in map(Ref.of, bodies) if ref.kind == KIND):
            while waiting_for := await self._why_not_served(ref):
                if time.monotonic() > deadline:
                    raise ProvisionerError(f"{ref} is still not served: {waiting_for}")
                await asyncio.sleep(0.05)

    async def _apply(self, body: Object, *, dry_run: bool) -> None:
        ref, path = await self._target.discovery.locate(Ref.of(body), self._target.namespace)
        if path is None:
            raise ProvisionerError(f"{ref}: the cluster does not serve {ref.api_version} {ref.kind}")
        try:
            applied = await self._target.cluster.apply(path, body, dry_run=dry_run)
        except ApiError as error:
            raise ProvisionerError(f"Cannot apply {ref}: {error}") from error
        if ref.kind == KIND and not dry_run:
            self._digests[ref.name] = crd_safety.digest(applied)

    async def _why_not_served(self, ref: Ref) -> str:
        live = await self._live(ref.name)
        verdict = health.judge(ref, live)
        if live is None or verdict.state is State.UNHEALTHY:
            raise ProvisionerError(f"{ref}: {verdict.detail}")
        if verdict.state:
            established = health.condition(live.get("status") or {}, "Established")
            if established.get("reason") == "InvalidCABundle":  # What will inject the CA may be in this very chart.
                return ""
            return health.words(established) or verdict.detail
        group, kind, discovery = live["spec"]["group"], live["spec"]["names"]["kind"], self._target.discovery
        advertised = await discovery.advertised_versions(group, kind)
        for version in _served(live):
            if not (version in advertised and await discovery.find(f"{group}/{version}", kind, fresh=True)):
                return f"the API server does not list its version {version}"
        return ""


def _served(body: Object) -> set[str]:
    return {version["name"] for version in body["spec"]["versions"] if version.get("served")}


def _is_current(live: Object, body: Object) -> bool:
    """Large CRDs take the API server a second each, so those that have not changed are not sent."""

    def includes(have: object, want: object) -> bool:
        if isinstance(want, dict) and isinstance(have, dict):
            return all(value is None or includes(have.get(key), value) for key, value in want.items())
        return have == want

    wanted = {key: body.get(key) for key in ("metadata", "spec")}
    return includes(live, wanted) and not health.judge(Ref.of(body), live).state


def _refuse(problems: list[str]) -> None:
    if problems:
        more = f"; and {len(problems) - _MOST_NAMED} more" if problems[_MOST_NAMED:] else ""
        raise ProvisionerError(
            f"Refused a CRD change that would strand stored objects: {'; '.join(problems[:_MOST_NAMED])}{more}. "
            "To go ahead, set spec.preflight.crdUpgradeSafety.disabled"
        )
