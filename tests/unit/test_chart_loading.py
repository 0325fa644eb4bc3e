"""Which files and CRDs of a chart count, with the real Helm's answer for the chart as it was published."""

import asyncio
import io
import re

import pytest

from provisioner.api import kubeyaml
from provisioner.api.errors import ContentError
from provisioner.api.spec import Spec
from provisioner.api.values import Layer
from provisioner.formats import bundle
from provisioner.sources import dependencies
from provisioner.sources.cache import Cache
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.limits import Limits
from tests.support import charts
from tests.support.registry import helm

LISTING = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}}
data: {{ (.Files.Glob "**.conf").AsSecrets | fromYaml | toJson }}
"""
ARCHIVE = {"type": "http", "http": {"url": "http://127.0.0.1/app.tgz"}}
FOLDER = {"type": "git", "git": {"repository": "http://127.0.0.1/app", "ref": {"branch": "main"}}}


def spec(source):
    return Spec.model_validate(
        {"provisionerClassName": "core-rukpak-io-helm", "installNamespace": "default", "source": source}
    )


def crd(name):
    return f"apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: {name}.crd\n"


def below(prefix, files):
    return {f"{prefix}/{name}": content for name, content in files.items()}


def named(name, *declared, files=None):
    metadata = {"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": list(declared) or None}
    own = {"Chart.yaml": kubeyaml.dump(metadata), "crds/own.yaml": crd(name), "templates/files.yaml": LISTING}
    return own | (files or {})


async def store(cache, files):
    def fill(tree):
        for name, content in files.items():
            tree.add(name, io.BytesIO(content.encode() if isinstance(content, str) else content))

    return await cache.store(fill)


def prepare(folder, files, source, values=""):
    async def fetch():
        context = Context(None, "", Limits(), Cache(folder / "cache", Limits()))
        fetched = Snapshot(await store(context.cache, files), "", {})
        built = await dependencies.build(spec(source).source, fetched, context, None)
        with context.cache.use(built.digest) as root:
            bundle.load(root, "app", spec(source))
            return bundle.prepare(root, "app", spec(source), [Layer("values", values)], folder)

    return asyncio.run(fetch())


def assert_loads_like(folder, published, prepared, values=""):
    (folder / "given.yaml").write_text(values)
    flags = ["--values", folder / "given.yaml", "--include-crds"]
    stock, ours = (helm(folder, "template", chart, *flags).stdout for chart in (published, prepared.path))
    assert sorted(ours.strip().split("\n")) == sorted(stock.strip().split("\n"))
    assert {body["metadata"]["name"] for body in prepared.definitions} == set(re.findall(r"name: (\S+\.crd)", stock))
    return stock


def test_helmignore_does_not_apply_to_a_packaged_chart(tmp_path):
    files = named("app", files={".helmignore": "hack\ncrds/\n", "templates/.hidden.yaml": charts.CONFIG})
    files |= below("charts/sub", named("sub", files={"hack/app.conf": "\ufeffkept"}))
    (tmp_path / "app.tgz").write_bytes(charts.tgz(files))
    stock = assert_loads_like(tmp_path, tmp_path / "app.tgz", prepare(tmp_path, below("app", files), ARCHIVE))
    assert "app.conf" in stock


@pytest.mark.parametrize(
    "rules",
    [
        "\ufeffa.yaml\r\nhack\r\n",
        "# a.yaml\n  /b.yaml  \ndeep/\nown.yaml/",
        "crds/*.yaml",
        "/crds/deep\n*/*/crds",
        "[^a].yaml",
        "[!a].yaml\n\\o?n.yaml",
        "crds/[a-b].y*l",
        "!*[^b].yaml",
        "!*[lsfb]",
    ],
)
def test_helmignore_applies_to_a_folder_by_helms_rules(tmp_path, rules):
    files = named("app", files={".helmignore": rules, "hack/app.conf": "x"})
    files |= {f"crds/{name}.yaml": crd(name.replace("/", "-")) for name in ("a", "b", "deep/a", "deep/c")}
    files |= below("charts/sub", named("sub", files={".helmignore": "crds"}))
    published = charts.write(files, tmp_path / "published")
    assert_loads_like(tmp_path, published, prepare(tmp_path, files, FOLDER))


def test_a_schema_counts_only_where_helm_reads_it(tmp_path):
    files = named("app", files={".helmignore": "*.json", "values.schema.json": '{"$ref": "file:///other.json"}'})
    assert prepare(tmp_path / "folder", files, FOLDER).definitions
    with pytest.raises(ContentError, match="points to the file"):
        prepare(tmp_path / "archive", files, ARCHIVE)


def test_a_file_that_is_too_large_for_helm_is_named(tmp_path):
    files = named("app", files={"large.bin": bytes((5 << 20) + 1)})
    (tmp_path / "app.tgz").write_bytes(charts.tgz(files))
    assert helm(tmp_path, "template", tmp_path / "app.tgz", check=False).returncode
    with pytest.raises(ContentError, match=r"large\.bin is over Helm's limit"):
        prepare(tmp_path, files, ARCHIVE)


def test_a_local_dependency_follows_its_own_helmignore(tmp_path):
    own = {".helmignore": "own.conf\nown.yaml\n", "own.conf": "x", "parents.conf": "x", "crds/b.yaml": crd("b")}
    declared = {"name": "sub", "version": "1.0.0", "repository": "file://local/sub"}
    files = named("app", declared, files={".helmignore": "parents.conf\nb.yaml\n/local\n", "parents.conf": "x"})
    files |= below("local/sub", named("sub", files=own))
    published = charts.write(files, tmp_path / "published")
    helm(tmp_path, "dependency", "build", published)
    assert_loads_like(tmp_path, published, prepare(tmp_path, files, FOLDER))


def needs(name, **fields):
    return {"name": name, "version": "1.0.0", **fields}


FAMILY = {
    **named(
        "app",
        needs("plain", condition="plain.enabled"),
        needs("twice", alias="first", condition="first.enabled"),
        needs("twice", alias="second", condition="second.enabled,global.second"),
        needs("spaced", condition="absent, spaced.enabled"),
        needs("tagged", tags=["a", "b"], condition="tagged.enabled"),
        needs("other", version="^2", alias="renamed", condition="renamed.enabled"),
        {"name": "unversioned", "alias": "nick", "condition": "nick.enabled"},
        needs("legacy"),
        files={"values.yaml": "plain: {enabled: false}\nfirst: {enabled: false}\n---\ntags: {a: false}\n"},
    ),
    "charts/plain-1.0.0.tgz": charts.tgz(named("plain")),
    **below("charts/twice", named("twice")),
    **below("charts/spaced", named("spaced", files={"values.yaml": "enabled: false"})),
    **below("charts/tagged", named("tagged")),
    **below("charts/other", named("other")),
    **below("charts/unversioned", named("unversioned")),
    **below("charts/_skipped", named("skipped")),
    **below("charts/undeclared", named("undeclared")),
    **below(
        "charts/legacy",
        named(
            "legacy",
            needs("inner"),
            files={
                "requirements.yaml": kubeyaml.dump(
                    {
                        "dependencies": [
                            needs("inner", condition="inner.enabled,global.inner"),
                            needs("leaf", tags=["leaf"]),
                        ]
                    }
                ),
                "values.yaml": "tags: {leaf: false}\nglobal: {inner: true}",
            },
        ),
    ),
    **below("charts/legacy/charts/inner", named("inner")),
    **below("charts/legacy/charts/leaf", named("leaf")),
}


@pytest.mark.parametrize(
    "values",
    [
        "",
        "{plain: {enabled: null}, tags: {b: true, leaf: true}}",
        "{plain: {enabled: 'false'}, global: {second: false, inner: false}}",
        "{renamed: {enabled: false}, nick: {enabled: false}, tagged: {enabled: yes}}",
        "{second: {enabled: false}, legacy: {inner: {enabled: false}}, tags: null}",
        "plain: {enabled: true}\n---\nlegacy: {global: {inner: false}}\n",
    ],
)
def test_the_crds_are_those_of_the_subcharts_that_helm_enables(tmp_path, values):
    published = charts.write(FAMILY, tmp_path / "published")
    assert_loads_like(tmp_path, published, prepare(tmp_path, FAMILY, ARCHIVE, values), values)


def test_a_chart_is_packed_once_and_its_archive_leaves_the_cache_with_it(tmp_path):
    async def scenario():
        cache = Cache(tmp_path / "cache", Limits(cache_bytes=1))
        with cache.use(await store(cache, named("app"))) as root:
            archive = bundle.prepare(root, "one", spec(ARCHIVE), [], tmp_path / "one").path
            packed = archive.stat()
            assert bundle.prepare(root, "two", spec(ARCHIVE), [], tmp_path / "two").path.stat() == packed
        await store(cache, named("other"))
        assert not archive.exists()

    asyncio.run(scenario())
