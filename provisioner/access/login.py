"""Finds the server and the login that kubectl would use.

kubeconfig.py picks the entries, and the kubernetes library loads their certificates and fixed credentials. What has to
be renewed comes from credentials.py, exec_plugin.py and oidc.py.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote_to_bytes

from yarl import URL

from provisioner.access import credentials
from provisioner.access.credentials import Credentials, Source
from provisioner.access.errors import AccessError, PluginFailure
from provisioner.access.server import Server, Trust

if TYPE_CHECKING:
    from provisioner.access.kubeconfig import Selection, UserEntry

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Choice:
    files: list[Path]
    selection: "Selection"


def choose(kubeconfig: str | None, context: str | None) -> Choice | None:
    """The given kubeconfig, else $KUBECONFIG, else ~/.kube/config. None stands for the pod's account."""
    listed = kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111 - A pod may have no home.
    may_use_pod = not (kubeconfig or context) and _is_in_a_pod()
    if not (files := _existing(listed, is_explicit=bool(kubeconfig))):
        if may_use_pod:
            return None
        has_no_token = "KUBERNETES_SERVICE_HOST" in os.environ and not (kubeconfig or context)
        pod = f", and this pod has no token at {ACCOUNT}" if has_no_token else ""
        raise AccessError(f"There is no kubeconfig at {listed}{pod}; name one with --kubeconfig.")
    # Imported here, like the library below, to spare every node's driver tens of megabytes.
    from provisioner.access.kubeconfig import Kubeconfig

    merged = Kubeconfig(files)
    return None if may_use_pod and not merged.current_context else Choice(files, merged.select(context))


def of_this_pod() -> Server:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    url = f"https://{f'[{host}]' if ':' in host else host}:{port}"
    try:
        return Server(url, Trust(str(ACCOUNT / "ca.crt")), Credentials(credentials.token_file(ACCOUNT / "token")))
    except AccessError as error:
        raise AccessError(f"Cannot use this pod's service account: {error}.") from None


async def of_context(selection: "Selection") -> Server:
    """It also logs in, so that a plugin's prompt or failure comes before anything else."""
    try:
        url = address_of(selection.cluster.server)
        configuration = await _load(selection, str(url.with_user(None)).rstrip("/"))
        server = of_configuration(configuration, _source(selection, url, configuration), selection.user)
        try:
            server.trust.context_for(await server.credentials.current())
        except BaseException:
            server.credentials.close()
            raise
    except AccessError as error:
        cause = ": ".join(filter(None, [str(error), error.last_words if isinstance(error, PluginFailure) else ""]))
        raise AccessError(f'Cannot log in with the context "{selection.name}": {cause.rstrip(".")}.') from None
    return server


def of_configuration(configuration: Any, source: Source, user: "UserEntry | None" = None) -> Server:
    return Server(
        configuration.host.rstrip("/"),
        Trust(
            configuration.ssl_ca_cert,
            configuration.cert_file,
            configuration.key_file,
            insecure=not configuration.verify_ssl,
        ),
        Credentials(source),
        configuration.tls_server_name or None,
        configuration.proxy or "",
        list(impersonation(user)) if user else [],
        configuration,
    )


def _is_in_a_pod() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and _exists(ACCOUNT / "token")


def _exists(path: Path) -> bool:
    """One that we may not look at counts, so that it is reported, and the next file does not take its place."""
    try:
        return path.exists()
    except OSError:
        return True


def _existing(listed: str, *, is_explicit: bool) -> list[Path]:
    names = [listed] if is_explicit and _exists(Path(listed)) else filter(None, listed.split(os.pathsep))
    # Links are not followed, since a relative path in a file starts from where the link is.
    paths = [Path(name) for name in dict.fromkeys(names)]
    # kubectl passes over ~/config, so that may count only where kubectl would find nothing.
    found = list(filter(_exists, paths)) or list(filter(_exists, map(Path, map(os.path.expanduser, paths))))
    return [path.absolute() for path in found]


def address_of(server: str) -> URL:
    try:
        url = URL(server if "://" in server else f"http://{server}")
        host = (url.host or "").encode("idna")
    except (ValueError, IndexError):
        url, host = URL(), b""
    if url.scheme not in ("http", "https") or not host or "@" in url.raw_query_string + url.raw_fragment:
        raise AccessError("its cluster's server is not an address like https://host:6443")
    return url.with_query(None).with_fragment(None)


async def _load(selection: "Selection", address: str) -> Any:
    from kubernetes.aio import client, config

    # The library takes an empty field for a given one, and must not run a plugin.
    cluster = selection.cluster.model_dump(by_alias=True, exclude_defaults=True) | {"server": address}
    wanted = {"token", "username", "password"} if selection.cluster.has_tls else set()
    if selection.user.has_certificate:
        wanted |= {"certificate_file", "certificate_data", "key_file", "key_data"}
    user = selection.user.model_dump(by_alias=True, exclude_defaults=True, include=wanted)
    document = {
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": {"password": "", **user}}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
    }
    try:
        await config.load_kube_config_from_dict(document, "only", configuration := client.Configuration())
    except (config.ConfigException, OSError) as error:
        raise AccessError(str(error).replace("File does not exists:", "there is no file")) from None
    return configuration


def _source(selection: "Selection", url: URL, configuration: Any) -> Source:
    """In kubectl's order. It sends none of the user's credentials without TLS."""
    from provisioner.access import exec_plugin, kuberc, oidc

    user, fixed = selection.user, configuration.api_key.get("BearerToken", "").strip()
    if url.raw_user:
        login = unquote_to_bytes(f"{url.raw_user}:{url.raw_password or ''}")
        return credentials.fixed(credentials.basic(login))
    if not selection.cluster.has_tls:
        return credentials.fixed("")
    if user.token_file:
        return credentials.token_file(Path(user.token_file), user.token)
    if user.exec and not (fixed or user.has_certificate):
        kuberc.check_allowed(user.exec.command)
        return partial(exec_plugin.run, user.exec, selection.cluster)
    if user.auth_provider and not fixed:
        return partial(oidc.log_in, selection)
    return credentials.fixed(fixed)


def impersonation(user: "UserEntry") -> Iterator[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values or ()]
    for name, value in headers:
        if not value.isprintable():
            raise AccessError("`as` or one of its fields has a line break or a control character in it")
        if value:
            yield name, value
