"""`spec.config.values` as a file for `helm -f`. Helm alone decides what the text means."""

import json
from dataclasses import dataclass
from typing import Any

import yaml

from provisioner.api import kubeyaml
from provisioner.api.errors import ProvisionerError


@dataclass(frozen=True)
class Layer:
    """One values file. Its name is the field that it came from, so that Helm's errors point there."""

    name: str
    text: str
    is_secret: bool = False

    def texts(self) -> set[str]:
        """Its values, or if it cannot be parsed its words, for the redactor."""
        try:
            return set(kubeyaml.texts(kubeyaml.load_all(self.text.encode())))
        except ValueError:
            return {word.strip("\"',[]{}*&!") for word in self.text.split() if not word.endswith(":")}

    def syntax_error_position(self) -> str:
        """Helm's parser omits the line for some errors, and for others gives the one before."""
        try:
            for _ in yaml.parse(self.text, yaml.CSafeLoader):
                pass
        except yaml.MarkedYAMLError as error:
            if mark := error.problem_mark:
                return f"line {mark.line + 1}, column {mark.column + 1}"
        except yaml.YAMLError:
            pass
        return ""


def inline_layers(values: Any) -> list[Layer]:
    name = "spec.config.values"
    if values is None:
        return []
    if isinstance(values, str):
        return [Layer(name, values)]
    if isinstance(values, dict):
        return [Layer(name, kubeyaml.as_json(values))]
    found = "a list" if isinstance(values, list) else json.dumps(values)
    raise ProvisionerError(f"{name} is {found}; write a YAML string or an object, such as `replicaCount: 2`.")
