"""A chart that ships with the controller."""

from provisioner import assets
from provisioner.api.errors import SourceError
from provisioner.api.spec import Named
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.tree import Tree


async def fetch(source: Named, context: Context, previous: Snapshot | None) -> Snapshot:
    if previous:
        return previous
    names = sorted(each.name for each in assets.BUNDLES.iterdir() if each.is_dir())
    if source.name not in names:
        raise SourceError(f'there is no built-in bundle "{source.name}"; choose from {", ".join(names)}.')
    root = assets.BUNDLES / source.name

    def fill(tree: Tree) -> None:
        for path in root.rglob("*"):
            if path.is_file():
                with path.open("rb") as content:
                    tree.add(str(path.relative_to(root)), content)

    return Snapshot(await context.cache.store(fill), f"the built-in bundle {source.name}", {"name": source.name})
