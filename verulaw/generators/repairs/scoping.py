"""Move the steps before an assertion into its `by` block, so that their facts do not reach the rest of the proof."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from verulaw.generators.repairs.context import RewriteContext
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.limits import LIMITS
from verulaw.proof.annotation import AnnotationKind
from verulaw.proof.elements import ProofElement
from verulaw.proof.ghost import get_assert_body, is_claim, unwrap_statement
from verulaw.proof.rewrite import Rewrite, build_replacement, read_dedented_text
from verulaw.syntax import Node

_ORIGIN = "scope"


def propose_scopes(context: RewriteContext) -> list[Rewrite]:
    """A step is worth scoping if it has a quantifier or a call, whose postconditions may have one."""
    assertions, rewrites = context.list_assertions(), []
    for block in context.function.verbatim.body.find("block"):
        for index, statement in enumerate(block.children):
            if (assertion := context.get_element(statement)) and assertion in assertions:
                steps = list(_iterate_movable_steps(context, block.children[:index]))
                lengths = [length for length, step in enumerate(steps, 1) if _may_add_quantifier(step.node)]
                for length in dict.fromkeys(lengths[-1:] + lengths[:1]):
                    rewrites.append(build_scope(context, assertion, steps[length - 1 :: -1]))
    return sorted(rewrites, key=lambda rewrite: -len(rewrite.removed))[: LIMITS.rewrites_per_rule]


def _iterate_movable_steps(context: RewriteContext, statements: Sequence[Node]) -> Iterator[ProofElement]:
    """Yield the elements at the end of `statements`, the last first. A copy of a separate prover's query is costly."""
    for element in map(context.get_element, reversed(statements[-LIMITS.scoped_step_count :])):
        if not element or context.has_comments(element.node) or any(n.text for n in element.node.find("assert")):
            return
        yield element


def _may_add_quantifier(statement: Node) -> bool:
    return unwrap_statement(statement).kind != "assert" or bool(statement.find("quant"))


def build_scope(
    context: RewriteContext, assertion: ProofElement, steps: Sequence[ProofElement], new_steps: Iterable[str] = ()
) -> Rewrite:
    """Return the rewrite that puts `steps` and `new_steps` at the start of the `by` block of `assertion`."""
    function, layout, node = context.function, context.layout, unwrap_statement(assertion.node)
    texts, body = [*(context.read_statement(step.node) for step in steps), *new_steps], get_assert_body(node)
    moved = indent("\n".join(texts), "    ")
    if body:
        marked = read_dedented_text(layout, assertion.node, [(body.start + 1, body.start + 1, "\0")])
        head, _, tail = marked.partition("\0")
        if "\n" not in tail:  # a block on one line
            contents, _, end = tail.rpartition("}")
            tail = f"\n    {contents.strip()}".rstrip() + "\n}" + end
        text = f"{head}\n{moved}{tail}"
    else:
        text = f"{read_dedented_text(layout, node)} by {{\n{moved}\n}}"
    point = InsertionPoint.at_start(body) if body.children else InsertionPoint.at_node(AnnotationKind.INSIDE, node)
    additive_form = [step.removal for step in steps]
    additive_form += [
        point.build_annotation(function.file, step_text, _ORIGIN, order=order) for order, step_text in enumerate(texts)
    ]
    moves_claim = any(is_claim(part) for step in steps for part in step.node.walk())
    replacement = build_replacement(function, assertion, text, _ORIGIN)
    return Rewrite("scoped proof", tuple(steps), assertion, (replacement,), () if moves_claim else tuple(additive_form))
