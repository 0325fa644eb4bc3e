"""A `valuesFrom` entry's `targetPath`: a place in the values, spelt as for Helm's `--set`."""

import re

from provisioner.api import kubeyaml
from provisioner.api.schema import Rule

LONGEST = 253  # It also keeps the nesting within the limit on YAML.

# Python and the API server read these patterns alike. To `--set`, a bare comma or = would end the path.
_KEY = r'(?:[^.\\\[=,"\x00-\x1f]|\\[^\x00-\x1f])+'
_PATH = rf"{_KEY}(?:\.{_KEY})*"
_INDEX = r"^(?:[^\\\[]|\\.)*\["

NO_INDEX = Rule(
    f"!self.matches(r'{_INDEX}')",
    "targetPath cannot name an item of a list, since Helm replaces a list whole; "
    "remove targetPath, and put YAML with the whole list in the key",
)
WELL_SPELT = Rule(
    f"self.matches(r'{_INDEX}|^{_PATH}$')",  # An index gets only the other message.
    r"write targetPath as keys with dots between them, such as db.password or podAnnotations.example\.com/token; "
    "inside a key, put a backslash before a dot, comma, equals sign, double quote, bracket or backslash",
)


def keys(path: str) -> list[str]:
    """From the outermost in. The ValueError says what to write, as the CRD does."""
    if len(path) > LONGEST:
        raise ValueError(f"targetPath may have at most {LONGEST} characters")
    if re.match(_INDEX, path):
        raise ValueError(NO_INDEX.message)
    if not re.fullmatch(_PATH, path):
        raise ValueError(WELL_SPELT.message)
    return [re.sub(r"\\(.)", r"\1", key) for key in re.findall(_KEY, path)]


def values_file(path: str, text: str) -> str:
    """It has only `text`, as a string at `path`. A digest covers this spelling, so a change upgrades releases."""
    values = kubeyaml.as_json(text)
    for key in reversed(keys(path)):
        values = f"{{? {kubeyaml.as_json(key)}: {values}}}"  # Without the ?, YAML limits the length of a key.
    return values + "\n"
