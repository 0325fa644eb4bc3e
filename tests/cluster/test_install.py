"""The package as users get it, and the commands around the controller."""

import json
import os
import signal
import subprocess
import sys
import tarfile
import zipfile
from functools import partial

import pytest
from uv import find_uv_bin

from provisioner.sandbox.cluster import Sandbox
from tests.support import charts
from tests.support.checkout import ROOT, copy_of_the_tree
from tests.support.controller import is_running
from tests.support.waiting import eventually

PROVISIONER = [sys.executable, "-m", "provisioner"]
UV = [sys.executable, "-m", "uv"]


def run(*argv, check=True, **options):
    result = subprocess.run([str(each) for each in argv], capture_output=True, text=True, **options)
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def pids(sandbox):
    return [
        sandbox.services.supervisor_pid(),
        *(int(each.read_text()) for each in sandbox.services.folder.glob("*.pid")),
    ]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = copy_of_the_tree(tmp_path_factory.mktemp("repository"))
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "t"],
    ):
        run("git", *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def uv_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("uv-cache")


@pytest.fixture(scope="module")
def dist(repository, uv_cache, tmp_path_factory):
    """The sdist, and the wheel that is built from it, of a checkout that someone has worked in."""
    for name in ("my-sandbox/kubeconfig", "bundles/example-addons/__pycache__/stale.pyc"):
        (repository / name).parent.mkdir()
        (repository / name).touch()
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--python", sys.executable, "--cache-dir", uv_cache, "--out-dir", folder, repository)
    return folder


@pytest.fixture
def user(api, uv_cache, tmp_path):
    """A user's environment, whose PATH has kubectl and what gets installed, and nothing of our .venv."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/kubectl").symlink_to(api.sandbox.bin / "kubectl")
    (tmp_path / "bin/uv").symlink_to(find_uv_bin())  # pipx then installs with it, which is much quicker than pip.
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("PYTHON")},
        "PATH": f"{tmp_path}/bin:{os.defpath}",
        "KUBECONFIG": str(api.sandbox.kubeconfig),
        "PIPX_HOME": f"{tmp_path}/pipx",
        "PIPX_BIN_DIR": f"{tmp_path}/bin",
        "PIPX_MAN_DIR": f"{tmp_path}/man",
        "UV_TOOL_DIR": f"{tmp_path}/uv",
        "UV_TOOL_BIN_DIR": f"{tmp_path}/bin",
        "UV_CACHE_DIR": str(uv_cache),
        "UV_CONSTRAINT": str(ROOT / "constraints.txt"),  # So that no library's new release fails an unrelated change.
    }


def test_the_packages_hold_our_files_and_no_others(repository, dist):
    tracked = set(run("git", "ls-files", cwd=repository).stdout.splitlines())
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        assert {name.partition("/")[2] for name in sdist.getnames()} - tracked == {"PKG-INFO"}
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        packed = {name.removeprefix("provisioner/_data/") for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {name for name in tracked if name.startswith(("provisioner/", "driver/", "bundles/", "config/"))}


@pytest.mark.slow
def test_uv_installs_the_wheel_and_that_installs_a_bundle_without_any_extra(api, process, bundle, dist, user, tmp_path):
    as_user = partial(run, env=user, cwd=tmp_path)
    as_user("uv", "tool", "install", "--python", sys.executable, next(dist.glob("*.whl")))
    assert "needs an extra" in as_user("provisioner", "sandbox", "demo", check=False).stderr
    assert "exclusive CPUs" in as_user("cpu-driver", "--help").stdout
    process.stop()
    argv = ["provisioner", "run", f"--helm={api.sandbox.bin}/helm"]
    with subprocess.Popen(argv, env=user, cwd=tmp_path) as controller:
        try:
            bundle.apply(charts.chart(charts.CONFIG))
            report = as_user("kubectl", "bundle", "status", bundle.name, "--watch", "--timeout=2m").stdout
        finally:
            controller.terminate()
    assert "✓ ConfigMap settings" in report
    assert as_user("kubectl", "__complete", "bundle", "status", bundle.name[:-1]).stdout.split() == [bundle.name, ":4"]


@pytest.mark.slow
def test_pipx_installs_a_git_url_and_its_sandbox_runs_the_driver_sample(repository, user, tmp_path):
    as_user = partial(run, env=user, cwd=tmp_path)
    as_user(sys.executable, "-m", "pipx", "install", f"bundle-provisioner[sandbox] @ git+file://localhost{repository}")
    sandbox = Sandbox(tmp_path / "a folder")
    (tmp_path / "a folder").mkdir()
    (tmp_path / "a folder/mine.txt").write_text("kept")
    try:
        as_user("provisioner", "sandbox", "up", "--dir", "a folder")
        processes = pids(sandbox)
        assert "already running" in as_user("provisioner", "sandbox", "up", "--dir", sandbox.folder, check=False).stderr
        crd = as_user("provisioner", "manifests", "--crds-only").stdout
        assert "unchanged" in sandbox.kubectl("apply", "-f", "-", stdin=crd).stdout
        sandbox.kubectl("apply", "-f", str(ROOT / "config/samples/dra-driver-cpu.yaml"))
        sandbox.kubectl("wait", "bd/dra-driver-cpu", "--for=condition=Installed", "--timeout=60s")
    finally:
        as_user("provisioner", "sandbox", "down", "--dir", "a folder")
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
