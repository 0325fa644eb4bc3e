"""A local folder in place of a source, with its uncommitted edits. Nothing in the folder is changed."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from provisioner.api.errors import SourceError
from provisioner.api.spec import GitSource, Source
from provisioner.formats import helmignore, packing
from provisioner.sources import git, workers
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.git import files, program
from provisioner.sources.layout import Layout, Selection, select
from provisioner.sources.tree import Tree


async def fetch(folder: Path, source: Source, layout: Layout, context: Context) -> Snapshot:
    folder = folder.absolute()
    if not folder.is_dir():
        raise SourceError(f"{folder} is not a folder; name the root of a checkout.")
    origin, selection = f"the folder {folder}", Selection(layout)
    try:
        if source.git:
            digest = await _from_repository(folder, source.git, selection, context)
            return selection.onto(Snapshot(digest, origin, {}))
        digest = await context.cache.store(partial(_copy, folder, packing.is_packaged(source)))
    except SourceError as error:
        raise SourceError(f"{origin}: {error}") from error
    return await select(Snapshot(digest, origin, {}), layout, context)


async def _from_repository(folder: Path, source: GitSource, selection: Selection, context: Context) -> str:
    """Reads what `git add --all` would stage, so that ignored files and line endings are as in the next commit."""
    directory = git.directory_of(source)
    async with program.session(context, folder) as session:
        tree = await workers.run(partial(_stage, folder, session.folder.absolute()))
        if len(tree) > 40:
            await session.use_sha256()
        return await session.while_alive(
            context.cache.store(partial(files.select, session, tree, directory, selection))
        )


def _stage(folder: Path, scratch: Path) -> str:
    """The new index and objects go to `scratch`. Returns the tree's hash."""
    # In a hook, git has set these for another repository.
    inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}

    def run(*arguments: str) -> str:
        settings = ("-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", "-c", "core.safecrlf=false")
        command = [program.require("git"), *settings, *arguments]
        result = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        if result.returncode:
            raise SourceError(f"git failed: {' '.join(result.stderr.decode(errors='replace').split())[-600:]}")
        return os.fsdecode(result.stdout).removesuffix("\n")

    if (folder / ".git").exists():
        index, objects = (folder / run("rev-parse", "--git-path", name) for name in ("index", "objects"))
        if index.exists():  # It knows the files that are tracked although ignored, or not checked out.
            shutil.copy2(index, scratch / "index")
        (scratch / "objects/info").mkdir()
        (scratch / "objects/info/alternates").write_bytes(bytes(objects) + b"\n")
        environment |= {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_OBJECT_DIRECTORY": str(scratch / "objects")}
    else:
        environment |= {"GIT_DIR": str(scratch), "GIT_WORK_TREE": str(folder)}
        (scratch / "config").write_text("[core]\nbare = false\n")
    run("add", "--all")
    return run("write-tree")


def _copy(folder: Path, is_packaged: bool, tree: Tree) -> None:
    """`helm package` would leave out what .helmignore names."""
    rules = helmignore.Rules(folder) if is_packaged and (folder / "Chart.yaml").is_file() else None
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *names) if name != ".git"):
            name = path.relative_to(folder).as_posix()
            if rules and rules.ignore(name):
                continue
            if path.is_symlink():
                tree.link(name, str(path.readlink()))
            elif path.is_file():
                with path.open("rb") as content:
                    tree.add(name, content)
