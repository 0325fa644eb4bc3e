"""`status`: waits if asked to, then prints report.py's report."""

import time
from typing import TYPE_CHECKING

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION, KIND, Object
from provisioner.cli.bundle.options import command, name_argument
from provisioner.cli.bundle.verdict import Phase, Verdict, judge

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session

POLL_SECONDS = 0.5  # Unlike a watch, a poll needs only the right to get, and nothing to resume after an outage.
DEFAULT_TIMEOUT = 600.0
REFUSAL_SECONDS = 30.0  # An API server that is starting refuses logins, rights and kinds for a moment.


def duration(text: str) -> float:
    from provisioner.api.spec import parse_duration

    return 0.0 if text == "0" else parse_duration(text)


@command("status")
@name_argument
@click.option("-w", "--watch", is_flag=True, help="Show changes until the bundle is ready or has failed.")
@click.option("--through-failures", is_flag=True, help="Keep waiting after a failure. Implies --watch.")
@click.option(
    "--timeout",
    type=duration,
    metavar="DURATION",
    help="How long to wait: 10m unless set, 0 for ever. Implies --watch.",
)
@click.option("-a", "--all", "in_full", is_flag=True, help="Fold no list, and cut no log and no notes.")
async def status(
    session: "Session", name: str, watch: bool, through_failures: bool, timeout: float | None, in_full: bool = False
) -> int:
    """Show the state, its cause and the next step, the warnings, the objects and the notes.

    Exits with 0 if the current spec is ready, 1 if it has failed, 2 on an error of this command, and 3 if it is
    still in progress or suspended.
    """
    from provisioner.cli.bundle import report, tree

    body = await session.bundle(name)
    if watch or through_failures or timeout is not None:
        ends = {Phase.READY} if through_failures else {Phase.READY, Phase.FAILED}
        body = await _wait(session, body, ends, DEFAULT_TIMEOUT if timeout is None else timeout)
    objects = await tree.examine(await session.cluster(), body)
    if session.as_json:
        session.out.json(report.as_json(body, objects))
    else:
        report.show(session.out, body, objects, in_full=in_full)
    return judge(body).phase.exit_code


async def _wait(session: "Session", body: Object, ends: set[Phase], timeout: float) -> Object:
    import asyncio

    from provisioner.api.spec import format_duration
    from provisioner.cluster.client import ApiError
    from provisioner.cluster.watch_health import LONGEST_RETRY_AFTER

    name = body["metadata"]["name"]
    shown: tuple[Phase, str] | None = None
    outage: ApiError | None = None
    pause, refused_since = POLL_SECONDS, None
    try:
        async with asyncio.timeout(timeout or None):
            while (verdict := judge(body)).phase not in ends:
                if shown != (verdict.phase, verdict.summary):
                    shown = verdict.phase, verdict.summary
                    _show_change(session, verdict)
                await asyncio.sleep(pause)
                try:
                    latest = await _read_again(session, name)
                except ApiError as error:
                    refused_since = None if error.transient else refused_since or time.monotonic()
                    if refused_since and time.monotonic() > refused_since + REFUSAL_SECONDS:
                        raise
                    pause = max(POLL_SECONDS, min(error.retry_after, LONGEST_RETRY_AFTER))
                    if outage is None:
                        session.note(f"{error}; trying again.")
                    outage = error
                    continue
                body, outage, pause, refused_since = latest, None, POLL_SECONDS, None
    except TimeoutError:
        if outage:
            raise outage from None
        session.note(f"{name} is not ready after {format_duration(timeout)} (--timeout).")
    if shown and not session.as_json:
        session.out.line()
    return body


async def _read_again(session: "Session", name: str) -> Object:
    from provisioner.cluster.client import ApiError, garbled_answer

    path = f"{COLLECTION}/{name}"
    try:
        body = await (await session.cluster()).request("GET", path)
    except ApiError as error:
        if error.code == 404 and f'"{name}" not found' in str(error):  # A proxy's 404 does not name it.
            raise ProvisionerError(f"The BundleDeployment {name} was deleted.") from None
        raise
    if body.get("kind") != KIND:
        raise garbled_answer(path)
    return body


def _show_change(session: "Session", verdict: Verdict) -> None:
    clock, word = time.strftime("%H:%M:%S "), f"{verdict.phase.value}: "
    if session.as_json:  # Standard output is for the one report.
        session.note(clock + word + verdict.summary)
    else:
        session.out.prose((clock, "dim"), (word, verdict.phase.style), verdict.summary)
