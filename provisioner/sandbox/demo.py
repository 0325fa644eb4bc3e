"""`make demo`: what a user would type, run in a throwaway sandbox."""

import json
import shlex
import shutil
import sys
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

import click

from provisioner import assets
from provisioner.sandbox import node
from provisioner.sandbox.cluster import Sandbox

_KEEP = """
This cluster is now removed. To keep one and explore:

  {program} sandbox up --dir .sandbox{node}
  export KUBECONFIG=$PWD/.sandbox/kubeconfig PATH=$PWD/.sandbox/bin:$PATH
  kubectl apply -f {sample}
  {program} sandbox down --dir .sandbox"""


def run(say: Callable[[str], None]) -> None:
    obstacle = node.obstacle()
    with tempfile.TemporaryDirectory(prefix="bundle-demo-") as folder:
        box = Sandbox(Path(folder) / "sandbox", say)
        box.up(node=obstacle is None, attached=True)
        try:
            _bundles(box, "Installed" if obstacle else "Ready")
            if obstacle is None:
                _pinning(box)
        finally:
            box.down()
    if obstacle:
        click.echo(f"\nLeft out: the node, so the driver is installed but not Ready, and no pod was pinned. {obstacle}")
    sample = _for_the_shell(assets.SAMPLES / "dra-driver-cpu.yaml")
    click.echo(_KEEP.format(program=this_program(), sample=sample, node="" if obstacle else " --node"))


def this_program() -> str:
    if shutil.which("provisioner"):
        return "provisioner"
    return _for_the_shell(Path(sys.executable).with_name("provisioner"))


def _for_the_shell(path: Path) -> str:
    """Short in a checkout, and whole for a package that is installed elsewhere."""
    return shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))


def _pinning(box: Sandbox) -> None:
    _show(box, "run", "ordinary", "--image=localhost/busybox:1", "--", "sleep", "3600")
    _show(box, "apply", "-f", f"{assets.SAMPLES}/pinned-pod.yaml")
    box.kubectl("wait", "pod/pinned", "pod/ordinary", "--for=condition=Ready", "--timeout=2m")
    _show(box, "logs", "pinned")
    _show(box, "exec", "ordinary", "--", "grep", "Cpus_allowed_list", "/proc/1/status")


def _bundles(box: Sandbox, goal: str) -> None:
    _show(box, "apply", "-f", f"{assets.SAMPLES}/dra-driver-cpu.yaml", "-f", f"{assets.SAMPLES}/broken.yaml")
    box.kubectl("wait", "bd/dra-driver-cpu", f"--for=condition={goal}", "--timeout=2m")
    box.kubectl("wait", "bd/broken", "--for=condition=Stalled", "--timeout=2m")
    _show(box, "get", "bd")
    for name in ("dra-driver-cpu", "broken"):
        click.secho(f"\nThe status of {name}, from `kubectl get bd {name} -o yaml`:", bold=True)
        for condition in json.loads(box.kubectl("get", "bd", name, "-o", "json").stdout)["status"]["conditions"]:
            lines = condition["message"].strip().splitlines()
            if condition["type"] == "HelmLog" and len(lines) > 5:
                lines = [f"... {len(lines) - 4} earlier lines ...", *lines[-4:]]
            click.secho(f"  {condition['type']}={condition['status']} ({condition['reason']})", fg="cyan")
            click.echo(textwrap.indent("\n".join(lines), "      "))


def _show(box: Sandbox, *arguments: str) -> None:
    click.secho(f"\n$ kubectl {shlex.join(arguments).replace(str(assets.SAMPLES), 'config/samples')}", bold=True)
    click.echo(box.kubectl(*arguments).stdout, nl=False)
