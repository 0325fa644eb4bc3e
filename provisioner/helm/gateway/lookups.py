"""Learns the Secrets that pass between Helm and the API server."""

import json
import re

from provisioner.api import kubeyaml, manifests
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.helm.content import SECRET_TYPE
from provisioner.helm.gateway.messages import Answer, Forward, Request

SECRETS = re.compile(r"/api/v1(?:/namespaces/[^/]+)?/secrets(?P<name>/[^/]+)?")


def secrets_in(body: Object) -> set[str]:
    """`body` is a Secret, or a list of them."""
    found: set[str] = set()
    for secret in body.get("items") or [body]:
        if secret.get("type") != SECRET_TYPE:
            found.update(form for text in kubeyaml.texts(secret.get("data")) for form in manifests.with_decoded(text))
            found.update(kubeyaml.texts(secret.get("stringData")))
    return found


async def learn_lookups(redactor: Redactor, request: Request, forward: Forward) -> Answer:
    """The interceptor of a dry run. It passes Helm's requests on unchanged."""
    answer = await forward(request)
    if SECRETS.fullmatch(request.path) and answer.is_json and answer.status == 200:
        redactor.learn(secrets_in(json.loads(answer.body)))
    return answer
