"""The `cpu-driver` command. Slow imports wait until a command runs."""

import asyncio
import json
import sys
from collections.abc import Coroutine, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from driver import topology
from driver.base import DriverError, Object
from driver.devices import GROUPINGS

_PATH = click.Path(path_type=Path)
_SYSFS = click.option("--sysfs", type=_PATH, default="/sys", help="The folder that stands for /sys.")
_OUTPUT = click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table")
_KUBECONFIG = click.option(
    "--kubeconfig",
    type=click.Path(readable=False),
    metavar="PATH",
    help="Default: $KUBECONFIG, ~/.kube/config, then the pod's account.",
)
_LOG_LEVEL = click.option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info")


def address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdigit() or int(port) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT, such as :8080")
    return host.strip("[]"), int(port)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="bundle-provisioner")
def main() -> None:
    """A DRA driver that gives pods exclusive CPUs."""


@main.command()
@click.option("--node-name", envvar="NODE_NAME", show_envvar=True, required=True)
@click.option("--cpu-device-mode", type=click.Choice(["auto", "grouped", "individual"]), default="auto")
@click.option("--group-by", type=click.Choice(GROUPINGS), default="numanode")
@click.option(
    "--reserved-cpus", default="", metavar="LIST", help="CPUs for neither claims nor containers, such as 0-1."
)
@click.option("--kubelet-root", type=_PATH, default="/var/lib/kubelet")
@click.option("--cdi-dir", type=_PATH, default="/var/run/cdi")
@click.option("--nri-socket", type=_PATH, default="/var/run/nri/nri.sock")
@click.option("--listen", type=address, default=":8080", metavar="HOST:PORT", help="For probes and metrics.")
@_SYSFS
@_KUBECONFIG
@_LOG_LEVEL
def plugin(log_level: str, **options: Any) -> None:
    """Run the node's plugin. It logs one JSON object per line."""
    from driver import plugin

    _serve(plugin.run(plugin.Options(**options)), log_level)


@main.command()
@click.option("--tls-cert-file", type=_PATH, required=True, help="Read again whenever it changes.")
@click.option("--tls-private-key-file", type=_PATH, required=True)
@click.option("--listen", type=address, default=":8443", metavar="HOST:PORT")
@_LOG_LEVEL
def webhook(tls_cert_file: Path, tls_private_key_file: Path, listen: tuple[str, int], log_level: str) -> None:
    """Run the admission webhook, which checks our parameters in claims, templates and classes."""
    from driver import webhook

    _serve(webhook.run(listen, tls_cert_file, tls_private_key_file), log_level)


@main.command()
@click.option("-n", "--namespace", default="", help="Default: all.")
@click.option(
    "--legacy-claim-names",
    is_flag=True,
    envvar="CPU_DRIVER_LEGACY_CLAIM_NAMES",
    show_envvar=True,
    help="Take a template's claim to be named POD-ENTRY, as up to Kubernetes 1.27.",
)
@_KUBECONFIG
@click.option("--context", help="The kubeconfig's context.")
@_OUTPUT
def claims(namespace: str, legacy_claim_names: bool, kubeconfig: str | None, context: str | None, output: str) -> None:
    """List pods, their claims, and the CPUs that they hold or why they wait."""
    from driver import holders
    from driver.kube import Kube

    async def read() -> holders.View:
        kube = await Kube.connect(kubeconfig, context)
        try:
            warn = partial(click.echo, err=True)
            return await holders.read(kube, namespace, force_fixed_names=legacy_claim_names, warn=warn)
        finally:
            await kube.close()

    try:
        rows = holders.rows(view := asyncio.run(read()))
    except DriverError as error:
        raise click.ClickException(str(error)) from error
    warnings = holders.dropped_capacity(view)
    if view.drops_capacity and rows and not warnings and output != "json":  # Only kubectl keeps what was written.
        warnings = ["This cluster drops capacity.requests, so a claim that has it gets one CPU; write `count` instead."]
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    if rows or output == "json":
        _print(rows, holders.COLUMNS, output)
    else:
        click.echo(f"No pod claims CPUs{f' in the namespace {namespace}' if namespace else ''}.", err=True)


@main.command("topology")
@_SYSFS
@_OUTPUT
def show_topology(sysfs: Path, output: str) -> None:
    """Print the online CPUs as the driver sees them."""
    try:
        cpus = topology.read(sysfs).cpus.values()
    except DriverError as error:
        raise click.ClickException(str(error)) from error
    columns = ("cpu", "core", "socket", "numaNode", "l3", "coreType")
    rows = [dict(zip(columns, vars(cpu).values(), strict=True)) for cpu in cpus]
    _print(rows, columns, output)


def _print(rows: list[Object], columns: Sequence[str], output: str) -> None:
    if output == "json":
        click.echo(json.dumps(rows, indent=2))
        return
    headings = [
        "".join(f" {letter}" if letter.isupper() else letter for letter in column).upper() for column in columns
    ]
    lines = [headings, *([_cell(row[column]) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("   ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    """Events hold other programs' text, which must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in str(value)) or "-"


def _serve(server: Coroutine[None, None, None], log_level: str) -> None:
    import structlog

    from driver import logs

    logs.configure(log_level)
    try:
        asyncio.run(server)
    except Exception as error:
        structlog.get_logger().error(str(error), exc_info=not isinstance(error, DriverError | OSError))
        sys.exit(1)
