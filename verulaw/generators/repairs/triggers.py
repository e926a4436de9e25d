"""Other triggers for the quantifiers of loop clauses and assertions."""

from collections.abc import Iterator

from verulaw.generators.repairs.context import RewriteContext
from verulaw.limits import LIMITS
from verulaw.logic.terms import get_binder_names
from verulaw.logic.triggers import select_trigger_groups
from verulaw.proof.elements import ProofElement
from verulaw.proof.equivalence import normalise_syntax
from verulaw.proof.ghost import unwrap_statement
from verulaw.proof.rewrite import Rewrite, build_replacement, read_dedented_text
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.terms import make_binary
from verulaw.syntax.views import Assert, AssertForall, Quantifier, Wrapper


def propose_triggers(context: RewriteContext) -> list[Rewrite]:
    elements = [*(element for element in context.elements if element.is_clause), *context.list_assertions()]
    rewrites = [rewrite for element in elements for rewrite in _vary_triggers(context, element)]
    return rewrites[: LIMITS.rewrites_per_rule]


def _vary_triggers(context: RewriteContext, element: ProofElement) -> Iterator[Rewrite]:
    """Only a formula with a single quantifier is varied, since a mark may belong to any enclosing one."""
    node, conclusion = unwrap_statement(element.node), NONE
    if node.kind == "assert_all":
        node, conclusion = AssertForall(node).quantifier, AssertForall(node).conclusion
    elif node.kind == "assert":
        node = Assert(node).condition
    quantifiers = node.find("quant", "closure") + conclusion.find("quant", "closure")
    if [quantifier.text for quantifier in quantifiers] != ["forall"]:
        return
    quantifier = Quantifier(quantifiers[0])
    formula = make_binary("==>", quantifier.body, conclusion) if conclusion else quantifier.body
    marks, lists = formula.find("trigger"), quantifier.trigger_list.children
    current = [{*map(normalise_syntax, terms)} for terms in (marks, *(group.children for group in lists)) if terms]
    deletions = [(mark.start, Wrapper(mark).operand.start, "") for mark in marks]
    deletions += [(group.start, context.layout.skip_spaces(group.end), "") for group in lists]
    groups = select_trigger_groups(get_binder_names(quantifier.node), normalise_syntax(formula))
    if not current and len(groups) == 1 and len(_find_applications(formula, groups[0])) == 1:
        return  # Verus has no other choice
    binder_end = quantifier.parameter_list.end
    for group in groups:
        if current != [set(group)]:
            insertion = binder_end, binder_end, f" #![trigger {', '.join(map(format_node, group))}]"
            text = read_dedented_text(context.layout, element.node, [*deletions, insertion])
            text += ";" * (not element.is_clause and not text.endswith((";", "}")))
            replacement = build_replacement(context.function, element, text, "trigger")
            is_additive = element.is_clause and not context.has_comments(element.node)
            yield Rewrite("new trigger", (), element, (replacement,), (element.removal, replacement) * is_additive)


def _find_applications(formula: Node, group: tuple[Node, ...]) -> set[Node]:
    """Return the applications in `formula`, other than those inside a term of `group`."""
    inner = {part for term in group for child in term.children for part in child.walk()}
    return {node for node in normalise_syntax(formula).find("call", "index") if node not in inner} | set(group)
