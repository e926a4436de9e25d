"""The repairs of `stabilize` as a proof for `prove`, for a function that fails only by its rlimit."""

import anyio

from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation
from verulaw.proof.elements import find_proof_elements
from verulaw.proof.guard.name_capture import find_mutating_lemmas
from verulaw.search.context import CrateContext
from verulaw.search.maintenance.compilation import CompiledProof, compile_proofs
from verulaw.search.maintenance.cost_search import CostGoal, CostSearch
from verulaw.search.maintenance.proof_solver import open_proof_solver
from verulaw.search.maintenance.repair_proposals import RepairProposer
from verulaw.syntax import Function
from verus_runner.flags import parse_options

_DEFAULT_RLIMIT, _UNITS_PER_RLIMIT = "10", 3_000_000


async def find_rlimit_repair(context: CrateContext, function: Function) -> tuple[Annotation, ...]:
    """Return annotations with which `function` is likely to verify, or none. They keep each assertion."""
    proof = CompiledProof(function, find_proof_elements(context.crate, function, find_mutating_lemmas(context.crate)))
    proposer = RepairProposer(context, proof, is_additive=True)
    await proposer.propose_repairs()
    if not proof.rewrites and not proof.elements:
        return ()
    goal = CostGoal(_get_rlimit(context.crate, function), LIMITS.repaired_load, (0, *LIMITS.stability_seeds))
    fraction = LIMITS.rlimit_repair_timeout_fraction / (1 if proof.elements else 3)  # it may just lack a proof
    deadline = anyio.current_time() + fraction * (anyio.current_effective_deadline() - anyio.current_time())
    await compile_proofs(context, [proof])
    if not proof.queries:
        return ()
    async with open_proof_solver(context.session.runner, proof.queries) as solver:
        search = CostSearch(proposer, solver, goal)
        with anyio.CancelScope(deadline=deadline):
            await search.select_rewrites()
    return tuple(member for rewrite in search.rewrites for member in rewrite.additive_form) if search.holds else ()


def _get_rlimit(crate: Crate, function: Function) -> int:
    """Return the rlimit of `function` in Z3's units. Verus has accepted its spelling."""
    flag_values = [value for _, value in parse_options(crate.flags, ["--rlimit"]) if value]
    attribute = crate.find_attribute(function, "rlimit")
    value = float(attribute.arguments if attribute else next(iter(flag_values), _DEFAULT_RLIMIT))
    return int(min(value * _UNITS_PER_RLIMIT, 2**30))
