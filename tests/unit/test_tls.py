"""What the TLS contexts trust and present, against a real server."""

import urllib.error
import urllib.request

import pytest
from cryptography.hazmat.primitives import serialization

from provisioner.access import tls
from tests.support.certificates import Certificate
from tests.support.web import Web

ROOT = Certificate("root")
INTERMEDIATE = Certificate("intermediate", ROOT)
SERVER = INTERMEDIATE.issue("server", "127.0.0.1")
CLIENT = ROOT.issue("client")
DAMAGED = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
ENCRYPTED = CLIENT.private.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"x")
)


def get(serving, context):
    with Web(serving) as web, urllib.request.urlopen(web.serve("/", b"hello"), context=context) as response:
        return response.read()


@pytest.mark.parametrize(
    "ca", [INTERMEDIATE.pem, SERVER.pem, "# Zürich\n".encode() + DAMAGED + INTERMEDIATE.pem.replace(b"\n", b"\r\n")]
)
def test_any_trusted_certificate_ends_the_chain(ca, tmp_path):
    assert get(SERVER.serving(tmp_path), tls.context(ca)) == b"hello"


def test_a_ca_replaces_the_roots_of_the_system_unless_they_are_kept(tmp_path, monkeypatch):
    (tmp_path / "system.pem").write_bytes(INTERMEDIATE.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
    other, serving = Certificate("other").pem, SERVER.serving(tmp_path)
    assert get(serving, tls.context()) == get(serving, tls.context(other, system_roots=True)) == b"hello"
    with pytest.raises(urllib.error.URLError, match="CERTIFICATE_VERIFY_FAILED"):
        get(serving, tls.context(other))


def test_a_client_certificate_is_presented(tmp_path):
    context = tls.context(None, CLIENT.pem, CLIENT.key, insecure=True)
    assert get(SERVER.serving(tmp_path, clients=ROOT), context) == b"hello"


@pytest.mark.parametrize(
    ("pems", "message"),
    [
        ((b"text",), "no certificate in PEM form"),
        ((DAMAGED,), "no certificate in PEM form"),
        ((ROOT.pem, CLIENT.pem), "without its key"),
        ((ROOT.pem, None, CLIENT.key), "without its certificate"),
        ((ROOT.pem, CLIENT.pem, SERVER.key), "does not belong"),
        ((ROOT.pem, CLIENT.pem, b"text"), "not in PEM form"),
        ((ROOT.pem, CLIENT.pem, ENCRYPTED), "encrypted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_pem_is_explained(pems, message):
    with pytest.raises(tls.TlsError, match=message):
        tls.context(*pems)
