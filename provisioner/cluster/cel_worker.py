"""cel.py's child process. It answers one JSON line for each that it reads, and ends with its input."""

import json
import re
import resource
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_optional, ext_strings

MOST_MEMORY = 256 << 20
_EXTENSIONS = [ext_optional.ExtOptional(), ext_strings.ExtStrings()]
_compile = lru_cache(maxsize=256)(cel.NewEnv(variables={"object": cel.Type.DYN}, extensions=_EXTENSIONS).compile)
_compile_value = lru_cache(maxsize=256)(cel.NewEnv(variables={"cluster": cel.Type.DYN}, extensions=_EXTENSIONS).compile)
_LARGEST_VALUE = 16 << 10  # As JSON. It must fit into one line of the pipe's reader.


def _value(expression: str, cluster: dict[str, Any] | None) -> dict[str, Any]:
    try:
        program = _compile_value(expression)
    except RuntimeError as error:
        return {"invalid": _tidy(str(error))}
    if cluster is None:
        return {"result": {"value": None}}
    try:
        result = program.eval(data={"cluster": cluster})
        if str(result.type()) == "ERROR":
            return {"result": _tidy(result.value())}
        text = json.dumps(result.plain_value(), allow_nan=False)
    except RuntimeError as error:
        is_optional = str(error).startswith("Unimplemented type")
        return {"result": "it gives an optional value; add .orValue()" if is_optional else _tidy(str(error))}
    except (TypeError, ValueError):
        return {"result": "it gives something that values cannot hold; wrap it in string()"}
    if len(text) > _LARGEST_VALUE:
        return {"result": f"it gives more than {_LARGEST_VALUE >> 10} KiB"}
    return {"result": {"value": json.loads(text)}}


def answer(expression: str, body: dict[str, Any] | None, wanted: str = "BOOL") -> dict[str, Any]:
    if wanted == "VALUE":
        return _value(expression, body)
    expected = "true or false" if wanted == "BOOL" else "text"
    try:
        program = _compile(expression)
    except RuntimeError as error:
        return {"invalid": _tidy(str(error))}
    if str(program.return_type()) not in (wanted, "DYN"):
        return {"invalid": f"it gives {str(program.return_type()).lower()}, not {expected}"}
    if body is None:
        return {"result": True}
    try:
        value = program.eval(data={"object": body})
    except RuntimeError as error:
        return {"result": _tidy(str(error))}
    if str(value.type()) == wanted:
        return {"result": bool(value.value()) if wanted == "BOOL" else {"text": value.value()[:1000]}}
    return {
        "result": _tidy(value.value())
        if str(value.type()) == "ERROR"
        else f"it gives {str(value.type()).lower()}, not {expected}"
    }


def _tidy(message: str) -> str:
    text = re.sub(r"^[A-Z_]+: (?:ERROR: )?| \[[A-Z_]+\]$| \(in container ''\)", "", message.partition("\n")[0])
    return re.sub(r"^<input>:(\d+):(\d+):", r"line \1, column \2:", text).replace(" : ", ": ")[:500]


def main() -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    print(flush=True)
    for line in sys.stdin.buffer:
        question = json.loads(line)
        signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))  # CPU time, so a busy machine refuses nothing.
        print(json.dumps(answer(*question)), flush=True)
        signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    main()
