"""The entry point of the search: prove the targets, infer contracts for what is left, and give the final verdicts."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import anyio

from verulaw.events import CLOSED_STATUSES, Event, Outcome
from verulaw.project.crate import Crate
from verulaw.project.targets import format_target_name
from verulaw.project.verusfmt import keep_formatted
from verulaw.search.baseline import Baseline
from verulaw.search.context import CrateContext
from verulaw.search.crate_prover import CrateProver
from verulaw.search.dependency_verdicts import (
    apply_dependencies,
    has_failing_dependency,
    reopen_verified_functions,
)
from verulaw.search.session import Report, Session
from verulaw.syntax import Function


async def prove_crate(
    crate: Crate, named: Sequence[Function], files: Collection[str], session: Session, baseline: Baseline | None = None
) -> Report:
    """Prove the `named` functions, those that fail in `files`, and their failing dependencies. Raises BadInput.

    An outcome that may still change reaches `session.listen` only at the end, or on cancellation. If given,
    `baseline` must cover the targets and their dependencies.
    """
    pending: dict[str, Outcome] = {}
    final: dict[str, Outcome] = {}

    def publish_outcome(outcome: Outcome, also_proved: Collection[Function] = ()) -> None:
        is_named = context.targets.get(outcome.name) in named
        final[outcome.name] = apply_dependencies(context, outcome, context.get_failures(also_proved), is_named)
        session.listen(final[outcome.name])

    def forward_event(event: Event) -> None:
        if not isinstance(event, Outcome):
            session.listen(event)
        elif session.contracts or event.status not in CLOSED_STATUSES or has_failing_dependency(context, event):
            pending[event.name] = event
        else:
            publish_outcome(event)

    context = CrateContext(crate, replace(session, listen=forward_event))
    if baseline:
        context.adopt_baseline(baseline)
    prover = CrateProver(context, named, files, proves_dependencies=True)
    try:
        report = await prover.prove_targets()
        changed = report.changed_files
        if session.contracts or not report.is_complete:
            from verulaw.search.contract_planner import (
                ContractPlanner,  # a crate that is proved does not pay for this import
            )

            changed = await ContractPlanner(crate, session, pending).infer_contracts(prover.requested, report)
        if not session.contracts and (in_macros := [pending[file] for file in files if file in pending]):
            from verulaw.search.macro_prover import MacroProver

            macro_prover = MacroProver(crate, report, session)
            pending |= {outcome.name: outcome for outcome in await macro_prover.prove_files(in_macros)}
            changed, context.has_proved_macros = {**changed, **macro_prover.changed_files}, macro_prover.is_complete
    finally:
        if session.contracts:  # contract inference adds outcomes, also for helpers
            functions = {format_target_name(crate, function): function for function in crate.functions}
            context.targets |= {name: functions[name] for name in pending.keys() & functions.keys()}
        proved = {
            f for name, f in context.targets.items() if name in pending and pending[name].status in CLOSED_STATUSES
        }
        for outcome in pending.values():
            publish_outcome(outcome, proved)
    for outcome in reopen_verified_functions(context, prover.requested, context.get_failures(proved)):
        publish_outcome(outcome)
    in_source_order = {outcome.name: outcome for outcome in report.outcomes} | final
    changed = await anyio.to_thread.run_sync(keep_formatted, crate.files, changed)
    return Report(tuple(in_source_order.values()), changed, report.proofs)
