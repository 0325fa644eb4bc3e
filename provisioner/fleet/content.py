"""One generation of a set, checked, and what it wants of each cluster."""

from collections.abc import Sequence
from typing import Any

from provisioner.api.set_spec import BundleSet, Stage
from provisioner.api.set_status import Pin
from provisioner.cluster.cel import BadExpression, Cel
from provisioner.fleet.rollout import wanted
from provisioner.fleet.rollout.view import Finding, View, digest_of, tidy
from provisioner.fleet.rollout.wanted import InvalidSpec, Template, Wanted


class Content:
    def __init__(self, bundle_set: BundleSet, templates: Sequence[Template], cel: Cel) -> None:
        self.templates = templates
        self._bundles = digest_of(sorted(bundle_set.body["spec"]["bundles"], key=lambda bundle: bundle["name"]))
        self._cel = cel
        self._too_costly: dict[str, str] = {}  # Such an expression takes a second, and must not for each cluster.

    @classmethod
    async def read(cls, bundle_set: BundleSet, cel: Cel) -> "Content":
        """Raises InvalidSpec."""
        templates = wanted.templates(bundle_set)
        for template in templates:
            for index, entry in enumerate(template.bundle.values_from_cluster):
                try:
                    await cel.value(entry.expression, None)
                except BadExpression as error:
                    raise InvalidSpec(f"{_field(template, index)}: {error}") from None
        return cls(bundle_set, templates, cel)

    def rollout_id(self, pins: Sequence[Pin]) -> str:
        """What a member has resolved is the content that this rollout began with, and no new one."""
        content = [
            (pin.bundle, pin.refresh) if pin.by_member else (pin.bundle, pin.revision, pin.digest) for pin in pins
        ]
        return digest_of([self._bundles, sorted(content)])[:10]

    async def goal(self, view: View, pins: Sequence[Pin]) -> Sequence[Wanted] | Finding:
        by_bundle, goal = {pin.bundle: pin for pin in pins}, []
        for template in self.templates:
            computed = []
            for index, entry in enumerate(template.bundle.values_from_cluster):
                try:
                    computed.append(await self._value(entry.expression, view))
                except ValueError as error:
                    return Finding("ValuesFailed", tidy(f"{_field(template, index)}: {error}"), template.bundle.name)
            goal.append(template.for_cluster(by_bundle.get(template.bundle.name), view.labels, computed))
        return goal

    async def _value(self, expression: str, view: View) -> Any:
        if expression not in self._too_costly:
            try:
                cluster = {"name": view.name, "labels": view.labels, "annotations": view.annotations}
                return await self._cel.value(expression, cluster)
            except BadExpression as error:
                self._too_costly[expression] = str(error)
        raise ValueError(self._too_costly[expression])


def stage_of(bundle_set: BundleSet, view: View) -> Stage | None:
    """None if the set does not want that cluster."""
    spec = bundle_set.spec
    if bundle_set.deleting or not spec.cluster_selector.matches(view.labels):
        return None
    return next(stage for stage in spec.rollout.all_stages if stage.cluster_selector.matches(view.labels))


def _field(template: Template, index: int) -> str:
    return f"{template.field}.valuesFromCluster[{index}].expression"
