"""Extraction of the attributes, result names, contracts and loop clauses that a candidate changes."""

from collections.abc import Sequence

from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, AnnotationKind
from verulaw.proof.equivalence import is_trigger_list, is_tuning, normalise_ranges, normalise_syntax
from verulaw.proof.extraction.alignment import find_common_subsequence
from verulaw.proof.extraction.collector import Anchor, AnnotationCollector
from verulaw.syntax import NONE, Loop, Node, format_node
from verulaw.syntax.function import get_clause_expressions
from verulaw.syntax.printer import format_condition
from verulaw.syntax.terms import make_name
from verulaw.syntax.views import Parameter, Wrapper

_TERMINATION_KEYWORDS = ("decreases", "via")  # a `via` lemma only helps to prove termination, and Verus verifies it
_MAX_QUOTE_LENGTH = 60


def quote_node(node: Node) -> str:
    text = format_node(node) or node.text
    return f"`{text if len(text) <= _MAX_QUOTE_LENGTH else text[: _MAX_QUOTE_LENGTH - 3] + '...'}`"


class ClauseExtractor:
    """In each method, `old` is from the original and `new` is the corresponding part of the candidate."""

    def __init__(self, collector: AnnotationCollector, is_fragment: bool = False) -> None:
        self.collector = collector
        self.is_fragment = is_fragment  # text that a fragment lacks is omitted, not removed

    def record_renames(self, old: Node, new: Node) -> None:
        for old_binding, new_binding in zip(old.find("bind"), new.find("bind"), strict=False):
            if old_binding != new_binding:
                self.collector.renames[new_binding.text] = make_name(old_binding.text)

    def compare_attributes(self, target: Node, old: Sequence[Node], new: Sequence[Node]) -> None:
        collector = self.collector
        for attribute in (attribute for attribute in new if attribute not in old):
            text = attribute.text
            if not is_tuning(text):
                collector.add_difference(target, attribute, f"the attribute `{text}` could change what Verus checks")
            elif target.kind in ("fn", "loop") and "verifier" in text:
                collector.add_annotation(
                    Anchor(AnnotationKind.ATTRIBUTE, target), text.replace("#!", "#", 1), attribute
                )
        for attribute in old:
            if attribute not in new and not is_tuning(attribute.text):
                collector.add_difference(attribute, NONE, f"the attribute `{attribute.text}` is dropped")

    def compare_results(self, owner: Node, old: Node, new: Node, new_owner: Node) -> None:
        if old == new:
            return
        keeps_type = not old or (new and not Parameter(old).pattern and Parameter(old).type_ == Parameter(new).type_)
        if keeps_type and Parameter(new).pattern and not (old.text or new.text):
            self.collector.add_annotation(Anchor(AnnotationKind.RESULT, owner), format_node(new), new)
            return
        self.collector.add_difference(owner, new or new_owner, "the result's name or type is changed")
        self.record_renames(old, new)

    def compare_contracts(self, owner: Node, old: Node, new: Node, subject: str) -> None:
        collector = self.collector
        self.compare_measures(owner, old, new)
        keywords = dict.fromkeys(clause.text for clause in (*old.children, *new.children))
        for keyword in (keyword for keyword in keywords if keyword not in _TERMINATION_KEYWORDS):
            old_parts, new_parts = _get_clause_parts(old, keyword), _get_clause_parts(new, keyword)
            keys = ([normalise_ranges(normalise_syntax(part)) for part in parts] for parts in (old_parts, new_parts))
            pairs = dict(find_common_subsequence(*keys))
            added = [part for index, part in enumerate(new_parts) if index not in pairs.values()]
            if lost := [part for index, part in enumerate(old_parts) if index not in pairs]:
                change = f"{quote_node(lost[0])} {f'becomes {quote_node(added[0])}' if added else 'is dropped'}"
                collector.add_difference(lost[0], added[0] if added else NONE, f"{subject} is changed: {change}")
                continue
            for part in added:
                if keyword in (AnnotationKind.REQUIRES, AnnotationKind.ENSURES):
                    collector.add_annotation(
                        Anchor(AnnotationKind(keyword), owner), collector.print_expression(part), part
                    )
                else:
                    collector.add_difference(owner, part, f"{subject} gains a `{keyword}` clause")

    def compare_measures(self, owner: Node, old: Node, new: Node) -> None:
        collector = self.collector
        old_parts, new_parts = _get_clause_parts(old, "decreases"), _get_clause_parts(new, "decreases")
        if new_parts and old_parts != new_parts:
            text = ", ".join(map(collector.print_expression, new_parts))
            collector.add_annotation(Anchor(AnnotationKind.DECREASES, owner), text, new_parts[0])
        for part in () if new_parts or self.is_fragment else old_parts:
            collector.add_annotation(Anchor(AnnotationKind.REMOVE, part), "", NONE)

    def compare_loop_clauses(self, loop: Node, new: Node) -> None:
        collector, old = self.collector, Loop(loop).clauses
        self.compare_measures(loop, old, new)
        for clause in new.children:
            if clause.text not in (*LOOP_CLAUSE_KINDS, "decreases") and clause not in old.children:
                collector.add_difference(loop, clause, f"a loop has no `{clause.text}` clause")
        for kind in LOOP_CLAUSE_KINDS:
            old_parts = [(format_condition(part), part) for part in get_clause_expressions(old, kind)]
            new_parts = {collector.print_expression(part): part for part in _get_clause_parts(new, kind)}
            old_texts = {text for text, _ in old_parts}
            for text, part in new_parts.items():
                for conjunct in () if text in old_texts else _split_conjuncts(part):
                    collector.add_annotation(Anchor(kind, loop), collector.print_expression(conjunct), conjunct)
            for text, part in old_parts:
                if text not in new_parts and not self.is_fragment:
                    collector.add_annotation(Anchor(AnnotationKind.REMOVE, part), "", NONE)


def _get_clause_parts(clauses: Node, keyword: str) -> list[Node]:
    """Return the expressions under `keyword`. A clause that is meaningful without expressions represents itself."""
    is_flag = keyword in ("no_unwind", "opens_invariants")
    return [
        part
        for clause in clauses.children
        if clause.text == keyword
        for part in clause.children or ((clause,) if is_flag else ())
        if not is_trigger_list(part)
    ]


def _split_conjuncts(node: Node) -> list[Node]:
    inner = Wrapper(node).operand if node.kind == "paren" else node
    if inner.kind in ("binary", "bullets") and inner.text in ("&&", "&&&") and not inner.find("matches"):
        return [conjunct for child in inner.children for conjunct in _split_conjuncts(child)]
    return [inner if inner.kind in ("binary", "chain", "quant") else node]
