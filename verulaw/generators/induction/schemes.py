"""Lemma statements and induction schemes. Terms may be erased or elaborated, as long as one caller is consistent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from verulaw.logic.formulas import get_conjuncts, negate_formula
from verulaw.logic.sequences import Slice
from verulaw.logic.terms import APPLICATIONS, get_arguments, is_binary, strip_casts
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Function, Node, format_node
from verulaw.syntax.terms import get_function_name, unwrap_block
from verulaw.syntax.views import Binary, Impl

Substitution = tuple[tuple[str, Node], ...]
"""The parameters that a recursive call changes, with their new values."""
RecursiveCall = tuple[tuple[Node, ...], Substitution]
"""The path condition of a recursive call, and its substitution."""


@dataclass(frozen=True)
class LemmaStatement:
    parameters: Scope
    requires: tuple[Node, ...]
    ensures: tuple[Node, ...]
    triggers: tuple[tuple[Node, ...], ...] = ()  # alternative groups; a lemma that has some is `broadcast`

    @property
    def bounds(self) -> list[Binary]:
        """The conjuncts of `requires` that are comparisons by `<` or `<=`."""
        return [Binary(c) for clause in self.requires for c in get_conjuncts(clause) if is_binary(c, "<", "<=")]


@dataclass(frozen=True)
class InductionScheme:
    """The `decreases` measure of a proof, and the calls that give its induction hypotheses."""

    measure: tuple[Node, ...]
    calls: tuple[RecursiveCall, ...]

    @property
    def changed(self) -> set[str]:
        return {variable for _, substitution in self.calls for variable, _ in substitution}


def find_recursive_calls(
    body: Node, function_name: str, negate_condition: Callable[[Node], Node] = negate_formula
) -> Iterator[tuple[tuple[Node, ...], Node]]:
    """Yield the path condition and the node of each call of `function_name` in `body`, except under a binder."""

    def is_recursive_call(term: Node) -> bool:
        return term.kind in APPLICATIONS and get_function_name(term) == function_name

    def visit_term(term: Node, conditions: tuple[Node, ...]) -> Iterator[tuple[tuple[Node, ...], Node]]:
        match term:
            case Node("quant" | "closure"):
                return
            case Node("if", _, (condition, then_branch, else_branch)):
                yield from visit_term(condition, conditions)
                yield from visit_term(unwrap_block(then_branch), (*conditions, condition))
                yield from visit_term(unwrap_block(else_branch), (*conditions, negate_condition(condition)))
                return
            case Node("binary", "==>" | "||" as operator, (left, _)) if not any(map(is_recursive_call, left.walk())):
                conditions = (*conditions, left if operator == "==>" else negate_condition(left))
            case Node("binary", "&&", (left, _)) if not any(map(is_recursive_call, left.walk())):
                calls = filter(is_recursive_call, term.walk())
                arguments = {strip_casts(argument) for call in calls for argument in get_arguments(call)}
                conditions = (*conditions, *(c for c in get_conjuncts(left) if _ensures_descent(c, arguments)))
            case _ if is_recursive_call(term):
                yield conditions, term
        for child in term.children:
            yield from visit_term(child, conditions)

    return visit_term(body, ())


def _ensures_descent(term: Node, arguments: set[Node]) -> bool:
    """Return whether `term` tests a variant, or is a strict upper bound on an element among `arguments`."""
    if is_binary(term, "<"):
        return (bounded := strip_casts(Binary(term).left)) in arguments and bool(bounded.find("index"))
    return term.kind == "is" or (term.kind == "method" and term.text.startswith("is_") and len(term.children) == 1)


def merge_duplicate_calls(calls: Sequence[RecursiveCall]) -> tuple[RecursiveCall, ...]:
    """Return one call for each substitution, under the conditions that all its occurrences share.

    If they share none, as when two functions test for the same variant differently, the first one's are kept.
    """
    shared: dict[Substitution, tuple[Node, ...]] = {}
    for conditions, substitution in calls:
        previous = shared.get(substitution, conditions)
        shared[substitution] = tuple(condition for condition in previous if condition in conditions) or previous
    return tuple((conditions, substitution) for substitution, conditions in shared.items())


def format_lemma_header(
    lemma_name: str,
    generics: str,
    statement: LemmaStatement,
    scheme: InductionScheme,
    format_clause: Callable[[Node], str],
) -> str:
    """Return the text of a lemma up to and including the opening brace of its body."""
    parameters = ", ".join(f"{variable}: {format_node(type_)}" for variable, type_ in statement.parameters.items())
    lines = [f"{'broadcast ' if statement.triggers else ''}proof fn {lemma_name}{generics}({parameters})"]
    triggers = [f"        #![trigger {', '.join(map(format_node, group))}]" for group in statement.triggers]
    for keyword, prefix, clauses in (("requires", [], statement.requires), ("ensures", triggers, statement.ensures)):
        if clauses:
            lines += [f"    {keyword}", *prefix, *(f"        {format_clause(clause)}," for clause in clauses)]
    if scheme.measure:
        lines.append(f"    decreases {', '.join(map(format_node, scheme.measure))},")
    return "\n".join([*lines, "{"])


def format_generics(function: Function, parameters: Scope) -> str:
    """Return the generic parameter lists of `function` and its impl that the types of `parameters` use."""
    used_names = {node.text.partition("::")[0] for type_ in parameters.values() for node in type_.walk()}
    lists = (Impl(function.owner).generics if function.owner else NONE, function.generics)
    texts = [g.text[1:-1].rstrip(",") for g in lists if any(word.text in used_names for word in g.children)]
    return f"<{', '.join(texts).replace(':', ': ').replace(': : ', '::')}>" if texts else ""


def match_pattern(pattern: Node, term: Node, variables: Scope) -> dict[str, Node] | None:
    """Return the values of `variables` for which `pattern` is `term`, whichever method spells a slice."""
    if pattern.kind == "name" and pattern.text in variables:
        return {pattern.text: term}
    if (part := Slice.from_term(term)) and Slice.from_term(pattern):
        term = replace(part, style=pattern.text).to_term()
    if (pattern.kind, pattern.text, len(pattern.children)) != (term.kind, term.text, len(term.children)):
        return None
    matches = [match_pattern(*pair, variables) for pair in zip(pattern.children, term.children, strict=True)]
    return (
        None
        if None in matches
        else {variable: value for match in filter(None, matches) for variable, value in match.items()}
    )
