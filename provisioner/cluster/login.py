"""Which cluster, and as whom. Helm is given the same kubeconfig and context."""

import json
import os
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from kubernetes.aio import config
from kubernetes.aio.client import Configuration

from provisioner.api import passwords, redaction
from provisioner.api.errors import ProvisionerError

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_REREAD_AFTER = 1.0


@dataclass
class Login:
    kubeconfig: str
    context: str
    configuration: Any
    token_file: Path | None
    _generated: IO[str] | None
    _token: str = ""
    _read_at: float = float("-inf")

    @classmethod
    async def find(cls, kubeconfig: str | None, context: str | None) -> "Login":
        """Use the given kubeconfig, else $KUBECONFIG, else the pod's account, else ~/.kube/config."""
        path, generated = kubeconfig or os.environ.get("KUBECONFIG"), None
        if not path and "KUBERNETES_SERVICE_HOST" in os.environ:
            generated = _for_this_pod()
            path = generated.name
        path = path or str(Path.home() / ".kube" / "config")
        files = [str(Path(each).expanduser().resolve()) for each in path.split(os.pathsep) if each]
        if not any(Path(each).is_file() for each in files):
            raise ProvisionerError(f"There is no kubeconfig at {path}; name one with --kubeconfig.")
        path, configuration = os.pathsep.join(files), Configuration()
        try:
            loader = await config.load_kube_config(path, context, configuration, persist_config=False)
        except config.ConfigException as error:
            raise ProvisionerError(f"Cannot use the kubeconfig {path}: {error}") from error
        except Exception as error:  # A parser's message would quote the file, credentials included.
            raise ProvisionerError(
                f"Cannot use the kubeconfig {path}: it is damaged ({type(error).__name__})."
            ) from None
        # Any library or program that fails to use a proxy may quote its address.
        redaction.everywhere.learn(passwords.of_proxies(os.environ))
        for url in filter(None, [configuration.proxy, configuration.host]):
            redaction.everywhere.learn(passwords.in_url(str(url)))
        user = loader._user  # The client reads a token file only once, and does not say which it was.
        token_file = Path(user.path).parent / user["tokenFile"] if user and "tokenFile" in user else None
        return cls(path, loader.current_context["name"], configuration, token_file, generated)

    def close(self) -> None:
        if self._generated:
            self._generated.close()

    async def credentials(self) -> dict[str, str]:
        """Asked for on every request, because the kubelet rotates a pod's token."""
        if self.token_file and time.monotonic() > self._read_at + _REREAD_AFTER:
            with suppress(OSError):
                self._token, self._read_at = f"Bearer {self.token_file.read_text()}", time.monotonic()
        token = self._token or await self.configuration.get_api_key_with_prefix("BearerToken")
        return {"Authorization": token.strip()} if token else {}


def _for_this_pod() -> IO[str]:
    """A real kubeconfig, because with its built-in settings for a pod Helm may not impersonate."""
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    cluster = {
        "server": f"https://{f'[{host}]' if ':' in host else host}:{port}",
        "certificate-authority": f"{_ACCOUNT}/ca.crt",
    }
    content = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "pod", "cluster": cluster}],
        "users": [{"name": "pod", "user": {"tokenFile": f"{_ACCOUNT}/token"}}],
        "contexts": [{"name": "pod", "context": {"cluster": "pod", "user": "pod"}}],
        "current-context": "pod",
    }
    file = tempfile.NamedTemporaryFile("w", suffix=".kubeconfig")  # noqa: SIM115 - `Login.close` removes it.
    json.dump(content, file)
    file.flush()
    return file
