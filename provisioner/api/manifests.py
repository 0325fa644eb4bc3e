"""Reading and labelling rendered manifests.

This works on YAML nodes, because PyYAML and Kubernetes disagree about some
scalars (`1e3`, `0o17`, `=`), and because most callers need only a few fields of a large document.
"""

import base64
import binascii
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from provisioner.api import kubeyaml, yaml_limits, yaml_nodes
from provisioner.api.names import Object
from provisioner.api.yaml_limits import Budget
from provisioner.api.yaml_nodes import child

_SEPARATOR = re.compile(r"^---(?:[ \t]+|\r?$\n?)", re.MULTILINE)
_LEADING_COMMENTS = re.compile(r"(?:#.*\n)*")
_SOURCE = re.compile(r"\s*# Source: (.{1,300})")
# Helm 4 rewrites the YAML for a post-renderer, and adds a line break before the indented lines of a folded text.
_EXTRA_BREAK = re.compile(r"^(\S.*\n)\n(?=\n*[ \t])", re.MULTILINE)
DATA_KINDS = (  # By group and kind.
    *(("", kind) for kind in ("PersistentVolumeClaim", "PersistentVolume", "Namespace")),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
)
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
        return cls(*(str(field or "") for field in fields))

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
        return (self.group, self.kind) in DATA_KINDS

    @property
    def holds_objects(self) -> bool:
        """Other objects go with it, or lose their data."""
        return self.holds_data and self.kind != "PersistentVolumeClaim"

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class Document:
    def __init__(self, text: str, budget: Budget | None = None, template: str = "") -> None:
        """Raises ContentError if it is over a limit. Other faults are passed on as they are, for Helm to judge."""
        self.text = text
        self._root: Node | None = None
        template = source[1] if (source := _SOURCE.match(text)) else template
        with suppress(yaml.YAMLError), yaml_limits.naming(f"The output of {template}" if template else "The manifest"):
            self._root = yaml_nodes.first(text, budget)

    def refs(self) -> list[Ref]:
        return [_ref(node) for node in _objects(self._root)]

    @property
    def hook_events(self) -> set[str]:
        """Helm looks at the document, and not at the items of a List."""
        events = _text(child(child(self._root, "metadata"), "annotations"), "helm.sh/hook")
        return {event.strip().lower() for event in events.split(",")} if events else set()

    @property
    def is_hook(self) -> bool:
        return bool(self.hook_events)

    def kept_refs(self) -> list[Ref]:
        """The objects that `helm uninstall` leaves."""
        return [_ref(node) for node in _objects(self._root) if _policy(node) == "keep"]

    def rewritten(self, change: Callable[[Object], Object]) -> "Document":
        before = self.bodies()
        after = [change(body) for body in before]
        if after == before:
            return self
        comments = _LEADING_COMMENTS.match(self.text)
        body = {"apiVersion": "v1", "kind": "List", "items": after} if after[1:] else after[0]
        return Document((comments[0] if comments else "") + kubeyaml.dump(body))

    def bodies(self) -> list[Object]:
        return [kubeyaml.convert(node) for node in _objects(self._root)]

    def body_of(self, ref: Ref) -> Object:
        """`ref` has its real namespace, which the manifest may leave out."""
        namesakes = {listed.namespace: node for listed, node in self._nodes[ref.kind, ref.name]}
        body: Object = kubeyaml.convert(
            namesakes.get(ref.namespace) or namesakes.get("") or next(iter(namesakes.values()))
        )
        return body

    @cached_property
    def _nodes(self) -> dict[tuple[str, str], list[tuple[Ref, MappingNode]]]:
        """By kind and name, since a List may be long."""
        found: dict[tuple[str, str], list[tuple[Ref, MappingNode]]] = {}
        for node in _objects(self._root):
            found.setdefault(((ref := _ref(node)).kind, ref.name), []).append((ref, node))
        return found

    def secrets(self) -> Iterator[str]:
        """Every value of every Secret, however wrongly it is typed."""
        for node in _objects(self._root):
            if _text(node, "kind") == "Secret":
                yield from _leaves(child(node, "stringData"))
                for encoded in _leaves(child(node, "data")):
                    yield from with_decoded(encoded)

    def labelled(self, labels: Mapping[str, str], *, from_helm_4: bool) -> str:
        root = None
        with suppress(yaml.YAMLError):  # The emitter needs the tags that PyYAML's own loader guesses.
            root = yaml.compose(self.text, yaml.CSafeLoader)
        objects = list(_objects(root))
        if root is None or not objects:
            return self.text
        for node in objects:
            metadata = _own_mapping(node, "metadata")
            target = _own_mapping(metadata, "labels") if metadata else None
            if target is not None:
                for key, value in labels.items():
                    _put(target, key, ScalarNode(_STRING, value, style='"'))
        _make_safe_to_emit(root, set(), from_helm_4)
        comments = _LEADING_COMMENTS.match(self.text)
        body: str = yaml.serialize(root, Dumper=yaml.CSafeDumper, width=2**30, allow_unicode=True)
        return (comments[0] if comments else "") + body.removesuffix("\n...\n").removesuffix("\n") + "\n"


def unlisted(document: Any) -> Iterator[Any]:
    """A parsed document's objects: none if it is empty, and the items if it is a List."""
    if isinstance(document, dict) and str(document.get("kind")).endswith("List") and "items" in document:
        implied = {"apiVersion": document.get("apiVersion"), "kind": str(document["kind"]).removesuffix("List")}
        items = document["items"] or []
        for item in items if isinstance(items, list) else [items]:
            is_bare = isinstance(item, dict) and not item.get("kind") and not item.get("apiVersion")
            yield from unlisted(item | implied if is_bare else item)
    elif document is not None:
        yield document


def split(manifest: str, budget: Budget | None = None) -> list[Document]:
    budget = budget or Budget()
    with yaml_limits.naming("The manifest"):
        Budget().spend(len(manifest))  # Splitting holds the GIL.
    return [Document(text, budget) for text in texts_of(manifest)]


def texts_of(manifest: str) -> list[str]:
    is_json_lines = manifest.startswith("{") and not _SEPARATOR.search(manifest)  # As rukpak wrote them.
    return [text for text in (manifest.split("\n") if is_json_lines else _SEPARATOR.split(manifest)) if text.strip()]


def join(texts: list[str]) -> str:
    return "".join(f"---\n{text}" + ("" if text.endswith("\n") else "\n") for text in texts)


def with_decoded(encoded: str) -> Iterator[str]:
    yield encoded
    with suppress(binascii.Error, ValueError):
        yield base64.b64decode(encoded).decode()


def _objects(node: Node | None) -> Iterator[MappingNode]:
    if not isinstance(node, MappingNode):
        return
    items = child(node, "items")
    if _text(node, "kind").endswith("List") and isinstance(items, SequenceNode):
        implied = {"apiVersion": _text(node, "apiVersion"), "kind": _text(node, "kind").removesuffix("List")}
        for item in items.value:
            if isinstance(item, MappingNode) and not any(_text(item, key) for key in implied):
                for key, value in implied.items():  # The items of a typed list, such as SecretList, may leave it out.
                    _put(item, key, ScalarNode(_STRING, value, style='"'))
            yield from _objects(item)
    elif _text(node, "kind"):
        yield node


def _ref(node: MappingNode) -> Ref:
    metadata = child(node, "metadata")
    return Ref(_text(node, "apiVersion"), _text(node, "kind"), _text(metadata, "namespace"), _text(metadata, "name"))


def _policy(node: MappingNode) -> str:
    return _text(child(child(node, "metadata"), "annotations"), "helm.sh/resource-policy").strip().lower()


def _is_null(node: Node | None) -> bool:
    return node is None or (isinstance(node, ScalarNode) and kubeyaml.scalar(node) is None)


def _text(node: Node | None, key: str) -> str:
    found = child(node, key)
    value = kubeyaml.scalar(found) if isinstance(found, ScalarNode) else None
    return "" if found is None or value is None else value if isinstance(value, str) else str(found.value)


def _leaves(node: Node | None) -> Iterator[str]:
    if isinstance(node, MappingNode):
        for _, value in node.value:
            yield from _leaves(value)
    elif isinstance(node, SequenceNode):
        for value in node.value:
            yield from _leaves(value)
    elif isinstance(node, ScalarNode) and (value := kubeyaml.scalar(node)) is not None:
        yield node.value
        if isinstance(value, str) and value != node.value:
            yield value


def _put(node: MappingNode, key: str, value: Node) -> None:
    node.value = [pair for pair in node.value if pair[0].value != key] + [(ScalarNode(_STRING, key), value)]


def _own_mapping(node: MappingNode, key: str) -> MappingNode | None:
    """A copy, because an anchor may share the labels with a selector. None for a wrong type."""
    found = child(node, key)
    if not (isinstance(found, MappingNode) or _is_null(found)):
        return None
    copy = MappingNode(_MAP, list(found.value) if isinstance(found, MappingNode) else [])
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
            for inner in item if isinstance(item, tuple) else (item,):
                _make_safe_to_emit(inner, seen, from_helm_4)
