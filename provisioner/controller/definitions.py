"""CRDs: applying those that must exist before Helm starts, and refusing changes that would strand stored objects."""

import asyncio
from dataclasses import dataclass

from provisioner.api import crd_safety, ownership
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.cluster import health
from provisioner.cluster.client import METADATA_LIST, ApiError
from provisioner.cluster.discovery import Resource
from provisioner.cluster.health import State
from provisioner.controller.run import Run
from provisioner.formats.bundle import Prepared

KIND = "CustomResourceDefinition"
_DEFINITIONS = Resource("apiextensions.k8s.io/v1", KIND, "customresourcedefinitions", False, frozenset())
_MOST_NAMED = 8


@dataclass(frozen=True)
class Updates:
    """What can wait until the chart has rendered and passed every check."""

    bodies: list[Object]
    unmanaged: set[str]  # The names of all the CRDs in crds/.


async def prepare(run: Run, chart: Prepared, *, first: bool) -> Updates:
    """Helm never updates crds/, and must know every kind when it starts. So new kinds and versions are applied now."""
    wanted, unsafe = [], []
    for body in chart.definitions:
        live = await _live(run, Ref.of(body).name)
        if live and _is_current(live, body):
            continue
        problems = await _problems(run, body)
        if problems and first:  # Another release may have brought a newer one. Helm would leave it, too.
            await run.announce("DefinitionKept", f"Left the existing CRD as it is. {problems[0]}", warning=True)
        else:
            wanted.append((body, live))
            unsafe += problems
    for body in chart.prerequisites:
        live = await _live(run, Ref.of(body).name)
        if live is None or ownership.in_release(live, run.name, run.spec.install_namespace):
            wanted.append((ownership.as_helm_applies(body, run.name, run.spec.install_namespace), live))
            unsafe += await _problems(run, body)
    _refuse(unsafe)
    for body, _ in wanted:
        await _apply(run, body, dry_run=True)
    now = [body for body, live in wanted if body["kind"] == KIND and not (live and _served(body) <= _served(live))]
    await _apply_all(run, now)
    return Updates([body for body, _ in wanted if body not in now], {Ref.of(each).name for each in chart.definitions})


async def check_rendered(run: Run, documents: list[Document], updates: Updates) -> None:
    """The CRDs among the templates, which Helm updates or deletes by itself."""
    bodies = [body for each in documents if any(ref.kind == KIND for ref in each.refs()) for body in each.bodies()]
    unsafe = [problem for body in bodies for problem in await _problems(run, body)]
    for name in (
        await _deployed(run) - {Ref.of(each).name for each in bodies if each["kind"] == KIND} - updates.unmanaged
    ):
        if not run.spec.preflight.crd_upgrade_safety.disabled and await _would_lose_objects(run, name):
            unsafe.append(f"{name}: the bundle no longer has it, so it would be deleted with all its objects")
    _refuse(unsafe)


async def update(run: Run, updates: Updates) -> None:
    await _apply_all(run, updates.bodies)
    for name in updates.unmanaged & await _deployed(run):  # It has moved from templates/, so Helm would delete it.
        await run.cluster.patch(_DEFINITIONS.path(name=name), {"metadata": {"annotations": {ownership.POLICY: "keep"}}})


async def _apply_all(run: Run, bodies: list[Object]) -> None:
    for body in bodies:
        await _apply(run, body, dry_run=False)
    for body in bodies:
        await _wait_until_served(run, body)


def _served(body: Object) -> set[str]:
    return {each["name"] for each in body["spec"]["versions"] if each.get("served")}


async def _deployed(run: Run) -> set[str]:
    release = await run.release()
    record = await run.record(release.deployed) if release and release.deployed else None
    return {each.name for each in record.objects if each.kind == KIND} if record else set()


async def _would_lose_objects(run: Run, name: str) -> bool:
    live = await _live(run, name)
    if live is None or ownership.is_kept(live):
        return False
    spec = live["spec"]
    paths = [
        f"/apis/{spec['group']}/{each['name']}/{spec['names']['plural']}" for each in spec["versions"] if each["served"]
    ]
    return not paths or bool(await run.cluster.items(paths[0], accept=METADATA_LIST, limit="1"))


async def _live(run: Run, name: str) -> Object | None:
    return await run.cluster.get(_DEFINITIONS.path(name=name)) if name else None


async def _problems(run: Run, body: Object) -> list[str]:
    ref = Ref.of(body)
    if ref.kind != KIND or run.spec.preflight.crd_upgrade_safety.disabled or not (live := await _live(run, ref.name)):
        return []
    try:
        return [f"{ref.name}: {each}" for each in crd_safety.problems(live, body)]
    except (AttributeError, TypeError, ValueError):  # Not even a CRD's shape, which the API server will explain.
        return []


def _is_current(live: Object, body: Object) -> bool:
    """Large CRDs take the API server a second each, so those that have not changed are not sent."""

    def holds(have: object, want: object) -> bool:
        if isinstance(want, dict) and isinstance(have, dict):
            return all(value is None or holds(have.get(key), value) for key, value in want.items())
        return have == want

    return (
        holds(live, {key: body.get(key) for key in ("metadata", "spec")}) and not health.judge(Ref.of(body), live).state
    )


def _refuse(problems: list[str]) -> None:
    if problems:
        more = f"; and {len(problems) - _MOST_NAMED} more" if problems[_MOST_NAMED:] else ""
        raise ProvisionerError(
            f"Refused a CRD change that would strand stored objects: {'; '.join(problems[:_MOST_NAMED])}{more}. "
            "To go ahead, set spec.preflight.crdUpgradeSafety.disabled"
        )


async def _apply(run: Run, body: Object, *, dry_run: bool) -> None:
    ref = Ref.of(body)
    ref, path = await run.tools.discovery.locate(ref, run.spec.install_namespace)
    if path is None:
        raise ProvisionerError(f"{ref}: the cluster does not serve {ref.api_version} {ref.kind}")
    try:
        await run.cluster.apply(path, body, dry_run=dry_run)
    except ApiError as error:
        raise ProvisionerError(f"Cannot apply {ref}: {error}") from error


async def _wait_until_served(run: Run, body: Object) -> None:
    """The action's timeout ends this."""
    ref = Ref.of(body)
    while ref.kind == KIND:
        live = await _live(run, ref.name)
        verdict = health.judge(ref, live)
        if verdict.state is State.UNHEALTHY:
            raise ProvisionerError(f"{ref}: {verdict.detail}")
        if live and not verdict.state:
            spec = live["spec"]
            served = [f"{spec['group']}/{each['name']}" for each in spec["versions"] if each["served"]]
            if all([await run.tools.discovery.find(each, spec["names"]["kind"], fresh=True) for each in served]):
                return
        await asyncio.sleep(0.05)
