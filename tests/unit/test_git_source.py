"""The git source without a cluster, and so without the CRD's rules in front of it."""

import asyncio
import base64
import hmac
import random

import pytest

from provisioner.api.errors import SourceError
from provisioner.api.spec import GitSource
from provisioner.sources import git
from provisioner.sources.cache import Cache
from provisioner.sources.context import Context
from provisioner.sources.git import address, login, program
from provisioner.sources.limits import MIB, Limits
from tests.support import charts
from tests.support.git import Repository, source


@pytest.fixture
def context(tmp_path):
    limits = Limits(download_bytes=MIB, files=200)
    yield Context(None, "", limits, Cache(tmp_path / "cache", limits))
    assert not list((tmp_path / "cache").glob("scratch-*"))


def start(context, wanted, previous=None):
    return git.fetch(GitSource.model_validate(wanted["git"]), context, previous)


def fetch(context, wanted, previous=None):
    return asyncio.run(start(context, wanted, previous))


def files(context, wanted):
    with context.cache.use(fetch(context, wanted).digest) as root:
        return charts.read(root)


@pytest.mark.parametrize(
    ("text", "url", "port"),
    [
        ("HTTPS://u:p@ss@Git.example/a b.git", "https://git.example/a%20b.git", 443),
        ("ssh://git.example:2222/~a/b", "ssh://git@git.example:2222/~a/b", 2222),
        ("ssh://me@[::1]/a", "ssh://me@[::1]/a", 22),
        ("me@git.example:team/a.git", "me@git.example:team/a.git", 22),
        ("git.example:2222:a", "git@git.example:a", 2222),
        ("git@git.example:2222/a", "git@git.example:2222/a", 22),
    ],
)
def test_addresses(text, url, port):
    parsed = address.parse(text)
    assert (parsed.url, parsed.port) == (url, port)


@pytest.mark.parametrize(
    "text",
    [
        *("", "/a", "./a", "a", "file:///a", "file:/a", "ext::true", "a.b::c", "a.b://c", "fd::0", "ftp://h/a", "-h"),
        *("ssh://-h/a", "ssh://-u@h/a", "ssh://%2du@h/a", "u@-h:a", "u@h:-a", "u@h:22:-a", "http://h/a\nb"),
        *("http://h:99999/a", "http://h/a?hidden", "ssh://u:hidden@h/a", "http://u:1/hidden@h/a", "a.b:hidden@h/a"),
    ],
)
def test_an_address_that_is_refused_is_not_repeated(text):
    with pytest.raises(SourceError, match="not a valid address") as raised:
        address.parse(text)
    assert "hidden" not in str(raised.value)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"directory": "/a"}, "inside the repository"),
        ({"directory": "a/../.."}, "inside the repository"),
        ({"commit": "--all"}, "digits of a hash"),
        ({"branch": "main:refs/x"}, "not a valid name"),
        ({"branch": "main", "tag": "v1"}, "exactly one"),
        ({"branch": ""}, "exactly one"),
    ],
)
def test_a_bad_spec_never_reaches_the_server(context, git_server, fields, cause):
    with pytest.raises(SourceError, match=cause):
        fetch(context, source(git_server.url, **fields))
    assert not git_server.requests


def test_a_hashed_line_names_its_host():
    salt = bytes(20)
    hashed = b"|1|%s|%s" % (base64.b64encode(salt), base64.b64encode(hmac.digest(salt, b"[h]:2", "sha1")))
    text = b"other type first\n" + hashed + b" type second"
    assert login.known_hosts(text, address.parse("ssh://h:2/a")) == text + b"\n"
    assert login.known_hosts(text, address.parse("ssh://h/a")) == text + b"\nh type first\n"


def test_a_server_that_repeats_the_password(context, git_server):
    def complain(request):
        text = f"no good: hidden-word {request.headers['Authorization']}"
        request.reply(500, text.encode(), **{"Content-Type": "text/plain"})

    git_server.serve("/a/info/refs", complain)
    with pytest.raises(SourceError, match=r"no good: \*\*\* Basic \*\*\* .*500"):
        fetch(context, source(git_server.url.replace("//", "//me:hidden-word@") + "/a"))


def test_files_arrive_as_they_were_committed(context, repo, git_server):
    wanted = {"ignored": b"a\n", "subst": b"$Format:%H$ $Id$\n", "é f": b"", "large": bytes(3 * MIB)}
    repo.commit({**wanted, "._clutter": bytes(5000)}, under="x")
    repo.commit({".gitattributes": "ignored export-ignore\nsubst export-subst ident eol=crlf\n"})
    url = git_server.publish(repo)
    for directory in ("x", "./x", "x/"):
        assert files(context, source(url, directory)) == wanted
    for directory in (None, "", ".", "./"):
        assert set(files(context, source(url, directory))) == {".gitattributes", *(f"x/{each}" for each in wanted)}


def test_links_become_copies(context, repo, git_server):
    links = {"app/t/near": "../own", "app/lib": "../lib", "lib/back": "../app/own", "lib/far": "../top", "now": "app"}
    repo.commit({"app/own": "own", "lib/a": "a", "top": "top"}, links=links)
    expected = {"own": b"own", "t/near": b"own", "lib/a": b"a", "lib/back": b"own", "lib/far": b"top"}
    assert files(context, source(git_server.publish(repo), "now")) == expected


@pytest.mark.parametrize("target", ["x", ".", ".."])
def test_a_loop_of_links(context, repo, git_server, target):
    repo.commit({"app/a": "a"}, links={"app/x": target})
    with pytest.raises(SourceError, match="loop"):
        fetch(context, source(git_server.publish(repo), "app"))


def test_a_few_objects_that_describe_endless_folders(context, repo, git_server):
    tree = repo.git("mktree")
    for _ in range(12):
        tree = repo.git("mktree", stdin="".join(f"040000 tree {tree}\t{name}\n" for name in range(10)))
    repo.git("update-ref", "refs/heads/main", repo.git("commit-tree", tree, "-m", "folders"))
    with pytest.raises(SourceError, match="--max-files"):
        fetch(context, source(git_server.publish(repo)))


def test_only_a_short_hash_needs_the_history(context, repo, git_server):
    repo.commit({"a": random.randbytes(2 * MIB)})
    commit = repo.commit({"a": "small"})
    url = git_server.publish(repo)
    assert files(context, source(url)) == files(context, source(url, commit=commit)) == {"a": b"small"}
    with pytest.raises(SourceError, match=r"--max-download-mib.*write the full one"):
        fetch(context, source(url, commit=commit[:8]))


def test_a_download_is_stopped_while_it_runs(context, repo, git_server):
    repo.commit({"a": random.randbytes(3 * MIB)})
    url = git_server.publish(repo)
    backend = git_server.routes["/repo/git-upload-pack"]

    def never_finish(request):
        def reply(code, body, **headers):
            if len(body) < MIB:
                return type(request).reply(request, code, body, **headers)
            type(request).reply(request, code, body[:-1000], **headers, **{"Content-Length": len(body)})
            return git_server.closing.wait()

        request.reply = reply
        backend(request)

    git_server.serve("/repo/git-upload-pack", never_finish)
    with pytest.raises(SourceError, match="--max-download-mib"):
        fetch(context, source(url))


def test_a_cached_commit_needs_no_server_and_an_annotated_tag_no_fetch(context, repo, git_server):
    commit = repo.commit({"a": "a"})
    repo.git("tag", "--annotate", "--message=release", "v1")
    url = git_server.publish(repo)
    by_tag, by_hash = source(url, tag="v1"), source(url, commit=commit[:7])
    tagged, hashed, fetches = fetch(context, by_tag), fetch(context, by_hash), git_server.fetches
    assert fetch(context, by_tag, tagged) is tagged and git_server.fetches == fetches
    git_server.down = True
    assert fetch(context, by_hash, hashed) is hashed


def test_a_sha256_repository(context, git_server, tmp_path):
    repo = Repository(tmp_path / "modern", "--object-format=sha256")
    commit = repo.commit({"x/a": "a"})
    for ref in ({"branch": "main"}, {"commit": commit}):
        assert files(context, source(git_server.publish(repo), "x", **ref)) == {"a": b"a"}


def test_a_silent_server(context, git_server, monkeypatch):
    monkeypatch.setattr(program, "SILENCE_TIMEOUT", 0.3)
    git_server.serve("/a/info/refs", lambda _: git_server.closing.wait())
    with pytest.raises(SourceError, match="silent"):
        fetch(context, source(f"{git_server.url}/a"))


def test_a_server_that_hangs_gets_only_some_of_the_processes(context, repo, git_server, web):
    commit = repo.commit({"a": "a"})
    web.serve("/a/info/refs", lambda _: web.closing.wait())

    async def scenario():
        hung = [asyncio.create_task(start(context, source(f"{web.url}/a"))) for _ in range(10)]
        while len(web.requests) < program.MOST_PER_SERVER:
            await asyncio.sleep(0.01)
        assert (await start(context, source(git_server.publish(repo)))).marker == commit
        assert len(web.requests) == program.MOST_PER_SERVER
        for each in hung:
            each.cancel()
        await asyncio.wait(hung)

    asyncio.run(scenario())
