"""Textual expansion of `macro_rules!`, which records where each part of the result is in the macro's definition.

It has no hygiene and does not expand nested invocations, so only Verus's own expansion gives a verdict.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from verulaw.syntax.items import Parser
from verulaw.syntax.tokens import END, is_word
from verulaw.syntax.tree import ParseError

Argument = str | list["Argument"]  # a list has one entry for each round of a repetition
_REPETITION_OPERATORS = ("*", "+", "?")


@dataclass(frozen=True)
class Piece:
    """A part of an expansion. The span is that of the text, or of its metavariable, in the definition."""

    text: bytes
    start: int
    end: int
    arguments: Mapping[str, Argument] | None = None  # those in scope, if `text` is the definition's own


@dataclass(frozen=True)
class _Element:
    """A token, a metavariable with its fragment specifier, or a repetition with its separator and operator."""

    start: int
    end: int
    text: str
    variable: str = ""
    repeated: "_Sequence | None" = None
    operator: str = ""


@dataclass(frozen=True)
class _Sequence:
    """The contents of a pair of brackets."""

    start: int
    end: int
    elements: Sequence[_Element]

    def iterate_variables(self) -> Iterator[str]:
        for element in self.elements:
            yield from element.repeated.iterate_variables() if element.repeated else filter(None, [element.variable])


class MacroRules:
    def __init__(self, definition: bytes) -> None:
        """`definition` is the text of the item. Raises ParseError."""
        self._source, self._rules, parser = definition, [], Parser(definition)
        parser.skip_to("macro_rules")
        self.keyword_offset = parser.starts[parser.position]
        parser.take()
        parser.expect("!")
        self.name = parser.expect_word()
        parser.take()
        while parser.position in parser.closing_index:
            matcher = _read_sequence(parser, is_matcher=True)
            parser.expect("=>")
            self._rules.append((matcher, _read_sequence(parser, is_matcher=False)))
            parser.accept(";")

    def expand_invocation(self, arguments: bytes) -> list[Piece] | None:
        """Expand the first rule that matches `arguments`, the text between the invocation's brackets."""
        for matcher, transcriber in self._rules:
            with suppress(ParseError):
                bindings = _match_sequence(matcher, parser := Parser(arguments))
                if parser.op is END:
                    return list(self._transcribe_sequence(transcriber, bindings))
        return None

    def _transcribe_sequence(self, sequence: _Sequence, bindings: Mapping[str, Argument]) -> Iterator[Piece]:
        offset = sequence.start
        for element in (element for element in sequence.elements if element.variable or element.repeated):
            yield Piece(self._source[offset : element.start], offset, element.start, bindings)
            offset = element.end
            if element.repeated:
                yield from self._transcribe_repetition(element, element.repeated, bindings)
            elif isinstance(value := {"crate": "crate", **bindings}.get(element.variable), str):
                yield Piece(value.encode(), element.start, element.end)
            else:
                raise ParseError(f"`${element.variable}` has no single value", element.start)
        yield Piece(self._source[offset : sequence.end], offset, sequence.end, bindings)

    def _transcribe_repetition(
        self, element: _Element, sequence: _Sequence, bindings: Mapping[str, Argument]
    ) -> Iterator[Piece]:
        lists = {name: value for name in sequence.iterate_variables() if isinstance(value := bindings.get(name), list)}
        for index, values in enumerate(zip(*lists.values(), strict=False)):
            yield Piece(f"{element.text if index else ''} ".encode(), element.start, element.end)
            yield from self._transcribe_sequence(sequence, {**bindings, **dict(zip(lists, values, strict=True))})


def _read_sequence(parser: Parser, is_matcher: bool) -> _Sequence:
    if parser.position not in parser.closing_index:
        raise parser.make_error("a bracket")
    closing_index, start, elements = parser.closing_index[parser.position], parser.ends[parser.position], []
    parser.position += 1
    while parser.position < closing_index:
        offset, text = parser.starts[parser.position], parser.texts[parser.position]
        parser.position += 1
        variable, repeated, operator = "", None, ""
        if text == "$" and parser.op == "(":
            with parser.enter_nesting():
                repeated, separator_index = _read_sequence(parser, is_matcher), parser.position
            while parser.position < closing_index and parser.texts[parser.position] not in _REPETITION_OPERATORS:
                parser.position += 1
            parser.position += parser.texts[parser.position + 1] == "*"  # as in `$( .. )+*`
            text, operator = parser.join_tokens(separator_index), parser.texts[parser.position]
            parser.position += 1
        elif text == "$":
            variable = parser.expect_word()
            text = parser.expect_word() if is_matcher and parser.accept_mark(":") else ""
        elements.append(_Element(offset, parser.ends[parser.position - 1], text, variable, repeated, operator))
    parser.position = closing_index + 1
    return _Sequence(start, parser.starts[closing_index], elements)


def _match_sequence(sequence: _Sequence, parser: Parser) -> dict[str, Argument]:
    """Consume the tokens that match `sequence`. Raises ParseError."""
    bindings: dict[str, Argument] = {}
    for element in sequence.elements:
        if element.repeated:
            rounds = list(_match_repetition(element, element.repeated, parser))
            if element.operator == "+" and not rounds:
                raise parser.make_error("a repetition")
            bindings |= {name: [values[name] for values in rounds] for name in element.repeated.iterate_variables()}
        elif element.variable:
            bindings[element.variable] = _read_fragment(parser, element.text)
        elif not parser.accept_mark(element.text):
            raise parser.make_error(f"`{element.text}`")
    return bindings


def _match_repetition(element: _Element, sequence: _Sequence, parser: Parser) -> Iterator[dict[str, Argument]]:
    separator, end_index = "", parser.position
    with suppress(ParseError):
        while not separator or parser.accept(separator):
            bindings = _match_sequence(sequence, parser)
            if parser.position == end_index:
                break
            separator, end_index = element.text, parser.position
            yield bindings
            if element.operator == "?":
                break
    parser.position = end_index


def _read_fragment(parser: Parser, specifier: str) -> str:
    start_index, needs_parentheses = parser.position, False
    if specifier in ("ty", "path"):
        parser.parse_type()
    elif specifier in ("expr", "literal"):
        expression = parser.parse_expression()
        needs_parentheses = specifier == "expr" and expression.kind not in ("lit", "name")
        if specifier == "literal" and not all(node.kind in ("lit", "unary") for node in expression.walk()):
            raise parser.make_error("a literal")
    elif specifier == "item":
        parser.parse_item()
    elif specifier in ("pat", "pat_param"):
        parser.parse_pattern()
    elif specifier == "meta":
        parser.skip_to("]", ",", END)
    elif specifier == "vis":
        if parser.accept("pub") and parser.op == "(":
            parser.skip()
    elif specifier == "ident" and not is_word(parser.op):
        raise parser.make_error("a name")
    else:
        parser.skip()
    text = parser.join_tokens(start_index)
    return f"({text})" if needs_parentheses else text
