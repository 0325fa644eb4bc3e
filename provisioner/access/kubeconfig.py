"""Reads kubeconfig files by kubectl's rules, and picks one cluster and one user.

The kubernetes library's own merging takes the last `current-context`, fails on an empty file, and accepts settings
that contradict each other.
"""

import base64
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
import yaml
from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from provisioner.access import kubeconfig_yaml
from provisioner.access.errors import AccessError

log = logging.getLogger(__name__)

LARGEST_MIB = 16
_EXEC_V1, _EXEC_V1BETA1 = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
_SUCCESSORS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


def _beside_the_file(path: str, info: ValidationInfo) -> str:
    if "\0" in path:
        raise ValueError("it is not a path")
    return path and os.path.normpath(info.context.parent / path) if info.context else path


def _as_command(command: str, info: ValidationInfo) -> str:
    return _beside_the_file(command, info) if os.sep in command else command


def _as_base64(text: str) -> str:
    try:
        base64.b64decode(text.replace("\r", "").replace("\n", ""), validate=True)
    except ValueError:
        raise ValueError("it is not valid base64") from None
    return text


def _as_host_name(name: str) -> str:
    try:
        name.encode("idna")
    except UnicodeError:
        raise ValueError("it is not a host name") from None
    return name


FilePath = Annotated[str, AfterValidator(_beside_the_file)]
Base64 = Annotated[str, AfterValidator(_as_base64)]


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, extra="allow", hide_input_in_errors=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: object) -> object:
        return {key: fields[key] for key in fields if fields[key] is not None} if isinstance(fields, dict) else fields

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []  # The fields may be secret.


class Extension(Section):
    name: str = ""
    extension: Any = None


class ClusterEntry(Section):
    server: str = ""
    tls_server_name: Annotated[str, AfterValidator(_as_host_name)] = Field("", alias="tls-server-name")
    insecure: bool = Field(False, alias="insecure-skip-tls-verify")
    ca_file: FilePath = Field("", alias="certificate-authority")
    ca_data: Base64 = Field("", alias="certificate-authority-data")
    proxy_url: str = Field("", alias="proxy-url")
    disable_compression: bool = Field(False, alias="disable-compression")  # We never ask for it.
    extensions: list[Extension] = []

    @property
    def has_tls(self) -> bool:
        return self.server.lower().startswith("https://")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.server:
            raise ValueError("it has no server")
        if self.server[0].isspace():  # It would pass for one without TLS, which gets no login.
            raise ValueError("its server starts with a space; remove the space")
        if self.ca_file and self.ca_data:
            raise ValueError("it has both certificate-authority and certificate-authority-data; remove one")
        if self.has_tls and self.insecure and (self.ca_file or self.ca_data):
            raise ValueError("it has both insecure-skip-tls-verify and a certificate-authority; remove one")
        return self


class Variable(Section):
    name: str = Field(min_length=1)
    value: str = ""


class Exec(Section):
    command: Annotated[str, Field(min_length=1), AfterValidator(_as_command)]
    args: list[str] = []
    env: list[Variable] = []
    api_version: str = Field(alias="apiVersion")
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = Field("", alias="interactiveMode")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.api_version not in (_EXEC_V1, _EXEC_V1BETA1):
            raise ValueError(f"the apiVersion {self.api_version} is not supported; use {_EXEC_V1} or {_EXEC_V1BETA1}")
        if self.api_version == _EXEC_V1 and not self.interactive_mode:
            raise ValueError(f"{_EXEC_V1} needs an interactiveMode; set it to Never, IfAvailable or Always")
        return self


class AuthProvider(Section):
    name: str
    config: dict[str, str | None] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name != "oidc":
            successor = f", such as {_SUCCESSORS[self.name]}" if self.name in _SUCCESSORS else ""
            raise ValueError(f"{self.name} is not supported, as in kubectl; use an exec plugin{successor}")
        return self


class UserEntry(Section):
    certificate_file: FilePath = Field("", alias="client-certificate")
    certificate_data: Base64 = Field("", alias="client-certificate-data")
    key_file: FilePath = Field("", alias="client-key")
    key_data: Base64 = Field("", alias="client-key-data")
    token: str = ""
    token_file: FilePath = Field("", alias="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = Field("", alias="as")
    as_uid: str = Field("", alias="as-uid")
    as_groups: list[str] = Field([], alias="as-groups")
    as_extra: dict[str, list[str] | None] = Field({}, alias="as-user-extra")
    auth_provider: AuthProvider | None = Field(None, alias="auth-provider")
    exec: Exec | None = None
    extensions: list[Extension] = []

    @property
    def has_certificate(self) -> bool:
        return bool(self.certificate_file or self.certificate_data)

    @property
    def has_credentials(self) -> bool:
        return any((self.has_certificate, self.token, self.token_file, self.username, self.exec, self.auth_provider))

    @model_validator(mode="after")
    def _check(self) -> Self:
        pairs = {
            "a token and a username or password": (self.token or self.token_file, self.username or self.password),
            "client-certificate and client-certificate-data": (self.certificate_file, self.certificate_data),
            "client-key and client-key-data": (self.has_certificate and self.key_file, self.key_data),
            "exec and auth-provider": (self.exec, self.auth_provider),
        }
        for names, pair in pairs.items():
            if all(pair):
                raise ValueError(f"it has both {names}; remove one")
        if self.has_certificate and not (self.key_file or self.key_data):
            raise ValueError("it has a client-certificate, but neither client-key nor client-key-data")
        if (self.as_uid or self.as_groups or self.as_extra) and not self.as_user:
            raise ValueError("as-uid, as-groups and as-user-extra need `as`, the user to impersonate")
        return self


class ContextEntry(Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""
    extensions: list[Extension] = []


Entry = TypeVar("Entry", bound=Section)


@dataclass(frozen=True)
class Selection:
    """One context. Every path in it is absolute."""

    name: str
    context: ContextEntry
    cluster: ClusterEntry
    user: UserEntry
    user_origin: Path | None  # The file that defines the user.


class Kubeconfig:
    """Several files as one. The first to define a name, or the current context, wins."""

    def __init__(self, files: Sequence[Path], content: bytes | None = None) -> None:
        """With `content`, nothing is read, and the one file is only what errors call it."""
        self.current_context = ""
        self._where = os.pathsep.join(map(str, files))
        self._entries: dict[tuple[str, str], tuple[Path, object]] = {}
        for file in files:
            document = read(file) if content is None else _document(content, file, "Config")
            if not isinstance(current := document.get("current-context") or "", str):
                raise _unusable(file, "current-context must be a string; put it in quotes")
            self.current_context = self.current_context or current
            for kind in ("cluster", "user", "context"):
                for name, fields in _named(file, document, kind).items():
                    self._entries.setdefault((kind, name), (file, fields))

    def context(self, name: str) -> ContextEntry:
        return self._entry("context", name, ContextEntry)

    def select(self, name: str | None = None) -> Selection:
        if not (name := name or self.current_context):
            raise _unusable(self._where, "it has no current-context; run `kubectl config use-context NAME`")
        context = self.context(name)
        cluster = self._entry("cluster", context.cluster, ClusterEntry)
        origin, _ = self._entries.get(("user", context.user), (None, None))
        # Without this check a misspelt user would be anonymous.
        has_user = origin or (context.user and cluster.has_tls)
        user = self._entry("user", context.user, UserEntry) if has_user else UserEntry.model_validate({})
        for owner, section in (("cluster", cluster), ("user", user), ("user's exec", user.exec)):
            for key in (section and section.model_extra) or ():
                log.warning(f'The {owner} of the context "{name}" has the unknown field {key[:40]}, which is not used')
        if user.has_credentials and not cluster.has_tls:
            log.warning(f'The server of the context "{name}" is not https://, so as in kubectl no login is sent')
        return Selection(name, context, cluster, user, origin)

    def _entry(self, kind: str, name: str, model: type[Entry]) -> Entry:
        if (kind, name) not in self._entries:
            known = ", ".join([known for its_kind, known in self._entries if its_kind == kind][:10]) or "none"
            raise _unusable(self._where, f'there is no {kind} "{name}"; it has {known}')
        file, fields = self._entries[kind, name]
        try:
            return model.model_validate(fields or {}, context=file)
        except pydantic.ValidationError as error:
            problem = error.errors(include_input=False)[0]
            place = f", {'.'.join(map(str, problem['loc']))}" if problem["loc"] else ""
            cause = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "string_type":
                cause = "it must be a string; put it in quotes"
            raise _unusable(file, f'{kind} "{name}"{place}: {cause[0].lower()}{cause[1:]}') from None


def read(file: Path, kind: str = "Config") -> dict[str, Any]:
    try:
        with file.open("rb") as stream:  # It may be a pipe.
            content = stream.read((LARGEST_MIB << 20) + 1)
    except OSError as error:
        raise _unusable(file, str(error.strerror).lower()) from None
    return _document(content, file, kind)


def _document(content: bytes, file: Path, kind: str) -> dict[str, Any]:
    if len(content) > LARGEST_MIB << 20:
        raise _unusable(file, f"it is larger than {LARGEST_MIB} MiB")
    try:
        document = kubeconfig_yaml.parse(content)
    except OverflowError:
        raise _unusable(file, f"its aliases expand to more than {kubeconfig_yaml.MOST_NODES:,} values") from None
    except (yaml.YAMLError, ValueError, LookupError, RecursionError) as error:  # Their words may be secret.
        mark = getattr(error, "problem_mark", None)
        raise _unusable(file, f"it is damaged{f' at line {mark.line + 1}' if mark else ''}") from None
    if document is None:
        return {}
    if not isinstance(document, dict) or (document.get("kind") or kind) != kind:
        raise _unusable(file, f"it is damaged, or not of the kind {kind}")
    return document


def _named(file: Path, document: dict[str, Any], kind: str) -> dict[str, object]:
    entries = document.get(f"{kind}s") or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict | None) for entry in entries):
        raise _unusable(file, f"{kind}s must be a list of entries, each with a name")
    named: dict[str, object] = {}
    for entry in filter(None, entries):
        if not isinstance(name := "" if entry.get("name") is None else entry["name"], str):
            raise _unusable(file, f"the name of a {kind} is not a string; put it in quotes")
        if name in named:
            raise _unusable(file, f'it has two {kind}s named "{name}"; remove one')
        named[name] = entry.get(kind)
    return named


def _unusable(where: Path | str, cause: str) -> AccessError:
    return AccessError(f"Cannot use the kubeconfig {where}: {cause}.")
