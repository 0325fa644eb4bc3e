"""A folder of a git repository, at a branch, a tag or a commit."""

from functools import partial
from pathlib import PurePosixPath

from provisioner.api.errors import SourceError
from provisioner.api.spec import GitSource
from provisioner.sources import workers
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.git import address, files, login, objects, program, refs
from provisioner.sources.git.remote import Remote
from provisioner.sources.layout import ONE_FOLDER, Layout, Selection
from provisioner.sources.verify import git as signatures
from provisioner.sources.verify.failure import Unverified
from provisioner.sources.verify.trust import ANYONE, Trust


def directory_of(source: GitSource) -> str:
    directory = PurePosixPath(source.directory)
    if directory.is_absolute() or ".." in directory.parts:
        raise SourceError("directory must be a path inside the repository, with no leading / and no '..'.")
    return "/".join(directory.parts)


async def fetch(
    source: GitSource, context: Context, previous: Snapshot | None, layout: Layout = ONE_FOLDER, trust: Trust = ANYONE
) -> Snapshot:
    where, (kind, name) = address.parse(source.repository), refs.wanted(source.ref)
    directory, selection = directory_of(source), Selection(layout)
    if previous and kind == "commit" and previous.marker.startswith(name):
        return previous
    tag_object = signer = ""
    try:
        credentials = await login.read(where, source.auth, context)
        async with program.session(context, (where.host, where.port), where.path) as git:
            remote = Remote(git, where, credentials, context.shared.retries)
            if kind == "commit":
                wanted, download = name, partial(_fetch_commit, remote, name)
            else:
                listing = await remote.list_refs(kind)
                wanted = context.tally.revision = await workers.run(partial(refs.find, listing, kind, name))
                if trust.git and kind == "tag":  # It can be signed anew while its commit stays.
                    tag_object = await workers.run(partial(refs.find_unpeeled, listing, name))
                if previous and previous.marker == (tag_object or wanted):
                    return previous
                download = partial(remote.fetch_ref, refs.PREFIXES[kind] + name)
            key = "git", where, credentials, kind, name, tag_object
            async with objects.of_commit(git, context, key, wanted, download) as commit:
                if trust.git:
                    context.tally.revision = commit
                    signer = await signatures.verify(git, commit, trust.git, source.ref.tag, tag_object)
                fill = partial(files.select, git, commit, directory, selection)
                digest = await git.while_alive(context.cache.store(fill))
    except Unverified:
        raise
    except SourceError as error:
        raise SourceError(f"{where.public}: {error}") from error
    folder = f"{directory} of " if directory else ""
    named = "" if kind == "commit" else f"{kind} {name}, "
    pinned = {
        "repository": where.public,
        **({"directory": source.directory} if source.directory else {}),
        "ref": {"commit": commit},
    }
    origin = f"{folder}{where.public} at {named}commit {commit[:12]}"
    return selection.onto(Snapshot(digest, origin, pinned, tag_object or commit, signer=signer))


async def _fetch_commit(remote: Remote, digits: str) -> str:
    await remote.list_refs("commit")
    return await remote.fetch_commit(digits)
