"""The work of a repair, counted in documents."""

import asyncio

from provisioner.api import manifests
from provisioner.api.release import Revision
from provisioner.cluster.roster import Roster
from provisioner.helm import content
from provisioner.reconcile.checks import drift


def test_one_object_of_3000_is_had_by_parsing_one_document(monkeypatch):
    documents = [f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: part-{number}}}\n" for number in range(3000)]
    fields = {"chart": {}, "info": {}, "manifest": manifests.join(documents)}
    record = content.Content(content.pack(fields)).record(Revision(1, "deployed", {}, 0, "1", "uid"))
    parsed, parse = [], manifests.yaml_nodes.first
    monkeypatch.setattr(manifests.yaml_nodes, "first", lambda text, *more: parsed.append(text) or parse(text, *more))

    lost = record.objects[2345]
    found = asyncio.run(drift._manifests(record, Roster(record.objects, "shop", None), {lost}))
    assert found == {lost: {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "part-2345"}}}
    assert parsed == [documents[2345]]
