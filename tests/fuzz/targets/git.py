"""Addresses of git repositories, and the names of refs."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from provisioner.api.errors import SourceError
from provisioner.api.spec import GitRef
from provisioner.sources.git import address, refs

SEEDS = [
    b"https://me:hunter2@git.example:8443/team/app.git",
    b"ssh://git@[::1]:22/~me/app",
    b"git@git.example:2222:team/app.git",
    b"git.example:app",
    b"git://git.example/a%20b c",
    b"release/1.2",
    b"0123abcd",
]
WORDS = [b"@", b":", b"/", b"//", b"-o", b"%0a", b"%40", b"[", b"]", b"?", b"#", b"\\", b"..", b".lock", b"ext::", b"*"]


def check(data):
    text = data.decode(errors="replace")
    with suppress(SourceError):
        kind, name = refs.wanted(GitRef.model_construct(branch=text))
        assert (kind, name) == ("branch", text)
        assert not re.search(r"[\s:*^~\\]|\.\.", name, re.ASCII), "git would read it as a pattern or a refspec."
    try:
        found = address.parse(text)
    except SourceError as error:
        assert "hunter2" not in str(error)
        return
    assert found.url.isprintable() and not found.url.startswith("-") and not found.host.startswith("-")
    assert not found.userinfo or "@" not in found.public.split("/")[2]
    if found.userinfo and "@" in found.path:  # Without its login, `host:12/a@b` is refused as a possible password.
        return
    if not found.scp:
        parts = urlsplit(found.url)
        assert (parts.hostname, parts.password) == (found.host.strip("[]"), None)
        assert parts.port in (None, found.port)
        again = address.parse(found.url)  # Not the other form, where only we would take `5:` in a path for a port.
        assert (again.host, again.user) == (found.host, found.user)
    assert found.may_share_credentials_with(address.parse(found.public))
