"""The contexts and bundle names that Tab offers.

They come from kubectl, which has answered long before our own client would be imported.
"""

import os
import signal
from contextlib import suppress

from provisioner.api.names import GROUP, PLURAL

SECONDS = 3.0  # Enough for a cloud's login plugin, and one request.
_SCREENS = ("DISPLAY", "WAYLAND_DISPLAY")


def contexts(kubeconfig: str | None) -> list[str]:
    return _kubectl(kubeconfig, "config", "get-contexts", "--output=name")


def bundle_names(kubeconfig: str | None, context: str | None, plural: str = PLURAL) -> list[str]:
    # For a table the server leaves out the specs and statuses, which `--output=name` would fetch.
    rows = _kubectl(kubeconfig, "get", f"{plural}.{GROUP}", "--no-headers", f"--context={context or ''}")
    return [row.partition(" ")[0] for row in rows]


def _kubectl(kubeconfig: str | None, *arguments: str) -> list[str]:
    """Its lines, or none if it fails or is slow. A login plugin gets no terminal and no screen to ask on."""
    import subprocess

    path = os.path.expanduser(kubeconfig or "")  # noqa: PTH111 - The shell has not expanded the line yet.
    with (
        suppress(OSError, subprocess.TimeoutExpired),
        subprocess.Popen(
            ["kubectl", *arguments, f"--kubeconfig={path}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if name not in _SCREENS},
            start_new_session=True,
            errors="replace",
        ) as process,
    ):
        try:
            output, _ = process.communicate(timeout=SECONDS)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)  # With the login plugin, which may be what it waits for.
            raise
        if process.returncode == 0:
            return [line for line in output.split("\n") if line and line.isprintable()]
    return []
