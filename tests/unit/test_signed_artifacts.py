"""source.verify.cosign and source.verify.provenance, with the real cosign, Helm and registry."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from provisioner import binaries
from tests.support import charts, origins, registry, signing
from tests.support.bundles import http, named
from tests.support.certificates import Certificate
from tests.support.controller import HELM_3, HELM_4
from tests.support.proxies import Proxy
from tests.support.signing import verified

FORMATS = pytest.mark.parametrize("bundle", [False, True], ids=["tag", "bundle"])


@pytest.fixture(scope="module")
def registries(tmp_path_factory):
    with registry.registries(tmp_path_factory.mktemp("registries")) as started:
        yield started


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    with signing.gpg_home() as home:
        yield SimpleNamespace(
            modern=signing.OpenPgp(home, "Max", algorithm="ed25519").public(),
            ci=signing.Cosign(folder, "ci"),
            stranger=signing.Cosign(folder, "stranger"),
            ada=signing.OpenPgp(home, "Ada"),
            eve=signing.OpenPgp(home, "Eve"),
        )


@pytest.fixture
def fetching(tmp_path):
    return signing.Verifying(tmp_path / "cache")


class Image:
    def __init__(self, server):
        self.server, self.path = server, named()
        self.push()

    def push(self, version="1.0.0"):
        self.descriptor = self.server.push_image(self.path, registry.layer(registry.chart(version=version)))
        self.digest = self.descriptor["digest"]
        self.pinned = f"{self.server.host}/{self.path}@{self.digest}"

    def source(self, secret, host=None, **fields):
        ref = f"{host or self.server.host}/{self.path}"
        return verified({"type": "image", "image": {"ref": ref, **fields}}, cosign=secret)

    def ask(self, path, method="GET", **options):
        with requests.Session() as session:
            session.trust_env = False
            session.headers["Accept"] = f"{origins.MANIFEST_TYPE}, application/vnd.oci.image.index.v1+json"
            return session.request(method, f"http://{self.server.host}/v2/{self.path}/{path}", **options)


@pytest.fixture
def image(registries):
    return Image(registries.open)


def signature_tag(digest, bundle):
    return f"manifests/{digest.replace(':', '-')}{'' if bundle else '.sig'}"


@FORMATS
def test_only_an_image_that_a_known_key_signed_passes(image, people, fetching, bundle):
    source = image.source(fetching.secret({"ci.pub": people.ci.public()}))
    assert fetching.succeeds({**source, "verify": None})  # Its files are in the cache from now on.
    assert fetching.error(source).startswith(f"source.verify.cosign: {image.pinned} is not signed; ")
    people.stranger.sign(image.pinned, bundle)
    message = fetching.error(source)
    assert 'is signed, but by no key in the Secret "secret-0" (ci.pub)' in message and "cosign says" not in message
    people.ci.sign(image.pinned, bundle)
    assert fetching.signer(source).endswith(" in ci.pub") and fetching.succeeds(source)

    signatures = image.ask(signature_tag(image.digest, bundle))
    image.push("6.6.6")
    kind = {"Content-Type": signatures.headers["Content-Type"]}
    assert image.ask(signature_tag(image.digest, bundle), "PUT", data=signatures.content, headers=kind).ok
    refusal = fetching.attempt(source)
    assert "made for other content" in str(refusal) and refusal.revision == image.digest


def test_a_payload_that_was_rewritten_for_other_content(image, people, fetching):
    people.ci.sign(image.pinned, bundle=False)
    signed, manifest = image.digest, image.ask(signature_tag(image.digest, False)).json()
    payload = image.ask(f"blobs/{manifest['layers'][0]['digest']}").content
    image.push("6.6.6")
    manifest["layers"][0] |= image.server._blob(
        image.path, manifest["layers"][0]["mediaType"], payload.replace(signed.encode(), image.digest.encode())
    )
    kind = {"Content-Type": origins.MANIFEST_TYPE}
    assert image.ask(signature_tag(image.digest, False), "PUT", data=json.dumps(manifest), headers=kind).ok
    assert "by no key" in fetching.error(image.source(fetching.secret({"key": people.ci.public()})))


def test_an_attestation_is_no_signature(image, people, fetching, tmp_path):
    (tmp_path / "scan.json").write_text('{"result": "bad"}')
    people.ci.sign(image.pinned, command=("attest", f"--predicate={tmp_path}/scan.json"))
    assert "is not signed" in fetching.error(image.source(fetching.secret({"key": people.ci.public()})))


def test_an_index_counts_when_it_is_signed_as_a_whole(image, people, fetching):
    source = image.source(fetching.secret({"key": people.ci.public()}))
    people.ci.sign(image.pinned)
    entry = {**image.descriptor, "platform": {"os": "linux", "architecture": "amd64"}}
    index = image.server.push_index(image.path, [entry])
    assert "is not signed" in fetching.error(source)
    people.ci.sign(f"{image.server.host}/{image.path}@{index['digest']}")
    assert fetching.succeeds(source)


@FORMATS
def test_signatures_come_the_way_that_the_image_does(image, registries, people, fetching, bundle):
    people.ci.sign(image.pinned, bundle)
    keys = fetching.secret(
        {"keys": b"\xef\xbb\xbf" + people.stranger.public().rstrip() + people.ci.public().replace(b"\n", b"\r\n")}
    )
    login = {"username": registry.USER, "password": registry.PASSWORD, "ca.crt": registries.authority}
    secret = fetching.secret({key: value.encode() for key, value in login.items()})
    for server in (registries.password, registries.token):
        assert fetching.signer(image.source(keys, server.host, pullSecret=secret))


def test_behind_a_proxy_and_with_a_client_certificate(image, people, fetching, tmp_path, monkeypatch):
    def gate(request):
        answer = image.ask(request.path.removeprefix(f"/v2/{image.path}/"))
        return origins.reply(request, answer.status_code, answer.content)

    people.ci.sign(image.pinned)
    authority = Certificate("ours")
    client, tls = (
        authority.issue("client", "client"),
        authority.issue("server", "charts.test").serving(tmp_path, authority),
    )
    login = fetching.secret({"ca.crt": authority.pem, "tls.crt": client.pem, "tls.key": client.key})
    with origins.Origin(tmp_path, tls) as front, Proxy() as proxy:
        front.gate, host = gate, f"charts.test:{front.port}"
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert fetching.signer(image.source(fetching.secret({"key": people.ci.public()}), host, pullSecret=login))
    assert set(proxy.asked) == {host}


def test_a_registry_with_the_referrers_api_and_pages(image, people, fetching, tmp_path):
    people.ci.sign(image.pinned)
    referrers, path = image.ask(signature_tag(image.digest, True)).content, f"referrers/{image.digest}"

    def gate(request):
        asked = request.path.removeprefix(f"/v2/{image.path}/")
        if asked == path:
            link = f'<{request.path}?page=2>; rel="next"'
            return origins.reply(request, 200, b'{"schemaVersion": 2, "manifests": []}', Link=link)
        if asked == f"{path}?page=2":
            return origins.reply(request, 200, referrers)
        answer = image.ask("manifests/absent" if asked.startswith("manifests/sha256-") else asked)
        return origins.reply(request, answer.status_code, answer.content)

    with origins.Origin(tmp_path) as front:
        front.gate = gate
        assert fetching.signer(image.source(fetching.secret({"key": people.ci.public()}), f"127.0.0.1:{front.port}"))


@pytest.mark.parametrize(
    "make",
    [lambda: rsa.generate_private_key(65537, 2048), lambda: ec.generate_private_key(ec.SECP384R1())],
    ids=["rsa", "p384"],
)
def test_other_types_of_key(image, fetching, tmp_path, make):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    signer = signing.Cosign(tmp_path, "own", make().private_bytes(*form))
    signer.sign(image.pinned)
    assert fetching.signer(image.source(fetching.secret({"key": signer.public()})))


def test_entries_that_are_no_cosign_keys(image, people, fetching):
    lines = people.ci.public().splitlines(keepends=True)
    for content, fault in [
        (people.ci.private(), "holds a private key"),
        (people.ada.public(), "is not a public key in PEM"),
        (b"".join(lines[:2] + lines[3:]), "has a damaged key"),
    ]:
        message = fetching.error(image.source(fetching.secret({"a": people.ci.public(), "wrong": content})))
        assert message.startswith('source.verify.cosign: wrong in the Secret "secret-') and fault in message
        assert "cosign.pub" in message and content.splitlines()[2] not in message.encode()
    assert "limit of 32" in fetching.error(image.source(fetching.secret({"many": people.ci.public() * 33})))


def test_an_unchanged_image_costs_no_more_for_being_signed(image, people, fetching):
    people.ci.sign(image.pinned)
    look = fetching.follow(image.source(fetching.secret({"key": people.ci.public()})))
    signer, requests = look().snapshot.signer, image.server.hits("GET", image.path)
    assert (look().snapshot.signer, image.server.hits("GET", image.path)) == (signer, requests)
    fetching.replace_secret("secret-0", {"key": people.stranger.public()})
    assert look().snapshot is None


def test_a_chart_in_a_registry_needs_every_signature_that_is_asked_for(registries, people, fetching, tmp_path):
    repository = f"{registries.open.host}/{(path := named())}"
    source = {"type": "helm", "helm": {"repository": f"oci://{repository}", "chart": "app"}}
    keys = {
        "cosign": fetching.secret({"ci": people.ci.public()}),
        "provenance": fetching.secret({"ada": people.ada.public()}),
    }
    registries.open.push_chart(path)
    assert "is not signed" in fetching.error(verified(source, cosign=keys["cosign"]))
    people.ci.sign(f"{repository}/app:1.0.0")
    assert fetching.succeeds(verified(source, cosign=keys["cosign"]))
    assert "pushed without a .prov file" in fetching.error(verified(source, **keys))
    registry.helm(
        tmp_path, "push", "--plain-http", people.ada.package(tmp_path, version="1.1.0+b7"), f"oci://{repository}"
    )
    assert people.ada.user in fetching.signer(verified(source, provenance=keys["provenance"]))
    assert "source.verify.cosign" in fetching.error(verified(source, **keys))
    people.ci.sign(f"{repository}/app:1.1.0_b7")
    assert " in ci and Ada " in fetching.signer(verified(source, **keys))


@pytest.fixture(params=[HELM_4, HELM_3])
def with_each_helm(request, fetching):
    fetching.fetcher.context = replace(fetching.fetcher.context, helm=binaries.helm(request.param))


@pytest.mark.usefixtures("with_each_helm")
@pytest.mark.parametrize("kind", ["helm", "http"])
def test_only_an_archive_with_good_provenance_passes(web, people, fetching, tmp_path, kind):
    plain = http(f"{web.url}/app-1.0.0.tgz?token=1")
    if kind == "helm":
        plain = {"type": "helm", "helm": {"repository": web.url, "chart": "app"}}
    ada, eve = people.ada, people.eve
    source = verified(plain, provenance=fetching.secret({"ada.asc": ada.public()}))

    def package(signer, **options):
        path = signer.package(tmp_path, **options)
        return path.read_bytes(), path.with_suffix(".tgz.prov").read_bytes()

    def publish(archive, provenance=None):
        web.serve("/index.yaml", origins.index("app-1.0.0.tgz"))
        web.serve("/app-1.0.0.tgz", archive)
        if provenance:
            web.serve("/app-1.0.0.tgz.prov", provenance)

    altered = charts.tgz(registry.chart(files={"templates/extra.yaml": "{}"}), "app/")
    publish(altered)
    assert "app/templates/extra.yaml" in fetching.files(plain)  # They stay in the cache, under the same index entry.
    assert "the chart is not signed" in fetching.error(source)
    archive, provenance = package(ada)
    sums = [registry.describe("", content)["digest"].encode() for content in (archive, altered)]
    for served, cause in [
        ((altered, provenance), "is not the archive that was signed"),
        ((altered, provenance.replace(*sums)), "was changed after it was signed"),
        (package(eve), 'by no key in the Secret "secret-0"'),
        (package(ada, version="0.9.0"), "made for another chart or version"),
        ((archive, b"<html>"), "without a signature"),
    ]:
        publish(*served)
        message = fetching.error(source)
        assert message.startswith("source.verify.provenance: app-1.0.0.tgz ") and cause in message
    publish(archive, provenance)
    assert fetching.signer(source) == f"{ada.user} (the OpenPGP key {ada.fingerprint} in ada.asc)"
    assert sorted(fetching.files(source)) == ["app/Chart.yaml", "app/templates/version.yaml"]
    assert fetching.signer(verified(plain, provenance=fetching.secret({"all": eve.public(False) + ada.public(False)})))
    modern = fetching.secret({"a": people.modern, "b": ada.public()})  # Helm 3 cannot use the first.
    assert fetching.signer(verified(plain, provenance=modern))
    revoked = fetching.secret({"ada": ada.public(), "revoked": ada.revocation()})
    assert "revoked" in fetching.error(verified(plain, provenance=revoked))


@pytest.mark.usefixtures("with_each_helm")
def test_provenance_by_a_key_that_has_expired(web, people, fetching, tmp_path):
    old = signing.OpenPgp(people.ada.home, named(), "20200101T000000")
    archive = old.package(tmp_path)
    old.time = "20200102T000000"
    old.gpg("--quick-set-expire", old.fingerprint, "1y")
    web.serve(f"/{archive.name}.prov", archive.with_suffix(".tgz.prov").read_bytes())
    source = http(web.serve(f"/{archive.name}", archive.read_bytes()))
    assert "has expired" in fetching.error(verified(source, provenance=fetching.secret({"old": old.public()})))
