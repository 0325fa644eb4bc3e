"""People with keys, who sign with the real gpg, ssh-keygen, cosign and Helm."""

import asyncio
import base64
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from provisioner import binaries
from provisioner.api.spec import Source
from provisioner.sources.follower import Follower
from tests.support import charts, origins, registry


def verified(source, **secrets):
    return {**source, "verify": {verifier: {"secret": {"name": name}} for verifier, name in secrets.items()}}


def _run(*argv, stdin=b"", **options):
    result = subprocess.run(list(map(str, argv)), input=stdin, capture_output=True, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


class OpenPgp:
    """RSA is the default, because Helm 3 does not take Ed25519."""

    def __init__(self, home, name, made="", expires="never", algorithm="rsa2048"):
        self.home, self.user, self.time = home, f"{name} <{name.lower()}@example.com>", made
        self.gpg("--quick-generate-key", self.user, algorithm, "sign", expires)
        self.fingerprint = self.gpg("--list-keys", "--with-colons", self.user).split(b"fpr:::::::::")[1][:40].decode()
        self.script = home / f"gpg-{name}"
        self.script.write_text(f'#!/bin/sh\nexec {" ".join(self._command())} "$@"\n')
        self.script.chmod(0o755)

    def _command(self):
        time = [f"--faked-system-time={self.time}!"] if self.time else []
        return [shutil.which("gpg") or str(binaries.gpg()), f"--homedir={self.home}", "--batch", *time]

    def gpg(self, *arguments, stdin=b""):
        return _run(*self._command(), "--pinentry-mode=loopback", "--passphrase=", *arguments, stdin=stdin)

    def public(self, armor=True):
        return self.gpg("--export", *(["--armor"] if armor else []), self.fingerprint)

    def private(self, armor=True):
        return self.gpg("--export-secret-keys", *(["--armor"] if armor else []), self.fingerprint)

    def revocation(self):
        return (self.home / f"openpgp-revocs.d/{self.fingerprint}.rev").read_bytes().replace(b":-----", b"-----")

    @property
    def git_options(self):
        return "-c", f"gpg.program={self.script}", "-c", f"user.signingKey={self.fingerprint}"

    def package(self, folder, name="app", version="1.0.0", files=None):
        """Return the archive, beside which its provenance file lies."""
        charts.write(registry.chart(name, version, files=files), folder / "source" / name)
        (folder / "secret.gpg").write_bytes(self.private(armor=False))
        signing = ["--sign", "--key", self.user, "--keyring", folder / "secret.gpg"]
        registry.helm(folder, "package", folder / "source" / name, "--destination", folder, *signing)
        return folder / f"{name}-{version}.tgz"


@contextmanager
def gpg_home():
    with tempfile.TemporaryDirectory() as home:  # The path of the agent's socket must be short.
        try:
            yield Path(home)
        finally:
            gpgconf = shutil.which("gpgconf") or binaries.gpg().with_name("gpgconf")
            _run(gpgconf, f"--homedir={home}", "--kill", "all")


class Ssh:
    def __init__(self, folder, name):
        self._path, self._program = folder / name, shutil.which("ssh-keygen") or binaries.ssh_keygen()
        _run(self._program, "-q", "-t", "ed25519", "-N", "", "-C", f"{name}@laptop", "-f", self._path)
        self.fingerprint = _run(self._program, "-l", "-f", self._path).split()[1].decode()

    def public(self):
        return self._path.with_suffix(".pub").read_bytes()

    def private(self):
        return self._path.read_bytes()

    @property
    def git_options(self):
        settings = "gpg.format=ssh", f"gpg.ssh.program={self._program}", f"user.signingKey={self._path}"
        return tuple(part for setting in settings for part in ("-c", setting))


def commit(repository, signer, files=None):
    repository.commit(files)
    repository.git(*signer.git_options, "commit", "--amend", "--allow-empty", "--no-edit", "--gpg-sign")
    return repository.git("rev-parse", "HEAD")


def tag(repository, signer, name):
    repository.git(*signer.git_options, "tag", "--force", "--sign", "--message=release", name)


class Cosign:
    def __init__(self, folder, name, private_pem=None):
        self._folder, self._name = folder, name
        if private_pem:
            (folder / f"{name}.pem").write_bytes(private_pem)
        how = ["import-key-pair", f"--key={name}.pem"] if private_pem else ["generate-key-pair"]
        self.cosign(*how, f"--output-key-prefix={name}")

    def cosign(self, *arguments):
        environment = {"PATH": os.defpath, "HOME": str(self._folder), "COSIGN_PASSWORD": ""}
        return _run(binaries.cosign(), *arguments, cwd=self._folder, env=environment)

    def public(self):
        return (self._folder / f"{self._name}.pub").read_bytes()

    def private(self):
        return (self._folder / f"{self._name}.key").read_bytes()

    def sign(self, reference, bundle=True, command=("sign",)):
        offline = "--use-signing-config=false", "--tlog-upload=false"
        form = f"--new-bundle-format={str(bundle).lower()}"
        self.cosign(*command, "--yes", f"--key={self._name}.key", *offline, form, reference)


class Verifying(origins.Fetching):
    def replace_secret(self, name, data):
        self._secrets[name] = {key: base64.b64encode(value).decode() for key, value in data.items()}

    def signer(self, source):
        if isinstance(result := self.attempt(source), Exception):
            raise result
        return result.signer

    def follow(self, source):
        """Return a function that looks again, as a bundle does, and returns the follower."""
        follower = Follower(self.fetcher, lambda: None, None)

        def look():
            follower.refresh()
            asyncio.run(follower.poll(Source.model_validate(source), 1, 60))
            return follower

        return look
