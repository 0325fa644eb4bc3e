"""The change to the BundleDeployment itself."""

import json
import re
from contextlib import suppress
from typing import Any

from provisioner.api import kubeyaml
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import API_VERSION, KIND, LAST_APPLIED, Object
from provisioner.api.patch_spec import Patch
from provisioner.cli.bundle.changes import documents
from provisioner.cli.bundle.changes.compare import Change, compare
from provisioner.cli.bundle.changes.masking import Secrets, secret_values
from provisioner.formats.patches import steps

_URL = re.compile(r'https?://(?:(?P<login>[^/"]*)@)?[^?"]*(?:\?(?P<query>[^"]*))?', re.IGNORECASE)


def find(live: Object | None, stored: Object, secrets: Secrets) -> list[Change]:
    if live is not None and _authored(live) == _authored(stored):
        return []
    learn_secrets(secrets, [stored, live])
    return [
        compare(Ref(API_VERSION, KIND, "", stored["metadata"]["name"]), live and _shown(live), _shown(stored), secrets)
    ]


def _authored(body: Object) -> Object:
    """The parts of a BundleDeployment that a file sets."""
    metadata = body["metadata"]
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if key != LAST_APPLIED}
    fields = {"name": metadata["name"], "labels": metadata.get("labels"), "annotations": annotations}
    return {"metadata": {key: value for key, value in fields.items() if value}, "spec": body["spec"]}


def _shown(body: Object) -> Object:
    """With the values as data: as text, a secret could hide behind quoting or sit in a comment."""
    shown = _authored(body)
    if (values := _values(body)) is not None:
        shown["spec"] = {**body["spec"], "config": {**body["spec"]["config"], "values": values}}
    return shown


def _values(body: Object) -> Any:
    values = kubeyaml.at(body, "spec", "config", "values")
    if not isinstance(values, str):
        return values
    try:
        parsed = documents.load(values)
    except ProvisionerError as error:
        return f"({error})"
    return parsed if parsed[1:] else parsed[0] if parsed else {}


def learn_secrets(secrets: Secrets, bodies: list[Object | None]) -> None:
    secrets.learn(secret_values([_values(body) for body in bodies if body], secrets))
    for body in bodies:
        for entry in patches if isinstance(patches := kubeyaml.at(body, "spec", "patches"), list) else ():
            with suppress(ProvisionerError, ValueError):
                secrets.learn(text for step in steps.read((Patch.model_validate(entry),)) for text in step.secrets())
        for url in _URL.finditer(json.dumps(kubeyaml.at(body, "spec", "source"), ensure_ascii=False, default=str)):
            secrets.learn(filter(None, [url["login"], url["query"]]))  # A query may be a signature.
