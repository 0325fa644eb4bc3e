"""What the inventory refuses before any cluster is asked."""

import asyncio
import json
import os
import ssl
import subprocess
import sys
from functools import partial

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from click.testing import CliRunner

from provisioner import assets
from provisioner.api.errors import ProvisionerError
from provisioner.api.set_spec import SetSpec
from provisioner.cli.bundle.main import plugin
from provisioner.cli.main import main
from provisioner.cluster.request_share import RequestShare
from provisioner.fleet.inventory import logins
from provisioner.fleet.inventory.entry import Entry
from provisioner.fleet.inventory.member import Member
from provisioner.sandbox.cluster import Sandbox
from provisioner.sandbox.pki import Authority

SERVER = "https://127.0.0.1:1"
PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "true"}
SAVED = {
    "clean": str.encode,
    "bom and crlf": lambda text: text.replace("\n", "\r\n").rstrip().encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
}


def kubeconfig(cluster, user):
    config = {
        "clusters": [{"name": "a", "cluster": {"server": SERVER, **cluster}}],
        "users": [{"name": "a", "user": user}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    }
    return yaml.safe_dump(config)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    ("cluster", "user", "cause"),
    [
        ({}, {"exec": PLUGIN}, "it has exec"),
        ({}, {"exec": PLUGIN, "token": "hush"}, "it has exec"),
        ({}, {"auth-provider": {"name": "oidc", "config": {"id-token": "hush"}}}, "it has auth-provider"),
        ({}, {"auth-provider": {"name": "gcp", "config": {"cmd-path": "PIPE"}}}, "gcp is not supported"),
        ({}, {"tokenFile": "PIPE"}, "tokenFile names a file"),
        ({}, {"client-certificate": "PIPE", "client-key": "PIPE"}, "client-certificate names a file"),
        ({}, {"client-certificate-data": "aGk=", "client-key": "PIPE"}, "client-key names a file"),
        ({"certificate-authority": "PIPE"}, {"token": "hush"}, "certificate-authority names a file"),
        ({"server": "https://me:hush@127.0.0.1:1"}, {}, "has a login in the address"),
        ({"certificate-authority-data": "aGk="}, {"token": "hush"}, "Cannot use the kubeconfig in the Secret a"),
        ({}, {"token": "hush\nhush"}, "its token has a line break"),
    ],
)
def test_a_stored_kubeconfig_runs_and_reads_nothing(tmp_path, saved, cluster, user, cause):
    os.mkfifo(pipe := tmp_path / "pipe")  # Whoever opens it hangs.
    with pytest.raises(logins.BadEntry, match=cause) as refusal:
        logins.of_kubeconfig(SAVED[saved](kubeconfig(cluster, user).replace("PIPE", str(pipe))), "in the Secret a")
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize("saved", SAVED)
def test_a_token_works_however_the_file_was_saved(saved):
    async def log_in():
        access = logins.of_kubeconfig(SAVED[saved](kubeconfig({}, {"token": "hush"})), "here")
        try:
            return await access.cluster.login.credentials()
        finally:
            await access.cluster.close()

    assert asyncio.run(log_in()) == {"Authorization": "Bearer hush"}


@pytest.mark.parametrize(
    ("cluster", "cause"),
    [
        (None, "it has no server"),
        ({"server": "http://127.0.0.1:1"}, "must start with https://"),
        ({"server": SERVER, "certificate-authority": "ca.crt"}, "names a file"),
        ({"server": SERVER, "certificate-authority-data": "?"}, "not valid base64"),
    ],
)
def test_a_bad_profile_is_named(tmp_path, cluster, cause):
    listed = json.dumps({"providers": [{"name": "manager", "execConfig": PLUGIN | {"env": None}}]})
    (tmp_path / "providers").write_text(listed, encoding="utf-8-sig")
    status = {"accessProviders": [{"name": "manager", "cluster": cluster}]}
    entry = Entry.of_profile({"metadata": {"name": "oslo", "uid": "1"}, "status": status}, "")
    with pytest.raises(logins.BadEntry, match=f"manager of the ClusterProfile oslo: .*{cause}"):
        asyncio.run(logins.connect(entry, None, "", logins.read_providers(str(tmp_path / "providers"))))


def test_a_plugins_token_is_masked_when_a_server_repeats_it(tmp_path):
    answer = {"apiVersion": PLUGIN["apiVersion"], "status": {"token": "a-token-of-a-plugin"}}
    provider = {"name": "manager", "execConfig": PLUGIN | {"command": "echo", "args": [json.dumps(answer)]}}
    (tmp_path / "providers").write_text(json.dumps({"providers": [provider]}))
    Authority(tmp_path).issue("server", ["127.0.0.1"])
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")

    async def refuse(request):
        return web.json_response({"message": f"{request.headers['Authorization']} is unknown"}, status=403)

    async def follow():
        await (server := RawTestServer(refuse)).start_server(ssl=tls)
        cluster = {"server": f"https://127.0.0.1:{server.port}", "insecure-skip-tls-verify": True}
        status = {"accessProviders": [{"name": "manager", "cluster": cluster}]}
        entry = Entry.of_profile({"metadata": {"name": "oslo", "uid": "1"}, "status": status}, "")
        providers = logins.read_providers(str(tmp_path / "providers"))
        connect, has_failed = partial(logins.connect, hub=None, namespace="", providers=providers), asyncio.Event()
        member = Member(
            entry,
            "",
            connect,
            RequestShare(),
            lambda it, _: it.view.problem.reason != "Connecting" and has_failed.set(),
        )
        await has_failed.wait()
        await member.close()
        await server.close()
        return member.view.problem.message

    message = asyncio.run(follow())
    assert "is unknown" in message and "a-token-of-a-plugin" not in message


@pytest.mark.parametrize(
    ("providers", "cause"),
    [
        ("plugin", "must be JSON such as"),
        ([{"name": "a"}], "must be JSON such as"),
        ([{"name": "a", "execConfig": {"command": "true"}}], "bad execConfig: apiVersion"),
        ([{"name": "a", "execConfig": PLUGIN, "profileSourcedCLIArgsPolicy": "Append"}], "may only be Ignore"),
        ([{"name": "a", "execConfig": PLUGIN}] * 2, "two providers named a"),
    ],
)
def test_a_bad_provider_file_is_named(tmp_path, providers, cause):
    (path := tmp_path / "providers").write_text(json.dumps({"providers": providers}))
    with pytest.raises(ProvisionerError, match=cause) as refusal:
        logins.read_providers(str(path))
    assert str(path) in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Oslo"], "is not a cluster's name"),
        (["a..b"], "is not a cluster's name"),
        (["a" * 64], "is not a cluster's name"),
        (["oslo", "--label=tier"], "has no value"),
        (["oslo", "--label=tier=a b"], "is not a label's value"),
        (["oslo", "--label==a"], "is not a label's key"),
        (["oslo", "--label=a=1", "--label=a=2"], "given twice"),
        (["oslo", "--label=core.rukpak.io/cluster=lima"], "holds the cluster's name"),
        (["oslo", "--server=127.0.0.1:1"], "--server: write"),
        (["oslo", "--server=https://me:hush@127.0.0.1:1"], "--server: write"),
    ],
)
def test_bad_arguments_of_add(tmp_path, arguments, cause):
    absent = tmp_path / "absent"
    result = CliRunner().invoke(plugin, ["cluster", "add", *arguments, f"--from={absent}", f"--kubeconfig={absent}"])
    assert result.exit_code == 2 and cause in result.output and "hush" not in result.output


def test_the_commands_load_no_client_for_their_help():
    code = "import sys, provisioner.cli.bundle.clusters.commands; print({'aiohttp', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_sample_is_a_set():
    spec = SetSpec.model_validate(yaml.safe_load((assets.SAMPLES / "fleet/podinfo.yaml").read_text())["spec"])
    assert [stage.name for stage in spec.rollout.stages] == ["canary", "production"]


@pytest.mark.parametrize(("count", "cause"), [(9, "0<=x<=8"), (1, "members exists and is not a sandbox's")])
def test_a_sandbox_with_members_is_refused(tmp_path, count, cause):
    (tmp_path / "members").mkdir()
    result = CliRunner().invoke(main, ["sandbox", "up", f"--dir={tmp_path}", f"--members={count}"])
    assert result.exit_code and cause in result.output
    assert list(tmp_path.iterdir()) == [tmp_path / "members"]


def test_a_sandbox_leaves_members_that_it_did_not_make(tmp_path):
    for folder in (tmp_path, tmp_path / "members/member-1"):
        (folder / "state").mkdir(parents=True)
        (folder / "state/sandbox-format").write_text("1")
    Sandbox(tmp_path).down()
    assert not Sandbox(tmp_path).exists and Sandbox(tmp_path / "members/member-1").exists
