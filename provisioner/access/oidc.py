"""The `oidc` auth-provider, which keeps its tokens in the kubeconfig.

The kubernetes library refreshes them without checking the issuer's certificate, and loses the new refresh token.
"""

import base64
import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import aiohttp
import yaml

from provisioner.access import credentials, kubeconfig, proxies, tls
from provisioner.access.credentials import Credential
from provisioner.access.errors import AccessError

TIMEOUT = 30.0
_MARGIN = 10.0  # As in client-go.


async def log_in(selection: kubeconfig.Selection) -> Credential:
    """The file is read each time, because kubectl may have refreshed the tokens, and so used up the old one."""
    assert selection.user_origin and selection.user.auth_provider
    file, user = selection.user_origin, selection.context.user
    try:
        at_start = {name: value or "" for name, value in selection.user.auth_provider.config.items()}
        settings = _settings(kubeconfig.read(file), user) if file.is_file() else at_start  # A pipe is read once.
        if _lifetime(settings.get("id-token")) <= 0:
            # An issuer may honour a refresh token only once, so one that cannot be replaced is not spent.
            if not (file.is_file() and os.access(file, os.W_OK) and os.access(file.resolve().parent, os.W_OK)):
                raise AccessError(f"cannot store new tokens, because {file} is read-only; use an exec plugin")
            settings = await _refresh(settings)
            _store(file, user, settings)
    except AccessError as error:
        raise AccessError(f"the oidc auth-provider {error}") from None
    return Credential(f"Bearer {settings['id-token']}", lifetime=_lifetime(settings["id-token"]))


def _settings(document: dict[str, Any], user: str) -> dict[str, str]:
    with suppress(LookupError, TypeError, AttributeError, StopIteration):
        entry = next(entry for entry in document["users"] if entry and entry.get("name") == user)
        if isinstance(settings := entry["user"]["auth-provider"]["config"], dict):
            return settings
    raise AccessError("has no config")


def _lifetime(token: str | None) -> float:
    with suppress(ValueError, LookupError, TypeError):
        claims = json.loads(base64.urlsafe_b64decode((token or "").split(".")[1] + "=="))
        return float(claims["exp"]) - _MARGIN - time.time()
    return 0


async def _refresh(settings: dict[str, str]) -> dict[str, str]:
    for name in ("refresh-token", "idp-issuer-url", "client-id"):
        if not settings.get(name):
            raise AccessError(f"has no valid id-token, and no {name} to get one with; log in again")
    issuer = settings["idp-issuer-url"].rstrip("/")
    form = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"]}
    client, secret = settings["client-id"], settings.get("client-secret") or ""
    basic = {"Authorization": credentials.basic(f"{quote_plus(client)}:{quote_plus(secret)}".encode())}
    in_form = {"client_id": client, **({"client_secret": secret} if secret else {})}
    try:
        context = tls.context(_ca(settings))
        async with proxies.session(timeout=aiohttp.ClientTimeout(total=TIMEOUT)) as session:
            discovery = f"{issuer}/.well-known/openid-configuration"
            async with session.get(discovery, ssl=context, raise_for_status=True) as response:
                endpoint = (await response.json(content_type=None))["token_endpoint"]
            for headers, fields in ((basic, form), ({}, form | in_form)):  # Issuers differ, and Go tries both.
                post = session.post(endpoint, data=fields, headers=headers, ssl=context, allow_redirects=False)
                async with post as response:
                    if response.status == 200:
                        answer = await response.json(content_type=None)
                        refresh_token = answer.get("refresh_token") or settings["refresh-token"]
                        return {"id-token": str(answer["id_token"]), "refresh-token": str(refresh_token)}
    except (AccessError, aiohttp.ClientError, OSError) as error:
        raise AccessError(f"cannot reach {issuer}: {str(error) or 'it did not answer in time'}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise AccessError(f"got no id_token from {issuer}; check idp-issuer-url and the scope openid") from None
    raise AccessError(f"got {response.status} from {issuer} for its refresh-token; log in again")


def _ca(settings: dict[str, str]) -> bytes:
    if data := settings.get("idp-certificate-authority-data"):
        return base64.b64decode(data)
    return Path(path).read_bytes() if (path := settings.get("idp-certificate-authority")) else b""


def _store(file: Path, user: str, tokens: dict[str, str]) -> None:
    document, target = kubeconfig.read(file), file.resolve()
    _settings(document, user).update(tokens)
    try:
        with tempfile.NamedTemporaryFile("w", dir=target.parent, prefix=f".{target.name}.", delete=False) as draft:
            yaml.safe_dump(document, draft, sort_keys=False)
        Path(draft.name).replace(target)
    except OSError as error:
        raise AccessError(f"cannot store new tokens in {file}: {str(error.strerror).lower()}") from None
