"""Every reader of YAML refuses what is past a limit, names the limit, and accepts what real charts bring."""

import asyncio
import json
import subprocess
import sys
import threading

import pytest

from provisioner.api import kubeyaml, manifests, yaml_limits, yaml_nodes
from provisioner.api.errors import ContentError, ProvisionerError
from provisioner.api.values import Layer, check_limits, inline_layers
from provisioner.cli.bundle.changes import documents
from provisioner.formats import chart, chart_files, metadata, plain
from provisioner.helm import content
from provisioner.sources.charts import requirements, scan
from provisioner.sources.limits import Limits
from tests.support.yaml_forms import nested_aliases

HEAD = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nname: app\nversion: 1.0.0\n"
MERGES = "m0: &m0 {a: 1}\n" + "".join(f"m{n + 1}: &m{n + 1} {{<<: [*m{n}, *m{n}, *m{n}]}}\n" for n in range(30))
PAST_A_LIMIT = {
    "nested aliases": (nested_aliases(), "limit of 100 times"),
    "nested merges": (MERGES, "limit of 100 times"),
    "a redefined anchor": ("x: &x 1\ny: &x 2\n" + nested_aliases(), "limit of 100 times"),
    "a long aliased text": (f"a: &a {'x' * 400_000}\nb: [{'*a, ' * 90}]", "limit of 32 MiB"),
    "an alias of itself": ("a: &a [*a]", "inside its own anchor"),
    "a chain of aliases": (f"a: &a {'[' * 150}{']' * 150}\nb: {'[' * 150}*a{']' * 150}", "limit of 200 levels"),
    "brackets": ("a: " + "[" * 300 + "]" * 300, "limit of 200 levels"),
    "brackets that never close": ("a: " + "[" * 100_000, "limit of 200 levels"),
    "dashes": ("a:\n" + "- " * 100_000, "limit of 200 levels"),
}


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def in_chart(name):
    def read(text, folder):
        written(folder, {"Chart.yaml": HEAD, "charts/db/Chart.yaml": HEAD, name: text})
        requirements.plan(folder, Limits())
        chart_files.definitions(folder, [])
        chart_files.check_schemas(folder)

    return read


def record(text):
    return content.pack({"chart": {}, "manifest": f"---\n# Source: app/templates/a.yaml\n{text}"})


READERS = {
    "Chart.yaml": lambda text, folder: chart.versions(written(folder, {"Chart.yaml": text})),
    **{name: in_chart(name) for name in ("values.yaml", "requirements.yaml", "charts/db/Chart.yaml", "crds/a.yaml")},
    "manifests/a.yaml": lambda text, folder: plain.read(written(folder, {"manifests/a.yaml": text})),
    "app/templates/a.yaml": lambda text, _: content.Content(record(text)),
    "valuesFrom[0]": lambda text, _: check_limits([Layer("valuesFrom[0]", text)]),
    "cli.yaml": lambda text, folder: list(documents.read_objects([f"{written(folder, {'cli.yaml': text})}/cli.yaml"])),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
@pytest.mark.parametrize("file", READERS)
def test_the_refusal_names_the_file_and_the_limit(tmp_path, file, case):
    text, limit = PAST_A_LIMIT[case]
    with pytest.raises(ProvisionerError) as refusal:
        READERS[file](HEAD + text, tmp_path)
    assert f"{file} is refused" in str(refusal.value) and limit in str(refusal.value)


@pytest.mark.parametrize("case", ["nested aliases", "brackets", "brackets that never close", "dashes"])
def test_an_index_has_limits(tmp_path, case):
    (tmp_path / "index").write_text("entries: {}\n" + PAST_A_LIMIT[case][0])
    command = [sys.executable, scan.__file__, tmp_path / "index", tmp_path / "listing", "1000000"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == scan.REFUSED and "over the limit of" in done.stdout


def test_json_has_the_same_limits(tmp_path):
    with pytest.raises(yaml_limits.OverLimit, match="200 levels"):
        kubeyaml.load_all(b'{"a":' * 5000 + b"1" + b"}" * 5000)
    with pytest.raises(ContentError, match=r"spec\.config\.values is refused.*200 levels"):
        inline_layers(json.loads('{"a":' * 300 + "1" + "}" * 300))
    with pytest.raises(ContentError, match=r"values\.schema\.json is refused.*200 levels"):
        in_chart("values.schema.json")("[" * 5000 + "]" * 5000, tmp_path)


def test_many_small_files_share_the_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(yaml_limits, "MOST_VALUES", 1000)
    texts = [f"apiVersion: v1\nkind: A\nmetadata: {{name: a{n}}}\nb: [{'1, ' * 100}]\n" for n in range(20)]
    for read in (
        lambda: plain.read(written(tmp_path, {f"manifests/{n}.yaml": text for n, text in enumerate(texts)})),
        lambda: manifests.split("---\n".join(texts)),
        lambda: manifests.split("---\n# Only a comment\n" * 1000),
        lambda: check_limits([Layer("values", text) for text in texts]),
    ):
        with pytest.raises(ContentError, match="limit of 1,000 keys and values"):
            read()


def test_a_record_that_inflates_enormously_is_refused():
    with pytest.raises(ContentError, match="limit of 64 MiB"):
        content.unpack(content.pack({"manifest": " " * (65 << 20)}))


def test_a_block_that_hundreds_of_entries_share_is_accepted():
    block = {f"key{n}": n for n in range(100)}
    text = f"base: &base {json.dumps(block)}\n" + "".join(f"app{n}: {{<<: *base, own: 1}}\n" for n in range(300))
    assert kubeyaml.load_all(text.encode())[0]["app299"] == block | {"own": 1}


def test_the_deepest_document_can_be_read_and_written():
    text = "kind: A\nb: " + "{b: " * 198 + "1" + "}" * 198
    [body] = manifests.Document(text).bodies()
    assert kubeyaml.load_all(kubeyaml.dump(body).encode()) == [body]


@pytest.mark.parametrize("text", ["a: é\n" * 30_000, nested_aliases(3) + "#" * 2000], ids=["long", "aliases"])
def test_a_record_that_is_short_but_costly_is_read_off_the_event_loop(monkeypatch, text):
    threads = []
    monkeypatch.setattr(yaml_nodes, "first", lambda *_: threads.append(threading.current_thread()))
    assert len(record(text)) < 1000
    asyncio.run(content.read(record(text)))
    assert threads and threading.main_thread() not in threads


def test_requirements_yaml_without_a_list_leaves_that_of_chart_yaml(tmp_path):
    listed = "dependencies: [{name: db, version: 1.10, repository: 'https://a.example', alias: ~}]"
    written(tmp_path, {"Chart.yaml": HEAD + listed, "requirements.yaml": "# Moved to Chart.yaml\n"})
    assert requirements.plan(tmp_path, Limits()).downloads == [
        ("charts", metadata.Dependency("db", "1.10", "https://a.example"))
    ]
