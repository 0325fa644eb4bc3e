"""The receivers that a Secret names. It is read and checked once for all its users, and again when it changes."""

import asyncio
import contextvars
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import structlog

from provisioner import tasks
from provisioner.api.errors import ProvisionerError
from provisioner.notify import urls
from provisioner.notify.secret_name import NAME_A_SECRET, is_secret_name
from provisioner.notify.sender import Sender

log = structlog.get_logger()

KEY = "urls"
MOST_URLS = 20

Read = Callable[[str], Awaitable[dict[str, bytes] | None]]


@dataclass(frozen=True)
class Receiver:
    url: str = field(repr=False)
    key: str  # What the status calls it.
    place: str  # What a message calls it.


@dataclass(frozen=True)
class Listing:
    receivers: tuple[Receiver, ...] = ()
    problems: tuple[str, ...] = ()


class Receivers:
    def __init__(self, read: Read, namespace: str, sender: Sender) -> None:
        self._read = read
        self._namespace = namespace
        self._sender = sender
        self._listings: dict[str, asyncio.Task[Listing]] = {}

    async def named_by(self, secret: str) -> Listing:
        task = self._listings.get(secret)
        if task is None or (task.done() and task.exception()):
            task = self._listings[secret] = asyncio.create_task(self._load(secret), context=contextvars.Context())
        return await asyncio.shield(task)

    def forget(self, secret: str) -> None:
        self._listings.pop(secret, None)

    async def close(self) -> None:
        await tasks.end(*self._listings.values())

    async def _load(self, secret: str) -> Listing:
        if is_secret_name(secret):
            try:
                data = await self._read(secret)
            except ProvisionerError as error:
                log.warning("Cannot read whom to notify", error=str(error))
                raise
            listing = await self._listing(f'the Secret "{secret}"', data)
        else:  # It is not quoted, since it may be the URL itself.
            listing = Listing(problems=(f"Cannot notify: a name under spec.notify is not valid; {NAME_A_SECRET}",))
        for problem in listing.problems:
            log.warning(problem)
        return listing

    async def _listing(self, secret: str, data: dict[str, bytes] | None) -> Listing:
        def nobody(cause: str) -> Listing:
            return Listing(problems=(f"Cannot notify: {secret} {cause}",))

        if data is None:
            return nobody(f"does not exist in the namespace {self._namespace}; create it there, with the key {KEY}")
        if KEY not in data:
            instead = f", only {', '.join(sorted(data)[:5])}" if data else ""
            return nobody(f"has no key {KEY}{instead}; put the Apprise URLs under {KEY}, one to a line")
        try:
            found = await asyncio.to_thread(urls.parse, data[KEY])
        except ValueError as error:
            return nobody(f"cannot be read, because {error}; save {KEY} as UTF-8, with one Apprise URL to a line")
        if not found:
            return nobody(f"has no URL under its key {KEY}; add one Apprise URL to a line")
        receivers, problems = [], []
        for line, url in found[:MOST_URLS]:
            place = f"line {line} of {secret}"
            if problem := urls.flaw(url) or await self._sender.check(url):
                problems.append(f"Cannot notify {place}: {problem}")
            else:
                receivers.append(Receiver(url, await asyncio.to_thread(_key, url), place))
        if found[MOST_URLS:]:
            line = found[MOST_URLS][0]
            problems.append(f"Cannot notify from line {line} of {secret} on: it has over {MOST_URLS} URLs; split it")
        return Listing(tuple(receivers), tuple(problems))


def _key(url: str) -> str:
    """It outlasts a reordered, renamed or recreated Secret. It is slow and short, since a URL may hold a password."""
    return hashlib.pbkdf2_hmac("sha256", url.encode(errors="replace"), b"core.rukpak.io/notify", 100_000, 4).hex()
