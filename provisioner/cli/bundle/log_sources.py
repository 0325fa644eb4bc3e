"""Where the controller's log is: a file, a sandbox's file, or the controller's pods."""

import os
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from provisioner.access.errors import AccessError
from provisioner.api.errors import ProvisionerError
from provisioner.cli.bundle.lines import from_file
from provisioner.cli.bundle.session import Session
from provisioner.sandbox.layout import CONTROLLER_LOG, EXTENSION


class NoLog(ProvisionerError):
    """The controller's log is nowhere to be had."""


async def from_cluster(session: Session, namespace: str, *, follow: bool) -> AsyncIterator[bytes]:
    # Imported here, because `--file` should not wait for the API client.
    from provisioner.cli.bundle.pod_logs import SELECTOR, PodLogs
    from provisioner.cluster.client import ApiError

    cluster = await session.cluster()
    if path := sandbox_log(cluster.login.kubeconfig, cluster.login.context):
        return from_file(path, follow=follow)
    pods = PodLogs(cluster, namespace, session.note)
    try:
        if not await pods.check():
            raise NoLog(f"no pod labelled {SELECTOR} has started in the namespace {namespace}")
    except ApiError as error:
        if error.code == 0:
            raise
        raise NoLog(str(error)) from error
    return pods.follow() if follow else pods.read()


def sandbox_log(kubeconfig: str, context: str) -> str | None:
    """The file that a sandbox names in its context. As in kubectl, the first file with that context counts."""
    from provisioner.access.kubeconfig import Kubeconfig

    with suppress(AccessError):  # A kubeconfig that came through a pipe cannot be read again.
        files = [Path(name) for name in kubeconfig.split(os.pathsep) if Path(name).is_file()]
        for given in Kubeconfig(files).context(context).extensions:
            if given.name == EXTENSION and Path(path := given.extension.get(CONTROLLER_LOG, "")).is_file():
                return str(path)
    return None
