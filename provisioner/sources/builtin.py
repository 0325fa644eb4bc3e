"""A chart that ships with the controller."""

import io

from provisioner import assets
from provisioner.api.errors import SourceError
from provisioner.api.spec import Named
from provisioner.formats.stamp import Stamp
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.tree import Tree

# The digest leaves out our version, or each upgrade of the controller would make a revision. The first release's keeps
# the digests that it stored. formats/bundle.py writes the real version and image in when Helm runs.
_NEUTRAL = Stamp("0.1.0")


async def fetch(source: Named, context: Context, previous: Snapshot | None) -> Snapshot:
    if previous:
        return previous
    names = sorted(folder.name for folder in assets.BUNDLES.iterdir() if folder.is_dir())
    if source.name not in names:
        raise SourceError(f'there is no built-in bundle "{source.name}"; choose from {", ".join(names)}.')
    root = assets.BUNDLES / source.name

    def fill(tree: Tree) -> None:
        for path in root.rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                name = str(path.relative_to(root))
                tree.add(name, io.BytesIO(_NEUTRAL.apply(name, path.read_bytes())))

    return Snapshot(await context.cache.store(fill), f"the built-in bundle {source.name}", {"name": source.name})
