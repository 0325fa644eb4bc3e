"""YAML as Kubernetes reads it. PyYAML alone takes `1e3` for text, `12:30` for a number and `=` for an error."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from ctypes import c_float
from decimal import Decimal
from itertools import count
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from provisioner.api import courtesy, yaml_nodes
from provisioner.api.decoding import decode
from provisioner.api.yaml_limits import Budget

_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_HELM_DROPS = "<no value>"  # From every template's output.


def load_all(content: bytes, budget: Budget | None = None) -> list[Any]:
    """The documents of a YAML or JSON file. Raises ValueError, such as OverLimit, which never quotes the content."""
    text, budget = decode(content), budget or Budget()
    with suppress(ValueError):  # JSON that is over a limit is over it as YAML too.
        return _json_stream(text, budget)
    with _as_value_error():
        return [convert(root) for root in yaml_nodes.every(text, budget)]


def load_as_written(content: bytes, budget: Budget | None = None) -> Any:
    """The first document, with each scalar as text, so that the version 1.10 stays. It raises as `load_all` does."""
    with _as_value_error():
        root = yaml_nodes.first(decode(content), budget)
    return root and _convert(root, _as_written)


def _as_written(node: ScalarNode) -> str:
    is_null = not node.style and node.tag == yaml_nodes.UNTAGGED and _WORDS.get(node.value, "") is None
    return "" if is_null else str(node.value)


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        place = f"at line {mark.line + 1}, column {mark.column + 1}: " if (mark := error.problem_mark) else ""
        raise ValueError(f"{place}{error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("it holds control characters") from None


def convert(root: Node) -> Any:
    """`root` must come from yaml_nodes.py, which has checked its depth and its aliases."""
    return _convert(root, scalar)


def _convert(root: Node, read: Callable[[ScalarNode], Any]) -> Any:
    visits = count(1)

    def value(node: Node) -> Any:
        if next(visits) % 1024 == 0:
            courtesy.give_way()
        if isinstance(node, SequenceNode):
            return [value(item) for item in node.value]
        if not isinstance(node, MappingNode):
            assert isinstance(node, ScalarNode)
            return read(node)
        found: dict[str, Any] = {}
        for key, item in node.value:
            if yaml_nodes.is_merge(key):  # In Go, what is merged wins over the keys before it.
                merged = value(item)
                for source in reversed(merged) if isinstance(merged, list) else [merged]:
                    found |= source if isinstance(source, dict) else {}
            else:
                found[_key(value(key), key)] = value(item)
        return found

    return value(root)


def scalar(node: ScalarNode) -> Any:
    if node.tag == yaml_nodes.UNTAGGED:
        return node.value if node.style else _plain(node.value)
    kind = node.tag.removeprefix("tag:yaml.org,2002:")
    if kind == "binary":
        with suppress(ValueError):  # For Helm to report.
            # Go's JSON has one replacement character for every byte that is not UTF-8.
            return re.sub("[\udc80-\udcff]", "\ufffd", base64.b64decode(node.value).decode(errors="surrogateescape"))
    # PyYAML's own loaders guess a tag. Where one was written, the node is longer than its text.
    start, end = node.start_mark, node.end_mark
    is_bare = not node.style and bool(start and end and end.index - start.index <= len(node.value))
    return _plain(node.value) if is_bare or kind in ("int", "float", "bool", "null") else node.value


def dump(value: Any) -> str:
    """Block style that Kubernetes reads back unchanged, also after it has passed through a Helm template."""
    text: str = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    return text.replace(_HELM_DROPS, r"\x3Cno value>")


def style(text: str) -> str | None:
    """How to write a string. PyYAML adds quotes for its own readings, and these are for Kubernetes'."""
    return "|" if "\n" in text else '"' if _plain(text) != text else None


def as_json(value: Any) -> str:
    """JSON for a reader of YAML, which refuses the surrogate pairs that JSON writes for an emoji."""
    text = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return re.sub(r"[^ -~]", lambda match: f"\\U{ord(match[0]):08x}", text)


def as_received(body: Any) -> Any:
    """What the server reads of Helm's apply. It parses that JSON as YAML, to which U+0085 is a line break."""
    text = json.dumps(body, ensure_ascii=False)
    return convert(root) if "\x85" in text and (root := yaml_nodes.first(text)) else body


def texts(value: Any) -> Iterator[str]:
    """Every string and number inside a value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def at(value: Any, *keys: str) -> Any:
    """What stands below these keys. None where the way ends, or leads through anything but a mapping."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _key(key: Any, node: Node) -> str:
    """JSON's keys are text. Kubernetes writes a float there with the fewest digits that tell 32 bits apart."""
    if isinstance(key, str):
        return key
    if isinstance(key, dict | list):  # Helm refuses it. As JSON, keys inside keys would double at each level.
        return "(not a scalar)"
    if isinstance(key, bool) or not isinstance(key, int | float) or _integer(node.value) is not None:
        return json.dumps(key)
    single = c_float(key).value
    spellings = (f"{single:.{digits}e}" for digits in range(9))
    text = next(spelling for spelling in spellings if c_float(float(spelling)).value == single)
    return f"{float(text):.9g}" if 1e-4 <= abs(single) < 1e6 or not single else text.replace("inf", ".inf")


def _plain(text: str) -> Any:
    if text in _WORDS or not text:
        return _WORDS.get(text)
    if text[0] not in "+-.0123456789" or text.startswith("._"):
        return text
    if (integer := _integer(text)) is not None and integer < 2**63:
        return integer
    digits = text.replace("_", "") if integer is None else str(integer)  # Kubernetes has no unsigned numbers.
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        # Go's JSON writes a whole float as its shortest digits, followed by zeros.
        return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 1e21 else number
    return text


def _integer(text: str) -> int | None:
    """None also for one that does not fit into 64 bits, which Go then tries to read as a float."""
    digits = text.replace("_", "")
    if len(digits) > 100 or not _INTEGER.fullmatch(digits):
        return None
    number = int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
    return number if -(2**63) <= number < 2**64 else None


def _json_stream(text: str, budget: Budget) -> list[Any]:
    text, documents, position = text.strip(), [], 0
    if not text.startswith("{"):
        raise ValueError
    (left := copy(budget)).spend_on_json(text)  # If it turns out to be YAML, it must not be charged twice.
    decoder = json.JSONDecoder(parse_constant=str)  # NaN is no JSON, and to YAML it is text.
    while position < len(text):
        document, end = decoder.raw_decode(text, position)
        documents.append(document)
        position = gap.end() if (gap := _SPACE.match(text, end)) else end
    budget.spend(budget.characters - left.characters, budget.values - left.values)
    if "\\ud" in text or "\\uD" in text:  # Go reads half a surrogate pair as the replacement character.
        documents = json.loads(_SURROGATE.sub("\ufffd", json.dumps(documents, ensure_ascii=False)))
    return documents


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> ScalarNode:
        # Helm trims the white space at a document's end, and puts one line break back.
        is_fragile = _HELM_DROPS in text or text == "\n" or text.removesuffix("\n")[-1:].isspace()
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if is_fragile else style(text))


_Dumper.add_representer(str, _Dumper.text)
