"""Chooses git's proxy by Go's rules, and says when a failure is the proxy's."""

import os
import re
from urllib.parse import quote, unquote_to_bytes

from provisioner.access import proxies
from provisioner.api.errors import SourceError
from provisioner.sources.git.address import Address


def choose(address: Address) -> proxies.Proxy | None:
    if address.scheme not in ("http", "https"):
        return None
    environ, name = dict(os.environ), f"{address.scheme}_proxy"
    # git also knows ALL_PROXY, and Go does not.
    fallback = next((spelling for spelling in ("ALL_PROXY", "all_proxy") if environ.get(spelling)), None)
    if environ.get(name) or environ.get(name.upper()):
        fallback = None
    elif fallback:
        environ[name] = environ[fallback]
    try:
        proxy = proxies.proxy_for(f"{address.scheme}://{address.host}:{address.port}", environ)
    except proxies.ProxyError as error:
        raise SourceError(f"{error}.".replace(name, fallback or name, 1)) from None
    return proxies.Proxy(proxy.url, fallback) if proxy and fallback else proxy


def settings(proxy: proxies.Proxy | None) -> bytes:
    if not proxy:
        return b""
    url = proxy.url
    user, password = (quote(unquote_to_bytes(part or ""), safe="") for part in (url.raw_user, url.raw_password))
    login = f"{user}:{password}@" if proxy.has_login else ""
    scheme = "socks5h" if proxy.is_socks else url.scheme  # As in Go, the proxy resolves the name.
    address = f"{scheme}://{login}{url.host_subcomponent}:{proxy.port}"
    return f'[http]\nproxy = "{address}"\nproxyAuthMethod = basic\n'.encode()


def cause(proxy: proxies.Proxy, address: Address, text: str) -> str | None:
    """`text` is git's error."""
    refused = re.search(r"(?:CONNECT tunnel failed, response|Received HTTP code) (\d+)|returned error: (407)", text)
    if refused and "407" in refused.groups():
        advice = "check its user and password" if proxy.has_login else "add user:password@ to its address"
        return f"{proxy} answered 407 Proxy Authentication Required; {advice}"
    if refused or "SOCKS5" in text:
        answer = f"answered {refused[1]}" if refused else "refused"
        return (
            f"{proxy} {answer} when asked for {address.host}:{address.port}; "
            "check its login, and that it allows and can reach that host, or add the host to NO_PROXY"
        )
    if re.search("Could not resolve proxy|Failed to connect|Couldn't connect|Proxy CONNECT aborted", text):
        return f"{proxy} cannot be reached; check its address, and that it is up"
    return None
