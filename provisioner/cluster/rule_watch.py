"""Follows the objects that match one of a chart's rules."""

import asyncio
import contextvars
from collections.abc import Callable
from contextlib import aclosing

from provisioner.api.chart_rules import Rule
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.text import keep_head, one_line, printable
from provisioner.cluster import expressions, watch, watch_health
from provisioner.cluster.cel import BadExpression, Cel
from provisioner.cluster.client import JSON, ApiError, Cluster
from provisioner.cluster.discovery import Discovery, Resource
from provisioner.cluster.gates import EVERY_NAMESPACE
from provisioner.cluster.watch_health import WatchHealth

ABSENT_KIND_SECONDS = 30.0


class RuleWatch:
    def __init__(
        self, cluster: Cluster, discovery: Discovery, cel: Cel, rule: Rule, namespace: str, wake: Callable[[], None]
    ) -> None:
        self.matches: dict[Ref, str] = {}  # Each with its message.
        self.problem = ""  # Why the matches are not known.
        self.is_outage = False  # That will pass by itself.
        self.looked: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._cluster, self._discovery, self._cel, self._rule, self._wake = cluster, discovery, cel, rule, wake
        self._namespace = "" if rule.namespace == EVERY_NAMESPACE else rule.namespace or namespace
        self._health = WatchHealth(f"{rule.api_version} {rule.kind}")
        self._task = asyncio.create_task(self._run(), context=contextvars.Context())

    def stop(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        rule = self._rule
        while True:
            try:
                await self._cel.evaluate(rule.expression, None)
                # A cluster upgrade may have taken away the version that the chart was rendered for.
                resource = await self._discovery.in_any_version(Ref(rule.api_version, rule.kind, "", ""), fresh=True)
                if resource:
                    await self._follow(resource)
                    pause = self._health.failed(watch_health.expired())
                else:
                    self._report({})
                    pause = ABSENT_KIND_SECONDS
            except BadExpression as error:
                self._report(self.matches, f"{rule.kind}: {error}")
                return
            except Exception as error:  # Whatever went wrong, a deletion must not take silence for consent.
                self.is_outage = isinstance(error, ApiError) and (error.transient or error.code in (401, 404, 410))
                words = str(error) if isinstance(error, ProvisionerError) else f"Internal error: {error!r}"
                self._report(self.matches, f"{rule.kind}: {words}")
                pause = self._health.failed(error)
            await asyncio.sleep(pause)

    async def _follow(self, resource: Resource) -> None:
        path, query = resource.path(self._namespace), {"labelSelector": self._rule.label_selector}
        listing = await self._cluster.request("GET", path, query=query)
        version = watch.version_of(listing)
        judged = [await self._judge(resource, item) for item in listing.pop("items", None) or []]
        self._report({ref: message for ref, message in judged if message})
        async with aclosing(watch.changes(self._cluster, path, query, version, JSON, self._health)) as changes:
            async for body, gone in changes:
                ref, message = await self._judge(resource, body)
                others = {other: text for other, text in self.matches.items() if other != ref}
                self._report(others | ({ref: message} if message and not gone else {}))

    async def _judge(self, resource: Resource, item: Object) -> tuple[Ref, str]:
        """The message is empty if it does not match. One on which the expression fails does match."""
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **item}
        ref, rule = Ref.of(body), self._rule
        result = await self._cel.evaluate(rule.expression, body)
        may_quote = expressions.may_quote(ref)
        if isinstance(result, str):
            return ref, f"{ref} makes the rule's expression fail" + (f": {result}" if may_quote else "")
        if not result:
            return ref, ""
        message = await self._cel.text(rule.message, body) if rule.message and may_quote else ""
        return ref, keep_head(one_line(printable(message)), 300) or str(ref)

    def _report(self, matches: dict[Ref, str], problem: str = "") -> None:
        has_changed = (matches, problem) != (self.matches, self.problem)
        self.matches, self.problem = matches, problem
        if not self.looked.done():
            self.looked.set_result(None)
        if has_changed:
            self._wake()
