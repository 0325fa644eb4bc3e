"""The bundles that `status` speaks of, its verdict on each, and its requests for a look at their sources."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from provisioner.api.backoff import Backoff
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION, REFRESH, Object
from provisioner.cli.bundle import revision, waiting
from provisioner.cli.bundle.bundle_name import bare
from provisioner.cli.bundle.session import Session
from provisioner.cli.bundle.verdict import Verdict, judge
from provisioner.cli.bundle.writing import annotate, request_stamp
from provisioner.cluster.client import ApiError

Bundles = dict[str, Object]  # By name.


@dataclass
class Selection:
    session: Session
    names: Sequence[str]
    selector: str | None
    wanted: str | None  # The content that --revision names.
    _next_looks: dict[str, tuple[float, Backoff]] = field(default_factory=dict)
    _may_ask: bool = True

    def judge(self, body: Object) -> Verdict:
        return revision.judge_revision(body, self.wanted) if self.wanted else judge(body)

    async def read(self) -> Bundles:
        if self.selector:
            await self.session.require_crd()
            if not (bundles := await self._matching()):
                raise ProvisionerError(
                    f'No BundleDeployment matches "{self.selector}"; `kubectl get bd --show-labels` shows the labels.'
                )
        else:
            bundles = {name: await self.session.bundle(name) for name in dict.fromkeys(map(bare, self.names))}
        for body in bundles.values() if self.wanted else ():
            revision.require_possible(body, self.wanted or "")
        return await self._ask_for_looks(bundles)

    async def read_again(self, before: Bundles) -> Bundles:
        """One that has come to match joins the wait, and one whose labels have changed is still waited for."""
        bundles = await self._matching() if self.selector else {}
        for name in before:
            bundles[name] = bundles.get(name) or await waiting.read_again(self.session, name)
        return await self._ask_for_looks(bundles)

    async def _matching(self) -> Bundles:
        items = await (await self.session.cluster()).items(COLLECTION, labelSelector=self.selector or "")
        return {body["metadata"]["name"]: body for body in items}

    async def _ask_for_looks(self, bundles: Bundles) -> Bundles:
        """So that nobody sits out spec.interval. A push may arrive late, so we ask again, less and less often."""
        return {
            name: await self._ask(name, body) if self._is_due(name, body) else body for name, body in bundles.items()
        }

    def _is_due(self, name: str, body: Object) -> bool:
        if not (self.wanted and self._may_ask and revision.is_movable(body, self.wanted)):
            return False
        if name not in self._next_looks:
            return True
        is_awaited = self.judge(body).reason == revision.AWAITED and not revision.is_looking(body)
        return is_awaited and time.monotonic() >= self._next_looks[name][0]

    async def _ask(self, name: str, body: Object) -> Object:
        now, (_, backoff) = time.monotonic(), self._next_looks.get(name) or (0.0, Backoff(first=2, longest=15))
        self._next_looks[name] = now + backoff.failed(now), backoff
        request = f"{request_stamp()} {revision.digits_of(self.wanted or '')}".strip()
        try:
            return await annotate(self.session, name, REFRESH, request)
        except ApiError as error:
            if not error.transient:
                self._may_ask = False
                self.session.note(f"Cannot ask for a look at the source, so this may take spec.interval: {error}")
            return body
