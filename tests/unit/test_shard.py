import pytest

from provisioner.api.shard import Shard


@pytest.mark.parametrize(
    ("selector", "served"),
    [
        ("", "ab-"),
        ("s=a", "a"),
        ("s != a", "b-"),
        ("s in (a, b)", "ab"),
        ("s notin (a),s", "b"),
        ("!s", "-"),
        ("s==b", "b"),
    ],
)
def test_a_selector_means_what_it_does_to_kubectl(selector, served):
    labels = {"a": {"s": "a"}, "b": {"s": "b"}, "-": {}}
    assert "".join(name for name, each in labels.items() if Shard.parse(selector).serves(each)) == served


def test_the_leases_name_is_stable_and_ignores_spelling():
    assert Shard.parse("").name == "bundle-provisioner"
    assert Shard.parse("shard=a, x").name == Shard.parse("x,shard in (a)").name != Shard.parse("shard=b").name
    assert Shard.parse("shard=a").name == "bundle-provisioner-396cd37d"


@pytest.mark.parametrize("selector", ["a b", "a=b,", "!a=b", "a in ()", "a: b"])
def test_a_bad_selector_is_refused(selector):
    with pytest.raises(ValueError, match="not a label selector"):
        Shard.parse(selector)
