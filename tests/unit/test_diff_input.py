"""Which files `diff` reads, and which bundles `--source` is for."""

import json

import pytest

from provisioner.api.errors import ProvisionerError
from provisioner.cli.bundle.changes import files, local_source
from provisioner.cli.bundle.changes.masking import public_values
from tests.support import charts
from tests.support.git import Repository, source


def bundle(name, origin=None):
    spec = {"provisionerClassName": "core-rukpak-io-helm", "source": origin or {"type": "http", "http": {"url": name}}}
    return {
        "apiVersion": "core.rukpak.io/v1alpha2",
        "kind": "BundleDeployment",
        "metadata": {"name": name},
        "spec": spec,
    }


def names(folder, **options):
    return [body["metadata"]["name"] for body in files.read([str(folder)], print, **options).bundles]


def test_a_folder_is_read_as_kubectl_reads_it(tmp_path):
    given = {
        f"{path}{ending}": json.dumps(bundle(path[-1]))
        for path, ending in (("a", ".yml"), ("b", ".bak"), ("in/c", ".json"))
    }
    charts.write(
        given | {"chart/Chart.yaml": "name: x", "chart/templates/x.yaml": "{{ [", ".git/x.yaml": "["}, tmp_path
    )
    assert names(tmp_path, recursive=False) == ["a"]
    assert names(tmp_path, recursive=True) == ["a", "c"]
    (tmp_path / "a.yml").unlink()
    with pytest.raises(ProvisionerError, match="add -R"):
        names(tmp_path, recursive=False)


@pytest.mark.parametrize("text", ["a: [", json.dumps(bundle("b")) + "\n---\nreplicas: 2"])
def test_a_broken_file_in_a_folder_is_named_and_not_skipped(tmp_path, text):
    charts.write({"a.yaml": json.dumps(bundle("a")), "b.yaml": text}, tmp_path)
    with pytest.raises(ProvisionerError, match=r"b\.yaml"):
        names(tmp_path, recursive=False)


def test_a_checkout_stands_for_its_own_repository_alone(tmp_path):
    checkout = Repository(tmp_path / "deploy")
    ours, theirs = (bundle(name, source(f"https://git.example/team/{name}")) for name in ("ours", "theirs"))
    assert local_source.bundles_for(str(checkout.folder), [ours, bundle("third")]) == {"ours"}
    with pytest.raises(ProvisionerError, match="none is a remote"):
        local_source.bundles_for(str(checkout.folder), [ours, theirs])
    checkout.git("remote", "add", "origin", "git@git.example:team/ours.git")
    assert local_source.bundles_for(str(checkout.folder), [ours, theirs]) == {"ours"}


def test_without_git_a_checkout_must_be_the_one_chart(tmp_path):
    with pytest.raises(ProvisionerError, match="must be a chart"):
        local_source.bundles_for(str(tmp_path), [bundle("a")])
    charts.write(charts.chart(), tmp_path)
    assert local_source.bundles_for(str(tmp_path), [bundle("a")]) == {"a"}
    with pytest.raises(ProvisionerError, match="several sources"):
        local_source.bundles_for(str(tmp_path), [bundle("a"), bundle("b")])


def test_an_old_value_is_shown_only_where_no_secret_can_have_set_it():
    old = {"tag": "1.2", "db": {"url": "old-url", "password": "moved"}, "gone": "dropped", "copy": "dropped"}
    plain = {"tag": "1.3", "db": {"url": "", "password": "now-inline"}, "copy": "x"}
    assert public_values(old, plain, {"db": {"url": "new-url"}}) == {"1.2"}
