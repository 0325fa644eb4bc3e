"""Which values an adoption would lose, and how it says so."""

import pytest

from provisioner.api.lost_values import lost_keys, refusal

DATABASE = {"db": {"password": "hunter2", "port": 5432}}


@pytest.mark.parametrize(
    ("previous", "wanted", "lost"),
    [
        ({}, DATABASE, []),
        (DATABASE, DATABASE, []),
        ({"z": 1, **DATABASE}, {}, ["db.password", "db.port", "z"]),
        (DATABASE, {"db": {"port": 1}}, ["db.password"]),
        (DATABASE, {"db": {}}, ["db.password", "db.port"]),
        (DATABASE, {"db.password": "x", "db.port": 1}, ["db.password", "db.port"]),
        ({"a": "", "b": 0, "c": False, "d": []}, {}, ["a", "b", "c", "d"]),
        ({"hosts": [{"name": "a"}, {"name": "b"}]}, {}, ["hosts"]),
        ({"labels": {"example.com/team": "a"}}, {}, [r"labels.example\.com/team"]),
    ],
)
def test_a_value_that_the_spec_is_silent_about_is_lost(previous, wanted, lost):
    assert lost_keys(previous, wanted) == lost


@pytest.mark.parametrize("instead", [None, "", False, [], "external", {"password": None, "port": {"number": 1}}])
def test_whatever_takes_the_place_of_a_value_or_of_its_parent_is_deliberate(instead):
    assert lost_keys(DATABASE, {"db": instead}) == []


def test_a_null_is_lost_because_the_default_would_come_back():
    assert lost_keys({"probe": {"httpGet": None}}, {}) == ["probe.httpGet"]
    assert lost_keys({"probe": {"httpGet": None}}, {"probe": {"httpGet": None}}) == []


def test_an_empty_map_has_no_value_to_lose():
    assert lost_keys({"resources": {}, "pod": {"annotations": {}}}, {}) == []


def test_the_refusal_names_the_keys_and_the_ways_out():
    message = refusal(lost_keys(DATABASE, {}))
    assert "2 values" in message
    assert ": db.password, db.port. " in message
    assert all(way in message for way in ("spec.config", "null", "kubectl bundle migrate"))


def test_the_refusal_is_bounded():
    message = refusal([f"key{number}" + "x" * 5000 for number in range(3000)])
    assert "and 2,990 more" in message
    assert len(message) < 2000
