"""Adds a cluster to the inventory, and removes it. The administrator's login is used here, and stored nowhere."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from yarl import URL

from provisioner.access import login
from provisioner.access.errors import AccessError
from provisioner.access.kubeconfig import ClusterEntry
from provisioner.api import passwords, redaction
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import API_VERSION, COLLECTION, KIND, Object
from provisioner.api.selector import label_fault
from provisioner.api.set_names import CLUSTER, KUBECONFIG_KEY
from provisioner.cluster.client import JSON, MERGE_PATCH, METADATA, ApiError, Cluster
from provisioner.cluster.login import Login
from provisioner.fleet.inventory import logins
from provisioner.fleet.inventory.account import Account
from provisioner.fleet.inventory.catalogue import Catalogue, identify, secrets_path
from provisioner.fleet.inventory.entry import CLUSTER_ID, COPIES, SECRET, Entry

Labels = Mapping[str, str | None]  # None takes a label off.
_PART = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_NAME = re.compile(rf"{_PART}(?:\.{_PART})*")
_RIGHTS_WITHIN = 50  # Tenths of a second. An API server learns of a new token and role from its own watches.
_PROBE = {
    "apiVersion": API_VERSION,
    "kind": KIND,
    "metadata": {"generateName": "dry-run-"},
    "spec": {
        "provisionerClassName": "core-rukpak-io-helm",
        "installNamespace": "default",
        "source": {"type": "http", "http": {"url": "https://dry-run.invalid/chart.tgz"}},
    },
}


@dataclass(frozen=True)
class Admin:
    """A member, as the user who enrols it."""

    cluster: Cluster
    settings: ClusterEntry
    id: str


@dataclass
class Outcome:
    id: str
    user: str  # The hub's, in the member.
    is_new: bool = False
    is_revoked: bool = False
    notes: list[str] = field(default_factory=list)


def check(name: str, labels: Labels, server: str | None) -> None:
    if len(name) > 63 or not _NAME.fullmatch(name):
        raise ProvisionerError(
            f"{name[:80]!r} is not a cluster's name; write up to 63 small letters, digits, dashes and dots, "
            "with a letter or digit at each end."
        )
    for key, value in labels.items():
        if fault := label_fault(key, value or ""):
            raise ProvisionerError(f"--label: {fault}.")
    if CLUSTER in labels:
        raise ProvisionerError(f"--label: {CLUSTER} holds the cluster's name; leave it out.")
    if server is not None and not _is_address(server):
        raise ProvisionerError("--server: write an address such as https://api.example:6443, with no login in it.")


def _is_address(server: str) -> bool:
    with suppress(ValueError):
        url = URL(server)
        return url.scheme == "https" and bool(url.host) and "@" not in url.raw_authority and server.split() == [server]
    return False


@asynccontextmanager
async def as_admin(kubeconfig: str, context: str | None = None) -> AsyncIterator[Admin]:
    """The file is read once, so it may be a pipe."""
    if not kubeconfig:  # It would stand for the default one, which is the hub's.
        raise ProvisionerError("--from is empty; is a variable not set?")
    try:
        choice = login.choose(kubeconfig, context)
        assert choice
        settings = choice.selection.cluster
        redaction.everywhere.learn([*passwords.in_url(settings.proxy_url), *passwords.in_url(settings.server)])
        server = await login.of_context(choice.selection)
    except AccessError as error:
        raise ProvisionerError(redaction.everywhere(str(error).replace("--kubeconfig", "--from"))) from None
    cluster = Cluster(Login("", "", server.configuration, None, None, _server=server))
    try:
        try:
            found = await identify(cluster)
        except ApiError as error:
            raise ProvisionerError(f"Cannot read the namespace kube-system with {kubeconfig}: {error}") from None
        yield Admin(cluster, settings, found)
    finally:
        await cluster.close()


async def add(catalogue: Catalogue, name: str, admin: Admin, labels: Labels, server: str | None = None) -> Outcome:
    """The arguments have passed `check`. A failure leaves both clusters as they were."""
    if not admin.settings.has_tls:
        raise ProvisionerError("The member's server is not https://, so it can get no token; use its own address.")
    entry = await _place_for(catalogue, name, admin.id)
    account = Account(await catalogue.hub_id())
    outcome = Outcome(admin.id, account.user, is_new=not entry, notes=_doubts(admin.settings))
    await _store(catalogue, name, entry, admin.id, labels, b"", dry_run=True)
    async with account.granted(admin.cluster) as (token, own_ca):
        kubeconfig = _kubeconfig(name, admin.settings, token, server, own_ca)
        try:
            outcome.notes += await _prove(kubeconfig, admin.id, account)
        except ApiError as error:
            cause = redaction.everywhere(str(error)).rstrip(".")
            if not server or error.code or "certificate" in cause.lower():
                advice = "Give --server the API server's own address, which its certificate names"
                raise ProvisionerError(f"The hub's new login does not work: {cause}. {advice}.") from None
            outcome.notes += await _prove(_kubeconfig(name, admin.settings, token), admin.id, account)
            outcome.notes.append(f"--server does not answer from here, so only the login was tried. {cause}.")
        await _store(catalogue, name, entry, admin.id, labels, kubeconfig)
    return outcome


async def remove(catalogue: Catalogue, name: str, admin: Admin | None) -> Outcome:
    """The entry goes last, so that a failure can be tried again."""
    entry, account = _removable(catalogue, name), Account(await catalogue.hub_id())
    outcome = Outcome(catalogue.id_of(entry), account.user)
    if admin:
        if (known := await _id_behind(catalogue, entry)) != admin.id:
            doubt = f"--from does not lead to {name}" if known else f"Nothing shows which cluster {name} is"
            raise ProvisionerError(f"{doubt}, so nothing is changed. Without --from, only the entry is removed.")
        outcome.is_revoked = await account.revoke(admin.cluster)
        if not outcome.is_revoked:
            outcome.notes.append(f"The cluster has no account {account.name}, so no login was revoked.")
    elif CLUSTER_ID in entry.annotations:
        outcome.notes.append(f"The hub's login is still valid. To revoke it, run there: {account.revoking_command}")
    if entry.owner:
        await catalogue.hub.patch(entry.path, {"metadata": {"uid": entry.uid, "labels": {CLUSTER: None}}})
        outcome.notes.append(f"The Secret {entry.object_name} belongs to {entry.owner}, so only its label is removed.")
    else:
        await catalogue.hub.delete(entry.path, entry.uid)
    return outcome


def _removable(catalogue: Catalogue, name: str) -> Entry:
    named = catalogue.named(name)
    secrets = [entry for entry in named if entry.kind == SECRET]
    if not named:
        raise ProvisionerError(f'There is no cluster "{name}"; `kubectl bundle cluster list` shows the names.')
    if not secrets:
        raise ProvisionerError(f"{name} is a ClusterProfile, which belongs to its cluster manager; remove it there.")
    if secrets[1:]:
        raise ProvisionerError(
            f"{name} is the name of {' and '.join(map(str, secrets))}; "
            f"delete one with `kubectl -n {catalogue.namespace} delete secret NAME`."
        )
    return secrets[0]


async def _place_for(catalogue: Catalogue, name: str, cluster_id: str) -> Entry | None:
    """The entry to update, or None if there is room for a new one."""
    for other in catalogue.entries:
        if other.name != name and catalogue.id_of(other) == cluster_id:
            raise ProvisionerError(
                f"This cluster is already in the inventory as {other.name} ({other}); use that name, or remove it."
            )
    named = catalogue.named(name)
    if not named:
        if await catalogue.hub.get(f"{secrets_path(catalogue.namespace)}/{name}", accept=METADATA):
            raise ProvisionerError(
                f"The Secret {catalogue.namespace}/{name} exists, and is not the entry of a cluster {name}; "
                "choose another name."
            )
        return None
    entry = named[0]
    if named[1:] or entry.kind != SECRET or entry.owner:
        holders = " and ".join(f"{each}, which belongs to {each.owner}" if each.owner else str(each) for each in named)
        raise ProvisionerError(f"The name {name} is taken by {holders}; choose another name.")
    if await _id_behind(catalogue, entry) not in ("", cluster_id):
        raise ProvisionerError(
            f"{name} is the name of another cluster; choose another name, "
            f"or first run `kubectl bundle cluster remove {name}`."
        )
    return entry


async def _id_behind(catalogue: Catalogue, entry: Entry) -> str:
    """Empty for an entry that has never led anywhere."""
    if known := catalogue.id_of(entry):
        return known
    with suppress(ProvisionerError):
        access = await logins.connect(entry, catalogue.hub, catalogue.namespace, {})
        async with _closing(access.cluster):
            return await identify(access.cluster)
    return ""


def _doubts(settings: ClusterEntry) -> list[str]:
    doubts = {
        "The kubeconfig has insecure-skip-tls-verify, so the hub does not check who gets its token.": settings.insecure,
        "The kubeconfig's proxy-url has a login, which is stored with the entry.": "@" in settings.proxy_url,
    }
    return [words for words, applies in doubts.items() if applies]


def _kubeconfig(name: str, settings: ClusterEntry, token: str, server: str | None = None, own_ca: bytes = b"") -> bytes:
    ca = Path(settings.ca_file).read_bytes() if settings.ca_file else base64.b64decode(settings.ca_data)
    if server and ca and own_ca.strip() not in ca:  # The administrator may have come through a gateway with another CA.
        ca += b"\n" + own_ca
    cluster = {
        "server": server or str(login.address_of(settings.server).with_user(None)),
        "certificate-authority-data": base64.b64encode(ca).decode(),
        "tls-server-name": settings.tls_server_name,
        "proxy-url": settings.proxy_url,
        "insecure-skip-tls-verify": settings.insecure,
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": "hub", "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "hub"}}],
        "current-context": name,
    }
    return yaml.safe_dump(config).encode()


async def _prove(kubeconfig: bytes, cluster_id: str, account: Account) -> list[str]:
    """Log in as the hub will. Return what still stands in its way."""
    access = logins.of_kubeconfig(kubeconfig, "for the hub")
    redaction.everywhere.learn(access.secrets)
    async with _closing(access.cluster):
        if await _identify_soon(access.cluster) != cluster_id:
            raise ProvisionerError("--server leads to another cluster than --from does; correct one of them.")
        try:
            await access.cluster.request("POST", COLLECTION, _PROBE, query={"dryRun": "All"})
        except ApiError as error:
            if error.code == 404:
                return ["The cluster has no BundleDeployment CRD. It gets no bundles until you install the controller."]
            if "-tenants'" in str(error):
                return [f"Its tenant policy refuses the hub's writes. Add {account.user} to tenantPolicy.exemptUsers."]
            return [f"The cluster refused a dry run of a BundleDeployment: {redaction.everywhere(str(error))}"]
    return []


async def _identify_soon(cluster: Cluster) -> str:
    for _ in range(_RIGHTS_WITHIN):
        try:
            return await identify(cluster)
        except ApiError as error:
            if error.code not in (401, 403):
                raise
        await asyncio.sleep(0.1)
    return await identify(cluster)


async def _store(
    catalogue: Catalogue,
    name: str,
    entry: Entry | None,
    cluster_id: str,
    labels: Labels,
    kubeconfig: bytes,
    *,
    dry_run: bool = False,
) -> None:
    """Labels that are not named stay, so that renewing a login cannot take a cluster out of its sets."""
    data, query = {KUBECONFIG_KEY: base64.b64encode(kubeconfig).decode()}, {"dryRun": "All"} if dry_run else {}
    metadata: Object = {"annotations": {CLUSTER_ID: cluster_id}}
    if entry:
        metadata["annotations"] |= dict.fromkeys(COPIES)  # They hold the login that is replaced.
        metadata |= {"resourceVersion": entry.version, "labels": dict(labels)}
        method, path, content_type = "PATCH", entry.path, MERGE_PATCH
    else:
        kept = {key: value for key, value in labels.items() if value is not None}
        metadata |= {"name": name, "labels": {CLUSTER: name, **kept}}
        method, path, content_type = "POST", secrets_path(catalogue.namespace), JSON
    body = {"metadata": metadata, "data": data}
    try:
        await catalogue.hub.request(method, path, body, query=query, content_type=content_type, accept=METADATA)
    except ApiError as error:
        advice = "; check --context and --system-namespace" if error.code == 404 else ""
        raise ProvisionerError(f"Cannot store the entry in the hub: {error}{advice}.") from None


@asynccontextmanager
async def _closing(cluster: Cluster) -> AsyncIterator[None]:
    try:
        yield
    finally:
        await cluster.close()
