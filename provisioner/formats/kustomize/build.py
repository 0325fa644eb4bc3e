"""The tree that is kept for an overlay, and the objects that kustomize makes of it."""

import json
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from provisioner.api import kubeyaml, yaml_limits
from provisioner.api.errors import ContentError
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.text import keep_head, one_line, printable
from provisioner.api.yaml_limits import Budget
from provisioner.formats import kustomize_program, plain
from provisioner.formats.kustomize import fields, masking
from provisioner.formats.kustomize.reach import Reached, reach
from provisioner.formats.source_files import Folder

_FILES, _START = "source", "start.json"
# kustomize says this once for each level, and tries each folder as a file first.
_WRAPPING = re.compile(
    r"accumulating (resources|components): (accumulation err='.*?(must resolve to a file|is a directory)': )?"
    r"|accumulateDirectory: |recursed (accumulation of path|merging from path) |merging from generator &\{.*?\}: "
)
_GO_ID = re.compile(r'id resid\.ResId\{.*?Kind:"(\w+)".*?Name:"([^"]*)", Namespace:"[^"]*"\}')


def tree(reached: Reached) -> dict[str, bytes]:
    """The digest of these files is stored with a release, so their names must stay."""
    start = json.dumps([reached.start, reached.is_generated]).encode()
    return {_START: start, **{f"{_FILES}/{path}": content for path, content in reached.files.items()}}


def objects(root: Path) -> list[Object]:
    """`root` holds a `tree`, and must be named after its content."""
    if isinstance(output := _output(root), str):
        raise ContentError(output)
    found = plain.objects_in("The output of kustomize", output)
    if not found:
        raise ContentError("kustomize made no objects, and a bundle needs at least one; list some under `resources`.")
    for body in found:
        if isinstance(body.get("sops"), dict) and "mac" in body["sops"]:
            raise ContentError(f"{Ref.of(body)} is encrypted with SOPS, which is not decrypted; leave it out.")
    return found


def require_distinct(root: Path, namespace: str) -> None:
    """To kustomize, an object without a namespace is another than its namesake in `namespace`."""
    listed = {ref.identity for ref in refs(root)}
    for ref in refs(root):
        if ref.namespace == namespace and replace(ref, namespace="").identity in listed:
            raise ContentError(f"{ref} is defined twice, once without a namespace; remove one.")


@lru_cache(maxsize=256)
def refs(root: Path) -> tuple[Ref, ...]:
    return tuple(map(Ref.of, objects(root)))


@lru_cache(maxsize=16)
def _output(root: Path) -> bytes | str:
    """Or else why there is none. That is kept too, because a bundle that fails is loaded again in every pass."""
    start, is_generated = json.loads((root / _START).read_bytes())
    reached = reach(Folder(root / _FILES), start)  # So kustomize never runs on files that were not checked.
    budget, defined = Budget(), dict[tuple[str, ...], str]()
    for path in sorted(reached.manifests):  # Our messages have the line, and quote nothing.
        try:
            held = [Ref.of(body) for body in plain.objects_in(path, reached.files[path], budget)]
        except ContentError as error:
            is_stray = is_generated and "not a Kubernetes object" in str(error)
            return str(error) + " To leave it out, list it in a .sourceignore, or add a kustomization.yaml." * is_stray
        for ref in held if len(reached.settings) == 1 and is_generated else ():
            if ref.identity in defined:
                return f"{ref} is defined twice, in {defined[ref.identity]} and {path}; remove one."
            defined[ref.identity] = path
    broken = _broken_patch(reached, budget)
    try:
        # As in Flux, a file may be anywhere in the source. `reach` has seen to it that none is outside.
        return kustomize_program.build(root / _FILES / start, "--load-restrictor=LoadRestrictionsNone")
    except kustomize_program.KustomizeError as error:
        said = masking.masked(str(error), reached)
    if broken:
        return broken
    top = str((root / _FILES).resolve())
    said = _WRAPPING.sub("", one_line(printable(said.replace(f"{top}/", "").replace(top, "."))))
    said, advice = _GO_ID.sub(r"\1 \2", said), ""
    if is_generated and ("already registered id" in said or "kind != 'Component'" in said):
        advice = " It has no kustomization, so all below it was taken; name one overlay, or add one that lists it."
    place = f"{start}/" if start else "the source's root"
    return f"kustomize cannot build {place}: {keep_head(said, 1500).rstrip('.')}.{advice}"


def _broken_patch(reached: Reached, budget: Budget) -> str:
    """kustomize would not say which one it is, or where. One that is over a limit raises ContentError."""
    patches = {path: reached.files[path] for path in sorted(reached.patches)}
    for where, _, body in reached.settings:
        patches |= {f"{where}: {patch.field}": patch.text.encode() for patch in fields.inline_patches(body)}
    broken = ""
    for name, content in patches.items():
        try:
            with yaml_limits.naming(name):
                kubeyaml.load_all(content, budget)
        except ValueError as error:
            broken = broken or f"{name} is not valid YAML: {error}."
    return broken
