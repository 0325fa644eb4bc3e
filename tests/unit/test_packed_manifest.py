import random
import zlib

import pytest

from provisioner.api import manifests, packed_manifest


def config_map(name, text):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{text: {text}}}\n"


def packed(manifest):
    """The bytes, the index, and the text of each object's document."""
    texts = [document.text for document in manifests.split(manifest) for _ in document.refs()]
    return *packed_manifest.pack(manifest, texts), texts


@pytest.mark.parametrize("seed", range(5))
def test_each_document_comes_back_whatever_its_size_and_place(seed):
    dice = random.Random(seed)
    sizes = dice.choices([0, 10, 5_000, 32 << 10, 70_000], k=20)
    documents = [config_map(dice.randrange(9), dice.choice("aé€😀") * size) for size in sizes]
    manifest = manifests.join([text for document in documents for text in (document, "# Nothing but a comment\n")])
    data, index, texts = packed(manifest)
    assert texts == documents
    assert [index.texts(data, [position]) for position in range(20)] == [[text] for text in documents]
    assert zlib.decompress(data).decode() == manifest


def test_a_list_comes_once_for_all_its_items():
    items = ", ".join(f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}" for name in "ab")
    documents = [f"{{apiVersion: v1, kind: List, items: [{items}]}}\n", config_map("c", "")]
    data, index, _ = packed(manifests.join(documents))
    assert index.texts(data, [2, 1, 0]) == documents
