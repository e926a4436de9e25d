"""A candidate proof is a set of annotations, each anchored in the user's unmodified source."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache

from verulaw.syntax import NONE, Function, Node, ParseError, parse_expression, parse_statements
from verulaw.syntax.views import Wrapper


class AnnotationKind(StrEnum):
    """The kind of an annotation. Each comment names the source node that `start` and `end` span."""

    EXCEPT_BREAK = "invariant_except_break"  # the loop
    INVARIANT = "invariant"  # the loop
    ENSURES = "ensures"  # the loop, closure or function; on a function it changes the contract
    REQUIRES = "requires"  # the closure or function; on a function it changes the contract
    DECREASES = "decreases"  # the loop or function; it replaces an existing `decreases` clause
    ITERATOR = "iterator"  # the `for` loop; the text is the name for its ghost iterator
    RESULT = "result"  # the closure or function; the text is `name: Type` for its return value
    ATTRIBUTE = "attribute"  # the loop or function
    BEFORE = "before"  # a statement of a block, or a match arm's body; the text is a ghost statement
    AFTER = "after"  # the same, if it yields no value; a missing `;` is supplied
    INSIDE = "inside"  # a block with no statements, or a user's `assert`, which gains or extends its `by` block
    TAIL = "tail"  # a tail expression; the text is `name` or `name: ResultType`, and its child steps can read the name
    ITEM = "item"  # the item after which a new lemma or spec function is inserted
    REMOVE = "remove"  # one loop clause, lemma call or `assume`/`admit()` placeholder statement; the text is empty
    MACRO_EDIT = "macro_edit"  # a span of a `macro_rules!`, which the text replaces; no generator may propose it


ELSE = "else {"  # the text of the step that holds the `else` branch of its parent
PROOF_BLOCK = "proof {"  # the text of a step that only groups others
STEP_KINDS = frozenset({AnnotationKind.BEFORE, AnnotationKind.AFTER, AnnotationKind.INSIDE})
LOOP_CLAUSE_KINDS = (AnnotationKind.EXCEPT_BREAK, AnnotationKind.INVARIANT, AnnotationKind.ENSURES)


@dataclass(frozen=True)
class Annotation:
    """One piece of ghost text.

    A step is written as inside a proof (`assert(p);`, `lemma(x);`, `let y = f(x);`), and rendering adds `proof { }`
    or `ghost` in executable code. A step or item whose text ends in `{` opens a block: it contains the steps that
    have it as their `parent`, and rendering closes it. A TAIL renders as `let name = <tail>; <steps> name`.

    `store/annotation_json.py` defines the stored form.
    """

    kind: AnnotationKind
    file: str
    start: int
    end: int
    text: str
    parent: Annotation | None = None
    order: int = 0  # the rank among annotations with the same kind and anchor
    origin: str = field(default="", compare=False)  # the rule or model strategy that proposed it
    # Its pool is first checked without it. The alias is its key in stored training examples.
    is_low_priority: bool = field(default=False, compare=False, metadata={"alias": "reserve"})
    is_supporting: bool = field(default=False, compare=False)  # only a later step needs it
    term: Node = field(default=NONE, compare=False, repr=False)  # printed as `text`
    comment: str = field(default="", compare=False, repr=False)  # its author's `//` lines, printed above it
    layout: str = field(default="", compare=False, repr=False)  # `text` with its author's line breaks, if it has any

    def __hash__(self) -> int:
        return hash((self.start, self.text, self.order, self.parent and self.parent.text))  # pools hash these often

    @property
    def opens_block(self) -> bool:
        """Whether other annotations can have this one as their `parent`."""
        return self.text.endswith("{") or self.kind is AnnotationKind.TAIL

    @property
    def root(self) -> Annotation:
        """The outermost annotation that contains this one, or this one itself."""
        *_, root = self.iterate_ancestry()
        return root

    @property
    def bound_name(self) -> str:
        """The variable that a RESULT, a TAIL or an ITERATOR names."""
        return self.text.partition(":")[0]

    def get_term(self) -> Node:
        """Return the syntax tree of `text`, which is parsed, once, only if there is no `term`.

        That is the expression of a clause, the tuple of a measure, the item, or the step without its `;` and with its
        block empty. It is NONE for ELSE, and for text that does not parse.
        """
        return self.term or (NONE if self.text == ELSE else _parse_text(self.kind, self.text))

    def iterate_ancestry(self) -> Iterator[Annotation]:
        """Yield this annotation, then each of its ancestors."""
        current: Annotation | None = self
        while current:
            yield current
            current = current.parent


@lru_cache(maxsize=16384)  # every round's pool repeats most of the previous one
def _parse_text(kind: AnnotationKind, text: str) -> Node:
    try:
        if kind not in STEP_KINDS and kind is not AnnotationKind.ITEM:
            return parse_expression(f"({text},)" if kind is AnnotationKind.DECREASES else text)
        statement, *_ = (*parse_statements(close_block(text)), NONE)
    except (ParseError, UnicodeEncodeError):
        return NONE
    return Wrapper(statement).operand if statement.kind == "stmt" else statement


def include_ancestors(annotations: Iterable[Annotation]) -> tuple[Annotation, ...]:
    """Return `annotations` and their ancestors, each once, in order of first appearance."""
    return tuple(
        dict.fromkeys(ancestor for child in annotations for ancestor in reversed(list(child.iterate_ancestry())))
    )


def flatten_proofs(proofs: Mapping[Function, Iterable[Annotation]]) -> tuple[Annotation, ...]:
    """Return the annotations of all `proofs`; a lemma that several share appears once."""
    return tuple(dict.fromkeys(annotation for proof in proofs.values() for annotation in proof))


def replace_texts(
    annotations: Iterable[Annotation], get_text: Callable[[Annotation], str]
) -> dict[Annotation, Annotation]:
    """Map `annotations` and their ancestors to copies with the text `get_text(annotation)`, under copied parents."""
    copies: dict[Annotation, Annotation] = {}
    for annotation in include_ancestors(annotations):  # a parent precedes its children
        text, parent = get_text(annotation), annotation.parent and copies[annotation.parent]
        term = annotation.term if text == annotation.text else NONE
        copies[annotation] = replace(annotation, text=text, parent=parent, term=term)
    return copies


def close_block(text: str) -> str:
    """Return the text of an annotation with the block that it opens, if any, closed."""
    return text + "}" if text.endswith("{") else text
