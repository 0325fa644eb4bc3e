"""The real kubectl, the provisioner and the driver on the same kubeconfigs, with a real API server to say who came."""

import json
import os
import pty
import re
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from driver.kube import Kube
from provisioner.cluster.client import Cluster
from tests.support import charts, faulty_api, logins
from tests.support.certificates import Certificate
from tests.support.controller import is_running
from tests.support.logins import PROGRAMS, REFUSALS, ExecPlugin, connected, document, encoded, who_am_i, write
from tests.support.proxies import Proxy
from tests.support.waiting import eventually

HOME = Path.home()


class Setting:
    """`admin` and `provisioner` are two users of the sandbox."""

    def __init__(self, sandbox, folder, monkeypatch):
        self.sandbox, self.folder, self.setenv = sandbox, folder, monkeypatch.setenv
        admin, other = (yaml.safe_load(f.read_text()) for f in (sandbox.kubeconfig, sandbox.controller_kubeconfig))
        self.cluster = admin["clusters"][0]["cluster"]
        self.admin, self.provisioner = admin["users"][0]["user"], other["users"][0]["user"]
        self.ca = (sandbox.state / "pki" / "ca.crt").read_text()
        self.port = self.cluster["server"].rpartition(":")[2]

    def file(self, path, user, name="one", **changes):
        return write(self.folder / path, document(self.cluster, user, name) | changes)

    def use(self, user, **cluster):
        fields = {name.replace("_", "-"): value for name, value in cluster.items()}
        path = write(self.folder / "kubeconfig", document(self.cluster | fields, user))
        self.setenv("KUBECONFIG", str(path))
        return path

    def user(self, *arguments, **options):
        return logins.agreed_user(self.sandbox, *arguments, **options)

    def name(self, *arguments, **options):
        return self.user(*arguments, **options)["username"]

    def refusals(self):
        """What the provisioner and the driver say, where kubectl fails too."""
        assert logins.kubectl_whoami(self.sandbox).returncode
        for client in (Cluster, Kube):
            with pytest.raises(REFUSALS) as raised:
                connected(client, who_am_i)
            assert self.admin["token"] not in str(raised.value)
            yield str(raised.value)

    def assert_refused(self, words):
        assert [message for message in self.refusals() if words not in message] == []


@pytest.fixture
def setting(api, tmp_path, monkeypatch):
    logins.isolate(monkeypatch, tmp_path)
    return Setting(api.sandbox, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("dev:prod", "admin"),
        ("prod:dev", "provisioner"),
        (":missing:empty::comment:dev:prod:dev:", "admin"),
        ("no-current:prod:dev", "provisioner"),
        ("only-current:dev:prod", "provisioner"),
        ("same-names:dev", "provisioner"),
        ("only-user:dev", "provisioner"),
        ("~/dev:prod", "provisioner"),
        ("tabs:prod", "admin"),
        ("two-documents", "admin"),
        ("dated", "admin"),
        ("by-hand", "admin"),
    ],
)
def test_the_first_of_several_files_wins(setting, listed, expected):
    dev, prod = setting.file("dev", setting.admin, "dev"), setting.file("prod", setting.provisioner, "prod")
    setting.file("no-current", setting.admin, "other", **{"current-context": ""})
    setting.file("same-names", setting.provisioner, "dev")
    for name, content in {
        "empty": "",
        "comment": "# Nothing yet.\n",
        "only-current": "current-context: prod\nclusters: null\n",
        "only-user": {"users": [{"name": "dev", "user": setting.provisioner}]},
        "tabs": json.dumps(yaml.safe_load(dev.read_text()), indent="\t"),
        "two-documents": f"{dev.read_text()}---\n{prod.read_text()}",
        "by-hand": "a: &a 1\nb: &a 2\n" + dev.read_text().replace("token: ", "token:\t").replace("\n", "\r\n"),
        "dated": dev.read_text().replace(": dev\n", ": 2024-01-01\n"),
    }.items():
        write(setting.folder / name, content)
    setting.setenv("KUBECONFIG", listed)
    assert setting.name() == expected


def test_the_flags_come_before_the_variable_and_that_before_the_home_folder(setting):
    setting.file(".kube/config", setting.admin, "home")
    setting.setenv("KUBECONFIG", "")
    assert setting.name() == "admin"
    setting.setenv("KUBECONFIG", f"{setting.file('prod', setting.provisioner, 'prod')}:.kube/config")
    assert setting.name() == "provisioner"
    assert setting.name(context="home") == "admin"
    assert setting.name(kubeconfig=".kube/config") == "admin"


def test_a_relative_path_starts_at_the_file_that_has_it_even_if_that_is_a_link(setting):
    write(setting.folder / "a/ca.crt", setting.ca)
    write(setting.folder / "b/token", setting.admin["token"] + "\n")
    write(setting.folder / "elsewhere/token", setting.provisioner["token"])
    cluster = {"server": setting.cluster["server"], "certificate-authority": "ca.crt"}
    write(setting.folder / "a/config", document(cluster, {}) | {"users": []})
    target = write(setting.folder / "elsewhere/config", {"users": [{"name": "one", "user": {"tokenFile": "token"}}]})
    (setting.folder / "b/config").symlink_to(target)
    setting.setenv("KUBECONFIG", "a/config:b/config")
    assert setting.name() == "admin"


def test_a_token_file_comes_before_a_token_and_that_before_a_plugin(setting):
    plugin = ExecPlugin(setting.folder, before="exit 1")
    write(setting.folder / "token", setting.provisioner["token"])
    setting.use({**setting.admin, "tokenFile": "token"})
    assert setting.name() == "provisioner"
    setting.use({**setting.admin, **plugin.entry, "tokenFile": "", "client-certificate-data": ""})
    assert setting.name() == "admin"
    assert not plugin.runs()


def test_all_of_the_impersonation_is_sent(setting):
    extra = {"example.org/Scope %": ["read", "write"]}
    setting.use({**setting.admin, "as": "zoë", "as-uid": "7", "as-groups": ["a", "b, c"], "as-user-extra": extra})
    groups = ["a", "b, c", "system:authenticated"]
    assert setting.user() == {
        "username": "zoë",
        "uid": "7",
        "groups": groups,
        "extra": {"example.org/scope %": ["read", "write"]},
    }


def test_a_bundles_account_gets_nothing_of_the_kubeconfigs_impersonation(setting):
    setting.use({**setting.admin, "as": "ann", "as-uid": "7", "as-groups": ["system:masters"]})
    account = "system:serviceaccount:shop:deployer"
    user = connected(Cluster, lambda cluster: who_am_i(cluster.acting_as(account)))
    groups = ["system:serviceaccounts", "system:serviceaccounts:shop", "system:authenticated"]
    assert user == {"username": account, "groups": groups}


@pytest.mark.parametrize(
    ("user", "cluster", "words"),
    [
        ({"as-groups": ["a"]}, {}, "need `as`"),
        ({"as": "ann", "as-groups": "a"}, {}, "as-groups"),
        ({"username": "ann", "password": "x"}, {}, "both a token and a username"),
        ({"client-certificate-data": "eA=="}, {}, "client-key"),
        ({"client-certificate": "gone.crt", "client-key": "gone.key"}, {}, "gone.crt"),
        ({"token": None, "tokenFile": "gone"}, {}, "tokenFile"),
        ({"token": None, "auth-provider": {"name": "gcp"}}, {}, "gke-gcloud-auth-plugin"),
        ({"token": None, "exec": {"command": "true", "apiVersion": logins.EXEC_V1}}, {}, "interactiveMode"),
        ({"token": None, "exec": {"command": "true", "apiVersion": f"{logins.EXEC_V1}alpha1"}}, {}, "v1alpha1"),
        ({}, {"insecure_skip_tls_verify": True}, "insecure-skip-tls-verify"),
        ({}, {"insecure_skip_tls_verify": "false"}, "insecure-skip-tls-verify"),
        ({}, {"certificate_authority": "kubeconfig"}, "both certificate-authority and"),
        ({}, {"certificate_authority_data": "not base64!"}, "certificate-authority-data"),
        ({}, {"certificate_authority_data": encoded(Certificate("other").pem)}, "certificate is not trusted"),
        ({}, {"tls_server_name": "other.test"}, "tls-server-name"),
        ({}, {"tls_server_name": "a..test"}, "tls-server-name"),
        ({}, {"proxy_url": "socks4://127.0.0.1:1"}, "proxy-url has the scheme socks4"),
    ],
)
def test_what_kubectl_refuses_is_refused_by_name(setting, user, cluster, words):
    setting.use(setting.admin | user, **cluster)
    setting.assert_refused(words)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("users: [{name: a, user: {token: 'unclosed}}]", "damaged at line 1"),
        ("users: [{name: a}, {name: a}]", 'two users named "a"'),
        ("current-context: typo", 'no context "typo"; it has one'),
        ("{apiVersion: v1, kind: Pod}", "kind Config"),
    ],
)
def test_a_bad_file_is_not_passed_over_for_the_next(setting, content, words):
    setting.setenv("KUBECONFIG", f"{write(setting.folder / 'bad', content)}:{setting.file('good', setting.admin)}")
    setting.assert_refused(words)


def test_a_misspelt_user_is_not_anonymous(setting):
    setting.setenv("KUBECONFIG", str(setting.file("config", setting.admin, users=[])))
    setting.assert_refused('no user "one"')


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_a_plugin_is_told_what_kubectl_tells_it(setting, version):
    plugin = ExecPlugin(
        setting.folder,
        before='[ "$1/$2/$REGION/$HOME" = "a b//north/$PWD" ] || exit 9',
        apiVersion=f"client.authentication.k8s.io/{version}",
        command="./log-in",
        args=["a b", ""],
        env=[{"name": "REGION", "value": "north"}],
        provideClusterInfo=True,
        interactiveMode="Never" if version == "v1" else None,
    ).gives(**setting.admin)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop", "port": 1}}
    setting.use(plugin.entry, tls_server_name="localhost", extensions=[extension])
    assert setting.name() == "admin"
    by_kubectl, *by_us = plugin.runs()
    assert by_us == [by_kubectl] * 2


def test_a_plugin_is_sought_on_our_path_and_not_on_its_own(setting):
    own_path = [{"name": "PATH", "value": os.environ["PATH"]}]
    setting.use(ExecPlugin(setting.folder, command="log-in", env=own_path).gives(**setting.admin).entry)
    setting.setenv("PATH", str(setting.folder), prepend=":")
    assert setting.name() == "admin"


@pytest.mark.parametrize(
    ("before", "settings", "words"),
    [
        ("echo Your session has expired >&2; exit 3", {}, "exit code 3: Your session has expired"),
        ("echo Welcome", {}, "did not print an ExecCredential"),
        (f'echo \'{{"apiVersion": "{logins.EXEC_V1}", "kind": "ExecCredential"}}\'; exit', {}, "neither a token"),
        ("", {"command": "no-such-plugin", "installHint": "Ask the platform team"}, "Ask the platform team"),
        ("", {"command": "./answer.json"}, "permission denied"),
    ],
)
def test_a_plugin_that_fails_is_an_error_and_never_anonymous(setting, before, settings, words):
    setting.use(ExecPlugin(setting.folder, before, **settings).gives(**setting.admin).entry)
    setting.assert_refused(words)


@pytest.mark.parametrize("command", [["kubectl-bundle", "list"], ["cpu-driver", "claims"]], ids=lambda words: words[0])
def test_a_plugin_can_prompt_on_the_terminal(setting, command):
    ask = 'printf "Code: " >&2; read -r code; [ "$code" = 1234 ] || exit 1'
    plugin = ExecPlugin(setting.folder, ask, interactiveMode="IfAvailable").gives(**setting.admin)
    setting.use(plugin.entry)
    keyboard, terminal = pty.openpty()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([PROGRAMS / command[0], command[1]], stdin=terminal, **pipes) as process:
        try:
            prompt = process.stderr.read(6)
        finally:
            os.write(keyboard, b"1234\n")
        _, errors = process.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert (prompt, process.returncode) == (b"Code: ", 0), errors
    assert [run["spec"] for run in plugin.runs()] == [{"interactive": True}]


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
@pytest.mark.parametrize("named_in", ["proxy-url", "HTTPS_PROXY"])
def test_each_kind_of_proxy_is_used_with_its_login(setting, scheme, named_in):
    authority = Certificate("proxies")
    tls = authority.issue("proxy", "127.0.0.1", "localhost").serving(setting.folder) if scheme == "https" else None
    with Proxy(scheme, login="ann:p@ss", tls=tls) as proxy:
        url = f"{scheme}://ann:p%40ss@{proxy.address}"
        if named_in == "proxy-url":
            setting.setenv("NO_PROXY", "*")
        else:
            setting.setenv("HTTPS_PROXY", url.removeprefix("http://"))
            setting.setenv("NO_PROXY", "192.168.0.0/16,.other.test")
        setting.use(
            setting.admin,
            server=f"https://api.test:{setting.port}",
            tls_server_name="localhost",
            certificate_authority_data=encoded(setting.ca.encode() + authority.pem),
            proxy_url=url if named_in == "proxy-url" else None,
        )
        assert setting.name() == "admin"
    assert proxy.asked == [f"api.test:{setting.port}"] * 3


def test_a_proxy_that_wants_a_login_is_named(setting):
    with Proxy(login="ann:secret") as proxy:
        setting.use(setting.admin, proxy_url=proxy.url)
        setting.assert_refused(f"the proxy {proxy.url} (proxy-url) answered 407")


def test_loopback_is_never_proxied_by_the_environment(setting):
    with Proxy() as proxy:
        setting.setenv("HTTPS_PROXY", proxy.url)
        setting.use(setting.admin)
        assert setting.name() == "admin"
    assert not proxy.asked


def test_the_controller_and_its_helm_use_the_same_login(setting, api, process, new_bundle):
    """Only the proxy knows the server's name. The plugin's first token is bad, and the others expire at once."""
    bad = json.dumps({"apiVersion": logins.EXEC_V1, "kind": "ExecCredential", "status": {"token": "revoked"}})
    plugin = ExecPlugin(setting.folder, f"mkdir {setting.folder}/has-run 2>/dev/null && echo '{bad}' && exit")
    plugin.gives(**setting.provisioner, expirationTimestamp="2020-01-01T00:00:00Z")
    setting.setenv("HOME", str(HOME))  # For the cached Helm.
    allowed, restricted = new_bundle(), new_bundle()
    with Proxy("socks5") as proxy:
        kubeconfig = setting.use(
            {**plugin.entry, "as": "ann", "as-groups": ["system:masters"]},
            server=f"https://api.test:{setting.port}",
            tls_server_name="localhost",
            proxy_url=proxy.url,
        )
        try:
            process.ensure(flags=(f"--kubeconfig={kubeconfig}",))
            allowed.apply(charts.chart(charts.CONFIG)).wait("Ready")
            restricted.apply(charts.chart(charts.CONFIG), serviceAccountName="default")
            account = f"system:serviceaccount:{restricted.namespace}:default"
            eventually(lambda: re.search(f"{account}.{{0,4}} cannot", json.dumps(restricted.status())))
            eventually(lambda: len(plugin.runs()) > 2)
        finally:
            process.stop()
    writes = map(json.loads, (api.sandbox.logs / "audit.log").read_text().splitlines())
    by_helm = [write for write in writes if f"/{allowed.namespace}/configmaps" in write["requestURI"]]
    assert {write["impersonatedUser"]["username"] for write in by_helm} == {"ann"}


def test_an_install_waits_out_each_429(api, process, bundle, tmp_path):
    """The first write of each object is refused, be it Helm's or ours."""
    asked_at = {}

    def is_first_write(request):
        if request.method == "GET" or bundle.name not in request.path:
            return False
        times = asked_at.setdefault((request.method, request.path), [])
        times.append(time.monotonic())
        return len(times) == 1

    with faulty_api.FaultyApi(api.sandbox, tmp_path) as faulty:
        faulty.spoil(faulty_api.status(429, **{"Retry-After": "1"}), is_first_write)
        try:
            process.ensure(flags=(f"--kubeconfig={faulty.kubeconfig}",))
            bundle.apply(charts.chart(charts.CONFIG)).wait("Ready")
        finally:
            process.stop()
    assert ("POST", f"/api/v1/namespaces/{bundle.namespace}/secrets") in asked_at
    assert [request for request, times in asked_at.items() if times[1:] and times[1] < times[0] + 1] == []
    assert len(bundle.revisions()) == 1


@pytest.mark.parametrize(
    "command",
    [["provisioner", "run"], ["cpu-driver", "plugin", "--node-name=one"]],
    ids=lambda words: words[0],
)
def test_sigterm_ends_the_wait_for_a_plugin(setting, command):
    pid = setting.folder / "pid"
    setting.use(ExecPlugin(setting.folder, f"echo $$ > {pid}; exec sleep 600").entry)
    with subprocess.Popen([PROGRAMS / command[0], *command[1:]]) as program:
        try:
            eventually(lambda: pid.exists() and pid.read_text())
        finally:
            program.terminate()
        assert program.wait() == 0
    eventually(lambda: not is_running(int(pid.read_text())))
