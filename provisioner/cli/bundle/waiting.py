"""Reads bundles again and again until a wait is over, through outages of the API server."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION, KIND, Object
from provisioner.cli.bundle.session import Session
from provisioner.cli.bundle.verdict import Phase, Verdict
from provisioner.cluster.client import ApiError, garbled_answer
from provisioner.cluster.watch_health import LONGEST_RETRY_AFTER

Seen = TypeVar("Seen")
_REFUSAL_SECONDS = 30.0  # An API server that is starting refuses logins, rights and kinds for a moment.


class Gone(ProvisionerError):
    pass


async def poll(
    session: Session,
    seen: Seen,
    read: Callable[[Seen], Awaitable[Seen]],
    is_over: Callable[[Seen], bool],
    timeout: float,
    *,
    every: float,
) -> tuple[Seen, bool]:
    """Return what was last seen, and whether the time ran out. `read` is given what was seen before."""
    outage: ApiError | None = None
    pause, refused_since = every, None
    try:
        async with asyncio.timeout(timeout or None):
            while not is_over(seen):
                await asyncio.sleep(pause)
                try:
                    seen = await read(seen)
                except ApiError as error:
                    refused_since = None if error.transient else refused_since or time.monotonic()
                    if refused_since and time.monotonic() > refused_since + _REFUSAL_SECONDS:
                        raise
                    pause = max(every, min(error.retry_after, LONGEST_RETRY_AFTER))
                    if outage is None:
                        session.note(f"{error}; trying again.")
                    outage = error
                    continue
                outage, pause, refused_since = None, every, None
    except TimeoutError:
        if outage:
            raise outage from None
        return seen, True
    return seen, False


async def until(
    session: Session, body: Object, is_over: Callable[[Object], bool], timeout: float, *, every: float = 0.1
) -> Object:
    """One bundle as it is when the wait is over, or the time has run out."""
    name = body["metadata"]["name"]
    body, _ = await poll(session, body, lambda _: read_again(session, name), is_over, timeout, every=every)
    return body


async def read_again(session: Session, name: str, kind: str = KIND, collection: str = COLLECTION) -> Object:
    path = f"{collection}/{name}"
    try:
        body = await (await session.cluster()).request("GET", path)
    except ApiError as error:
        if error.code == 404 and f'"{name}" not found' in str(error):  # A proxy's 404 does not name it.
            raise Gone(f"The {kind} {name} was deleted.") from None
        raise
    if body.get("kind") != kind:
        raise garbled_answer(path)
    return body


class Changes:
    """Prints a line whenever a bundle's verdict is another than the last one printed."""

    def __init__(self, session: Session, *, with_names: bool = False) -> None:
        self._session = session
        self._with_names = with_names
        self._shown: dict[str, tuple[Phase, str]] = {}

    def show(self, name: str, verdict: Verdict) -> None:
        if self._shown.get(name) == (verdict.phase, verdict.summary):
            return
        self._shown[name] = verdict.phase, verdict.summary
        clock, word = time.strftime("%H:%M:%S "), f"{verdict.phase.value}: "
        subject = f"{name}: " if self._with_names else ""
        if self._session.as_json:  # Standard output is for the one report.
            self._session.note(clock + subject + word + verdict.summary)
        else:
            self._session.out.prose((clock, "dim"), subject, (word, verdict.phase.style), verdict.summary)

    def end(self) -> None:
        if self._shown and not self._session.as_json:
            self._session.out.line()
