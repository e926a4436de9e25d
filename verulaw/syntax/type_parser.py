"""The grammar of paths, types and patterns."""

from verulaw.syntax.tokens import Tokens, is_word
from verulaw.syntax.tree import NONE, Node

_FUNCTION_TYPES = ("spec_fn", "FnSpec")


def is_literal(text: str) -> bool:
    return text[0].isdigit() or (len(text) > 1 and text[-1] in "\"'#") or text in ("true", "false")


def is_lifetime(text: str) -> bool:
    return text[0] == "'" and text[-1] != "'"


class TypeParser(Tokens):
    def parse_path(self) -> str:
        """Parse a path in an expression or pattern, where generic arguments follow `::`."""
        start_index = self.position
        self.accept("::")
        while True:
            if self.texts[self.position] == "<":
                self.skip_angles()
            else:
                self.expect_word()
            if self.op != "::" or not (is_word(self.peek(2)) or self.texts[self.position + 2] == "<"):
                return self.join_tokens(start_index) if self.position > start_index + 1 else self.texts[start_index]
            self.take()

    def parse_attributes(self) -> list[Node]:
        attributes: list[Node] = []
        while self.op == "#" and (self.peek() == "[" or self.peek(2) == "["):
            start_index = self.position
            self.skip_to("[")
            self.skip()
            attributes.append(self.make_raw_node(start_index, "attr"))
        return attributes

    def parse_type(self) -> Node:
        with self.enter_nesting():
            start_index = self.position
            if self.accept_mark("&"):
                if is_lifetime(self.op):
                    self.take()
                    self.accept("mut")
                    return self.make_node(start_index, "type", self.join_tokens(start_index), self.parse_type())
                return self.make_node(start_index, "type", "&" + self.accept("mut"), self.parse_type())
            if self.accept("("):
                parts = self.parse_separated(self.parse_type, ")")
                is_parenthesised = len(parts) == 1 and self.texts[self.position - 2] != ","
                return parts[0] if is_parenthesised else self.make_node(start_index, "type", "()", *parts)
            if self.accept("["):
                return self._parse_array_type(start_index)
            if self.op in _FUNCTION_TYPES and self.peek() == "(":
                self.position += 2
                parts = self.parse_separated(self.parse_type, ")")
                result = self.parse_type() if self.accept("->") else Node("type", "()")
                return self.make_node(start_index, "type", "spec_fn", *parts, result)
            if self.op == "$":
                return self.parse_hole()
            return self._parse_opaque_type(start_index) or self._parse_path_type(start_index)

    def parse_hole(self) -> Node:
        """Parse `$0`, a hole of a `build_term` template."""
        start_index = self.position
        self.take()
        return self.make_node(start_index, "hole", self.take())

    def _parse_array_type(self, start_index: int) -> Node:
        element = self.parse_type()
        if self.accept("]"):
            return self.make_node(start_index, "type", "[]", element)
        self.expect(";")
        length_index = self.position
        self.skip_to("]")
        length = self.make_raw_node(length_index)
        self.take()
        return self.make_node(start_index, "type", "[;]", element, length)

    def _parse_opaque_type(self, start_index: int) -> Node:
        """Parse a pointer, trait object, lifetime or constant as a `raw` node; return NONE for any other type."""
        if self.accept("*"):
            self.take()
            self.parse_type()
        elif self.accept("impl", "dyn"):
            while True:
                self.accept("?")
                self.parse_type()
                if not self.accept("+"):
                    break
        elif self.accept("for", "unsafe", "extern"):
            if self.op == "<":
                self.skip_angles()
            elif is_literal(self.op):
                self.take()
            self.parse_type()
        elif self.accept("-") or self.op in ("!", "{") or is_lifetime(self.op) or is_literal(self.op):
            self.skip()
        return self.make_raw_node(start_index)

    def _parse_path_type(self, start_index: int) -> Node:
        self.accept("::")
        while True:
            arguments: list[Node] = []
            if self.texts[self.position] == "<":
                self.skip_angles()
            else:
                name = self.expect_word()
                if self.op == "!" and self.position + 1 in self.closing_index:
                    self.take()
                    self.skip()
                    return self.make_raw_node(start_index)
                if name in ("fn", "Fn", "FnMut", "FnOnce", "proof_fn") and self.op in ("(", "[", "<"):
                    self.skip_to("(")
                    self.skip()
                    if self.accept("->"):
                        self.accept("tracked")
                        self.parse_type()
                    return self.make_raw_node(start_index)
            if self.op == "::" and self.texts[self.position + 2] != "<":
                self.take()
                continue  # joining the path at each segment would be quadratic
            path = self.join_tokens(start_index)
            if self.op == "::":
                self.take()
            if self.op in ("<", "<<") and self._may_have_arguments(path):
                self.position += 1
                arguments = self.parse_separated(self._parse_type_argument, ">")
            if not self.accept("::"):
                return self.make_node(start_index, "type", path, *arguments)

    @staticmethod
    def _may_have_arguments(name: str) -> bool:
        """`x as int < y` compares; no primitive type has arguments."""
        return name not in INTEGER_TYPES and name not in ("char", "bool")

    def _parse_type_argument(self) -> Node:
        start_index = self.position
        argument = self.parse_type()
        if self.accept_mark("=") or self.accept(":"):
            self.parse_type()
            return self.make_raw_node(start_index)
        return argument

    def parse_pattern(self, refutable: bool = True) -> Node:
        """Parse a pattern. If it is `refutable`, a capitalised name is a constant or variant, not a binding."""
        start_index = self.position
        self.accept("|")
        choices = [self.parse_single_pattern(refutable)]
        while self.accept("|"):
            choices.append(self.parse_single_pattern(refutable))
        return choices[0] if len(choices) == 1 else self.make_node(start_index, "or", "", *choices)

    def parse_single_pattern(self, refutable: bool) -> Node:
        with self.enter_nesting():
            start_index = self.position
            if self.op == "$":
                return self.parse_hole()
            if self.accept_mark("&"):
                return self.make_node(
                    start_index, "modified", "&" + self.accept("mut"), self.parse_single_pattern(refutable)
                )
            if modifier := self.accept("mut", "ref"):
                return self.make_node(start_index, "modified", modifier, self.parse_single_pattern(False))
            if self.accept("_"):
                return self.make_node(start_index, "wild")
            if bracket := self.accept("(", "["):
                parts = self.parse_separated(lambda: self.parse_pattern(refutable), ")" if bracket == "(" else "]")
                if bracket == "(" and len(parts) == 1 and self.texts[self.position - 2] != ",":
                    return self.make_node(start_index, "paren", "", *parts)
                return self.make_node(start_index, "tuple" if bracket == "(" else "array", "", *parts)
            lower = NONE if self.op.startswith("..") else self._parse_simple_pattern(refutable)
            if dots := self.accept("..", "..=", "..."):
                has_upper = self.op not in (",", ")", "]", "=>", "|", "if")
                return self.make_node(
                    start_index, "range", dots, lower, self._parse_simple_pattern(True) if has_upper else NONE
                )
            return lower

    def _parse_simple_pattern(self, refutable: bool) -> Node:
        start_index = self.position
        if self.accept("-") or is_literal(self.op):
            self.take()
            return self.make_node(start_index, "lit", self.join_tokens(start_index))
        path = self.parse_path()
        if self.accept("!"):
            self.skip()
            return self.make_raw_node(start_index)
        if self.accept("("):
            return self.make_node(
                start_index, "variant", path, *self.parse_separated(lambda: self.parse_pattern(refutable), ")")
            )
        if self.op == "{" and path.rpartition("::")[2][0].isupper() and self.has_fields():
            self.take()
            return self.make_node(
                start_index, "record", path, *self.parse_separated(lambda: self._parse_field_pattern(refutable), "}")
            )
        if "::" in path or (refutable and path[0].isupper()):
            return self.make_node(start_index, "variant", path)
        name = self.make_node(start_index, "bind", path)
        return (
            self.make_node(start_index, "modified", "@", name, self.parse_single_pattern(refutable))
            if self.accept("@")
            else name
        )

    def has_fields(self) -> bool:
        """Return whether the braces at the cursor could hold a struct's fields rather than statements."""
        next_token, second_token = self.peek(), self.peek(2)
        return next_token in ("}", "..", "ref", "mut", "#") or (
            (is_word(next_token) or next_token.isdigit()) and second_token in (":", ",", "}")
        )

    def _parse_field_pattern(self, refutable: bool) -> Node:
        start_index = self.position
        if self.accept(".."):
            return self.make_node(start_index, "init", "..", NONE)
        if self.peek() == ":":
            name = self.take()
            self.take()
            return self.make_node(start_index, "init", name, self.parse_pattern(refutable))
        pattern = self.parse_single_pattern(False)
        return self.make_node(start_index, "init", self.texts[self.position - 1], pattern)


INTEGER_TYPES = frozenset(
    {"int", "nat"} | {sign + width for sign in "ui" for width in ("8", "16", "32", "64", "128", "size")}
)
