"""`spec.config` as Helm's values files: `valuesFrom` in order, and then `values`."""

import json

from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.api.spec import Config
from provisioner.api.values import Layer, inline_layers
from provisioner.sources.context import Context


async def read(config: Config, context: Context) -> list[Layer]:
    layers = []
    for index, each in enumerate(config.values_from):
        field, (kind, name) = f"spec.config.valuesFrom[{index}]", each.reference
        try:
            data = await context.read(kind, name)
        except SourceError as error:
            raise ProvisionerError(f"{field}: {error}") from error
        if each.key not in data:
            keys = ", ".join(sorted(data)) or "none"
            raise ProvisionerError(f'{field}: the {kind} "{name}" has no key {each.key}; it has {keys}.')
        try:
            layers.append(Layer(field, data[each.key].decode(json.detect_encoding(data[each.key])), kind == "Secret"))
        except UnicodeDecodeError:
            raise ProvisionerError(f'{field}: the key {each.key} of the {kind} "{name}" is not UTF-8 text.') from None
    return layers + inline_layers(config.values)
