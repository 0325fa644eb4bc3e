"""Parsed YAML as mappings, and one laid over another as Helm lays values files."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from provisioner.api import kubeyaml
from provisioner.api.names import Object
from provisioner.api.values import Layer


def as_mapping(value: Any) -> Object:
    """Anything else counts as an empty one."""
    return value if isinstance(value, dict) else {}


def overlay(below: Object, above: Object) -> Object:
    """As a later values file lies over an earlier one."""
    return below | {
        key: overlay(as_mapping(below.get(key)), value) if isinstance(value, dict) else value
        for key, value in above.items()
    }


def merged(layers: Sequence[Layer]) -> Object:
    """Values files as one. A later file or document wins."""
    values: Object = {}
    for layer in layers:
        content = layer.text.encode()
        with suppress(ValueError):  # For Helm to report.
            for document in kubeyaml.load_all(content):
                values = overlay(values, as_mapping(document))
    return values
