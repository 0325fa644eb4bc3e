"""`spec.config` as Helm's values files: `valuesFrom` in order, and then `values`."""

import re
from dataclasses import dataclass, field
from functools import partial

from provisioner import threads
from provisioner.api import target_path
from provisioner.api.config_spec import Config, ValuesReference, entry_field
from provisioner.api.decoding import decode
from provisioner.api.errors import ProvisionerError
from provisioner.api.text import some_of
from provisioner.api.values import Layer, inline_layers
from provisioner.cluster import objects
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.references.spelling import is_misspelling
from provisioner.sources.context import Context

_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?")
_MOST_KEYS = 20

Data = dict[str, bytes]


class OutOfReach(ProvisionerError):
    """An object in installNamespace is missing or refused. The namespace or the account may be the real cause."""


class Refused(OutOfReach):
    """The bundle's account may not read it. No watch tells when that right has been granted."""


@dataclass(frozen=True)
class Home:
    """A bundle's installNamespace, and the cluster with the rights that count there."""

    namespace: str
    cluster: Cluster


@dataclass(frozen=True)
class Values:
    layers: list[Layer] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # A sentence for each optional entry that gave nothing.
    warnings: list[str] = field(default_factory=list)  # For those of them that look like a mistake.


async def read(config: Config, context: Context) -> list[Layer]:
    """As `collect`, for entries that name no namespace. Only here because release 0.1.0 offered it."""
    return (await collect(config, context, Home("", context.cluster))).layers


async def collect(config: Config, context: Context, home: Home) -> Values:
    for index, entry in enumerate(config.values_from):
        _check(entry_field(index), entry, home)
    values = Values()
    found: dict[str, Data | None] = {}  # Each is read once, so that a user and its password are of one version.
    for index, entry in enumerate(config.values_from):
        where = entry_field(index)
        if entry.object_name not in found:
            found[entry.object_name] = await _read_object(where, entry, context, home)
        data = found[entry.object_name]
        if data is not None and entry.key in data:
            content = data[entry.key]
            values.layers.append(await threads.compute(len(content), partial(_layer, index, entry, content)))
            continue
        absence = _absence(entry, data, context.system_namespace)
        if not entry.optional:
            advice = "; create it there." if data is None else _advice_on_key(entry, data, config)
            raise (OutOfReach if entry.namespace else ProvisionerError)(f"{where}: {absence}{advice or '.'}")
        values.skipped.append(f"Skipped the optional {where}: {absence}.")
        if data and (advice := _advice_on_key(entry, data, config)):
            values.warnings.append(f"{where}: this optional entry is skipped, because {absence}{advice}")
    values.layers.extend(inline_layers(config.values))
    return values


def _check(where: str, entry: ValuesReference, home: Home) -> None:
    """An older CRD lets a foreign namespace or a bad path through."""
    kind, name = entry.reference
    if entry.namespace not in ("", home.namespace):
        raise ProvisionerError(
            f'{where}: the namespace "{entry.namespace}" is not spec.installNamespace; '
            "write that, or omit it for the system namespace."
        )
    if not _NAME.fullmatch(name):  # An optional entry would wait for it for ever.
        raise ProvisionerError(
            f'{where}: no {kind} can be named "{name}"; write its name alone, and any namespace under `namespace`.'
        )
    if entry.target_path:
        try:
            target_path.keys(entry.target_path)
        except ValueError as error:
            raise ProvisionerError(f"{where}: {error}.") from None


async def _read_object(where: str, entry: ValuesReference, context: Context, home: Home) -> Data | None:
    kind, name = entry.reference
    cluster = home.cluster if entry.namespace else context.cluster
    # To take an outage for an absence would upgrade the release without these values.
    read_data = objects.read_data_strictly if entry.optional else objects.read_data
    try:
        return await read_data(cluster, kind, entry.namespace or context.system_namespace, name)
    except ApiError as error:
        if error.code == 403 and entry.namespace:  # The server's words name the account, the verb and the resource.
            raise Refused(f"{where}: {error}; grant that right with a Role there.") from error
        raise


def _layer(index: int, entry: ValuesReference, content: bytes) -> Layer:
    kind, name = entry.reference
    try:
        text = content.decode() if entry.target_path else decode(content)
    except ValueError:
        advice = "; Helm's values hold only text, so store it in base64" if entry.target_path else ""
        raise ProvisionerError(
            f'{entry_field(index)}: the key {entry.key} of the {kind} "{name}" is not UTF-8 text{advice}.'
        ) from None
    if entry.target_path:
        text = target_path.values_file(entry.target_path, text)
    return Layer(entry.layer_name(index), text, kind == "Secret")


def _absence(entry: ValuesReference, data: Data | None, system_namespace: str) -> str:
    kind, name = entry.reference
    if data is None:
        return f'the {kind} "{name}" does not exist in the namespace {entry.namespace or system_namespace}'
    return f'the {kind} "{name}" has no key {entry.key}; it has {some_of(sorted(data), _MOST_KEYS) or "none"}'


def _advice_on_key(entry: ValuesReference, data: Data, config: Config) -> str:
    """The end of a sentence, if the missing key looks like a mistake. A key that another entry reads is none."""
    taken = {other.key for other in config.values_from if other.object_name == entry.object_name}
    unread = sorted(data.keys() - taken)
    if meant := next((key for key in unread if is_misspelling(entry.key, key)), None):
        return f"; did you mean {meant}?"
    if unread and entry.target_path and "key" not in entry.model_fields_set:
        return "; set `key` to the one that belongs at targetPath."
    return ""
