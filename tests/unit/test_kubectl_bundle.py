"""The decisions and the text of `kubectl bundle`."""

import asyncio
import io
import subprocess
import sys

import pytest

from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import RETRY
from provisioner.cli.bundle import logs
from provisioner.cli.bundle.changes import documents
from provisioner.cli.bundle.changes.compare import compare_all
from provisioner.cli.bundle.changes.dry_run import with_removals
from provisioner.cli.bundle.changes.masking import Secrets, secret_values
from provisioner.cli.bundle.lines import from_file
from provisioner.cli.bundle.screen import Screen, printable
from provisioner.cli.bundle.tree import fold
from provisioner.cli.bundle.verdict import Phase, judge
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import State


def body(*conditions, generation=1, status=None, **metadata):
    rows = [
        {"type": kind, "status": truth, "reason": reason, "message": message, "observedGeneration": 1}
        for kind, truth, reason, message in conditions
    ]
    return {
        "metadata": {"generation": generation, **metadata},
        "spec": {"provisionerClassName": "core-rukpak-io-helm"},
        "status": {"conditions": rows, **(status or {})},
    }


def changed_lines(old, new, *known, kind="ConfigMap"):
    secrets = Secrets()
    secrets.learn(known)
    sides = [{Ref("v1", kind, "ns", "x"): {"kind": kind, "metadata": {}, **each}} for each in (old, new)]
    return [line for each in compare_all(*sides, secrets) for line in each.lines[2:] if line[0] in "+-"]


READY = ("Ready", "True", "Ready", "fine")
STALLED = ("Stalled", "True", "Unhealthy", "it crashed")


@pytest.mark.parametrize(
    ("given", "phase", "code"),
    [
        (body(READY), Phase.READY, 0),
        (body(READY, generation=2), Phase.PROGRESSING, 3),
        (body(READY, deletionTimestamp="2030-01-01T00:00:00Z"), Phase.DELETING, 3),
        (body(STALLED), Phase.FAILED, 1),
        (body(STALLED, generation=2), Phase.PROGRESSING, 3),
        (body(STALLED, annotations={RETRY: "b"}, status={"lastRetry": "a"}), Phase.PROGRESSING, 3),
        (body(STALLED, annotations={RETRY: "b"}, status={"lastRetry": "b"}), Phase.FAILED, 1),
        (body(("Ready", "False", "Suspended", "")), Phase.SUSPENDED, 3),
        (body(), Phase.PROGRESSING, 3),
    ],
)
def test_only_the_current_spec_decides_the_exit_code(given, phase, code):
    assert (judge(given).phase, phase.exit_code) == (phase, code)


def test_the_cause_keeps_its_log_lines():
    assert judge(body(STALLED, ("Healthy", "False", "Unhealthy", "it crashed\n  oops"))).message == "it crashed\n  oops"


def test_controls_are_shown_and_other_text_is_kept():
    assert printable("\x1b]0;t\x07 \x9b2J a\rb \u202e \ud800") == r"\x1b]0;t\x07 \x9b2J a\rb \u202e \ud800"
    assert printable("größe\t日本 🙂\r\n") == "größe\t日本 🙂\n"


def test_a_table_aligns_wide_characters_and_keeps_a_row_on_its_line():
    stream = io.StringIO()
    Screen(stream).table([["日本", "a\nb"], ["x", "c"], ["y", ""]])
    assert stream.getvalue() == "日本  a b\nx     c\ny\n"


def test_pods_fold_when_only_their_names_differ():
    def pod(name, detail):
        return Finding(Ref("v1", "Pod", "ns", name), State.UNHEALTHY, detail)

    groups = fold([pod("a-1", "a-1 is stuck"), pod("a-2", "it crashed"), pod("a-3", "a-3 is stuck")])
    assert [[each.ref.name for each in group] for group in groups] == [["a-1", "a-3"], ["a-2"]]


@pytest.mark.parametrize("line", [b"", b"plain", b"[1]", b"{broken", b"\xff{", b'{"a":' * 100_000])
def test_a_line_that_is_no_entry_is_skipped(line):
    assert logs.parse(line) is None


def test_an_entry_is_found_after_a_prefix_and_its_further_lines_are_indented():
    stream = io.StringIO()
    line = b'[pod/a] {"timestamp": "2030-01-02T03:04:05.678Z", "level": "error", "event": "a\\nb", "error": "c d"}\r'
    Screen(stream).line(*logs.readable(logs.parse(line)))
    assert stream.getvalue() == '2030-01-02T03:04:05Z ERROR   a\n    b error="c d"\n'


def test_following_a_file_survives_half_lines_truncation_and_rotation(tmp_path):
    path = tmp_path / "log"
    path.write_text("first\nsec")

    async def follow():
        lines = from_file(str(path), follow=True)
        seen = [await anext(lines)]
        with path.open("a") as file:
            file.write("ond\n")
        seen.append(await anext(lines))
        path.write_text("third\n")
        seen.append(await anext(lines))
        path.rename(tmp_path / "log.1")
        path.write_text("fourth\n")
        return [*seen, await anext(lines)]

    assert asyncio.run(asyncio.wait_for(follow(), 10)) == [b"first", b"second", b"third", b"fourth"]


def test_a_secrets_values_are_masked_however_short_and_a_change_shows():
    old, new = {"data": {"a": "MQ==", "b": "Mg=="}}, {"data": {"a": "MQ==", "b": "Mw==", "c": 4}}
    assert changed_lines(old, new, kind="Secret") == [
        "-  b: '[redacted, old]'",
        "+  b: '[redacted, new]'",
        "+  c: '[redacted]'",
    ]


def test_a_changed_secret_shows_beside_another_change_in_the_same_file():
    old, new = ({"data": {"f": f"port\t{port} \nsame\nword {word}\n"}} for port, word in ((1, "abc"), (2, "x'z")))
    assert changed_lines(old, new, "abc", "x'z") == [
        "-    port\t1 ",
        "+    port\t2 ",
        "-    word [redacted, old]",
        "+    word [redacted, new]",
    ]


def test_a_secret_of_short_lines_or_of_digits_is_masked():
    assert changed_lines({}, {"a": "ab\ncd", "b": 123456}, "ab\ncd", "123456") == [
        "+a: '[redacted]'",
        "+b: '[redacted]'",
    ]


def test_values_that_were_never_rendered_are_secret_by_their_place_or_name():
    secrets = Secrets()
    secrets.learn(["db://app:old-hunter@db"])
    old, new = {"db": {"word": "old-hunter"}, "tag": "v1"}, {"db": {"word": "fresh"}, "tag": "v2", "apiKey": "k-1"}
    assert secret_values([old, new], secrets) == {"old-hunter", "fresh", "k-1"}


def test_a_new_api_version_is_a_change_and_a_kept_object_is_not_deleted():
    kept = {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}
    old = {Ref("a/v1", "A", "", "x"): {"apiVersion": "a/v1", "metadata": {}}, Ref("v1", "B", "", "x"): kept}
    new = {Ref("a/v2", "A", "", "x"): {"apiVersion": "a/v2", "metadata": {}}}
    assert [each.verb for each in compare_all(old, new, Secrets())] == ["changed", "kept"]


def test_yaml_is_read_as_kubernetes_reads_it():
    [found] = documents.load("a: 2030-01-02\nb: 12:30\nc: 1e3\nd: '1e3'\ne: =\n80: x\n")
    assert found == {"a": "2030-01-02", "b": "12:30", "c": 1000, "d": "1e3", "e": "=", "80": "x"}
    assert documents.load("\n".join(documents.dump(found))) == [found]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "There is no BundleDeployment"),
        (b"a: 1\n\tb: 2", "not valid YAML at line 2"),
        (b"a: \xff", "not UTF-8"),
        (b"replicas: 2", "needs a kind"),
        (b"kind: BundleDeployment", "without a metadata.name"),
        (b"{kind: BundleDeployment, apiVersion: core.rukpak.io/v1alpha1, metadata: {name: a}}", "v1alpha2"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    (tmp_path / "in.yaml").write_bytes(content)
    with pytest.raises(ProvisionerError, match=cause) as error:
        documents.read_bundles([str(tmp_path / "in.yaml")], print)
    assert "in.yaml" in str(error.value)


def test_an_apply_removes_only_what_the_last_one_set():
    assert with_removals({"spec": {"a": 1, "b": 2}}, {"spec": {"b": 3}}) == {"spec": {"a": None, "b": 3}}


def test_help_imports_nothing_slow():
    argv = [sys.executable, "-X", "importtime", "-m", "provisioner.cli.bundle", "status", "--help"]
    result = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "kubectl bundle status" in result.stdout
    assert not [name for name in ("kubernetes", "aiohttp", "pydantic", "rich") if name in result.stderr]
