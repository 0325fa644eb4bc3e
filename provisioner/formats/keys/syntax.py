"""Go's template language as a tree, with just enough detail to follow where values go. Nothing is rendered."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

_DEEPEST = 60
_LONGEST_LITERAL = 1000
_STEPS_PER_TOKEN = 3  # These stay in memory.
_COMMENT = re.compile(r"(?:-\s+)?/\*")
_TOKEN = re.compile(
    r"""\s*+(?:(?P<close>-?\}\})
    |(?P<token>"(?:[^"\\\n]|\\.)*+"|`[^`]*+`|'(?:[^'\\\n]|\\.)*+'
        |:=|[=,|(]|[-+]?\d[\w.+]*+|(?:\)|\$\w*+|\.\w++)(?:\.\w++)*+|\.|\w++))""",
    re.VERBOSE,
)


class Unreadable(ValueError):
    """It is not a template, or is nested too deeply."""


@dataclass(frozen=True, slots=True)
class Literal:
    text: str


@dataclass(frozen=True, slots=True)
class Chain:
    start: "str | Pipeline"  # The dot, a variable, a function's name, or what stood in brackets.
    fields: tuple[str, ...] = ()


Command = list[Literal | Chain]


@dataclass(frozen=True, slots=True)
class Pipeline:
    commands: list[Command]
    variables: tuple[str, ...] = ()
    declares: bool = False


@dataclass(frozen=True, slots=True)
class Block:
    keyword: str
    subject: Pipeline
    body: "list[Node]" = field(default_factory=list)
    otherwise: "list[Node]" = field(default_factory=list)


class Text:
    """Anything but white space between the actions."""


Node = Text | Pipeline | Block
_TEXT = Text()


@dataclass(frozen=True)
class Template:
    body: list[Node]
    helpers: dict[str, list[Node]]


def parse(text: str, spend: Callable[[int], None]) -> Template:
    template = Template([], {})
    nodes, position = template.body, 0
    opened: list[tuple[list[Node], Block | None]] = []  # Where each `end` leads back to, and what an `else` belongs to.
    while True:
        start = text.find("{{", position)
        if text[position : start if start >= 0 else None].strip() and not (nodes and nodes[-1] is _TEXT):
            nodes.append(_TEXT)
        if start < 0:
            break
        tokens, position = _action(text, start + 2, spend)
        match tokens:
            case [] | ["break" | "continue"]:
                pass
            case ["end"] if opened:
                nodes = opened.pop()[0]
            case ["else", *rest] if opened and (block := opened[-1][1]):
                nodes = block.otherwise
                if rest:
                    nodes.append(block := Block(rest[0], _pipeline(rest[1:])))
                    nodes, opened[-1] = block.body, (opened[-1][0], block)
            case ["end" | "else", *_]:
                raise Unreadable
            case ["if" | "with" | "range" as keyword, *rest]:
                nodes.append(block := Block(keyword, _pipeline(rest)))
                opened.append((nodes, block))
                nodes = block.body
            case ["define" | "block" | "template" as keyword, name, *rest]:
                if keyword != "define":
                    nodes.append(_pipeline(["include", name, "(", *rest, ")"]))
                if keyword != "template":
                    opened.append((nodes, None))
                    nodes = template.helpers.setdefault(name[1:-1], [])
            case _:
                nodes.append(_pipeline(tokens))
    if opened:
        raise Unreadable
    return template


def _action(text: str, position: int, spend: Callable[[int], None]) -> tuple[list[str], int]:
    """The tokens up to the closing braces, and the position after them."""
    if comment := _COMMENT.match(text, position):
        if (end := text.find("*/", comment.end())) < 0:
            raise Unreadable
        position = end + 2
    elif text.startswith("-", position) and text[position + 1 : position + 2].isspace():
        position += 1
    tokens: list[str] = []
    while found := _TOKEN.match(text, position):
        spend(_STEPS_PER_TOKEN)
        position = found.end()
        if found["close"]:
            return tokens, position
        tokens.append(found["token"])
    raise Unreadable


def _pipeline(tokens: list[str]) -> Pipeline:
    return _take_pipeline(tokens[::-1], 0)


def _take_pipeline(stack: list[str], depth: int) -> Pipeline:
    if depth > _DEEPEST:
        raise Unreadable
    variables: tuple[str, ...] = ()
    declares = False
    match stack[:-5:-1]:
        case [first, ",", second, ":=" | "=" as sign]:
            variables, declares = (first, second), sign == ":="
        case [first, ":=" | "=" as sign, *_]:
            variables, declares = (first,), sign == ":="
    del stack[len(stack) - 2 * len(variables) :]
    commands: list[Command] = [[]]
    while stack and not stack[-1].startswith(")"):
        token = stack.pop()
        if token == "|":
            commands.append([])
        elif token == "(":
            inner = _take_pipeline(stack, depth + 1)
            if not stack:
                raise Unreadable
            commands[-1].append(Chain(inner, tuple(stack.pop().split(".")[1:])))
        else:
            commands[-1].append(_operand(token))
    return Pipeline([command for command in commands if command], variables, declares)


def _operand(token: str) -> Literal | Chain:
    if token[0] in "\"`'":
        return Literal(token[1:-1][:_LONGEST_LITERAL])
    if token[0] in "+-0123456789":
        return Literal(token)
    start, *fields = token.split(".")
    return Chain(start or ".", tuple(filter(None, fields)))
