"""The fuzzing targets, on a few seeded inputs. `make fuzz` gives each ten minutes."""

import pytest

from tests import fuzz
from tests.fuzz import mutations


@pytest.mark.parametrize("name", fuzz.NAMES)
def test_a_parser_keeps_its_properties(name):
    target = fuzz.load(name)
    for data in mutations.inputs(target, 200):
        try:
            target.check(data)
        except Exception as error:
            error.add_note(f"The input was {data!r}")
            raise
