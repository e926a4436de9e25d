"""The members of a set or a map, in terms of what the completed iterations inserted or removed."""

from collections.abc import Iterator

from verulaw.analysis.symbolic_execution import SymbolicState, is_known
from verulaw.generators.invariants.goals import compute_goals
from verulaw.generators.invariants.index_ranges import INDEX, IndexRange
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.logic.algebra import add_constant, simplify_sums, to_polynomial
from verulaw.logic.formulas import GuardedQuantifier, build_conjunction, build_implication, negate_formula
from verulaw.logic.terms import build_quantifier, is_binary, is_method_call
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_name, make_number, replace_terms
from verulaw.syntax.views import Binary

TEMPLATE = Template("members", needs_tactics=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    for view in loop.terms:
        is_collection = view.kind in ("view", "method") and loop.infer_type(view).text in ("Set", "Map")
        if is_collection and loop.is_modified(view) and not loop.is_defined_by_equation(view):
            yield from _CollectionHistory(loop, view).generate_claims()


class _CollectionHistory:
    def __init__(self, loop: LoopContext, view: Node) -> None:
        self._loop, self._view = loop, view
        self._key_type, *self._value_types = loop.infer_type(view).children
        self._initial = loop.get_entry_value(view)
        self._key = make_name("key" if "key" not in loop.context.used_names else loop.context.reserve_fresh_name("key"))

    def generate_claims(self) -> Iterator[Node]:
        loop, view, key = self._loop, self._view, self._key
        for path in loop.iteration_paths:
            update = path.evaluate_term(view)
            while is_method_call(update, "insert", "remove"):
                yield from self._describe_update(path, update)
                update, *_ = update.children
        is_member = self._test_membership(view, key)
        if initial := self._initial:
            was_member = self._test_membership(initial, key)
            yield self._quantify_keys([was_member], is_member)
            yield self._quantify_keys([is_member], was_member)
            if self._value_types:
                yield self._quantify_keys([is_member, was_member], build_term("$0[$2] == $1[$2]", view, initial, key))
        if self._value_types and types.is_integer(self._value_types[0]):
            for counter in loop.bounded_counters[:1]:
                for bound in (
                    counter.term,
                    *(build_term("$0 * $1", counter.term, rate) for rate in self._find_rates()),
                ):
                    yield self._quantify_keys([is_member], build_term("$0[$1] <= $2", view, key, bound))
            yield from self._describe_absent_keys()

    def _find_rates(self) -> list[str]:
        """Return the maximum of each unsigned type that is added to a value of the map and is narrower than it."""
        sums = (
            node for value in self._loop.get_next_values(self._view) for node in value.walk() if is_binary(node, "+")
        )
        addend_types = dict.fromkeys(self._loop.infer_type(addend) for node in sums for addend in node.children)
        return [f"{t.text}::MAX" for t in addend_types if types.is_unsigned(t) and t not in self._value_types]

    def _test_membership(self, view: Node, key: Node) -> Node:
        return Node("method", "contains_key" if self._value_types else "contains", (view, key))

    def _quantify_keys(self, premises: list[Node], claim: Node) -> Node:
        return build_quantifier("forall", {self._key.text: self._key_type}, build_implication(premises, claim))

    def _describe_update(self, path: SymbolicState, update: Node) -> Iterator[Node]:
        """Relate membership to the iterations that performed `update`, in both directions."""
        loop, view, key = self._loop, self._view, self._key
        counter = next((counter for counter in loop.counters if counter.stride in (1, -1) and counter.start), None)
        if not counter or not counter.start:
            return
        # A falling counter is usually decremented before it is used as an index.
        iteration = INDEX if counter.direction > 0 else add_constant(INDEX, 1)
        processed = IndexRange(*(counter.start, counter.term)[:: counter.direction])

        def generalise_term(term: Node) -> Node | None:
            value = simplify_sums(replace_terms(term, {counter.term: iteration}))
            return value if is_known(value) and not loop.is_modified(value) else None

        _, *operands = update.children
        element, *values = map(generalise_term, operands)
        if not element:
            return
        filters = list(filter(None, map(generalise_term, path.conditions)))
        is_member, is_insertion = self._test_membership(view, key), update.text == "insert"
        effect = self._test_membership(view, element)
        effect = effect if is_insertion else negate_formula(effect)
        yield processed.quantify_claim(loop, "forall", build_implication(filters, effect))
        changes = [is_member if is_insertion else negate_formula(is_member)]
        if self._initial:
            was_member = self._test_membership(self._initial, key)
            changes.append(negate_formula(was_member) if is_insertion else was_member)
        cause = [*filters, build_term("$0 == $1", element, key)]
        yield self._quantify_keys(changes, processed.quantify_claim(loop, "exists", build_conjunction(cause)))
        for value in filter(None, values):
            stored = build_term("$0[$1]", view, key)
            yield processed.quantify_claim(
                loop, "forall", build_implication(filters, build_term("$0[$1] == $2", view, element, value))
            )
            if to_polynomial(value) == to_polynomial(INDEX):  # the map stores the index of its key
                bounds = build_term("$0 <= $1 < $2", processed.low, stored, processed.high)
                at_index = replace_terms(build_conjunction(cause), {INDEX: stored})
                yield self._quantify_keys(changes, build_conjunction([bounds, at_index]))
            else:
                written = build_conjunction([*cause, build_term("$0 == $1", stored, value)])
                yield self._quantify_keys(changes, processed.quantify_claim(loop, "exists", written))

    def _describe_absent_keys(self) -> Iterator[Node]:
        """For a candidate `map.contains_key(k) ==> map[k] == total(k)`, yield that an absent key has a total of 0."""
        for candidate in (*self._loop.candidates, *compute_goals(self._loop)):
            forall = GuardedQuantifier.from_forall(candidate, 1)
            if forall and is_binary(forall.claim, "=="):
                key, equation = make_name(forall.variables[0]), Binary(forall.claim)
                is_member = self._test_membership(self._view, key)
                if forall.guards == (is_member,) and equation.left == build_term("$0[$1]", self._view, key):
                    claim = build_term("$0 == $1", equation.right, make_number(0))
                    yield GuardedQuantifier("forall", forall.binders, (negate_formula(is_member),), claim).to_formula()
