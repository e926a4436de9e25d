"""Verus text to tokens, by tree-sitter-rust, and a cursor over them."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import tree_sitter
import tree_sitter_rust

from verulaw.limits import LIMITS
from verulaw.syntax.tree import NONE, Node, ParseError

sys.setrecursionlimit(max(sys.getrecursionlimit(), 20 * LIMITS.max_nesting))

_LANGUAGE = tree_sitter.Language(tree_sitter_rust.language())
# The whole text is read as the body of a macro, since Rust's grammar has nothing else that fits Verus.
_MACRO_PREFIX, _MACRO_SUFFIX = b"m!{\n", b"\n}"
_PREAMBLE = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:#![ \t]*/\w[^\n]*)?")
# The grammar has no `~`, and unlike rustc it ends a comment at a NUL. Brackets are paired here instead, since its
# recovery from many unmatched ones takes quadratic time; only those of a Unicode escape are left to it.
_MASKS = bytes.maketrans(b"~\0()[]{}", b"^ ,,,,,,")
_UNICODE_ESCAPE = re.compile(rb"\\u,(\w+),")
_OPERATOR = re.compile(
    rb"<==>|=~~=|!~~=|==>|<==|===|!==|=~=|!~=|&&&|\|\|\||<<=|>>=|\.\.[=.]?|[-+*/%^&|=!<>]=|&&|\|\||<<|>>|[-=]>|::|."
)
_PUNCTUATION = frozenset("+-*/%^!&|=<>@.,;:#$?~'")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_CLOSERS = frozenset(_BRACKETS.values())
END = "end of input"


class UnbalancedError(ParseError):
    """The bracket at `offset` is unmatched."""

    def __init__(self, message: str, offset: int, opener: int | None = None) -> None:
        super().__init__(message, offset)
        self.opener = opener  # for a closing bracket, the offset of the one that is open there


def _scan_token_spans(source: bytes) -> Iterator[tuple[int, int]]:
    """Yield the span of each token of `source`, comments excepted."""
    masked = _PREAMBLE.sub(lambda preamble: b" " * len(preamble[0]), source).translate(_MASKS)
    masked = _UNICODE_ESCAPE.sub(rb"\\u{\1}", masked)
    cursor = tree_sitter.Parser(_LANGUAGE).parse(_MACRO_PREFIX + masked + _MACRO_SUFFIX).walk()
    while True:
        node = cursor.node
        assert node is not None
        kind = node.type
        if kind.endswith("literal") or kind.endswith("comment") or not cursor.goto_first_child():
            start, end = node.start_byte - len(_MACRO_PREFIX), node.end_byte - len(_MACRO_PREFIX)
            if 0 <= start < end and start < len(source) and not kind.endswith("comment"):
                yield start, end
            while not cursor.goto_next_sibling():
                if not cursor.goto_parent():
                    return


class Tokens:
    """A cursor over tokens. Each punctuation mark is a token; `ops` holds the longest operator that starts at it."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        self.texts: list[str] = []
        self.ops: list[str] = []
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.closing_index: dict[int, int] = {}
        self.position = 0
        self.depth = 0
        try:
            for start, end in _scan_token_spans(source):
                self._add_leaf(source, start, end)
        except UnicodeDecodeError as error:
            raise ParseError("the text is not UTF-8", self.ends[-1] if self.ends else 0) from error
        self._pair_brackets()
        for _ in range(3):  # sentinels for lookahead
            self._append_token(END, END, len(source), len(source))

    def _append_token(self, text: str, op: str, start: int, end: int) -> None:
        self.texts.append(text)
        self.ops.append(op)
        self.starts.append(start)
        self.ends.append(end)

    def _add_leaf(self, source: bytes, start: int, end: int) -> None:
        text = source[start:end].decode()
        if text == '"' or (text[0] == "/" and source.startswith(b"/*", start)):
            raise ParseError(f"this {'comment' if text[0] == '/' else 'string'} is never closed", start)
        if text[0] in _PUNCTUATION and (text[0] != "'" or len(text) == 1):
            for offset, mark in enumerate(text, start):
                operator = _OPERATOR.match(source, offset)
                self._append_token(mark, operator[0].decode() if operator else mark, offset, offset + 1)
        elif self.ends and self.ends[-1] == start and is_word(text) and _accepts_suffix(self.texts[-1]):
            self.texts[-1] = self.ops[-1] = self.texts[-1] + text  # 0int, 'label
            self.ends[-1] = end
        elif text[0].isdigit() and "." in text and self.ops[-1:] == ["."] and self.ops[-2:-1] != [".."]:
            for part in re.finditer(r"\.|[^.]+", text):  # t.0.1 has no float in it
                self._append_token(part[0], part[0], start + part.start(), start + part.end())
        else:
            self._append_token(text, text, start, end)

    def _pair_brackets(self) -> None:
        unclosed: list[int] = []
        for index, text in enumerate(self.texts):
            if text in _BRACKETS:
                unclosed.append(index)
            elif text in _CLOSERS:
                if not unclosed or _BRACKETS[self.texts[unclosed[-1]]] != text:
                    opener = self.starts[unclosed[-1]] if unclosed else None
                    raise UnbalancedError(f"`{text}` closes nothing", self.starts[index], opener)
                self.closing_index[unclosed.pop()] = index
        if unclosed:
            raise UnbalancedError(f"`{self.texts[unclosed[-1]]}` is never closed", self.starts[unclosed[-1]])

    @property
    def op(self) -> str:
        return self.ops[self.position]

    def peek(self, distance: int = 1) -> str:
        return self.ops[self.position + distance]

    def take(self) -> str:
        """Consume one word, literal, bracket or whole operator."""
        op = self.ops[self.position]
        if op is END:
            raise self.make_error("more text")
        self.position += len(op) if self.texts[self.position] in _PUNCTUATION else 1
        return op

    def accept(self, *ops: str) -> str:
        return self.take() if self.ops[self.position] in ops else ""

    def accept_mark(self, mark: str) -> bool:
        """Consume one punctuation character, even the start of a longer operator: the first `>` of `>>`."""
        is_match = self.texts[self.position] == mark
        self.position += is_match
        return is_match

    def expect(self, op: str) -> None:
        if not (self.accept(op) or self.accept_mark(op)):
            raise self.make_error(f"`{op}`")

    def expect_word(self) -> str:
        if not is_word(self.op):
            raise self.make_error("a name")
        return self.take()

    def make_error(self, expected: str) -> ParseError:
        actual = END if self.op is END else f"`{self.op}`"
        return ParseError(f"expected {expected}, found {actual}", self.starts[self.position])

    def increase_depth(self) -> None:
        self.depth += 1
        if self.depth > LIMITS.max_nesting:
            raise ParseError(f"more than {LIMITS.max_nesting} levels of nesting", self.starts[self.position])

    @contextmanager
    def enter_nesting(self) -> Iterator[None]:
        depth = self.depth
        self.increase_depth()
        try:
            yield
        finally:
            self.depth = depth

    def make_node(self, start_index: int, kind: str, text: str = "", *children: Node) -> Node:
        """Return a node that spans the tokens from `start_index` to the cursor."""
        start = self.starts[start_index]
        return Node(kind, text, children, start, self.ends[self.position - 1] if self.position > start_index else start)

    def join_tokens(self, start_index: int) -> str:
        """Return the tokens from `start_index` to the cursor, with normalised spacing."""
        parts: list[str] = []
        for index in range(start_index, self.position):
            if index > start_index and self._needs_space(index):
                parts.append(" ")
            parts.append(self.texts[index])
        return "".join(parts)

    def _needs_space(self, index: int) -> bool:
        previous, text = self.texts[index - 1], self.texts[index]
        if previous in _PUNCTUATION and text in _PUNCTUATION:
            is_adjacent = self.ends[index - 1] == self.starts[index]
            return previous == "," or (
                not is_adjacent and previous + text != ">>" and _may_form_operator(previous + text)
            )
        return previous == "," or not any(
            token in _PUNCTUATION or token in _BRACKETS or token in _CLOSERS for token in (previous, text)
        )

    def make_raw_node(self, start_index: int, kind: str = "raw") -> Node:
        return self.make_node(start_index, kind, self.join_tokens(start_index)) if self.position > start_index else NONE

    def skip(self) -> None:
        """Consume one token, or one bracket pair with its contents."""
        if self.position in self.closing_index:
            self.position = self.closing_index[self.position] + 1
        elif self.op in _CLOSERS:
            raise self.make_error("more text")
        else:
            self.take()

    def skip_to(self, *ops: str) -> None:
        while self.op not in ops:
            self.skip()

    def skip_angles(self) -> None:
        depth = 0
        while True:
            mark = self.texts[self.position]
            if mark in "<>":
                depth += 1 if mark == "<" else -1
                self.position += 1
                if not depth:
                    return
            elif self.op == "->" or mark not in _PUNCTUATION:
                self.skip()
            else:
                self.position += 1

    def parse_separated(self, parse_element: Callable[[], Node], closer: str) -> list[Node]:
        """Parse comma-separated elements, and consume `closer`."""
        elements: list[Node] = []
        while not self.accept_mark(closer):
            elements.append(parse_element())
            if not self.accept_mark(",") and self.texts[self.position] != closer:
                raise self.make_error(f"`,` or `{closer}`")
        return elements


def is_word(text: str) -> bool:
    return text.removeprefix("r#").isidentifier()


def _accepts_suffix(text: str) -> bool:
    """Return whether `text` may be the first part of a token, as in `'label`, `0int` and `pair.0._method()`."""
    return text == "'" or text[0].isdigit() or text[0] == "_"


def _may_form_operator(marks: str) -> bool:
    """Return whether the two adjacent characters `marks` may belong to one operator."""
    return marks[0] in "<>=!&|.:+-*/%^~" and marks[1] in "<>=&|.:~/*"
