"""The grammar of statements, blocks and control flow."""

from abc import abstractmethod

from verulaw.syntax.expressions import ASSIGN, ExpressionParser
from verulaw.syntax.tokens import is_word
from verulaw.syntax.tree import NONE, Node
from verulaw.syntax.type_parser import is_lifetime

_BLOCK_LIKE = frozenset({"if", "match", "while", "for", "loop", "{", "unsafe"})


class StatementParser(ExpressionParser):
    @abstractmethod
    def starts_item(self) -> bool: ...

    @abstractmethod
    def parse_item(self) -> Node: ...

    def _starts_block_like(self) -> bool:
        op = self.op
        return (
            op in _BLOCK_LIKE
            or (op in ("proof", "const", "async") and self.peek() == "{")
            or (is_lifetime(op) and self.peek() == ":")
        )

    def _parse_block_like(self) -> Node:
        start_index, label = self.position, NONE
        if is_lifetime(self.op):
            label = self.make_node(start_index, "word", self.take())
            self.expect(":")
        if self.accept("if"):
            condition, then, otherwise = self.parse_expression(False), self.parse_block(), NONE
            if self.accept("else"):
                with self.enter_nesting():
                    otherwise = self._parse_block_like() if self.op == "if" else self.parse_block()
            return self.make_node(start_index, "if", "", condition, then, otherwise)
        if self.accept("match"):
            return self.make_node(start_index, "match", "", self.parse_expression(False), *self._parse_arms())
        if keyword := self.accept("while", "for", "loop"):
            pattern = iterator = NONE
            if keyword == "for":
                pattern = self.parse_pattern(False)
                self.expect("in")
                if self.peek() == ":":
                    iterator = self.make_node(self.position, "bind", self.expect_word())
                    self.take()
            head = NONE if keyword == "loop" else self.parse_expression(False)
            return self.make_node(
                start_index, "loop", keyword, label, pattern, iterator, head, self.parse_clauses(), self.parse_block()
            )
        prefix = f"{label.text}:" if label else self.accept("proof", "unsafe", "const", "async")
        return self.make_node(start_index, "block", prefix, *self.parse_block().children)

    def _parse_arms(self) -> list[Node]:
        self.expect("{")
        arms: list[Node] = []
        while not self.accept("}"):
            start_index = self.position
            pattern = self._attach_attributes(start_index, self.parse_attributes(), self.parse_pattern())
            guard = self.parse_expression() if self.accept("if") else NONE
            self.expect("=>")
            arms.append(self.make_node(start_index, "arm", "", pattern, guard, self._parse_leading_expression()))
            self.accept(",")
        return arms

    def _parse_leading_expression(self) -> Node:
        """Parse an expression at the start of a statement, where a block ends it unless `.` or `?` follows."""
        start_index = self.position
        if not self._starts_block_like():
            return self.parse_expression()
        with self.enter_nesting():
            value = self._parse_block_like()
            return (
                self._parse_operators(start_index, self._parse_postfix(start_index, value), True, ASSIGN)
                if self.op in ".?"
                else value
            )

    def parse_block(self) -> Node:
        start_index = self.position
        self.expect("{")
        with self.enter_nesting():
            statements = self.parse_statements("}")
        self.take()
        return self.make_node(start_index, "block", "", *statements)

    def parse_statements(self, closer: str) -> list[Node]:
        statements: list[Node] = []
        while self.op != closer:
            if not self.accept(";"):
                statements += self.parse_statement_group(closer)
        return statements

    def parse_statement_group(self, closer: str) -> list[Node]:
        """Parse one statement, or a macro that stands for several."""
        return [self._parse_statement(closer)]

    def _parse_statement(self, closer: str) -> Node:
        start_index = self.position
        if self.starts_item():
            return self.parse_item()
        attributes = self.parse_attributes()
        if self.accept("let"):
            return self._attach_attributes(start_index, attributes, self._parse_let(self.position - 1))
        if attributes and not self._starts_block_like():
            self.position, attributes = start_index, []
        if self.op == "assert" and self.peek() in ("(", "forall"):
            value = self._parse_assertion()
        else:
            value = self._attach_attributes(
                start_index, attributes, self._parse_macro_statement() or self._parse_leading_expression()
            )
        if self.op not in (";", closer) and self.texts[self.position - 1] != "}":
            raise self.make_error("`;`")
        return self.make_node(start_index, "stmt", self.accept(";"), value)

    def _parse_macro_statement(self) -> Node:
        if not (is_word(self.op) and self.peek() == "!" and self.peek(2) == "{") or self.op in _BLOCK_LIKE:
            return NONE
        return NONE if self.ops[self.closing_index[self.position + 2] + 1] in ".?" else self._parse_atom(True)

    def _parse_let(self, start_index: int) -> Node:
        mode = self.accept("ghost", "tracked") if self.peek() not in ("=", ":", ";") else ""
        pattern_index, pattern = self.position, self.parse_pattern(False)
        declared = self.parse_type() if self.accept(":") else NONE
        value = self.parse_expression() if self.accept_mark("=") else NONE
        otherwise = self.parse_block() if self.accept("else") else NONE
        self.expect(";")
        if otherwise:
            end, self.position = self.position, pattern_index
            pattern, self.position = self.parse_pattern(True), end
        return self.make_node(start_index, "let", mode, pattern, declared, value, otherwise)
