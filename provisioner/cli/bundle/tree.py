"""A release's objects with their health, read with the user's own rights."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from provisioner.api.errors import ProvisionerError
from provisioner.api.failures import Failure
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.release import Record
from provisioner.api.spec import Bundle
from provisioner.api.status import HEALTHY
from provisioner.cli.bundle.verdict import conditions_of
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.diagnosis.examiner import Examiner
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.diagnosis.memory import Memory
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.health import State
from provisioner.helm.records import Records


@dataclass
class Tree:
    revision: int = 0
    findings: list[Finding] = field(default_factory=list)  # Redacted, and the worst first.
    left_out: list[str] = field(default_factory=list)


async def examine(cluster: Cluster, body: Object) -> Tree:
    name, namespace = body["metadata"]["name"], body["spec"]["installNamespace"]
    redactor = Redactor()
    try:
        record = await _record(Records(cluster, namespace, Bundle(body).release_name, name), redactor)
    except ProvisionerError as error:
        return Tree(left_out=[f"the objects, because Helm's record of them cannot be read: {error}"])
    if record is None:
        return Tree()
    failures = map(Failure.model_validate, body.get("status", {}).get("failures", ()))
    examiner = Examiner(cluster, Discovery(cluster), redactor, memory=Memory(failures, record.versions.revision))
    unread: dict[Ref, ApiError] = {}
    found = []
    for ref in record.objects:
        try:
            found.append(await examiner.examine(ref, namespace, deep=True))
        except ApiError as error:
            if error.code == 0:
                raise
            unread[ref] = error
    found = [_as_checked(finding, body) for finding in found]
    findings = sorted((_redacted(finding, redactor) for finding in found), key=lambda finding: -finding.state)
    left_out = [*_left_out(unread), *dict.fromkeys(examiner.refusals)]
    return Tree(record.versions.revision, findings, [redactor(line) for line in left_out])


def fold(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group pods that say the same, apart from their own names. Every other object is a group of one."""
    groups: dict[object, list[Finding]] = {}
    for number, finding in enumerate(findings):
        key = _likeness(finding, finding.ref.name) if finding.ref.kind == "Pod" else number
        groups.setdefault(key, []).append(finding)
    return list(groups.values())


def _likeness(finding: Finding, pod: str) -> object:
    own_name = re.compile(re.escape(pod) + r"(?![-\w])")
    children = tuple(_likeness(child, pod) for child in finding.children)
    return finding.ref.kind, finding.state, own_name.sub("", finding.detail), children


def _as_checked(finding: Finding, body: Object) -> Finding:
    """Where `spec.health.checks` replaces our judgement, the controller's word stands."""
    ref, health = finding.ref, conditions_of(body).get(HEALTHY)
    checks = body["spec"].get("health", {}).get("checks", [])
    if not health or not any(
        (check["apiVersion"].rpartition("/")[0], check["kind"], check.get("name") or ref.name)
        == (ref.group, ref.kind, ref.name)
        for check in checks
    ):
        return finding
    for line in health.message.split("\n"):
        _, is_named, detail = line.partition(f"{ref}: ")
        if is_named and not health.status:
            state = State.PROGRESSING if health.reason == "Progressing" else State.UNHEALTHY
            return replace(finding, state=state, summary=detail, cause=None)
    return Finding(ref, State.HEALTHY)


async def _record(records: Records, redactor: Redactor) -> Record | None:
    """The deployed revision, or else the latest. A failed upgrade's pods may print the secrets of either."""
    release = await records.release()
    if release is None or not release.is_ours:
        return None
    record = None
    for number in dict.fromkeys([release.latest.number, (release.deployed or release.latest).number]):
        if record := await records.read(number):
            redactor.learn(record.secrets)
    return record


def _redacted(finding: Finding, redactor: Redactor) -> Finding:
    children = tuple(_redacted(child, redactor) for child in finding.children)
    cause = finding.cause and replace(finding.cause, text=redactor(finding.cause.text))
    return replace(finding, summary=redactor(finding.summary), cause=cause, children=children)


def _left_out(unread: dict[Ref, ApiError]) -> list[str]:
    by_kind: dict[str, list[Ref]] = {}
    for ref in sorted(unread):
        by_kind.setdefault(ref.kind, []).append(ref)
    return [
        f"{first}{f' and {len(rest)} more of that kind' if rest else ''}: {unread[first]}"
        for first, *rest in by_kind.values()
    ]
