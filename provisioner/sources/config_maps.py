"""ConfigMaps in the system namespace, whose keys become files."""

import io
from collections.abc import Sequence
from pathlib import PurePosixPath

from provisioner.api.errors import SourceError
from provisioner.api.spec import ConfigMapSource
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.tree import Tree


async def fetch(sources: Sequence[ConfigMapSource], context: Context) -> Snapshot:
    files: dict[str, tuple[str, bytes]] = {}
    for source in sources:
        name = source.config_map.name
        for key, content in (await context.read("ConfigMap", name)).items():
            path = str(PurePosixPath(source.path, key))
            if path in files:
                raise SourceError(f'the ConfigMaps "{files[path][0]}" and "{name}" both hold {path}; remove one.')
            files[path] = name, content

    def fill(tree: Tree) -> None:
        for path, (_, content) in files.items():
            tree.add(path, io.BytesIO(content))

    names = [source.config_map.name for source in sources]
    return Snapshot(
        await context.cache.store(fill),
        f"the ConfigMap{'s' if names[1:] else ''} {', '.join(names)}",
        [source.model_dump(by_alias=True, exclude_defaults=True) for source in sources],
    )
