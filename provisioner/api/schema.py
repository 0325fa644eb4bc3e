"""Annotations that say what a CRD demands of a field, and the OpenAPI schema of a type that carries them.

pydantic ignores these annotations, so the types read whatever an API server has stored. Defaults stay out of the
schema, because the API server would write them into every object.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from provisioner.api.names import Object

_RULES = "x-kubernetes-validations"
_OPEN = "x-kubernetes-preserve-unknown-fields"
_EXTENSIONS = {"keeps_unknown": _OPEN, "list_type": "x-kubernetes-list-type", "list_keys": "x-kubernetes-list-map-keys"}
_PLAIN: dict[object, Object] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    object: {"type": "object"},
    dict[str, Any]: {"type": "object", _OPEN: True},
    Any: {_OPEN: True},
    int | str: {"x-kubernetes-int-or-string": True},
}


class Schema:
    """A description, and OpenAPI's keywords in snake case, such as `max_length`. Of several, the later one wins.

    `required` overrides whether the field has a default. `fields` says more about an object's own fields, for a type
    that has other limits in other places.
    """

    def __init__(
        self,
        description: str = "",
        *,
        required: bool | None = None,
        fields: Mapping[str, "Schema"] | None = None,
        **keywords: object,
    ) -> None:
        self.required = required
        self.fields = fields or {}
        self.keywords: Object = {"description": description} if description else {}
        self.keywords |= {_EXTENSIONS.get(name) or to_camel(name): value for name, value in keywords.items()}


@dataclass(frozen=True)
class Rule:
    """CEL that must be true, and what to write instead. A model lists those that span its fields in `crd_rules`."""

    expression: str
    message: str


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`. It shows the field, or what the JSONPath `inside` finds in it."""

    position: int
    name: str
    inside: str = ""
    type: str = "string"
    wide: bool = False


def schema_of(annotation: Any) -> Object:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _annotate(schema_of(arguments[0]), arguments[1:])
    if origin in (Union, UnionType) and NoneType in arguments:
        [present] = [argument for argument in arguments if argument is not NoneType]
        return schema_of(present)
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin in (tuple, list):
        return {"type": "array", "items": schema_of(arguments[0])}
    if origin is dict and arguments[1] is not Any:
        return {"type": "object", "additionalProperties": schema_of(arguments[1])}
    if origin is None and annotation not in _PLAIN and issubclass(annotation, BaseModel):
        return _model_schema(annotation)
    return dict(_PLAIN[annotation])


def columns_of(model: type[BaseModel], path: str = "") -> Iterator[tuple[str, Column]]:
    """Each column with its whole JSONPath. It does not look inside lists, or inside fields that may be None."""
    for field in model.model_fields.values():
        here = f"{path}.{field.alias}"
        yield from ((here + note.inside, note) for note in field.metadata if isinstance(note, Column))
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from columns_of(field.annotation, here)


def _model_schema(model: type[BaseModel]) -> Object:
    schema: Object = {"type": "object", "properties": {}}
    for field in model.model_fields.values():
        name = str(field.alias)
        schema["properties"][name] = schema_of(field.annotation)
        _annotate_field(schema, name, [Schema(required=field.is_required()), *field.metadata])
    return _annotate(schema, getattr(model, "crd_rules", ()))


def _annotate_field(parent: Object, name: str, notes: Sequence[object]) -> None:
    parent["properties"][name] = _annotate(parent["properties"][name], notes)
    demands = [note.required for note in notes if isinstance(note, Schema) and note.required is not None]
    if demands:
        others = [other for other in parent.pop("required", []) if other != name]
        if required := [*others, name] if demands[-1] else others:
            parent["required"] = required


def _annotate(schema: Object, notes: Sequence[object]) -> Object:
    for note in notes:
        if isinstance(note, Rule):
            schema.setdefault(_RULES, []).append({"rule": note.expression, "message": note.message})
        elif isinstance(note, Schema):
            schema.update(note.keywords)
            for name, inner in note.fields.items():
                _annotate_field(schema, name, [inner])
    # A reader wants the description first, and the long parts last.
    return dict(sorted(schema.items(), key=lambda item: (item[0] != "description", item[0] in ("properties", "items"))))
