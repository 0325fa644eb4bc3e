"""The controller as users run it: released to a registry, and installed on a node with no controller outside it.

Building and installing is slow, so the tests of a class go on from where the one before has left the cluster.
"""

import json
import os
import re
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from provisioner import assets
from provisioner.sandbox.layout import NODE_ADDRESS
from tests.support import git, node_access, released, signing
from tests.support.api import Api
from tests.support.bundles import Bundle, named
from tests.support.charts import CLUSTER_ROLE, CONFIG, chart, hook
from tests.support.checkout import Checkout
from tests.support.driver import Driver
from tests.support.plugin import Plugin
from tests.support.pods import Pod, Pods
from tests.support.receivers import Inbox
from tests.support.registry import layer, registries, secret
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]  # The first build of the image starts from nothing.

NAME, SYSTEM, CRD = "bundle-provisioner", "rukpak-system", "bundledeployments.core.rukpak.io"
SET_CRD = "bundlesets.core.rukpak.io"
FIRST, SECOND = assets.version(), "99.0.0"
PATIENCE = 240


@pytest.fixture(scope="module")
def api(start_sandbox):
    api = Api(start_sandbox(node=True, controller=False))
    api.kubectl("delete", f"crd/{CRD}", f"crd/{SET_CRD}", f"namespace/{SYSTEM}")
    yield api
    api.sandbox.down()


@pytest.fixture(scope="module")
def site(api, tmp_path_factory):
    """A registry with a private CA, and the user's checkout and shell."""
    folder = tmp_path_factory.mktemp("site")
    with registries(folder, hosts=["127.0.0.1", NODE_ADDRESS]) as started:
        node_access.lend_port(api.sandbox, started.anonymous.port)
        (folder / "trust.pem").write_text(Path(ssl.get_default_verify_paths().cafile).read_text() + started.authority)
        checkout = Checkout(
            tmp_path_factory.mktemp("checkout"),
            REGISTRY=f"{started.anonymous.host}/platform",
            SSL_CERT_FILE=str(folder / "trust.pem"),
            KUBECONFIG=str(api.sandbox.kubeconfig),
            PATH=f"{api.sandbox.bin}:{os.environ['PATH']}",
            HELM_CACHE_HOME=str(folder / "helm"),
        )
        yield SimpleNamespace(
            checkout=checkout, registry=started.anonymous, plain=started.open, ca=started.authority, tls=started.tls
        )


@pytest.fixture(scope="module")
def first_steps(site):
    """What the README's steps print."""
    section = (site.checkout.folder / "README.md").read_text().partition("## On your own cluster")[2]
    return site.checkout.run(re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1])


@pytest.fixture(scope="module")
def second_version(site, first_steps):
    """It goes to the same storage without TLS, which Helm must be told."""
    site.checkout.set_version(SECOND)
    assert "--plain-http" in site.checkout.run(f"make release REGISTRY={site.plain.host}/platform")


def from_config_maps(api, template):
    bundle = Bundle(api, None, named()).make_namespace()
    files = {"": {"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0"}, "templates": {"a.yaml": template}}
    for path, data in files.items():
        api.apply({"kind": "ConfigMap", "metadata": {"name": bundle.name + path, "namespace": SYSTEM}, "data": data})
    maps = [{"configMap": {"name": bundle.name + path}, "path": path} for path in files]
    return bundle.define(source={"type": "configMaps", "configMaps": maps}, timeout="1h")


def own_bundle(api, site, version, timeout="5m", **values):
    """The sample, with this site's addresses."""
    bundle = Bundle(api, None, NAME, SYSTEM)
    bundle.spec = yaml.safe_load((assets.SAMPLES / "self.yaml").read_text())["spec"]
    repository = f"oci://{NODE_ADDRESS}:{site.registry.port}/platform/charts"
    bundle.spec["source"]["helm"] = {"repository": repository, "chart": NAME, "version": version}
    image = {"repository": f"{site.registry.host}/platform/{NAME}", **values.pop("image", {})}
    return bundle.define(values={"extraCAs": {"pem": site.ca}, "image": image, **values}, timeout=timeout)


def leader(api):
    return Pod(api, api.get("Lease", NAME, SYSTEM)["spec"]["holderIdentity"], SYSTEM)


def image_of(pod):
    return pod.body()["spec"]["containers"][0]["image"]


def settle(api, version):
    """Until only pods of this version are left, and one of them leads."""
    api.kubectl("rollout", "status", "-n", SYSTEM, f"deployment/{NAME}", f"--timeout={PATIENCE}s")

    def leads():
        pods = {pod["metadata"]["name"]: pod["spec"]["containers"][0]["image"] for pod in api.list("Pod", SYSTEM)}
        return leader(api).name in pods and all(f":{version}@sha256:" in image for image in pods.values())

    eventually(leads, PATIENCE)


def assert_works_and_left_alone(api, *bundles):
    """A new bundle is installed, and each of these has been through a whole pass without a new revision."""
    from_config_maps(api, CONFIG).apply().wait("Ready", timeout=PATIENCE)
    for bundle in bundles:
        api.patch(
            "BundleDeployment", bundle.name, "", {"spec": {"interval": f"{bundle.body()['metadata']['generation']}h"}}
        )
        bundle.wait("Ready", timeout=PATIENCE)
        assert bundle.revisions() == {1: "deployed"}


def helm_processes(release):
    """The node's processes are visible from the host. A child that Helm has just forked is not another Helm."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            argv = (folder / "cmdline").read_text(errors="replace").split("\0")
            if argv[0].endswith("/helm") and release in argv:
                parents[folder.name] = (folder / "stat").read_text().rpartition(") ")[2].split()[1]
    return {pid for pid, parent in parents.items() if parent not in parents}


@pytest.fixture(scope="class")
def bystanders(api):
    bundle = from_config_maps(api, CONFIG).apply()
    bundle.wait("Ready")
    return bundle, Driver(api)


@pytest.mark.usefixtures("first_steps")
class TestFromTheChart:
    def test_the_readme_pins_a_pod_with_the_controllers_own_image(self, api, site, first_steps):
        assert re.search(r"Cpus_allowed_list:\s+\d+$", first_steps, re.MULTILINE)
        image = image_of(leader(api))
        assert re.fullmatch(rf"{site.registry.host}/platform/{NAME}:{FIRST}@sha256:\w{{64}}", image)
        assert image_of(Driver(api).pod()) == image
        assert f"image: {image}\n" in (site.checkout.folder / f"dist/{NAME}-{FIRST}.yaml").read_text()
        chart = site.checkout.run("helm template oci://$REGISTRY/charts/dra-driver-cpu --set resourceApiVersion=v1")
        assert f'image: "{image}"' in chart
        assert "Install succeeded" in Plugin(api.sandbox)("logs", "dra-driver-cpu").stdout
        api.kubectl("delete", "-f", assets.SAMPLES / "pinned-pod.yaml")

    def test_a_version_is_never_overwritten(self, site):
        pushes = site.registry.hits("PUT", "")
        assert f"The version {FIRST} is released already" in site.checkout.run("make release", check=False)
        assert site.registry.hits("PUT", "") == pushes

    def test_the_image_has_its_programs_but_no_root_no_writes_and_nothing_of_the_builder(self, api, site):
        script = "id -u; touch /opt/venv/x; git --version; ssh -V; helm version; cat /etc/ssl/certs/ca-certificates.crt"
        result = api.kubectl("exec", "-n", SYSTEM, leader(api).name, "--", "sh", "-c", f"({script}) 2>&1").stdout
        assert result.startswith("65532\n") and "BEGIN CERTIFICATE" in result and site.ca not in result
        assert all(text in result for text in ("Read-only file system", "git version", "OpenSSH", "v4."))

    def test_diff_renders_a_built_in_chart_with_the_controllers_image(self, api):
        sample = (assets.SAMPLES / "dra-driver-cpu.yaml").read_text().replace("numanode", "machine")
        changes = Plugin(api.sandbox)("diff", "-f", "-", stdin=sample, code=1).stdout
        assert "--group-by=machine" in changes and "localhost/" not in changes

    def test_its_helm_acts_as_the_bundles_account(self, api):
        bundle = from_config_maps(api, '{{ $_ := lookup "v1" "Secret" "kube-system" "" }}' + CLUSTER_ROLE)
        bundle.restrict().apply().wait("Ready", "False", "InstallFailed", ["deployer", "cannot list resource"])
        bundle.delete().gone()

    def test_stock_helm_adds_a_standby_and_a_private_ca(self, api, site):
        (site.checkout.folder / "values.json").write_text(json.dumps({"replicas": 2, "extraCAs": {"pem": site.ca}}))
        site.checkout.run(f"helm upgrade {NAME} oci://$REGISTRY/charts/{NAME} -n {SYSTEM} -f values.json")
        settle(api, FIRST)
        own = own_bundle(api, site, FIRST, replicas=2).apply()
        own.wait("Ready", timeout=PATIENCE)

    def test_git_gates_and_notifications_work_in_the_image_and_trust_that_ca(self, api, site, tmp_path):
        repository = git.Repository(tmp_path / "app")
        repository.commit(chart(CONFIG.replace('default "hello"', 'required "say hello"')))
        with git.GitWeb(tmp_path, site.tls) as server:
            node_access.lend_port(api.sandbox, int(server.url.rpartition(":")[2]))
            server.url = server.url.replace("127.0.0.1", NODE_ADDRESS)
            inbox, bundle = Inbox(server, "/hook"), Bundle(api, None, named()).make_namespace()
            notify = [{"secret": {"name": secret(api, bundle.name, {"urls": inbox.url})}}]
            gate = {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "name": "settings",
                "expression": "object.data.greeting != ''",
            }
            bundle.apply(source=git.source(server.publish(repository)), notify=notify, readyWhen=[gate])
            assert "say hello" in inbox.wait(1)["message"]
            bundle.apply(values="greeting: hi").wait("Ready")
            bundle.delete().gone()

    def test_signatures_and_patches_work_in_the_image(self, api, site, tmp_path):
        patch = {"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": "settings"}, "data": {"greeting": "hi"}}

        def install(source, verifier, signer, saying):
            bundle = Bundle(api, None, named()).make_namespace()
            keys = secret(api, bundle.name, {"key": signer.public().decode()})
            bundle.apply(source=signing.verified(source, **{verifier: keys}), patches=[{"patch": json.dumps(patch)}])
            bundle.wait("Unpacked", saying=saying)
            bundle.wait("Ready")
            assert bundle.greeting() == "hi"
            bundle.delete().gone()

        digest = site.plain.push_image("signed", layer(chart(CONFIG)))["digest"]
        (ci := signing.Cosign(tmp_path, "ci")).sign(f"{site.plain.host}/signed@{digest}")
        image = {"type": "image", "image": {"ref": f"{NODE_ADDRESS}:{site.registry.port}/signed"}}
        install(image, "cosign", ci, "the cosign key")
        repository = git.Repository(tmp_path / "app")
        with git.GitWeb(tmp_path, site.tls) as server, signing.gpg_home() as home:
            node_access.lend_port(api.sandbox, int(server.url.rpartition(":")[2]))
            server.url = server.url.replace("127.0.0.1", NODE_ADDRESS)
            for signer in (signing.OpenPgp(home, "Ada"), signing.Ssh(tmp_path, "ada")):
                signing.commit(repository, signer, chart(CONFIG))
                install(git.source(server.publish(repository)), "git", signer, signer.fingerprint)

    @pytest.mark.parametrize("signal", ["KILL", "STOP"])
    def test_losing_the_leader_never_leaves_two_helms_on_a_release(self, api, signal):
        eventually(lambda: api.get("Deployment", NAME, SYSTEM)["status"].get("readyReplicas") == 2, PATIENCE)
        bundle = from_config_maps(api, hook("pre-install")).apply()
        first_hook, [first], lost = bundle.running_hook(), helm_processes(bundle.name), leader(api)
        send = ["exec", "-n", SYSTEM, lost.name, "--", "sh", "-c", "kill -$0 $(pidof -x provisioner)"]
        api.kubectl(*send, signal, check=False)
        counts = []

        def taken_over():
            counts.append(len(now := helm_processes(bundle.name)))
            return now - {first}

        eventually(taken_over)
        assert max(counts) == 1
        bundle.end_hook(other_than=first_hook)
        bundle.installed(revision=2)
        api.kubectl(*send, "CONT", check=False)

    @pytest.mark.usefixtures("second_version")
    def test_it_upgrades_itself_and_no_other_bundle(self, api, site, bystanders):
        driver_pod = Driver(api).pod().name
        own = own_bundle(api, site, SECOND)
        own.apply(helm={"wait": True}).wait("Ready", saying=SECOND, timeout=PATIENCE)
        settle(api, SECOND)
        assert_works_and_left_alone(api, *bystanders)
        assert Driver(api).pod().name == driver_pod
        assert "failed" not in own.revisions().values()

    def test_it_survives_an_upgrade_to_an_image_that_does_not_exist(self, api, site, bystanders):
        working = leader(api).name
        own = own_bundle(api, site, SECOND, timeout="20s", image={"tag": "no-such-tag"}).apply()
        own.wait("Ready", "False", saying="no-such-tag", timeout=PATIENCE)
        assert_works_and_left_alone(api, *bystanders)
        own.wait("Ready", "False", "UpgradeFailed", ["no-such-tag", "Rolled back"], timeout=PATIENCE)
        settle(api, SECOND)
        assert leader(api).name == working

    def test_it_refuses_an_upgrade_to_a_chart_without_the_controller(self, api, site):
        own = own_bundle(api, site, SECOND).apply(source=from_config_maps(api, CONFIG).spec["source"])
        own.wait("Ready", "False", "UpgradeFailed", "installs the controller itself")

    def test_a_built_in_chart_follows_the_controller_on_request(self, api):
        driver = Driver(api)
        driver.wait("Installed", saying=[f"chart dra-driver-cpu {FIRST}", f"now has version {SECOND}"])
        Plugin(api.sandbox)("retry", driver.name)
        assert "now has" not in driver.wait("Installed", saying=[f"chart dra-driver-cpu {SECOND}", "revision 2,"])
        eventually(lambda: image_of(driver.pod()) == image_of(leader(api)), PATIENCE)
        driver.delete().gone(PATIENCE)

    def test_deleting_its_bundle_keeps_the_controller_and_says_how_to_remove_it(self, api, bystanders):
        own = Bundle(api, None, NAME, SYSTEM)
        own.delete().gone()
        assert f"helm uninstall {NAME} -n {SYSTEM}" in json.dumps(own.events())
        assert_works_and_left_alone(api, bystanders[0])

    def test_uninstalling_its_release_takes_no_bundle_with_it(self, api, site, bystanders):
        own_bundle(api, site, SECOND).apply().wait("Ready", timeout=PATIENCE)
        bundles = {body["metadata"]["uid"] for body in api.list("BundleDeployment")}
        api.helm("uninstall", NAME, "-n", SYSTEM)
        eventually(lambda: not api.list("Pod", SYSTEM), PATIENCE)
        assert {body["metadata"]["uid"] for body in api.list("BundleDeployment")} == bundles
        assert "deletionTimestamp" not in api.get("CustomResourceDefinition", CRD)["metadata"]
        assert bystanders[0].greeting() == "hello" and not api.get("ServiceAccount", NAME, SYSTEM)


@pytest.fixture(scope="class")
def old(api, site, second_version, tmp_path_factory):
    """An empty cluster again, with the last release's manifests, its code and two of its bundles."""
    api.kubectl("delete", "--ignore-not-found", "-f", assets.SAMPLES / "pinned-pod.yaml")
    api.kubectl("delete", "--ignore-not-found", f"clusterrolebinding/{NAME}", f"namespace/{SYSTEM}")
    for body in api.list("BundleDeployment"):
        api.patch("BundleDeployment", body["metadata"]["name"], "", {"metadata": {"finalizers": None}})
    api.kubectl("delete", "--ignore-not-found", f"crd/{CRD}", f"crd/{SET_CRD}")
    node_access.import_released_image(api.sandbox, tmp_path_factory.mktemp("released"))
    api.kubectl("apply", "-f", "-", stdin=subprocess.check_output([*released.program(), "manifests"], text=True))
    api.kubectl("rollout", "status", "-n", SYSTEM, f"deployment/{NAME}", f"--timeout={PATIENCE}s")
    assert "--classes" not in leader(api).run("provisioner run --help", "controller")
    bundle = from_config_maps(api, CONFIG).apply()
    bundle.wait("Ready")
    return bundle, Driver(api).configure()


class TestFromTheLastRelease:
    def test_it_moves_to_the_chart_through_a_bundle(self, api, site, old):
        deployment, (unchanged, driver) = api.uid("Deployment", NAME, SYSTEM), old
        revision = max(driver.revisions())
        with Pods(api) as pods:
            pinned = pods.start(pods.claim()).running()
            own = own_bundle(api, site, SECOND)
            own.spec["source"]["helm"]["auth"] = {"insecureSkipVerify": True}  # That release has no private CAs.
            own.apply().wait("Ready", saying=SECOND, timeout=PATIENCE)
            settle(api, SECOND)
            assert_works_and_left_alone(api, unchanged)
            # The built-in chart has changed since that release, so this one bundle is upgraded.
            eventually(lambda: driver.revisions().get(revision + 1) == "deployed", PATIENCE)
            driver.wait("Ready", timeout=PATIENCE)
            assert pinned.cpus() == pinned.first_cpus()
            assert api.uid("Deployment", NAME, SYSTEM) == deployment and pinned.restarts() == 0
        assert "targetPath" in json.dumps(api.get("CustomResourceDefinition", CRD)["spec"])
        assert api.list("BundleSet") == []
