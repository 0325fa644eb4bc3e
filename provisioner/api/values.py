"""`spec.config.values` as a file for `helm -f`. Helm alone decides what the text means."""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from provisioner.api.errors import ProvisionerError


@dataclass(frozen=True)
class Layer:
    """One values file. Its name is the field that it came from, so that Helm's errors point there."""

    name: str
    text: str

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
        # JSON would write an emoji as a surrogate pair, which Helm's YAML parser refuses.
        text = json.dumps(values, ensure_ascii=False, sort_keys=True)
        return [Layer(name, re.sub(r"[^ -~]", lambda match: f"\\U{ord(match[0]):08x}", text))]
    found = "a list" if isinstance(values, list) else json.dumps(values)
    raise ProvisionerError(f"{name} is {found}; write a YAML string or an object, such as `replicaCount: 2`.")
