"""References, pull secrets and layers."""

import base64
import json
import tarfile

import pytest

from provisioner.api.errors import SourceError
from provisioner.sources import layers
from provisioner.sources.limits import Limits
from provisioner.sources.registry import credentials, reference
from provisioner.sources.tree import Tree
from tests.support import charts
from tests.support.charts import link
from tests.support.registry import layer

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("app", ("index.docker.io/library/app", "latest", "")),
        ("app:5000", ("index.docker.io/library/app", "5000", "")),
        ("docker.io/app:1", ("index.docker.io/library/app", "1", "")),
        ("team/app", ("index.docker.io/team/app", "latest", "")),
        ("localhost/app", ("localhost/app", "latest", "")),
        (f"registry:5000/a/b__c:v1@{DIGEST}", ("registry:5000/a/b__c", "v1", DIGEST)),
        (f"[::1]:5000/app@{DIGEST}", ("[::1]:5000/app", "", DIGEST)),
    ],
)
def test_references(text, expected):
    found = reference.parse(text)
    assert (found.name, found.tag, found.digest) == expected


@pytest.mark.parametrize("text", ["a.example/../b", "a.example/b?c", "a.example/", "app:", "me:hunter2@a.example/b"])
def test_bad_references(text):
    with pytest.raises(SourceError, match="not valid") as caught:
        reference.parse(text)
    assert "hunter2" not in str(caught.value)


def test_a_host_without_a_dot_where_a_host_is_certain():
    assert reference.parse("harbor/charts/app", has_host=True).name == "harbor/charts/app"


def test_only_loopback_counts_as_local():
    hosts = ["localhost:1", "127.0.0.2", "[::1]", "[::1]:1", "10.0.0.1", "localhost.example", "127.0.0.1.example"]
    assert [host for host in hosts if reference.parse(f"{host}/app").is_loopback] == hosts[:4]


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        ("app", ["https://index.docker.io/v1/"], "https://index.docker.io/v1/"),
        ("app", ["docker.io"], "docker.io"),
        ("a.example/team/app", ["a.example", "a.example/team", "a.example/team/ap"], "a.example/team"),
        ("a.example/app", ["*.example", "A.example:443"], "A.example:443"),
        ("a.example/app", ["*.example"], "*.example"),
        ("a.b.example/app", ["*.example", "b.example"], None),
        ("a.example:5000/app", ["a.example", "a.*"], None),
        ("[::1]:5000/app", ["[::1]:5000"], "[::1]:5000"),
    ],
)
def test_the_most_specific_entry_of_a_pull_secret(text, keys, expected):
    config = json.dumps({"auths": {key: {"username": "u", "password": key} for key in keys}})
    found = credentials.find("pull", {".dockerconfigjson": config.encode()}, reference.parse(text))
    assert found.authorization == ("Basic " + base64.b64encode(f"u:{expected}".encode()).decode() if expected else "")


@pytest.mark.parametrize("content", [b"hunter2", b"[]", b'{"auths": {"a.example": "hunter2"}}'])
def test_a_damaged_pull_secret(content):
    with pytest.raises(SourceError, match="not a valid Docker config"):
        credentials.find("pull", {".dockerconfigjson": content}, reference.parse("a.example/app"))


@pytest.fixture
def stack(tmp_path):
    def unpack(*contents, **limits):
        paths = [tmp_path / f"layer-{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        tree = Tree(tmp_path / "tree", Limits(**limits))
        layers.unpack(paths, tmp_path, tree)
        tree.finish()
        return {name: content.decode() for name, content in charts.read(tree.root).items()}

    return unpack


def test_whiteouts_hide_only_the_layers_below(stack):
    lower = layer({"a/old": "1", "a/deep/old": "1", "b/old": "1", "c": "1", "d": "1"})
    upper = layer({"a/new": "2", "a/.wh..wh..opq": "", ".wh.b": "", "c": "2", ".wh.c": "", "x/.wh.absent": ""})
    assert stack(lower, layer({}), layer({}, compress=False), upper) == {"a/new": "2", "c": "2", "d": "1"}


def test_files_and_folders_replace_each_other(stack):
    assert stack(layer({"a": "1", "b/c": "1"}), layer({"/a/c": "2", "./b": "2"})) == {"a/c": "2", "b": "2"}


def test_links_start_at_the_images_root(stack, tmp_path):
    (tmp_path / "host-file").write_text("not in the image")
    links = [link("manifests", "/data"), link("up", "../../data/a"), link("hard", "gone", tarfile.LNKTYPE)]
    lower = layer({"data/a": "1", "gone": "2"}, [*links, link("host", str(tmp_path / "host-file"))])
    found = stack(lower, layer({"manifests/b": "3", ".wh.gone": ""}))
    assert found == {"data/a": "1", "data/b": "3", "manifests/a": "1", "manifests/b": "3", "up": "1", "hard": "2"}


def test_a_base_images_clutter_is_left_out(stack):
    clutter = [link(f"bin/tool{each}", "bin/busybox", tarfile.LNKTYPE) for each in range(50)]
    clutter += [link("dev/null", "", tarfile.CHRTYPE), link("loop", "loop"), link("opt/self", "."), link("lost", "x")]
    found = stack(layer({"bin/busybox": "x" * 100, "manifests/a": "1"}, clutter), unpacked_bytes=1000)
    assert sorted(found) == ["bin/busybox", "manifests/a"]


@pytest.mark.parametrize(
    ("limits", "flag"), [({"files": 3}, "--max-files"), ({"unpacked_bytes": 30}, "--max-unpacked")]
)
def test_the_limits_are_on_all_layers_together(stack, limits, flag):
    with pytest.raises(SourceError, match=flag):
        stack(*[layer({"a": "x" * 10, "b": "x" * 10})] * 2, **limits)


def test_links_cannot_multiply_folders_without_end(stack):
    links = [link(f"d{level}/{name}", f"/d{level + 1}") for level in range(40) for name in "ab"]
    with pytest.raises(SourceError, match="--max-files"):
        stack(layer({}, links), files=500)
