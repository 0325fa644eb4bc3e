"""A proxy that refuses, and the real programs. Their errors name the proxy, and never its password."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from provisioner import binaries
from tests.support.waiting import eventually

PROGRAMS = Path(sys.executable).parent


@pytest.fixture(params=["HTTPS_PROXY", "proxy-url", "a mistyped port"])
def environment(request, web, tmp_path):
    """The web server stands in for the proxy, and answers every CONNECT with 501."""
    proxy = web.url.replace("://", "://ann:Wb6N%40Mz8Q@") + ("x" if request.param == "a mistyped port" else "")
    cluster = {
        "server": "https://api.test",
        **({"proxy-url": proxy} if request.param == "proxy-url" else {}),
    }
    kubeconfig = {
        "clusters": [{"name": "one", "cluster": cluster}],
        "users": [{"name": "one", "user": {"token": "none"}}],
        "contexts": [{"name": "one", "context": {"cluster": "one", "user": "one"}}],
        "current-context": "one",
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    own = {} if request.param == "proxy-url" else {"HTTPS_PROXY": proxy}
    return {**inherited, **own, "KUBECONFIG": str(tmp_path / "kubeconfig")}


def check(said, web):
    assert "Cannot reach the API server" in said and f"@{web.url.removeprefix('http://')}" in said, said
    assert "Wb6N" not in said and "Mz8Q" not in said, said


def test_the_plugin_hides_it(environment, web):
    result = subprocess.run([PROGRAMS / "kubectl-bundle", "list"], env=environment, capture_output=True, text=True)
    check(result.stdout + result.stderr, web)


def test_the_controller_hides_it(environment, web, tmp_path):
    log, argv = tmp_path / "log", [PROGRAMS / "provisioner", "run", f"--helm={binaries.helm()}"]
    with log.open("w") as file, subprocess.Popen(argv, env=environment, stdout=file, stderr=file) as process:
        try:
            eventually(lambda: "Cannot reach" in log.read_text() or process.poll() is not None)
        finally:
            process.terminate()
    check(log.read_text(), web)
