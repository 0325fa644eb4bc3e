"""A folder of a git repository, at a branch, a tag or a commit."""

from functools import partial
from pathlib import PurePosixPath

from provisioner.api.errors import SourceError
from provisioner.api.spec import GitSource
from provisioner.sources import workers
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.git import address, files, login, program, refs
from provisioner.sources.git.remote import Remote


async def fetch(source: GitSource, context: Context, previous: Snapshot | None) -> Snapshot:
    where, (kind, name) = address.parse(source.repository), refs.wanted(source.ref)
    directory = PurePosixPath(source.directory)
    if directory.is_absolute() or ".." in directory.parts:
        raise SourceError("directory must be a path inside the repository, with no leading / and no '..'.")
    if previous and kind == "commit" and previous.marker.startswith(name):
        return previous
    try:
        credentials = await login.read(where, source.auth, context)
        async with program.session(context, (where.host, where.port), where.path) as git:
            remote = Remote(git, where, credentials, context.shared.retries)
            listing = await remote.list_refs(kind)
            if kind == "commit":
                commit = await remote.fetch_commit(name)
            else:
                tip = await workers.run(partial(refs.find, listing, kind, name))
                context.tally.revision = tip
                if previous and previous.marker == tip:
                    return previous
                commit = await remote.fetch_ref(refs.PREFIXES[kind] + name)
            digest = await git.while_alive(context.cache.store(partial(files.copy, git, commit, directory.parts)))
    except SourceError as error:
        raise SourceError(f"{where.public}: {error}") from error
    folder = f"{directory} of " if directory.parts else ""
    named = "" if kind == "commit" else f"{kind} {name}, "
    pinned = {
        "repository": where.public,
        **({"directory": source.directory} if source.directory else {}),
        "ref": {"commit": commit},
    }
    return Snapshot(digest, f"{folder}{where.public} at {named}commit {commit[:12]}", pinned, commit)
