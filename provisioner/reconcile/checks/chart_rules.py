"""What the deployed chart's own rules say: its warnings, and whether something still needs it."""

import asyncio
from collections.abc import Callable
from functools import partial

from provisioner import threads
from provisioner.api import chart_rules
from provisioner.api.chart_rules import NEEDED_WHILE, WARN_WHILE, Declared
from provisioner.api.names import REMOVE_IN_USE
from provisioner.api.spec import Bundle
from provisioner.api.status import STILL_IN_USE
from provisioner.api.text import some_of
from provisioner.api.warnings import PREFIXES
from provisioner.cluster.cel import Cel
from provisioner.cluster.rule_watch import RuleWatch
from provisioner.reconcile.results import Held, Result, Warned
from provisioner.reconcile.target import Target

FIRST_LOOK = 5.0
_MOST_NAMED = 8


class RuleState:
    def __init__(self, cel: Cel, wake: Callable[[], None]) -> None:
        self._cel = cel
        self._wake = wake
        self._read_from = ""  # The UID of the record.
        self._declared: dict[str, Declared] = {}
        self._watches: list[RuleWatch] = []
        self._watching: object = None

    def stop(self) -> None:
        for watch in self._watches:
            watch.stop()
        self._watches, self._watching = [], None

    async def warn(self, bundle: Bundle, target: Target) -> Result:
        if bundle.spec.health.warnings == "Ignore":
            self.stop()
            return Result()
        watches = await self._follow(WARN_WHILE, bundle, target)
        if any(not watch.looked.done() or (watch.problem and watch.is_outage) for watch in watches):
            return Result()  # What was said stands.
        lines = [mistake for declared in self._declared.values() for mistake in declared.mistakes]
        lines += [f"{WARN_WHILE} cannot be checked for {watch.problem}" for watch in watches if watch.problem]
        lines += sorted(message for watch in watches for message in watch.matches.values())
        return Warned("chart", tuple(f"{PREFIXES['chart']}: {line}" for line in lines))

    async def remaining_users(self, bundle: Bundle, target: Target) -> Held | None:
        """For a deleted bundle. Once Helm has begun to uninstall, there is no deployed revision to ask."""
        if bundle.spec.deletion_policy == "Orphan" or bundle.annotations.get(REMOVE_IN_USE) == "true":
            self.stop()
            return None
        watches = await self._follow(NEEDED_WHILE, bundle, target)
        way_out = f"to remove it anyway, annotate it with {REMOVE_IN_USE}=true"
        if users := sorted({message for watch in watches for message in watch.matches.values()}):
            return Held(STILL_IN_USE, f"Stays installed while it is in use ({way_out}): {some_of(users, _MOST_NAMED)}")
        if problem := next((watch.problem for watch in watches if watch.problem), ""):
            return Held("UninstallFailed", f"Cannot tell whether it is still in use ({way_out}): {problem}")
        if not all(watch.looked.done() for watch in watches):
            return Held(STILL_IN_USE, "Looking whether it is still in use", again_in=1.0)
        self.stop()
        return None

    async def _follow(self, annotation: str, bundle: Bundle, target: Target) -> list[RuleWatch]:
        await self._read(target)
        rules = self._declared.get(annotation, Declared()).rules
        if self._watching != (wanted := (annotation, rules, bundle.user)):
            self.stop()
            self._watching = wanted
            self._watches = [
                RuleWatch(target.cluster, target.discovery, self._cel, rule, target.namespace, self._wake)
                for rule in rules
            ]
            if self._watches:
                await asyncio.wait([watch.looked for watch in self._watches], timeout=FIRST_LOOK)
        return self._watches

    async def _read(self, target: Target) -> None:
        release = await target.release()
        deployed = release.deployed if release and release.is_ours else None
        if (uid := deployed.uid if deployed else "") == self._read_from:
            return
        record = deployed and await target.record_with_own_rights(deployed)
        manifest, declared = record.manifest if record else "", {}
        for annotation in (name for name in (NEEDED_WHILE, WARN_WHILE) if name in manifest):
            declared[annotation] = await threads.run(partial(chart_rules.read, manifest, annotation))
        self._declared, self._read_from = declared, uid
