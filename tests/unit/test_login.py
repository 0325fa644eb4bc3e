"""Renewal, TLS and Retry-After, on a server that a test can make refuse. tests/cluster/test_login.py has kubectl."""

import asyncio
import base64
import json
import time
from datetime import UTC, datetime
from urllib.parse import parse_qs

import pytest
import yaml

from driver.kube import Kube
from provisioner.access import connection, credentials, exec_plugin, login, server
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.login import Login
from tests.support import logins
from tests.support.certificates import Certificate
from tests.support.controller import is_running
from tests.support.logins import REFUSALS, ExecPlugin, connected, document, encoded, write
from tests.support.proxies import Proxy
from tests.support.waiting import eventually
from tests.support.web import Web

ROOT = Certificate("root")
INTERMEDIATE = Certificate("intermediate", ROOT)
SERVING = INTERMEDIATE.issue("server", "127.0.0.1", "10.1.2.3")
CLIENTS = Certificate("clients")


class Clock:
    """Stands in for `time` and `asyncio.sleep` in the modules under test, so that nothing really waits."""

    def __init__(self):
        self.now = float(int(time.time()))

    def time(self):
        return self.now

    monotonic = time

    async def sleep(self, seconds):
        self.now += seconds

    def stamp(self, seconds):
        return f"{datetime.fromtimestamp(self.now + seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


@pytest.fixture(autouse=True)
def clock(monkeypatch, tmp_path):
    logins.isolate(monkeypatch, tmp_path)
    clock = Clock()
    for module in (connection, credentials, exec_plugin, server):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(connection, "asyncio", clock)
    return clock


class Api(Web):
    """/who names the caller, and answers 401 to those in `refused`."""

    def __init__(self, folder, clients=None):
        super().__init__(SERVING.serving(folder, clients))
        self.folder, self.refused = folder, set()
        self.serve("/who", self.who)

    def who(self, request):
        peer = request.connection.getpeercert()
        name = peer["subject"][0][0][1] if peer else request.headers.get("Authorization", "").removeprefix("Bearer ")
        request.reply(401 if name in self.refused else 200, json.dumps({"name": name}).encode())

    def use(self, user, **fields):
        cluster = {"server": self.url, "certificate-authority-data": encoded(INTERMEDIATE.pem)}
        cluster |= {name.replace("_", "-"): value for name, value in fields.items()}
        return write(self.folder / ".kube/config", document(cluster, user))


@pytest.fixture
def api(tmp_path):
    with Api(tmp_path) as api:
        yield api


@pytest.fixture
def strict_api(tmp_path):
    with Api(tmp_path, CLIENTS) as api:
        yield api


@pytest.fixture(params=[Cluster, Kube], ids=["provisioner", "driver"])
def client(request):
    return request.param


async def who(client):
    return (await client.request("GET", "/who"))["name"]


def refusal(client, act=who):
    with pytest.raises(REFUSALS) as raised:
        connected(client, act)
    return str(raised.value)


def test_an_intermediate_without_key_identifiers_is_trusted(api, client):
    api.use({"token": "one"})
    assert connected(client, who) == "one"


def test_a_servers_path_is_kept(api, client):
    api.serve("/k8s/clusters/c%2F1/who", lambda request: request.reply(200, b'{"name": "behind the prefix"}'))
    api.use({}, server=f"{api.url}/k8s/clusters/c%2F1/?unused")
    assert connected(client, who) == "behind the prefix"


def test_no_login_is_sent_without_tls_and_that_is_said(api, web, client, caplog):
    web.serve("/who", b'{"name": ""}')
    api.use({"token": "one", "as": "ann"}, server=web.url.removeprefix("http://"))
    connected(client, who)
    [headers] = web.hits("/who")
    assert (headers.get("Authorization"), headers["Impersonate-User"]) == (None, "ann")
    assert "no login is sent" in caplog.text


@pytest.mark.parametrize("in_url", [False, True])
def test_a_user_and_password_are_sent(api, client, in_url):
    url = api.url.replace("://", "://ann:p%40ss@")
    api.use({}, server=url) if in_url else api.use({"username": "ann", "password": "p@ss"})
    assert connected(client, who) == f"Basic {encoded(b'ann:p@ss')}"


def test_a_space_before_the_server_does_not_make_us_anonymous(api, client):
    api.use({"token": "one"}, server=f" {api.url}")
    assert "its server starts with a space" in refusal(client)


def test_a_number_in_place_of_a_string_needs_quotes(api):
    api.use({"token": 12345})
    assert "token: it must be a string; put it in quotes" in refusal(Cluster)


def test_a_plugin_with_windows_line_endings_is_not_called_missing(api, tmp_path):
    plugin = ExecPlugin(tmp_path)
    plugin.path.write_bytes(plugin.path.read_bytes().replace(b"\n", b"\r\n"))
    api.use(plugin.entry)
    assert "its interpreter was not found" in refusal(Cluster)


def test_an_unknown_field_is_named(api, caplog):
    api.use({"token": "one", "as-group": "ops"})
    assert connected(Cluster, who) == "one"
    assert "unknown field as-group" in caplog.text


def test_a_redirect_is_followed_only_on_the_same_server(api, tmp_path, client):
    api.use({"token": "one"})
    api.serve("/moved", lambda request: request.reply(307, Location="/who"))
    assert connected(client, lambda client: client.request("GET", "/moved")) == {"name": "one"}
    with Api(tmp_path) as other:
        api.serve("/who", lambda request: request.reply(302, Location=f"{other.url}/who?state=secret"))
        assert refusal(client).endswith(f"it redirects to {other.url}, where we do not send the login")
    assert not other.requests


def test_a_cidr_in_no_proxy_exempts_the_server(api, monkeypatch):
    async def chosen(cluster):
        return cluster.proxy

    api.use({"token": "one"}, server=api.url.replace("127.0.0.1", "10.1.2.3"))
    with Proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        monkeypatch.setenv("NO_PROXY", "10.2.0.0/16")
        assert connected(Cluster, chosen) == proxy.url  # So the next request stays on loopback.
        assert connected(Cluster, who) == "one"
        monkeypatch.setenv("NO_PROXY", "10.1.0.0/16")
        assert connected(Cluster, chosen) is None


def test_aliases_cannot_blow_up_a_kubeconfig(tmp_path):
    levels = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 9)}]" for level in range(1, 12)]
    write(tmp_path / ".kube/config", "\n".join(["l0: &l0 [x]", *levels]))
    assert "aliases expand to more than 1,000,000 values" in refusal(Cluster)


@pytest.mark.parametrize(
    "content", ["[" * 200_000, "a: &a [*a]", "a: !!int x", "a: !!bool x", "? [a]\n: b", "\0"], ids=range(6)
)
def test_a_kubeconfig_that_upsets_the_parser_is_called_damaged(tmp_path, content):
    write(tmp_path / ".kube/config", content)
    assert "it is damaged" in refusal(Cluster)


def test_a_plugin_runs_again_only_when_its_token_has_expired(api, tmp_path, clock, client):
    plugin = ExecPlugin(tmp_path).gives(token="one", expirationTimestamp=clock.stamp(600))
    api.use(plugin.entry)

    async def act(client):
        plugin.gives(token="two")
        clock.now += 599
        assert await who(client) == "one"
        clock.now += 1
        assert set(await asyncio.gather(*(who(client) for _ in range(5)))) == {"two"}

    connected(client, act)
    assert len(plugin.runs()) == 2


def test_a_refused_token_is_renewed_once_for_all_who_wait(api, tmp_path, client):
    plugin = ExecPlugin(tmp_path).gives(token="one")
    api.use(plugin.entry)

    async def act(client):
        plugin.gives(token="two")
        api.refused.add("one")
        return await asyncio.gather(*(who(client) for _ in range(5)))

    assert connected(client, act) == ["two"] * 5
    assert len(plugin.runs()) == 2


@pytest.mark.parametrize("fault", ["fails", "is refused"])
def test_a_plugin_that_goes_bad_is_not_run_for_each_request_and_may_recover(api, tmp_path, clock, capfd, fault):
    plugin = ExecPlugin(tmp_path, "if [ -e broken ]; then echo Sign in again >&2; exit 1; fi").gives(token="one")
    api.use(plugin.entry)

    async def act(cluster):
        api.refused.add("one")
        (tmp_path / ("broken" if fault == "fails" else "unused")).touch()
        for _ in range(10):
            with pytest.raises(ApiError, match=r"exit code 1$" if fault == "fails" else "one"):
                await who(cluster)
        assert len(plugin.runs()) == 2
        (tmp_path / "broken").unlink(missing_ok=True)
        plugin.gives(token="two")
        clock.now += credentials.LONGEST_PAUSE
        return await who(cluster)

    assert connected(Cluster, act) == "two"
    assert all("Authorization" in headers for headers in api.hits("/who"))
    assert ("Sign in again" in capfd.readouterr().err) == (fault == "fails")


def test_a_caller_that_gives_up_does_not_end_the_plugin(api, tmp_path, clock):
    plugin = ExecPlugin(tmp_path, "while [ -e hold ]; do sleep 0.02; done")
    api.use(plugin.gives(token="one", expirationTimestamp=clock.stamp(60)).entry)

    async def act(cluster):
        plugin.gives(token="two")
        (tmp_path / "hold").touch()
        clock.now += 60
        impatient = asyncio.create_task(who(cluster))
        await asyncio.to_thread(eventually, lambda: (tmp_path / "runs").read_text().count("\n") == 2)
        impatient.cancel()
        (tmp_path / "hold").unlink()
        return await who(cluster)

    assert (connected(Cluster, act), len(plugin.runs())) == ("two", 2)


@pytest.mark.parametrize(
    ("before", "mode", "words"),
    [
        ("exec sleep 600", "Never", "did not finish within"),
        ("exec yes", "Never", "printed more than 1 MiB"),
        ("", "Always", "standard input is not a terminal"),
    ],
)
def test_a_plugin_that_cannot_finish_is_ended(api, tmp_path, monkeypatch, before, mode, words):
    monkeypatch.setattr(exec_plugin, "TIMEOUT", 0.3 if "sleep" in before else 60)
    api.use(ExecPlugin(tmp_path, f"echo $$ > pid; {before}", interactiveMode=mode).entry)
    assert words in refusal(Cluster)
    eventually(
        lambda: not any(is_running(int(pid)) for file in tmp_path.glob("pid") for pid in file.read_text().split())
    )


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({"clientCertificateData": "hunter2"}, "only one of"),
        ({"clientCertificateData": "hunter2", "clientKeyData": "hunter2"}, "not in PEM form"),
        ({"token": "hunter2\nX-Other: 1"}, "line break"),
        ({"token": ["hunter2"]}, "neither a token"),
        ({"token": "hunter2", "expirationTimestamp": "tomorrow"}, "expirationTimestamp"),
    ],
)
def test_a_bad_answer_of_a_plugin_is_explained_but_not_quoted(api, tmp_path, status, words):
    api.use(ExecPlugin(tmp_path).gives(**status).entry)
    assert words in (message := refusal(Cluster)) and "hunter2" not in message
    assert not api.requests


@pytest.mark.parametrize(
    ("policy", "listed", "is_allowed"),
    [("DenyAll", None, False), ("Allowlist", "other", False), ("Allowlist", "log-in", True), ("AllowAll", None, True)],
)
def test_the_kuberc_decides_which_plugins_may_run(api, tmp_path, monkeypatch, policy, listed, is_allowed):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    plugin = ExecPlugin(tmp_path).gives(token="one")
    api.use(plugin.entry)
    rules = {"credentialPluginPolicy": policy, "credentialPluginAllowlist": listed and [{"command": listed}]}
    write(tmp_path / ".kube/kuberc", {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference", **rules})
    assert connected(Cluster, who) == "one" if is_allowed else "credentialPluginPolicy" in refusal(Cluster)
    assert len(plugin.runs()) == is_allowed


def test_a_plugins_certificate_is_presented_and_renewed(strict_api, tmp_path, client):
    def issue(name):
        issued = CLIENTS.issue(name, "client.test")
        plugin.gives(clientCertificateData=issued.pem.decode(), clientKeyData=issued.key.decode())

    async def act(client):
        assert await who(client) == "one"
        issue("two")
        strict_api.refused.add("one")
        assert await who(client) == "two"

    plugin = ExecPlugin(tmp_path)
    issue("one")
    strict_api.use(plugin.entry)
    connected(client, act)


def test_certificate_files_may_be_rotated_one_after_the_other(strict_api, tmp_path, clock, client):
    one, two = (CLIENTS.issue(name, "client.test") for name in ("one", "two"))
    certificate, key = write(tmp_path / "tls.crt", one.pem.decode()), write(tmp_path / "tls.key", one.key.decode())
    strict_api.use({"client-certificate": "../tls.crt", "client-key": "../tls.key"})

    async def act(client):
        for file, content, expected in ((certificate, two.pem, "one"), (key, two.key, "two")):
            file.write_bytes(content)
            clock.now += 2
            assert await who(client) == expected

    connected(client, act)


def test_a_certificate_may_be_in_the_kubeconfig(strict_api, client):
    issued = CLIENTS.issue("ann", "client.test")
    strict_api.use({"client-certificate-data": encoded(issued.pem), "client-key-data": encoded(issued.key)})
    assert connected(client, who) == "ann"


@pytest.fixture
def pod_token(api, tmp_path, monkeypatch):
    monkeypatch.setattr(login, "ACCOUNT", tmp_path / "account")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", api.url.rpartition(":")[2])
    write(tmp_path / "account/ca.crt", INTERMEDIATE.pem.decode())
    return write(tmp_path / "account/token", "pod")


def test_a_pods_token_is_followed_through_its_rotation(api, pod_token, clock, client):
    async def act(client):
        assert await who(client) == "pod"
        pod_token.unlink()
        clock.now += 2
        assert await who(client) == "pod"
        pod_token.write_text("second\n")
        clock.now += 2
        assert await who(client) == "second"
        pod_token.write_text("third")
        api.refused.add("second")
        assert await who(client) == "third"

    connected(client, act)


def test_in_a_pod_a_kubeconfig_comes_first(api, pod_token, client):
    api.use({"token": "home"})
    assert connected(client, who) == "home"


@pytest.mark.parametrize("arguments", [("missing",), (None, "prod")], ids=["--kubeconfig", "--context"])
def test_a_pods_account_does_not_stand_in_for_what_a_flag_names(pod_token, client, arguments):
    with pytest.raises(REFUSALS, match="There is no kubeconfig"):
        connected(client, who, *arguments)


def throttle(api, clock, times, wait, status=429):
    """Returns the list of the seconds at which /who is asked for."""
    began, asked = clock.now, []

    def answer(request):
        asked.append(clock.now - began)
        request.reply(status, b"Slow down", **{"Retry-After": wait}) if len(asked) <= times else api.who(request)

    api.use({"token": "one"})
    api.serve("/who", answer)
    return asked


@pytest.mark.parametrize("status", [429, 503])
def test_a_request_waits_as_long_as_the_server_asks(api, clock, client, status):
    asked = throttle(api, clock, 1, "10", status)
    assert (connected(client, who), asked) == ("one", [0, 10])


def test_a_long_wait_is_kept_across_requests_and_holds_up_no_other_path(api, clock, client):
    asked = throttle(api, clock, 1, "120")
    api.serve("/other", api.who)

    async def act(client):
        for _ in range(6):
            with pytest.raises(REFUSALS) as raised:
                await who(client)
            assert (raised.value.code, raised.value.retry_after) == (429, 120)
        await client.request("GET", "/other")
        clock.now += 120
        await who(client)

    connected(client, act)
    assert asked == [0, 120]


@pytest.mark.parametrize(("wait", "requests"), [("0", 11), ("soon", 1), ("-1", 1), ("9" * 400, 1)])
def test_retries_have_an_end(api, clock, wait, requests):
    asked = throttle(api, clock, 100, wait)
    assert (refusal(Cluster), len(asked)) == ("Slow down", requests)


def test_no_write_follows_a_wait_in_which_the_lease_was_lost(api, clock):
    def answer(request):
        request.reply(429, **{"Retry-After": "10"})

    async def act(cluster):
        deadline = clock.now + 5
        cluster.may_write = lambda: clock.now < deadline
        await cluster.request("POST", "/write")

    api.use({})
    api.serve("/write", answer)
    assert ("Lease" in refusal(Cluster, act), len(api.hits("/write"))) == (True, 1)


def id_token(seconds):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds}).encode()).decode().rstrip("=")
    return f"head.{claims}.signature"


@pytest.fixture
def issuer(api):
    """The settings of an oidc user whose token has expired. The refresh token "first" works once."""
    unused = {"first"}

    def refresh(request):
        [given] = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())["refresh_token"]
        answer = {"id_token": id_token(3600), "refresh_token": "second"}
        request.reply(200, json.dumps(answer).encode()) if given in unused else request.reply(400)
        unused.discard(given)

    api.serve(
        "/.well-known/openid-configuration", json.dumps({"token_endpoint": api.serve("/token", refresh)}).encode()
    )
    return {
        "idp-issuer-url": api.url,
        "idp-certificate-authority-data": encoded(INTERMEDIATE.pem),
        "client-id": "kubernetes",
        "id-token": id_token(-1),
        "refresh-token": "first",
    }


def test_oidc_tokens_are_refreshed_and_stored_for_kubectl(api, issuer):
    file = api.use({"auth-provider": {"name": "oidc", "config": issuer}})
    expected = yaml.safe_load(file.read_text())
    token = connected(Cluster, who)
    expected["users"][0]["user"]["auth-provider"]["config"] |= {"id-token": token, "refresh-token": "second"}
    assert token != issuer["id-token"] and yaml.safe_load(file.read_text()) == expected
    assert (connected(Kube, who), len(api.hits("/token"))) == (token, 1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"refresh-token": "spent"}, "got 400"),
        ({"refresh-token": None}, "no refresh-token"),
        ({"idp-certificate-authority-data": encoded(CLIENTS.pem)}, "certificate verify failed"),
    ],
)
def test_an_oidc_login_that_cannot_be_refreshed_is_an_error(api, issuer, change, words):
    api.use({"auth-provider": {"name": "oidc", "config": issuer | change}})
    assert words in refusal(Cluster)
    assert not api.hits("/who")


def test_a_program_may_still_bring_its_own_login(api, tmp_path):
    async def authorization():
        return "Bearer driver"

    async def run():
        found = await Login.find(str(api.use(ExecPlugin(tmp_path).gives(token="plugin").entry)), None)
        cluster = Cluster(Login(found.kubeconfig, found.context, found.configuration, None, None))
        kube = Kube(api.url, cluster.tls, authorization)
        names = [await who(cluster), await who(kube)]
        await asyncio.gather(cluster.close(), kube.close())
        return names

    assert asyncio.run(run()) == ["plugin", "driver"]
