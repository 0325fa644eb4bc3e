"""The package as users get it, and the commands around the controller."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from provisioner.sandbox.cluster import Sandbox
from tests.support.controller import is_running
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
PROVISIONER = [sys.executable, "-m", "provisioner"]


def run(*argv, check=True, **options):
    result = subprocess.run([str(each) for each in argv], capture_output=True, text=True, **options)
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def pids(sandbox):
    return [
        sandbox.services.supervisor_pid(),
        *(int(each.read_text()) for each in sandbox.services.folder.glob("*.pid")),
    ]


def wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT)
    return f"{next(folder.glob('*.whl'))}[sandbox]"


def git_url(folder):
    """The working tree, not HEAD, so that uncommitted changes are tested too."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "t"],
    ):
        run("git", *arguments, cwd=folder)
    return f"bundle-provisioner[sandbox] @ git+file://localhost{folder}"


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_package_runs_the_driver_sample_from_another_folder(package, venv, tmp_path):
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "uninstall", "--yes", "bundle-provisioner")
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package(tmp_path / "package"))
    provisioner, sandbox = venv / "bin/provisioner", Sandbox(tmp_path / "a folder")
    (tmp_path / "a folder").mkdir()
    (tmp_path / "a folder/mine.txt").write_text("kept")
    try:
        run(provisioner, "sandbox", "up", "--dir", "a folder", cwd=tmp_path)
        processes = pids(sandbox)
        assert "already running" in run(provisioner, "sandbox", "up", "--dir", sandbox.folder, check=False).stderr
        crd = run(provisioner, "manifests", "--crds-only", cwd=tmp_path).stdout
        assert "unchanged" in sandbox.kubectl("apply", "-f", "-", stdin=crd).stdout
        sandbox.kubectl("apply", "-f", str(ROOT / "config/samples/dra-driver-cpu.yaml"))
        sandbox.kubectl("wait", "bd/dra-driver-cpu", "--for=condition=Installed", "--timeout=60s")
    finally:
        run(provisioner, "sandbox", "down", "--dir", "a folder", cwd=tmp_path)
    eventually(lambda: not any(map(is_running, processes)))
    assert [each.name for each in sandbox.folder.iterdir()] == ["mine.txt"]


def test_a_crashed_sandbox_leaves_no_process_and_can_be_removed(start_sandbox):
    sandbox = start_sandbox(controller=False)
    processes = pids(sandbox)
    os.kill(processes[0], signal.SIGKILL)
    eventually(lambda: not any(map(is_running, processes)))
    sandbox.down()
    assert not sandbox.folder.exists()


def test_the_sandbox_does_not_overwrite_a_kubeconfig(tmp_path):
    (tmp_path / "kubeconfig").write_text("mine")
    assert "is not a sandbox's" in run(*PROVISIONER, "sandbox", "up", "--dir", tmp_path, check=False).stderr
    run(*PROVISIONER, "sandbox", "down", "--dir", tmp_path)
    assert (tmp_path / "kubeconfig").read_text() == "mine"


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("PROVISIONER_KUBECONFIG", "missing", "There is no kubeconfig at missing"),
        ("PROVISIONER_HELM", "missing", "--helm: missing is not an executable file"),
        ("PROVISIONER_HELM", "true", "name Helm 3.17 or later"),
    ],
)
def test_a_bad_setting_is_one_json_line(api, variable, value, cause):
    environment = {**os.environ, "KUBECONFIG": str(api.sandbox.kubeconfig), variable: value}
    result = run(*PROVISIONER, "run", env=environment, check=False, timeout=60)
    assert (result.returncode, result.stderr) == (1, "")
    assert cause in json.loads(result.stdout)["event"]


def test_without_helm_on_path_the_cached_download_is_used(api, process):
    process.stop()
    argv = [*PROVISIONER, "run", f"--kubeconfig={api.sandbox.kubeconfig}"]
    with subprocess.Popen(argv, env={**os.environ, "PATH": "/nonexistent"}, stdout=subprocess.PIPE) as controller:
        try:
            started = next(each for each in map(json.loads, controller.stdout) if each["event"] == "Controller started")
        finally:
            controller.terminate()
    assert started["helm_version"] == "v4.2.0"
