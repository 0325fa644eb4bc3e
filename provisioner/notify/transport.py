"""Gives Apprise's requests the controller's proxies and CAs, and says why one failed. It runs in the worker only."""

import logging
import smtplib
import socket
import ssl
import sys
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from provisioner.access import proxies, tls

# Only the type of an error is used. Its text may quote the URL.
_CAUSES: tuple[tuple[type[BaseException], str], ...] = (
    (requests.exceptions.ProxyError, "the proxy refused or cannot be reached; check HTTPS_PROXY and NO_PROXY"),
    (ssl.SSLCertVerificationError, "its certificate is not trusted; check the host, or add its CA to SSL_CERT_FILE"),
    (ssl.SSLError, "the TLS handshake failed; check the scheme and the port"),
    (socket.gaierror, "its host's name does not resolve; check the URL"),
    (ConnectionRefusedError, "it refused the connection; check the host and the port"),
    (TimeoutError, "it did not answer in time"),
    (smtplib.SMTPAuthenticationError, "it refused the login; check the user and the password"),
    (smtplib.SMTPException, "the mail server refused the message; check the addresses and the mode"),
    (OSError, "the connection failed"),
)


class Transport(logging.Handler):
    """It is also the only handler of Apprise's log. Plugins log each error that they catch, and return only False."""

    def __init__(self) -> None:
        super().__init__()
        self._error: BaseException | None = None
        self._status = 0

    def install(self) -> None:
        logging.basicConfig(handlers=[self], level=logging.WARNING, force=True)
        trusting, careless = tls.context(), tls.context(insecure=True)
        send, settings = HTTPAdapter.send, HTTPAdapter.build_connection_pool_key_attributes

        def send_our_way(adapter: HTTPAdapter, request: Any, **options: Any) -> requests.Response:
            proxy = proxies.proxy_for(request.url)
            # With socks5h the proxy resolves the name, as it does for Go.
            options["proxies"] = {"all": str(proxy.url).replace("socks5://", "socks5h://")} if proxy else {}
            response = send(adapter, request, **options)
            if response.status_code >= 300:
                self._status = response.status_code
            return response

        def with_our_roots(adapter: HTTPAdapter, request: Any, verify: Any, cert: Any = None) -> Any:
            host, pool = settings(adapter, request, verify, cert)
            return host, {**pool, "ssl_context": trusting if verify else careless}

        replacements: list[tuple[type, str, object]] = [
            (HTTPAdapter, "send", send_our_way),
            (HTTPAdapter, "build_connection_pool_key_attributes", with_our_roots),
            (HTTPAdapter, "cert_verify", lambda *_: None),  # It would add certifi's roots.
            # Otherwise requests reads ~/.netrc, and the proxy variables by rules of its own.
            (requests.Session, "trust_env", property(lambda _: False, lambda *_: None)),
        ]
        for owner, name, replacement in replacements:
            setattr(owner, name, replacement)

    def emit(self, record: logging.LogRecord) -> None:
        self.note(sys.exception())

    def note(self, error: BaseException | None) -> None:
        self._error = error or self._error

    def cause(self) -> str:
        errors = list(_chain(self._error))
        for error in errors:
            if isinstance(error, proxies.ProxyError):
                return str(error)
        for kind, cause in _CAUSES:
            if any(isinstance(error, kind) for error in errors):
                return cause
        if not self._status:
            return "Apprise could not deliver it; try the URL with `apprise -vv -b test URL`"
        phrase = next((f" {status.phrase}" for status in HTTPStatus if status == self._status), "")
        is_our_fault = self._status < 500 and self._status != HTTPStatus.TOO_MANY_REQUESTS
        return f"it answered {self._status}{phrase}" + ("; check the URL and its token" if is_our_fault else "")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
