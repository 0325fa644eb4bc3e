"""Which values of a Helm release an adoption would drop without being told to."""

from collections.abc import Iterator, Sequence

from provisioner.api.names import Object
from provisioner.api.text import keep_head, plural, printable, some_of

_MOST_NAMED = 10
_LONGEST_KEY = 120


def lost_keys(previous: Object, wanted: Object) -> list[str]:
    """The sorted paths, as `helm --set` spells them, of the values that `previous` has and `wanted` is silent about.

    Both are the `config` of a release record. Helm 3 and 4 keep a null there, and omit a `config` that is empty.
    Whatever `wanted` puts in a key's place is deliberate, and so is anything but a map in the place of its parent.
    A null in `previous` can be lost, since it removes a default that would come back. An empty map overrides nothing.
    """
    return sorted(_lost(previous, wanted, ""))


def refusal(keys: Sequence[str]) -> str:
    """Names only keys, because the values may be passwords."""
    named = some_of([keep_head(printable(key), _LONGEST_KEY) for key in keys], _MOST_NAMED)
    them = "them" if keys[1:] else "it"
    return (
        f"The Helm release has {plural(len(keys), 'value')} that the spec does not set, and the adoption would lose "
        f"{them}: {named}. Set {them} in spec.config, or run `kubectl bundle migrate -f FILE`, which writes a "
        "spec that keeps the release's values. To go on without a value, set it to null in a YAML string "
        "(`values: |`), since `kubectl apply` drops a null from an object."
    )


def _lost(previous: Object, wanted: Object, prefix: str) -> Iterator[str]:
    for key, value in previous.items():
        path = prefix + key.replace(".", r"\.")
        if not isinstance(value, dict):
            if key not in wanted:
                yield path
        elif isinstance(below := wanted.get(key, {}), dict):
            yield from _lost(value, below, f"{path}.")
