"""Runs a kubeconfig's `exec` plugin as client-go does.

The kubernetes library runs it only once, hides its prompts, and goes on without a login when it fails.
"""

import asyncio
import base64
import json
import math
import os
import shutil
import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from provisioner.access.credentials import Credential
from provisioner.access.errors import AccessError, PluginFailure
from provisioner.access.kubeconfig import ClusterEntry, Exec

TIMEOUT = 180.0  # Long enough for a login in a browser. A plugin that has the terminal has no limit.
MOST_OUTPUT_MIB = 1
_QUOTED_BYTES = 500
_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"
_STDIN, _STDOUT, _STDERR = range(3)


async def run(plugin: Exec, cluster: ClusterEntry) -> Credential:
    process = _Process()
    try:
        await _execute(plugin, cluster, process)
        return _credential(bytes(process.output), plugin.api_version)
    except AccessError as error:
        raise PluginFailure(f"the exec plugin {plugin.command} {error}", process.last_words()) from None


async def _execute(plugin: Exec, cluster: ClusterEntry, process: "_Process") -> None:
    is_interactive = plugin.interactive_mode != "Never" and os.isatty(_STDIN)
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise AccessError("has interactiveMode Always, but standard input is not a terminal")
    spec = {"interactive": is_interactive, **({"cluster": _describe(cluster)} if plugin.provide_cluster_info else {})}
    request = json.dumps({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}, default=str)
    try:
        transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: process,
            _locate(plugin.command),
            *plugin.args,
            stdin=None if is_interactive else asyncio.subprocess.DEVNULL,
            stderr=None if is_interactive or os.isatty(_STDERR) else asyncio.subprocess.PIPE,
            env={**os.environ, **{given.name: given.value for given in plugin.env}, "KUBERNETES_EXEC_INFO": request},
        )
    except FileNotFoundError:
        if shutil.which(plugin.command):
            raise AccessError("exists, but its interpreter was not found; check its #! line and line endings") from None
        raise AccessError(f"was not found; {_one_line(plugin.install_hint) or 'install it, or check PATH'}") from None
    except (OSError, ValueError) as error:
        raise AccessError(f"cannot be run: {str(getattr(error, 'strerror', error)).lower()}") from None
    with closing(transport):  # That kills the plugin, if it still runs.
        done, _ = await asyncio.wait([process.finished], timeout=None if is_interactive else TIMEOUT)
        if not done:
            raise AccessError(f"did not finish within {TIMEOUT:g}s")
        if process.has_said_too_much:
            raise AccessError(f"printed more than {MOST_OUTPUT_MIB} MiB")
        await asyncio.wait([process.drained], timeout=0.5)  # A browser that it started may hold standard error open.
        if code := transport.get_returncode():
            raise AccessError(f"was killed by signal {-code}" if code < 0 else f"failed with exit code {code}")


class _Process(asyncio.SubprocessProtocol):
    """Standard error is shown as it comes, since it may hold a prompt, and its end is kept for our error."""

    def __init__(self) -> None:
        self.output = bytearray()
        self.finished: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()
        self._awaited = {"exit", "output"}
        self._errors = b""

    @property
    def has_said_too_much(self) -> bool:
        return len(self.output) > MOST_OUTPUT_MIB << 20

    def last_words(self) -> str:
        words = self._errors.decode(errors="replace").split()
        if len(self._errors) == _QUOTED_BYTES:
            words[:1] = ["..."]  # The cut may have split a token, which could then not be recognised and masked.
        return _one_line(" ".join(words))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDERR:
            self._errors = (self._errors + data)[-_QUOTED_BYTES:]
            with suppress(OSError):
                os.write(_STDERR, data)
        elif not self.has_said_too_much:
            self.output += data
            if self.has_said_too_much:
                self._saw("exit", "output")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT:
            self._saw("output")

    def process_exited(self) -> None:
        self._saw("exit")

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    def _saw(self, *endings: str) -> None:
        self._awaited.difference_update(endings)
        if not self._awaited and not self.finished.done():
            self.finished.set_result(None)


def _locate(command: str) -> str:
    """On our own PATH, as in kubectl, even if the kubeconfig gives the plugin another."""
    if not (path := command if os.sep in command else shutil.which(command)):
        raise FileNotFoundError
    return path


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _describe(cluster: ClusterEntry) -> dict[str, Any]:
    try:
        ca = Path(cluster.ca_file).read_bytes() if cluster.ca_file else base64.b64decode(cluster.ca_data)
    except OSError as error:
        raise AccessError(f"cannot be given the CA {cluster.ca_file}: {str(error.strerror).lower()}") from None
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure,
        "certificate-authority-data": base64.b64encode(ca).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((given.extension for given in cluster.extensions if given.name == _CLUSTER_EXTENSION), None)
    return {**{name: value for name, value in fields.items() if value}, "config": config}


def _credential(output: bytes, api_version: str) -> Credential:
    """No error quotes the output, which may hold a token."""
    answer = _parse(output)
    if not isinstance(answer, dict) or answer.get("kind", "ExecCredential") != "ExecCredential":
        raise AccessError("did not print an ExecCredential; its other output belongs on standard error")
    if answer.get("apiVersion") != api_version:
        raise AccessError(f"answered with the apiVersion {str(answer.get('apiVersion'))[:60]}, not {api_version}")
    status = answer["status"] if isinstance(answer.get("status"), dict) else {}
    token, certificate, key = (status.get(name) or "" for name in ("token", "clientCertificateData", "clientKeyData"))
    if not all(isinstance(text, str) for text in (token, certificate, key)) or not (token or certificate or key):
        raise AccessError("gave neither a token nor a client certificate")
    if bool(certificate) != bool(key):
        raise AccessError("gave only one of clientCertificateData and clientKeyData")
    if not token.strip().isprintable():
        raise AccessError("gave a token with a line break or a control character in it")
    lifetime = _seconds_until(status.get("expirationTimestamp"))
    return Credential(token and f"Bearer {token.strip()}", certificate.encode(), key.encode(), lifetime)


def _parse(output: bytes) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(output)
    with suppress(yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):  # client-go takes YAML too.
        return None if b"*" in output else yaml.safe_load(output)  # No credential needs an alias.
    return None


def _seconds_until(timestamp: object) -> float:
    if timestamp is None:
        return math.inf
    with suppress(ValueError, OverflowError):
        if (moment := datetime.fromisoformat(str(timestamp))).tzinfo:
            return moment.timestamp() - time.time()
    raise AccessError("gave an expirationTimestamp that is not in the form 2030-01-31T12:00:00Z")
