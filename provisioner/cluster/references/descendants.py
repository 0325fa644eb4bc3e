"""Warning Events about what a custom resource owns, while that resource itself seems healthy."""

import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from provisioner.api.manifests import Ref
from provisioner.cluster import health
from provisioner.cluster.references import complaints
from provisioner.cluster.references.concern import Concern
from provisioner.cluster.references.kinds import Kind
from provisioner.cluster.references.look import Look, Review
from provisioner.cluster.references.warning_events import Named

MOST_READ, MOST_NAMED = 20, 5
_PREFIX = re.compile(r"its ([A-Z]\w*)(?:\.(\S+))? (?:([^\s/]+)/)?(\S+): ")


async def concerns(look: Look, accused: Sequence[Ref]) -> AsyncIterator[Concern]:
    """Those in the status come first, since their Events may have expired."""
    shown = (match.groups("") for match in map(_PREFIX.match, look.shown) if match)
    owned = [(Kind(group, kind), namespace, name) for kind, group, namespace, name in shown]
    owned += [(Kind.of(ref), ref.namespace, ref.name) for ref in accused if not look.contents.has(ref)]
    found = 0
    for kind, namespace, name in list(dict.fromkeys(owned))[:MOST_READ]:
        if found == MOST_NAMED:
            return
        standing = await _standing(look, kind, Named(kind.name, namespace, name))
        found += bool(standing)
        if standing and not health.judge(look.ref, look.body).state:  # Otherwise the diagnosis quotes them.
            for concern in standing:
                yield concern


async def _standing(look: Look, kind: Kind, named: Named) -> list[Concern]:
    if not (resource := await look.reader.resource(kind)):
        return []
    ref = Ref(resource.api_version, *named)
    body = await look.reader.whole(resource, ref)
    if not body or complaints.is_done(ref, body):
        return []
    prefix = f"its {'.'.join(filter(None, (kind.name, kind.group)))} {'/'.join(filter(None, named[1:]))}: "
    before = [replace(concern, claim=concern.claim.removeprefix(prefix)) for concern in look.before.concerns]
    shown = [line.removeprefix(prefix) for line in look.shown if line.startswith(prefix)]
    below = Look(look.reader, ref, body, Review(tuple(before), look.before.grounds), shown)
    below.grounds = look.grounds
    if standing := await complaints.open_ones(below):
        await look.follow_late(resource, ref.namespace, ref.name)
    return [replace(concern, claim=prefix + concern.claim) for concern in standing]
