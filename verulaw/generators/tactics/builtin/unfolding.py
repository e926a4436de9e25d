"""Equations that unfold recursive calls. The calls that the solver's own unfolding produces match no trigger."""

from itertools import islice

from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.terms import iter_subterms
from verulaw.syntax.terms import get_free_names, make_binary


@register_tactic("unfolding", Stage.LINK, 5)
def unfold_quantified_calls(state: TacticState) -> None:
    """Under a `forall` of recursive code, name the calls for which the recursion's postconditions quantify too."""
    function, bound_names = state.shared.function, {*state.facts.local_names}
    if (
        function.mode != "exec"
        or not bound_names
        or not function.find_recursive_calls()
        or not state.mark_visited("unfolding")
    ):
        return
    terms = (term for formula in (state.claim, *state.premises) for term in iter_subterms(formula))
    quantified = dict.fromkeys(term for term in terms if get_free_names(term) & bound_names)
    calls = (term for term in quantified if state.elaborator.find_recursive_definition(term, state.scope))
    for call in islice(calls, LIMITS.unfolded_call_count):
        if body := state.elaborator.unfold_term(call, state.scope):
            state.emit_assert(make_binary("==", call, body))
