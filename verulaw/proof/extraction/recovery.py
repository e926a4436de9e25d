"""Error-tolerant parsing of a candidate that may be truncated, a fragment, or partly not Verus."""

from dataclasses import dataclass

from verulaw.limits import LIMITS
from verulaw.proof.outline import build_outline
from verulaw.syntax import NONE, Function, Node, ParseError, parse_file
from verulaw.syntax.expressions import CLAUSE_KEYWORDS, LOOP_KEYWORDS
from verulaw.syntax.items import Parser
from verulaw.syntax.tokens import END, UnbalancedError
from verulaw.syntax.views import RawItem

_CLOSING_BRACKETS = {b"(": b")", b"[": b"]", b"{": b"}"}


@dataclass(frozen=True)
class ParsedCandidate:
    source: bytes  # with its brackets repaired; offsets are those of the candidate
    items: Node
    fragment: Node  # a block of statements or a list of clauses, if there is no function
    first_error: ParseError | None


class _RecoveringParser(Parser):
    """Skips each statement or clause that does not parse."""

    allows_bare_ghost_code = True
    first_error: ParseError | None = None

    def _parse_statement(self, closer: str) -> Node:
        first, depth = self.position, self.depth
        try:
            return super()._parse_statement(closer)
        except ParseError as error:
            self.position, self.depth, self.first_error = first, depth, self.first_error or error
        if self.accept("..."):
            return self.make_node(first, "unread")
        while self.op not in (closer, END) and not self.accept(";"):
            is_block = self.op == "{"
            self.skip()
            if is_block and self.op != "else":
                break
        return self.make_node(first, "unread")

    def parse_clauses(self) -> Node:
        first, clauses = self.position, []
        while self.op in CLAUSE_KEYWORDS:
            start, keyword, parts = self.position, self.take(), []
            while not self._is_at_clause_end():
                parts += self._parse_clause_part()
            clauses.append(self.make_node(start, "clause", keyword, *parts))
        return self.make_node(first, "list", "", *clauses)

    def _is_at_clause_end(self) -> bool:
        is_at_body = self.op == "{" and not self._opens_clause()
        return is_at_body or self.op in CLAUSE_KEYWORDS or self.op in (END, "}", ")", "]", ";")

    def _parse_clause_part(self) -> list[Node]:
        first, depth, parts = self.position, self.depth, []
        try:
            parts = [*self.parse_triggers().children, self.parse_expression(False)]
            is_on_new_line = b"\n" in self.source[self.ends[self.position - 1] : self.starts[self.position]]
            if not (self.op == "," or is_on_new_line or self._is_at_clause_end()):
                raise self.make_error("`,`")
        except ParseError as error:
            self.position, self.depth, self.first_error, parts = first, depth, self.first_error or error, []
            self.skip()
            while self.op != "," and not self._is_at_clause_end():
                self.skip()
        if not self.accept(",") and self.op == ";" and self._is_in_loop_header():
            self.take()
        return parts

    def _is_in_loop_header(self) -> bool:
        """Return whether the cursor is among loop clauses, where a `;` is taken as a comma."""
        preceding = (self.texts[index] for index in range(self.position, -1, -1))
        return next((token for token in preceding if token in ("fn", "by", "invariant")), "") == "invariant"


def parse_candidate(text: str, original: Node) -> ParsedCandidate:
    """Parse `text`, a candidate for the file `original`. Raises ParseError if its brackets cannot be repaired."""
    source, items, error = _repair_brackets(text.encode(errors="replace"))
    unparsed_in_original = {node.text for node in _find_unparsed_functions(original)}
    if unparsed := [node for node in _find_unparsed_functions(items) if node.text not in unparsed_in_original]:
        parser = _RecoveringParser(source)
        items = Node("list", "", tuple(parser.parse_items(END)), 0, len(source))
        error = error or parser.first_error or ParseError("this function does not parse", unparsed[0].start)
    has_function = any(entry.node.kind in ("fn", "verus") for entry in build_outline(items))
    return ParsedCandidate(source, items, NONE if has_function else _parse_fragment(source), error)


def _repair_brackets(source: bytes) -> tuple[bytes, Node, ParseError | None]:
    first_error: ParseError | None = None
    for _ in range(LIMITS.bracket_repair_count):
        try:
            return source, parse_file(source), first_error
        except UnbalancedError as error:
            first_error, offset = first_error or error, error.offset
            if error.opener is not None and source[error.opener] in b"([":
                offset, closer = error.opener, None  # an error within one line is likelier than a missing `}`
            else:
                closer = _CLOSING_BRACKETS.get(source[offset : offset + 1])
            source = source + b"\n" + closer if closer else source[:offset] + b" " + source[offset + 1 :]
        except ParseError as error:  # the reply is truncated inside a comment or string
            first_error, source = first_error or error, source[: error.offset]
    raise first_error or ParseError("the brackets are unbalanced", 0)


def _find_unparsed_functions(items: Node) -> list[Node]:
    nodes = [entry.node for entry in build_outline(items)]
    bodies = [Function(node).body for node in nodes if node.kind == "fn" and Function(node).body.kind == "raw"]
    return bodies + [RawItem(node).tokens for node in nodes if (node.kind, node.text) == ("item", "fn")]


def _parse_fragment(source: bytes) -> Node:
    parser = _RecoveringParser(source + b"\n{}")  # the braces complete a loop that has no body
    if parser.op in LOOP_KEYWORDS:
        return parser.parse_clauses()
    match [statement for statement in parser.parse_statements(END) if statement.start < len(source)]:
        case [Node("stmt", _, (Node("block", "") as block,))]:
            return block
        case statements:
            return Node("block", "", tuple(statements), 0, len(source))
