"""Requests to one repository of a registry: TLS or plain HTTP, and logging in."""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import lru_cache

import aiohttp
from yarl import URL

from provisioner.api.errors import SourceError
from provisioner.sources import download
from provisioner.sources.limits import MIB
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


class Connection:
    def __init__(self, reference: Reference, access: Access) -> None:
        self._reference = reference
        self._access = access
        self._allows_plain = access.insecure or reference.is_loopback
        self._scheme = ""  # Known after the first answer.
        self._authorization = ""

    @asynccontextmanager
    async def request(
        self, path: str, accept: str = "*/*", method: str = "GET"
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Any answer but a refusal. `path` is below the repository."""
        async with AsyncExitStack() as stack:
            response = await self._send(stack, path, accept, method)
            # Only the registry itself may say where the credentials go, and not a host that it redirects to.
            if response.status == 401 and response.url.origin() == URL(self._url("")).origin():
                await self._log_in(response.headers.getall("WWW-Authenticate", []))
                response = await self._send(stack, path, accept, method)
            if response.status in (401, 403):
                raise self._refusal(response.status)
            yield response

    def _url(self, path: str, scheme: str = "") -> str:
        return f"{scheme or self._scheme or 'https'}://{self._reference.host}/v2/{self._reference.repository}/{path}"

    async def _send(self, stack: AsyncExitStack, path: str, accept: str, method: str) -> aiohttp.ClientResponse:
        headers = {"Accept": accept} | ({"Authorization": self._authorization} if self._authorization else {})
        tls = await self._tls()

        async def over(scheme: str) -> aiohttp.ClientResponse:
            url, advice = self._url(path, scheme), self._access.if_untrusted
            response = await stack.enter_async_context(
                download.get(url, headers, tls, method=method, if_untrusted=advice)
            )
            self._scheme = scheme
            return response

        try:
            return await over(self._scheme or "https")
        except SourceError as error:
            cause = error.__cause__
            no_tls = isinstance(cause, aiohttp.ClientConnectorError) and not isinstance(
                cause, aiohttp.ClientConnectorCertificateError
            )
            if self._scheme or not no_tls or not self._allows_plain:
                raise
        return await over("http")

    async def _tls(self) -> ssl.SSLContext | bool:
        if self._access.insecure or not self._access.certificates:
            return not self._access.insecure
        return await asyncio.to_thread(_trusting, self._access.certificates)

    async def _log_in(self, challenges: list[str]) -> None:
        given = self._access.credentials.authorization
        bearer = next((each for each in challenges if each.lower().startswith("bearer")), None)
        if bearer and not given.startswith("Bearer "):
            pairs = re.findall(r'(\w+)=(?:"([^"]*)"|([^\s,]*))', bearer)
            self._authorization = "Bearer " + await self._token({key.lower(): a or b for key, a, b in pairs})
        elif given:
            self._authorization = given
        else:
            raise self._refusal(401)

    async def _token(self, challenge: dict[str, str]) -> str:
        realm, credentials = challenge.get("realm", ""), self._access.credentials
        if not realm.startswith(("https://", "http://") if self._allows_plain else "https://"):
            raise SourceError(f"the registry {self._reference.host} names a token service that does not use HTTPS.")
        query = {"service": challenge.get("service", ""), "scope": f"repository:{self._reference.repository}:pull"}
        headers, form = {}, None
        if credentials.refresh_token:
            form = query | {
                "grant_type": "refresh_token",
                "refresh_token": credentials.refresh_token,
                "client_id": "bundle-provisioner",
            }
        else:
            realm = str(URL(realm).update_query(query))
            headers = {"Authorization": credentials.authorization} if credentials else {}
        tls, method, advice = await self._tls(), "POST" if form else "GET", self._access.if_untrusted
        async with download.get(realm, headers, tls, method=method, form=form, if_untrusted=advice) as response:
            if response.status in (400, 401, 403):
                raise self._refusal(response.status)
            download.require_success(response, realm)
            content = await download.read(response, MIB)
        try:
            answer = json.loads(content)
            return str(answer.get("token") or answer["access_token"])
        except (ValueError, AttributeError, KeyError):
            raise SourceError(f"the token service {download.public(realm)} answered without a token.") from None

    def _refusal(self, status: int) -> SourceError:
        # Many registries answer alike for a repository that is private and for one that is not there.
        who = "the credentials" if self._access.credentials else "a pull without credentials"
        return SourceError(
            f"the registry refused {who} for {self._reference.name} ({status}); "
            f"{self._access.if_refused}, and check that the repository exists."
        )


@lru_cache(maxsize=16)
def _trusting(certificates: str) -> ssl.SSLContext:
    tls = ssl.create_default_context()
    try:
        tls.load_verify_locations(cadata=certificates.encode("ascii", "ignore").decode())
    except (ssl.SSLError, ValueError) as error:
        raise SourceError("certificateData holds no valid certificate; write it as PEM text, not as base64.") from error
    return tls
