"""A folder's .helmignore, with the meaning that Helm gives it. It is not the meaning of a .gitignore."""

import re
from dataclasses import dataclass
from pathlib import Path

_DEFAULT = "templates/.?*"
_TOKEN = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])+\]|\*+|.")
_MEMBER = re.compile(r"(\\.|.)(?:-(\\.|.))?")


@dataclass(frozen=True)
class _Rule:
    pattern: re.Pattern[str]
    whole_path: bool
    only_folders: bool
    negated: bool

    def ignores(self, path: str, is_folder: bool) -> bool:
        """A rule with `!` brings nothing back: it ignores everything that it does not match."""
        subject = path if self.whole_path else path.rpartition("/")[2]
        matches = (is_folder or not self.only_folders) and self.pattern.fullmatch(subject) is not None
        return matches != self.negated


class Rules:
    def __init__(self, folder: Path) -> None:
        file = folder / ".helmignore"
        text = file.read_text("utf-8-sig", "surrogateescape") if file.is_file() else ""
        lines = [line.strip() for line in (*text.split("\n"), _DEFAULT)]
        self._rules = [_parse(line) for line in lines if line and not line.startswith("#")]

    def ignore(self, name: str) -> bool:
        """Whether Helm leaves out this file, by itself or with a folder above it."""
        parts = name.split("/")
        return any(
            rule.ignores("/".join(parts[:depth]), is_folder=depth < len(parts))
            for depth in range(1, len(parts) + 1)
            for rule in self._rules
        )


def _parse(line: str) -> _Rule:
    glob = line.removeprefix("!").removesuffix("/")
    return _Rule(_compile(glob.removeprefix("/")), "/" in glob, line.endswith("/"), line.startswith("!"))


def _compile(glob: str) -> re.Pattern[str]:
    """Go's patterns. Unlike in fnmatch, `*` stops at a slash, `^` negates a class, and a backslash escapes."""
    pieces = [""]
    for token in _TOKEN.findall(glob):
        if token.startswith("*"):
            pieces.append("")
        else:
            pieces[-1] += _character(token)
    # Like Go, take the first place where a middle piece fits. Trying every place could take for ever.
    middle = "".join(f"(?>[^/]*?{piece})" for piece in pieces[1:-1])
    return re.compile(pieces[0] + middle + (f"[^/]*{pieces[-1]}" if pieces[1:] else ""))


def _character(token: str) -> str:
    if token == "?":
        return "[^/]"
    if not token.endswith("]") or not token.startswith("["):
        return re.escape(token[-1])
    ranges = [(low[-1], (high or low)[-1]) for low, high in _MEMBER.findall(token[1:-1].removeprefix("^"))]
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in ranges if low <= high) or r"\x00"
    return f"[^{members}]" if token.startswith("[^") else f"[{members}]"
