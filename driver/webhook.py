"""`cpu-driver webhook`: refuses bad opaque parameters at apply time, with the validator that Prepare uses."""

import asyncio
import json
import ssl
from contextlib import suppress
from pathlib import Path

import structlog
from aiohttp import web

from driver import parameters, resource_api, serving
from driver.base import DriverError, Object

log = structlog.get_logger()

LARGEST_REVIEW = 7 << 20  # An update carries two objects, and the API server takes up to 3 MiB for each.
MOST_PROBLEMS = 100
RELOAD_SECONDS = 1.0


async def run(listen: tuple[str, int], cert_file: Path, key_file: Path) -> None:
    stop = serving.stop_on_signals()
    certificate = _Certificate(cert_file, key_file)
    certificate.load()
    app = web.Application(client_max_size=LARGEST_REVIEW)
    app.add_routes([web.post("/validate", _validate), web.get("/healthz", _healthz)])
    async with serving.http(app, listen, certificate.context):
        log.info("Serving admission reviews", port=listen[1])
        while not stop.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(RELOAD_SECONDS):
                    await stop.wait()
            try:
                certificate.load()
            except DriverError as error:
                log.error(f"{error} The last good certificate stays in use.")


def verdict(request: Object) -> Object:
    body = request.get("object")
    kind = str(body.get("kind")) if isinstance(body, dict) else ""
    problems = [
        problem
        for config in resource_api.spec_configs(kind, body or {})
        for problem in parameters.problems(config.parameters, config.path, from_class=config.from_class)
    ]
    if not problems:
        return {"uid": request["uid"], "allowed": True}
    if more := problems[MOST_PROBLEMS:]:
        problems[MOST_PROBLEMS:] = [f"and {len(more)} more"]
    message = "".join(f"\n* {problem}" for problem in problems) if problems[1:] else problems[0]
    log.info("Denied", kind=kind, namespace=request.get("namespace"), name=request.get("name"), problems=problems)
    return {"uid": request["uid"], "allowed": False, "status": {"code": 400, "message": message}}


async def _validate(http: web.Request) -> web.Response:
    if http.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text=f"Send application/json, not {http.content_type}.\n")
    try:
        review = json.loads(await http.read())
    except web.HTTPRequestEntityTooLarge:
        text = f"The AdmissionReview is over the limit of {LARGEST_REVIEW >> 20} MiB.\n"
        return web.Response(status=413, text=text)
    except (ValueError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"The body is not valid JSON: {error}\n") from error
    envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    if not isinstance(review, dict) or any(review.get(key) != value for key, value in envelope.items()):
        raise web.HTTPBadRequest(text="The body is not an AdmissionReview of admission.k8s.io/v1.\n")
    request = review.get("request")
    if not isinstance(request, dict) or not isinstance(request.get("uid"), str):
        raise web.HTTPBadRequest(text="The AdmissionReview has no request.uid.\n")
    response = web.json_response({**envelope, "response": verdict(request)})
    response.force_close()  # On a kept connection, the API server would go on calling a pod until it is gone.
    return response


async def _healthz(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


class _Certificate:
    """Each new connection gets the last pair of files that made a good certificate."""

    def __init__(self, cert_file: Path, key_file: Path) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.sni_callback = self._choose
        self._current = self.context
        self._files = cert_file, key_file
        self._tried: bytes | None = None

    def load(self) -> None:
        """Raises once for each bad content."""
        problem = None
        try:
            content = b"\n".join(file.read_bytes() for file in self._files)
        except OSError as error:
            content, problem = b"", f"Cannot read {error.filename}: {error.strerror}."
        if content == self._tried:
            return
        self._tried = content
        if problem:
            raise DriverError(problem)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(*self._files, password="")
        except OSError as error:
            raise DriverError(
                f"{self._files[0]} and {self._files[1]} are not a PEM certificate and its key."
            ) from error
        self._current = context
        log.info("Loaded the certificate", file=str(self._files[0]))

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
        connection.context = self._current
