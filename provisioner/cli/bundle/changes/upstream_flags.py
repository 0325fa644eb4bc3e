"""The command line of kubernetes-sigs/dra-driver-cpu in a DaemonSet. No I/O."""

import re
import shlex
from dataclasses import dataclass

from provisioner.api.names import Object

_PROGRAM = "dracpu"
# These take no next word. All but the first are klog's.
_SWITCHES = {"expose-pcie-roots", "logtostderr", "alsologtostderr", "add_dir_header", "one_output"}
_SWITCHES |= {"skip_headers", "skip_log_headers"}
_REFERENCE = re.compile(r"\$\(([^)]*)\)|\$\{([^}]*)\}|\$(\w+)|`([^`]*)`")
_UNKNOWN = "$"


@dataclass(frozen=True)
class Flags:
    given: dict[str, str | None]  # None where only the running container knows the value.
    is_complete: bool  # False if a variable may hold more flags.


def container_of(body: Object) -> Object | None:
    """Upstream's, if this is its DaemonSet."""
    containers = body["spec"]["template"]["spec"]["containers"] if body.get("kind") == "DaemonSet" else []
    return next((container for container in containers if _arguments(container) is not None), None)


def read(container: Object) -> Flags:
    """As Go does: one dash or two, the value after `=` or as the next word, up to the first word that is no flag."""
    given: dict[str, str | None] = {}
    rest = iter(_arguments(container) or ())
    for word in rest:
        flag, has_value, value = word.lstrip("-").partition("=")
        if _UNKNOWN in flag:
            return Flags(given, is_complete=False)
        if not (flag and word.startswith("-")):
            break
        value = value if has_value else "true" if flag in _SWITCHES else next(rest, "")
        given[flag] = None if _UNKNOWN in value else value
    return Flags(given, is_complete=True)


def _arguments(container: Object) -> list[str] | None:
    """What follows the program, also inside a script, as in `sh -c "exec /dracpu --v=4"`."""
    variables = {variable["name"]: variable["value"] for variable in container.get("env", []) if "value" in variable}
    words: list[str] = []
    for given in container.get("command", []) + container.get("args", []):
        word = _REFERENCE.sub(lambda found: variables.get(found[found.lastindex or 0], _UNKNOWN), given)
        words += _split(word) if re.search(rf"\b{_PROGRAM}\s", word) else [word]
    for index, word in enumerate(words):
        if word.rpartition("/")[2] == _PROGRAM and not word.startswith("-"):
            return words[index + 1 :]
    return words if container["name"] == _PROGRAM and "command" not in container else None  # The image names it.


def _split(script: str) -> list[str]:
    lexer = shlex.shlex(script.replace("\\\n", ""), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return [_PROGRAM, _UNKNOWN]
