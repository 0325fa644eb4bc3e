"""WWW-Authenticate, where one line may hold several challenges (RFC 9110, section 11.6.1)."""

import re
from collections.abc import Iterable

_ITEM = re.compile(r'([^\s,="]++)(?:\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^\s,]*+)))?')


def parse(lines: Iterable[str]) -> dict[str, dict[str, str]]:
    """The parameters of each scheme's first challenge. Schemes and names are in lower case."""
    challenges: dict[str, dict[str, str]] = {}
    for line in lines:
        parameters: dict[str, str] = {}
        for item in _ITEM.finditer(line):
            name, quoted, bare = item.groups()
            if quoted is not None or bare is not None:
                parameters.setdefault(name.lower(), bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted))
            elif name.lower() in ("basic", "bearer") or not line.startswith(",", item.end()):
                parameters = {}
                challenges.setdefault(name.lower(), parameters)
    return challenges
