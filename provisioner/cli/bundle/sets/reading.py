"""Reads a BundleSet, waits for it, and puts requests to its hub."""

import difflib
import re
from collections.abc import Callable

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import API_VERSION, REFRESH, Object
from provisioner.api.set_names import SET_KIND, SETS
from provisioner.api.spec import format_duration
from provisioner.api.status import READY, STALLED
from provisioner.cli.bundle import waiting
from provisioner.cli.bundle.session import Session
from provisioner.cli.bundle.status import POLL_SECONDS
from provisioner.cli.bundle.verdict import Phase, Verdict, conditions_of
from provisioner.cluster.client import MERGE_PATCH
from provisioner.cluster.discovery import Discovery

ANSWER_WITHIN = 30.0
NO_HUB = "check that a controller runs with --fleet"
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")
_KIND = re.compile(r"(?i)^(bsets?|bundlesets?)(\.[\w.]+)?/")  # As `kubectl get -o name` prints it.


def judge(body: Object) -> Verdict:
    """Only conditions of the current generation count."""
    metadata = body["metadata"]
    current = {kind: found for kind, found in conditions_of(body).items() if found.generation == metadata["generation"]}
    if not (ready := current.get(READY)):
        return Verdict(Phase.PROGRESSING, "Pending", f"No hub has reported on generation {metadata['generation']} yet")
    is_deleting, refresh = "deletionTimestamp" in metadata, metadata.get("annotations", {}).get(REFRESH, "")
    may_look = not is_deleting and ready.reason not in ("Suspended", "InvalidSpec")
    if may_look and refresh[:256] not in ("", body["status"].get("lastRefresh")):
        return Verdict(Phase.PROGRESSING, "Pending", "The hub has not finished looking at the sources")
    if STALLED in current:
        phase = Phase.FAILED
    elif is_deleting:
        phase = Phase.DELETING
    else:
        phase = Phase.READY if ready.status else Phase.SUSPENDED if "Suspended" in ready.reason else Phase.PROGRESSING
    return Verdict(phase, ready.reason, ready.message)


async def require_crd(session: Session) -> None:
    cluster = await session.cluster()
    if not await Discovery(cluster).find(API_VERSION, SET_KIND):
        raise ProvisionerError(
            f"The cluster at {cluster.configuration.host} has no BundleSet CRD; check that --context names the hub, "
            "or run `provisioner manifests --crds-only | kubectl apply -f -`."
        )


async def find(session: Session, name: str) -> Object | None:
    return await (await session.cluster()).get(f"{SETS}/{name}") if _NAME.fullmatch(name) else None


async def read(session: Session, name: str) -> Object:
    """The set, or an error with the names that may have been meant."""
    name = _KIND.sub("", name.strip())
    if body := await find(session, name):
        return body
    await require_crd(session)
    names = [other["metadata"]["name"] for other in await (await session.cluster()).items(SETS)]
    near = difflib.get_close_matches(name.lower(), names)
    hint = f"did you mean {' or '.join(near)}?" if near else "`kubectl get bset` shows the names."
    raise ProvisionerError(f'There is no BundleSet "{name}"; {hint}')


async def watch(session: Session, body: Object, through_failures: bool, timeout: float) -> Object:
    name, changes = body["metadata"]["name"], waiting.Changes(session)

    def is_over(now: Object) -> bool:
        verdict = judge(now)
        if verdict.phase is Phase.READY or (verdict.phase is Phase.FAILED and not through_failures):
            return True
        changes.show(name, verdict)
        return False

    body, is_late = await _until(session, body, is_over, timeout, POLL_SECONDS)
    if is_late:
        session.note(f"{name} is not ready after {format_duration(timeout)} (--timeout).")
    changes.end()
    return body


async def answered(session: Session, body: Object) -> Object:
    """Straight after `kubectl apply`, the status still speaks of the earlier rollout."""
    body, is_late = await _until(session, body, lambda now: judge(now).reason not in ("Pending", "Unpacking"))
    if is_late:
        raise ProvisionerError(f"{judge(body).summary}; if this lasts, {NO_HUB}.")
    return body


async def annotate(session: Session, body: Object, key: str, value: str) -> Object:
    patch = {"metadata": {"uid": body["metadata"]["uid"], "annotations": {key: value}}}
    path, query = f"{SETS}/{body['metadata']['name']}", {"fieldManager": "kubectl-bundle"}
    return await (await session.cluster()).request("PATCH", path, patch, query=query, content_type=MERGE_PATCH)


async def ask(session: Session, body: Object, key: str, value: str) -> None:
    """Return when the hub has granted it. An earlier request is not overwritten before it has had its answer."""

    def is_answered(now: Object) -> bool:
        return key not in now["metadata"].get("annotations", {})

    body, is_late = await _until(session, body, is_answered)
    if is_late:
        raise ProvisionerError(f"An earlier request, in the annotation {key}, still has no answer; {NO_HUB}.")
    try:
        body, is_late = await _until(session, await annotate(session, body, key, value), is_answered)
    except waiting.Gone:
        if "deletionTimestamp" not in body["metadata"]:
            raise
        return  # That was all that its deletion waited for.
    if is_late:
        raise ProvisionerError(f"No hub has answered within {ANSWER_WITHIN:g} s; {NO_HUB}. The request stays.")
    if refusals := [given["refusal"] for given in body["status"].get("answers", []) if given.get("refusal")]:
        raise ProvisionerError(". ".join(refusals) + ".")


async def _until(
    session: Session,
    body: Object,
    is_over: Callable[[Object], bool],
    timeout: float = ANSWER_WITHIN,
    every: float = 0.1,
) -> tuple[Object, bool]:
    name = body["metadata"]["name"]
    return await waiting.poll(
        session, body, lambda _: waiting.read_again(session, name, SET_KIND, SETS), is_over, timeout, every=every
    )
