"""Follows one member cluster in a task of its own, so that a slow or dead one delays no other."""

import asyncio
import contextvars
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION, Object
from provisioner.api.redaction import Redactor
from provisioner.api.set_names import IDENTITY, SET
from provisioner.cluster import watch, watch_health
from provisioner.cluster.client import JSON, METADATA, ApiError, Cluster, garbled_answer, items_of
from provisioner.cluster.request_share import RequestShare
from provisioner.cluster.watch_health import WatchHealth
from provisioner.fleet.inventory.entry import Entry
from provisioner.fleet.inventory.logins import Access, BadEntry
from provisioner.fleet.rollout import view as views
from provisioner.fleet.rollout.view import CONNECTING, Finding, Seen, View, tidy

ANSWER_WITHIN = 10.0
_LONG_OUTAGE = 60.0  # From then on it is tried less often, since a thousand may be away at once.
_OF_SETS = {"labelSelector": SET}
_NO_CRD = "The cluster has no BundleDeployment CRD, and so no controller; install bundle-provisioner there"


class Replaced(ProvisionerError):
    pass


class Member:
    def __init__(
        self,
        entry: Entry,
        known_id: str,
        connect: Callable[[Entry], Awaitable[Access]],
        share: RequestShare,
        changed: Callable[["Member", View], None],
    ) -> None:
        """`known_id` is the cluster that this entry has led to before. `changed` is also given the earlier view."""
        self.entry = entry
        self.view = View(entry.name, known_id, entry.labels, entry.annotations, _connecting())
        self._connect, self._share, self._changed = connect, share, changed
        self._access: Access | None = None
        self._health = WatchHealth(f"the cluster {entry.name}")
        self._news = asyncio.Event()
        self._is_listing = True
        self._last_error = "", ""  # As it was said, and as it may be shown.
        self._task = self._start()

    @property
    def cluster(self) -> Cluster:
        if not self._access:
            raise ApiError(0, "The cluster's entry has changed")
        return self._access.cluster

    async def close(self) -> None:
        self._task.cancel()
        access, self._access = self._access, None
        if access:
            await access.cluster.close()

    def look_again(self) -> None:
        """With a new list, which shows within seconds whether the cluster is still there."""
        if self._access and not self._is_listing:
            self._task.cancel()
            self._is_listing, self._task = True, self._start()

    async def until(self, is_shown: Callable[[View], bool]) -> None:
        """Wait for the watch to show our own write, since the view has no other source."""
        while not (self.view.problem or is_shown(self.view)):
            self._news.clear()
            await self._news.wait()

    async def check_identity(self) -> str:
        """An address may come to lead to another cluster at any time."""
        body = await self.cluster.read_now(IDENTITY, accept=METADATA, timeout=ANSWER_WITHIN)
        if not (found := body.get("metadata", {}).get("uid")):
            raise garbled_answer(IDENTITY)
        if self.view.id not in ("", found):
            raise Replaced(
                f"{self._subject} now leads to another cluster than before, so the hub leaves both alone. "
                "If that is meant, remove the entry and add it again."
            )
        return str(found)

    def words_for(self, error: Exception) -> str:
        said = str(error) if isinstance(error, ProvisionerError) else f"Internal error: {error!r}"
        if said != self._last_error[0]:  # One that is away fails in the same words every few seconds.
            redactor = Redactor()
            redactor.learn(self._access.secrets if self._access else ())
            self._last_error = said, tidy(redactor(said))
        return self._last_error[1]

    @property
    def _subject(self) -> str:
        return f"The {self.entry.kind} {self.entry.object_name}"

    def _start(self) -> asyncio.Task[None]:
        return asyncio.create_task(self._follow(), context=contextvars.Context())

    async def _follow(self) -> None:
        if self.entry.ailment:
            words = f"{self._subject} says that its control plane is not healthy: {self.entry.ailment}"
            self._fail(Finding(views.UNREACHABLE, tidy(words)))
            return
        while True:
            try:
                async with self._share.place():
                    version = await self._list()
                self._is_listing = False
                changes = watch.changes(self.cluster, COLLECTION, _OF_SETS, version, JSON, self._health)
                async with aclosing(changes) as stream:
                    async for body, gone in stream:
                        self._hear(body, gone)
                        del body  # Its Helm log would stay until the next change.
                raise watch_health.expired()
            except BadEntry as error:
                self._fail(Finding(views.INVALID_ENTRY, tidy(str(error))))
                return
            except Exception as error:  # Whatever a member sends, its watch must not end in silence.
                pause = self._note(error)
            await asyncio.sleep(pause)

    def _note(self, error: Exception) -> float:
        """A watch that is cut says little. The list that follows it decides."""
        code, words = error.code if isinstance(error, ApiError) else 0, self.words_for(error)
        if not self._is_listing:
            problem = _connecting()
        elif isinstance(error, Replaced):
            problem = Finding(views.REPLACED, words)
        elif words == _NO_CRD:
            problem = Finding(views.NO_CONTROLLER, words)
        elif code in (401, 403):
            problem = Finding(views.LOGIN_REFUSED, f"The cluster refuses the hub's login: {words}")
        else:
            problem = Finding(views.UNREACHABLE, words)
        self._is_listing = True
        self._fail(problem)
        pause = self._health.failed(ApiError(code, words, getattr(error, "retry_after", 0)))
        assert self.view.problem
        return pause * (3 if time.time() > self.view.problem.since + _LONG_OUTAGE else 1)

    async def _list(self) -> str:
        self._access = self._access or await self._connect(self.entry)
        began = time.time()
        if self.view.address != self._access.host:
            self._show(address=self._access.host)
        if (found := await self.check_identity()) != self.view.id:
            self._show(id=found)
        try:
            listing = await self.cluster.read_now(COLLECTION, _OF_SETS, timeout=ANSWER_WITHIN)
        except ApiError as error:
            raise ApiError(404, _NO_CRD) if error.code == 404 else error from None
        version = watch.version_of(listing)
        if self._health.failure:  # Without this, a login that may list but not watch would seem to come and go.
            query = _OF_SETS | {"watch": "true", "resourceVersion": version, "timeoutSeconds": "1"}
            async with self.cluster.open("GET", COLLECTION, query, {"Accept": JSON}, timeout=ANSWER_WITHIN):
                pass
        bundles = {seen.name: seen for seen in map(self._read, items_of(listing, COLLECTION))}
        self._show(problem=None, bundles=bundles, heard=began)
        return version

    def _read(self, body: Object) -> Seen:
        seen = Seen.of(body, time.time())
        before = self.view.bundles.get(seen.name)
        is_same = before and (before.uid, before.generation) == (seen.uid, seen.generation)
        return replace(seen, noticed=before.noticed) if before and is_same else seen

    def _hear(self, body: Object, gone: bool) -> None:
        bundles = dict(self.view.bundles)
        if gone:
            bundles.pop(body["metadata"]["name"], None)
        else:
            bundles[body["metadata"]["name"]] = self._read(body)
        if bundles != self.view.bundles:
            self._show(bundles=bundles)

    def _fail(self, problem: Finding) -> None:
        before = self.view.problem
        if problem != before:
            self._show(problem=replace(problem, since=before.since if before else time.time()))

    def _show(self, **changes: object) -> None:
        before, self.view = self.view, replace(self.view, **changes)  # type: ignore[arg-type]
        self._news.set()
        self._changed(self, before)


def _connecting() -> Finding:
    return Finding(CONNECTING, "The hub is connecting to it", since=time.time())
