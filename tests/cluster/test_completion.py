"""Completion of contexts and bundle names, through the real kubectl."""

import subprocess

import pytest
import yaml

from provisioner.sandbox.services import free_ports
from tests.support import charts, logins
from tests.support.completion import tab_in_bash
from tests.support.controller import is_running
from tests.support.faulty_api import FaultyApi, no_answer, status
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

GOOD = "arn:aws:admin@good"
NOTHING = [":4"]


@pytest.fixture
def shop(new_bundle):
    bundle = new_bundle("tab-shop", make_namespace=False)
    bundle.apply(charts.chart(charts.CONFIG), suspend=True)
    return bundle.name


@pytest.fixture
def environment(api, tmp_path):
    """The current context has no server behind it, and GOOD is the sandbox."""
    config = yaml.safe_load(api.sandbox.kubeconfig.read_text())
    [port] = free_ports(1)
    config["clusters"].append({"name": "away", "cluster": {"server": f"https://127.0.0.1:{port}"}})
    good = config["contexts"][0]["context"]
    config["contexts"] = [{"name": GOOD, "context": good}, {"name": "away", "context": {**good, "cluster": "away"}}]
    kubeconfig = logins.write(tmp_path / "two contexts", {**config, "current-context": "away"})
    inherited = Plugin(api.sandbox).env
    path = f"{api.sandbox.bin}:{logins.PROGRAMS}:{inherited['PATH']}"
    return {**inherited, "PATH": path, "KUBECONFIG": str(kubeconfig), "HOME": str(tmp_path)}


@pytest.fixture
def complete(environment):
    def ask(*words):
        argv = ["kubectl", "__complete", "bundle", *map(str, words)]
        result = subprocess.run(argv, capture_output=True, text=True, env=environment, check=True, timeout=25)
        remarks = [line for line in result.stderr.splitlines() if not line.startswith(("[Debug]", "Completion ended"))]
        assert remarks == []  # Those two are kubectl's own.
        return [line.partition("\t")[0] for line in result.stdout.splitlines()]

    return ask


def with_exec_plugin(api, folder, script):
    cluster = yaml.safe_load(api.sandbox.kubeconfig.read_text())["clusters"][0]["cluster"]
    plugin = logins.ExecPlugin(folder, script, interactiveMode="IfAvailable")
    return plugin, logins.write(folder / "exec", logins.document(cluster, plugin.entry))


def test_names_come_from_the_cluster_that_the_line_names(api, complete, shop):
    assert complete("status", "tab-") == NOTHING
    assert complete("--context", GOOD, "status", "tab-") == [shop, ":4"]
    assert complete("--context=away", "retry", f"--context={GOOD}", "bd/tab-") == [f"bd/{shop}", ":4"]
    assert complete("logs", "-f", "--kubeconfig", api.sandbox.kubeconfig, "tab-") == [shop, ":4"]
    assert complete("--context", GOOD, "status", shop, "tab-") == NOTHING
    assert complete("--context", GOOD, "history", shop, "") == NOTHING


def test_contexts_come_from_the_kubeconfig_that_the_line_names(api, complete):
    assert complete("list", "--context", "") == [GOOD, "away", ":4"]
    only = yaml.safe_load(api.sandbox.kubeconfig.read_text())["current-context"]
    assert complete("--kubeconfig", api.sandbox.kubeconfig, "list", "--context=") == [only, ":4"]


@pytest.mark.parametrize("answer", [status(403), no_answer], ids=["refuses", "is silent"])
def test_a_server_that_does_not_help_gives_nothing(api, complete, shop, tmp_path, answer):
    with FaultyApi(api.sandbox, tmp_path) as server:
        assert complete("status", "--kubeconfig", server.kubeconfig, "tab-") == [shop, ":4"]
        server.spoil(answer, lambda _: True)
        assert complete("status", "--kubeconfig", server.kubeconfig, "tab-") == NOTHING


def test_a_login_plugin_is_used(api, complete, shop, tmp_path):
    plugin, kubeconfig = with_exec_plugin(api, tmp_path, "echo Logging in >&2")
    plugin.gives(token=yaml.safe_load(api.sandbox.kubeconfig.read_text())["users"][0]["user"]["token"])
    assert complete("status", "--kubeconfig", kubeconfig, "tab-") == [shop, ":4"]


def test_a_login_plugin_cannot_prompt_and_is_ended(api, environment, tmp_path):
    found = tmp_path / "found"
    script = f"echo $$ $DISPLAY $(test -t 0 && echo input) $(true </dev/tty && echo terminal) >{found}; exec sleep 600"
    _, kubeconfig = with_exec_plugin(api, tmp_path, script)
    line = f"kubectl-bundle --kubeconfig {kubeconfig} status tab-"
    shown = tab_in_bash("source <(provisioner completion bash)", [line], {**environment, "DISPLAY": ":99"}, tmp_path)
    assert shown == {line: line}
    pid, *means_to_ask = found.read_text().split()
    assert means_to_ask == []
    eventually(lambda: not is_running(int(pid)))


def test_bash_completes_words_that_it_would_cut_up(api, environment, shop, tmp_path):
    only = yaml.safe_load(api.sandbox.kubeconfig.read_text())["current-context"]
    no_word_yet = f"kubectl-bundle --kubeconfig={api.sandbox.kubeconfig} --context "
    lines = {
        no_word_yet: f"{no_word_yet}{only} ",
        "kubectl-bundle --context arn:aws:a": f"kubectl-bundle --context {GOOD} ",
        "kubectl-bundle --context=arn:aws:admin@g": f"kubectl-bundle --context={GOOD} ",
        f"kubectl-bundle --kubeconfig ~/two\\ contexts notes --context={GOOD} bd/tab-": (
            f"kubectl-bundle --kubeconfig ~/two\\ contexts notes --context={GOOD} bd/{shop} "
        ),
    }
    assert tab_in_bash("source <(provisioner completion bash)", lines, environment, tmp_path) == lines
