"""The next step in what `status` prints: where it can, a command that looks at the very object at fault."""

import re
import shlex

from provisioner.api.names import Object
from provisioner.api.next_step import Step, next_step
from provisioner.api.status import AWAITING_APPROVAL, READY
from provisioner.cli.bundle import revision
from provisioner.cli.bundle.tree import Tree
from provisioner.cli.bundle.verdict import Phase, Verdict, conditions_of, warnings_of
from provisioner.cluster.diagnosis.finding import Finding

_DEPENDENCY = re.compile(r"Waiting for ([-a-z0-9.]+)(?::| \(through [^)]*\):)")


def for_status(body: Object, verdict: Verdict, tree: Tree) -> Step | None:
    name, spec = body["metadata"]["name"], body["spec"]
    if verdict.phase is Phase.READY:
        return Step("Correct what the warnings name. They clear by themselves.") if warnings_of(body) else None
    if verdict.reason == "Pending":
        return Step("If this lasts, check that a controller runs and serves this class.")
    if verdict.reason == revision.AWAITED:
        return Step("Check that it is pushed, and that spec.source follows it.")
    if verdict.reason == revision.PASSED:
        return Step("See what became of the newer content:", f"kubectl bundle history {name}")
    if verdict.reason == "DependencyNotReady" and (awaited := _DEPENDENCY.match(verdict.summary)):
        return Step("See the bundle that it waits for:", f"kubectl bundle status {awaited[1]}")
    if verdict.reason == AWAITING_APPROVAL and (plan := body["status"].get("plan")):
        return Step("Read the plan below. To carry it out:", f"kubectl bundle approve {name} --plan {plan['id']}")
    if verdict.reason == "Unhealthy":
        if spec.get("health", {}).get("warnings") == "Fail" and verdict.message.startswith("spec.health.warnings"):
            return Step("Correct what the warnings name, or set spec.health.warnings to Report.")
        if tree.findings and tree.findings[0].state:
            return _look_at(_deepest(tree.findings[0]))
    if verdict.reason == "UpgradeFailed" and body["status"].get("rollback"):
        return Step("Correct that and apply again, or try the same spec once more:", f"kubectl bundle retry {name}")
    ready = conditions_of(body).get(READY)
    if verdict.phase is Phase.DELETING and ready and ready.generation == body["metadata"]["generation"]:
        return next_step(name, ready.reason)  # It says what the deletion waits for.
    return next_step(name, verdict.reason)


def _deepest(finding: Finding) -> Finding:
    worst = max(finding.children, key=lambda child: child.state, default=None)
    return _deepest(worst) if worst and worst.state else finding


def _look_at(finding: Finding) -> Step:
    ref = finding.ref
    place = ["-n", ref.namespace] if ref.namespace else []
    if log := finding.cause and finding.cause.log:
        command = ["kubectl", "logs", *place, log.pod, "-c", log.container, *["--previous"] * log.previous]
        return Step("Correct that, and it turns Ready by itself. For the whole log:", shlex.join(command))
    kind = ref.kind.lower() + (f".{ref.group}" if "." in ref.group else "")
    command = ["kubectl", "describe", *place, kind, ref.name]
    return Step("Correct that, and it turns Ready by itself. For more:", shlex.join(command))
