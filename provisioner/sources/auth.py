"""What a source's Secret holds: a password or a token, authorities to trust, and a client certificate."""

import asyncio
import base64
import codecs
import re
import ssl
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from provisioner.access import tls
from provisioner.api.errors import SourceError

KEYS = ("username", "password", "bearerToken", "ca.crt", "tls.crt", "tls.key")
IF_REFUSED = "check the username and password in auth.secret, or its bearerToken"
IF_UNTRUSTED = "put its authority in ca.crt of auth.secret, or set auth.insecureSkipVerify"
IF_HUNG_UP = "if it wants a client certificate, check tls.crt and tls.key in the source's Secret"
_MOST_CONTEXTS = 64  # Each holds the system's roots, about 1 MiB.


@dataclass(frozen=True, repr=False)
class TlsFiles:
    """As PEM. `ca` is trusted beside the system's roots, because a private server may redirect to a public one."""

    ca: bytes = b""
    certificate: bytes = b""
    key: bytes = b""

    @property
    def anonymous(self) -> "TlsFiles":
        """For another host. A client certificate is a credential too."""
        return TlsFiles(self.ca)

    async def context(self, insecure: bool = False) -> ssl.SSLContext:
        lazy = _lazy_context(self, insecure)
        return lazy.made or await asyncio.to_thread(lazy.make)


NO_TLS_FILES = TlsFiles()


@dataclass(frozen=True, repr=False)
class Identity:
    authorization: str = ""  # The header's value.
    tls_files: TlsFiles = NO_TLS_FILES


async def read(secret: str, data: Mapping[str, bytes]) -> Identity:
    if data.keys().isdisjoint(KEYS):
        raise SourceError(
            f'the Secret "{secret}" needs the keys username and password; it has {", ".join(sorted(data)) or "none"}. '
            "It may also hold bearerToken, ca.crt, or tls.crt and tls.key."
        )
    return Identity(_authorization(secret, data), await read_tls_files(secret, data))


async def read_tls_files(secret: str, data: Mapping[str, bytes]) -> TlsFiles:
    files = _interned(TlsFiles(*(data.get(key, b"").strip() for key in ("ca.crt", "tls.crt", "tls.key"))))
    for keys, part in (("ca.crt", files.anonymous), ("tls.crt and tls.key", files)):
        try:
            if part != NO_TLS_FILES:
                await part.context()
        except tls.TlsError as error:
            raise SourceError(f'{keys} in the Secret "{secret}" cannot be used: {error}.') from None
    return files


def _authorization(secret: str, data: Mapping[str, bytes]) -> str:
    # `echo` and editors leave a newline at the end of a file, which is never part of a password.
    user, password = (data.get(key, b"").rstrip(b"\r\n") for key in ("username", "password"))
    if not password and (token := data.get("bearerToken", b"").removeprefix(codecs.BOM_UTF8).strip()):
        if not re.fullmatch(rb"[!-~]+", token):
            raise SourceError(
                f'bearerToken in the Secret "{secret}" is not one word of ASCII; store the token alone, '
                'without "Bearer".'
            )
        return f"Bearer {token.decode()}"
    return "Basic " + base64.b64encode(b"%s:%s" % (user, password)).decode() if user or password else ""


@lru_cache(maxsize=256)
def _interned(files: TlsFiles) -> TlsFiles:
    """They become part of many keys, which then share one copy."""
    return files


class _LazyContext:
    """Made once, in a thread, however many bundles ask at the same time."""

    def __init__(self, files: TlsFiles, insecure: bool) -> None:
        self.made: ssl.SSLContext | None = None
        self._files = files
        self._insecure = insecure
        self._lock = threading.Lock()

    def make(self) -> ssl.SSLContext:
        with self._lock:
            files = self._files
            self.made = self.made or tls.context(
                files.ca, files.certificate, files.key, insecure=self._insecure, system_roots=True
            )
            return self.made


_lazy_context = lru_cache(maxsize=_MOST_CONTEXTS)(_LazyContext)
