"""Sources behind private CAs, tokens, proxies, signed addresses and rate limits."""

import asyncio
import base64
import gzip
import json
import os
import time
from collections import Counter
from urllib.parse import parse_qs, quote

import pytest

from provisioner.api.spec import Source
from provisioner.sources.follower import Follower
from provisioner.sources.git import address
from provisioner.sources.git import proxy as git_proxy
from provisioner.sources.retries import asked_pause
from tests.support import charts, git, origins, registry
from tests.support.certificates import Certificate
from tests.support.origins import ARCHIVE, BLOB, CONTENT, KINDS, Fetching, Origin, index, reply
from tests.support.proxies import Proxy

every_kind = pytest.mark.parametrize("kind", KINDS)
CA = Certificate("company")
CLIENT = CA.issue("client", "client")
TRUST = {"ca.crt": CA.pem}
MUTUAL = {**TRUST, "tls.crt": CLIENT.pem, "tls.key": CLIENT.key}
LOGIN = {"username": b"reader", "password": b"open/sesame"}
BASIC = "Basic " + base64.b64encode(b"reader:open/sesame").decode()
SIGNED = "/a%2Fb/c%3Ad%7e%2b+e//app.tgz?Credential=k%2F2026%2fs3&sig=a%3D%2B+b&at=1%3A2&bare&x=%7E"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin")
    git.Repository(folder / "repo").commit(origins.FILES)
    return folder


@pytest.fixture
def serve(root, tmp_path):
    servers = []

    def start(secure=False, clients=None, issuer=CA):
        tls = issuer.issue("server", "127.0.0.1", "charts.test").serving(tmp_path, clients) if secure else None
        servers.append(Origin(root, tls))
        return servers[-1]

    yield start
    for server in servers:
        server.__exit__()


@pytest.fixture
def origin(serve):
    return serve()


@pytest.fixture
def sources(tmp_path):
    return Fetching(tmp_path / "cache")


def http(url):
    return {"type": "http", "http": {"url": url}}


def demand(authorization, challenge='Basic realm="x"'):
    return lambda request: (
        request.headers["Authorization"] != authorization and reply(request, 401, WWW_Authenticate=challenge)
    )


def test_a_signed_address_is_sent_as_given(sources, origin):
    origin.serve(SIGNED.partition("?")[0], ARCHIVE)
    assert sources.succeeds(http(origin.url + SIGNED))
    assert origin.targets == [SIGNED]


@pytest.mark.parametrize("kind", KINDS[:4])
@pytest.mark.parametrize("is_absolute", [True, False])
def test_a_signed_redirect_is_followed_as_given(sources, origin, kind, is_absolute):
    origin.serve(SIGNED.partition("?")[0], ARCHIVE)
    origin.serve(CONTENT[kind], lambda request: reply(request, 307, Location=origin.url * is_absolute + SIGNED))
    assert sources.succeeds(origin.source(kind))
    assert origin.targets[-1] == SIGNED


def test_a_redirects_dot_segments_are_resolved_as_by_helm(sources, origin, tmp_path):
    origin.serve("/a%2Fb//app.tgz", ARCHIVE)
    location = f"{origin.url}/a%2Fb/./old/..//app.tgz?sig=/../%3D"
    url = origin.serve("/moved", lambda request: reply(request, 302, Location=location))
    registry.helm(tmp_path, "show", "chart", url)
    helms, origin.targets = origin.targets, []
    assert sources.succeeds(http(url))
    assert origin.targets == helms


def test_a_redirect_may_be_long(sources, origin):
    url = origin.serve("/moved", lambda request: reply(request, 302, Location="/app.tgz?token=" + "x" * 20_000))
    assert sources.succeeds(http(url))


@pytest.mark.parametrize(
    ("repository", "link"),
    [
        ("", "{url}" + SIGNED),
        ("/group%2Fproject/stable", "charts/app%2B1.tgz"),
        ("/a%3Ab?token=x%2Fy%3D", "../c%2Fd/app.tgz"),
        ("/a", "/my charts/é.tgz"),
    ],
)
def test_a_repository_is_asked_what_helm_asks(sources, origin, tmp_path, repository, link):
    listing = index(link.format(url=origin.url))
    origin.gate = lambda request: reply(request, 200, listing if "index.yaml" in request.path else ARCHIVE)
    registry.helm(tmp_path, "show", "chart", "app", "--repo", origin.url + repository)
    helms, accepted, origin.targets = origin.targets, origin.headers[-1]["Accept"], []
    assert sources.succeeds({"type": "helm", "helm": {"repository": origin.url + repository, "chart": "app"}})
    assert (origin.targets, origin.headers[-1]["Accept"]) == (helms, accepted)


@every_kind
def test_a_private_ca_and_a_client_certificate(sources, serve, kind):
    server = serve(secure=True, clients=CA)
    assert "ca.crt" in sources.error(server.source(kind))
    without = sources.error(server.source(kind, sources.secret(TRUST)))
    assert kind == "git" or "tls.crt" in without  # curl's words depend on when the server's reset arrives.
    assert not server.targets
    assert sources.succeeds(server.source(kind, sources.secret(MUTUAL)))
    sources.error(server.source(kind, sources.secret(TRUST)))  # The cache does not stand in for the certificate.


@pytest.mark.parametrize("kind", ["http", "git"])
def test_a_ca_that_is_an_intermediate_among_comments(sources, serve, kind):
    issuer = Certificate("department", CA)
    secret = sources.secret({"ca.crt": b"# Ours\r\n" + issuer.pem.replace(b"\n", b"\r\n").strip()})
    assert sources.succeeds(serve(secure=True, issuer=issuer).source(kind, secret))


@pytest.mark.parametrize("kind", ["http", "git"])
def test_the_usual_authorities_stay_trusted_beside_a_private_one(sources, serve, kind, tmp_path, monkeypatch):
    (tmp_path / "usual.pem").write_bytes(CA.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "usual.pem"))
    monkeypatch.delenv("GIT_SSL_CAINFO", raising=False)
    assert sources.succeeds(serve(secure=True).source(kind, sources.secret({"ca.crt": Certificate("other").pem})))


@every_kind
def test_a_bearer_token(sources, origin, kind):
    origin.gate = demand('Bearer a#b;c"d\\e=')
    assert sources.succeeds(origin.source(kind, sources.secret({"bearerToken": b'a#b;c"d\\e=\n'})))
    assert "bearerToken" in sources.error(origin.source(kind, sources.secret({"bearerToken": b"another"})))


def test_a_bearer_token_that_an_editor_saved_with_a_byte_order_mark(sources, origin):
    origin.gate = demand("Bearer one")
    assert sources.succeeds(origin.source("http", sources.secret({"bearerToken": "one\r\n".encode("utf-8-sig")})))


@every_kind
def test_a_password_wins_over_a_bearer_token(sources, origin, kind):
    origin.gate = demand(BASIC)
    assert sources.succeeds(origin.source(kind, sources.secret({"bearerToken": b"unused", **LOGIN})))


def test_a_pull_secret_with_a_docker_config_and_a_ca(sources, serve):
    server = serve(secure=True)
    server.gate = demand(BASIC)
    config = json.dumps({"auths": {f"127.0.0.1:{server.port}": {"auth": BASIC.split()[1]}}}).encode()
    assert sources.succeeds(server.source("image", sources.secret({".dockerconfigjson": config, **TRUST})))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"ca.crt": base64.b64encode(CA.pem)}, "ca.crt in the Secret"),
        ({"tls.crt": CLIENT.pem}, "without its key"),
        ({"tls.crt": CLIENT.pem, "tls.key": CA.key}, "does not belong"),
        ({"bearerToken": b"hidden\nX-Other: 1"}, "one word"),
    ],
)
def test_a_secret_that_cannot_be_used_is_named(sources, origin, data, cause):
    name = sources.secret(data)
    for kind in KINDS:
        error = sources.error(origin.source(kind, name))
        assert cause in error and name in error and "hidden" not in error
    assert not origin.targets


@every_kind
def test_no_credential_follows_a_redirect_to_another_server(sources, serve, kind):
    own, public, private = serve(secure=True, clients=CA), serve(secure=True), serve(secure=True, clients=CA)
    source = own.source(kind, sources.secret({**MUTUAL, "bearerToken": b"token"}))
    own.gate = lambda request: reply(request, 307, Location=private.url + request.path)
    assert "redirect" in sources.error(source) and not private.targets
    own.gate = lambda request: reply(request, 307, Location=public.url + request.path)
    assert sources.succeeds(source)
    assert {headers.get("Authorization") for headers in public.headers} == {None}


def test_a_dependency_elsewhere_gets_the_ca_and_no_password(sources, serve, origin):
    elsewhere = serve(secure=True)
    parent = registry.chart("parent", dependencies=[{"name": "app", "version": "1.0.0", "repository": elsewhere.url}])
    origin.serve("/app.tgz", charts.tgz(parent, "parent/"))
    files = sources.files(origin.source("http", sources.secret({**TRUST, **LOGIN})))
    assert any(name.endswith("charts/app-1.0.0.tgz") for name in files)
    assert {headers.get("Authorization") for headers in elsewhere.headers} == {None}


@every_kind
@pytest.mark.parametrize("scheme", ["", "https://", "socks5://"])
def test_a_proxy(sources, serve, kind, scheme, tmp_path, monkeypatch):
    server, tls = serve(secure=True), CA.issue("proxy", "127.0.0.1").serving(tmp_path) if "https" in scheme else None
    with Proxy(scheme[:-3] or "http", "ann:p@ss;#", tls) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}ann:p%40ss;%23@{proxy.address}")
        assert sources.succeeds(server.source(kind, sources.secret(TRUST), "charts.test"))
    assert set(proxy.asked) == {f"charts.test:{server.port}"}


@every_kind
@pytest.mark.parametrize("secure", [False, True])
def test_a_proxy_that_refuses_the_login_is_named(sources, serve, kind, secure, monkeypatch):
    with Proxy(login="ann:right") as proxy:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://ann:mistyped@{proxy.address}")
        error = sources.error(serve(secure).source(kind, host="charts.test"))
    assert f"***@{proxy.address}" in error and "407 Proxy Authentication Required" in error
    assert "mistyped" not in error


@pytest.mark.parametrize("kind", ["http", "git"])
def test_the_proxy_is_chosen_anew_for_each_hop(sources, serve, kind, monkeypatch):
    first, second, third = serve(), serve(), serve()
    first.gate = lambda request: reply(request, 302, Location=f"http://charts.test:{second.port}{request.path}")
    second.gate = lambda request: reply(request, 302, Location=third.url + request.path)
    with Proxy(login="ann:secret") as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"ann:secret@{proxy.address}")
        assert sources.succeeds(first.source(kind))
    assert proxy.asked == [f"charts.test:{second.port}"]
    assert not any("Proxy-Authorization" in headers for headers in third.headers)


def test_git_goes_by_gos_rules_for_no_proxy(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "10.0.0.0/8,*.corp.test,git.test:8443")
    hosts = ["10.1.2.3", "a.corp.test", "git.test:8443", "corp.test", "git.test"]
    assert [host for host in hosts if git_proxy.choose(address.parse(f"https://{host}/a"))] == hosts[3:]


@every_kind
def test_each_request_may_fail_once(sources, origin, kind):
    def gate(request):
        last = (request.command, request.path) if kind != "git" else request.command
        seen[last] += 1
        return seen[last] == 1 and reply(request, 503)

    seen, origin.gate = Counter(), gate
    assert sources.succeeds(origin.source(kind))


@pytest.mark.parametrize("kind", KINDS[:4])
def test_a_download_that_breaks_once_is_repeated(sources, origin, kind):
    def cut(request):
        origin.serve(CONTENT[kind], ARCHIVE)
        request.reply(200, ARCHIVE[:50], **{"Content-Length": len(ARCHIVE)})

    origin.serve(CONTENT[kind], cut)
    assert sources.succeeds(origin.source(kind))


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (404, 1), (403, 1), (429, 1)])
def test_only_a_passing_error_is_tried_again_and_not_for_long(sources, origin, status, tries):
    origin.serve(BLOB, lambda request: reply(request, status))
    sources.error(origin.source("image"))
    assert len(origin.hits(BLOB)) == tries


@every_kind
def test_retry_after_holds_across_polls_new_specs_and_bundles(sources, origin, kind):
    origin.gate = lambda request: reply(request, 429, Retry_After="600")
    source = Source.model_validate(origin.source(kind))

    async def scenario():
        for _ in range(2):
            follower = Follower(sources.fetcher, lambda: None, patience=None)
            for generation in range(3):
                assert 500 < await follower.poll(source, generation, interval=1) <= 600
                assert "429" in str(follower.error) and "10m" in str(follower.error)

    asyncio.run(scenario())
    assert len(origin.targets) == 1


def test_a_pause_holds_up_no_other_address_or_account(sources, origin):
    origin.gate = lambda request: (
        request.path == "/app.tgz" and not request.headers["Authorization"] and reply(request, 429, Retry_After="600")
    )
    assert "429" in sources.error(origin.source("http"))
    assert sources.succeeds(origin.source("image"))
    assert sources.succeeds(origin.source("http", sources.secret(LOGIN)))


@pytest.mark.parametrize(
    ("header", "pause"),
    [("Sat, 01 Jan 2000 00:05:00 GMT", 300), ("9" * 400, 3600), ("-5", 0), ("soon", 0), ("nan", 0), ("1.5", 2)],
    ids=range(6),
)
def test_the_forms_of_retry_after(header, pause):
    assert asked_pause(header, "Sat, 01 Jan 2000 00:00:00 GMT") == pause


def test_a_short_pause_is_waited_out(sources, origin):
    times = []
    origin.gate = lambda request: (
        times.append(time.monotonic()) or (len(times) == 1 and reply(request, 429, Retry_After="1"))
    )
    assert sources.succeeds(origin.source("http"))
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("kind", ["oci", "image"])
@pytest.mark.parametrize("status", [401, 403, 404, 412, 429])
def test_a_registrys_own_words(sources, origin, kind, status):
    errors = [{"code": "DENIED", "message": "the project's quota is used up", "detail": [{"Type": "repository"}]}]
    origin.gate = lambda request: reply(request, status, json.dumps({"errors": errors}).encode())
    error = sources.error(origin.source(kind))
    assert "DENIED: the project's quota is used up" in error and str(status) in error


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"<?xml?><Error><Code>AccessDenied</Code><Message>It expired\nTime:1</Message>", "AccessDenied: It expired"),
        (b"<html><title>Blocked &amp; logged</title><body>much else", "Blocked & logged"),
        (gzip.compress(b'{"message": "SSO is required"}'), "SSO is required"),
        (b"one\r\n\x1btwo\n", "one two"),
        (b"x" * 100_000, "x" * 300 + "..."),
    ],
    ids=range(5),
)
def test_a_web_servers_own_words(sources, origin, body, words):
    origin.gate = lambda request: reply(request, 403, body)
    assert f'403 Forbidden, saying "{words}"; ' in sources.error(origin.source("repository"))


@every_kind
def test_a_server_that_repeats_what_it_was_sent(sources, origin, kind):
    said = f"SSO is required for {BASIC} open/sesame {quote('open/sesame', safe='')}".encode()
    origin.gate = lambda request: demand(BASIC)(request) or reply(request, 403, said, Content_Type="text/plain")
    mask = "***" if kind == "git" else "[redacted]"
    error = sources.error(origin.source(kind, sources.secret(LOGIN)))
    assert f"SSO is required for Basic {mask} {mask} {mask}" in error


def test_a_signature_is_not_quoted(sources, origin):
    origin.serve(BLOB, lambda request: reply(request, 307, Location="/store?sig=hidden%2Fword&k=v1"))
    origin.serve("/store", lambda request: reply(request, 400, f"bad hidden/word in {request.path}".encode()))
    assert '"bad [redacted] in /store?[redacted]&[redacted]"' in sources.error(origin.source("image"))


def test_a_stale_digest_in_the_index(sources, origin):
    origin.serve("/index.yaml", index(digest="0" * 64))
    checked = origin.source("repository")
    unchecked = {"type": "helm", "helm": {**checked["helm"], "ignoreIndexDigest": True}}
    assert "ignoreIndexDigest" in sources.error(checked)
    assert sources.succeeds(unchecked)
    assert "digest mismatch" in sources.error(checked)


def test_a_stale_digest_of_a_dependency(sources, serve, origin):
    elsewhere = serve()
    elsewhere.serve("/index.yaml", index(digest="0" * 64))
    parent = registry.chart(dependencies=[{"name": "app", "version": "1.0.0", "repository": elsewhere.url}])
    origin.serve("/app.tgz", charts.tgz(parent, "app/"))
    assert "put it in charts/" in sources.error(origin.source("http"))
    source = origin.source("repository")
    source["helm"]["ignoreIndexDigest"] = True
    assert any(name.endswith("charts/app-1.0.0.tgz") for name in sources.files(source))


@pytest.mark.parametrize("guarded", [(), ("GET", "POST"), ("POST",)])
def test_git_sends_the_addresss_user_only_when_asked(sources, origin, guarded):
    wanted = "Basic " + base64.b64encode(b"user:").decode()
    origin.gate = lambda request: request.command in guarded and demand(wanted)(request)
    assert sources.succeeds(git.source(origin.url.replace("//", "//user@") + "/repo"))
    sent = [headers.get("Authorization") for headers in origin.headers]
    assert sent[0] is None and (wanted in sent) == bool(guarded)


@pytest.mark.parametrize("before", ["", 'Basic realm="a, Bearer", ', "Negotiate, "])
def test_the_token_is_asked_for_as_the_challenge_says(sources, origin, before):
    def gate(request):
        if request.path.startswith("/token"):
            return reply(request, 200, b'{"access_token": "granted"}')
        challenge = f'{before}bearer Realm = "{origin.url}/token?at=a%2Fb", scope="repository:mirror/app:pull,list"'
        return demand("Bearer granted", challenge)(request)

    origin.gate = gate
    assert sources.succeeds(origin.source("image"))
    [query] = [target.partition("?")[2] for target in origin.targets if target.startswith("/token")]
    assert query.startswith("at=a%2Fb&")
    scopes = ["repository:mirror/app:pull,list", "repository:team/app:pull"]
    assert parse_qs(query, keep_blank_values=True) == {"at": ["a/b"], "scope": scopes}


@pytest.mark.parametrize(
    ("link", "asked"),
    [
        ("/pages/2?last=a%2Fb%3D", "/pages/2?last=a%2Fb%3D"),
        ("http://inside.test/v2/x/tags/list?last=a%2Fb", "/v2/team/app/tags/list?last=a%2Fb"),
    ],
)
def test_the_next_page_of_tags(sources, origin, link, asked):
    def gate(request):
        if request.path.endswith("/tags/list"):
            return reply(request, 200, b'{"tags": ["0.1.0"]}', Link=f'</first>; rel="prev", <{link}>; rel="next"')
        return request.path == asked and reply(request, 200, b'{"tags": ["1.0.0"]}')

    origin.gate = gate
    assert sources.succeeds(origin.source("oci"))


def test_a_git_repository_on_a_plain_file_server(sources, origin, tmp_path):
    repository = git.Repository(tmp_path / "plain")
    commit = repository.commit(origins.FILES)
    repository.git("update-server-info")
    for name, content in charts.read(repository.folder / ".git").items():
        origin.serve(f"/plain/{name}", content)
    for ref in ({"branch": "main"}, {"commit": commit}):
        assert sources.succeeds(git.source(f"{origin.url}/plain", **ref))
