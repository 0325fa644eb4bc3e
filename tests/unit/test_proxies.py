"""Go's rules for choosing a proxy, and requests through each kind of proxy."""

import asyncio
import socket

import pytest

from provisioner.access import proxies, tls
from tests.support.certificates import Certificate
from tests.support.proxies import Proxy
from tests.support.web import Web

CA = Certificate("ca")


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("10.96.0.0/12", "https://10.100.0.1", True),
        ("10.96.0.1/12", "https://10.100.0.1:6443", True),
        ("10.96.0.0/12", "https://10.112.0.1", False),
        ("10.96.0.0/12", "https://[::ffff:10.96.0.1]", True),
        ("10.0.0.0/255.0.0.0", "https://10.0.0.1", False),
        ("fd00::/8", "https://[fd00::1]", True),
        ("fd00::1", "https://[fd00:0::1]:6443", True),
        ("[fd00::1]:6443", "https://[fd00::1]:6443", True),
        ("[fd00::1]:6443", "https://[fd00::1]", False),
        ("10.0.0.1:443", "https://10.0.0.1", True),
        ("0.1", "https://10.0.0.1", False),
        ("corp.test", "https://corp.test", True),
        ("corp.test", "https://a.b.corp.test", True),
        ("corp.test", "https://evilcorp.test", False),
        (".corp.test", "https://corp.test", False),
        ("*.corp.test", "https://corp.test", False),
        ("*.corp.test", "https://a.corp.test", True),
        ("corp.test:8443", "https://corp.test", False),
        ("corp.test:8443", "https://a.corp.test:8443", True),
        (" other , CORP.test ", "https://Corp.Test", True),
        ("bücher.test", "https://xn--bcher-kva.test", True),
        ("other,*", "https://corp.test", True),
        (",:443,", "https://corp.test", False),
        ("", "https://localhost:6443", True),
        ("", "https://127.8.0.1", True),
        ("", "https://[::1]", True),
    ],
)
def test_no_proxy_follows_the_rules_of_go(no_proxy, url, direct):
    assert (proxies.proxy_for(url, {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy}) is None) == direct


@pytest.mark.parametrize(
    ("environ", "chosen"),
    [
        ({"HTTPS_PROXY": "a.test:3128"}, "http://a.test:3128"),
        ({"HTTPS_PROXY": "ann:pw@a.test:3128"}, "http://ann:pw@a.test:3128"),
        ({"HTTPS_PROXY": "https://a.test", "https_proxy": "b.test"}, "https://a.test"),
        ({"HTTPS_PROXY": "", "https_proxy": "socks5://b.test"}, "socks5://b.test"),
        ({"HTTP_PROXY": "a.test", "ALL_PROXY": "b.test"}, None),
        ({"HTTPS_PROXY": "a.test", "no_proxy": "corp.test"}, None),
    ],
)
def test_the_variable_is_chosen_as_by_go(environ, chosen):
    proxy = proxies.proxy_for("https://corp.test", environ)
    assert (proxy and str(proxy.url)) == chosen


@pytest.mark.parametrize(
    "address",
    [
        "socks4://ann:Mz8Q@a.test",
        "http://ann:Mz8Q@a.test:80x",
        "ann:12/Mz8Q@a.test",
        "http://",
        '"http://a.test:3128"',
        "'a.test'",
    ],
)
def test_a_bad_address_is_refused_by_name_without_its_password(address):
    with pytest.raises(proxies.ProxyError, match="HTTPS_PROXY") as refusal:
        proxies.proxy_for("https://corp.test", {"HTTPS_PROXY": address})
    assert "Mz8Q" not in str(refusal.value)


def get(url, proxy, **environ):
    async def run():
        variables = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, **environ}
        async with (
            proxies.session(lambda url: proxies.proxy_for(url, variables)) as session,
            session.get(url.replace("127.0.0.1", "web.test"), ssl=tls.context(CA.pem)) as response,
        ):
            return await response.read()

    return asyncio.run(run())


@pytest.fixture(params=["http", "https"])
def server(request, tmp_path):
    with Web(CA.issue("web", "web.test").serving(tmp_path) if request.param == "https" else None) as web:
        yield web


@pytest.fixture(params=["http", "https", "socks5"])
def proxy(request, tmp_path):
    serving = CA.issue("proxy", "127.0.0.1").serving(tmp_path) if request.param == "https" else None
    with Proxy(request.param, "ann:Wb6N@Mz8Q", serving) as proxy:
        yield proxy


def test_a_request_goes_through_the_proxy_and_the_login_stays_there(server, proxy):
    assert get(server.serve("/a", b"hello"), proxy.url.replace("://", "://ann:Wb6N%40Mz8Q@")) == b"hello"
    assert proxy.asked == [f"web.test:{server.url.rpartition(':')[2]}"]
    assert "Proxy-Authorization" not in server.hits("/a")[0]


def test_a_wrong_password_is_named_and_not_shown(server, proxy):
    with pytest.raises(proxies.ProxyError, match=r"407 Proxy Authentication Required|authentication fail") as refusal:
        get(server.serve("/a", b""), proxy.url.replace("://", "://ann:Hn3Y@"))
    assert proxy.address in str(refusal.value) and "Hn3Y" not in str(refusal.value)


def test_a_redirect_is_judged_anew():
    with Web() as web, Proxy(login="ann:pw") as proxy:
        start = web.serve("/a", lambda request: request.reply(302, Location=web.serve("/b", b"direct")))
        assert get(start, f"ann:pw@{proxy.address}") == b"direct"
    assert len(proxy.asked) == 1 and "Proxy-Authorization" not in web.hits("/b")[0]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_is_down_is_named(scheme):
    with socket.socket() as closed, pytest.raises(proxies.ProxyError, match=r"HTTPS_PROXY.*connection refused"):
        closed.bind(("127.0.0.1", 0))
        get("https://web.test", f"{scheme}://127.0.0.1:{closed.getsockname()[1]}")


def test_a_silent_proxy_is_given_up(monkeypatch):
    monkeypatch.setattr(proxies, "TUNNEL_TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(proxies.ProxyError, match="in time"):
        get("https://web.test", f"127.0.0.1:{silent.getsockname()[1]}")


def test_an_untrusted_proxy_is_told_from_an_untrusted_server(tmp_path):
    serving = Certificate("other").issue("proxy", "127.0.0.1").serving(tmp_path)
    with Proxy("https", tls=serving) as proxy, pytest.raises(proxies.ProxyError, match="certificate of the proxy"):
        get("https://web.test", proxy.url)
