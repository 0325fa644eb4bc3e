"""One API server, and all that it takes to be let in."""

import ssl
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yarl import URL

from provisioner.access import proxies, tls
from provisioner.access.credentials import REREAD_AFTER, Credential, Credentials
from provisioner.access.errors import AccessError


class Trust:
    """TLS settings from files that may be rotated. A new context also means new connections."""

    def __init__(
        self,
        ca: str | None = None,
        certificate: str | None = None,
        key: str | None = None,
        *,
        insecure: bool = False,
        ready_made: ssl.SSLContext | None = None,
        contents: Sequence[bytes] = (),
    ) -> None:
        """`contents` has the same three as PEM, for a login that has no files."""
        self._contents = list(contents)
        self._files = {"certificate-authority": ca, "client-certificate": certificate, "client-key": key}
        self._insecure = insecure
        self._issued = b"", b""
        self._read_at = time.monotonic()
        self._stored = self._read()
        self.context = ready_made or self._build(self._stored, self._issued)

    def context_for(self, credential: Credential) -> ssl.SSLContext:
        if (issued := (credential.certificate, credential.key)) != self._issued:
            self.context, self._issued = self._build(self._stored, issued), issued
        if time.monotonic() > self._read_at + REREAD_AFTER:
            self._read_at = time.monotonic()
            try:
                if (stored := self._read()) != self._stored:
                    self.context, self._stored = self._build(stored, issued), stored
            except AccessError:
                pass  # Halfway through a rotation, the last whole set stays in use.
        return self.context

    def _read(self) -> list[bytes]:
        if self._contents:
            return self._contents
        contents = []
        for setting, path in self._files.items():
            try:
                contents.append(Path(path).read_bytes() if path else b"")
            except OSError as error:
                raise AccessError(f"the {setting} {path} cannot be read: {str(error.strerror).lower()}") from None
            if path and not contents[-1]:  # An empty CA must not turn into the system's roots.
                raise AccessError(f"the {setting} {path} is empty")
        return contents

    def _build(self, stored: list[bytes], issued: tuple[bytes, bytes]) -> ssl.SSLContext:
        ca, certificate, key = stored
        return tls.context(ca, issued[0] or certificate, issued[1] or key, insecure=self._insecure)


@dataclass(frozen=True)
class Server:
    url: str  # With any path prefix, but no login and no last slash.
    trust: Trust
    credentials: Credentials
    server_name: str | None = None
    proxy_url: str = field(default="", repr=False)
    impersonation: Sequence[tuple[str, str]] = ()
    configuration: Any = field(default=None, repr=False)  # The kubernetes library's, if there is a kubeconfig.
    keep_idle: float = proxies.KEEP_IDLE

    def proxy(self, url: URL) -> proxies.Proxy | None:
        """As in kubectl, NO_PROXY has no effect on `proxy-url`."""
        return proxies.Proxy.parse(self.proxy_url, "proxy-url") if self.proxy_url else proxies.proxy_for(url)
