"""The conversation with a git server, and what its failures mean."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urljoin

from provisioner.api.errors import SourceError
from provisioner.sources import complaints
from provisioner.sources.auth import IF_HUNG_UP, IF_REFUSED, IF_UNTRUSTED
from provisioner.sources.git import proxy
from provisioner.sources.git.address import Address, parse
from provisioner.sources.git.login import Login
from provisioner.sources.git.program import Failed, Git, require
from provisioner.sources.retries import PASSING_STATUSES, Passing, Postponed, Retries, asked_pause

_MOST_REDIRECTS = 10
_DISCOVERY = "/info/refs"
# Progress is how a busy server is told from a silent one.
_FETCH = ("fetch", "--progress", "--no-tags", "--no-recurse-submodules")
_HASH_LENGTHS = {"sha1": 40, "sha256": 64}

_KEY_REFUSED = r"Permission denied \("
_HASH_REFUSED = "unadvertised object|not our ref|couldn't find remote ref|remote end hung up|expected flush|shallow"
_BROKEN = "Connection reset|Empty reply from server|transfer closed with|kex_exchange_identification"
_CAUSES = {
    "could not read (Username|Password)|Authentication failed|returned error: 401": (
        f"the server asks for credentials, or refused these; {IF_REFUSED}"
    ),
    "(returned error:|HTTP) 429": "the server answered 429; it limits requests, so log in or raise the interval",
    "(returned error:|HTTP) 403": (
        "the server answered 403; check that the account in auth.secret may read the repository"
    ),
    "certificate (is )?required|alert (bad|unknown) c|Certificate is bad|TLS fatal alert|Handshake failed$": (
        f"the server ended the TLS handshake; {IF_HUNG_UP}"
    ),
    "certificate verif|SSL certificate problem|certificate subject name|server verification failed": (
        f"the server's certificate is not trusted; check the host's name, {IF_UNTRUSTED}"
    ),
    "handshake|wrong version number|TLS connect error": (
        "the TLS handshake failed; check that the server speaks HTTPS on this port"
    ),
    "access 'https://.*(reset by peer|is not connected|Empty reply|(pull|push) function|Broken pipe)": (
        f"the server hung up without an answer; {IF_HUNG_UP}"
    ),
    "Host key verification failed": (
        "the server's host key is not trusted; compare ssh-knownhosts in auth.secret with the output of ssh-keyscan"
    ),
    'Load key "key"': "ssh cannot read ssh-privatekey in auth.secret; store a whole key in OpenSSH's format",
    _KEY_REFUSED: "the server refused the key; check the user, and that it knows ssh-privatekey in auth.secret",
    "Could not resolve host|unable to look up": "the host was not found; check the address",
    "Failed to connect|Couldn't connect|unable to connect|connect to host|timed out|Connection (refused|reset)": (
        "the server cannot be reached; check the address and the port, and that the server is up"
    ),
    "repository .*not found|not appear to be a git repository|not exported|is this a git repository": (
        "there is no repository at this address; check the path, and that the account in auth.secret may read it"
    ),
    "attempting to allocate": "the server sent an object that is larger than the download limit (--max-download-mib)",
    "early EOF|body are still expected|pack is corrupted|pack has bad object|did not send all necessary objects": (
        "what the server sent is damaged or incomplete; check any proxy on the way, and the repository with git fsck"
    ),
}
_NOISE = re.compile(r"\d+% \(|objects: \d|^remote: Total|^From |^Please make sure|^and the repository exists")


class Remote:
    def __init__(self, git: Git, address: Address, login: Login, retries: Retries | None = None) -> None:
        if address.scheme == "ssh":
            require("ssh")
        self._git = git
        self._address = address
        self._login = self._given_login = login
        self._left_credentials = False
        self._format = "sha1"
        self._retries = retries or Retries()
        self._key = address, login

    async def list_refs(self, kind: str) -> Path:
        """The output of ls-remote. This comes first: it also settles the address, and the kind of hash."""
        which = {"branch": ["--heads"], "tag": ["--tags"]}.get(kind, ["--heads", "--tags"])
        if self._login.tls_files.ca:
            await self._git.trust(self._login.tls_files.ca)
        for _ in range(_MOST_REDIRECTS + 1):
            await self._configure()
            try:
                listing = await self._ask("ls-remote", *which, "--", self._address.url)
            except Failed as error:
                if re.search(r"returned error: 30[12378]", str(error)):
                    self._follow(await self._git.tail("headers"))
                elif re.search(_KEY_REFUSED, str(error)) and self._address.user not in ("", "git"):
                    self._address = replace(self._address, user="git")  # rukpak is always git, whatever is written.
                else:
                    raise self._explain(error) from None
            else:
                if re.search("(?m)^[0-9a-f]{64}\t", await self._git.tail("stdout")):
                    self._format = "sha256"
                    await self._git.use_sha256()
                return listing
        raise SourceError("there were too many redirects; use the repository's own address.")

    async def fetch_ref(self, ref: str) -> str:
        """Return the commit that arrived. The ref may have moved since it was listed."""
        try:
            try:
                await self._fetch(f"+{ref}:refs/wanted", shallow=True)
            except Failed as error:
                if "does not support shallow" not in str(error):  # As a plain file server does not.
                    raise
                await self._fetch(f"+{ref}:refs/wanted", shallow=False)
        except Failed as error:
            raise self._explain(error) from None
        if commit := await self._resolve("refs/wanted"):
            return commit
        raise SourceError(f"{ref} does not point to a commit; name one that does.")

    async def fetch_commit(self, digits: str) -> str:
        try:
            if not (len(digits) == _HASH_LENGTHS[self._format] and await self._fetch_by_hash(digits)):
                # Not under refs/heads, where a branch that is named like the hash would win over it.
                await self._fetch("+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*", shallow=False)
        except Failed as error:
            raise self._explain(error) from None
        except SourceError as error:
            if len(digits) == _HASH_LENGTHS[self._format] or isinstance(error, Passing | Postponed):
                raise
            raise SourceError(f"{error} A short hash needs the whole history; write the full one.") from error
        if commit := await self._resolve(digits):
            return commit
        if "ambiguous" in await self._git.tail("stderr"):
            raise SourceError(f"more than one commit starts with {digits}; write the full hash.")
        raise SourceError(f"there is no commit {digits} on any branch or tag; check the hash, and that it was pushed.")

    async def last_commits(self, ref: str, depth: int) -> Path:
        """Their hashes, newest first. A server that can filter sends none of their files."""
        options = [f"--depth={depth}", "--filter=tree:0"]
        try:
            await self._ask(*_FETCH, *options, "--", self._address.url, f"+{ref}:refs/wanted")
            return await self._git.run("rev-list", "--topo-order", "refs/wanted")
        except Failed as error:
            raise self._explain(error) from None

    async def _fetch_by_hash(self, commit: str) -> bool:
        try:
            await self._fetch(commit, shallow=True)
        except Failed as error:
            if re.search(_HASH_REFUSED, str(error)):
                return False
            raise
        return True

    async def _fetch(self, *refspecs: str, shallow: bool) -> None:
        options = ["--depth=1"] if shallow else []
        await self._ask(*_FETCH, *options, "--", self._address.url, *refspecs)

    async def _configure(self) -> None:
        settings = proxy.settings(proxy.choose(self._address))
        await self._git.write({**self._login.files(self._address), "proxy": settings})

    async def _ask(self, *arguments: str) -> Path:
        """Run a command that talks to the server."""

        async def attempt() -> Path:
            try:
                return await self._git.run(*arguments)
            except Failed as error:
                status, pause = _last_answer(await self._git.tail("headers"))
                if pause or status in PASSING_STATUSES or re.search(_BROKEN, str(error)):
                    await self._git.drop_partial_packs()
                    raise Passing(str(self._explain(error)), pause) from None
                if status != 401 or not self._login.when_asked:
                    raise
            self._login = replace(self._login, authorization=self._login.when_asked, when_asked="")
            await self._configure()
            return await attempt()

        return await self._retries.run(self._key, attempt)

    async def _resolve(self, name: str) -> str | None:
        with suppress(Failed):
            output = await self._git.run("rev-parse", "--verify", f"{name}^{{commit}}")
            return (await asyncio.to_thread(output.read_text)).strip()
        return None

    def _follow(self, headers: str) -> None:
        """git would follow a redirect by itself, but then send the credentials to the new host."""
        locations = re.findall(r"(?im)^<= Recv header: location: *(\S+)", headers)
        try:
            asked = self._address.url.rstrip("/") + _DISCOVERY
            url = urljoin(asked, locations[-1]).partition("?")[0] if locations else ""
            target = parse(url.removesuffix(_DISCOVERY))
        except (SourceError, ValueError):
            target = None
        if not target or not url.endswith(_DISCOVERY) or target.scheme not in ("https", self._address.scheme):
            raise SourceError(
                "the server redirects to something that is not a repository, or from HTTPS to another protocol; "
                "check the address, and the username and password in auth.secret."
            )
        if not self._address.may_share_credentials_with(target):
            self._left_credentials |= self._login != self._login.anonymous
            self._login = self._login.anonymous
        self._address = target

    def _explain(self, error: Failed) -> SourceError:
        text, through = str(error), proxy.choose(self._address)
        cause = through and proxy.cause(through, self._address, text)
        cause = cause or next((cause for pattern, cause in _CAUSES.items() if re.search(pattern, text, re.I)), None)
        secrets = [through.url.password or ""] if through else []
        lines = complaints.hide(self._given_login.redact(text), secrets).splitlines()
        lines = [line.strip() for line in lines if not _NOISE.search(line)]
        if not cause:
            said = "".join(filter(str.isprintable, " ".join(filter(None, lines))))
            cause = f"git failed: {said[-600:].rstrip('.')}"
        elif said := complaints.quotable(" ".join(filter(None, map(_servers_words, lines))), ()):
            cause += f'. The server says "{said}"'
        if self._left_credentials:
            cause += f". It redirects to {self._address.host}:{self._address.port}, where credentials do not follow"
        return SourceError(f"{cause}.")


def _servers_words(line: str) -> str:
    match = re.match(r"(?:remote: |fatal: remote error: |ERROR: )(.*)", line)
    return match[1] if match else ""


def _last_answer(trace: str) -> tuple[int, float]:
    """The status in git's trace of the headers, and the pause that came with it."""
    *_, last = trace.split("<= Recv header: HTTP/")
    status = re.match(r"[\d.]+ (\d{3})", last)
    headers = {name.lower(): value for name, value in re.findall(r"(?m)^<= Recv header: ([\w-]+): *(.*)", last)}
    pause = asked_pause(headers.get("retry-after", ""), headers.get("date", ""))
    return (int(status[1]), pause) if status and int(status[1]) >= 400 else (0, 0.0)
