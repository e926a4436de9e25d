"""The program points of the target at which arithmetic terms occur, in its code or in its unfolded specifications."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from verulaw.analysis.partial_evaluation import resolve_branches
from verulaw.analysis.program_facts import Binding, collect_facts, is_stable
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.insertion import InsertionPoint, find_point_before, get_scope
from verulaw.generators.tactics.obligations import ObligationExtractor
from verulaw.generators.tactics.script import ScriptWriter, Snippet, Step, iter_steps
from verulaw.limits import LIMITS
from verulaw.logic.terms import APPLICATIONS, ARITHMETIC, BITWISE, get_binder_names, is_binary, remove_old
from verulaw.proof.annotation import Annotation
from verulaw.proof.ghost import find_node_path
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Function, Loop, Node
from verulaw.syntax.terms import get_bound_names, get_free_names, make_name
from verulaw.syntax.views import Assert

FIRST_ORDER = 10  # after the ghost variables that other rules declare at the same point


@dataclass(frozen=True)
class SpecTerm:
    """A subterm of a specification, in normal form."""

    term: Node
    scope: Scope
    bound_names: frozenset[str]  # the variables of `scope` that do not exist at the site

    @property
    def is_ground(self) -> bool:
        return self.bound_names.isdisjoint(get_free_names(self.term))


@dataclass
class Site:
    point: InsertionPoint
    scope: Scope
    block: Node = NONE  # the function or loop body that it starts, if any; each is a separate solver query
    code: list[Node] = field(default_factory=list)  # the outermost operations that the next statement evaluates
    specs: list[SpecTerm] = field(default_factory=list)  # outermost first

    @property
    def is_query_start(self) -> bool:
        return bool(self.block)

    def query_contains(self, other: "Site") -> bool:
        return self.block.contains_offset(other.point.start)


@lru_cache(maxsize=4)
def collect_sites(context: RuleContext) -> list[Site]:
    """Return the sites of the target in source order."""
    body, contract, sites = context.function.body, context.contract, dict[InsertionPoint, Site]()

    def get_site(point: InsertionPoint) -> Site:
        if point not in sites:
            sites[point] = Site(point, get_scope(context, point))
        return sites[point]

    loops = list(map(Loop, body.find("loop")))
    assertions = [view.condition for view in map(Assert, body.find("assert")) if not view.prover]
    result_types = context.elaborator.bind_pattern(contract.result, context.scopes.get_result_type())
    for block, clauses in [(body, []), *((loop.body, loop.get_clauses("invariant")) for loop in loops)]:
        site = get_site(InsertionPoint.at_start(block))
        site.block, scope = block, {**result_types, **site.scope}
        for clause in (*clauses, *contract.requires, *contract.ensures):
            clause = clause.rewrite(remove_old) if block is body else clause
            if term := context.elaborator.normalise_term(clause, scope):
                site.specs += _iter_spec_terms(context, term, scope, frozenset(scope.keys() - site.scope.keys()))
    claims = [(find_point_before(context, node.start, node.end), node) for node in assertions]
    if get_bound_names(contract.result) or context.function.mode == "exec":
        for exit_node in (body, *(jump for jump in body.find("jump") if jump.text == "return")):
            claims += ObligationExtractor(context).extract_postconditions(contract.ensures, exit_node)
    for point, claim in claims:
        site = get_site(point)
        if term := context.elaborator.normalise_term(resolve_branches(claim), site.scope):
            site.specs += _iter_spec_terms(context, term, site.scope, frozenset())
    for operation in iter_operations(body) if context.function.mode == "exec" else ():
        guarded = (
            loop.body for loop in loops if loop.keyword == "while" and loop.head.contains_offset(operation.start)
        )
        points = [find_point_before(context, operation.start, operation.end), *map(InsertionPoint.at_start, guarded)]
        for point in points:
            get_site(point).code.append(operation)
    return sorted(sites.values(), key=lambda site: site.point.offset)


def iter_operations(node: Node) -> Iterator[Node]:
    """Yield the outermost integer operations and equality tests in executable code; `x op= y` gives `x op y`."""
    if node.kind in ("assert", "assert_all", "clause", "closure") or node.text in ("proof", "ghost", "tracked"):
        return
    if node.kind == "assign" and node.text != "=":
        yield Node("binary", node.text[:-1], node.children, node.start, node.end)
    elif node.kind == "cast" or is_binary(node, *BITWISE, *ARITHMETIC, "==", "!="):
        yield node
    else:
        for child in node.children:
            yield from iter_operations(child)


def _iter_spec_terms(context: RuleContext, root: Node, scope: Scope, bound_names: frozenset[str]) -> Iterator[SpecTerm]:
    """Yield the operations, calls and constants in `root` and in the crate's spec functions that it reaches."""
    elaborator, visited = context.elaborator, set[Node]()
    stack: list[tuple[SpecTerm, tuple[Function, ...]]] = [(SpecTerm(root, scope, bound_names), ())]
    while stack and len(visited) < LIMITS.arithmetic_spec_term_count:
        spec, unfolded = stack.pop()
        term = spec.term
        if term in visited or term.kind in ("type", "list", "lit", "none"):
            continue
        visited.add(term)
        if term.kind in ("binary", "cast", "call", "name"):
            yield spec
        call = Node("method", "view", term.children) if term.kind == "view" else term
        function = elaborator.find_definition(call, spec.scope) if call.kind in APPLICATIONS else None
        is_unfoldable = function and not function.in_vstd and function not in unfolded
        if function and is_unfoldable and (definition := elaborator.unfold_term(term, spec.scope)):
            stack.append((replace(spec, term=definition), (*unfolded, function)))
        bound = spec.bound_names.union(get_binder_names(term) if term.kind in ("quant", "closure") else ())
        children = list(elaborator.get_scoped_children(term, spec.scope))
        stack += [(SpecTerm(child, child_scope, bound), unfolded) for child, child_scope in reversed(children)]


def collect_definitions(context: RuleContext, point: InsertionPoint, include_stale: bool = False) -> dict[str, Node]:
    """Return the value last assigned to each variable before `point`; a stale one has a variable modified since."""
    definitions = {}
    for fact in collect_facts(context, point.start, point.end, point.offset):
        if isinstance(fact, Binding) and fact.target.kind == "bind":
            variable, value = fact.target.text, fact.value
            equation = Node("tuple", "", (make_name(variable), value))
            is_usable = include_stale or is_stable(context, equation, fact.offset, point.offset)
            if is_usable and variable not in get_free_names(value):
                definitions[variable] = value
    return definitions


def build_lemma_step(rule_id: str, module: str, path: str, *arguments: Node) -> Step:
    return Step(Snippet(f"{module}::{path}({', '.join('{}' for _ in arguments)});", arguments), rule_id)


def write_site_steps(
    context: RuleContext, writer: ScriptWriter, steps_by_site: Iterable[tuple[Site, list[Step]]]
) -> Iterator[Annotation]:
    """Yield the annotations of each site's steps, except those that an equal earlier step makes redundant."""
    written: dict[tuple[object, ...], InsertionPoint] = {}
    for site, steps in steps_by_site:
        new_steps = []
        for step in steps:
            snippets = tuple(inner.snippet for inner in iter_steps([step]))
            terms = [term for snippet in snippets for term in snippet.terms]
            terms += [writer.definitions[name] for snippet in snippets for name in snippet.placeholders]
            if snippets not in written or not _is_visible(context, terms, written[snippets], site.point):
                written[snippets] = site.point
                new_steps.append(step)
        yield from writer.write_steps(new_steps, site.point, context.used_names, FIRST_ORDER)


def _is_visible(context: RuleContext, terms: list[Node], earlier: InsertionPoint, later: InsertionPoint) -> bool:
    """Return whether the solver knows at `later` what a step about `terms` established at `earlier`."""
    body = context.function.body
    owners = (node for node in find_node_path(body, earlier.start, earlier.end) if node.kind in ("block", "arm"))
    if not all(owner.contains_offset(later.start) for owner in owners):
        return False
    if any(earlier.offset <= loop.start < later.start < loop.end for loop in body.find("loop")):
        return False
    return is_stable(context, Node("tuple", "", tuple(terms)), earlier.offset, later.offset)
