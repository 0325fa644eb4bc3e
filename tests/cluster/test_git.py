"""The git source, through the controller and against real servers."""

import os
import random
import shutil
import ssl
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from provisioner import assets
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.sandbox.pki import Authority
from provisioner.sandbox.services import free_ports
from tests.support.bundles import named
from tests.support.charts import CONFIG, chart
from tests.support.controller import is_running
from tests.support.git import LOGIN, PASSWORD, USERNAME, GitWeb, Repository, Sshd, daemon, redirect, source
from tests.support.waiting import eventually

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("repositories")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The controller's user, with settings that would break or let in a fetch if git read them."""
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text("[protocol]\nversion = 99\n[http]\nsslVerify = false\n")
    (home / ".netrc").write_text(f'machine 127.0.0.1 login {USERNAME} password "{PASSWORD}"\n')
    (home / "bin").mkdir()
    # The usual programs, in a folder from which a test can take git away.
    for name in filter(shutil.which, {"git", "ssh", *(each.name for each in Path("/bin").iterdir())}):
        (home / "bin" / name).symlink_to(shutil.which(name))
    for name in ("trusted", "untrusted"):
        Authority(home / name).issue("server", ["127.0.0.1"])
    return home


@pytest.fixture(autouse=True)
def controller(process, home):
    environment = [f"HOME={home}", f"PATH={home}/bin", f"SSL_CERT_FILE={home}/trusted/ca.crt", "GIT_SSL_NO_VERIFY=1"]
    return process.ensure(
        program=("env", "-u", "GIT_SSL_CAINFO", *environment, sys.executable, "-m", "provisioner"),
        flags=("--max-download-mib=2", "--max-unpacked-mib=4", "--max-files=50"),
    )


@pytest.fixture
def serve(root, home):
    with ExitStack() as stack:

        def start(authority=None, **options):
            tls = None
            if authority:
                tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                tls.load_cert_chain(home / authority / "server.crt", home / authority / "server.key")
            return stack.enter_context(GitWeb(root, tls, **options))

        yield start


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with ExitStack() as stack:
        try:
            server = Sshd(tmp_path_factory.mktemp("sshd"))
            stack.enter_context(server.running())
        except (ProvisionerError, OSError) as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No sshd: {error}")
        yield server


@pytest.fixture
def repo(root):
    repository = Repository(root / named())
    repository.first = repository.commit(chart(CONFIG), under="charts/app")
    return repository


@pytest.fixture
def secret(api):
    def put(name=None, **keys):
        name, data = name or named(), {key.replace("_", "-"): value for key, value in keys.items()}
        api.apply({"kind": "Secret", "metadata": {"name": name, "namespace": SYSTEM_NAMESPACE}, "stringData": data})
        return {"secret": {"name": name}}

    return put


def app(url, auth=None, **ref):
    return source(url, "charts/app", auth, **ref)


def greet(repo, greeting):
    return repo.commit({"values.yaml": f"greeting: {greeting}\n"}, under="charts/app")


def pinned(bundle):
    return bundle.status()["resolvedSource"]["git"]


def unpacks(bundle, wanted):
    bundle.apply(source=wanted).wait("Unpacked", timeout=20)
    return pinned(bundle)["ref"]["commit"]


def fails(bundle, wanted, *causes):
    return bundle.apply(source=wanted).wait("Unpacked", "False", "UnpackFailed", ["source.git", *causes], timeout=20)


def test_the_sample(api, new_bundle, root, serve):
    text = (assets.SAMPLES / "git.yaml").read_text()
    sample = yaml.safe_load(text)
    git = sample["spec"]["source"]["git"]
    repo = Repository(root / named(), f"--initial-branch={git['ref']['branch']}")
    commit = repo.commit(chart(CONFIG), under=git["directory"])
    url = serve().publish(repo)
    bundle = new_bundle(sample["metadata"]["name"], sample["spec"]["installNamespace"], make_namespace=False)
    api.kubectl("apply", "-f", "-", stdin=text.replace(git["repository"], url))
    bundle.wait("Ready")
    assert pinned(bundle) == {"repository": url, "directory": git["directory"], "ref": {"commit": commit}}


def test_a_branch_upgrades_once_and_only_for_its_directory_and_survives_an_outage(bundle, repo, serve):
    server = serve()

    def look_twice():
        looks = len(server.hits(f"/{repo.name}/info/refs"))
        eventually(lambda: len(server.hits(f"/{repo.name}/info/refs")) >= looks + 2)

    bundle.apply(source=app(server.publish(repo)), interval="1s").installed(1)
    greet(repo, "moved")
    bundle.installed(2)
    assert bundle.greeting() == "moved"
    digest = bundle.status()["resolvedSource"]["digest"]

    elsewhere = repo.commit({"README.md": "news"})
    eventually(lambda: pinned(bundle)["ref"]["commit"] == elsewhere)
    fetches = server.fetches
    look_twice()
    assert server.fetches == fetches > 0
    assert bundle.status()["resolvedSource"]["digest"] == digest

    server.down = True
    bundle.wait("Unpacked", "False", "UnpackFailed", "503")
    assert bundle.condition("Ready")["status"] == "True"
    server.down = False
    bundle.wait("Unpacked")
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}


def test_https_with_a_password(bundle, repo, serve, secret, controller):
    url = serve("trusted", login=LOGIN).publish(repo)
    fails(bundle, app(url), "username and password in auth.secret")
    fails(bundle, app(url, {"secret": {"name": "absent"}}), '"absent" does not exist')
    auth = secret(username=USERNAME, password="wrong-password")
    fails(bundle, app(url, auth), "username and password in auth.secret")
    secret(auth["secret"]["name"], username=USERNAME, password=PASSWORD + "\n")
    bundle.wait("Ready")
    assert unpacks(bundle, app(url.replace("//", "//reader:open%3Asesame%20%231@"))) == repo.first
    assert pinned(bundle)["repository"] == url
    said = bundle.everything_said(controller)
    assert not [each for each in ("sesame", "wrong-password", LOGIN.split()[1]) if each in said]


def test_an_untrusted_certificate(bundle, repo, serve):
    url = serve("untrusted").publish(repo)
    fails(bundle, app(url), "certificate is not trusted", "insecureSkipVerify")
    assert unpacks(bundle, app(url, {"insecureSkipVerify": True})) == repo.first


def test_credentials_follow_a_redirect_only_on_the_same_server(bundle, repo, serve, secret):
    auth = secret(username=USERNAME, password=PASSWORD)
    own, public, private = serve(login=LOGIN), serve(), serve(login=LOGIN)
    assert unpacks(bundle, app(redirect(own, "renamed", own.publish(repo)), auth)) == repo.first
    assert unpacks(bundle, app(redirect(own, "public", public.publish(repo)), auth)) == repo.first
    fails(bundle, app(redirect(own, "private", private.publish(repo)), auth), "credentials do not follow")
    assert {headers.get("Authorization") for _, headers in public.requests + private.requests} == {None}
    fails(bundle, app(redirect(own, "local", f"file://{repo.folder}")), "redirects to something")
    fails(bundle, app(redirect(serve("trusted"), "plain", public.publish(repo))), "from HTTPS")
    fails(bundle, app(redirect(own, "loop", "/loop")), "too many redirects")


def test_ssh(bundle, repo, sshd, secret):
    url = sshd.url(repo)
    auth = secret(ssh_privatekey=sshd.key, ssh_knownhosts=sshd.known_hosts)
    bundle.apply(source=app(url, auth)).wait("Ready")
    assert unpacks(bundle, app(f"{sshd.user}@127.0.0.1:{sshd.port}:{repo.folder}", auth)) == repo.first
    # rukpak takes a key with any line ends, and a host key under any name.
    loose = secret(ssh_privatekey=sshd.key.strip().replace("\n", "\r\n"), ssh_knownhosts=f"other {sshd.host_key}")
    assert unpacks(bundle, app(url, loose)) == repo.first
    unverified = secret(ssh_privatekey=sshd.key)
    fails(bundle, app(url, unverified), "no ssh-knownhosts", f"ssh-keyscan -p {sshd.port} 127.0.0.1")
    assert unpacks(bundle, app(url, {**unverified, "insecureSkipVerify": True})) == repo.first
    if sshd.user == "git":  # rukpak logs in as git, whatever the address says.
        for user in ("", "somebody@"):
            assert unpacks(bundle, app(url.replace("git@", user), auth)) == repo.first


def test_bad_ssh_input(bundle, repo, sshd, secret, controller):
    url, (stranger, public), (locked, _) = sshd.url(repo), sshd.keygen("stranger"), sshd.keygen("locked", "phrase")
    fails(bundle, app(url), "SSH needs a key")
    fails(bundle, app(url, secret(password="x")), "needs the key ssh-privatekey; it has password")
    for key, hosts, cause in [
        (stranger, sshd.known_hosts, "refused the key"),
        (locked, sshd.known_hosts, "has a passphrase"),
        (public, sshd.known_hosts, "not a private key"),
        (sshd.key[:150], sshd.known_hosts, "cannot read ssh-privatekey"),
        (sshd.key, f"other {public}", "host key is not trusted"),
        (sshd.key, f"other {sshd.host_key}[127.0.0.1]:{sshd.port} {public}", "host key is not trusted"),
    ]:
        fails(bundle, app(url, secret(ssh_privatekey=key, ssh_knownhosts=hosts)), cause)
    fails(bundle, app(url + "x", secret(ssh_privatekey=sshd.key, ssh_knownhosts=sshd.known_hosts)), "no repository")
    assert sshd.key.splitlines()[3] not in bundle.everything_said(controller)


def test_the_git_protocol(bundle, repo, root, secret):
    with daemon(root) as url:
        bundle.apply(source=app(f"{url}/{repo.name}")).wait("Ready")
        fails(bundle, app(f"{url}/absent"), "no repository at this address")
        fails(bundle, app(f"{url}/{repo.name}", secret(password="x")), "no way to log in")


@pytest.mark.parametrize("old", [False, True], ids=["by-hash", "not-by-hash"])
def test_tags_and_commits(bundle, repo, serve, old):
    repo.git("tag", "light")
    repo.git("tag", "--annotate", "--message=release", "v1.0.0")
    middle = repo.commit({"README.md": "middle"})
    repo.commit({"README.md": "last"})
    repo.git("branch", middle[:7])
    url = serve(old=old).publish(repo)
    for tag in ("light", "v1.0.0"):
        assert unpacks(bundle, app(url, tag=tag)) == repo.first
    for commit in (middle, middle[:7], middle[:10].upper()):
        assert unpacks(bundle, app(url, commit=commit)) == middle
    for commit in ("1" * 40, "1" * 7):
        fails(bundle, app(url, commit=commit), f"no commit {commit}")


def test_what_does_not_exist(bundle, repo, serve):
    repo.git("tag", "v1.0.0")
    repo.git("tag", "nightly")
    url = serve().publish(repo)
    fails(bundle, app(url + "x"), "no repository at this address")
    fails(bundle, app(url, branch="mian"), 'no branch "mian"', "has main")
    fails(bundle, app(url, branch="--help"), 'no branch "--help"')
    fails(bundle, app(url, branch="*"), "not a valid name")
    fails(bundle, app(url, tag="1.0.0"), 'no tag "1.0.0"', "has v1.0.0, nightly")
    fails(bundle, source(url, "charts/ap"), "'charts/ap' does not exist; 'charts' has app/")
    fails(bundle, source(url, "charts/app/Chart.yaml"), "is a file")


def test_an_unreachable_server(bundle, sshd, secret):
    [port] = free_ports(1)
    auth = secret(ssh_privatekey=sshd.key, ssh_knownhosts=sshd.known_hosts)
    for scheme in ("http", "git", "ssh"):
        fails(bundle, app(f"{scheme}://127.0.0.1:{port}/x", auth if scheme == "ssh" else None), "cannot be reached")


def test_content_that_is_refused(bundle, repo, serve, tmp_path):
    (tmp_path / "private").write_text("private")
    repo.commit({"lfs/big": LFS_POINTER, "zeros/big": bytes(5 << 20), **{f"many/{n}": "" for n in range(51)}})
    links = {"absolute/x": tmp_path / "private", "up/x": "../../x", "dangling/x": "y"}
    repo.commit(links=links, submodule="module/inner")
    url = serve().publish(repo)
    for directory, cause in {
        "lfs": "'lfs/big' is in Git LFS",
        "module": "'module/inner' is a submodule",
        "absolute": "'absolute/x' is outside the repository",
        "up": "'up/x' is outside the repository",
        "dangling": "'dangling/x' does not exist",
        "zeros": "limit of 4 MiB (--max-unpacked-mib)",
        "many": "limit of 50 (--max-files)",
    }.items():
        fails(bundle, source(url, directory), cause)
    assert unpacks(bundle, app(url))  # None of it matters outside the directory.
    repo.commit({"noise": random.randbytes(3 << 20)})
    fails(bundle, source(url, "charts"), "limit of 2 MiB (--max-download-mib)")


def test_what_the_crd_refuses(api, bundle, repo, serve):
    url = serve().publish(repo)
    for wanted, advice in [
        *((app(each), "write an address") for each in (str(repo.folder), f"file://{repo.folder}", "ext::true", "-h")),
        (source(url, "../x"), "inside the repository"),
        (app(url, commit="--help"), "hash"),
        (app(url, branch="main", tag="v1"), "exactly one"),
    ]:
        manifest = yaml.safe_dump(bundle.define(source=wanted).manifest())
        assert advice in api.kubectl("create", "--validate=false", "-f", "-", stdin=manifest, check=False).stderr


def test_a_missing_program(bundle, repo, serve, home):
    (home / "bin/git").rename(home / "git")
    try:
        fails(bundle, app(serve().publish(repo)), "the program git is not on the controller's PATH")
    finally:
        (home / "git").rename(home / "bin/git")


def test_a_hung_git_holds_up_nobody_and_ends_with_its_bundle_or_the_controller(
    new_bundle, repo, serve, web, secret, controller
):
    def hang():
        name = named()
        web.serve(f"/{name}/info/refs", lambda _: web.closing.wait())
        bundle = new_bundle().apply(source=app(f"{web.url}/{name}", secret(username=USERNAME, password=PASSWORD)))
        eventually(lambda: web.hits(f"/{name}/info/refs"))
        commands = {pid: line for pid, line in command_lines() if f"{web.url}/{name}" in line}
        assert len(commands) >= 2  # git, and its helper for HTTP.
        assert not [line for line in commands.values() if "sesame" in line or LOGIN.split()[1] in line]
        return bundle, commands

    (first, cancelled), (_, orphaned) = hang(), hang()
    assert unpacks(first, app(serve().publish(repo))) == repo.first
    eventually(lambda: not any(map(is_running, cancelled)))
    assert all(map(is_running, orphaned))
    controller.kill()
    eventually(lambda: not any(map(is_running, orphaned)))


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield int(path.parent.name), path.read_text(errors="replace")
        except OSError:
            continue
