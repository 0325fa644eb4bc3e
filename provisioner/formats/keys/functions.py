"""What Helm's template functions do with values. One that is not listed is taken to pass on all that it is given."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice, product

from provisioner.formats.keys.shapes import (
    GAP,
    NIL,
    OTHER,
    Collection,
    Key,
    Usage,
    Value,
    Word,
    either,
    names,
    one,
    words,
)
from provisioner.formats.keys.tree import COMPUTED

_MOST_WORDS, _LONGEST_WORD = 32, 200
_VERB = re.compile(r"%[-+# 0-9.]*[a-zA-Z]")


def _set_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


MERGES = _set_of("merge mergeOverwrite")
_TESTS = _set_of(
    "not eq ne lt le gt ge empty all any kindIs kindOf typeIs typeIsLike typeOf contains hasPrefix hasSuffix has "
    "regexMatch deepEqual fail sha1sum sha256sum sha512sum adler32sum"
)
_CHOICES = _set_of("default coalesce and or")
# These return their last argument, in some form that still has its keys.
_CONVERSIONS = _set_of(
    "required deepCopy toYaml toYamlPretty toJson toPrettyJson toRawJson toToml fromYaml fromYamlArray fromJson "
    "fromJsonArray fromToml toString indent nindent trim"
)
_REORDERINGS = _set_of("concat uniq compact rest initial reverse sortAlpha values")


def plain_name(function: str) -> str:
    """`mustMerge` is `merge`, but for how it fails."""
    return function[4].lower() + function[5:] if function.startswith("must") and function[4:] else function


def call(usage: Usage, function: str, arguments: Sequence[Value]) -> Value:
    match function, arguments:
        case "nil", _:
            return NIL
        case _ if function in _TESTS:
            return OTHER
        case _ if function in _CHOICES:
            return either(arguments)
        case _, [*_, subject] if function in _CONVERSIONS:
            is_parsed = function.startswith("from")
            return frozenset(Word(GAP) if is_parsed and isinstance(shape, Word) else shape for shape in subject)
        case "ternary", [yes, no, _]:
            return yes | no
        case "index" | "get", [subject, *path]:
            return _descend(usage, subject, path)
        case "dig", [*path, fallback, subject]:
            return _descend(usage, subject, path) | fallback
        case "hasKey", [subject, name]:
            usage.lookup(subject, name)
            return OTHER
        case "pluck", [name, *subjects]:
            return usage.collect([(COMPUTED, usage.lookup(either(subjects), name))])
        case "pick", [subject, *picked]:
            return usage.collect((name, usage.field(subject, name)) for name in names(either(picked)))
        case "omit" | "unset" | "without", [subject, *dropped]:
            for text in set(names(either(dropped))) - {COMPUTED}:
                usage.field(subject, text)
            return subject
        case "keys" | "len", _:
            usage.items(either(arguments))
            return OTHER
        case "dict", _:
            pairs = zip(arguments[::2], arguments[1::2], strict=False)
            return usage.collect((name, value) for key, value in pairs for name in names(key))
        case "list" | "tuple", _:
            return _list(usage, arguments)
        case "first", [subject]:
            lists = frozenset(shape for shape in subject if isinstance(shape, Collection))
            return usage.field(lists, "0") | usage.items(subject - lists)
        case "last", [subject]:
            return usage.items(subject)
        case "append" | "prepend" | "push", [subject, item]:
            return _reordered(usage, subject) | usage.collect([(COMPUTED, item)])
        case _ if function in _REORDERINGS:
            return _reordered(usage, either(arguments))
        case "set", [target, key, stored]:
            _store(usage, usage.lookup(_keys(target), key), stored)
            return target | usage.collect((name, stored) for name in names(key))
        case _, [target, *sources] if function in MERGES:
            _store(usage, _keys(target), either(sources))
            return either(arguments)
        case "printf", [pattern, subject] if words(pattern) in (["%v"], ["%s"]):
            return subject
    usage.pass_on(either(arguments))
    return _text(usage, function, arguments)


def _descend(usage: Usage, subject: Value, path: Iterable[Value]) -> Value:
    for name in path:
        lists = _keys(subject) if words(name)[0].isdigit() else NIL
        subject = usage.lookup(subject, name) | usage.items(lists)
    return subject


def _list(usage: Usage, items: Iterable[Value]) -> Value:
    return usage.collect((str(index), item) for index, item in enumerate(items))


def _reordered(usage: Usage, subject: Value) -> Value:
    return usage.collect([(COMPUTED, usage.items(subject))])


def _keys(value: Value) -> Value:
    return frozenset(shape for shape in value if isinstance(shape, Key))


def _store(usage: Usage, places: Value, content: Value) -> None:
    """`set` and `merge` may change the values themselves, which another template reads later."""
    for place, source in product(usage.nodes(places), usage.nodes(_keys(content))):
        source.share(place)
    if places:
        usage.pass_on(content - _keys(content))


def _text(usage: Usage, function: str, arguments: Sequence[Value]) -> Value:
    """Templates build the names of keys and of helpers from pieces."""
    if function not in ("print", "printf", "split", "splitList"):
        return OTHER
    choices = list(islice(product(*map(words, arguments)), _MOST_WORDS + 1))
    usage.effort.spend(len(choices) * len(arguments))
    if len(choices) > _MOST_WORDS:
        return OTHER
    return either(_joined_or_split(usage, function, choice) for choice in choices)


def _joined_or_split(usage: Usage, function: str, texts: tuple[str, ...]) -> Value:
    if sum(map(len, texts)) > _LONGEST_WORD:
        return OTHER
    match function, texts:
        case "print", _:
            return one(Word("".join(texts)))
        case "printf", [pattern, *pieces]:
            remaining = iter(pieces)
            return one(Word(_VERB.sub(lambda _: next(remaining, GAP), pattern)))
        case "split" | "splitList", [separator, text] if separator and GAP not in separator + text:
            prefix = "_" if function == "split" else ""  # That one makes a dict.
            parts = enumerate(text.split(separator))
            return usage.collect((f"{prefix}{index}", one(Word(part))) for index, part in parts)
    return OTHER
