"""`make demo`: what a user would type, run in a throwaway sandbox."""

import json
import shlex
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

import click

from provisioner import assets
from provisioner.sandbox.cluster import Sandbox

_KEEP = """
This cluster is now removed. To keep one and explore:

  .venv/bin/provisioner sandbox up --dir .sandbox
  export KUBECONFIG=$PWD/.sandbox/kubeconfig PATH=$PWD/.sandbox/bin:$PATH
  kubectl apply -f config/samples/dra-driver-cpu.yaml
  .venv/bin/provisioner sandbox down --dir .sandbox"""


def run(say: Callable[[str], None]) -> None:
    with tempfile.TemporaryDirectory(prefix="bundle-demo-") as folder:
        box = Sandbox(Path(folder) / "sandbox", say)
        box.up(attached=True)
        try:
            _bundles(box)
        finally:
            box.down()
    click.echo(_KEEP)


def _bundles(box: Sandbox) -> None:
    _show(box, "apply", "-f", f"{assets.SAMPLES}/dra-driver-cpu.yaml", "-f", f"{assets.SAMPLES}/broken.yaml")
    box.kubectl("wait", "bd/dra-driver-cpu", "--for=condition=Ready", "--timeout=2m")
    box.kubectl("wait", "bd/broken", "--for=condition=Stalled", "--timeout=2m")
    _show(box, "get", "bd")
    for name in ("dra-driver-cpu", "broken"):
        click.secho(f"\nThe status of {name}, from `kubectl get bd {name} -o yaml`:", bold=True)
        for each in json.loads(box.kubectl("get", "bd", name, "-o", "json").stdout)["status"]["conditions"]:
            lines = each["message"].strip().splitlines()
            if each["type"] == "HelmLog" and len(lines) > 5:
                lines = [f"... {len(lines) - 4} earlier lines ...", *lines[-4:]]
            click.secho(f"  {each['type']}={each['status']} ({each['reason']})", fg="cyan")
            click.echo(textwrap.indent("\n".join(lines), "      "))


def _show(box: Sandbox, *arguments: str) -> None:
    click.secho(f"\n$ kubectl {shlex.join(arguments).replace(str(assets.SAMPLES), 'config/samples')}", bold=True)
    click.echo(box.kubectl(*arguments).stdout, nl=False)
