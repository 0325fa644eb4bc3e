"""The ref that a spec asks for, and its place in the server's list."""

import difflib
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from provisioner.api.errors import SourceError
from provisioner.api.spec import GitRef
from provisioner.sources import workers

PREFIXES = {"branch": "refs/heads/", "tag": "refs/tags/"}
_NOT_IN_A_NAME = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^/|[/.]$")
_MOST_SHOWN = 10


def wanted(ref: GitRef) -> tuple[str, str]:
    """The kind (branch, tag or commit) and the name."""
    given = [(kind, name) for kind, name in ref if name]
    if len(given) != 1:
        raise SourceError("set exactly one of ref.branch, ref.tag and ref.commit.")
    [(kind, name)] = given
    if kind == "commit":
        if not re.fullmatch("[0-9a-fA-F]{7,64}", name):
            raise SourceError("ref.commit must be 7 or more digits of a hash; a name goes in branch or tag.")
        return kind, name.lower()
    if _NOT_IN_A_NAME.search(name):
        raise SourceError(f"{name!r} is not a valid name for a {kind}; write one exact name, not a pattern.")
    return kind, name


def find(listing: Path, kind: str, name: str) -> str:
    """The commit that a name has in the output of ls-remote."""
    commits = {}
    with listing.open(encoding="utf-8", errors="replace") as lines:
        for line in workers.paced(lines):
            commit, _, ref = line.rstrip("\n").partition("\t")
            # An annotated tag is followed by NAME^{}, its commit.
            commits[ref.removeprefix(PREFIXES[kind]).removesuffix("^{}")] = commit
    if name in commits:
        return commits[name]
    raise SourceError(f'there is no {kind} "{name}"; {choices(name, commits, "the repository")}.')


def find_unpeeled(listing: Path, tag: str) -> str:
    """The tag's own object, or for a lightweight tag, its commit."""
    with listing.open(encoding="utf-8", errors="replace") as lines:
        ending = f"\t{PREFIXES['tag']}{tag}\n"
        return next((line.removesuffix(ending) for line in workers.paced(lines) if line.endswith(ending)), "")


def choices(name: str, names: Collection[str], holder: str) -> str:
    """What could have been meant, nearest first."""
    if not names:
        return f"{holder} has none"
    near = difflib.get_close_matches(name, list(islice(names, 20_000)), _MOST_SHOWN, cutoff=0)
    more = f" and {len(names) - len(near):,} more" if len(names) > len(near) else ""
    return f"{holder} has {', '.join(choice[:255].encode(errors='replace').decode() for choice in near)}{more}"
