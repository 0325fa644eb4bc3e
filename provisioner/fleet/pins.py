"""Resolves each bundle's source once for all clusters, and looks for new content."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from provisioner.api import source_passwords
from provisioner.api.names import REFRESH
from provisioner.api.redaction import Redactor
from provisioner.api.resolved_source import revision_of
from provisioner.api.set_spec import BundleSet
from provisioner.api.set_status import Pin, SetStatus
from provisioner.api.spec import Source
from provisioner.api.status import STALLED
from provisioner.cluster.objects import read_data
from provisioner.fleet.rollout.view import Finding, digest_of, tidy
from provisioner.fleet.rollout.wanted import Template
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.follower import Follower
from provisioner.sources.layout import Layout

WHILE_STALLED = 30.0  # A fix is expected then, so the source is looked at this often.
_UNPINNED = ("builtin", "configMaps")  # Each cluster has its own.


@dataclass(frozen=True)
class Resolved:
    pins: tuple[Pin, ...] | None  # None while a source has no content yet.
    finding: Finding | None = None  # For the condition Unpacked.
    again_in: float = math.inf
    is_fresh: bool = True  # No look is awaited.


class Pins:
    def __init__(
        self, fetcher: Fetcher, secret_names: Collection[str], wake: Callable[[], None], patience: float | None = 0
    ) -> None:
        """`secret_names` are those in the hub's system namespace."""
        self._fetcher, self._secret_names, self._wake, self._patience = fetcher, secret_names, wake, patience
        self._followers: dict[str, Follower] = {}
        self._refreshed = ""
        self._hurried = time.monotonic()
        self._failures: dict[str, tuple[object, str]] = {}  # Each bundle's last error, and the words for it.

    def secret_changed(self, name: str) -> None:
        for follower in self._followers.values():
            if follower.reads(("Secret", name)):
                follower.invalidate()
        self._wake()

    async def resolve(self, bundle_set: BundleSet, templates: Sequence[Template], status: SetStatus) -> Resolved:
        """Where a source cannot be had, its stored pin stands."""
        pinnable = [template for template in templates if template.bundle.spec.source.type not in _UNPINNED]
        self._followers = {
            name: self._followers.get(name) or Follower(self._fetcher, self._wake, self._patience)
            for name in (template.bundle.name for template in pinnable)
        }
        refresh, stalled = bundle_set.annotations.get(REFRESH, ""), status.condition(STALLED)
        is_stalled = stalled is not None
        has_failures = stalled is not None and stalled.reason in ("Halted", "ClustersFailed")
        is_asked = refresh not in ("", status.last_refresh)
        is_hurried = is_stalled and time.monotonic() > self._hurried + WHILE_STALLED
        if is_hurried or (is_asked and refresh != self._refreshed):
            self._refreshed, self._hurried = refresh, time.monotonic()
            for follower in self._followers.values():
                follower.refresh()
        stored = {(pin.bundle, pin.source): pin for pin in status.rollout.pins} if status.rollout else {}
        # New values may be meant for content that was pushed with them.
        must_look = is_asked or not status.rollout or status.rollout.generation != bundle_set.generation
        found = [
            await self._resolve(
                template, bundle_set, stored.get((template.bundle.name, _key(template))), must_look, has_failures
            )
            for template in pinnable
        ]
        return _joined(found, WHILE_STALLED if is_stalled else math.inf)

    async def _resolve(
        self, template: Template, bundle_set: BundleSet, old: Pin | None, must_look: bool, has_failures: bool
    ) -> Resolved:
        name, spec = template.bundle.name, template.bundle.spec
        source = spec.source.model_copy(update={"verify": None})  # Each cluster checks that, with its own keys.
        if bundle_set.spec.suspend:
            return Resolved((old,) if old else None)
        if lacking := [secret for _, secret in sorted(source.references) if secret not in self._secret_names]:
            return _by_member(template, old, lacking[0], bundle_set.annotations.get(REFRESH, ""))
        follower = self._followers[name]
        again_in = await follower.poll(source, bundle_set.generation, spec.interval, Layout.of(spec))
        snapshot, error = follower.snapshot, follower.error
        if not follower.settled and (must_look or not (old or error)):
            return Resolved(None, Finding("Unpacking", f"Resolving the source of {name}"), again_in, is_fresh=False)
        if fault := await self._words_for(name, source, error) if error else snapshot and tidy(snapshot.fault):
            return Resolved((old,) if old else None, Finding("UnpackFailed", f"{name}: {fault}"), again_in)
        if snapshot:
            revision = revision_of({"type": source.type, source.type: snapshot.pinned})
            new = Pin(bundle=name, source=_key(template), revision=revision, digest=snapshot.content_digest)
            # A commit that leaves the files alone is nothing new, unless it is what mends a failure or a signature.
            is_same = old and old.digest == new.digest and not (old.by_member or has_failures or spec.source.verify)
            old = old if is_same else new
        assert old
        return Resolved((old,), Finding("UnpackSuccessful", _describe(old)), again_in)

    async def _words_for(self, name: str, source: Source, error: Exception) -> str:
        """The error may quote a server, which may repeat what it was sent."""
        if self._failures.get(name, (None, ""))[0] is not error:
            redactor, context = Redactor(), self._fetcher.context
            redactor.learn(source_passwords.in_source(source))
            for kind, secret in source.references:
                data = await read_data(context.cluster, kind, context.system_namespace, secret)
                redactor.learn(source_passwords.in_auth_secret(data or {}))
            self._failures[name] = error, tidy(redactor(str(error)))
        return self._failures[name][1]


def _key(template: Template) -> str:
    layout = Layout.of(template.bundle.spec)
    return digest_of([template.spec["source"], layout.is_overlay, layout.values_files])


def _by_member(template: Template, old: Pin | None, secret: str, refresh: str) -> Resolved:
    name = template.bundle.name
    if not old or refresh not in ("", old.refresh if old.by_member else refresh):
        old = Pin(bundle=name, source=_key(template), by_member=True, refresh=refresh)
    words = f"{_describe(old)}, and is not followed, because the hub has no Secret {secret}"
    return Resolved((old,), Finding("UnpackSuccessful", words))


def _describe(pin: Pin) -> str:
    if not pin.digest:
        return f"{pin.bundle} is to be pinned by the first cluster that is ready"
    return f"{pin.bundle} is pinned to {pin.revision or pin.digest}"


def _joined(found: Sequence[Resolved], again_in: float) -> Resolved:
    pins = None if any(one.pins is None for one in found) else tuple(pin for one in found for pin in one.pins or ())
    findings = [one.finding for one in found if one.finding]
    # What keeps the rollout from beginning comes first.
    faults = [
        one.finding
        for one in sorted(found, key=lambda one: one.pins is not None)
        if one.finding and one.finding.reason != "UnpackSuccessful"
    ]
    finding = Finding("UnpackSuccessful", "; ".join(one.message for one in findings)) if findings else None
    again_in = min([again_in, *(one.again_in for one in found)])
    return Resolved(pins, faults[0] if faults else finding, again_in, all(one.is_fresh for one in found))
