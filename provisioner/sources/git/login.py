"""A source's credentials, and the files through which git and ssh get them."""

import base64
import hmac
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from provisioner.api.errors import SourceError
from provisioner.api.spec import Auth
from provisioner.sources import complaints
from provisioner.sources.auth import NO_TLS_FILES, TlsFiles
from provisioner.sources.context import Context
from provisioner.sources.download import CONNECT_TIMEOUT
from provisioner.sources.git.address import Address


@dataclass(frozen=True, repr=False)
class Login:
    insecure: bool
    authorization: str = ""
    key: bytes = b""
    known_hosts: bytes = b""
    tls_files: TlsFiles = NO_TLS_FILES
    when_asked: str = ""  # The Authorization for a user without a password, which waits for a 401.

    @property
    def anonymous(self) -> "Login":
        return replace(self, authorization="", when_asked="", tls_files=self.tls_files.anonymous)

    def files(self, address: Address) -> dict[str, bytes]:
        """Their names are relative to git's working folder, so that nothing needs quoting."""
        if address.scheme != "ssh":
            lines, tls = ["[http]", f"sslVerify = {not self.insecure}"], self.tls_files
            if self.authorization:
                escaped = re.sub(r'["\\]', r"\\\g<0>", self.authorization)
                lines.append(f'extraHeader = "Authorization: {escaped}"')
            if tls.certificate:
                lines += ["sslCert = tls.crt", "sslKey = tls.key"]
            login = "".join(f"{line}\n" for line in lines).encode()
            return {"login": login, "tls.crt": tls.certificate + b"\n", "tls.key": tls.key + b"\n"}
        settings = {
            "Port": address.port,
            "BatchMode": "yes",
            "ConnectTimeout": CONNECT_TIMEOUT,
            "PreferredAuthentications": "publickey",
            "IdentityFile": "key",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "UserKnownHostsFile": "/dev/null" if self.insecure else "known_hosts",
            "GlobalKnownHostsFile": "/dev/null",
            "StrictHostKeyChecking": "no" if self.insecure else "yes",
            "CheckHostIP": "no",
            "UpdateHostKeys": "no",
            "LogLevel": "ERROR",
        }
        config = "".join(f"{name} {value}\n" for name, value in settings.items())
        return {"ssh_config": config.encode(), "key": self.key, "known_hosts": self.known_hosts}

    def redact(self, text: str) -> str:
        """A server may repeat what it was sent, and git may quote a proxy's address."""
        return complaints.hide(text, complaints.secrets_in_header(self.authorization or self.when_asked), "***")


async def read(address: Address, auth: Auth, context: Context) -> Login:
    insecure, name = auth.insecure_skip_verify, auth.secret.name
    if address.scheme == "git":
        if name or address.userinfo:
            raise SourceError("git:// has no way to log in; remove the credentials, or use https:// or ssh://.")
        return Login(insecure)
    if address.scheme != "ssh":
        inline = "Basic " + base64.b64encode(address.userinfo).decode() if address.userinfo else ""
        identity = await context.identity(auth)
        if not identity.authorization and not address.userinfo.partition(b":")[2]:
            return Login(insecure, tls_files=identity.tls_files, when_asked=inline)
        return Login(insecure, identity.authorization or inline, tls_files=identity.tls_files)
    if not name:
        raise SourceError("SSH needs a key; name a Secret with ssh-privatekey and ssh-knownhosts in auth.secret.")
    data = await context.read("Secret", name)
    key, hosts = (data.get(field, b"").replace(b"\r", b"").strip() for field in ("ssh-privatekey", "ssh-knownhosts"))
    if not key:
        raise SourceError(f'the Secret "{name}" needs the key ssh-privatekey; it has {", ".join(data) or "none"}.')
    if b"PRIVATE KEY-----" not in key:
        raise SourceError(f'ssh-privatekey in the Secret "{name}" is not a private key; store the file without .pub.')
    if _has_passphrase(key):
        raise SourceError(f'ssh-privatekey in the Secret "{name}" has a passphrase; remove it with ssh-keygen -p.')
    if not hosts and not insecure:
        port = "" if address.port == 22 else f"-p {address.port} "
        raise SourceError(
            f'the Secret "{name}" has no ssh-knownhosts, so the server cannot be verified; '
            f"add the output of `ssh-keyscan {port}{address.host}`, or set auth.insecureSkipVerify."
        )
    return Login(insecure, key=key + b"\n", known_hosts=known_hosts(hosts, address))  # ssh needs that newline.


def known_hosts(text: bytes, address: Address) -> bytes:
    """rukpak trusts the first key whatever host it names. So do we, unless a line names this host."""
    host = address.host.strip("[]")
    name = (host if address.port == 22 else f"[{host}]:{address.port}").encode()
    rows = [row for line in text.splitlines() if len(row := line.split()) >= 3 and not row[0].startswith(b"#")]
    rows = [row for row in rows if row[0] != b"@revoked"]
    named = any(_names(row[1] if row[0].startswith(b"@") else row[0], name) for row in rows)
    if rows and not named and not rows[0][0].startswith(b"@"):
        text += b"\n" + b" ".join([name, *rows[0][1:3]])
    return text + b"\n"


def _names(patterns: bytes, name: bytes) -> bool:
    if hashed := re.fullmatch(rb"\|1\|([A-Za-z0-9+/]{27}=)\|(.+)", patterns):
        return base64.b64encode(hmac.digest(base64.b64decode(hashed[1]), name, "sha1")) == hashed[2]
    return any(
        fnmatchcase(name, pattern.lstrip(b"!").replace(b"[", b"[[]")) for pattern in patterns.lower().split(b",")
    )


def _has_passphrase(key: bytes) -> bool:
    """ssh would pass over such a key in silence."""
    if start := re.search(rb"BEGIN OPENSSH PRIVATE KEY-----\s+([A-Za-z0-9+/]{32})", key):
        head = base64.b64decode(start[1])  # The format's name, and then the cipher's.
        return head.startswith(b"openssh-key-v1") and b"none" not in head
    return b"ENCRYPTED" in key
