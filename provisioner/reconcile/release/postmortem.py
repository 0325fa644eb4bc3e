"""After a failed action: what the server refused, and what has become of each object."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from provisioner import threads
from provisioner.api import setback, yaml_nodes
from provisioner.api.adoption import Progress
from provisioner.api.deletion import Decision, Verdict
from provisioner.api.manifests import Ref
from provisioner.api.setback import CHANGED, CREATED, DELETED, NOT_CHANGED, REFUSED, Setback
from provisioner.api.text import first_line
from provisioner.cluster.client import ApiError
from provisioner.helm.content import Content
from provisioner.helm.gateway.ledger import Ledger
from provisioner.helm.gateway.traffic import Reads
from provisioner.reconcile.release import comparison, objections
from provisioner.reconcile.release.comparison import Subject
from provisioner.reconcile.release.objections import Objection
from provisioner.reconcile.target import Target

MOST_LOOKUPS = 20
_OBJECT_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<plural>[^/]+)/(?P<name>[^/]+)"
)
_TELLING = 60  # As many characters of a refusal are enough to know it in Helm's error.


@dataclass(frozen=True)
class Evidence:
    content: Content
    ledger: Ledger
    deletions: Mapping[Ref, Verdict]
    reads: Reads  # From before the revision was admitted, so they include what the templates looked up.
    final_words: Mapping[str, Objection] = field(default_factory=dict)  # By path, of what could not be recreated.


@dataclass(frozen=True)
class Postmortem:
    target: Target
    adoption: Progress | None
    earlier: Mapping[str, str]  # What the failed attempts before this one had done.

    async def examine(self, evidence: Evidence, attempt: str, helms_words: str) -> Setback:
        """Its cause is empty if Helm's words are the best that we have."""
        subjects = await comparison.subjects(evidence.content, self.target)
        weight = sum(yaml_nodes.weight(document.text) for document in evidence.content.documents)
        account = await threads.compute(weight, lambda: self._account(subjects, evidence))
        found, has_stopped_helm = [], False
        obstacles: dict[Ref, str] = {}
        for path, refusal in sorted(evidence.ledger.refusals.items()):
            if not (subject := subjects.get(path)):
                continue
            try:
                live = await self.target.cluster.get(subject.path)
            except ApiError:
                continue
            objection = evidence.final_words.get(path)
            if objection is None:
                objection = await objections.examine(refusal, subject, live, self.target)
                advice = objections.way_out(objection)
                objection = replace(objection, text=f"{objection.text}; {advice}") if advice else objection
            found.append(objection)
            obstacles |= objection.awaited
            if not subject.is_hook:  # Helm's words also say when the hook was to run.
                telling = first_line(self.target.redactor(refusal.message))[:_TELLING]
                has_stopped_helm |= telling in first_line(helms_words)
            if objection.is_lasting and live and not subject.is_hook:
                obstacles[subject.ref] = setback.stamp(live)
        found.sort(key=lambda objection: (not objection.is_lasting, not objection.is_immutable))
        if not (found and (found[0].is_lasting or found[0].is_immutable or has_stopped_helm)):
            return Setback(account=account)
        cause = "\nAlso: ".join(objection.text for objection in found)
        if not found[0].is_lasting:
            return Setback("", cause, obstacles, account)
        return Setback(attempt, cause, obstacles | await self._looked_up(evidence.reads, subjects), account)

    async def _looked_up(self, reads: Reads, subjects: Mapping[str, Subject]) -> dict[Ref, str]:
        """When one of these changes, the same chart and values may render something that the server accepts."""
        found = {}
        matches = (_OBJECT_PATH.fullmatch(path) for path in reads if path not in subjects)
        for match in islice(filter(None, matches), MOST_LOOKUPS):
            if match["name"].startswith("sh.helm.release."):
                continue
            if resource := await self.target.discovery.by_plural(match["group"] or "", match["plural"]):
                api_version = "/".join(filter(None, match.group("group", "version")))
                ref = Ref(api_version, resource.kind, match["namespace"] or "", match["name"])
                found[ref] = setback.stamp(reads[match[0]])
        return found

    def _account(self, subjects: Mapping[str, Subject], evidence: Evidence) -> dict[str, str]:
        account, ledger = dict(self.earlier), evidence.ledger
        deleted = {ref.identity for ref, verdict in evidence.deletions.items() if verdict.decision is Decision.DELETE}
        for path, subject in subjects.items():
            name = str(subject.ref)
            if subject.is_hook:
                account |= {name: REFUSED} if path in ledger.refused else {}
            elif subject.new and path in ledger.reached:
                account.pop(name, None)
                if subject.differs:
                    was_there = subject.deployed or (self.adoption and self.adoption.entry(subject.ref))
                    account[name] = CHANGED if was_there else CREATED
            elif subject.ref.identity in deleted:
                account[name] = DELETED
            elif path in ledger.refused:
                account.setdefault(name, REFUSED)
            elif subject.new and subject.differs:
                account.setdefault(name, NOT_CHANGED)
        return account
