"""YAML as Kubernetes reads it. PyYAML alone takes `1e3` for text, `12:30` for a number and `=` for an error."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_MOST_NODES = 2_000_000  # Aliases can make a small file enormous.
_HELM_DROPS = "<no value>"  # From every template's output.


def load_all(content: bytes) -> list[Any]:
    """The documents of a YAML or JSON file. Raises ValueError, which never quotes the content."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not UTF-8") from None
    try:
        return list(_json_stream(text))
    except ValueError:
        pass
    try:
        return [convert(each) for each in yaml.compose_all(text, yaml.CSafeLoader)]
    except yaml.MarkedYAMLError as error:
        place = f"at line {mark.line + 1}, column {mark.column + 1}: " if (mark := error.problem_mark) else ""
        raise ValueError(f"{place}{error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("it holds control characters") from None


def convert(root: Node) -> Any:
    budget = _MOST_NODES

    def value(node: Node) -> Any:
        nonlocal budget
        if (budget := budget - 1) < 0:
            raise ValueError("it is too large once its aliases are expanded")
        if isinstance(node, SequenceNode):
            return [value(each) for each in node.value]
        if not isinstance(node, MappingNode):
            assert isinstance(node, ScalarNode)
            return node.value if node.style or _is_tagged_text(node) else _plain(node.value)
        found: dict[str, Any] = {}
        for key, item in node.value:
            if key.tag.endswith(":merge"):
                merged = value(item)
                for each in merged if isinstance(merged, list) else [merged]:
                    found = {**each, **found} if isinstance(each, dict) else found
            else:
                name = value(key)
                found[name if isinstance(name, str) else json.dumps(name)] = value(item)
        return found

    try:
        return value(root)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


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


def texts(value: Any) -> Iterator[str]:
    """Every string and number inside a value."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts(each)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _is_tagged_text(node: ScalarNode) -> bool:
    """`!!str 12`. A node does not say whether its tag was written, but then it is longer than its text."""
    start, end = node.start_mark, node.end_mark
    return node.tag.endswith(":str") and bool(start and end and end.index - start.index > len(node.value))


def _plain(text: str) -> Any:
    if text in _WORDS or not text:
        return _WORDS.get(text)
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return int(number) if number.is_integer() and abs(number) < 1e21 else number
    return text


def _json_stream(text: str) -> Iterator[Any]:
    decoder, rest = json.JSONDecoder(), text.strip()
    if not rest.startswith("{"):
        raise ValueError
    while rest:
        found, end = decoder.raw_decode(rest)
        yield found
        rest = rest[end:].lstrip()


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> ScalarNode:
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, '"' if _HELM_DROPS in text or text.endswith("\n\n") else style(text)
        )


_Dumper.add_representer(str, _Dumper.text)
