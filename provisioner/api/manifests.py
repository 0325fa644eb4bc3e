"""Reading and labelling rendered manifests.

This works on YAML nodes and never converts a scalar, because PyYAML and Kubernetes disagree about some
(`1e3`, `0o17`, `=`). What the chart wrote plain stays plain, and what it quoted stays quoted.
"""

import base64
import binascii
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from provisioner.api import kubeyaml
from provisioner.api.names import Object

_SEPARATOR = re.compile(r"^---(?:[ \t]+|\r?$\n?)", re.MULTILINE)
_LEADING_COMMENTS = re.compile(r"(?:#.*\n)*")
# Helm 4 rewrites the YAML for a post-renderer, and adds a line break before the indented lines of a folded text.
_EXTRA_BREAK = re.compile(r"^(\S.*\n)\n(?=\n*[ \t])", re.MULTILINE)
_HOLD_DATA = {
    *(("", kind) for kind in ("PersistentVolumeClaim", "PersistentVolume", "Namespace")),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
}
_STRING, _MAP = "tag:yaml.org,2002:str", "tag:yaml.org,2002:map"


@dataclass(frozen=True, order=True)
class Ref:
    api_version: str
    kind: str
    namespace: str  # Empty where the manifest names none.
    name: str

    @classmethod
    def of(cls, body: Object) -> "Ref":
        metadata = found if isinstance(found := body.get("metadata"), dict) else {}
        fields = (body.get("apiVersion"), body.get("kind"), metadata.get("namespace"), metadata.get("name"))
        return cls(*(str(each or "") for each in fields))

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """The same for every version of the object's API."""
        return self.group, self.kind, self.namespace, self.name

    @property
    def holds_data(self) -> bool:
        """Deleting one of these destroys what no chart can bring back."""
        return (self.group, self.kind) in _HOLD_DATA

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self._root: Node | None = None
        with suppress(yaml.YAMLError):  # Passed on as it is, for Helm to judge.
            self._root = yaml.compose(text, yaml.CSafeLoader)

    def refs(self) -> list[Ref]:
        return [_ref(each) for each in _objects(self._root)]

    @property
    def hook_events(self) -> set[str]:
        lists = [
            _text(_child(_child(each, "metadata"), "annotations"), "helm.sh/hook") for each in _objects(self._root)
        ]
        return {event.strip() for each in lists if each for event in each.split(",")}

    @property
    def is_hook(self) -> bool:
        return bool(self.hook_events)

    def rewritten(self, change: Callable[[Object], Object]) -> "Document":
        before = self.bodies()
        after = [change(each) for each in before]
        if after == before:
            return self
        comments = _LEADING_COMMENTS.match(self.text)
        body = {"apiVersion": "v1", "kind": "List", "items": after} if after[1:] else after[0]
        return Document((comments[0] if comments else "") + kubeyaml.dump(body))

    def bodies(self) -> list[Object]:
        return [kubeyaml.convert(each) for each in _objects(self._root)]

    def secrets(self) -> Iterator[str]:
        """Every value of every Secret, however wrongly it is typed."""
        for each in _objects(self._root):
            if _text(each, "kind") == "Secret":
                yield from _leaves(_child(each, "stringData"))
                for encoded in _leaves(_child(each, "data")):
                    yield from with_decoded(encoded)

    def labelled(self, labels: Mapping[str, str], *, from_helm_4: bool) -> str:
        objects = list(_objects(self._root))
        if self._root is None or not objects:
            return self.text
        for each in objects:
            metadata = _own_mapping(each, "metadata")
            target = _own_mapping(metadata, "labels") if metadata else None
            if target is not None:
                for key, value in labels.items():
                    _put(target, key, ScalarNode(_STRING, value, style='"'))
        _make_safe_to_emit(self._root, set(), from_helm_4)
        comments = _LEADING_COMMENTS.match(self.text)
        body: str = yaml.serialize(self._root, Dumper=yaml.CSafeDumper, width=2**30, allow_unicode=True)
        return (comments[0] if comments else "") + body.removesuffix("\n...\n").removesuffix("\n") + "\n"


def unlisted(document: Any) -> Iterator[Any]:
    """A parsed document's objects: none if it is empty, and the items if it is a List."""
    if isinstance(document, dict) and str(document.get("kind")).endswith("List") and "items" in document:
        for each in document["items"] or []:
            yield from unlisted(each)
    elif document is not None:
        yield document


def split(manifest: str) -> list[Document]:
    return [Document(text) for text in _SEPARATOR.split(manifest) if text.strip()]


def join(texts: list[str]) -> str:
    return "".join(f"---\n{text}" + ("" if text.endswith("\n") else "\n") for text in texts)


def with_decoded(encoded: str) -> Iterator[str]:
    yield encoded
    with suppress(binascii.Error, ValueError):
        yield base64.b64decode(encoded).decode()


def _objects(node: Node | None) -> Iterator[MappingNode]:
    if not isinstance(node, MappingNode):
        return
    items = _child(node, "items")
    if _text(node, "kind").endswith("List") and isinstance(items, SequenceNode):
        for item in items.value:
            yield from _objects(item)
    elif _text(node, "kind"):
        yield node


def _ref(node: MappingNode) -> Ref:
    metadata = _child(node, "metadata")
    return Ref(_text(node, "apiVersion"), _text(node, "kind"), _text(metadata, "namespace"), _text(metadata, "name"))


def _child(node: Node | None, key: str) -> Node | None:
    if not isinstance(node, MappingNode):
        return None
    children: dict[str, Node] = {name.value: value for name, value in node.value if isinstance(name, ScalarNode)}
    if key in children or "<<" not in children:
        return children.get(key)
    merged = children["<<"]
    sources = merged.value if isinstance(merged, SequenceNode) else [merged]
    return next(filter(None, (_child(each, key) for each in sources)), None)


def _is_null(node: Node | None) -> bool:
    return node is None or node.tag.endswith(":null")


def _text(node: Node | None, key: str) -> str:
    child = _child(node, key)
    return str(child.value) if isinstance(child, ScalarNode) and not _is_null(child) else ""


def _leaves(node: Node | None) -> Iterator[str]:
    if isinstance(node, MappingNode):
        for _, value in node.value:
            yield from _leaves(value)
    elif isinstance(node, SequenceNode):
        for value in node.value:
            yield from _leaves(value)
    elif node is not None and not _is_null(node):
        yield node.value


def _put(node: MappingNode, key: str, value: Node) -> None:
    node.value = [pair for pair in node.value if pair[0].value != key] + [(ScalarNode(_STRING, key), value)]


def _own_mapping(node: MappingNode, key: str) -> MappingNode | None:
    """A copy, because an anchor may share the labels with a selector. None for a wrong type."""
    child = _child(node, key)
    if not (isinstance(child, MappingNode) or _is_null(child)):
        return None
    copy = MappingNode(_MAP, list(child.value) if isinstance(child, MappingNode) else [])
    if any(name.value == key for name, _ in node.value):
        node.value = [(name, copy if name.value == key else value) for name, value in node.value]
    else:
        _put(node, key, copy)
    return copy


def _make_safe_to_emit(node: Node, seen: set[int], from_helm_4: bool) -> None:
    """In flow style the emitter quotes some plain scalars, and it may refold folded ones."""
    if isinstance(node, ScalarNode):
        if node.style == ">":
            node.style = '"'
            if from_helm_4:
                node.value = _EXTRA_BREAK.sub(r"\1", node.value)
    elif isinstance(node, MappingNode | SequenceNode) and id(node) not in seen:
        seen.add(id(node))
        node.flow_style = False
        for item in node.value:
            for child in item if isinstance(item, tuple) else (item,):
                _make_safe_to_emit(child, seen, from_helm_4)
