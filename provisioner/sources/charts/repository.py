"""A repository's address and how to connect to it."""

import base64
from dataclasses import dataclass, replace

from yarl import URL

from provisioner.api.errors import SourceError
from provisioner.sources import download

IF_UNTRUSTED = "add its authority to the controller's trusted certificates, or set auth.insecureSkipVerify"


@dataclass(frozen=True, repr=False)
class Repository:
    url: URL  # Without a user and a password.
    authorization: str = ""
    insecure: bool = False

    @classmethod
    def at(cls, address: str, authorization: str = "", insecure: bool = False) -> "Repository":
        try:
            url = URL(address.strip())
            if url.scheme not in ("http", "https", "oci") or not url.host:
                raise SourceError("the address must start with https://, http:// or oci://, and name a host.")
        except ValueError:
            raise SourceError("the address is not a valid URL; check its host and port.") from None
        if not authorization and (url.user or url.password):
            authorization = "Basic " + base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
        return cls(url.with_user(None), authorization, insecure)

    @property
    def public(self) -> str:
        return download.public(str(self.url)).rstrip("/")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": self.authorization} if self.authorization else {}

    def toward(self, address: str) -> "Repository":
        """Another address, which gets these settings only if its scheme, host and port are the same."""
        other = Repository.at(address)
        if _origin(other.url) != _origin(self.url):
            return other
        return replace(self, url=other.url, authorization=other.authorization or self.authorization)

    def below(self, link: str) -> str:
        """Resolve a link against the repository's folder. As in Helm, a relative one inherits the query."""
        target = URL(link)
        if target.scheme or target.host:
            return str(self.url.join(target))
        joined = self.url.with_path(self.url.raw_path.rstrip("/") + "/", encoded=True).join(target)
        return str(joined if target.query else joined.with_query(self.url.query))


def _origin(url: URL) -> tuple[str, str | None, int]:
    return "https" if url.scheme == "oci" else url.scheme, url.host, url.port or 443
