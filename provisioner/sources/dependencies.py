"""The step after every source: adds the dependencies that its chart declares but does not hold."""

from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from provisioner.api import semver
from provisioner.api.errors import SourceError
from provisioner.api.spec import Source
from provisioner.formats import tar
from provisioner.sources import workers
from provisioner.sources.auth import TlsFiles, read_tls_files
from provisioner.sources.charts import index, pull, requirements
from provisioner.sources.charts.repository import Repository
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.tree import Tree


def before(previous: Snapshot | None, context: Context) -> Snapshot | None:
    """What the source itself returned last time, which is what it can compare with."""
    fetched = previous and (previous.fetched or previous)
    return fetched if fetched and fetched.digest in context.cache else None


async def build(source: Source, fetched: Snapshot, context: Context, previous: Snapshot | None) -> Snapshot:
    async with AsyncExitStack() as held:
        root = await held.enter_async_context(context.cache.hold(fetched.digest))
        if previous and (previous.fetched or previous).digest == fetched.digest and not previous.floating:
            if not previous.fetched:
                return fetched
            if previous.digest in context.cache:
                return replace(fetched, digest=previous.digest, fetched=fetched, directory="")
        plan = await workers.run(partial(requirements.plan, root, context.limits, fetched.directory))
        if not (plan.copies or plan.downloads or fetched.directory):
            return fetched
        toward = await _connector(source, context)
        ignore_digest = bool(source.helm and source.helm.ignore_index_digest)
        archives: dict[str, str] = {}
        for folder, dependency in plan.downloads:
            with requirements.blaming(dependency.name):
                wanted = semver.Range(dependency.version)
                repository = toward(dependency.repository)
                found = await pull.find(repository, dependency.name, wanted, context, ignore_digest=ignore_digest)
                try:
                    digest = archives[f"{folder}/{dependency.name}-{found.version}.tgz"] = await found.files()
                except index.DigestMismatch as error:
                    if source.helm:
                        raise
                    raise SourceError(f"{error} With this type of source, put it in charts/ instead.") from error
                await held.enter_async_context(context.cache.hold(digest))

        async def assemble() -> str:
            async with AsyncExitStack() as own:  # Other bundles may wait for this after the look that began it ends.
                base = await own.enter_async_context(context.cache.hold(fetched.digest))
                charts = {
                    place: await own.enter_async_context(context.cache.hold(digest))
                    for place, digest in archives.items()
                }
                return await context.cache.store(
                    partial(_fill, [(".", base / fetched.directory), *plan.copies], charts)
                )

        digest = await context.files(("built", fetched.digest, fetched.directory, *archives.items()), assemble)
    floating = any(not semver.is_exact(dependency.version) for _, dependency in plan.downloads)
    return replace(fetched, digest=digest, fetched=fetched, floating=floating, directory="")


async def _connector(source: Source, context: Context) -> Callable[[str], Repository]:
    """Gives a dependency the authorities that the source trusts, and its credentials if it has the same origin."""
    if source.image:
        files = await _authorities(source.image.pull_secret, context)
        further = b"" if source.image.insecure_skip_tls_verify else source.image.certificate_data.encode()
        return partial(Repository.at, tls_files=TlsFiles(b"\n".join(filter(None, (files.ca, further)))))
    if source.http:
        address, auth = source.http.url, source.http.auth
    elif member := source.helm or source.git:
        address, auth = member.repository, member.auth
    else:
        return Repository.at
    try:
        Repository.at(address)
    except SourceError:  # An SSH address, whose key is of no use here.
        return partial(Repository.at, tls_files=await _authorities(auth.secret.name, context))
    identity = await context.identity(auth)
    return Repository.at(address, identity.authorization, auth.insecure_skip_verify, identity.tls_files).toward


async def _authorities(secret: str, context: Context) -> TlsFiles:
    data = await context.read("Secret", secret) if secret else {}
    return await read_tls_files(secret, {"ca.crt": data.get("ca.crt", b"")})


def _fill(copies: list[tuple[str, Path]], archives: dict[str, Path], tree: Tree) -> None:
    size = count = 0

    def counted(folder: Path) -> Iterator[Path]:
        """The limits are on what Helm unpacks in the end, and not on the archives' size."""
        nonlocal size, count
        for path in sorted(entry for entry in folder.rglob("*") if entry.is_file()):
            workers.checkpoint()
            size, count = size + path.stat().st_size, count + 1
            tree.limits.check_unpacked(size)
            tree.limits.check_files(count)
            yield path

    for place, folder in copies:
        for path in counted(folder):
            with path.open("rb") as content:
                tree.add(f"{place}/{path.relative_to(folder)}", content)
    for place, folder in archives.items():  # As archives, because the parent's .helmignore would reach into a folder.
        prefix = "chart/" if (folder / "Chart.yaml").is_file() else ""
        with TemporaryFile(dir=tree.root.parent) as packed:
            tar.write(((f"{prefix}{path.relative_to(folder)}", path) for path in counted(folder)), packed, level=6)
            packed.seek(0)
            tree.add(place, packed)
