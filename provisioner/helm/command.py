"""Runs the real Helm. pyhelm3's `Client` is avoided on purpose: it uninstalls a pending release."""

import asyncio
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from pyhelm3 import Command

from provisioner import binaries
from provisioner.api.errors import ProvisionerError
from provisioner.api.spec import Spec
from provisioner.api.values import Layer
from provisioner.cluster.login import Login
from provisioner.helm import postrender
from provisioner.helm.gateway.server import Address
from provisioner.helm.limits import MEMORY_MIB
from provisioner.helm.output import Output
from provisioner.helm.process import STOP_GRACE as STOP_GRACE
from provisioner.helm.process import LineListener as LineListener
from provisioner.helm.process import follow
from provisioner.helm.usage import Usage
from provisioner.processes import Guard

OLDEST = (3, 17)


class HelmError(ProvisionerError):
    """Helm's own words, which may hold secrets."""


@dataclass(frozen=True)
class Helm:
    """The Helm program, and the surroundings in which it runs."""

    path: Path
    home: Path
    login: Login
    version: str = ""
    guard: Guard = field(default_factory=Guard)
    memory_mib: int = MEMORY_MIB  # For each process.

    @classmethod
    async def find(cls, given: str | None, home: Path, login: Login) -> "Helm":
        path = shutil.which(given or "helm")
        if given and not path:
            raise ProvisionerError(f"--helm: {given} is not an executable file.")
        helm = cls(Path(path).absolute() if path else await asyncio.to_thread(binaries.helm), home, login)
        try:
            answer = await HelmCommand(helm, home).version()
        except HelmError as error:
            raise ProvisionerError(f"`{helm.path} version` failed: {error}") from error
        match = re.search(r"v?(\d+)\.(\d+)(\.\d+)?", answer)
        if not match or (int(match[1]), int(match[2])) < OLDEST:
            raise ProvisionerError(
                f"{helm.path} reports the version {answer.strip()[:60]!r}; "
                f"name Helm {OLDEST[0]}.{OLDEST[1]} or later with --helm."
            )
        helm.guard.close()
        return replace(helm, version="v" + match[0].removeprefix("v"))

    @property
    def major(self) -> int:
        return int(self.version[1:].partition(".")[0] or 0)

    def environment(self) -> dict[str, str]:
        # The user's HELM_* settings could point Helm at another cluster or another store.
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("HELM_")}
        return {
            **inherited,
            "KUBECONFIG": self.login.kubeconfig,
            "HELM_KUBECONTEXT": self.login.context,  # Pinned, in case someone runs `kubectl config use-context`.
            "HELM_DRIVER": "secret",
            "HELM_CACHE_HOME": f"{self.home}/cache",
            "HELM_CONFIG_HOME": f"{self.home}/config",
            "HELM_DATA_HOME": f"{self.home}/data",
            "KUBECACHEDIR": f"{self.home}/discovery",
            # Helm is short-lived, and several run at once: less collecting and scheduling saves CPU.
            "GOGC": "400",
            "GOMAXPROCS": "1",
            "GOMEMLIMIT": f"{self.memory_mib * 3 // 4}MiB",  # Garbage alone must not take it to our limit.
        }


@dataclass(frozen=True)
class Deployment:
    """What an install or an upgrade is given."""

    name: str
    spec: Spec
    chart: Path
    values: Sequence[Layer]
    labels: Mapping[str, str]
    transform: postrender.Transform | None = None  # The controller has none: with one, Helm rewrites the YAML.
    server_side: bool = True  # Helm 3 cannot, and ignores this.
    trim_history: bool = True


class HelmCommand(Command):  # type: ignore[misc]
    """One action. Its log goes to `on_line` as Helm writes it."""

    def __init__(
        self,
        helm: Helm,
        scratch: Path,
        on_line: LineListener | None = None,
        user: str = "",
        gateway: Address | None = None,
    ) -> None:
        """With a `gateway`, Helm gets no credentials, and has the rights that the gateway gives it."""
        super().__init__(executable=str(helm.path))
        self._helm = helm
        self.scratch = scratch
        self._on_line = on_line
        self._as_user = [f"--kube-as-user={user}"] if user else []
        self._gateway = gateway
        self._environment = helm.environment() | (_route_through(gateway, scratch) if gateway else {})

    async def install(self, deployment: Deployment, *, replace: bool) -> None:
        """`replace` follows a failed install: it keeps the objects, and runs the install hooks again."""
        await self._deploy("install", deployment, ["--replace"] if replace else [])

    async def upgrade(self, deployment: Deployment) -> None:
        limit = deployment.spec.helm.history_limit if deployment.trim_history else 0
        await self._deploy("upgrade", deployment, ["--reset-values", f"--history-max={limit}"])

    async def remove(self, name: str, spec: Spec) -> None:
        """With dependencies, each object stays until its pods are gone, so that the caller can wait for them."""
        flags = {
            "--cascade=foreground": spec.depends_on,
            "--no-hooks": spec.helm.disable_hooks,
            "--wait": spec.helm.wait,
        }
        await self.run(["uninstall", name, *self._common_flags(spec), *(flag for flag, on in flags.items() if on)])

    async def roll_back(
        self, name: str, spec: Spec, revision: int, *, server_side: bool = True, trim_history: bool = True
    ) -> None:
        command = ["rollback", name, str(revision), f"--history-max={spec.helm.history_limit if trim_history else 0}"]
        await self.run([*command, *self._common_flags(spec), *self._apply_flags(spec, server_side)])

    async def run_tests(self, name: str, spec: Spec) -> None:
        await self.run(["test", name, *self._common_flags(spec)])

    async def run(self, command: list[str], input: bytes | None = None) -> bytes:
        """Replaces pyhelm3's, which goes through a shell, cannot stop Helm and drops the log."""
        return await self._execute(command, keep_output=True)

    async def _deploy(self, verb: str, deployment: Deployment, flags: list[str]) -> None:
        spec = deployment.spec
        command = [verb, deployment.name, str(deployment.chart), *flags, "--output=json", "--skip-crds"]
        command += [*self._common_flags(spec), *self._apply_flags(spec, deployment.server_side)]
        command += [f"--labels={key}={value}" for key, value in deployment.labels.items()]
        command += self.values_flags(deployment.values)
        if spec.adopt.enabled:  # We refuse by ourselves what must not be taken.
            command.append("--take-ownership")
        if self._helm.major >= 4 and deployment.server_side:
            # The server rejects unknown fields by itself, so Helm's costly check of them adds nothing.
            command.append("--disable-openapi-validation")
        try:
            # The result is read from the record. The output holds the values, and may not be JSON.
            if deployment.transform:
                await self._execute_with_transform(command, deployment.transform)
            else:
                await self._execute(command, keep_output=False)
        except HelmError as error:
            raise _with_position(error, deployment.values) from None

    def values_flags(self, values: Sequence[Layer]) -> list[str]:
        """Write the layers into the scratch folder, and return the flags that name them."""
        for layer in values:
            content = layer.text.encode()
            # Helm 4.2.0 drops a last line that fills its buffer exactly. Elsewhere a line break could change a value.
            is_at_risk = (last_line := content.rpartition(b"\n")[2]) and len(last_line) % 4096 == 0
            (self.scratch / layer.name).write_bytes(content + b"\n" if is_at_risk else content)
        return [f"--values={layer.name}" for layer in values]

    def _common_flags(self, spec: Spec) -> list[str]:
        return ["--debug", f"--namespace={spec.install_namespace}", f"--timeout={spec.timeout:.3f}s"]

    def _apply_flags(self, spec: Spec, server_side: bool) -> list[str]:
        method = ["--server-side=true", "--force-conflicts"] if server_side else ["--server-side=false"]
        return [
            *(["--wait", "--wait-for-jobs"] if spec.helm.wait else []),
            *(["--no-hooks"] if spec.helm.disable_hooks else []),
            *(method if self._helm.major >= 4 else []),
        ]

    async def _execute_with_transform(self, command: list[str], transform: postrender.Transform) -> None:
        async with postrender.PostRenderer(self.scratch, transform) as renderer:
            try:
                await self._execute(command + postrender.flags(self._helm.major), keep_output=False, renderer=renderer)
            except HelmError as error:
                raise renderer.error or error from None

    async def _execute(
        self, command: list[str], *, keep_output: bool, renderer: postrender.PostRenderer | None = None
    ) -> bytes:
        plugins = {"HELM_PLUGINS": str(postrender.PLUGINS)} if self._helm.major >= 4 else {}
        try:
            process = await asyncio.create_subprocess_exec(
                self._helm.path,
                *map(str, command),
                *self._as_user,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE if keep_output else asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                cwd=self.scratch,
                env={**self._environment, **renderer.environment, **plugins} if renderer else self._environment,
                pass_fds=renderer.descriptors if renderer else (),
                process_group=self._helm.guard.group,
            )
        except OSError as error:
            raise HelmError(f"Cannot run {self._helm.path}: {error.strerror}") from error
        output = Output()

        async def on_line(raw: str) -> None:
            if self._gateway:
                raw = self._gateway.hide(raw, self._helm.login.configuration.host)
            if (line := output.add(raw)) and self._on_line:
                await self._on_line(line)

        with closing(Usage(process, self._helm.memory_mib)) as usage:
            stdout = await follow(process, on_line)
        if usage.exceeded_memory and process.returncode:
            raise HelmError(
                f"Helm was stopped because it used more than {self._helm.memory_mib} MiB of memory; look for a "
                "template that loops or repeats without end, or raise the controller's --max-helm-memory-mib"
            )
        if code := process.returncode:
            raise HelmError(output.error or f"Helm {'was killed by signal' if code < 0 else 'exited with'} {abs(code)}")
        return stdout


def _route_through(gateway: Address, scratch: Path) -> dict[str, str]:
    """The address goes into a file in a private folder, since any user can read a process's arguments."""
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "gateway", "cluster": {"server": gateway.url}}],
        "contexts": [{"name": "gateway", "context": {"cluster": "gateway"}}],
        "current-context": "gateway",
    }
    (scratch / "kubeconfig").touch(0o600)
    (scratch / "kubeconfig").write_text(json.dumps(kubeconfig))
    return {
        "KUBECONFIG": str(scratch / "kubeconfig"),
        "HELM_KUBECONTEXT": "gateway",
        # Helm keys its discovery cache by the address, so no later action could use it.
        "KUBECACHEDIR": os.devnull,
        # A third of Helm's start goes to parsing kubectl's help texts, which it never shows. This language has
        # seven of them, where English has 350 kB. None of Helm's own messages is translated.
        "LC_ALL": "",
        "LC_MESSAGES": "fr_FR.UTF-8",
    }


def _with_position(error: HelmError, values: Sequence[Layer]) -> HelmError:
    for layer in values:
        if f"failed to parse {layer.name}:" in str(error):
            cause = re.sub(r"^.*(?:yaml: (?:line \d+: )?|while decoding JSON: json: )", "", str(error), flags=re.DOTALL)
            if position := layer.syntax_error_position():
                return HelmError(f"{layer.title} is not valid YAML at {position}: {cause}")
            if "into Go value of type map" in cause:
                other_way = ", or have a targetPath" if "valuesFrom" in layer.name else ""
                return HelmError(f"{layer.title} must be a YAML mapping, such as `replicaCount: 2`{other_way}: {cause}")
    return error
