"""Follows values through templates: every branch, through variables and helpers, without knowing the values."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from provisioner.formats.keys import functions, syntax
from provisioner.formats.keys.shapes import (
    GAP,
    NIL,
    OTHER,
    Collection,
    Context,
    Key,
    Usage,
    Value,
    Word,
    either,
    one,
    words,
)
from provisioner.formats.keys.syntax import Block, Chain, Command, Literal, Node, Pipeline
from provisioner.formats.keys.tree import COMPUTED, KeyPath

Variables = ChainMap[str, Value]  # One map for each open block. The dot is a variable too.
_MOST_UNROLLED = 40
_TEXT = Word(GAP + GAP)  # Marks an output that has text of the template's own.


class Tracer:
    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._helpers: dict[str, list[list[Node]]] = {}  # Subcharts may each have their own version of a helper.
        self._outputs: dict[tuple[str, Value, KeyPath], Value] = {}
        self._calls: list[str] = []
        self._tpl_contexts = NIL

    def define(self, name: str, body: list[Node]) -> None:
        self._helpers.setdefault(name, []).append(body)

    def render(self, body: list[Node], chart: KeyPath) -> None:
        self._usage.chart = chart
        self._usage.pass_on(self._run(body, one(Context(chart))))

    def render_embedded(self, texts: Iterable[str]) -> None:
        """Values and files that may be templates. We do not know which `tpl` gets which, so each gets every context."""
        self._usage.chart = ()
        for text in texts if self._tpl_contexts else ():
            with suppress(syntax.Unreadable):
                template = syntax.parse(text, self._usage.effort.spend)
                for name, body in template.helpers.items():
                    self.define(name, body)
                self._usage.pass_on(self._run(template.body, self._tpl_contexts))

    def _run(self, body: list[Node], context: Value) -> Value:
        return self._nodes(body, ChainMap({"$": context, ".": context}))

    def _nodes(self, nodes: list[Node], variables: Variables) -> Value:
        """Returns what they print."""
        outputs = []
        for node in nodes:
            if isinstance(node, Block):
                outputs.append(self._block(node, variables.new_child()))
            elif not isinstance(node, Pipeline):
                outputs.append(one(_TEXT))
            elif (value := self._pipeline(node, variables)) and not node.variables:
                outputs.append(value)
        self._usage.effort.spend(len(nodes) + sum(map(len, outputs)))
        return either(outputs) | (OTHER if sum(map(bool, outputs)) > 1 else NIL)

    def _block(self, block: Block, variables: Variables) -> Value:
        subject = self._pipeline(block.subject, variables)
        if block.keyword == "range":
            ways = [(block.body, turns) for turns in self._loops(block.subject.variables, subject)]
        else:
            ways = [(block.body, [{".": subject} if block.keyword == "with" else {}])]
        is_certain = block.keyword == "range" and all(map(_is_unrolled, subject)) and bool(subject)
        if block.otherwise or not is_certain:
            ways.append((block.otherwise, [{}]))
        outputs, endings = [], []
        for nodes, turns in ways:
            self._usage.effort.spend(1 + sum(map(len, variables.maps)) // 8)
            endings.append(own := ChainMap(*map(dict, variables.maps)))
            outputs += [self._nodes(nodes, own.new_child(dict(turn))) for turn in turns]
        for depth, scope in enumerate(variables.maps):
            for name, before in scope.items():
                if any(ending.maps[depth][name] is not before for ending in endings):
                    scope[name] = either(ending.maps[depth][name] for ending in endings)
        return either(outputs)

    def _loops(self, declared: tuple[str, ...], subject: Value) -> list[list[dict[str, Value]]]:
        """The turns of each loop that this may be. A list that the template made is followed item by item."""

        def turn(key: Value, item: Value) -> dict[str, Value]:
            return {".": item, **dict(zip(reversed(declared), (item, key), strict=False))}

        fixed = [shape for shape in subject if isinstance(shape, Collection) and _is_unrolled(shape)]
        loops = [[turn(one(Word(name)), item) for name, item in shape.entries] for shape in fixed]
        if rest := subject.difference(fixed):
            loops.append([turn(OTHER, self._usage.items(rest))])
        return loops or [[turn(OTHER, NIL)]]

    def _pipeline(self, pipeline: Pipeline, variables: Variables) -> Value:
        piped: list[Value] = []
        for command in pipeline.commands:
            piped = [self._command(command, piped, variables)]
        value = either(piped)
        for name in pipeline.variables:
            _scope_of(name, variables, pipeline.declares)[name] = value
        return value

    def _command(self, command: Command, piped: list[Value], variables: Variables) -> Value:
        head, *operands = command
        arguments = [self._operand(operand, variables) for operand in operands] + piped
        self._usage.effort.spend(1 + sum(map(len, arguments)))
        if not (isinstance(head, Chain) and isinstance(head.start, str)) or head.start[0] in ".$":
            self._usage.pass_on(either(arguments))  # Of a method, such as .Files.Get.
            return self._operand(head, variables)
        function = functions.plain_name(head.start)
        value = self._call(function, arguments)
        if operands and (function == "set" or function in functions.MERGES):
            self._change(operands[0], value, either(arguments[1:]), variables)
        return value

    def _change(self, target: Literal | Chain, value: Value, added: Value, variables: Variables) -> None:
        """`set` and `merge` change a dict in place, and it may have more names than this one."""
        if isinstance(target, Literal) or _is_a_new_dict(target):
            return
        is_values = all(isinstance(shape, Key) for shape in self._operand(target, variables))
        if isinstance(target.start, str) and not target.fields:
            _scope_of(target.start, variables)[target.start] = value
            self._usage.lose(NIL if is_values else added)
        elif not is_values:
            self._usage.pass_on(added)

    def _operand(self, operand: Literal | Chain, variables: Variables) -> Value:
        if isinstance(operand, Literal):
            return one(Word(operand.text))
        if isinstance(operand.start, Pipeline):
            value = self._pipeline(operand.start, variables)
        elif operand.start[0] in ".$":
            value = variables.get(operand.start, OTHER)
        else:
            value = self._call(operand.start, [])
        for name in operand.fields:
            value = value if name == "AsMap" else self._usage.field(value, name)
        return value

    def _call(self, function: str, arguments: Sequence[Value]) -> Value:
        match function, arguments:
            case "include", [name, context]:
                return either(self._include(helper, context) for helper in self._helpers_named(name, context))
            case "tpl", [text, context]:
                self._usage.effort.spend(len(self._tpl_contexts) // 8)
                self._tpl_contexts |= context or OTHER
                self._inline(text, context)
                return text
        return functions.call(self._usage, function, arguments)

    def _inline(self, text: Value, context: Value) -> None:
        """A template in a string of a template."""
        for source in words(text):
            if "{{" in source:
                with suppress(syntax.Unreadable):
                    body = syntax.parse(source.replace('\\"', '"'), self._usage.effort.spend).body
                    self._usage.pass_on(self._run(body, context))
                    continue
                self._usage.lose(context | self._usage.field(context, "Values"))

    def _helpers_named(self, name: Value, context: Value) -> list[str]:
        found = []
        for text in words(name):
            if text in self._helpers:
                found.append(text)
            elif text.strip(GAP):
                self._usage.effort.spend(len(self._helpers))
                pattern = text.replace(GAP, "*")
                found += [helper for helper in self._helpers if fnmatchcase(helper, pattern)]
            else:
                self._usage.lose(context | self._usage.field(context, "Values"))
        return found

    def _include(self, name: str, context: Value) -> Value:
        key = name, context, self._usage.chart
        if key in self._outputs:
            return self._outputs[key]
        if name in self._calls:  # A helper that calls itself walks a whole tree.
            self._usage.pass_on(context)
            return OTHER
        self._calls.append(name)
        output = either(self._run(body, context) for body in self._helpers[name])
        self._calls.pop()
        if _TEXT in output:  # Otherwise the caller may parse it again, and take only some of its keys.
            self._usage.pass_on(output)
            output = OTHER
        self._outputs[key] = output
        return output


def _is_unrolled(shape: object) -> bool:
    if not isinstance(shape, Collection) or not 0 < len(shape.entries) <= _MOST_UNROLLED:
        return False
    return all(name != COMPUTED for name, _ in shape.entries)


def _is_a_new_dict(target: Chain) -> bool:
    heads = [command[0] for command in target.start.commands] if isinstance(target.start, Pipeline) else [target]
    makers = ("dict", "deepCopy", "mustDeepCopy", "omit", "pick", "fromYaml", "fromJson")
    return any(isinstance(head, Chain) and head.start in makers for head in heads)


def _scope_of(name: str, variables: Variables, is_new: bool = False) -> dict[str, Value]:
    scope = variables.maps[0] if is_new else next((held for held in variables.maps if name in held), variables.maps[0])
    assert isinstance(scope, dict)
    return scope
