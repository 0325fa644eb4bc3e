"""Warning Events about an object that seems healthy. A complaint stands until something shows that it is over."""

import math
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.text import epoch, keep_head, one_line, timestamp
from provisioner.cluster import health
from provisioner.cluster.diagnosis.evidence import event_time
from provisioner.cluster.references import fields, kinds
from provisioner.cluster.references.concern import MOMENT, Concern
from provisioner.cluster.references.kinds import Kind
from provisioner.cluster.references.look import Look
from provisioner.cluster.verdict import first_true

SAID_ONCE_FOR = 3600.0  # As long as Kubernetes keeps an Event.
_SAME_ATTEMPT = 2.0  # A controller that fails may write the status as well.
_MOST = 3
_LINE = re.compile(r"(\S+) (reported|keeps reporting) (\S+) (?:at|since) (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)(.*)")
# A lost race, which every controller retries at once.
_RACE = re.compile(r"the object has been modified|Operation cannot be fulfilled|is being terminated")
# The same, unless it keeps happening. The API server's allocators say the latter when they overtake a new Service.
_LIKELY_RACE = re.compile(r"already exists|; repairing$")
# These kinds have checks of their own, which know more than the Events do.
_TOLD_BETTER = re.compile(r"FailedGet(Scale|\w*Metric)|FailedComputeMetricsReplicas|NoPods|UnexpectedJob|MissingJob")
_UNDER_WAY = re.compile(r"[A-Z][a-z]+ing|Sync$|Retry")  # Such as EnsuringLoadBalancer, which precedes each failure.
_GOOD = re.compile(r"Ready|Available|Synced|Healthy|Succe|Reconciled|Accepted|Programmed|Established|Complete")


@dataclass(frozen=True)
class _Complaint:
    source: str
    reason: str
    first: float
    last: float
    is_repeated: bool
    detail: str
    version: int = 0  # Of its last Event, if that is still there.
    certain_at: float = 0.0

    @property
    def concern(self) -> Concern:
        verb, since = ("keeps reporting", "since") if self.is_repeated else ("reported", "at")
        return Concern(
            f"{self.source} {verb} {self.reason} {since}",
            f" {timestamp(self.first)}{self.detail}",
            certain_at=self.certain_at,
            lapses_at=math.inf if self.is_repeated else self.last + SAID_ONCE_FOR,
            keeps_wording=True,
            last_heard=self.last,
        )


def is_shown(lines: Sequence[str]) -> bool:
    return any(map(_LINE.fullmatch, lines))


def is_done(ref: Ref, body: Object) -> bool:
    """What has run to its end, or is going, needs nothing any more."""
    kind, status = Kind.of(ref), body.get("status") or {}
    if "deletionTimestamp" in body["metadata"]:
        return True
    if kind == kinds.JOB:
        return bool(first_true(status, "Complete", "Failed"))
    return kind == kinds.POD and status.get("phase") in ("Succeeded", "Failed")


async def standing(look: Look) -> AsyncIterator[Concern]:
    concerns = await open_ones(look)
    if not health.judge(look.ref, look.body).state:  # Otherwise the diagnosis quotes them.
        for concern in concerns:
            yield concern


async def open_ones(look: Look) -> list[Concern]:
    events = await look.events()
    complaints = _remembered(look) | _heard(events, look)
    if found := [complaint for complaint in complaints.values() if not _is_over(complaint, events, look)]:
        look.grounds.on_status = True
        await look.follow_late(await look.served(kinds.EVENT), look.ref.namespace or "default", look.ref.name)
    return [complaint.concern for complaint in sorted(found, key=lambda complaint: complaint.first)[:_MOST]]


def _heard(events: Sequence[Object], look: Look) -> dict[tuple[str, str], _Complaint]:
    found: dict[tuple[str, str], _Complaint] = {}
    for event in events:
        reason, message = one_line(event.get("reason") or "Warning").replace(" ", ""), event.get("message", "")
        has_own_check = Kind.of(look.ref) in (kinds.AUTOSCALER, kinds.CRON_JOB) or look.ref.group == "policy"
        if event.get("type") != "Warning" or (has_own_check and _TOLD_BETTER.fullmatch(reason)):
            continue
        count = max(event.get("count") or 1, fields.first(event, "series.count") or 1)
        if _RACE.search(message) or (_LIKELY_RACE.search(message) and count < 10):
            continue
        key, last = (_source(event), reason), event_time(event)
        first = epoch(event.get("firstTimestamp") or event.get("eventTime") or timestamp(last))
        text = keep_head(one_line(look.reader.redactor(message)).removeprefix("(combined from similar events): "), 350)
        first = min(first, last, found[key].first if key in found else last)
        is_repeated = (count > 1 or key in found) and last - first >= MOMENT
        version = int(event["metadata"]["resourceVersion"])
        found[key] = _Complaint(*key, first, last, is_repeated, f": {text}" if text else "", version, first + MOMENT)
    # The sender's clock may be behind, and a line that seems older than its object would pass for a namesake's.
    created = epoch(look.body["metadata"]["creationTimestamp"])
    return {key: replace(complaint, first=max(complaint.first, created)) for key, complaint in found.items()}


def _remembered(look: Look) -> dict[tuple[str, str], _Complaint]:
    """From the status, since an Event expires, and its sender may have slowed down."""
    found = {}
    for match in filter(None, map(_LINE.fullmatch, look.shown)):
        source, verb, reason, since, detail = match.groups()
        heard = [concern.last_heard for concern in look.before.concerns if match[0].startswith(concern.claim)]
        last = max([epoch(since), *heard])
        found[source, reason] = _Complaint(source, reason, epoch(since), last, verb != "reported", detail)
    return found


def _is_over(complaint: _Complaint, events: Sequence[Object], look: Look) -> bool:
    body, last = look.body, int(complaint.last)
    if look.now >= complaint.concern.lapses_at or (look.forgets and not complaint.version):
        return True
    if epoch(body["metadata"]["creationTimestamp"]) > last + _SAME_ATTEMPT and not complaint.version:
        return True
    if any(_is_good_news(event, complaint) for event in events):
        return True
    for found in health.conditions(body.get("status") or {}):
        if found.get("status") == "True" and _GOOD.search(str(found.get("type"))) and "Not" not in str(found["type"]):
            with suppress(ValueError):
                if epoch(str(found.get("lastTransitionTime"))) >= last:
                    return True
    # A built-in kind writes its status only when it gets somewhere. With others that may be a part of the failure.
    margin = _SAME_ATTEMPT if health.is_custom(look.ref) and complaint.is_repeated else 0
    for entry in body["metadata"].get("managedFields") or ():
        written = epoch(entry["time"]) if "time" in entry else 0
        if entry.get("subresource") == "status":
            if written >= last + margin and _status_vouches(look):
                return True
        elif written > last + _SAME_ATTEMPT and fields.first(entry, "fieldsV1.f:spec|f:data"):
            return True  # If the change has not mended it, the complaint will come again.
    return False


def _status_vouches(look: Look) -> bool:
    if Kind.of(look.ref) == kinds.SERVICE or look.ref.kind == "Ingress":
        return bool(fields.first(look.body, "status.loadBalancer.*"))
    return not health.judge(look.ref, look.body).state


def _is_good_news(event: Object, complaint: _Complaint) -> bool:
    if event.get("type") == "Warning" or _source(event) != complaint.source:
        return False
    is_later = (int(event_time(event)), int(event["metadata"]["resourceVersion"])) > (
        int(complaint.last),
        complaint.version,
    )
    reason = event.get("reason") or ""
    is_attempt = _UNDER_WAY.match(reason) and not re.search("Succe|Complete|Done|Finished", reason)
    return is_later and not is_attempt and "Fail" not in reason


def _source(event: Object) -> str:
    name = event.get("reportingComponent") or fields.first(event, "source.component") or "someone"
    return "-".join(str(name).split())
