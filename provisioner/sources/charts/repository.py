"""A repository's address and how to connect to it."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace

import aiohttp
from yarl import URL

from provisioner.api.errors import SourceError
from provisioner.sources import auth, download, urls
from provisioner.sources.auth import NO_TLS_FILES, TlsFiles

IF_UNTRUSTED = auth.IF_UNTRUSTED


@dataclass(frozen=True, repr=False)
class Repository:
    url: URL  # Without a user and a password.
    authorization: str = ""
    insecure: bool = False
    tls_files: TlsFiles = NO_TLS_FILES

    @classmethod
    def at(
        cls, address: str, authorization: str = "", insecure: bool = False, tls_files: TlsFiles = NO_TLS_FILES
    ) -> "Repository":
        try:
            url = urls.parse(address)
            if url.scheme not in ("http", "https", "oci") or not url.host:
                raise SourceError("the address must start with https://, http:// or oci://, and name a host.")
        except ValueError:
            raise SourceError("the address is not a valid URL; check its host and port.") from None
        return cls(url.with_user(None), authorization or urls.authorization(url), insecure, tls_files)

    @property
    def public(self) -> str:
        return download.public(str(self.url)).rstrip("/")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": self.authorization} if self.authorization else {}

    def get(self, url: str, headers: Mapping[str, str]) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """`url` must be on this repository's server."""
        headers = {**headers, **self.headers}
        return download.get(url, headers, not self.insecure, if_untrusted=IF_UNTRUSTED, tls_files=self.tls_files)

    def toward(self, address: str) -> "Repository":
        """Another address. Unless its scheme, host and port are the same, it gets only the authorities to trust."""
        other = Repository.at(address, tls_files=self.tls_files.anonymous)
        if urls.origin(other.url) != urls.origin(self.url):
            return other
        return replace(self, url=other.url, authorization=other.authorization or self.authorization)

    def below(self, link: str) -> str:
        """Resolve a link against the repository's folder. As in Helm, a relative one inherits the query."""
        target = urls.parse(link)
        joined = urls.join(self.url.with_path(self.url.raw_path.rstrip("/") + "/", encoded=True), link)
        if target.scheme or target.raw_host or target.raw_query_string:
            return str(joined)
        return str(urls.with_query(joined, self.url.raw_query_string))
