"""The kustomize class, from a real git server to what Helm renders."""

import json
import subprocess

import pytest

from provisioner import binaries
from tests.support import charts
from tests.support.bundles import http
from tests.support.git import source
from tests.support.layouts import HELM, KUSTOMIZE, OVERLAYS, PLAIN, Pipeline, by_name, config_map

PASSWORD = "open-sesame-123"


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(tmp_path / "cache")


@pytest.fixture
def at(repo, git_server):
    url = git_server.publish(repo)
    return lambda directory=None: (source(url, directory), KUSTOMIZE)


def stock(folder):
    command = [binaries.kustomize(), "build", "--load-restrictor=LoadRestrictionsNone", folder]
    return by_name(subprocess.check_output(command))


def plugin(kind, **fields):
    return json.dumps({"apiVersion": "builtin", "kind": kind, "metadata": {"name": kind.lower()}, **fields})


def test_an_overlay_gives_what_kustomize_does(repo, at, pipeline):
    repo.commit(OVERLAYS)
    objects = pipeline.objects(*at("envs/prod"))
    assert objects == stock(repo.folder / "envs/prod") and len(objects) == 3
    assert "hello {{ .Values.name }}" in json.dumps(list(objects.values()))


def test_every_field_that_names_a_file_is_followed(repo, at, pipeline):
    def merge(name):
        return config_map("a", **{name: "set"})

    def operations(name):
        return json.dumps([{"op": "add", "path": f"/data/{name}", "value": "set"}])

    def replacement(name):
        target = {"select": {"name": "a"}, "fieldPaths": [f"data.{name}"], "options": {"create": True}}
        return json.dumps({"source": {"name": "a", "fieldPath": "data.own"}, "targets": [target]})

    target = {"version": "v1", "kind": "ConfigMap", "name": "a"}
    kustomization = {
        "Resources": ["../x/a.yaml"],
        "bases": ["../old"],
        "crds": ["../x/crd.json"],
        "configurations": ["../x/configuration.yaml"],
        "openapi": {"path": "../x/schema.json"},
        "patches": [{"path": "../x/1.yaml"}],
        "patchesStrategicMerge": ["../x/2.yaml", merge("inline")],
        "patchesJson6902": [{"path": "../x/3.json", "target": target}],
        "replacements": [{"path": "../x/4.yaml"}],
        "configMapGenerator": [{"name": "b", "files": ["../x/binary", "key=../x/text"], "env": "../x/e.env"}],
        "generators": ["../x/generator.yaml"],
        "transformers": ["../plugins", plugin("PatchStrategicMergeTransformer", paths=["../x/6.yaml"])],
    }
    files = {
        "app/kustomization.yml": json.dumps(kustomization),
        "old/Kustomization": "resources: [old.yaml]",
        "old/old.yaml": config_map("old"),
        "plugins/kustomization.yaml": "resources: [patch.yaml]",
        "plugins/patch.yaml": plugin("PatchTransformer", path="5.json", target=target),
        "app/5.json": operations("five"),
        "x/a.yaml": config_map("a", own="a"),
        "x/crd.json": "{}",
        "x/schema.json": '{"definitions": {}}',
        "x/configuration.yaml": "nameReference: []",
        "x/1.yaml": merge("one"),
        "x/2.yaml": merge("two"),
        "x/3.json": operations("three"),
        "x/4.yaml": replacement("four"),
        "x/6.yaml": merge("six"),
        "x/binary": b"\xff\xfe\0\1",
        "x/text": "\ufeffa\r\n",
        "x/e.env": "A=1\r\nB=2",
        "x/generator.yaml": plugin("SecretGenerator", envs=["../x/e.env"]),
    }
    repo.commit(files)
    objects = pipeline.objects(*at("app"))
    assert objects == stock(repo.folder / "app") and len(objects["ConfigMap", "a"]["data"]) == 8


def test_links_lead_where_they_do_on_disk(repo, at, pipeline):
    links = {"now": "envs/dev", "envs/dev/audit": "../../components/audit", "envs/dev/deep": "../prod"}
    files = {**OVERLAYS, "envs/dev/kustomization.yaml": "resources: [deep]\ncomponents: [audit]\nnamePrefix: a-"}
    repo.commit(files, links=links)
    assert pipeline.objects(*at("now")) == stock(repo.folder / "now")


def test_only_the_files_that_are_reached_count(repo, at, pipeline):
    def digests():
        return [pipeline.digest(*at(f"envs/{name}")) for name in ("prod", "dev")]

    repo.commit(OVERLAYS)
    prod, dev = digests()
    repo.commit({"base/README.md": "new", "envs/prod/notes.yaml": "a: ["}, links={"out": "/etc"}, submodule="sub")
    assert digests() == [prod, dev]
    repo.commit({"envs/prod/history.yaml": OVERLAYS["envs/prod/history.yaml"].replace("3", "4")})
    patched, same = digests()
    assert (patched != prod, same) == (True, dev)
    repo.commit({"base/settings.env": "A=b"})
    assert not {patched, dev} & set(digests())


def test_a_tree_without_a_kustomization(repo, at, pipeline):
    files = {
        "a.yaml": "\ufeff" + config_map("a").replace("\n", "\r\n") + "---\r\n" + config_map("b").strip(),
        "deep/er/c d.yml": (config_map("c") + "---\n" + config_map("d")).encode("utf-16"),
        "user@host.yaml": config_map("é".encode().hex()),
        "deep/empty.yaml": "# Nothing yet\n",
        "own/kustomization.yaml": "resources: [e.yaml]\nnamePrefix: own-",
        "own/e.yaml": config_map("e"),
        "own/unlisted.yaml": config_map("unlisted"),
        ".github/ci.yaml": "on: push",
        "package.json": "{}",
        ".sourceignore": "# Comment\ndocs/\n*.skip.yaml\n!kept.skip.yaml\n",
        "docs/example.yaml": "a: b",
        "deep/x.skip.yaml": "a: b",
        "deep/kept.skip.yaml": config_map("kept"),
        "deep/top.yaml": "a: b",
    }
    repo.commit(files, under="tree")
    repo.commit({".sourceignore": "/tree/**/top.yaml"}, links={"tree/again": "deep", "tree/up": ".."})
    assert "top.yaml" not in pipeline.manifest(*at("tree"))
    assert {name for _, name in pipeline.objects(*at("tree"))} == {"a", "b", "c", "d", "c3a9", "own-e", "kept"}


@pytest.mark.parametrize("prefix", ["", "repo-1.0/"])
def test_an_archive_has_its_kustomization_at_the_root(git_server, pipeline, tmp_path, prefix):
    files = {**OVERLAYS, "kustomization.yaml": "resources: [envs/prod]"}
    archive = http(git_server.serve("/a.tgz", charts.tgz(files, prefix)))
    assert pipeline.objects(archive, KUSTOMIZE) == stock(charts.write(files, tmp_path / "stock"))
    without = http(git_server.serve("/b.tgz", charts.tgz(OVERLAYS, prefix)))
    assert "name one overlay, or add one that lists it" in pipeline.error(without, KUSTOMIZE)


def naming(path):
    target = {"kind": "ConfigMap"}
    return [
        *({name: [path]} for name in ("resources", "bases", "components", "crds", "configurations", "reſources")),  # noqa: RUF001
        *({name: [path]} for name in ("generators", "transformers", "validators", "patchesStrategicMerge")),
        *({name: [{"PATH": path}]} for name in ("patches", "patchesJson6902", "replacements")),
        {"openapi": {"path": path}},
        {"configMapGenerator": [{"name": "a", "files": [f"key={path}"]}]},
        {"secretGenerator": [{"name": "a", "envs": [path]}]},
        {"secretGenerator": [{"name": "a", "env": path}]},
        {"transformers": [plugin("PatchTransformer", path=path, target=target)]},
        {"transformers": [plugin("PatchStrategicMergeTransformer", paths=[path])]},
        {"transformers": [plugin("ReplacementTransformer", replacements=[{"path": path}])]},
        {"transformers": [plugin("ValueAddTransformer", targetFilePath=path)]},
        {"generators": [f'{{"kind": "List", "items": [{plugin("SecretGenerator", files=[path])}]}}']},
    ]


@pytest.mark.parametrize("way", ["remote", "absolute", "upward"])
def test_no_field_leads_out_of_the_source(git_server, pipeline, tmp_path, way):
    outside = charts.write({"outside.yaml": config_map("outside")}, tmp_path) / "outside.yaml"
    remote = git_server.serve("/remote.yaml", outside.read_bytes()).replace("http", "HTTP") + "?token=hidden"
    path = {"remote": remote, "absolute": str(outside), "upward": "../../../../outside.yaml"}[way]
    for number, fields in enumerate(naming(path)):
        files = {"kustomization.yaml": "resources: [base]", "base/kustomization.yaml": json.dumps(fields)}
        error = pipeline.error(http(git_server.serve(f"/{number}.tgz", charts.tgz(files, ""))), KUSTOMIZE)
        assert error.startswith(f"base/kustomization.yaml: {next(iter(fields))}"), error
        assert ("not fetched" if way == "remote" else "outside the source") in error and "hidden" not in error
    assert not [request for request in git_server.requests if "remote" in str(request)]


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
FUNCTION = "apiVersion: a.example/v1\nkind: Mine\nmetadata: {name: a}\n"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"kustomization.yaml": "resources: [github.com/a/b//c?ref=v1]"}, "resources[0]: remote bases"),
        ({"kustomization.yaml": "resources: ['git@git.example:a/b']"}, "resources[0]: remote bases"),
        ({"kustomization.yaml": "helmCharts: [{name: a}]"}, "helmCharts: Helm charts are not inflated"),
        ({"kustomization.yaml": "generators: [f.yaml]", "f.yaml": FUNCTION}, "app/f.yaml: Mine is not built into"),
        (
            {"kustomization.yaml": "generators: [f.yaml]", "f.yaml": plugin("HelmChartInflationGenerator")},
            "not inflated",
        ),
        (
            {"kustomization.yaml": "transformers: [t]", "t/kustomization.yaml": "patches: [{patch: a}]"},
            "app/t/kustomization.yaml: patches: a kustomization of generators or transformers may only list",
        ),
        ({"kustomization.yaml": "resorces: [a.yaml]"}, "no field 'resorces'; did you mean resources?"),
        ({"kustomization.yaml": "resources: [../bsae]"}, "there is no bsae in the source; its root holds base"),
        ({"kustomization.yaml": "resources: [../envs]"}, "envs/ has no kustomization.yaml"),
        ({"kustomization.yaml": "resources: [.]"}, "includes itself"),
        ({"kustomization.yaml": "resources: [out]"}, "resources[0]: 'app/out' is outside the repository"),
        ({"kustomization.yaml": "resources:\n- a\n b: ["}, "app/kustomization.yaml is not valid YAML: at line 3"),
        ({"kustomization.yaml": ""}, "must hold one YAML mapping"),
        ({"kustomization.yaml": "resources: []"}, "kustomize"),
        ({"kustomization.yaml": "", "Kustomization": ""}, "remove all but one"),
        ({"kustomization.yaml": "resources: [a.yaml]", "a.yaml": "a: ["}, "app/a.yaml is not valid YAML"),
        (
            {"kustomization.yaml": "resources: [../base]\npatches: [{path: a.yaml}]", "a.yaml": config_map("none")},
            "kustomize cannot build app/: no resource matches strategic merge patch",
        ),
        (
            {"kustomization.yaml": "resources: [../base]\npatches: [{patch: 'a: ['}]"},
            "app/kustomization.yaml: patches[0].patch is not valid YAML: at line",
        ),
        ({"kustomization.yaml": "resources: [a.yaml]", "a.yaml": BOMB}, "app/a.yaml"),
        ({"kustomization.yaml": "resources: [../base]\npatches: [{path: a.yaml}]", "a.yaml": BOMB}, "app/a.yaml"),
        ({"Chart.yaml": "name: a"}, "use the class core-rukpak-io-helm"),
    ],
)
def test_a_bad_kustomization_is_named(repo, at, pipeline, tmp_path, files, said):
    repo.commit(OVERLAYS)
    repo.commit(files, under="app", links={"out": "../../outside"})
    error = pipeline.error(*at("app"))
    assert said in error and str(tmp_path) not in error


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"README.md": ""}, "no kustomization.yaml and no .yaml or .yml file"),
        ({"values.yaml": "a: b"}, "values.yaml: document 1 is not a Kubernetes object"),
        ({"a.yaml": config_map("a"), "b/b.yaml": config_map("a")}, "ConfigMap a is defined twice, in a.yaml and b/b"),
        (
            {"a.yaml": config_map("a"), "b.yaml": config_map("a").replace('"a"', '"a", "namespace": "shop"')},
            "ConfigMap shop/a is defined twice, once without a namespace",
        ),
        ({"a.yaml": config_map("a"), "b/Chart.yaml": ""}, "b is a Helm chart"),
        ({"a.yaml": config_map("a")[:-2] + ', "sops": {"mac": "ENC[a]"}}'}, "encrypted with SOPS"),
    ],
)
def test_a_bad_tree_is_named(repo, at, pipeline, files, said):
    repo.commit(files)
    assert said in pipeline.error(*at())


SECRET = f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData: {{key: {PASSWORD}}}\n"
TO_SECRET = {"resources": ["secret.yaml"]}


@pytest.mark.parametrize(
    "fields",
    [
        {"secretGenerator": [{"name": "a", "literals": [PASSWORD]}]},
        {"secretGenerator": [{"name": "a", "literals": ["pin=42", f"a={PASSWORD}", "bad"]}]},
        {"secretGenerator": [{"name": "a", "literals": [f"a={PASSWORD}", f"a={PASSWORD}"]}]},
        {"secretGenerator": [{"name": "a", "literals": [{"a": PASSWORD}]}]},
        {"secretGenerator": [{"name": "a", "envs": ["latin.env"]}]},
        {"secretGenerator": [{"name": "a", "behavior": "merge", "literals": [f"a={PASSWORD}"]}]},
        {**TO_SECRET, "secretGenerator": [{"name": "a", "literals": [f"a={PASSWORD}"]}]},
        {**TO_SECRET, "patches": [{"patch": f"stringData: {{a: {PASSWORD}}}", "target": {"kind": "Secret"}}]},
        {**TO_SECRET, "patches": [{"patch": SECRET + " broken: ["}]},
        {**TO_SECRET, "patches": [{"path": "broken.yaml"}]},
        {**TO_SECRET, "patchesStrategicMerge": [SECRET + " broken: ["]},
        {**TO_SECRET, "patchesStrategicMerge": ["broken.yaml"]},
        {**TO_SECRET, "patches": [{"patch": json.dumps([{"op": "add", "path": "/data/a", "value": PASSWORD}])}]},
        {**TO_SECRET, "patchesJson6902": [{"target": {"name": "a"}, "patch": f"- {{op: add, value: {PASSWORD}"}]},
        {**TO_SECRET, "replacements": [{"source": {"fieldPath": "stringData.key.more"}, "targets": [{"select": {}}]}]},
    ],
)
def test_an_error_quotes_no_secret(repo, at, pipeline, fields):
    files = {"secret.yaml": SECRET, "broken.yaml": SECRET + " a: [", "latin.env": f"A={PASSWORD}é".encode("latin-1")}
    repo.commit({**files, "kustomization.yaml": json.dumps(fields)})
    error = pipeline.error(*at())
    assert not [spelling for spelling in ("sesame", "pin=42", "111 112 101", "b3Blbi1") if spelling in error]


@pytest.mark.parametrize("kind", [PLAIN, HELM])
@pytest.mark.parametrize("directory", ["envs/prod", "tree"])
def test_the_other_classes_point_here(repo, at, pipeline, kind, directory):
    repo.commit({**OVERLAYS, "tree/a/b.yaml": config_map("a")})
    assert f"use the class {KUSTOMIZE}" in pipeline.error(at(directory)[0], kind)
