"""`spec.config` as Helm's values files: `valuesFrom` in order, and then `values`."""

from provisioner.api.decoding import decode
from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.api.spec import Config
from provisioner.api.values import Layer, inline_layers
from provisioner.sources.context import Context


async def read(config: Config, context: Context) -> list[Layer]:
    layers = []
    for index, entry in enumerate(config.values_from):
        field, (kind, name) = f"spec.config.valuesFrom[{index}]", entry.reference
        try:
            data = await context.read(kind, name)
        except SourceError as error:
            raise ProvisionerError(f"{field}: {error}") from error
        if entry.key not in data:
            keys = ", ".join(sorted(data)) or "none"
            raise ProvisionerError(f'{field}: the {kind} "{name}" has no key {entry.key}; it has {keys}.')
        try:
            layers.append(Layer(field, decode(data[entry.key]), kind == "Secret"))
        except ValueError:
            raise ProvisionerError(f'{field}: the key {entry.key} of the {kind} "{name}" is not UTF-8 text.') from None
    return layers + inline_layers(config.values)
