"""From an entry of the inventory to a client. Nothing stored in the cluster can run a program or read a file."""

import base64
import json
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pydantic

from provisioner.access import credentials, exec_plugin, login, tls
from provisioner.access.credentials import Credential, Credentials, Source
from provisioner.access.errors import AccessError
from provisioner.access.kubeconfig import ClusterEntry, Exec, Kubeconfig, UserEntry
from provisioner.access.server import Server, Trust
from provisioner.api import passwords
from provisioner.api.errors import ProvisionerError
from provisioner.api.set_names import KUBECONFIG_KEY
from provisioner.cluster.client import Cluster
from provisioner.cluster.login import Login
from provisioner.cluster.objects import read_data_strictly
from provisioner.fleet.inventory.entry import SECRET, Entry

Providers = Mapping[str, Exec]  # In the order of the operator's file.
PROVIDER_FLAG = "--clusterprofile-provider-file"
_KEEP_IDLE = 1.0  # A rollout opens a second connection to each member, and a thousand of them take 80 MB.
_NOBODY = UserEntry.model_validate({})


class BadEntry(ProvisionerError):
    """Only a change of the entry can mend it."""


@dataclass(frozen=True)
class Access:
    cluster: Cluster
    host: str
    secrets: Sequence[str] = field(repr=False)  # A server may repeat them in an error.


def read_providers(path: str | None) -> Providers:
    """The plugins that the hub's operator allows for ClusterProfiles."""
    if not path:
        return {}
    try:
        listed = json.loads(Path(path).read_bytes())["providers"]
        for index, provider in enumerate(listed):
            if any(other["name"] == provider["name"] for other in listed[:index]):
                raise ProvisionerError(f"{PROVIDER_FLAG}: {path} has two providers named {provider['name']}; keep one.")
            for policy in ("profileSourcedCLIArgsPolicy", "profileSourcedEnvVarsPolicy"):
                if (provider.get(policy) or "Ignore") != "Ignore":
                    raise ProvisionerError(f"{PROVIDER_FLAG}: {policy} may only be Ignore; remove it from {path}.")
        return {
            provider["name"]: Exec.model_validate(provider["execConfig"] | {"interactiveMode": "Never"})
            for provider in listed
        }
    except OSError as error:
        raise ProvisionerError(f"{PROVIDER_FLAG}: cannot read {path}: {error.strerror}.") from None
    except pydantic.ValidationError as error:
        raise ProvisionerError(f"{PROVIDER_FLAG}: {path} has a bad execConfig: {_first_fault(error)}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        shape = '{"providers": [{"name": "NAME", "execConfig": {"apiVersion": "...", "command": "..."}}]}'
        raise ProvisionerError(f"{PROVIDER_FLAG}: {path} must be JSON such as {shape}.") from None


async def connect(entry: Entry, hub: Cluster, namespace: str, providers: Providers) -> Access:
    """It sends the member nothing yet. Raises BadEntry, or ApiError if the hub's own server fails."""
    if entry.kind != SECRET:
        return _of_profile(entry, providers)
    data = await read_data_strictly(hub, SECRET, namespace, entry.object_name) or {}
    if not data.get(KUBECONFIG_KEY):
        raise BadEntry(f"The Secret {entry.object_name} has no kubeconfig under the key `{KUBECONFIG_KEY}`; add one.")
    return of_kubeconfig(data[KUBECONFIG_KEY], f"in {entry}")


def of_kubeconfig(content: bytes, where: str) -> Access:
    try:
        selection = Kubeconfig([Path(where)], content).select()
    except AccessError as error:
        raise BadEntry(str(error)) from None
    cluster, user = selection.cluster, selection.user
    try:
        _refuse_programs_and_files(cluster, user)
        if not user.token.strip().isprintable():
            raise AccessError("its token has a line break or a control character in it")
        pair = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
        authorization = f"Bearer {user.token.strip()}" if user.token else f"Basic {pair}" if user.username else ""
        secrets = [text for text in (user.token.strip(), user.password, user.username and pair) if text]
        return _access(cluster, user, credentials.fixed(authorization if cluster.has_tls else ""), secrets)
    except AccessError as error:
        raise BadEntry(f"Cannot use the kubeconfig {where}: {error}.") from None


def _of_profile(entry: Entry, providers: Providers) -> Access:
    offered = {provider.get("name"): provider.get("cluster") for provider in entry.access}
    if not (name := next((name for name in providers if name in offered), "")):
        names = ", ".join(map(str, offered)) or "none"
        raise BadEntry(f"{PROVIDER_FLAG} lists none of the access providers of {entry}, which has {names}.")
    try:
        cluster = ClusterEntry.model_validate(offered[name] or {})
        _refuse_programs_and_files(cluster, _NOBODY)
        if not cluster.has_tls:
            raise AccessError("its server must start with https://")
        secrets: list[str] = []
        return _access(cluster, _NOBODY, _through_plugin(providers[name], cluster, secrets), secrets)
    except (AccessError, pydantic.ValidationError) as error:
        cause = _first_fault(error) if isinstance(error, pydantic.ValidationError) else error
        raise BadEntry(f"Cannot use the access provider {name} of {entry}: {cause}.") from None


def _through_plugin(plugin: Exec, cluster: ClusterEntry, secrets: list[str]) -> Source:
    """It keeps its last two tokens in `secrets`, since a request with the older one may still be under way."""
    tokens: list[str] = []

    async def log_in() -> Credential:
        credential = await exec_plugin.run(plugin, cluster)
        if token := credential.authorization.removeprefix("Bearer "):
            tokens.append(token)
            secrets.append(token)
            if tokens[2:]:
                secrets.remove(tokens.pop(0))
        return credential

    return log_in


def _refuse_programs_and_files(cluster: ClusterEntry, user: UserEntry) -> None:
    if user.exec or user.auth_provider:
        setting = "exec" if user.exec else "auth-provider"
        raise AccessError(f"it has {setting}, which the hub never runs; `kubectl bundle cluster add` makes a token")
    files = {
        "certificate-authority": cluster.ca_file,
        "client-certificate": user.certificate_file,
        "client-key": user.key_file,
        "tokenFile": user.token_file,
    }
    if setting := next((setting for setting, path in files.items() if path), ""):
        raise AccessError(f"its {setting} names a file, which the hub never reads; put the content itself there")


def _access(cluster: ClusterEntry, user: UserEntry, source: Source, secrets: list[str]) -> Access:
    if (url := login.address_of(cluster.server)).raw_user is not None:
        raise AccessError("its server has a login in the address; give that to the user instead")
    pem = [
        base64.b64decode(text)
        for text in (cluster.ca_data, user.certificate_data, user.certificate_data and user.key_data)
    ]
    shared = None if any(pem) else _without_certificates(cluster.insecure)
    trust = Trust(insecure=cluster.insecure, ready_made=shared, contents=pem)
    name, impersonation = cluster.tls_server_name or None, list(login.impersonation(user))
    server = Server(
        str(url).rstrip("/"), trust, Credentials(source), name, cluster.proxy_url, impersonation, keep_idle=_KEEP_IDLE
    )
    secrets.extend(passwords.in_url(cluster.proxy_url))
    return Access(Cluster(Login("", "", None, None, None, _server=server)), url.host or "", secrets)


@cache
def _without_certificates(insecure: bool) -> ssl.SSLContext:
    """The system's roots take a megabyte, so all members that trust them share one copy."""
    return tls.context(insecure=insecure)


def _first_fault(error: pydantic.ValidationError) -> str:
    fault = error.errors(include_input=False)[0]
    return ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")]))
