"""Runs the checks that suit one object."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial

from provisioner.api.manifests import Ref
from provisioner.cluster.health import is_custom
from provisioner.cluster.references import (
    complaints,
    containers,
    cron_jobs,
    descendants,
    fields,
    kinds,
    reports,
    restarts,
    selectors,
)
from provisioner.cluster.references.concern import Concern
from provisioner.cluster.references.kinds import Kind
from provisioner.cluster.references.look import Look, Review, Unknown
from provisioner.cluster.references.names import NameCheck
from provisioner.cluster.references.news import News
from provisioner.cluster.references.table import REFERENCES, Names
from provisioner.cluster.references.warning_events import Named

_Check = Callable[[Look], AsyncIterator[Concern]]

# What a row of the table cannot say.
_FURTHER: dict[Kind, _Check] = {
    kinds.SERVICE: reports.load_balancer,
    kinds.AUTOSCALER: reports.autoscaler,
    kinds.CRON_JOB: cron_jobs.last_run,
    Kind(kinds.ADMISSION, "ValidatingAdmissionPolicyBinding"): reports.parameters,
    Kind(kinds.ADMISSION, "MutatingAdmissionPolicyBinding"): reports.parameters,
}
_KEEP_RUNNING = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, Kind("apps", "ReplicaSet"), kinds.POD)


def has_references(ref: Ref) -> bool:
    return Kind.of(ref) in REFERENCES


async def review(look: Look, past: restarts.Past, news: News) -> Review:
    concerns: list[Concern] = []
    for check in () if complaints.is_done(look.ref, look.body) else _checks(look, past, news):
        with suppress(Unknown):
            async for concern in check():
                concerns.append(concern)
    # What has run to its end needs nothing any more, and a claim that is bound needs less.
    if concerns and Kind.of(look.ref) in (kinds.JOB, kinds.POD, kinds.CLAIM):
        look.grounds.on_status = True
    return Review(tuple(concerns), look.grounds)


def _checks(look: Look, past: restarts.Past, news: News) -> Iterator[Callable[[], AsyncIterator[Concern]]]:
    kind, names = Kind.of(look.ref), NameCheck(look)
    for row in REFERENCES.get(kind, ()):
        for field in fields.find(look.body, row.path):
            if isinstance(row, Names):
                yield partial(names.concerns, row, field)
            else:
                yield partial(selectors.concerns, look, row, field)
    if kind in kinds.POD_TEMPLATES:
        yield from (partial(containers.named_ports, look), partial(containers.sub_paths, look))
    if kind in _KEEP_RUNNING:
        yield partial(restarts.stale_pods, look, past)
    if kind in _FURTHER:
        yield partial(_FURTHER[kind], look)
    named = Named.of(look.ref)
    if news.warning_events.subject(named) or complaints.is_shown(look.shown):
        yield partial(complaints.standing, look)
    if is_custom(look.ref):
        yield partial(descendants.concerns, look, news.lineage.accused_below(named))
