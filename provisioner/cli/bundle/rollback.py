"""`rollback`: asks the controller to go back to an earlier revision and hold there, and waits for the result."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import CLASSES, COLLECTION, ROLLBACK, Object
from provisioner.api.status import HEALTHY, HELM_LOG, IN_PROGRESS, INSTALLED, ROLLED_BACK
from provisioner.cli.bundle.options import command, name_argument
from provisioner.cli.bundle.status import DEFAULT_TIMEOUT, POLL_SECONDS, duration
from provisioner.cli.bundle.verdict import Phase, Verdict, conditions_of, judge
from provisioner.cli.bundle.writing import annotate, request_stamp

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session

_PATIENCE = 30.0
_REPLACED = "A newer spec or another request has taken the place of this rollback"


@command("rollback")
@name_argument
@click.argument("revision", required=False, type=click.IntRange(min=1))
@click.option("--timeout", type=duration, metavar="DURATION", help="How long to wait: 10m unless set, 0 for ever.")
async def rollback(session: "Session", name: str, revision: int | None, timeout: float | None) -> int:
    """Go back to the last good revision, or to REVISION, and hold there until the spec changes or you resume.

    Exits with 0 once that revision runs and is healthy, 1 if it has failed, 2 if nothing was done, and 3 if the
    rollback is still in progress at the timeout.
    """
    from provisioner.api.spec import format_duration
    from provisioner.cli.bundle import report, tree

    body, timeout = await session.bundle(name), DEFAULT_TIMEOUT if timeout is None else timeout
    name, began = body["metadata"]["name"], time.monotonic()
    if "deletionTimestamp" in body["metadata"]:
        raise ProvisionerError(f"{name} is being deleted, so it cannot be rolled back.")
    if (its_class := body["spec"]["provisionerClassName"]) not in CLASSES:
        raise ProvisionerError(f"{name} has the provisioner class {its_class}, which this controller does not serve.")
    body = await _ask(session, body, revision or 0, timeout)
    hold = body["status"]["hold"]
    body = await _outcome(session, body, timeout and max(timeout - (time.monotonic() - began), POLL_SECONDS))
    verdict = _judge(body)
    code = 0 if verdict.phase is Phase.HELD else verdict.phase.exit_code
    if code == Phase.PROGRESSING.exit_code:
        session.note(f"The rollback of {name} is not done after {format_duration(timeout)} (--timeout), and goes on.")
    if session.as_json:
        objects = await tree.examine(await session.cluster(), body)
        session.out.json({**report.as_json(body, objects, verdict), "toRevision": hold["toRevision"]})
    elif code:
        report.show(session.out, body, await tree.examine(await session.cluster(), body), verdict=verdict)
    else:
        session.out.prose("", f"{name}: {verdict.summary}.")
        if hold["toRevision"] == hold["fromRevision"] and not revision:
            session.note("That revision still ran after the failed upgrade. A second rollback goes further back.")
    return code


async def _ask(session: "Session", body: Object, revision: int, timeout: float) -> Object:
    """Return the bundle once the controller has granted the request."""
    import asyncio

    from provisioner.api.hold import Request
    from provisioner.cli.bundle import waiting

    name = body["metadata"]["name"]
    request = Request(request_stamp(), body["metadata"]["generation"], revision).as_text()
    changes, last_sign = waiting.Changes(session), time.monotonic()

    def is_over(body: Object) -> bool:
        nonlocal last_sign
        if _answer(body, request) is not None or body["metadata"].get("annotations", {}).get(ROLLBACK) != request:
            return True
        if action := _running_action(body):
            last_sign = time.monotonic()
            message = f"The rollback waits for Helm's {action} to end"
            changes.show(name, Verdict(Phase.PROGRESSING, "Progressing", message))
        return time.monotonic() > last_sign + _PATIENCE

    try:
        body = await annotate(session, name, ROLLBACK, request)
        body = await waiting.until(session, body, is_over, timeout, every=0.1)
    except (ProvisionerError, asyncio.CancelledError):  # Nobody would expect a rollback at some later time.
        await _withdraw(session, name, request)
        raise
    if _answer(body, request) is None:
        was_waiting = await _withdraw(session, name, request)
        if _answer(body := await session.bundle(name), request) is None:
            silence = "An earlier Helm action has not ended" if _running_action(body) else "No controller has answered"
            cause = f"{silence}, so the request is withdrawn" if was_waiting else _REPLACED
            raise ProvisionerError(f"{cause}; see `kubectl bundle status {name}`.")
    if refusal := _answer(body, request):
        raise ProvisionerError(f"{name}: {refusal}")
    if "hold" not in body["status"]:
        raise ProvisionerError(f"{_REPLACED}; see `kubectl bundle status {name}`.")
    return body


def _running_action(body: Object) -> str:
    log = conditions_of(body).get(HELM_LOG)
    return log.reason.lower() if log and log.status is None else ""


def _answer(body: Object, request: str) -> str | None:
    """The refusal, which is empty if the request was granted."""
    answer = body.get("status", {}).get("lastRollback", {})
    return str(answer.get("refusal", "")) if answer.get("request") == request else None


async def _withdraw(session: "Session", name: str, request: str) -> bool:
    """Return whether it was still there. Another person's later request stays."""
    from provisioner.cluster.client import JSON_PATCH, ApiError

    path = f"/metadata/annotations/{ROLLBACK.replace('/', '~1')}"
    patch = [{"op": "test", "path": path, "value": request}, {"op": "remove", "path": path}]
    with suppress(ApiError):
        await (await session.cluster()).request("PATCH", f"{COLLECTION}/{name}", patch, content_type=JSON_PATCH)
        return True
    return False


async def _outcome(session: "Session", body: Object, timeout: float) -> Object:
    from provisioner.cli.bundle import waiting

    name, hold, changes = body["metadata"]["name"], body["status"]["hold"], waiting.Changes(session)

    def is_over(body: Object) -> bool:
        if body.get("status", {}).get("hold") != hold:
            raise ProvisionerError(f"{_REPLACED}; see `kubectl bundle status {name}`.")
        if (verdict := _judge(body)).phase in (Phase.HELD, Phase.FAILED):
            return True
        changes.show(name, verdict)
        return False

    body = await waiting.until(session, body, is_over, timeout, every=POLL_SECONDS)
    changes.end()
    return body


def _judge(body: Object) -> Verdict:
    """The `Ready` of a suspended bundle says only that."""
    verdict, conditions = judge(body), conditions_of(body)
    if verdict.phase is not Phase.SUSPENDED or not (installed := conditions.get(INSTALLED)):
        return verdict
    health = conditions.get(HEALTHY)
    cause = health if installed.reason == ROLLED_BACK and health and not health.status else installed
    phase = Phase.HELD if cause.reason == ROLLED_BACK else Phase.PROGRESSING if cause.reason in IN_PROGRESS else None
    return Verdict(phase or Phase.FAILED, cause.reason, cause.message)
