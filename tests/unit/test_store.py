import pytest

from driver.base import DriverError
from driver.devices import Layout
from driver.store import Held, State, Store

# Never edit this: nodes have files like it, and every later release must open them.
FORMAT_1 = (
    '{"formatVersion": 1, "layout": {"grouping": "numanode", "reserved": "0"}, "claims": {'
    '"u1": {"namespace": "ns", "name": "a", "cpus": "2-3", "pods": ["p1"]}, '
    '"u2": {"namespace": "ns", "name": "b", "cpus": "5", "pods": []}}}\n'
)


def test_format_1_opens_whole_and_survives_a_save(tmp_path):
    store = Store(tmp_path)
    store.path.write_text(FORMAT_1)
    claims = {
        "u1": Held("ns", "a", frozenset([2, 3]), frozenset(["p1"])),
        "u2": Held("ns", "b", frozenset([5]), frozenset()),
    }
    assert store.load() == State(Layout("numanode", frozenset([0])), claims)
    store.save(store.load())
    assert store.load().claims == claims


@pytest.mark.parametrize(
    "text", ["", FORMAT_1[:90], "[]", "\0\0", FORMAT_1.replace('"5"', '"3"'), FORMAT_1.replace('"5"', "5")]
)
def test_a_damaged_file_is_named_and_kept(tmp_path, text):
    store = Store(tmp_path)
    store.path.write_text(text)
    with pytest.raises(DriverError, match=r"state\.json is damaged"):
        store.load()
    assert store.path.read_text() == text


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "state.json").write_text('{"formatVersion": 2}')
    with pytest.raises(DriverError, match="has format 2"):
        Store(tmp_path).load()


def test_a_second_plugin_cannot_take_the_lock(tmp_path):
    first = Store(tmp_path)
    first.lock()
    with pytest.raises(DriverError, match="Another cpu-driver"):
        Store(tmp_path).lock()
