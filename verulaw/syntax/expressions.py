"""The grammar of expressions and clauses."""

from abc import ABC, abstractmethod

from verulaw.syntax.tokens import END, is_word
from verulaw.syntax.tree import NONE, Node, ParseError
from verulaw.syntax.type_parser import TypeParser, is_lifetime, is_literal

ASSIGN, RANGE, IMPLY, COMPARE, CAST, TEST, PREFIX, POSTFIX = 1, 2, 5, 8, 15, 16, 17, 18
PRECEDENCE = {
    op: level
    for level, ops in enumerate(
        (
            "= += -= *= /= %= &= |= ^= <<= >>=",
            ".. ..=",
            "<==>",
            "<==",
            "==>",
            "||",
            "&&",
            "== != < > <= >= === !== =~= !~= =~~= !~~=",
            "|",
            "^",
            "&",
            "<< >>",
            "+ -",
            "* / %",
            "as",
            "is !is has !has matches",
        ),
        ASSIGN,
    )
    for op in ops.split()
}
LOOP_KEYWORDS = frozenset({"invariant", "invariant_except_break", "invariant_ensures", "ensures", "decreases"})
CLAUSE_KEYWORDS = LOOP_KEYWORDS | {
    "requires", "recommends", "default_ensures", "returns", "when", "via", "opens_invariants", "no_unwind"
}  # fmt: skip
_EXPRESSION_TERMINATORS = frozenset({";", ",", ")", "]", "}", "=>", END}) | CLAUSE_KEYWORDS


class ExpressionParser(TypeParser, ABC):
    @abstractmethod
    def _starts_block_like(self) -> bool: ...

    @abstractmethod
    def _parse_block_like(self) -> Node: ...

    @abstractmethod
    def parse_block(self) -> Node: ...

    def parse_expression(self, allow_structs: bool = True, min_precedence: int = ASSIGN) -> Node:
        """Parse operators of `min_precedence` or higher. `allow_structs` is false where a `{` opens a block."""
        depth, start_index = self.depth, self.position
        self.increase_depth()
        if self.op in ("&&&", "|||"):
            result = self._parse_bullets(allow_structs)
        else:
            left = NONE if self.op in ("..", "..=") else self._parse_prefix(allow_structs)
            result = self._parse_operators(start_index, left, allow_structs, min_precedence)
        self.depth = depth
        return result

    def _parse_bullets(self, allow_structs: bool) -> Node:
        start_index, bullet, parts = self.position, self.op, []
        while self.accept(bullet):
            parts.append(self.parse_expression(allow_structs))
        return self.make_node(start_index, "bullets", bullet, *parts)

    def _parse_operators(self, start_index: int, left: Node, allow_structs: bool, min_precedence: int) -> Node:
        while True:
            op = self.op
            if op == "!" and self.peek() in ("is", "has"):
                op += self.peek()
            level = PRECEDENCE.get(op, 0)
            if level < min_precedence:
                return left
            self.increase_depth()
            self.position += op in ("!is", "!has")
            self.take()
            if op == "as":
                left = self.make_node(start_index, "cast", "", left, self.parse_type())
            elif op in ("is", "!is"):
                left = self.make_node(start_index, "is", f"{op} {self.expect_word()}", left)
            elif op == "matches":
                left = self.make_node(start_index, "matches", "", left, self.parse_single_pattern(True))
            elif level == RANGE:
                unbounded = self.op in _EXPRESSION_TERMINATORS or (self.op == "{" and not allow_structs)
                upper = NONE if unbounded else self.parse_expression(allow_structs, level + 1)
                left = self.make_node(start_index, "range", op, left, upper)
            elif level == COMPARE:
                ops, parts = [op], [left, self.parse_expression(allow_structs, level + 1)]
                while PRECEDENCE.get(self.op) == COMPARE:
                    ops.append(self.take())
                    parts.append(self.parse_expression(allow_structs, level + 1))
                left = self.make_node(start_index, "binary" if len(ops) == 1 else "chain", " ".join(ops), *parts)
            else:
                right = self.parse_expression(allow_structs, level if level in (ASSIGN, IMPLY) else level + 1)
                left = self.make_node(start_index, "assign" if level == ASSIGN else "binary", op, left, right)

    def _parse_prefix(self, allow_structs: bool) -> Node:
        start_index, mark = self.position, self.texts[self.position]
        if mark == "#" and (attributes := self.parse_attributes()):
            return self._attach_attributes(start_index, attributes, self.parse_expression(allow_structs, PREFIX))
        if mark in ("-", "!", "*", "&"):
            self.position += 1
            op = mark + self.accept("mut") if mark == "&" else mark
            return self.make_node(start_index, "unary", op, self.parse_expression(allow_structs, PREFIX))
        return self._parse_postfix(start_index, self._parse_atom(allow_structs))

    def _attach_attributes(self, start_index: int, attributes: list[Node], operand: Node) -> Node:
        if [attribute.text for attribute in attributes] == ["#[trigger]"]:
            return self.make_node(start_index, "trigger", "", operand)
        return self.make_node(start_index, "attributed", "", *attributes, operand) if attributes else operand

    def _parse_postfix(self, start_index: int, operand: Node) -> Node:
        while op := self.accept("(", "[", ".", "@", "?", "->", "atomically"):
            self.increase_depth()
            if op == "atomically":
                operand = self.make_node(start_index, "atomically", "", operand, self._parse_closure(True))
            elif op == "(":
                operand = self.make_node(
                    start_index, "call", "", operand, *self.parse_separated(self.parse_expression, ")")
                )
            elif op == "[":
                index = self.parse_expression()
                self.expect("]")
                operand = self.make_node(start_index, "index", "", operand, index)
            elif op == "->":
                operand = self.make_node(start_index, "arrow", self.take(), operand)
            elif op == ".":
                name = self.take() if self.op[0].isdigit() else self.parse_path()
                if not name[0].isdigit() and self.accept("("):
                    operand = self.make_node(
                        start_index, "method", name, operand, *self.parse_separated(self.parse_expression, ")")
                    )
                else:
                    operand = self.make_node(start_index, "field", name, operand)
            else:
                operand = self.make_node(start_index, "view" if op == "@" else "try", "", operand)
        return operand

    def _parse_atom(self, allow_structs: bool) -> Node:
        start_index, op = self.position, self.op
        if op == "$":
            return self.parse_hole()
        if op in ("(", "["):
            return self._parse_bracketed()
        if self._starts_block_like():
            return self._parse_block_like()
        if op in ("forall", "exists", "choose") and self.texts[start_index + 1] == "|":
            return self._parse_quantifier(allow_structs)
        if op == "assert" and self.peek() in ("(", "forall"):
            return self._parse_assertion()
        if self.texts[start_index] == "|" or op in ("move", "proof_fn"):
            return self._parse_closure(allow_structs)
        if self.accept("let"):
            pattern = self.parse_pattern()
            self.expect("=")
            return self.make_node(start_index, "iflet", "", pattern, self.parse_expression(False, COMPARE))
        if self.accept("return", "break", "continue"):
            label = self.make_node(self.position, "word", self.take()) if is_lifetime(self.op) else NONE
            value = NONE if self.op in _EXPRESSION_TERMINATORS else self.parse_expression(allow_structs)
            return self.make_node(start_index, "jump", op, label, value)
        if is_literal(op):
            return self.make_node(start_index, "lit", self.take())
        if not (is_word(op) or op in ("::", "<", "<<")):
            raise self.make_error("an expression")
        path = self.parse_path()
        if self.op == "!" and self.position + 1 in self.closing_index:
            self.take()
            return self.make_node(start_index, "macro", path, self._parse_macro_arguments())
        if self.op == "{" and allow_structs and self.has_fields():
            self.take()
            return self.make_node(
                start_index, "struct", path, *self.parse_separated(self._parse_field_initialiser, "}")
            )
        return self.make_node(start_index, "name", path)

    def _parse_bracketed(self) -> Node:
        start_index, closer = self.position, self.texts[self.closing_index[self.position]]
        self.take()
        if self.accept(closer):
            return self.make_node(start_index, "array" if closer == "]" else "tuple")
        head = self.parse_expression()
        if closer == ")" and self.accept(")"):
            return self.make_node(start_index, "paren", "", head)
        if closer == "]" and self.accept(";"):
            length = self.parse_expression()
            self.expect("]")
            return self.make_node(start_index, "repeat", "", head, length)
        if self.op != closer:
            self.expect(",")
        others = self.parse_separated(self.parse_expression, closer)
        return self.make_node(start_index, "array" if closer == "]" else "tuple", "", head, *others)

    def _parse_macro_arguments(self) -> Node:
        start_index, depth = self.position, self.depth
        if self.op != "{":
            try:
                return self._parse_bracketed()
            except ParseError:
                self.position, self.depth = start_index, depth
        self.skip()
        return self.make_raw_node(start_index)

    def _parse_field_initialiser(self) -> Node:
        start_index = self.position
        if self.accept(".."):
            return self.make_node(start_index, "init", "..", self.parse_expression())
        attributes = self.parse_attributes()
        name = self.take()
        value = self.parse_expression() if self.accept(":") else self.make_node(self.position - 1, "name", name)
        return self.make_node(start_index, "init", name, self._attach_attributes(start_index, attributes, value))

    def parse_parameter(self) -> Node:
        start_index = self.position
        self.parse_attributes()
        if self.op in ("tracked", "ghost") and self.peek() not in (":", ",", ")", "|"):
            self.take()
        mode = self.join_tokens(start_index)
        if self.op == "&" and is_lifetime(self.peek()):
            reference = self.parse_type()  # &'a self
            pattern = self.make_node(
                start_index, "modified", reference.text, self.make_node(self.position - 1, "bind", "self")
            )
        else:
            pattern = self.parse_single_pattern(False)
        return self.make_node(start_index, "param", mode, pattern, self.parse_type() if self.accept(":") else NONE)

    def parse_result(self) -> Node:
        """Parse the return type: `-> T`, `-> (name: T)` or nothing."""
        if not self.accept("->"):
            return NONE
        start_index = self.position
        if self.op == "(":
            self.take()
            while self.op not in (":", ",", ")"):
                self.skip()
            is_named, self.position = self.op == ":", start_index
            if is_named:
                self.take()
                [inner] = self.parse_separated(self.parse_parameter, ")")
                return self.make_node(start_index, "param", inner.text, *inner.children)
        return self.make_node(start_index, "param", self.accept("tracked"), NONE, self.parse_type())

    def _parse_binders(self) -> Node:
        start_index = self.position
        self.expect("|")
        return self.make_node(start_index, "list", "", *self.parse_separated(self.parse_parameter, "|"))

    def parse_triggers(self) -> Node:
        start_index, groups = self.position, []
        while self.op == "#" and self.peek() == "!":
            start = self.position
            self.position += 3
            if self.accept("trigger"):
                groups.append(
                    self.make_node(start, "triggers", "trigger", *self.parse_separated(self.parse_expression, "]"))
                )
            else:
                self.skip_to("]")
                text = self.join_tokens(start + 3)
                self.take()
                groups.append(self.make_node(start, "triggers", text))
        return self.make_node(start_index, "list", "", *groups)

    def _parse_quantifier(self, allow_structs: bool) -> Node:
        start_index, keyword = self.position, self.take()
        binders, triggers = self._parse_binders(), self.parse_triggers()
        return self.make_node(start_index, "quant", keyword, binders, triggers, self.parse_expression(allow_structs))

    def _parse_closure(self, allow_structs: bool) -> Node:
        start_index = self.position
        self.skip_to("|", "||")
        qualifiers = self.join_tokens(start_index)
        binders, result, clauses = self._parse_binders(), self.parse_result(), self.parse_clauses()
        body = self.parse_block() if result or clauses.children else self.parse_expression(allow_structs)
        return self.make_node(start_index, "closure", qualifiers, binders, result, clauses, body)

    def _parse_assertion(self) -> Node:
        start_index = self.position
        self.take()
        if self.op == "forall":
            quantifier = self._parse_quantifier(True)
            conclusion = self.parse_expression() if self.accept("implies") else NONE
            self.expect("by")
            return self.make_node(start_index, "assert_all", "", quantifier, conclusion, self.parse_block())
        self.take()
        condition = self.parse_expression()
        self.accept(",")
        self.expect(")")
        prover = self.parse_prover()
        clauses = self.parse_clauses() if prover else self.make_node(self.position, "list")
        has_block = self.op == "{" if prover else self.accept("by")
        return self.make_node(
            start_index, "assert", prover, condition, clauses, self.parse_block() if has_block else NONE
        )

    def parse_prover(self) -> str:
        if self.op != "by" or self.peek() != "(":
            return ""
        self.position += 2
        name = self.expect_word()
        self.expect(")")
        return name

    def parse_clauses(self) -> Node:
        """Parse clauses such as `requires`. A clause's span includes its trailing comma."""
        start_index, clauses = self.position, []
        while self.op in CLAUSE_KEYWORDS:
            start, keyword = self.position, self.take()
            parts = list(self.parse_triggers().children)
            while self.op not in _EXPRESSION_TERMINATORS and (self.op != "{" or self._opens_clause()):
                parts.append(self.parse_expression(False))
                if not self.accept(","):
                    break
            clauses.append(self.make_node(start, "clause", keyword, *parts))
        return self.make_node(start_index, "list", "", *clauses)

    def _opens_clause(self) -> bool:
        """Return whether the braces at the cursor are a clause, not the body that follows the clauses."""
        after = self.ops[self.closing_index[self.position] + 1]
        return after in CLAUSE_KEYWORDS or (after in (",", "{") and self.texts[self.position - 1] in CLAUSE_KEYWORDS)
