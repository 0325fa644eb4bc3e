"""TLS settings that trust what Go's programs, such as kubectl and Helm, trust."""

import os
import re
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from provisioner.access.errors import AccessError

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


class TlsError(AccessError):
    """The message is a clause, to which the caller adds where the PEM came from."""


def context(
    ca: bytes | None = None,
    certificate: bytes | None = None,
    key: bytes | None = None,
    *,
    insecure: bool = False,
    system_roots: bool = False,
) -> ssl.SSLContext:
    """A client's context, from PEM. `ca` replaces the system's roots, unless `system_roots` keeps them beside it.

    Loading the system's roots takes tens of milliseconds, so keep the result.
    """
    # Not `create_default_context`, which since Python 3.13 refuses a CA without key identifiers.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # A trusted intermediate ends the chain.
    tls.set_alpn_protocols(["http/1.1"])
    if ca:
        _trust(tls, ca)
    if insecure:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif system_roots or not ca:
        tls.load_default_certs()
    if certificate or key:
        _present(tls, certificate, key)
    return tls


def _trust(tls: ssl.SSLContext, pem: bytes) -> None:
    """As in Go, comments and damaged entries are passed over, as long as one certificate is whole."""
    for block in _CERTIFICATE.findall(pem):
        with suppress(ssl.SSLError):
            tls.load_verify_locations(cadata=block.decode())
    if not tls.cert_store_stats()["x509"]:
        raise TlsError("the CA holds no certificate in PEM form")


def _present(tls: ssl.SSLContext, certificate: bytes | None, key: bytes | None) -> None:
    if not certificate:
        raise TlsError("the client key comes without its certificate")
    if not key:
        raise TlsError("the client certificate comes without its key")
    try:
        with _as_file(certificate) as certificate_file, _as_file(key) as key_file:
            tls.load_cert_chain(certificate_file, key_file, password=_refuse_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise TlsError("the client key does not belong to the client certificate") from None
        if error.reason and "TOO_" in error.reason:
            raise TlsError("the client certificate's key or signature is too weak for OpenSSL") from None
        raise TlsError("the client certificate or its key is not in PEM form") from None


def _refuse_passphrase() -> NoReturn:
    """Without this, OpenSSL would wait for one on the terminal."""
    raise TlsError("the client key is encrypted, and must be stored without a passphrase")


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """OpenSSL reads a key only from a path. On Linux that one is never on a disk."""
    if hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir():
        with os.fdopen(os.memfd_create("pem"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(content)
            yield file.name
