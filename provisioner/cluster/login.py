"""Which cluster, and as whom. provisioner/access/login.py has the rules, which the driver shares."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from provisioner.access import credentials, login
from provisioner.access.credentials import Credential
from provisioner.access.errors import AccessError
from provisioner.access.kubeconfig import Kubeconfig
from provisioner.access.server import Server
from provisioner.api import passwords, redaction
from provisioner.api.errors import ProvisionerError


@dataclass
class Login:
    kubeconfig: str
    context: str
    configuration: Any
    token_file: Path | None
    _generated: IO[str] | None
    _token: str = ""
    _read_at: float = float("-inf")  # No longer used, but part of the released signature.
    _server: Server | None = None

    @classmethod
    async def find(cls, kubeconfig: str | None, context: str | None) -> "Login":
        """Use the given kubeconfig, else $KUBECONFIG, else ~/.kube/config, else the pod's account."""
        # Any library or program that fails to use a proxy may quote its address.
        redaction.everywhere.learn(passwords.of_proxies(os.environ))
        generated = None
        try:
            if not (choice := login.choose(kubeconfig, context)):
                generated = _for_this_pod()
                choice = login.Choice(files := [Path(generated.name)], Kubeconfig(files).select())
            selection = choice.selection
            for url in filter(None, [selection.cluster.proxy_url, selection.cluster.server]):
                redaction.everywhere.learn(passwords.in_url(url))
            server = await login.of_context(selection)
        except AccessError as error:
            raise ProvisionerError(redaction.everywhere(str(error))) from None
        path, token_file = os.pathsep.join(map(str, choice.files)), selection.user.token_file
        found = cls(path, selection.name, server.configuration, Path(token_file) if token_file else None, generated)
        found._server = server
        server.configuration.refresh_api_key_hook = found._update_api_key
        return found

    @property
    def server(self) -> Server:
        if self._server is None:  # A program has made this from a configuration of its own.
            source = credentials.token_file(self.token_file) if self.token_file else self._read_api_key
            self._server = login.of_configuration(self.configuration, source)
        return self._server

    def close(self) -> None:
        if self._server:
            self._server.credentials.close()
        if self._generated:
            self._generated.close()

    async def credentials(self) -> dict[str, str]:
        """Ask for each request, because a token may be rotated or renewed."""
        try:
            authorization = (await self.server.credentials.current()).authorization
        except AccessError as error:
            raise ProvisionerError(redaction.everywhere(f"Cannot log in: {error}")) from None
        return {"Authorization": authorization} if authorization else {}

    async def _update_api_key(self, configuration: Any) -> None:
        configuration.api_key["BearerToken"] = (await self.credentials()).get("Authorization")

    async def _read_api_key(self) -> Credential:
        token = self._token or await self.configuration.get_api_key_with_prefix("BearerToken") or ""
        return Credential(token.strip(), lifetime=credentials.REREAD_AFTER)


def _for_this_pod() -> IO[str]:
    """A real kubeconfig, because with its built-in settings for a pod Helm may not impersonate."""
    cluster = {"server": login.of_this_pod().url, "certificate-authority": str(login.ACCOUNT / "ca.crt")}
    content = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "pod", "cluster": cluster}],
        "users": [{"name": "pod", "user": {"tokenFile": str(login.ACCOUNT / "token")}}],
        "contexts": [{"name": "pod", "context": {"cluster": "pod", "user": "pod"}}],
        "current-context": "pod",
    }
    file = tempfile.NamedTemporaryFile("w", suffix=".kubeconfig")  # noqa: SIM115 - `Login.close` removes it.
    json.dump(content, file)
    file.flush()
    return file
