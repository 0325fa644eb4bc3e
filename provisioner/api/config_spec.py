"""`spec.config` as types: the chart's values, and the objects that more of them come from."""

from typing import Annotated, Any, ClassVar

from pydantic import ConfigDict

from provisioner.api import target_path as paths
from provisioner.api.model import Model, Named, with_name
from provisioner.api.schema import Rule, Schema

# It spans two fields of the spec, so `Spec` lists it. In CEL, `namespace` is a reserved word.
OWN_NAMESPACE_ONLY = Rule(
    "!has(self.config) || !has(self.config.valuesFrom) || self.config.valuesFrom.all(entry, "
    "entry.?secret.?__namespace__.orValue('') in ['', self.installNamespace] && "
    "entry.?configMap.?__namespace__.orValue('') in ['', self.installNamespace])",
    "a namespace in config.valuesFrom must equal installNamespace; write that, or omit it for the system namespace",
)


class ValuesObject(Named):
    model_config = ConfigDict(from_attributes=True)  # Programs may still give a `Named`.

    namespace: Annotated[
        str,
        Schema(
            "It may only be installNamespace, and the object is then read with the bundle's own rights. "
            "The default is the system namespace.",
            max_length=63,
        ),
    ] = ""


class ValuesReference(Model):
    secret: Annotated[ValuesObject | None, with_name(min_length=1)] = None
    config_map: Annotated[ValuesObject | None, with_name(min_length=1)] = None
    key: Annotated[
        str,
        Schema("The key that holds the YAML, or the text for targetPath. The default is values.yaml.", min_length=1),
    ] = "values.yaml"
    target_path: Annotated[
        str,
        Schema(
            r"Put the key's content at this path, such as db.password, as one string. Write \. for a dot in a key.",
            max_length=paths.LONGEST,
        ),
        paths.NO_INDEX,
        paths.WELL_SPELT,
    ] = ""
    optional: Annotated[bool, Schema("Skip this entry while the object or the key is missing.")] = False

    crd_rules: ClassVar = [Rule("has(self.secret) != has(self.configMap)", "set either secret or configMap")]

    @property
    def reference(self) -> tuple[str, str]:
        return ("Secret", self.secret.name) if self.secret else ("ConfigMap", (self.config_map or Named()).name)

    @property
    def namespace(self) -> str:
        """Empty for the system namespace."""
        return (self.secret or self.config_map or ValuesObject()).namespace

    @property
    def object_name(self) -> str:
        """Such as `Secret db`, or `Secret shop/db` with a namespace."""
        kind, name = self.reference
        return f"{kind} {self.namespace}/{name}" if self.namespace else f"{kind} {name}"

    def layer_name(self, index: int) -> str:
        """The field that its keys come from."""
        return entry_field(index) + (".targetPath" if self.target_path else "")


def entry_field(index: int) -> str:
    return f"spec.config.valuesFrom[{index}]"


_ValuesFile = Annotated[
    str,
    Schema(min_length=1, max_length=1024),
    Rule(
        "!self.startsWith('/') && !self.contains('://')",
        "write a path from the chart's folder, such as values-prod.yaml or ../../envs/prod.yaml",
    ),
]


class Config(Model):
    model_config = ConfigDict(extra="allow")

    values: Annotated[
        Any, Schema("The chart's values, as a YAML string (read as `helm -f` reads a file) or an object.")
    ] = None
    values_files: Annotated[
        tuple[_ValuesFile, ...],
        Schema(
            "Values files in the source, from the chart's folder. Later ones win, and valuesFrom wins over them.",
            max_items=64,
        ),
    ] = ()
    values_from: Annotated[
        tuple[ValuesReference, ...],
        Schema("Values from Secrets and ConfigMaps. Later ones win, and `values` wins over all.", max_items=64),
    ] = ()
