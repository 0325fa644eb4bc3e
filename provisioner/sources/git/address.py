"""A repository's address. git is given one that is rebuilt from checked parts, never the spec's own text."""

import ipaddress
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_to_bytes

from provisioner.api.errors import SourceError

_PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}
_USER = r"\w[\w.@+-]*"
_HOST = r"(?P<host>\w[\w.-]*|\[[0-9a-f:.]+\])"
_URL = rf"(?P<scheme>https?|ssh|git)://(?:(?P<user>[^/]*)@)?{_HOST}(?::(?P<port>\d{{1,5}}))?(?P<path>/[^?#]*)?"
# git has no user@host:port:path, but rukpak does.
_SCP = rf"(?:(?P<user>{_USER})@)?{_HOST}:(?:(?P<port>\d{{1,5}}):)?+(?P<path>(?![:-]|//).+)"


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int
    path: str
    public: str  # As it was written, but without credentials.
    user: str = ""  # For SSH.
    scp: bool = False  # Then the path may be relative to the user's home.
    userinfo: bytes = field(default=b"", repr=False)  # For HTTP: user:password.

    @property
    def url(self) -> str:
        if self.scp:  # The port is in ssh's settings.
            return f"{self.user}@{self.host}:{self.path}"
        user = f"{self.user}@" if self.user else ""
        port = "" if self.port == _PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{user}{self.host}{port}{self.path.replace(' ', '%20')}"

    def may_share_credentials_with(self, other: "Address") -> bool:
        """The same server, or its move from HTTP to HTTPS."""
        ends = (self.scheme, self.port), (other.scheme, other.port)
        return self.host == other.host and (ends[0] == ends[1] or ends == (("http", 80), ("https", 443)))


def parse(text: str) -> Address:
    # The message does not quote the text: where its password ends is not known.
    refusal = SourceError(
        "repository is not a valid address; write https://, http://, ssh:// or git:// and then host/path, "
        "or user@host:path, with no query. Credentials go in auth.secret."
    )
    if not text.isprintable():
        raise refusal
    flags = re.ASCII | re.IGNORECASE
    match = re.fullmatch(_URL, text, flags) or re.fullmatch(_SCP, text, flags)
    if not match:
        raise refusal
    scp = "scheme" not in match.groupdict()
    scheme = "ssh" if scp else match["scheme"].lower()
    host, user, path = match["host"].lower(), match["user"] or "", match["path"] or "/"
    port = int(match["port"] or _PORTS[scheme])
    # file:x and C:/x are not hosts. In user:12/34@host and user:password@host, neither is what comes first.
    mistaken = not user and ((scp and "." not in host) or ((scp or match["port"]) and "@" in path))
    if mistaken or not 0 < port < 65536 or (host.startswith("[") and not _is_ipv6(host[1:-1])):
        raise refusal
    if scheme == "ssh":
        if not re.fullmatch(_USER, user := unquote(user) or "git", flags):
            raise refusal
        return Address(scheme, host, port, path, text, user, scp)
    name, _, password = user.partition(":")
    userinfo = unquote_to_bytes(f"{name}:{password}") if user else b""
    return Address(scheme, host, port, path, text.replace(f"//{user}@", "//", 1), userinfo=userinfo)


def _is_ipv6(text: str) -> bool:
    try:
        return ipaddress.ip_address(text).version == 6
    except ValueError:
        return False
