"""Failed obligations as trees of assertions: each claim, then its conjuncts and cases, through spec functions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from verulaw.generators.protocol import FailedObligation, Problem
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.insertion import InsertionPoint, get_scope
from verulaw.generators.tactics.obligations import ObligationExtractor
from verulaw.generators.tactics.script import Step
from verulaw.generators.tactics.splitting import Splitter, Subgoal
from verulaw.limits import LIMITS
from verulaw.logic.formulas import FALSE, TRUE, build_conjunction, build_implication, get_conjuncts
from verulaw.logic.terms import Inexpressible, build_quantifier
from verulaw.proof.annotation import Annotation
from verulaw.proof.annotation_traits import get_identifiers
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Node

_FIRST_ORDER = 10**9  # the assertions follow every step at the same point
_ORIGIN = "subgoal"


@dataclass
class SubgoalForest:
    annotations: list[Annotation] = field(default_factory=list)  # the assertions, children first, and their `let`s
    roots: list[Annotation] = field(default_factory=list)
    children: dict[Annotation, list[Annotation]] = field(default_factory=dict)  # together they imply their key
    obligations: dict[Annotation, FailedObligation] = field(default_factory=dict)  # what each assertion is part of


@dataclass(eq=False)
class _Goal:
    """`claim`, for all `variables` that satisfy `premises`."""

    claim: Node
    variables: Mapping[str, Node] = field(default_factory=dict)
    premises: tuple[Node, ...] = ()
    unfolded: tuple[Function, ...] = ()
    children: list["_Goal"] = field(default_factory=list)
    step: Step | None = None

    def iterate_post_order(self) -> Iterator["_Goal"]:
        for child in self.children:
            yield from child.iterate_post_order()
        yield self


def build_subgoal_forest(
    problem: Problem, obligations: Iterable[FailedObligation], proved: Sequence[Annotation]
) -> SubgoalForest:
    """Return the assertions for `obligations`, to be added to the annotations `proved`."""
    context, forest = RuleContext(problem), SubgoalForest()
    shared, extractor = TacticContext(context), ObligationExtractor(context, guesses_casts=False)
    roots: dict[InsertionPoint, dict[Node, FailedObligation]] = defaultdict(dict)
    for obligation in obligations:
        claims: dict[InsertionPoint, list[Node]] = defaultdict(list)
        for point, claim in context.run_rule(_ORIGIN, extractor.extract_obligation_claims, obligation):
            claims[point].append(claim)
        for point, conjuncts in claims.items():
            if (claim := build_conjunction(conjuncts)) not in (TRUE, FALSE):
                roots[point].setdefault(claim, obligation)
    taken_names = context.used_names.union(*map(get_identifiers, proved))
    for point, claims_at_point in roots.items():
        claims_by_size = sorted(claims_at_point.items(), key=lambda item: -item[0].size)  # `a + b + 1` bounds `a + b`
        with context.catch_rule_errors(_ORIGIN):
            trees = {_build_tree(shared, get_scope(context, point), c): o for c, o in claims_by_size}
            steps = [goal.step for tree in trees for goal in tree.iterate_post_order() if goal.step]
            forest.annotations += shared.writer.write_steps(steps, point, taken_names, _FIRST_ORDER)
            for tree, obligation in trees.items():
                forest.roots += filter(None, [_add_tree(forest, tree, obligation)])
    return forest


def _build_tree(shared: TacticContext, scope: Scope, claim: Node) -> _Goal:
    """Split breadth first. A goal with a single subgoal is equivalent to it, so the splitting continues from that."""
    queue = [_Goal(claim)]
    for goal in queue:
        with suppress(Inexpressible):
            splitter = Splitter(shared, {**scope, **goal.variables}, ())
            formula = build_implication(goal.premises, splitter.make_extensional(goal.claim) or goal.claim)
            formula = build_quantifier("forall", goal.variables, formula) if goal.variables else formula
            goal.step = Step(shared.writer.build_snippet("assert({});", formula), _ORIGIN, is_probe=True)
        parts = [goal]
        for _ in range(LIMITS.goal_depth):
            if len(parts) != 1:
                break
            parts = _split_goal(shared, scope, *parts)
        if len(parts) > 1 and len(queue) + len(parts) <= LIMITS.subgoal_count:
            goal.children = parts
            queue += parts
    return queue[0]


def _split_goal(shared: TacticContext, scope: Scope, goal: _Goal) -> list[_Goal]:
    splitter = Splitter(shared, {**scope, **goal.variables}, goal.unfolded)
    is_chain = goal.claim.kind == "chain"
    parts = list(map(Subgoal, get_conjuncts(goal.claim))) if is_chain else splitter.split_claim(goal.claim)
    return [
        _Goal(part.claim, {**goal.variables, **part.variables}, (*goal.premises, *part.premises), splitter.unfolded)
        for part in parts
    ]


def _add_tree(forest: SubgoalForest, goal: _Goal, obligation: FailedObligation) -> Annotation | None:
    if assertion := goal.step.annotation if goal.step else None:
        forest.obligations[assertion] = obligation
        children = (_add_tree(forest, child, obligation) for child in goal.children)
        forest.children[assertion] = list(filter(None, children))
    return assertion
