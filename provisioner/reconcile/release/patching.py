"""`spec.patches` between Helm's templates and its install: render, patch, and make a chart of the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from provisioner import threads
from provisioner.api import kubeyaml
from provisioner.api.errors import ContentError
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.release import DIGEST, IDLE_PATCHES
from provisioner.api.spec import Spec
from provisioner.api.text import some_of
from provisioner.api.yaml_limits import Budget
from provisioner.formats.patches import chart, engine, steps
from provisioner.formats.patches.steps import Step
from provisioner.helm import render
from provisioner.helm.command import HelmCommand, HelmError
from provisioner.reconcile.release.desired import Desired
from provisioner.reconcile.results import Warned
from provisioner.reconcile.target import Target


@dataclass(frozen=True)
class Patched:
    chart: Path
    idle: frozenset[int] = frozenset()  # The entries that matched nothing.

    @property
    def label(self) -> dict[str, str]:
        """For the revision, so that the warning outlives a restart."""
        return {IDLE_PATCHES: f"{sum(1 << index for index in self.idle):x}"}


async def patch(helm: HelmCommand, request: render.Request, spec: Spec, redactor: Redactor) -> Patched:
    try:
        # A patch may mend what Helm would refuse, so the checks are left to the run that follows.
        output = (await render.dry_run(helm, replace(request, adopt=True, validate=False), redactor)).output
    except HelmError as error:
        if "no matches for kind" not in str(error):
            raise
        raise HelmError(
            f"{error}\nHelm needs each kind before spec.patches apply, so a patch cannot mend this."
        ) from None
    archive = helm.scratch / "patched.tgz"
    try:
        idle = await threads.run(lambda: _write(output, steps.read(spec.patches), request.namespace, archive))
    except engine.BadPatch as error:
        raise ContentError(engine.explained(error, redactor(error.words))) from None
    return Patched(archive, idle)


async def warn(desired: Desired | None, target: Target) -> Warned:
    """Only while these patches are the deployed ones, since their numbers may mean others by now."""
    deployed = release.deployed if desired and desired.spec.patches and (release := await target.release()) else None
    if not (desired and deployed and deployed.labels.get(DIGEST) == desired.digest):
        return Warned("patches")
    bits = int(deployed.labels.get(IDLE_PATCHES) or "0", 16)
    idle = frozenset(index for index in range(len(desired.spec.patches)) if bits >> index & 1)
    record = await target.record(deployed) if idle else None
    refs = [*record.objects, *(hook.ref for hook in record.hooks)] if record else []
    return Warned("patches", tuple(idle_warnings(desired.spec, idle, refs)))


def idle_warnings(spec: Spec, idle: frozenset[int], refs: Sequence[Ref]) -> Iterator[str]:
    for index in sorted(idle):
        own = [step for step in steps.read(spec.patches) if step.index == index]
        present = {(ref.kind, ref.name) for ref in refs}
        step = next((step for step in own if _subject(step) not in present), own[0])
        kind, name = _subject(step)
        aim = spec.patches[index].target
        fields = aim.model_dump(by_alias=True, exclude_defaults=True) if aim else _own_fields(step)
        sought = ", ".join(f"{key} {value}" for key, value in fields.items()) or "any kind"
        yield f"{step.field} has no effect, since no object matches {sought}; {_hint(kind, name, refs)}."


def _subject(step: Step) -> tuple[str, str]:
    return step.target.kind, step.target.name.replace("\\", "")


def _own_fields(step: Step) -> dict[str, str]:
    ref = Ref.of(step.content)
    fields = {"apiVersion": ref.api_version, "kind": ref.kind, "namespace": ref.namespace, "name": ref.name}
    return {key: value for key, value in fields.items() if value}


def _hint(kind: str, name: str, refs: Sequence[Ref]) -> str:
    namesakes = [ref for ref in refs if ref.kind == kind]
    if same := [ref for ref in namesakes if ref.name == name]:
        return f"the chart has it as {same[0].api_version}, so check the other fields"
    if namesakes:
        return f"of that kind the chart has {some_of(sorted({ref.name for ref in namesakes}), 5)}"
    if kind == "CustomResourceDefinition":
        return "what is in crds/ cannot be patched"
    return f"the chart has the kinds {some_of(sorted({ref.kind for ref in refs}), 12) or 'none'}"


def _write(output: render.Output, chosen: Sequence[Step], namespace: str, archive: Path) -> frozenset[int]:
    budget = Budget()
    documents = [_as_applied(text, budget, template) for template, text in output.texts]
    outcome = engine.apply([body for bodies in documents for body in bodies], chosen, namespace, archive.parent)
    results, texts = iter(outcome.bodies), []
    for (template, text), before in zip(output.texts, documents, strict=True):
        after = [next(results) for _ in before]
        if all(old is new for old, new in zip(before, after, strict=True)):
            texts.append((template, text))
        else:
            end = "\n" if text.endswith("\n") else ""
            texts += [(template, kubeyaml.dump(body).removesuffix("\n") + end) for body in after if body]
    chart.write(texts, output.notes, output.metadata, output.defaults, archive)
    return outcome.idle


def _as_applied(text: str, budget: Budget, template: str) -> list[Object]:
    """Helm adds a line break to each document but a hook, and a block at the end may keep that."""
    document = Document(f"{text}\n", budget, template)
    return (Document(text) if document.is_hook and text.endswith("\n") else document).bodies()
