"""An entry of `spec.patches`. Its fields are those of a kustomization's `patches`."""

from typing import Annotated

from provisioner.api.model import Model
from provisioner.api.schema import Schema

MOST_PATCHES = 128  # A label of the release has one bit for each.

_Pattern = Annotated[str, Schema("A regular expression that must match all of it.", max_length=320)]
_Selector = Annotated[str, Schema("As for kubectl -l.", max_length=1024)]


class PatchTarget(Model):
    group: _Pattern = ""
    version: _Pattern = ""
    kind: _Pattern = ""
    name: _Pattern = ""
    namespace: _Pattern = ""
    label_selector: _Selector = ""
    annotation_selector: _Selector = ""


class PatchOptions(Model):
    allow_name_change: bool = False
    allow_kind_change: bool = False


class Patch(Model):
    target: Annotated[
        PatchTarget | None, Schema("The objects to patch. Without it, a strategic merge patch names its own.")
    ] = None
    patch: Annotated[
        str,
        Schema("A strategic merge patch or a JSON 6902 patch, as YAML or JSON text.", min_length=1, max_length=262144),
    ]
    options: Annotated[PatchOptions, Schema("What a strategic merge patch may change.")] = PatchOptions()
