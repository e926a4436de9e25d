"""The grammar of items, and the entry points of the parser."""

from functools import cached_property, lru_cache

from verulaw.syntax.attribute_syntax import AttributeSyntaxParser
from verulaw.syntax.expressions import CLAUSE_KEYWORDS
from verulaw.syntax.state_machines import build_state_module, is_state_machine_macro
from verulaw.syntax.tokens import END, is_word
from verulaw.syntax.tree import NONE, Node, ParseError
from verulaw.syntax.type_parser import is_literal

_QUALIFIERS = frozenset(
    "pub open closed uninterp spec proof exec axiom broadcast tracked ghost default const async unsafe extern".split()
)
_KEYWORDS = frozenset("fn impl trait mod struct enum union static type use group global assume_specification".split())
_ENDS_AT_SEMICOLON = ("use", "global", "assume_specification", "type", "static")


class Parser(AttributeSyntaxParser):
    read_bodies = True

    @cached_property
    def _verus_macro_names(self) -> set[str]:
        """The macros whose contents are Verus items, including each name that `use verus as NAME` introduces."""
        triples = zip(self.texts, self.texts[1:], self.texts[2:], strict=False)
        aliases = (alias for name, keyword, alias in triples if name == "verus" and keyword == "as")
        return {"verus", "verus_", "verus_impl", "verus_trait_impl", *aliases}

    def starts_item(self) -> bool:
        start_index = self.position
        if self.op == "#" and self.peek() == "!":
            return True
        self.parse_attributes()
        qualified = self._parse_qualifiers().children
        keyword, following = self.op, self.peek()
        self.position = start_index
        if keyword == "macro_rules" or (qualified and qualified[-1].text == "const" and following == ":"):
            return True
        return keyword in _KEYWORDS and (is_word(following) or keyword in ("impl", "use")) and following != "is"

    def parse_items(self, closer: str) -> list[Node]:
        items: list[Node] = []
        while self.op != closer:
            if not self.accept(";"):
                items.append(self.parse_item())
        return items

    def parse_item(self) -> Node:
        start_index = self.position
        if self.op == "#" and self.peek() == "!":
            self.skip_to("[")
            self.skip()
            return self.make_raw_node(start_index, "attr")
        with self.enter_nesting():
            attributes = self.make_node(start_index, "list", "", *self.parse_attributes())
            qualifiers = self._parse_qualifiers()
            keyword, keyword_index = self.op, self.position
            try:
                with self.enter_item(attributes):
                    parsed = self._parse_known_item(start_index, attributes, qualifiers)
            except ParseError:
                parsed = NONE
            if parsed:
                return parsed
            self.position = keyword_index
            self.skip_to(*((";",) if keyword in _ENDS_AT_SEMICOLON else (";", "{")), "}", END)
            if self.op not in ("}", END) or self.position == start_index:
                self.skip()
            return self.make_node(start_index, "item", keyword, self.make_raw_node(start_index))

    def _parse_qualifiers(self) -> Node:
        start_index, words = self.position, []
        while self.op in _QUALIFIERS:
            start, word = self.position, self.take()
            if (word in ("pub", "open", "spec") and self.op == "(") or (word == "extern" and is_literal(self.op)):
                self.skip()
            words.append(self.make_raw_node(start, "word"))
        return self.make_node(start_index, "list", "", *words)

    def _parse_known_item(self, start_index: int, attributes: Node, qualifiers: Node) -> Node:
        if self.accept("fn"):
            return self.desugar_function(self._parse_function(start_index, attributes, qualifiers))
        if self.op in ("impl", "trait"):
            return self._parse_impl_or_trait(start_index, attributes)
        if self.accept("mod"):
            name = self.expect_word()
            with self.enter_syntax(in_verus=self.in_verus):
                items = NONE if self.accept(";") else self._parse_item_list()
            return self.make_node(start_index, "mod", name, attributes, qualifiers, items)
        if self.op in ("struct", "enum"):
            return self._parse_datatype(start_index)
        if self.accept("type"):
            name, header, generics = self.expect_word(), self.make_raw_node(start_index), self._parse_generics()
            self.expect("=")
            type_ = self.parse_type()
            self.expect(";")
            return self.make_node(start_index, "alias", name, header, generics, type_)
        if self.accept("static") or (qualifiers.children and qualifiers.children[-1].text == "const"):
            return self._parse_constant(start_index)
        path = self.parse_path()
        if self.accept("!") and self.position in self.closing_index:
            if path.rpartition("::")[2] in self._verus_macro_names:
                with self.enter_syntax(in_verus=True):
                    items = self._parse_item_list()
                return self.make_node(start_index, "verus", path, *attributes.children, *items.children)
            if is_state_machine_macro(path):
                with self.enter_syntax(in_verus=True):
                    module = self._parse_state_machine()
                return self.make_node(start_index, "verus", path, *attributes.children, module)
            self.skip()
            return self.make_node(start_index, "item", "macro", self.make_raw_node(start_index))
        return NONE

    def _parse_state_machine(self) -> Node:
        """Parse the macro's brackets, which contain `attributes Name<generics> where .. { items }`."""
        closer = self.texts[self.closing_index[self.position]]
        self.take()
        header_index = self.position
        self.parse_attributes()
        name, generics = self.expect_word(), self._parse_generics()
        self.skip_to("{")
        header, members = self.make_raw_node(header_index), self._parse_item_list()
        end_index = self.position
        declarations = [member for member in members.children if (member.kind, member.text) == ("item", "fields")]
        if not declarations:
            raise self.make_error("`fields`")
        self.position = self.texts.index("fields", self.starts.index(declarations[0].start, header_index)) + 1
        fields, self.position = self._parse_fields(), end_index
        self.expect(closer)
        self.accept(";")
        return build_state_module(name, header, generics, fields, members)

    def _parse_item_list(self) -> Node:
        start_index = self.position
        if start_index not in self.closing_index:
            raise self.make_error("`{`")
        self.take()
        items = self.parse_items(self.texts[self.closing_index[start_index]])
        self.take()
        return self.make_node(start_index, "list", "", *items)

    def _parse_generics(self) -> Node:
        """Parse generic parameters. The node's text includes the bounds, and its children are the names."""
        start_index = self.position
        if self.texts[start_index] != "<":
            return NONE
        self.skip_angles()
        end, names, self.position = self.position, [], start_index + 1
        while self.position < end - 1:
            self.parse_attributes()
            self.accept("const")
            names.append(self.make_node(self.position, "word", self.take()))
            while self.position < end - 1 and not self.accept(","):
                self.skip_angles() if self.texts[self.position] == "<" else self.skip()
        self.position = end
        return self.make_node(start_index, "generics", self.join_tokens(start_index), *names)

    def _parse_where_clause(self) -> Node:
        start_index = self.position
        if self.op == "where":
            self.skip_to("{", ";", "by", "atomically", *CLAUSE_KEYWORDS)
        return self.make_raw_node(start_index)

    def _parse_function(self, start_index: int, attributes: Node, qualifiers: Node) -> Node:
        name, generics, opening = self.expect_word(), self._parse_generics(), self.position
        self.expect("(")
        parameters = self.make_node(opening, "list", "", *self.parse_separated(self.parse_parameter, ")"))
        result, bounds_index = self.parse_result(), self.position
        self.parse_prover()
        self._parse_where_clause()
        self.parse_prover()
        if self.accept("atomically"):
            self.skip_to("{")
            self.skip()
            self.accept(",")
        bounds, clauses = self.make_raw_node(bounds_index), self.parse_clauses()
        body = NONE if self.accept(";") else self._parse_body()
        return self.make_node(
            start_index, "fn", name, attributes, qualifiers, generics, parameters, result, bounds, clauses, body
        )

    def _parse_body(self) -> Node:
        """Parse a body. On a syntax error return it raw, with the error as its child, so that parsing continues."""
        start_index, depth = self.position, self.depth
        if self.op != "{":
            raise self.make_error("the function's body")
        if not self.read_bodies:
            self.skip()
            return self.make_node(start_index, "raw")
        try:
            return self.parse_block()
        except ParseError as error:
            self.position, self.depth = self.closing_index[start_index] + 1, depth
            return self.make_node(
                start_index, "raw", self.join_tokens(start_index), Node("error", str(error), (), error.offset)
            )

    def _parse_impl_or_trait(self, start_index: int, attributes: Node) -> Node:
        kind, trait = self.take(), NONE
        if kind == "trait":
            name, generics, self_type = self.expect_word(), self._parse_generics(), Node("type", "Self")
        else:
            generics = self._parse_generics()
            self.accept("!")
            self_type = self.parse_type()
            if self.accept("for"):
                trait, self_type = self_type, self.parse_type()
            referent = self_type
            while referent.text.startswith("&"):
                referent = referent.children[0]
            name = referent.text.rpartition("::")[2]
        self.skip_to("{")
        return self.make_node(
            start_index,
            kind,
            name,
            attributes,
            self.make_raw_node(start_index),
            generics,
            trait,
            self_type,
            self._parse_item_list(),
        )

    def _parse_datatype(self, start_index: int) -> Node:
        keyword, name, generics = self.take(), self.expect_word(), self._parse_generics()
        self._parse_where_clause()
        if keyword == "enum":
            self.expect("{")
            cases = self.parse_separated(self._parse_variant, "}")
        else:
            cases = [self.make_node(self.position, "case", name, *self._parse_fields())]
            if self.texts[self.position - 1] != "}":
                self._parse_where_clause()
                self.expect(";")
        return self.make_node(start_index, "datatype", name, self.make_raw_node(start_index), generics, *cases)

    def _parse_variant(self) -> Node:
        self.parse_attributes()
        variant = self.make_node(self.position, "case", self.expect_word(), *self._parse_fields())
        self.skip_to(",", "}")
        return variant

    def _parse_fields(self) -> list[Node]:
        bracket = self.accept("{", "(")
        fields = (
            self.parse_separated(lambda: self._parse_field(bracket == "{"), "}" if bracket == "{" else ")")
            if bracket
            else []
        )
        return [
            Node("init", field.text or str(index), field.children, field.start, field.end)
            for index, field in enumerate(fields)
        ]

    def _parse_field(self, is_named: bool) -> Node:
        self.parse_attributes()
        if self.accept("pub") and self.op == "(" and self.peek() in ("crate", "super", "in", "self"):
            self.skip()
        if self.peek() != ":":
            self.accept("ghost", "tracked")
        start_index, name = self.position, ""
        if is_named:
            name = self.expect_word()
            self.expect(":")
        return self.make_node(start_index, "init", name, self.parse_type())

    def _parse_constant(self, start_index: int) -> Node:
        self.accept("mut")
        name, header = self.expect_word(), self.make_raw_node(start_index)
        self.expect(":")
        declared, value_index = self.parse_type(), self.position
        if self.accept_mark("="):
            value = self.parse_expression()
            self.expect(";")
        else:
            self.parse_clauses()
            self.skip()
            value = self.make_raw_node(value_index)
        return self.make_node(start_index, "const", name, header, declared, value)


def parse_file(source: bytes, *, bodies: bool = True) -> Node:
    """Return a `list` of items. Only unbalanced brackets and invalid UTF-8 raise; unrecognised syntax stays raw."""
    parser = Parser(source)
    parser.read_bodies = bodies
    return Node("list", "", tuple(parser.parse_items(END)), 0, len(source))


@lru_cache(maxsize=8192)
def parse_statements(text: str) -> tuple[Node, ...]:
    return tuple(Parser(text.encode()).parse_statements(END))


@lru_cache(maxsize=8192)
def parse_expression(text: str) -> Node:
    parser = Parser(text.encode())
    expression = parser.parse_expression()
    if parser.op is not END:
        raise parser.make_error("the end of the expression")
    return expression


@lru_cache(maxsize=1024)
def parse_type(text: str) -> Node:
    return Parser(text.encode()).parse_type()
