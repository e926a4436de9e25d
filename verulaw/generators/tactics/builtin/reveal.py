"""`reveal` for opaque functions, and more fuel for recursive ones."""

from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import Function
from verulaw.syntax.terms import make_name, make_number


@register_tactic("reveal", Stage.SETUP, 10, reveals_definitions=True)
def reveal_definitions(state: TacticState) -> None:
    shared, formulas, depth = state.shared, [state.claim, *state.premises], LIMITS.reveal_depth[state.effort]
    reachable = shared.find_reachable_functions([state.claim], depth) + shared.find_reachable_functions(formulas, depth)
    mentioned = frozenset().union(
        *map(collect_symbols, formulas), *(collect_symbols(function.body) for function in reachable)
    )
    from_vstd = [
        f
        for symbol in sorted(mentioned)
        for f in shared.symbol_table.find_vstd_functions(symbol)
        if _is_in_use(shared, f)
    ]
    functions = dict.fromkeys(reachable + from_vstd)
    visible = [f for f in functions if shared.symbol_table.can_unfold(f, shared.function) and not f.trait]
    for function in [f for f in visible if f.has_attribute("opaque")][: LIMITS.reveal_count]:
        state.emit_step("reveal({});", make_name(shared.context.get_reveal_path(function)))
    for function in [f for f in visible if f.get_clauses("decreases") and state.effort][: LIMITS.reveal_count]:
        fuel = make_number(LIMITS.reveal_fuel[state.effort])
        state.emit_step("reveal_with_fuel({}, {});", make_name(shared.context.get_reveal_path(function)), fuel)


def _is_in_use(shared: TacticContext, function: Function) -> bool:
    """Return whether a symbol with the name of the vstd `function` is likely to refer to it."""
    source, owner = shared.symbol_table.crate.files[shared.function.file], function.owner.text
    spellings = (owner, f"to_{owner.lower()}", "@") if owner in ("Seq", "Set", "Map") else ()
    is_collection_method = any(spelling.encode() in source for spelling in spellings)
    is_numeric = function.module[1:2] in (("arithmetic",), ("bits",)) or function.name.endswith(("_zeros", "_ones"))
    is_shadowed = bool(shared.symbol_table.find_own_functions(function.name))
    return (is_collection_method or is_numeric) and "internals" not in function.module and not is_shadowed
