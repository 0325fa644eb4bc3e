"""Certificates as old tools make them: without the key identifiers that Python 3.13 asks for by default."""

import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


class Certificate:
    """A CA, unless it has `hosts`. `pem` and `key` are bytes."""

    def __init__(self, name, issuer=None, hosts=None):
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        now = datetime.datetime.now(datetime.UTC)
        builder = (
            x509.CertificateBuilder()
            .subject_name(self.name)
            .issuer_name((issuer or self).name)
            .public_key(self.private.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(hours=1))
            .not_valid_after(now + datetime.timedelta(days=1))
            .add_extension(x509.BasicConstraints(ca=hosts is None, path_length=None), True)
        )
        if hosts:
            names = [x509.IPAddress(ipaddress.ip_address(h)) if h[0].isdigit() else x509.DNSName(h) for h in hosts]
            builder = builder.add_extension(x509.SubjectAlternativeName(names), False)
        self.pem = builder.sign((issuer or self).private, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        self.key = self.private.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )

    def issue(self, name, *hosts):
        return Certificate(name, self, hosts)

    def serving(self, folder, clients=None):
        """A server's context. With the CA `clients`, it demands a certificate."""
        (folder / "serving.pem").write_bytes(self.pem + self.key)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "serving.pem")
        if clients:
            tls.verify_mode = ssl.CERT_REQUIRED
            tls.load_verify_locations(cadata=clients.pem.decode())
        return tls
