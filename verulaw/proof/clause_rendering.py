"""Rendering of the clauses of a function, loop or closure, and of the name of its result or iterator."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

from verulaw.project.crate import Crate
from verulaw.project.edits import Edit
from verulaw.project.support import has_conditional_loop_feature
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.attribute_form import AttributeForm
from verulaw.proof.layout import NEXT_COMMA, Layout, Line
from verulaw.syntax import Function, Loop, Node, format_node
from verulaw.syntax.attribute_syntax import has_spec_attribute
from verulaw.syntax.views import Closure

BINDING_KINDS = (AnnotationKind.RESULT, AnnotationKind.ITERATOR)
_CLAUSE_ORDER = (
    "requires", "recommends", "invariant_except_break", "invariant", "invariant_ensures", "ensures", "default_ensures",
    "returns", "decreases", "when", "via", "opens_invariants", "no_unwind",
)  # fmt: skip
# In a `#[verus_spec]`, Verus expects `invariant` before `invariant_except_break`.
_ATTRIBUTE_CLAUSE_ORDER = tuple(dict.fromkeys(("invariant", *_CLAUSE_ORDER)))


class ClauseRenderer:
    def __init__(self, layout: Layout, literals: Mapping[Annotation, str], crate: Crate) -> None:
        """`literals` has the text of the activation literal of each guarded annotation."""
        self._crate = crate
        self.layout = layout
        self.literals = literals

    def render_result_name(self, owner: Node, annotation: Annotation) -> Iterator[Edit]:
        signature = Function(owner) if owner.kind == "fn" else Closure(owner)
        if result := signature.result:
            yield self.layout.insert_text(result.start, f"({annotation.bound_name}: ", annotation)
            yield self.layout.insert_text(result.end, ")", annotation)
        else:
            offset = min(signature.parameter_list.end, _get_clause_list(owner).start)
            yield self.layout.insert_text(offset, f" -> ({annotation.text})", annotation)

    def render_clauses(self, owner: Node, group: list[Annotation]) -> Iterator[Edit]:
        body = owner.last_child
        end = body.start if body else owner.end - 1
        yield from self._edit_clause_list(_get_clause_list(owner), group, _CLAUSE_ORDER, owner.start, end)
        if owner.kind == "closure" and body.kind != "block":
            yield self.layout.insert_text(body.start, "{ ")
            yield self.layout.insert_text(body.end, " }")

    def render_spec_attribute(self, owner: Node, group: list[Annotation], form: AttributeForm) -> Iterator[Edit]:
        """Add the clauses and the name in `group` to the `#[verus_spec]` of `owner`, or to a new one."""
        layout, clauses = self.layout, _get_clause_list(owner)
        binding = next((f"{member.bound_name} =>" for member in group if member.kind in BINDING_KINDS), "")
        if not has_spec_attribute(owner):
            start = Function(owner).qualifier_list.start if owner.kind == "fn" else owner.start
            _, lines_by_offset = self._plan_clause_edits(clauses, group, _ATTRIBUTE_CLAUSE_ORDER, start)
            needs_cfg = owner.kind == "loop" and has_conditional_loop_feature(self._crate)
            lines = form.wrap_in_spec_attribute(binding, lines_by_offset[start], needs_cfg)
            yield from layout.insert_before(start, lines, layout.get_indent(start))
            return
        has_parentheses = layout.source[clauses.start - 1 : clauses.start] == b"("
        separator = " " if binding and clauses.start < clauses.end and layout.source[clauses.start] > ord(" ") else ""
        yield layout.insert_text(clauses.start, ("" if has_parentheses else "(") + binding + separator)
        yield from self._edit_clause_list(clauses, group, _ATTRIBUTE_CLAUSE_ORDER, clauses.start, clauses.end)
        if not has_parentheses:
            yield Edit(layout.file, clauses.end, clauses.end + 1, f"){chr(layout.source[clauses.end])}")

    def _edit_clause_list(
        self, clause_list: Node, group: list[Annotation], order: Sequence[str], start: int, end: int
    ) -> Iterator[Edit]:
        """Apply `group` to `clause_list`, whose header begins at the offset `start` and ends at `end`."""
        layout, indent = self.layout, self.layout.get_indent(start)
        edits, lines_by_offset = self._plan_clause_edits(clause_list, group, order, end)
        yield from edits
        for offset, lines in lines_by_offset.items():
            if lines:
                next_indent = indent if offset == end else indent + layout.indent_unit
                yield from layout.insert_before(offset, lines, indent, next_indent)

    def _plan_clause_edits(
        self, clause_list: Node, group: list[Annotation], order: Sequence[str], end: int
    ) -> tuple[list[Edit], dict[int, list[Line]]]:
        """Return the edits of the existing clauses, and the new lines by the offset that they precede."""
        layout, clauses, edits = self.layout, clause_list.children, list[Edit]()
        removals = {annotation.start: annotation for annotation in group if annotation.kind is AnnotationKind.REMOVE}
        lines_by_offset: dict[int, list[Line]] = defaultdict(list)
        for rank, keyword in enumerate(order):
            added = [annotation for annotation in group if annotation.kind == keyword]
            existing = next((clause for clause in clauses if clause.text == keyword), None)
            offset = next((clause.start for clause in clauses if order.index(clause.text) > rank), end)
            if keyword == "decreases" and added:
                text = self._print_measure(added, existing.children if existing else ())
                if existing and existing.children:
                    start = next(iter(existing.children)).start
                    edits.append(Edit(layout.file, start, existing.last_child.end, text, added[0]))
                else:
                    lines_by_offset[offset].append(Line(1, f"decreases {text},", added[0]))
                continue
            if existing:
                for part in existing.children:
                    if correction := self._find_correction(part, removals.get(part.start), added):
                        edits.append(Edit(layout.file, part.start, part.end, correction.text, correction))
                        added.remove(correction)
                        del removals[part.start]
                edits += self._edit_existing_clause(existing, removals, bool(added))
            elif added:
                lines_by_offset[offset].append(Line(1, keyword))
            lines_by_offset[offset] += [Line(2, f"{self._print_condition(clause)},", clause) for clause in added]
        return edits, lines_by_offset

    def _find_correction(self, part: Node, removal: Annotation | None, added: list[Annotation]) -> Annotation | None:
        """Return the added clause that closely resembles the removed `part`, and so takes its position."""
        if not removal or removal in self.literals:
            return None
        by_text = {clause.text: clause for clause in added if clause not in self.literals}
        return next((by_text[text] for text in get_close_matches(format_node(part), by_text, n=1, cutoff=0.75)), None)

    def _print_condition(self, annotation: Annotation) -> str:
        literal = self.literals.get(annotation)
        return f"{literal} ==> ({annotation.text})" if literal else annotation.text

    def _edit_existing_clause(
        self, clause: Node, removals: Mapping[int, Annotation], is_extended: bool
    ) -> Iterator[Edit]:
        layout, kept = self.layout, []
        for part in clause.children:
            removal = removals.get(part.start)
            if removal and removal not in self.literals:
                comma = NEXT_COMMA.match(layout.source, part.end)
                yield layout.remove_span(part.start, comma.end() if comma and not comma[0].strip(b" ,") else part.end)
                if comma and comma[0].strip(b" ,"):
                    yield layout.remove_span(comma.end() - 1, comma.end())
                continue
            kept.append(part)
            if removal:
                yield layout.insert_text(part.start, f"!{self.literals[removal]} ==> (", removal)
                yield layout.insert_text(part.end, ")", removal)
        if is_extended and kept and not NEXT_COMMA.match(layout.source, kept[-1].end):
            yield layout.insert_text(kept[-1].end, ",")
        if clause.children and not kept and not is_extended:
            yield layout.remove_span(clause.start, clause.start + len(clause.text))

    def _print_measure(self, measures: list[Annotation], user_measure: Sequence[Node]) -> str:
        """Print the first of `measures`; with activation literals the first active one, or else `user_measure`."""
        if measures[0] not in self.literals:
            return measures[0].text
        tuples = [*(measure.get_term().children for measure in measures), user_measure]
        conditions = [*(f"if {self.literals[measure]} " for measure in measures), ""]
        return ", ".join(
            " else ".join(
                f"{condition}{{ ({format_node(parts[index]) if index < len(parts) else '0int'}) as int }}"
                for condition, parts in zip(conditions, tuples, strict=True)
            )
            for index in range(max(map(len, tuples)))
        )


def _get_clause_list(owner: Node) -> Node:
    if owner.kind == "closure":
        return Closure(owner).clause_list
    return Function(owner).clauses if owner.kind == "fn" else Loop(owner).clauses
