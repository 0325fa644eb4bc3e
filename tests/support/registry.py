"""Real OCI registries and Helm repositories on loopback, and what tests publish to them."""

import base64
import gzip
import hashlib
import json
import os
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from provisioner import binaries
from provisioner.api.errors import ProvisionerError
from provisioner.processes import Guard
from provisioner.sandbox import debian
from provisioner.sandbox.pki import Authority
from provisioner.sandbox.services import free_ports
from tests.support import charts
from tests.support.waiting import eventually
from tests.support.web import Web

USER, PASSWORD = "reader", "s3cret-pass"
BASIC = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
_BCRYPT = "$2b$04$fmdjUtFXWGQG5wKOVau9PuPsWQ/Ad.IEWUjDIqjDui2rF.JcrDIAy"  # Of PASSWORD.

_OCI, _DOCKER = "application/vnd.oci.image", "application/vnd.docker"


def helm(folder, *arguments, check=True):
    """The real Helm, with its settings and caches in `folder`."""
    homes = {f"HELM_{each}_HOME": str(folder / f".{each.lower()}") for each in ("CACHE", "CONFIG", "DATA")}
    env = {**os.environ, **homes, "DOCKER_CONFIG": str(folder / ".docker"), "KUBECONFIG": os.devnull}
    result = subprocess.run([binaries.helm(), *map(str, arguments)], env=env, capture_output=True, text=True)
    assert not check or result.returncode == 0, result.stderr
    return result


def chart(name="app", version="1.0.0", dependencies=None, files=None):
    """It installs one ConfigMap, which has its name and holds its version."""
    metadata = {"apiVersion": "v2", "name": name, "version": version, "dependencies": dependencies}
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Chart.Name }} }\n"
    template += "data: {version: '{{ .Chart.Version }}'}"
    return {"Chart.yaml": json.dumps(metadata), "templates/version.yaml": template, **(files or {})}


def secret(api, name, data):
    api.apply({"kind": "Secret", "metadata": {"name": name, "namespace": "rukpak-system"}, "stringData": data})
    return name


def layer(files, members=(), compress=True):
    content = charts.tgz(files, "", members, mode="w")
    return gzip.compress(content, mtime=0) if compress else content


class HelmRepository:
    def __init__(self, web, folder, password=False):
        self.web, self.folder, self.password = web, folder, password
        self.path = f"/{folder.name}"
        self.url = web.url + self.path
        folder.mkdir()

    def publish(self, *releases, url=None):
        """Each release is a name and a version."""
        for name, version in releases:
            (self.folder / f"{name}-{version}.tgz").write_bytes(charts.tgz(chart(name, version), f"{name}/"))
        helm(self.folder.parent, "repo", "index", self.folder, *(["--url", url] if url else []))
        for path in sorted(self.folder.iterdir(), key=lambda each: each.name == "index.yaml"):
            self.serve(path.name, path.read_bytes())
        return self

    def serve(self, name, content):
        def guarded(request):
            request.reply(200, content) if request.headers["Authorization"] == BASIC else request.reply(401)

        self.web.serve(f"{self.path}/{name}", guarded if self.password else content)

    def hits(self, name):
        return self.web.hits(f"{self.path}/{name}")


class Registry:
    def __init__(self, program, folder, name, group, **settings):
        self.folder = folder
        [self.port] = free_ports(1)
        self.host = f"127.0.0.1:{self.port}"
        self._log = folder / f"{name}.log"
        config = {
            "version": "0.1",
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
            "http": {"addr": self.host, "tls": settings.pop("tls", {})},
            **settings,
        }
        (folder / f"{name}.yaml").write_text(json.dumps(config))
        with self._log.open("wb") as log:
            argv = [program, "serve", folder / f"{name}.yaml"]
            self.process = subprocess.Popen(argv, stdout=log, stderr=log, process_group=group)
        self._session = requests.Session()
        self._session.trust_env = False
        eventually(self._listens_or_ended)
        if self.process.poll() is not None:
            raise ProvisionerError(self._log.read_text())

    def _listens_or_ended(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0 or self.process.poll() is not None

    def hits(self, method, path):
        return self._log.read_text().count(f'"{method} /v2/{path}')

    def stored(self, digest):
        """The file that holds a blob or a manifest."""
        value = digest.removeprefix("sha256:")
        return self.folder / "storage/docker/registry/v2/blobs/sha256" / value[:2] / value / "data"

    def push_chart(self, path, name="app", version="1.0.0"):
        package = self.folder / f"{name}-{version}.tgz"
        package.write_bytes(charts.tgz(chart(name, version), f"{name}/"))
        helm(self.folder, "push", "--plain-http", package, f"oci://{self.host}/{path}")

    def push_image(self, repository, *layers, tag="latest", docker=False):
        """Return the manifest's descriptor."""
        kinds = (f"{_OCI}.manifest.v1+json", f"{_OCI}.config.v1+json", f"{_OCI}.layer.v1.tar+gzip")
        if docker:
            kinds = [
                f"{_DOCKER}.{each}"
                for each in ("distribution.manifest.v2+json", "container.image.v1+json", "image.rootfs.diff.tar.gzip")
            ]
        config = self._blob(repository, kinds[1], b"{}")
        blobs = [self._blob(repository, kinds[2], each) for each in layers]
        return self._manifest(repository, tag, kinds[0], config=config, layers=blobs)

    def push_index(self, repository, entries, tag="latest"):
        return self._manifest(repository, tag, f"{_OCI}.index.v1+json", manifests=entries)

    def _blob(self, repository, kind, content):
        descriptor = describe(kind, content)
        upload = self._session.post(f"http://{self.host}/v2/{repository}/blobs/uploads/").headers["Location"]
        self._session.put(upload, content, params={"digest": descriptor["digest"]}).raise_for_status()
        return descriptor

    def _manifest(self, repository, tag, kind, **fields):
        content = json.dumps({"schemaVersion": 2, "mediaType": kind, **fields}).encode()
        url = f"http://{self.host}/v2/{repository}/manifests/{tag}"
        response = self._session.put(url, content, headers={"Content-Type": kind})
        assert response.ok, response.text
        return describe(kind, content)


def describe(kind, content):
    return {"mediaType": kind, "size": len(content), "digest": "sha256:" + hashlib.sha256(content).hexdigest()}


@contextmanager
def registries(folder, hosts=("127.0.0.1",)):
    """Four on one storage: `open`, which takes the pushes, and with TLS, `anonymous`, `password` and `token`."""
    authority = Authority(folder)
    authority.issue("server", hosts)
    tls = {"certificate": str(folder / "server.crt"), "key": str(folder / "server.key")}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*tls.values())
    (folder / "htpasswd").write_text(f"{USER}:{_BCRYPT}\n")
    with ExitStack() as stack:
        issuer = stack.enter_context(Web(context))
        realm = issuer.serve("/token", lambda request: _issue(request, folder))
        token = {"realm": realm, "service": "registry", "issuer": "tests", "rootcertbundle": str(folder / "ca.crt")}
        settings = {
            "open": {},
            "anonymous": {"tls": tls},
            "password": {"tls": tls, "auth": {"htpasswd": {"realm": "tests", "path": str(folder / "htpasswd")}}},
            "token": {"tls": tls, "auth": {"token": token}},
        }
        started = {}
        stack.callback(lambda: [each.process.wait() for each in started.values()])
        guard = stack.enter_context(closing(Guard()))
        try:
            program = debian.package("docker-registry") / "usr/bin/docker-registry"
            for name, each in settings.items():
                started[name] = Registry(program, folder, name, guard.group, **each)
        except (ProvisionerError, OSError) as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No registry: {error}")
        yield SimpleNamespace(**started, authority=(folder / "ca.crt").read_text(), tls=context)


def _issue(request, folder):
    """The token service. Anyone may pull from public/."""
    [scope] = parse_qs(request.path.partition("?")[2])["scope"]
    name, given = scope.split(":")[1], request.headers["Authorization"]
    if given not in (None, BASIC):
        return request.reply(401)
    actions = ["pull"] if given or name.startswith("public/") else []
    certificate = x509.load_pem_x509_certificate((folder / "server.crt").read_bytes())
    chain = [base64.b64encode(certificate.public_bytes(serialization.Encoding.DER)).decode()]
    now = int(time.time())
    claims = {"iss": "tests", "aud": "registry", "nbf": now - 60, "exp": now + 300}
    claims["access"] = [{"type": "repository", "name": name, "actions": actions}]
    text = b".".join(_encode(json.dumps(each).encode()) for each in ({"alg": "ES256", "x5c": chain}, claims))
    key = serialization.load_pem_private_key((folder / "server.key").read_bytes(), None)
    numbers = utils.decode_dss_signature(key.sign(text, ec.ECDSA(hashes.SHA256())))
    token = text + b"." + _encode(b"".join(each.to_bytes(32) for each in numbers))
    return request.reply(200, json.dumps({"token": token.decode()}).encode())


def _encode(content):
    return base64.urlsafe_b64encode(content).rstrip(b"=")
