"""A program that boils an index.yaml down to one JSON line per version: `scan.py INDEX LISTING MOST_BYTES [ARRIVED]`.

PyYAML holds the GIL, and loading a large index takes many times its size in memory. So this runs as a child process,
and reads YAML as events instead of building the document.
"""

import gzip
import json
import re
import resource
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

REFUSED, TOO_LARGE, CUT, DISK_FAILED = 3, 4, 5, 6  # Exit codes.

_KEPT = ("version", "urls", "digest", "created", "name", "type", "maintainers", "dependencies", "alias", "<<")
_ALIAS = re.compile(r"[\w-]*", re.ASCII)
_MOST_MEMORY = 512 << 20
# This program imports nothing of ours, and an index is far larger than other YAML. So it has limits of its own.
_DEEPEST = 200
_MOST_ALIASED = 32 << 20  # Characters that aliases may add.
_TOO_DEEP = f"it is nested too deeply, over the limit of {_DEEPEST} levels"
_LONGEST_LINE = 16 << 10
# How Helm's own writer begins an index: sorted keys, and a time in double quotes. It always ends with `generated`.
_AS_HELM_WRITES = re.compile(
    rb"apiVersion: v1\nentries:\n  \S+:\n  - (?:annotations:\n(?:(?: {6}.*)?\n)*    )?apiVersion: v\d\n"
    rb'(?:    appVersion: .*\n)?(?:    condition: .*\n)?    created: "'
)


class _Cut(Exception):
    """YAML has no end marker, so most of an index's beginnings are valid indexes too, with fewer versions."""


class _Input:
    def __init__(self, path: Path, most: int) -> None:
        file = path.open("rb")
        self.is_compressed = file.peek(2).startswith(b"\x1f\x8b")
        self._stream = gzip.GzipFile(fileobj=file) if self.is_compressed else file
        self._most = most

    def read(self, size: int = 1 << 16, /) -> bytes:
        if self._stream.tell() > self._most:
            sys.exit(TOO_LARGE)
        return self._stream.read(size)


class _Reader:
    def __init__(self, stream: _Input, if_open_ended: str) -> None:
        self._stream = stream
        self._if_open_ended = if_open_ended
        self._events = yaml.parse(stream, yaml.CBaseLoader)
        self._anchors: dict[str, tuple[Any, int]] = {}  # Each value, and its length with aliases expanded.
        self._aliased = self._depth = 0
        self._last_end: Any = None

    def entries(self) -> Iterator[tuple[Any, Any]]:
        root = next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None)
        is_index = is_open_ended = False
        for key, value in self._pairs(root):
            is_index |= key == "entries"
            is_open_ended = key == "entries" and not getattr(value, "flow_style", False)
            if key != "entries" or not isinstance(value, yaml.MappingStartEvent):
                self._node(value, keep=False)
                continue
            for name, versions in self._pairs(value):
                if isinstance(versions, yaml.SequenceStartEvent) and not versions.anchor:
                    yield from ((name, self._node(start, keep=True)) for start in self._items())
                elif isinstance(whole := self._node(versions, keep=True), list):
                    yield from ((name, entry) for entry in whole)
        if not is_index:
            raise ValueError("it has no entries")
        while self._stream.read():  # gzip checks its checksum at the end.
            pass
        if is_open_ended and self._if_open_ended:
            raise _Cut(self._if_open_ended)

    def _items(self) -> Iterator[Any]:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ValueError(_TOO_DEEP)
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event
        self._depth -= 1
        self._last_end = event

    def _pairs(self, start: Any) -> Iterator[tuple[Any, Any]]:
        if not isinstance(start, yaml.MappingStartEvent):
            raise ValueError("it is not a YAML mapping")
        for key in self._items():
            yield self._node(key, keep=True), next(self._events)

    def _node(self, event: Any, keep: bool) -> Any:
        value: Any
        if isinstance(event, yaml.AliasEvent):
            value, length = self._anchors.get(event.anchor or "", (None, 0))
            self._aliased += length
            if self._aliased > _MOST_ALIASED:
                raise ValueError(f"its aliases expand to over the limit of {_MOST_ALIASED >> 20} MiB")
            return value
        keep, aliased_before = keep or bool(event.anchor), self._aliased
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [inner for inner in (self._node(item, keep) for item in self._items()) if keep]
        else:
            pairs = ((key, self._node(start, keep and key in _KEPT)) for key, start in self._pairs(event))
            value = {key: inner for key, inner in pairs if key in _KEPT}
            if isinstance(merged := value.pop("<<", None), dict):
                value = merged | value
        if event.anchor:
            last: Any = event if isinstance(event, yaml.ScalarEvent) else self._last_end
            length = last.end_mark.index - event.start_mark.index + self._aliased - aliased_before
            self._anchors[event.anchor] = value, length
        return value


def _entries(path: Path, most: int, is_whole: bool) -> Iterator[tuple[Any, Any]]:
    """Helm too tries JSON first, because not all of it is YAML: an emoji as a surrogate pair, for example."""
    stream, document = _Input(path, most), None
    if (head := stream.read()).lstrip().startswith(b"{"):
        with suppress(ValueError, MemoryError):
            text = b"".join([head, *iter(stream.read, b"")]).decode(errors="replace")
            document = json.loads(text, object_hook=_pruned, parse_int=str, parse_float=str)
    if document and isinstance(charts := document.get("entries"), dict):
        return ((name, entry) for name, entries in charts.items() if isinstance(entries, list) for entry in entries)
    if_open_ended = ""
    if _AS_HELM_WRITES.match(head):
        if_open_ended = "is cut short: Helm wrote it, and its last key, `generated`, is missing; publish it again"
    elif not (is_whole or stream.is_compressed):
        if_open_ended = (
            "may be cut short: the server gave no length, and nothing follows the entries; "
            "have it send Content-Length, or end the index with `generated`"
        )
    return _Reader(_Input(path, most), if_open_ended).entries()


def _pruned(mapping: dict[str, Any]) -> dict[str, Any]:
    is_entry = isinstance(mapping.get("version"), str) and "entries" not in mapping
    return {key: mapping[key] for key in _KEPT if key in mapping} if is_entry else mapping


def _lines(entries: Iterator[tuple[Any, Any]]) -> Iterator[str]:
    """What Helm skips as not valid counts only for a chart that has nothing else, as in a hand-written index."""
    for name, pairs in groupby(entries, key=lambda pair: pair[0]):
        skipped, has_valid = [], False
        for _, entry in pairs:
            if (line := _line(name, entry)) and _is_valid(entry):
                has_valid = True
                yield line
            elif line and not has_valid:
                skipped.append(line)
        yield from () if has_valid else skipped


def _is_valid(entry: dict[str, Any]) -> bool:
    maintainers, dependencies = (
        items if isinstance(items := entry.get(key), list) else [] for key in ("maintainers", "dependencies")
    )
    return (
        re.fullmatch("[^/]+", _text(entry.get("name"))) is not None
        and _text(entry.get("type")) in ("", "application", "library")
        and all(isinstance(item, dict) for item in (*maintainers, *dependencies))
        and all(_ALIAS.fullmatch(_text(dependency.get("alias"))) for dependency in dependencies)
    )


def _line(name: Any, entry: Any) -> str:
    """Empty for an entry without a version."""
    if not isinstance(name, str) or not isinstance(entry, dict):
        return ""
    url = entry["urls"][0] if entry.get("urls") and isinstance(entry["urls"], list) else ""
    row = list(map(_text, [name, entry.get("version"), url, entry.get("digest"), entry.get("created")]))
    line = json.dumps(row) + "\n"
    return line if row[1] and len(line) <= _LONGEST_LINE else ""


def _text(value: Any) -> str:
    return value if isinstance(value, str) and value not in ("null", "~") else ""


def main(index: str, listing: str, most: str, arrived: str = "whole") -> None:
    with suppress(ValueError, OSError):  # Not every system has this limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    room = int(most)
    try:
        with Path(listing).open("w") as output:
            for line in _lines(_entries(Path(index), room, arrived == "whole")):
                room -= output.write(line)
                if room < 0:
                    sys.exit(TOO_LARGE)
        return
    except (_Cut, EOFError) as error:
        print(error if isinstance(error, _Cut) else "is cut short, before the end of its gzip data; publish it again")
        sys.exit(CUT)
    except yaml.MarkedYAMLError as error:  # Its own text quotes the document.
        place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        print(_TOO_DEEP if "nesting depth" in str(error.problem) else f"it is cut short, or is not valid YAML{place}")
    except (yaml.YAMLError, gzip.BadGzipFile, zlib.error):
        print("it is damaged, or not text")
    except OSError as error:
        print(error.errno)
        sys.exit(DISK_FAILED)
    except RecursionError:
        print(_TOO_DEEP)
    except MemoryError:
        print(f"an entry is too large for the limit of {_MOST_MEMORY >> 20} MiB of memory")
    except ValueError as error:
        print(error)
    sys.exit(REFUSED)


if __name__ == "__main__":
    main(*sys.argv[1:])
