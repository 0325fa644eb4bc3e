"""`spec.health.checks`: the user's own rules for objects of a bundle, in CEL."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.spec import HealthCheck
from provisioner.api.text import printable, some_of
from provisioner.cluster import expressions, health
from provisioner.cluster.cel import BadExpression, Cel
from provisioner.cluster.verdict import HEALTHY, State, Verdict, noted

_MOST_COMPARED = 500


@dataclass(frozen=True)
class _Rule:
    field: str  # Such as spec.health.checks[0].healthy.
    expression: str
    tells_failure: bool


class HealthChecks:
    """For one spec and the objects of one revision."""

    def __init__(self, checks: Sequence[HealthCheck], objects: Sequence[Ref], cel: Cel) -> None:
        self.remarks: dict[Ref, str] = {}  # On objects for which a `failed` could not be answered.
        self._cel = cel
        self._rules: dict[tuple[str, str, str], list[_Rule]] = {}
        self._mistakes: dict[str, str] = {}  # By field.
        self._is_compiled = False
        for number, check in enumerate(checks):
            field, wanted = f"spec.health.checks[{number}]", Ref(check.api_version, check.kind, "", check.name)
            self._rules.setdefault((wanted.group, wanted.kind, wanted.name), []).extend(
                _Rule(f"{field}.{name}", expression, name == "failed")
                for name, expression in (("failed", check.failed), ("healthy", check.healthy))
                if expression
            )
            if mismatch := _mismatch(wanted, objects):
                self._mistakes[field] = f"{field} matches no object: {mismatch}"

    async def mistakes(self) -> list[str]:
        """What is wrong with the checks themselves, whatever state the objects are in."""
        if not self._is_compiled:
            for rule in (rule for rules in self._rules.values() for rule in rules):
                await self._evaluate(rule, None)
            self._is_compiled = True
        return [printable(self._mistakes[field]) for field in sorted(self._mistakes)]

    def covers(self, ref: Ref) -> bool:
        return bool(self._rules_for(ref))

    async def judge(self, ref: Ref, live: Object | None) -> Verdict | None:
        """None leaves it to `health.judge`. That is also so if one of its expressions is broken."""
        rules = self._rules_for(ref)
        self.remarks.pop(ref, None)
        if not rules or live is None or live["metadata"].get("deletionTimestamp"):
            return None
        body, ours = {"apiVersion": ref.api_version, "kind": ref.kind, **live}, health.judge(ref, live)
        if ours.state is State.PROGRESSING and health.is_behind(ref, live) and _trust_the_status(rules):
            return None
        results = [(rule, await self._evaluate(rule, body)) for rule in rules]
        if any(rule.field in self._mistakes for rule in rules):
            return None
        verdicts = [_verdict(rule, result, ref, body) for rule, result in results]
        if remark := next((verdict.note for verdict in verdicts if verdict.note), ""):
            self.remarks[ref] = remark
        worst = max(HEALTHY, *verdicts, key=lambda verdict: verdict.state)
        # Our own rules answer the question that the checks leave out.
        if all(rule.tells_failure for rule in rules) and (not worst.state or ours.state > worst.state):
            return None
        if worst.state and ours.state is State.UNHEALTHY and not any(rule.tells_failure for rule in rules):
            return Verdict(ours.state, f"{ours.detail}; {worst.detail}", needs_pods=ours.needs_pods)
        return worst

    def _rules_for(self, ref: Ref) -> list[_Rule]:
        return self._rules.get((ref.group, ref.kind, ref.name)) or self._rules.get((ref.group, ref.kind, ""), [])

    async def _evaluate(self, rule: _Rule, body: Object | None) -> bool | str:
        if rule.field not in self._mistakes:
            try:
                return await self._cel.evaluate(rule.expression, body)
            except BadExpression as error:
                self._mistakes[rule.field] = f"{rule.field}: {error}; correct the expression"
        return False


def _trust_the_status(rules: list[_Rule]) -> bool:
    """Whether they would take a status that speaks of an older spec at its word."""
    texts = [rule.expression for rule in rules]
    return any(map(expressions.reads_status, texts)) and not any("observedGeneration" in text for text in texts)


def _verdict(rule: _Rule, result: bool | str, ref: Ref, body: Object) -> Verdict:
    if isinstance(result, str):
        return _unanswered(rule, result, ref, body)
    if result != rule.tells_failure:
        return HEALTHY
    facts = expressions.facts(rule.expression, body) if expressions.may_quote(ref) else ""
    claim = f"{expressions.shown(rule.expression)} ({rule.field}){facts}"
    if rule.tells_failure:
        return Verdict(State.UNHEALTHY, f"it has failed by {claim}")
    return Verdict(State.PROGRESSING, f"it does not meet {claim}")


def _unanswered(rule: _Rule, error: str, ref: Ref, body: Object) -> Verdict:
    lack = expressions.missing_field(error, rule.expression, body)
    if lack is None:
        cause = f": {error}" if expressions.may_quote(ref) else ""
        return Verdict(State.PROGRESSING, f"{rule.field} cannot be evaluated{cause}; correct the expression")
    if rule.tells_failure:  # Many operators set a field only when something is wrong.
        return noted(f"{rule.field} counts as false, since {lack}; guard an optional field with has()")
    if expressions.reads_status(rule.expression) and not body.get("status"):
        return Verdict(State.PROGRESSING, f"it has no status yet, which {rule.field} reads")
    return Verdict(State.PROGRESSING, f"{rule.field} is not met, since {lack}")


def _mismatch(wanted: Ref, objects: Sequence[Ref]) -> str:
    """Why no object matches, and the way out. Empty if one does."""
    names = [ref.name for ref in objects if (ref.group, ref.kind) == (wanted.group, wanted.kind)]
    if names and wanted.name in ("", *names):
        return ""
    if names:
        near = get_close_matches(wanted.name, names[:_MOST_COMPARED], 1)
        advice = f"did you mean {near[0]}?" if near else f"it has {some_of(sorted(set(names)))}"
        return f"the bundle has no {wanted.kind} named {wanted.name}; {advice}"
    kinds = {ref.kind.lower(): f"{ref.api_version} {ref.kind}" for ref in objects}
    near = get_close_matches(wanted.kind.lower(), list(kinds), 1, 0.75)
    advice = f"did you mean {kinds[near[0]]}?" if near else "remove the check, or use readyWhen for another's object"
    return f"the bundle has no {wanted.api_version} {wanted.kind}; {advice}"
