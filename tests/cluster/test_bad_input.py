"""Each bad input gives a False condition that names the cause, and heals when it is fixed."""

import base64
import random
import ssl
import tarfile
from datetime import datetime

import pytest

from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.sandbox.pki import Authority
from provisioner.sandbox.services import free_ports
from tests.support.bundles import http
from tests.support.charts import CONFIG, SERVICE, chart, link, tgz
from tests.support.waiting import eventually
from tests.support.web import Web

GOOD = tgz(chart(CONFIG))
LOGIN = "Basic " + base64.b64encode(b"reader:open-sesame").decode()


@pytest.fixture(autouse=True)
def controller(process):
    return process.ensure(
        flags=("--max-download-mib=2", "--max-unpacked-mib=4", "--max-files=50", "--fetch-timeout=4s")
    )


def put(api, kind, name, **fields):
    api.apply({"kind": kind, "metadata": {"name": name, "namespace": SYSTEM_NAMESPACE}, **fields})


def endless(request):
    request.send_response(200)
    request.end_headers()
    for _ in range(10):
        request.wfile.write(bytes(1 << 20))


BAD_DOWNLOADS = {
    "404": (None, "answered 404 Not Found"),
    "html": (b"\n<!DOCTYPE html><html>Sign in</html>", "an HTML page, not a .tgz"),
    "truncated": (GOOD[:-20], "damaged or incomplete"),
    "parent path": (tgz({"../../evil": "x"}), "'app/../../evil' points outside"),
    "absolute path": (tgz({"evil": "x"}, prefix="/"), "'/evil' points outside"),
    "symlink": (tgz(chart(CONFIG), members=[link("app/values.yaml", "../../x")]), "'app/values.yaml' points outside"),
    "hard link": (tgz(chart(CONFIG), members=[link("app/x", "/x", tarfile.LNKTYPE)]), "'app/x' points outside"),
    "download size": (bytes(3 << 20), "limit of 2 MiB (--max-download-mib)"),
    "download size, not announced": (endless, "limit of 2 MiB (--max-download-mib)"),
    "unpacked size": (tgz({"zeros": bytes(5 << 20)}), "limit of 4 MiB (--max-unpacked-mib)"),
    "file count": (tgz({str(number): "" for number in range(51)}), "limit of 50 (--max-files)"),
}


@pytest.mark.parametrize("case", BAD_DOWNLOADS)
@pytest.mark.slow
def test_a_bad_download_heals_when_the_server_is_fixed(bundle, web, case):
    route, cause = BAD_DOWNLOADS[case]
    bundle.apply(source=http(web.serve("/app.tgz", route)))
    bundle.wait("Unpacked", "False", "UnpackFailed", ["source.http", cause])
    bundle.wait("Ready", "False", "UnpackFailed", cause)
    web.serve("/app.tgz", GOOD)
    bundle.wait("Ready")


def test_a_refused_connection(bundle):
    [port] = free_ports(1)
    bundle.apply(source=http(f"http://user:url-password@127.0.0.1:{port}/app.tgz?token=url-token"))
    message = bundle.wait("Unpacked", "False")
    assert message == f"source.http: GET http://127.0.0.1:{port}/app.tgz failed: connection refused."
    bundle.apply(GOOD).wait("Ready")


def test_a_fetch_that_never_ends_meets_the_limit(bundle, web):
    bundle.apply(source=http(web.serve("/stalled.tgz", lambda _: web.closing.wait())))
    bundle.wait("Unpacked", "False", saying="timed out at the limit of 4s (--fetch-timeout)")
    bundle.apply(GOOD).wait("Ready")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"README.md": "hello"}, "no Chart.yaml"),
        ({"deep/er/Chart.yaml": "name: a"}, "found app/deep/er/Chart.yaml"),
        ({"Chart.yaml": "name: a\nversion: [\n"}, "Chart.yaml is not valid YAML"),
        ({"Chart.yaml": "name: a\n"}, "Chart.yaml has no version"),
    ],
)
def test_content_that_is_no_chart(bundle, files, cause):
    bundle.apply(files).wait("HasValidBundle", "False", "BundleLoadFailed", cause)
    bundle.wait("Installed", "False", "InstallFailed", cause)
    bundle.apply(GOOD).wait("Ready")
    bundle.apply(files).wait("Installed", "False", "UpgradeFailed", cause)
    assert bundle.greeting() == "hello"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ("a: 1\nb: c: d\n", "spec.config.values is not valid YAML at line 2"),
        ("a: b: c", "spec.config.values is not valid YAML at line 1"),
        ("a:\n\tb: 1\n", "spec.config.values is not valid YAML at line 2"),
        ("- a\n", "spec.config.values must be a YAML mapping"),
        (["a"], "spec.config.values is a list"),
        ("greeting: 5", "The values break the schema of the chart app: at '/greeting'"),
        ("broken: true", "app/templates/2.yaml:1"),
        ("bad: true", "spec.ports[0].port: Invalid value: 99999"),
    ],
)
def test_values_that_cannot_be_installed(bundle, values, cause):
    schema = {"values.schema.json": '{"properties": {"greeting": {"type": "string"}}}'}
    template_error = "{{ if .Values.broken }}{{ .Values.no.such.key }}{{ end }}"
    bundle.apply(chart(CONFIG, SERVICE, template_error, files=schema), values)
    bundle.wait("Ready", "False", "InstallFailed", cause)
    bundle.apply(values="greeting: fixed").wait("Ready")


def test_a_release_over_1_mib_names_the_limit_and_backs_off(bundle, controller):
    bundle.apply(chart(CONFIG, files={"blob": random.Random(1).randbytes(900 << 10)}))
    bundle.wait("Installed", "False", "InstallFailed", "over the limit of 1 MiB")
    eventually(lambda: bundle.status()["history"][0].get("attempts", 1) >= 3)
    stamps = [each["timestamp"] for each in controller.log(bundle.name) if each["event"].startswith("Install ")]
    _, failed, second, failed_again, third = (datetime.fromisoformat(each) for each in stamps[:5])
    assert (second - failed).total_seconds() >= 2
    assert (third - failed_again).total_seconds() >= 4
    assert bundle.get("ConfigMap", "settings") is None


def test_a_missing_namespace(api, new_bundle):
    bundle = new_bundle(make_namespace=False).apply(GOOD)
    bundle.wait("Installed", "False", saying=[f'namespace "{bundle.namespace}" does not exist', "createNamespace"])
    api.apply({"kind": "Namespace", "metadata": {"name": bundle.namespace}})
    bundle.wait("Ready")


def test_an_unknown_builtin(bundle):
    bundle.apply(source={"type": "builtin", "builtin": {"name": "dra-driver"}})
    bundle.wait("Unpacked", "False", saying=['no built-in bundle "dra-driver"', "dra-driver-cpu"])


def test_config_maps_missing_then_made_then_changed_then_gone(api, bundle):
    root, templates = f"{bundle.name}-root", f"{bundle.name}-templates"
    put(api, "ConfigMap", root, data=chart())
    sources = [{"configMap": {"name": root}}, {"configMap": {"name": templates}, "path": "templates"}]
    bundle.apply(source={"type": "configMaps", "configMaps": sources})
    bundle.wait("Unpacked", "False", saying=f'ConfigMap "{templates}" does not exist in the namespace rukpak-system')

    put(api, "ConfigMap", templates, data={"a.yaml": CONFIG})
    bundle.installed(revision=1)
    changed = base64.b64encode(CONFIG.replace("hello", "changed").encode()).decode()
    put(api, "ConfigMap", templates, binaryData={"a.yaml": changed})
    bundle.installed(revision=2)
    assert bundle.greeting() == "changed"

    api.delete("ConfigMap", root, SYSTEM_NAMESPACE)
    bundle.wait("Unpacked", "False", saying=root)
    bundle.wait("Ready")
    bundle.delete().gone()
    assert bundle.get("ConfigMap", "settings") is None


def test_a_secret_missing_then_wrong_then_right(api, bundle, web, controller):
    url = web.serve("/a.tgz", lambda it: it.reply(200, GOOD) if it.headers["Authorization"] == LOGIN else it.reply(401))
    bundle.apply(source=http(url, secret={"name": bundle.name}))
    bundle.wait("Unpacked", "False", saying=f'Secret "{bundle.name}" does not exist')
    put(api, "Secret", bundle.name, stringData={"token": "x"})
    bundle.wait("Unpacked", "False", saying="needs the keys username and password; it has token")
    put(api, "Secret", bundle.name, stringData={"username": "reader", "password": "wrong"})
    bundle.wait("Unpacked", "False", saying="401 Unauthorized")
    put(api, "Secret", bundle.name, stringData={"username": "reader", "password": "open-sesame\n"})
    bundle.wait("Ready")
    said = bundle.everything_said(controller)
    assert "open-sesame" not in said and LOGIN[6:] not in said


def test_credentials_do_not_follow_a_redirect_to_another_host(api, bundle, web):
    put(api, "Secret", bundle.name, stringData={"username": "reader", "password": "open-sesame"})
    with Web() as other:
        elsewhere = other.serve("/app.tgz", GOOD).replace("127.0.0.1", "localhost")
        web.serve("/second", lambda request: request.reply(302, Location=elsewhere))
        url = web.serve("/first", lambda request: request.reply(302, Location="/second"))
        bundle.apply(source=http(url, secret={"name": bundle.name})).wait("Ready")
        assert web.hits("/second")[0]["Authorization"] == LOGIN
        assert "Authorization" not in other.hits("/app.tgz")[0]


def test_an_untrusted_certificate(bundle, tmp_path):
    Authority(tmp_path).issue("web", ["127.0.0.1"])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "web.crt", tmp_path / "web.key")
    with Web(tls) as web:
        url = web.serve("/app.tgz", GOOD)
        bundle.apply(source=http(url)).wait("Unpacked", "False", saying="certificate is not trusted")
        bundle.apply(source=http(url, insecureSkipVerify=True)).wait("Ready")
