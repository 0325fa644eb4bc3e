"""Git repositories, and real servers for them on loopback."""

import base64
import getpass
import os
import shlex
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from provisioner import binaries
from provisioner.api.errors import ProvisionerError
from provisioner.processes import Guard
from provisioner.sandbox.services import free_ports
from tests.support import charts
from tests.support.waiting import eventually
from tests.support.web import Web

USERNAME, PASSWORD = "reader", "open:sesame #1"
LOGIN = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_{what}": "tests" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def source(repository, directory=None, auth=None, **ref):
    fields = {"repository": repository, "directory": directory, "ref": ref or {"branch": "main"}, "auth": auth}
    return {"type": "git", "git": {key: value for key, value in fields.items() if value is not None}}


class Repository:
    def __init__(self, folder, *options):
        self.folder = folder
        self.name = folder.name
        folder.mkdir(parents=True)
        self.git("init", "--initial-branch=main", "--template=", *options)

    def git(self, *arguments, stdin=""):
        options = {"cwd": self.folder, "env": ENVIRONMENT, "capture_output": True, "text": True}
        result = subprocess.run(["git", *arguments], input=stdin, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def commit(self, files=None, under="", links=None, submodule=None):
        charts.write(files or {}, self.folder / under)
        for name, target in (links or {}).items():
            (self.folder / under / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / under / name).symlink_to(target)
        self.git("add", "--all")
        if submodule:
            self.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{submodule}")
        self.git("commit", "--allow-empty", "--message=change")
        return self.git("rev-parse", "HEAD")


class GitWeb(Web):
    """git http-backend for the repositories in `root`. An `old` one refuses a fetch by hash."""

    def __init__(self, root, tls=None, login=None, old=False):
        super().__init__(tls)
        self.root, self.login, self.old = root, login, old
        self.down = False
        self.fetches = 0
        handler = self._server.RequestHandlerClass
        handler.do_POST = handler.do_GET

    def publish(self, repository):
        for path in ("info/refs", "git-upload-pack"):
            self.serve(f"/{repository.name}/{path}", self._backend)
        return f"{self.url}/{repository.name}"

    def _backend(self, request):
        body = request.rfile.read(int(request.headers["Content-Length"] or 0))
        if self.down:
            return request.reply(503)
        if self.login and request.headers["Authorization"] != self.login:
            return request.reply(401, **{"WWW-Authenticate": 'Basic realm="git"'})
        self.fetches += b"want " in body
        path, _, query = request.path.partition("?")
        environment = {
            **ENVIRONMENT,
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": "" if self.old else request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=environment, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return request.reply(int(headers.pop("Status", "200")[:3]), content, **headers)


def redirect(web, name, target):
    """Return an address that has moved to `target`."""
    location = f"{target}/info/refs?service=git-upload-pack"
    web.serve(f"/{name}/info/refs", lambda request: request.reply(301, Location=location))
    return f"{web.url}/{name}"


@contextmanager
def daemon(root):
    [port] = free_ports(1)
    argv = ["git", "daemon", "--export-all", f"--base-path={root}", "--listen=127.0.0.1", f"--port={port}"]
    with _serving(argv, port, root / "daemon.log"):
        yield f"git://127.0.0.1:{port}"


class Sshd:
    """OpenSSH's server, which lets `user` in with `key`."""

    def __init__(self, folder):
        self.folder = folder
        self._prefix = binaries.ssh_keygen().parents[1]
        [self.port] = free_ports(1)
        self.user = "git" if os.getuid() == 0 else getpass.getuser()
        self.key, _ = self.keygen("client")
        _, self.host_key = self.keygen("host")
        self.known_hosts = f"[127.0.0.1]:{self.port} {self.host_key}"

    def keygen(self, name, passphrase=""):
        """The private and the public key."""
        path = self.folder / name
        argv = [self._prefix / "bin/ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-C", "", "-f", path]
        subprocess.run(argv, check=True)
        return path.read_text(), path.with_suffix(".pub").read_text()

    def url(self, repository):
        return f"ssh://{self.user}@127.0.0.1:{self.port}{repository.folder}"

    def running(self):
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.folder / "client.pub",
            "AuthenticationMethods": "publickey",
            "PidFile": "none",
            "StrictModes": "no",
            "PermitUserRC": "no",
            "PerSourcePenalties": "no",  # Tests log in wrongly on purpose.
            "AcceptEnv": "GIT_PROTOCOL",
            "SetEnv": f"PATH={Path(shutil.which('git')).parent}",
            "SshdSessionPath": self._prefix / "libexec/sshd-session",
            "SshdAuthPath": self._prefix / "libexec/sshd-auth",
        }
        (self.folder / "config").write_text("".join(f'{key} "{value}"\n' for key, value in settings.items()))
        argv = [str(self._prefix / "bin/sshd"), "-D", "-e", "-f", str(self.folder / "config")]
        if os.getuid() == 0:
            # As root it would need an account and a folder on the host. In namespaces of its own it is a plain user.
            (self.folder / "passwd").write_text(f"git:*:1000:1000::{self.folder}:/bin/sh\n")
            inner = shlex.join(["unshare", "--map-user=1000", "--map-group=1000", *argv])
            script = f"mount --bind {shlex.quote(str(self.folder / 'passwd'))} /etc/passwd && exec {inner}"
            argv = ["unshare", "--map-root-user", "--mount", "--propagation=private", "sh", "-c", script]
        return _serving(argv, self.port, self.folder / "log")


@contextmanager
def _serving(argv, port, log):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    guard = Guard()
    with log.open("wb") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(argv, env=ENVIRONMENT, process_group=guard.group, **streams)
    try:
        eventually(lambda: process.poll() is not None or listens())
        if process.poll() is not None:
            raise ProvisionerError(log.read_text())
        yield
    finally:
        guard.close()
        process.wait()
