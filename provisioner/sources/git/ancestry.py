"""Whether a branch has moved past a commit that no look happened to see."""

import asyncio

from provisioner.api.spec import GitSource
from provisioner.sources.context import Context
from provisioner.sources.git import address, login, program, refs
from provisioner.sources.git.remote import Remote

DEPTH = 100


async def find(source: GitSource, tip: str, digits: str, context: Context) -> str:
    """The whole hash, if the branch is still at `tip` and one of its last commits starts with these digits."""
    where = address.parse(source.repository)
    credentials = await login.read(where, source.auth, context)
    async with program.session(context, (where.host, where.port), where.path) as git:
        remote = Remote(git, where, credentials, context.shared.retries)
        await remote.list_refs("branch")
        listing = await remote.last_commits(refs.PREFIXES["branch"] + source.ref.branch, DEPTH)
        commits = (await asyncio.to_thread(listing.read_text)).split()
    return next((commit for commit in commits if commit.startswith(digits)), "") if commits[:1] == [tip] else ""
