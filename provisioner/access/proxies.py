"""Which proxy a URL goes through, by Go's rules, and an aiohttp session that goes through it."""

import asyncio
import ipaddress
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_to_bytes

import aiohttp
import python_socks
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.tracing import Trace
from multidict import CIMultiDict
from python_socks.async_.asyncio import Proxy as SocksClient
from yarl import URL

from provisioner.access import credentials
from provisioner.access.errors import AccessError

KEEP_IDLE = 15.0  # For how long an unused connection stays open.
TUNNEL_TIMEOUT = 20.0
_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_HOST_AND_PORT = re.compile(r"\[(.*)\]:([^:]*)|([^:]*):([^:]*)")

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class ProxyError(AccessError, aiohttp.ClientConnectionError):
    """The message is a clause that names the proxy without its login. `status` is its answer, if it gave one."""

    def __init__(self, message: str, *, status: int = 0, transient: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.transient = transient


@dataclass(frozen=True)
class Proxy:
    url: URL = field(repr=False)
    setting: str  # Where it was named, such as HTTPS_PROXY.

    @classmethod
    def parse(cls, text: str, setting: str) -> "Proxy":
        text = text.strip()
        try:
            url = URL(text if _SCHEME.match(text) else f"http://{text}")
            host = url.host  # yarl decodes it only now.
        except (ValueError, IndexError):
            url, host = URL(), None
        # A login with a bare / ? or # would be taken for the host, and then be shown. An env file keeps quotes.
        if not host or '"' in host or "'" in host or "@" in url.raw_path_qs + url.raw_fragment:
            raise ProxyError(
                f"{setting} is not a valid address ({_without_login(text)}); write it as http://host:port, "
                "and percent-encode any password"
            )
        if url.scheme not in _PORTS:
            raise ProxyError(f"{setting} has the scheme {url.scheme}://; use http://, https:// or socks5://")
        return cls(url, setting)

    @property
    def is_socks(self) -> bool:
        return self.url.scheme.startswith("socks")

    @property
    def port(self) -> int:
        return self.url.port or _PORTS[self.url.scheme]

    @property
    def has_login(self) -> bool:
        return bool(self.url.raw_user or self.url.raw_password)

    def __str__(self) -> str:
        login = "***@" if self.has_login else ""
        return f"the proxy {self.url.scheme}://{login}{self.url.host_subcomponent}:{self.port} ({self.setting})"


Chooser = Callable[[URL], Proxy | None]


def proxy_for(url: str | URL, environ: Mapping[str, str] = os.environ) -> Proxy | None:
    """What Go's `httpproxy` chooses. Where Go would ignore or misread a bad address, this raises ProxyError."""
    url = URL(url)
    if url.scheme not in ("http", "https"):
        return None
    name = _first_set(environ, f"{url.scheme}_proxy")
    if not name or _is_exempt(url, environ.get(_first_set(environ, "no_proxy"), "")):
        return None
    return Proxy.parse(environ[name], name)


def session(choose: Chooser = proxy_for, *, keep_idle: float = KEEP_IDLE, **options: Any) -> aiohttp.ClientSession:
    """A session that asks `choose` for each request and each redirect. Every failure of a proxy is a ProxyError.

    Give `ssl=` with each request. As in Go, it also verifies an https:// proxy. ~/.netrc is never read.
    """

    async def explain_407(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        response = await send(request)
        if response.status == 407 and request.proxy and not request.is_ssl() and (proxy := choose(request.url)):
            response.close()
            raise _refusal(proxy, request.url, 407, "")
        return response

    middlewares = (*options.pop("middlewares", ()), explain_407)
    return aiohttp.ClientSession(connector=_Connector(choose, keep_idle), middlewares=middlewares, **options)


class _Connector(aiohttp.TCPConnector):
    """aiohttp speaks to HTTP proxies itself. It has no public way to take a socket, which SOCKS needs."""

    def __init__(self, choose: Chooser, keep_idle: float) -> None:
        super().__init__(limit=0, keepalive_timeout=keep_idle)
        self._choose = choose

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        proxy = self._choose(req.url)
        if proxy and not proxy.is_socks:
            # The login goes in a header, because aiohttp's errors quote the proxy's URL.
            req.proxy, req.proxy_headers = proxy.url.origin(), CIMultiDict()
            if proxy.has_login:
                login = unquote_to_bytes(f"{proxy.url.raw_user or ''}:{proxy.url.raw_password or ''}")
                headers = req.proxy_headers if req.is_ssl() else req.headers
                headers["Proxy-Authorization"] = credentials.basic(login)
        return await super().connect(req, traces, timeout)

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        if not (proxy := self._choose(req.url)):
            return await super()._create_connection(req, traces, timeout)
        try:
            async with asyncio.timeout(TUNNEL_TIMEOUT):
                if proxy.is_socks:
                    return await self._through_socks(proxy, req, timeout)
                return await super()._create_connection(req, traces, timeout)
        except TimeoutError:
            raise ProxyError(f"{proxy} did not connect to {_target(req.url)} in time", transient=True) from None
        except aiohttp.ClientHttpProxyError as error:
            raise _refusal(proxy, req.url, error.status, error.message) from None
        except (aiohttp.ClientResponseError, aiohttp.ServerDisconnectedError):
            raise ProxyError(f"{proxy} gave no HTTP answer; check its scheme and port", transient=True) from None
        except aiohttp.ClientConnectorError as error:
            if (error.host, error.port) != (proxy.url.raw_host, proxy.port):
                raise  # The tunnel stands, and the fault is the server's.
            raise _unreachable(proxy, error) from None

    async def _through_socks(
        self, proxy: Proxy, request: aiohttp.ClientRequest, timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        url = proxy.url
        # As in Go, the proxy resolves the name under either scheme.
        client = SocksClient(
            python_socks.ProxyType.SOCKS5, url.raw_host or "", proxy.port, url.user, url.password, True
        )
        try:
            tunnel = await client.connect(request.host, request.port or 0)
        except python_socks.ProxyError as error:
            raise ProxyError(f"{proxy} did not connect to {_target(request.url)}: {error}") from None
        except UnicodeError:
            raise ProxyError(f"the login for {proxy} must be ASCII") from None
        except OSError as error:
            raise _unreachable(proxy, error) from None
        tls = self._get_ssl_context(request)
        name = (request.server_hostname or request.host).rstrip(".") if tls else None
        _, protocol = await self._wrap_existing_connection(
            self._factory, req=request, timeout=timeout, sock=tunnel, ssl=tls, server_hostname=name
        )
        return protocol


def _refusal(proxy: Proxy, url: URL, status: int, reason: str) -> ProxyError:
    if status == 407:
        advice = "check its user and password" if proxy.has_login else "add user:password@ to its address"
        return ProxyError(f"{proxy} answered 407 Proxy Authentication Required; {advice}", status=status)
    return ProxyError(
        f"{proxy} answered {status} {reason[:100]} when asked for {_target(url)}; check that it allows and can reach "
        "that host" + ("" if proxy.setting == "proxy-url" else ", or add the host to NO_PROXY"),
        status=status,
        transient=status in (429, 500, 502, 503, 504),
    )


def _unreachable(proxy: Proxy, error: OSError) -> ProxyError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", "verification failed").rstrip(".")
        return ProxyError(f"the certificate of {proxy} is not trusted ({reason}); add its CA to the server's")
    if isinstance(error, aiohttp.ClientSSLError):
        return ProxyError(f"the TLS handshake with {proxy} failed; most proxies want http:// in their address")
    if isinstance(error, aiohttp.ClientConnectorDNSError) or (error.errno or 0) < 0:
        return ProxyError(f"the host of {proxy} was not found", transient=True)
    cause = os.strerror(error.errno).lower() if error.errno else "the connection failed"
    return ProxyError(f"{proxy} cannot be reached: {cause}", transient=True)


def _target(url: URL) -> str:
    return f"{url.host_subcomponent}:{url.port}"


def _without_login(text: str) -> str:
    scheme = _SCHEME.match(text)
    return f"{scheme[0] if scheme else ''}***@{text.rpartition('@')[2]}" if "@" in text else text


def _first_set(environ: Mapping[str, str], name: str) -> str:
    return next((spelling for spelling in (name.upper(), name) if environ.get(spelling)), "")


def _is_exempt(url: URL, no_proxy: str) -> bool:
    host = (url.raw_host or "").lower()
    address = _address(host.partition("%")[0])
    if host == "localhost" or (address and address.is_loopback):
        return True
    return any(_matches(entry.strip(), host, address, str(url.port)) for entry in no_proxy.lower().split(","))


def _matches(entry: str, host: str, address: Address | None, port: str) -> bool:
    if entry == "*":
        return True
    if re.fullmatch(r".+/\d+", entry):
        with suppress(ValueError):
            return address is not None and address in ipaddress.ip_network(entry, strict=False)
    parts = _HOST_AND_PORT.fullmatch(entry)
    name, only_port = (parts[1] or parts[3], parts[2] or parts[4]) if parts else (entry, None)
    if not name or (only_port and only_port != port):
        return False
    if address:
        return address == _address(name)
    name = name[1:] if name.startswith("*.") else name
    domain = name.removeprefix(".")
    with suppress(ValueError):
        domain = domain if domain.isascii() else URL.build(host=domain).raw_host or domain
    return host.endswith(f".{domain}") or (host == domain and not name.startswith("."))


def _address(text: str) -> Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
