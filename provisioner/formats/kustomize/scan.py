"""What a folder without a kustomization stands for, as in Flux: its YAML files, and its folders that have one."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from provisioner.api.errors import ContentError
from provisioner.formats.kustomize.fields import FILE_NAMES
from provisioner.formats.source_files import SourceFiles, is_clutter, is_file

_IGNORE_FILE = ".sourceignore"
_OF_CI = {"appveyor.yml", "cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"}
_DEEPEST = 64


@dataclass(frozen=True)
class _Rule:
    """A line of a .sourceignore, which is written like a .gitignore."""

    pattern: tuple[str, ...]
    depth: int  # Of the folder that it is in.
    only_folders: bool
    negated: bool

    def matches(self, path: str, is_folder: bool) -> bool:
        parts = path.split("/")[self.depth :]
        reached = {0}  # How many of the parts the pattern may have used up so far.
        for piece in self.pattern:
            if piece == "**":
                reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
            else:
                reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], piece)}
        return len(parts) in reached and (is_folder or not self.only_folders)


def resources(files: SourceFiles, top: str, count: Callable[[], None]) -> list[str]:
    """Relative to `top`. `count` is called for each entry, and may raise."""
    parts = top.split("/") if top else []
    above = ["/".join(parts[:depth]) for depth in range(len(parts))]
    seen = {top, *above}  # A link may lead to a folder again.

    def walk(folder: str, rules: list[_Rule]) -> Iterator[str]:
        if folder.count("/") > _DEEPEST:
            raise ContentError(f"{folder[:200]} is nested over {_DEEPEST} deep; move its files up.")
        rules = rules + _rules(files, folder)
        for name in files.names(folder):
            count()
            path = posixpath.join(folder, name)
            if name.startswith(".") or name in _OF_CI or is_clutter(name):
                continue
            if _is_ignored(rules, path, True) and _is_ignored(rules, path, False):
                continue
            try:
                found = files.find(path)
            except ContentError:
                if _is_ignored(rules, path, True):  # A submodule.
                    continue
                raise
            if _is_ignored(rules, path, bool(found and found.is_folder)):
                continue
            if not (found and found.is_folder):
                if name.endswith((".yaml", ".yml")):
                    yield path
            elif found.path not in seen:
                seen.add(found.path)
                if any(is_file(files, f"{path}/{file}") for file in FILE_NAMES):
                    yield path
                elif is_file(files, f"{path}/Chart.yaml"):
                    raise ContentError(
                        f"{path} is a Helm chart; install it with the class core-rukpak-io-helm, "
                        f"or list it in a {_IGNORE_FILE}."
                    )
                else:
                    yield from walk(path, rules)

    inherited = [rule for folder in above for rule in _rules(files, folder)]
    return [path.removeprefix(f"{top}/") for path in walk(top, inherited)]


def _is_ignored(rules: list[_Rule], path: str, is_folder: bool) -> bool:
    return next((not rule.negated for rule in reversed(rules) if rule.matches(path, is_folder)), False)


def _rules(files: SourceFiles, folder: str) -> list[_Rule]:
    path = posixpath.join(folder, _IGNORE_FILE)
    text = files.read(path).decode("utf-8-sig", "replace") if is_file(files, path) else ""
    rules = []
    for line in map(str.strip, text.splitlines()):
        if line and not line.startswith("#"):
            glob = re.sub(r"\\(.)", r"[\1]", line.removeprefix("!").removesuffix("/").replace("[^", "[!"))
            pattern = glob.removeprefix("/").split("/") if "/" in glob else ["**", glob]
            pattern += ["*"] * (pattern[-1] == "**")  # What is inside, and not the folder itself.
            depth = folder.count("/") + 1 if folder else 0
            rules.append(_Rule(tuple(pattern), depth, line.endswith("/"), line.startswith("!")))
    return rules
