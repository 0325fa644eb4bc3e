"""For a dry run: passes Helm's requests on unchanged, and learns the Secrets that it reads."""

import json
import re

from provisioner.api import kubeyaml, manifests
from provisioner.api.redaction import Redactor
from provisioner.helm.gateway.messages import Answer, Forward, Request

_SECRETS = re.compile(r"/api/v1(?:/namespaces/[^/]+)?/secrets(?:/[^/]+)?")


async def learn_lookups(redactor: Redactor, request: Request, forward: Forward) -> Answer:
    answer = await forward(request)
    if _SECRETS.fullmatch(request.path) and answer.is_json and answer.status == 200:
        body = json.loads(answer.body)
        for secret in body.get("items") or [body]:
            if secret.get("type") != "helm.sh/release.v1":
                encoded = kubeyaml.texts(secret.get("data"))
                redactor.learn(form for text in encoded for form in manifests.with_decoded(text))
    return answer
