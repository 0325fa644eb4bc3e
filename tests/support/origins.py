"""One chart behind every type of source that uses HTTP, and a way to fetch it without a cluster."""

import asyncio
import base64
import json

from provisioner.api.spec import Source
from provisioner.sources.cache import Cache
from provisioner.sources.context import Context
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.limits import Limits
from tests.support import charts, git, registry

KINDS = ("http", "repository", "oci", "image", "git")
FILES = registry.chart()
ARCHIVE = charts.tgz(FILES, "app/")
LAYER = registry.describe("application/vnd.cncf.helm.chart.content.v1.tar+gzip", ARCHIVE)
CONFIG = json.dumps({"name": "app", "version": "1.0.0"}).encode()
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
MANIFEST = json.dumps(
    {
        "schemaVersion": 2,
        "config": registry.describe("application/vnd.cncf.helm.config.v1+json", CONFIG),
        "layers": [LAYER],
    }
).encode()
BLOB = f"/v2/team/app/blobs/{LAYER['digest']}"
# The last request of a fetch, which brings the files.
CONTENT = {"http": "/app.tgz", "repository": "/app.tgz", "oci": BLOB, "image": BLOB, "git": "/repo/git-upload-pack"}


def index(url="app.tgz", **fields):
    entry = {"name": "app", "version": "1.0.0", "urls": [url], **fields}
    return json.dumps({"apiVersion": "v1", "entries": {"app": [entry]}}).encode()


class Origin(git.GitWeb):
    """A web server, a chart repository, a registry and a git server in one."""

    def __init__(self, root, tls=None):
        super().__init__(root, tls)
        self.targets, self.headers = [], []  # Of each request, with its bytes as they came.
        self.gate = lambda _request: False  # It sees each request first, and says whether it has answered.
        handler = self._server.RequestHandlerClass
        answer = handler.do_GET

        def gated(request):
            self.targets.append(request.path)
            self.headers.append(request.headers)
            if not self.gate(request):
                answer(request)

        handler.do_GET = handler.do_POST = handler.do_HEAD = gated
        self.port = self._server.server_port
        self.serve("/app.tgz", ARCHIVE)
        self.serve("/index.yaml", index())
        self.serve(BLOB, ARCHIVE)
        self.serve(f"/v2/team/app/blobs/{registry.describe('', CONFIG)['digest']}", CONFIG)
        self.serve("/v2/team/app/tags/list", b'{"tags": ["1.0.0"]}')
        digest = registry.describe("", MANIFEST)["digest"]
        headers = {"Docker-Content-Digest": digest, "Content-Type": MANIFEST_TYPE}
        for name in ("1.0.0", digest):
            self.serve(f"/v2/team/app/manifests/{name}", lambda request: reply(request, 200, MANIFEST, **headers))
        for path in ("info/refs", "git-upload-pack"):
            self.serve(f"/repo/{path}", self._backend)

    def source(self, kind, secret="", host="127.0.0.1"):
        url, auth = self.url.replace("127.0.0.1", host), {"secret": {"name": secret}}
        member, fields = {
            "http": ("http", {"url": f"{url}/app.tgz", "auth": auth}),
            "repository": ("helm", {"repository": url, "chart": "app", "auth": auth}),
            "oci": ("helm", {"repository": f"oci://{host}:{self.port}/team", "chart": "app", "auth": auth}),
            "image": ("image", {"ref": f"{host}:{self.port}/team/app:1.0.0", "pullSecret": secret}),
            "git": ("git", {"repository": f"{url}/repo", "ref": {"branch": "main"}, "auth": auth}),
        }[kind]
        return {"type": member, member: fields}


def reply(request, status, body=b"", **headers):
    """For any method. It returns True, so that it can be a gate's answer."""
    request.rfile.read(int(request.headers["Content-Length"] or 0))
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    request.reply(status, b"" if request.command == "HEAD" else body, **{"Content-Length": len(body), **headers})
    return True


class Fetching:
    """One controller's sources. It also stands in for the cluster, of which they need only Secrets."""

    def __init__(self, folder):
        self._secrets = {}
        self.fetcher = Fetcher(Context(self, "system", Limits(), Cache(folder, Limits())))

    def secret(self, data):
        name = f"secret-{len(self._secrets)}"
        self._secrets[name] = {key: base64.b64encode(value).decode() for key, value in data.items()}
        return name

    async def get(self, path):
        return {"data": self._secrets[path.rpartition("/")[2]]}

    def attempt(self, source):
        async def look():
            started = self.fetcher.look(Source.model_validate(source), float("inf"), None)
            return await started.task

        return asyncio.run(look())

    def files(self, source):
        if isinstance(result := self.attempt(source), Exception):
            raise result
        with self.fetcher.context.cache.use(result.digest) as root:
            return charts.read(root)

    def succeeds(self, source):
        return FILES["Chart.yaml"].encode() in self.files(source).values()

    def error(self, source):
        result = self.attempt(source)
        assert isinstance(result, Exception), "The fetch succeeded."
        return str(result)
