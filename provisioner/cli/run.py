"""`provisioner run`."""

import asyncio
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.api.shard import Shard, parse_classes
from provisioner.helm.limits import MEMORY_MIB, MOST_HOOK_WAITS
from provisioner.notify.secret_name import NAME_A_SECRET, is_secret_name
from provisioner.sources.limits import MIB, Limits

Command = TypeVar("Command", bound=Callable[..., None])
_POSITIVE = click.IntRange(min=1)
_PATH = click.Path(readable=False)  # It checks nothing, but the shell then completes file names.


def address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdigit() or int(port) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT; write 127.0.0.1:8080, or :8080 for every address")
    return host.strip("[]"), int(port)


def duration(text: str) -> float:
    from provisioner.api.spec import parse_duration

    return parse_duration(text)


def shard(text: str) -> Shard:
    return Shard.parse(text)


def classes(text: str) -> tuple[str, ...]:
    return parse_classes(text)


def secret_name(text: str) -> str:
    if text and not is_secret_name(text):
        raise click.BadParameter(NAME_A_SECRET)  # For a ValueError click would quote the text, which may be a URL.
    return text


def option(flag: str, **settings: Any) -> Callable[[Command], Command]:
    """Every flag also has a PROVISIONER_* variable."""
    name = flag.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=f"PROVISIONER_{name}", show_envvar=True, show_default=True, **settings)


@click.command()
@option(
    "--kubeconfig", type=_PATH, metavar="PATH", help="Default: $KUBECONFIG, ~/.kube/config, then the pod's account."
)
@option("--system-namespace", default=SYSTEM_NAMESPACE, help="Holds the Secrets and ConfigMaps that specs name.")
@option("--helm", type=_PATH, metavar="PATH", help="Default: helm on PATH, else a cached download from conda-forge.")
@option(
    "--concurrency",
    type=_POSITIVE,
    default=4,
    help="Helm processes at work at once; waiting ones do not count.",
)
@option("--max-waiting", type=_POSITIVE, default=MOST_HOOK_WAITS, help="Helm processes that wait for hooks at once.")
@option("--max-helm-memory-mib", type=click.IntRange(min=64), default=MEMORY_MIB, help="For one Helm process.")
@option("--listen", type=address, metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics here.")
@option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
)
@option("--leader-elect/--no-leader-elect", default=True, help="Work only while holding a Lease.")
@option("--shard-selector", type=shard, metavar="SELECTOR", default="", help="Serve only bundles with these labels.")
@option(
    "--classes",
    type=classes,
    metavar="LIST",
    help="Serve only these of helm, kustomize, plain and registry. Default: all.",
)
@option("--require-service-account", is_flag=True, help="Refuse bundles without spec.serviceAccountName.")
@option("--notify-secret", type=secret_name, metavar="NAME", help="Notify the URLs in this Secret for every bundle.")
@option("--fleet", is_flag=True, help="Also serve BundleSets, as the hub of other clusters.")
@option(
    "--clusterprofile-provider-file", type=_PATH, metavar="PATH", help="The plugins that log in to ClusterProfiles."
)
@option("--shutdown-grace", type=duration, metavar="DURATION", default="45s", help="For running actions, on SIGTERM.")
@option("--max-download-mib", type=_POSITIVE, default=Limits.download_bytes // MIB, help="For one source.")
@option("--max-unpacked-mib", type=_POSITIVE, default=Limits.unpacked_bytes // MIB, help="For one source.")
@option("--max-files", type=_POSITIVE, default=Limits.files, help="For one source.")
@option("--fetch-timeout", type=duration, metavar="DURATION", default="2m", help="For one fetch.")
@option("--cache-mib", type=_POSITIVE, default=Limits.cache_bytes // MIB, help="Disk space for fetched sources.")
def run(
    log_level: str,
    shard_selector: Shard,
    require_service_account: bool,
    max_download_mib: int,
    max_unpacked_mib: int,
    max_files: int,
    fetch_timeout: float,
    cache_mib: int,
    classes: tuple[str, ...] | None = None,
    **options: Any,
) -> None:
    """Run the controller. It logs one JSON object per line to standard output."""
    import structlog

    from provisioner import logs
    from provisioner.controller import main
    from provisioner.reconcile.policy import Policy

    logs.configure(log_level)
    limits = Limits(max_download_mib * MIB, max_unpacked_mib * MIB, max_files, fetch_timeout, cache_mib * MIB)
    served = replace(shard_selector, classes=classes or ())
    policy = Policy(served, require_service_account, options["system_namespace"])
    try:
        asyncio.run(main.run(main.Options(limits=limits, policy=policy, **options)))
    except Exception as error:
        structlog.get_logger().error(str(error), exc_info=not isinstance(error, ProvisionerError))
        sys.exit(1)
