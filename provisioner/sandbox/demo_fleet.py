"""`make demo-fleet`: a bad version stops at the canary, and its fix rolls through, in a throwaway sandbox."""

import os
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.sandbox.cluster import Sandbox
from provisioner.sandbox.demo import this_program

_SET = """\
apiVersion: core.rukpak.io/v1alpha2
kind: BundleSet
metadata: {name: shop}
spec:
  clusterSelector: {}
  rollout:
    stages:
    - {name: canary, clusterSelector: {matchLabels: {stage: canary}}, minSuccessTime: 3s}
  bundles:
  - name: shop
    spec:
      provisionerClassName: core-rukpak-io-helm
      installNamespace: shop
      createNamespace: true
      source: {type: helm, helm: {repository: "URL", chart: shop, version: 1.x}}
"""
_SERVICE = """\
apiVersion: v1
kind: Service
metadata:
  name: shop
  labels: {version: "{{ .Chart.Version }}"}
spec:
  ports: [{port: PORT}]
"""
_KEEP = """
These clusters are now removed. To keep some and explore:

  {program} sandbox up --dir .sandbox --members 3"""


def run(say: Callable[[str], None]) -> None:
    with tempfile.TemporaryDirectory(prefix="bundle-demo-") as name, _serving(Path(name) / "charts") as url:
        folder = Path(name)
        hub = Sandbox(folder / "sandbox", say)
        hub.up(members=3, attached=True)
        try:
            _Tour(hub, folder).give(url)
        finally:
            hub.down()
    click.echo(_KEEP.format(program=this_program()))


class _Tour:
    def __init__(self, hub: Sandbox, folder: Path) -> None:
        self._hub, self._folder = hub, folder

    def give(self, url: str) -> None:
        _heading("Three clusters, one of them the canary")
        self._show("-n", SYSTEM_NAMESPACE, "label", "secret", "member-1", "stage=canary")
        self._show("bundle", "cluster", "list")

        _heading("Version 1.0.0 of a chart is published, and one BundleSet places it everywhere")
        self._publish("1.0.0", port=8080)
        (self._folder / "shop.yaml").write_text(manifest := _SET.replace("URL", url))
        click.secho("\n$ cat shop.yaml", bold=True)
        click.echo(manifest, nl=False)
        self._show("apply", "-f", "shop.yaml")
        self._follow()

        _heading("Version 1.1.0 is published, with a slip in a port")
        self._publish("1.1.0", port=80800)
        self._show("bundle", "set", "refresh", "shop")
        self._follow(code=1)

        _heading("Version 1.1.1 mends it")
        self._publish("1.1.1", port=8080)
        self._show("bundle", "set", "refresh", "shop")
        self._follow()

    def _follow(self, code: int = 0) -> None:
        self._show("bundle", "set", "status", "shop", "--timeout=3m", code=code)
        click.secho("\nThe version of the Service in each cluster:", bold=True)
        for name, member in self._hub.members.items():
            found = member.kubectl("-n", "shop", "get", "service", "shop", "-o", "jsonpath={.metadata.labels.version}")
            click.echo(f"  {name}  {found.stdout}")

    def _publish(self, version: str, port: int) -> None:
        chart = self._folder / "shop"
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text(f"apiVersion: v2\nname: shop\nversion: {version}\n")
        (chart / "templates" / "service.yaml").write_text(_SERVICE.replace("PORT", str(port)))
        self._run("helm", "package", "shop", "--destination=charts", quiet=True)
        self._run("helm", "repo", "index", "charts", quiet=True)

    def _show(self, *arguments: str, code: int = 0) -> None:
        click.secho(f"\n$ kubectl {shlex.join(arguments)}", bold=True)
        self._run("kubectl", *arguments, code=code)

    def _run(self, *argv: str, code: int = 0, quiet: bool = False) -> None:
        env = os.environ | {
            "PATH": f"{self._hub.bin}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            "KUBECONFIG": str(self._hub.kubeconfig),
            "KUBECACHEDIR": str(self._hub.state / "kubectl"),
        }
        ended = subprocess.run(argv, cwd=self._folder, env=env, stdout=subprocess.DEVNULL if quiet else None)
        if ended.returncode != code:
            raise ProvisionerError(f"`{shlex.join(argv)}` exited with {ended.returncode}, and not with {code}.")


def _heading(text: str) -> None:
    click.secho(f"\n== {text}", fg="cyan", bold=True)


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def parse_request(self) -> bool:
        """A file's date counts in whole seconds, so an index that is rewritten at once would pass for unchanged."""
        if is_parsed := super().parse_request():
            del self.headers["If-Modified-Since"]
        return is_parsed


@contextmanager
def _serving(folder: Path) -> Iterator[str]:
    """A Helm repository on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietFiles, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
