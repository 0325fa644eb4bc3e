"""Has the real kustomize patch a chart's objects, and takes from its output only what the patches changed.

kustomize also tidies what it is not asked to: it drops nulls, and merges the items of a list that share a key. So it
runs twice, once with patches that only leave a mark, and a field on which both runs agree keeps Helm's value.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from provisioner.api import kubeyaml
from provisioner.api.errors import ContentError
from provisioner.api.manifests import Ref
from provisioner.api.names import LIST_KEYS, Object
from provisioner.api.text import brief
from provisioner.formats import kustomize_program
from provisioner.formats.kustomize_program import KustomizeError
from provisioner.formats.patches.steps import Step

_POSITION, _MARK = "x-patching-position", "x-patching-step-"
_AT_ONCE = 150  # The time that kustomize takes grows with the square of the number.


@dataclass(frozen=True)
class Outcome:
    bodies: list[Object | None]  # In the order given. None stands for one that a patch has deleted.
    idle: frozenset[int]  # The entries of spec.patches that have a step which matched nothing.


class BadPatch(ContentError):
    """It holds kustomize's words, which may quote an object."""

    def __init__(self, subject: str, words: str) -> None:
        super().__init__(f"{subject}: {words}")
        self.subject, self.words = subject, words


def apply(bodies: Sequence[Object], steps: Sequence[Step], namespace: str, scratch: Path) -> Outcome:
    """This blocks."""
    results: list[Object | None] = list(bodies)
    matched: set[int] = set()
    for batch in _batches(bodies, steps, namespace):
        run = _Run(batch, steps, scratch)
        tidied, patched = run.marked_only(), run.patched()
        for position, before in tidied.items():
            after = patched.get(position)
            matched |= _take_marks(before) | _take_marks(after or {})
            results[position] = after and _with_changes(bodies[position], before, after)
    return Outcome(results, frozenset(step.index for number, step in enumerate(steps) if number not in matched))


def _batches(bodies: Sequence[Object], steps: Sequence[Step], namespace: str) -> list[dict[int, Object]]:
    """kustomize refuses namesakes, such as a hook and the object that follows it, so they go into separate runs."""
    needs_all = any(step.may_rename for step in steps)
    batches: dict[tuple[int, int], dict[int, Object]] = {}
    seen = Counter[tuple[str, ...]]()
    for position, body in enumerate(bodies):
        metadata = body.get("metadata")
        if not isinstance(metadata, dict) or not (needs_all or any(step.may_match(Ref.of(body)) for step in steps)):
            continue
        name = metadata.get("name") or metadata.get("generateName") or "unnamed"
        placed = body | {"metadata": metadata | {"name": name, "namespace": metadata.get("namespace") or namespace}}
        seen[identity := Ref.of(placed).identity] += 1
        batches.setdefault((seen[identity], 0 if needs_all else len(seen) // _AT_ONCE), {})[position] = placed | {
            _POSITION: position
        }
    return list(batches.values())


@dataclass(frozen=True)
class _Run:
    objects: dict[int, Object]
    steps: Sequence[Step]
    scratch: Path

    def marked_only(self) -> dict[int, Object]:
        return self._build_or_blame([[_marker(number, step)] for number, step in enumerate(self.steps)])

    def patched(self) -> dict[int, Object]:
        """With the marks too, since a step may select what an earlier one has labelled."""
        return self._build_or_blame([[_marker(number, step), _entry(step)] for number, step in enumerate(self.steps)])

    def _build_or_blame(self, entries: list[list[Object]]) -> dict[int, Object]:
        try:
            return self._build(entries)
        except KustomizeError as error:
            words = str(error)
        passes, fails = -1, len(entries)  # kustomize does not say which patch it was.
        while fails - passes > 1:
            try:
                self._build(entries[: (middle := (passes + fails) // 2)])
                passes = middle
            except KustomizeError as error:
                fails, words = middle, str(error)
        if not fails:
            raise BadPatch("spec.patches: kustomize cannot read the chart's objects", words)
        raise BadPatch(f"{self.steps[fails - 1].field} cannot be applied", words)

    def _build(self, entries: list[list[Object]]) -> dict[int, Object]:
        kustomization = {"resources": ["objects.yaml"], "patches": [entry for step in entries for entry in step]}
        with TemporaryDirectory(dir=self.scratch) as folder:
            Path(folder, "objects.yaml").write_text("\n---\n".join(map(kubeyaml.as_json, self.objects.values())))
            Path(folder, "kustomization.yaml").write_text(kubeyaml.as_json(kustomization))
            output = [body for body in kubeyaml.load_all(kustomize_program.build(Path(folder))) if body]
        found = {body.pop(_POSITION): body for body in output if _POSITION in body}
        lost = {Ref.of(body).identity: position for position, body in self.objects.items() if position not in found}
        for body in output:  # A patch that replaces the whole object takes our field away.
            if not any(body is known for known in found.values()):
                found[_position_of(body, lost)] = body
        return found


def _position_of(body: Object, lost: dict[tuple[str, str, str, str], int]) -> int:
    ref = Ref.of(body)
    for identity in lost:
        if (identity[1], identity[3]) == (ref.kind, ref.name) and ref.namespace in ("", identity[2]):
            return lost.pop(identity)
    raise ContentError(f"spec.patches: a patch turns a whole object into {ref}; keep its kind and its name.")


def _entry(step: Step) -> Object:
    target, options = (part.model_dump(by_alias=True, exclude_defaults=True) for part in (step.target, step.options))
    return {"target": target, "options": options, "patch": step.text}


def _marker(number: int, step: Step) -> Object:
    """A patch of the same sort, for the same objects."""
    patch: object = [{"op": "add", "path": f"/{_MARK}{number}", "value": True}]
    if not step.is_json:
        patch = {
            "apiVersion": "v1",
            "kind": step.content["kind"],
            "metadata": {"name": "any"},
            f"{_MARK}{number}": True,
        }
    return _entry(step) | {"patch": kubeyaml.as_json(patch), "options": {}}


def _take_marks(body: Object) -> set[int]:
    marks = [key for key in body if key.startswith(_MARK)]
    for key in marks:
        del body[key]
    return {int(key.removeprefix(_MARK)) for key in marks}


def _with_changes(original: Any, before: Any, after: Any) -> Any:
    """`before` is `original` as kustomize writes it, and `after` is that with the patches."""
    if _same(before, after):
        return original
    if all(isinstance(value, dict) for value in (original, before, after)):
        merged = {key: value for key, value in original.items() if key in after or key not in before}
        for key, value in after.items():
            if key in original and key in before:
                merged[key] = _with_changes(original[key], before[key], value)
            elif key not in before or not _same(before[key], value):
                merged[key] = value
        return merged
    if all(isinstance(value, list) for value in (original, before, after)):
        return _items_with_changes(original, before, after)
    return after


def _items_with_changes(original: list[Any], before: list[Any], after: list[Any]) -> list[Any]:
    if len(original) != len(before):  # It has merged some of them, and the patch is about the result.
        return after
    unused, merged = dict(enumerate(before)), []
    for position, item in enumerate(after):
        equal = (index for index, old in unused.items() if _same(old, item))
        alike = (index for index, old in unused.items() if _key(item) and _key(old) == _key(item))
        in_place = position if len(before) == len(after) and position in unused and not _key(item) else None
        index = next(equal, next(alike, in_place))
        merged.append(item if index is None else _with_changes(original[index], unused.pop(index), item))
    return merged


def _key(item: Any) -> tuple[str, Any] | None:
    return next(((key, item[key]) for key in LIST_KEYS if key in item), None) if isinstance(item, dict) else None


def _same(first: Any, second: Any) -> bool:
    """To Python, True is 1."""
    return bool(first == second) and kubeyaml.as_json(first) == kubeyaml.as_json(second)


def explained(error: BadPatch, redacted_words: str) -> str:
    """Without the whole patch, which kustomize likes to quote."""
    words = re.sub(r'\[patch: "(?:[^"\\]|\\.)*"\]', "the patch", redacted_words)
    advice = "; correct it, or narrow its target" if "[" in error.subject else ""
    return f"{error.subject}: {brief(words, 500).rstrip('.')}{advice}."
