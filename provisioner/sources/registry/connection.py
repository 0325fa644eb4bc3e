"""Requests to one repository of a registry: TLS or plain HTTP, and logging in."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

import aiohttp

from provisioner.access.proxies import ProxyError
from provisioner.access.tls import TlsError
from provisioner.api.errors import SourceError
from provisioner.sources import complaints, download, urls
from provisioner.sources.auth import NO_TLS_FILES, TlsFiles
from provisioner.sources.limits import MIB
from provisioner.sources.registry import challenges
from provisioner.sources.registry.credentials import Credentials
from provisioner.sources.registry.reference import Reference


@dataclass(frozen=True)
class Access:
    credentials: Credentials
    insecure: bool
    certificates: str = ""
    # The way out of each failure, in the words of the spec's fields.
    if_refused: str = field(default="", compare=False)
    if_untrusted: str = field(default="", compare=False)
    tls_files: TlsFiles = NO_TLS_FILES


class Connection:
    def __init__(self, reference: Reference, access: Access) -> None:
        self._reference = reference
        self._access = access
        self._allows_plain = access.insecure or reference.is_loopback
        self._scheme = ""  # Known after the first answer.
        # A token needs no challenge, and a gateway in front of a registry may send none.
        given = access.credentials.authorization
        self._authorization = given if given.startswith("Bearer ") else ""

    @asynccontextmanager
    async def request(
        self, path: str, accept: str = "*/*", method: str = "GET"
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Any answer but the refusal of a GET. `path` is below the repository, unless it starts with a slash."""
        async with AsyncExitStack() as stack:
            response = await self._send(stack, path, accept, method)
            # Only the registry itself may say where the credentials go, and not a host that it redirects to.
            if response.status == 401 and self.is_own(response):
                authorization = await self._answer(response.headers.getall("WWW-Authenticate", []))
                if authorization != self._authorization:
                    self._authorization = authorization
                    response = await self._send(stack, path, accept, method)
            if response.status in (401, 403) and method != "HEAD" and self.is_own(response):
                raise await self._refusal(response)
            yield response

    def is_own(self, response: aiohttp.ClientResponse) -> bool:
        return urls.may_share_credentials(urls.parse(self._url("")), response.url)

    async def complaint(self, response: aiohttp.ClientResponse) -> str:
        credentials = self._access.credentials
        secrets = [*complaints.secrets_in_header(credentials.authorization), credentials.refresh_token]
        return await download.complaint(response, secrets)

    def _url(self, path: str, scheme: str = "") -> str:
        path = path if path.startswith("/") else f"/v2/{self._reference.repository}/{path}"
        return f"{scheme or self._scheme or 'https'}://{self._reference.host}{path}"

    async def _send(self, stack: AsyncExitStack, path: str, accept: str, method: str) -> aiohttp.ClientResponse:
        headers = {"Accept": accept} | ({"Authorization": self._authorization} if self._authorization else {})

        async def over(scheme: str) -> aiohttp.ClientResponse:
            response = await self._open(stack, method, self._url(path, scheme), headers)
            self._scheme = scheme
            return response

        try:
            return await over(self._scheme or "https")
        except SourceError as error:
            if self._scheme or not self._allows_plain or not self._speaks_no_tls(error.__cause__):
                raise
        return await over("http")

    def _speaks_no_tls(self, error: BaseException | None) -> bool:
        if isinstance(error, ProxyError):  # Many open a tunnel only to the port 443.
            return error.status not in (0, 407)
        if not isinstance(error, aiohttp.ClientConnectorError) or download.tls_alert(error):
            return False
        is_registry = ("https", error.host, error.port) == urls.origin(urls.parse(self._url("")))
        return is_registry and not isinstance(error, aiohttp.ClientConnectorCertificateError)

    async def _open(
        self, stack: AsyncExitStack, method: str, url: str, headers: dict[str, str], form: dict[str, str] | None = None
    ) -> aiohttp.ClientResponse:
        access, files = self._access, await self._tls_files()
        return await stack.enter_async_context(
            download.get(
                url,
                headers,
                not access.insecure,
                method=method,
                form=form,
                if_untrusted=access.if_untrusted,
                tls_files=files,
            )
        )

    async def _tls_files(self) -> TlsFiles:
        files, further = self._access.tls_files, self._access.certificates.encode()
        if self._access.insecure or not further:
            return files
        try:
            await TlsFiles(further).context()
        except TlsError:
            raise SourceError(
                "certificateData holds no valid certificate; write it as PEM text, not as base64."
            ) from None
        return replace(files, ca=b"\n".join(filter(None, (files.ca, further))))

    async def _answer(self, lines: list[str]) -> str:
        """The Authorization that these challenges call for."""
        given, offered = self._access.credentials.authorization, challenges.parse(lines)
        if "bearer" in offered and not given.startswith("Bearer "):
            return f"Bearer {await self._token(offered['bearer'])}"
        return given

    async def _token(self, challenge: dict[str, str]) -> str:
        realm, credentials = challenge.get("realm", ""), self._access.credentials
        if not realm.lower().startswith(("https://", "http://") if self._allows_plain else "https://"):
            raise SourceError(f"the registry {self._reference.host} names a token service that does not use HTTPS.")
        # A mirror, or a registry behind a path, may know the repository by another name. Helm asks for both.
        scopes, resource = challenge.get("scope", "").split(), f"repository:{self._reference.repository}:"
        if not any(scope.startswith(resource) for scope in scopes):
            scopes.append(f"{resource}pull")
        service = {"service": challenge["service"]} if challenge.get("service") else {}
        headers, form = {}, None
        if credentials.refresh_token:
            form = service | {
                "scope": " ".join(scopes),
                "grant_type": "refresh_token",
                "refresh_token": credentials.refresh_token,
                "client_id": "bundle-provisioner",
            }
        else:
            query = urlencode({**service, "scope": scopes}, doseq=True, errors="surrogateescape")
            address, _, own = realm.partition("#")[0].partition("?")
            kept = [pair for pair in own.split("&") if pair and pair.partition("=")[0] not in service]
            realm = f"{address}?{'&'.join([*kept, query])}"
            headers = {"Authorization": credentials.authorization} if credentials else {}
        async with AsyncExitStack() as stack:
            response = await self._open(stack, "POST" if form else "GET", realm, headers, form)
            if response.status in (400, 401, 403) and not download.asked_pause(response):
                raise await self._refusal(response)
            if response.status != 200:
                subject = f"the token service {download.public(realm)}"
                raise download.failure(response, subject, await self.complaint(response))
            content = await download.read(response, MIB)
        with suppress(ValueError, AttributeError, RecursionError):
            answer = json.loads(content)
            token: str = (answer.get("token") or answer.get("access_token")).strip()
            if token and token.isprintable():
                return token
        raise SourceError(f"the token service {download.public(realm)} answered without a token.")

    async def _refusal(self, response: aiohttp.ClientResponse) -> SourceError:
        # Many registries answer alike for a repository that is private and for one that is not there.
        who = "the credentials" if self._access.credentials else "a pull without credentials"
        said = await self.complaint(response)
        message = (
            f"the registry refused {who} for {self._reference.name} ({response.status}){said}; "
            f"{self._access.if_refused}, and check that the repository exists."
        )
        return download.error_for(response, message)
