"""Completion that needs no cluster, and the speed of --help."""

import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from provisioner.cli.bundle.main import plugin
from provisioner.cli.completion import PROGRAMS, completion
from tests.support import logins
from tests.support.completion import tab_in_bash

SLOW_LIBRARIES = {"aiohttp", "apprise", "grpc", "kopf", "kubernetes", "pydantic", "rattler", "rich", "structlog"}


def suggested(*words):
    argv = [logins.PROGRAMS / "kubectl_complete-bundle", *words]
    result = subprocess.run(argv, capture_output=True, text=True, check=True, env={"PATH": "/nonexistent"})
    assert result.stderr == ""
    return [line.partition("\t")[0] for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["re"], ["resume", "retry", ":4"]),
        (["--context=prod", "-o", "json", "sta"], ["status", ":4"]),
        (["status", "--t"], ["--through-failures", "--timeout", ":4"]),
        (["graph", "-o", ""], ["text", "json", "mermaid", ":4"]),
        (["list", "--output=j"], ["json", ":4"]),
        (["diff", "-f", ""], [":0"]),
        (["status", "--timeout", ""], [":4"]),
        (["status", "--help", "--wat"], ["--watch", ":4"]),
    ],
)
def test_kubectl_is_told_the_suggestions_and_whether_files_fit(words, expected):
    assert suggested(*words) == expected


def test_without_kubectl_there_are_no_names():
    assert suggested("status", "") == [":4"]


def test_every_path_and_name_of_the_plugin_is_completed():
    commands = plugin.commands.values()
    paths = [option for command in commands for option in command.params if option.metavar in ("PATH", "FILE")]
    assert paths and [option.name for option in paths if not isinstance(option.type, click.Path)] == []
    names = {command.name: given for command in commands for given in command.params if given.name == "name"}
    assert names and [command for command, given in names.items() if not given._custom_shell_complete] == []


def test_bash_completes_all_three_programs(tmp_path):
    (tmp_path / "shop.yaml").touch()
    lines = {
        "provisioner sandbox u": "provisioner sandbox up ",
        "provisioner run --log-level=w": "provisioner run --log-level=warning ",
        "cpu-driver topology -o j": "cpu-driver topology -o json ",
        "kubectl-bundle --context=admin@prod hi": "kubectl-bundle --context=admin@prod history ",
        "true && kubectl-bundle diff -f sh": "true && kubectl-bundle diff -f shop.yaml ",
    }
    environment = {**os.environ, "PATH": f"{logins.PROGRAMS}:{os.environ['PATH']}"}
    assert tab_in_bash("source <(provisioner completion bash)", lines, environment, tmp_path) == lines


def test_our_correction_still_finds_its_place_in_clicks_script_for_zsh():
    script = CliRunner().invoke(completion, ["zsh"]).stdout
    assert script.count("compset -P") == script.count("compadd") == len(PROGRAMS)


@pytest.mark.parametrize(
    "argv",
    [
        ["provisioner", "--help"],
        ["provisioner", "run", "--help"],
        ["provisioner", "completion", "zsh"],
        ["kubectl-bundle", "--help"],
        ["kubectl_complete-bundle", ""],
        ["cpu-driver", "--help"],
    ],
    ids=" ".join,
)
def test_help_and_completion_import_no_slow_library(argv):
    command = [sys.executable, "-X", "importtime", logins.PROGRAMS / argv[0], *argv[1:]]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "click" in imported and not imported & SLOW_LIBRARIES
