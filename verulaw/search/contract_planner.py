"""Which contract clauses to try for a target, and in which order."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import TYPE_CHECKING, TypeVar

import anyio

from verulaw.errors import STRICT_RULES_VARIABLE, BadInput, BudgetExhausted, InternalError, UnsupportedInput, WorkerLost
from verulaw.events import Outcome, Progress, Status, TargetStarted, format_inputs, generate_id
from verulaw.generators.contracts.contract_target import ContractTarget
from verulaw.generators.contracts.implication_check import Implication, check_implications
from verulaw.generators.contracts.postconditions import PostconditionCandidate, infer_postconditions
from verulaw.generators.contracts.preconditions import PreconditionInference
from verulaw.limits import LIMITS
from verulaw.logic.formulas import FALSE
from verulaw.project.crate import Crate
from verulaw.project.targets import format_target_name, get_unchecked_reason
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.render import format_annotation_diff
from verulaw.search.contract_notes import describe_alternatives, format_clauses
from verulaw.search.contract_prover import ContractProver, Proofs, select_contract_annotations
from verulaw.search.dependencies import get_dependency_graph
from verulaw.search.placeholders import find_placeholders
from verulaw.search.session import Report, Session
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import Function, Node
from verus_runner.model import Failure, Unavailable

if TYPE_CHECKING:
    from verulaw.generators.contracts.model_contracts import ModelContract

T = TypeVar("T")
_PANIC_FAILURES = (Failure.ARITHMETIC, Failure.PRECONDITION)
_UNPROVED = (Status.OPEN, Status.REFUTED)


class ContractPlanner:
    """Updates `outcomes` in place. Each target gets the session's timeout a second time."""

    def __init__(self, crate: Crate, session: Session, outcomes: dict[str, Outcome]) -> None:
        self._crate, self._session, self._outcomes = crate, session, outcomes
        self._symbol_table = get_dependency_graph(crate, session.runner.vstd).symbol_table
        self._get_target = cache(lambda function: ContractTarget(self._symbol_table, function))
        self._get_name = cache(lambda function: format_target_name(crate, function))
        # Without `--contracts` the result is only a note, for which no model is called.
        prover_session = session if session.contracts else replace(session, generators=None, ranker=None)
        self._prover = ContractProver(self._symbol_table, replace(prover_session, diagnoses=False))
        self._deadline = 0.0
        self._current_function: Function
        self._model_contracts: dict[Function, list[ModelContract]] = {}
        self._notes: dict[Function, list[str]] = defaultdict(list)

    async def infer_contracts(self, requested: Sequence[Function], report: Report) -> Mapping[str, bytes]:
        """Return the changed files, with the proofs in `report` and those that are added."""
        self._prover.accepted = initial_proofs = {function: proof for function, proof in report.proofs.items() if proof}
        changeable = [function for function in requested if self._can_change_contract(function)]
        unproved = [function for function in changeable if self._get_status(function) in _UNPROVED]
        for function in dict.fromkeys([*unproved, *changeable]) if self._session.contracts else unproved:
            start_time = anyio.current_time()
            self._current_function, self._deadline = function, start_time + self._session.timeout
            with self._catch_errors(function):
                if not self._session.contracts:
                    await self._suggest_contract(function)
                elif self._get_status(function) in _UNPROVED or self._lacks_contract(function):
                    self._adopt_proofs(function, await self._infer_contracts(function), start_time)
        return report.changed_files if self._prover.accepted is initial_proofs else self._prover.render_accepted()

    @contextmanager
    def _catch_errors(self, function: Function) -> Iterator[None]:
        """A defect in contract inference must not cost the proofs that are already accepted."""
        try:
            yield
        except (UnsupportedInput, BudgetExhausted) as error:
            self._append_note(function, f"contract inference stopped: {error!r}")
        except (BadInput, InternalError, Unavailable, WorkerLost):
            raise
        except Exception as error:
            message = f"internal error in contract inference: {error!r}"
            if os.environ.get(STRICT_RULES_VARIABLE):
                raise InternalError(message) from error
            self._append_note(function, message)

    def _append_note(self, function: Function, note: str) -> None:
        outcome = self._get_outcome(function)
        self._outcomes[outcome.name] = replace(outcome, notes=(*outcome.notes, note))

    def _get_status(self, function: Function) -> Status:
        outcome = self._outcomes.get(self._get_name(function))
        return outcome.status if outcome else Status.VERIFIED

    def _can_change_contract(self, function: Function) -> bool:
        is_eligible = function.mode == "exec" and function.body.kind == "block" and function.name != "main"
        return is_eligible and not get_unchecked_reason(self._crate, function) and not find_placeholders(function)

    def _get_new_clauses(self, function: Function) -> tuple[Annotation, ...]:
        return select_contract_annotations(function, self._prover.accepted.get(function, ()))

    def _lacks_contract(self, function: Function) -> bool:
        contract = self._symbol_table.get_contract(function)
        return not (contract.requires or contract.ensures or self._get_new_clauses(function))

    def _get_outcome(self, function: Function) -> Outcome:
        """Starts a target for a `function` that has no outcome yet."""
        name = self._get_name(function)
        if name not in self._outcomes:
            source = self._crate.get_text(function.file, function.node)
            started = TargetStarted(generate_id(), name, function.file, source, "", self._session.task)
            self._session.listen(started)
            self._outcomes[name] = Outcome(started.target_id, name, Status.VERIFIED, runner=self._session.runner.name)
        return self._outcomes[name]

    async def _suggest_contract(self, function: Function) -> None:
        """Note which clauses would help, within the remainder of the target's timeout."""
        outcome = self._get_outcome(function)
        self._deadline -= outcome.seconds if outcome.search_seconds is None else outcome.search_seconds
        if outcome.counterexample and outcome.counterexample.broken.kind in _PANIC_FAILURES and not function.trait:
            target = self._get_target(function)
            if clauses := await self._run_inference(lambda: PreconditionInference(target).infer_clauses()):
                advice = f"`requires {format_clauses(clauses)}` excludes all that were seen to fail"
                self._append_note(function, f"if such inputs are not intended, {advice}; see --contracts")
        elif outcome.status is Status.OPEN and (proofs := await self._strengthen_callees(function)):
            additions = (
                f"`ensures {clause.text}` on `{callee.name}`"
                for callee, proof in proofs.items()
                for clause in select_contract_annotations(callee, proof)
                if clause.kind is AnnotationKind.ENSURES
            )
            self._append_note(function, f"it is proved with {' and '.join(additions)}; see --contracts")

    async def _infer_contracts(self, function: Function) -> Proofs | None:
        status = self._get_status(function)
        if status is Status.OPEN:
            has_new_callee_contract = any(map(self._get_new_clauses, self._prover.call_graph.get_callees(function)))
            proofs = await self._try_clauses(function, {function: ()}) if has_new_callee_contract else None
            if proofs := proofs or await self._strengthen_callees(function):
                return proofs
        if status not in _UNPROVED:
            return await self._add_postconditions(self._get_target(function), ())
        return None if function.trait else await self._add_preconditions(self._get_target(function))

    async def _run_inference(self, infer: Callable[[], T]) -> T | None:
        """Return the result of `infer`, which samples with the interpreter, or None if the deadline stops it."""
        with anyio.CancelScope(deadline=self._deadline):
            return await anyio.to_thread.run_sync(infer)
        return None

    async def _try_clauses(self, function: Function, clauses: Proofs, timeout: float = 0) -> Proofs | None:
        default_timeout = LIMITS.contract_timeout_share * self._session.timeout * len({function, *clauses})
        timeout = min(timeout or default_timeout, self._deadline - anyio.current_time())
        if timeout <= 0:
            return None
        outcome = self._get_outcome(function)
        self._session.listen(Progress(outcome.target_id, f"trying a contract for {', '.join(f.name for f in clauses)}"))
        return await self._prover.prove_contracts(function, outcome, clauses, timeout)

    def _find_changeable_callees(self, function: Function) -> list[Function]:
        """Return the transitive callees in breadth-first order."""
        queue = [function]
        for caller in queue:
            callees = [
                f
                for f in self._prover.call_graph.get_callees(caller)
                if f not in queue and self._can_change_contract(f)
            ]
            queue += callees[: LIMITS.contract_callee_count + 1 - len(queue)]
        return [callee for callee in queue[1:] if not self._get_new_clauses(callee)]

    async def _strengthen_callees(self, function: Function) -> Proofs | None:
        """Add postconditions first only to the callees that have none, then to all whose postconditions are weak."""
        preferred_symbols, candidates = collect_symbols(function.clauses), {}
        for callee in self._find_changeable_callees(function) if anyio.current_time() < self._deadline else ():
            if postconditions := await self._infer_postconditions(self._get_target(callee), (), preferred_symbols):
                candidates[callee] = postconditions
        unspecified = [callee for callee in candidates if not self._get_target(callee).contract.ensures]
        plans = dict.fromkeys(
            tuple((callee, candidates[callee][: rank + 1][-1]) for callee in group)
            for group in (unspecified, list(candidates))
            for rank in range(max((len(candidates[callee]) for callee in group), default=0))
        )
        for plan in plans:
            clauses = {
                callee: self._get_target(callee).build_annotations((), chosen.clauses) for callee, chosen in plan
            }
            if proofs := await self._try_clauses(function, clauses):
                for callee, chosen in plan if self._session.contracts else ():
                    await self._note_alternatives(self._get_target(callee), (), chosen, candidates[callee])
                return proofs
        return None

    async def _get_model_contracts(self, target: ContractTarget) -> "list[ModelContract]":
        function, session = target.function, self._session
        if function not in self._model_contracts and session.contracts and session.generators:
            # The model's modules are loaded only if there is one.
            from verulaw.generators.contracts.model_contracts import sample_model_contracts
            from verulaw.generators.llm.prover import ModelProver

            self._model_contracts[function] = []
            for prover in (generator for make in session.generators if isinstance(generator := make(), ModelProver)):
                problem = self._prover.build_problem(function, self._get_outcome(self._current_function))
                with anyio.CancelScope(deadline=self._deadline):
                    self._model_contracts[function] = await sample_model_contracts(prover.client, problem, target)
                self._notes[function] += problem.notes
        return self._model_contracts.get(function, [])

    async def _check_implications(
        self, target: ContractTarget, implications: Sequence[Implication]
    ) -> list[bool | None]:
        return await check_implications(
            target, self._session.runner, implications, (await self._prover.get_baseline()).decreases_stubs
        )

    async def _infer_postconditions(
        self, target: ContractTarget, requires: Sequence[Node], preferred_symbols: frozenset[str]
    ) -> list[PostconditionCandidate]:
        """Return the best candidates that compile and that Verus cannot prove without the body."""
        proposals = [(contract.ensures, contract.votes) for contract in await self._get_model_contracts(target)]
        candidates = await self._run_inference(
            lambda: infer_postconditions(target, requires, preferred_symbols, proposals)
        )
        if not candidates:
            return []
        results = await self._check_implications(
            target, [Implication(requires, goal_ensures=c.clauses) for c in candidates]
        )
        return [candidate for candidate, is_trivial in zip(candidates, results, strict=True) if is_trivial is False]

    async def _add_postconditions(self, target: ContractTarget, requires: Sequence[Node]) -> Proofs | None:
        """Prove a whole contract for a function that has none."""
        candidates = await self._infer_postconditions(target, requires, frozenset())
        for candidate in candidates:
            clauses = {target.function: target.build_annotations(requires, candidate.clauses)}
            if proofs := await self._try_clauses(target.function, clauses):
                await self._note_alternatives(target, requires, candidate, candidates)
                return proofs
        return None

    async def _add_preconditions(self, target: ContractTarget) -> Proofs | None:
        function, outcome = target.function, self._get_outcome(target.function)
        obligations = [outcome.counterexample.broken] if outcome.counterexample else outcome.open
        may_panic = any(obligation.kind in _PANIC_FAILURES for obligation in obligations)
        if target.contract.requires and not may_panic:
            return None
        inference = PreconditionInference(target)
        inferred = await self._run_inference(inference.infer_clauses)
        size_bounds: list[list[Node]] = [[], *(inference.list_size_bounds() if may_panic or inferred else ())]
        chain = [] if inferred is None else [[*inferred, *bounds] for bounds in size_bounds]
        weakest = await self._prove_weakest(
            target, await self._select_satisfiable(target, chain), inference.summary.has_accumulator
        )
        if may_panic and not weakest:
            proposals = [
                list(c.requires)
                for c in await self._get_model_contracts(target)
                if inference.accepts_clauses(c.requires)
            ]
            for proposal in await self._select_satisfiable(target, proposals):
                weakest = weakest or await self._prove_weakest(target, [proposal], starts_strongest=False)
        if not weakest:
            return None
        requires, proofs = weakest
        if counterexample := outcome.counterexample:
            inputs = format_inputs(counterexample.inputs)
            self._notes[function].append(f"without the new `requires`, {counterexample.broken.message} with {inputs}")
        return (self._lacks_contract(function) and await self._add_postconditions(target, requires)) or proofs

    async def _select_satisfiable(self, target: ContractTarget, alternatives: list[list[Node]]) -> list[list[Node]]:
        """Return the nonempty `alternatives` that compile and from which Verus cannot prove `false`."""
        alternatives = list(filter(None, alternatives))
        results = await self._check_implications(target, [Implication(requires, [FALSE]) for requires in alternatives])
        return [
            requires
            for requires, is_contradictory in zip(alternatives, results, strict=True)
            if is_contradictory is False
        ]

    async def _prove_weakest(
        self, target: ContractTarget, chain: list[list[Node]], starts_strongest: bool
    ) -> tuple[list[Node], Proofs] | None:
        """Return the first precondition in `chain` that is proved. Failing is slow, so the likelier end is first."""

        async def try_precondition(requires: list[Node], timeout: float = 0) -> Proofs | None:
            return await self._try_clauses(
                target.function, {target.function: target.build_annotations(requires, ())}, timeout
            )

        if chain and not starts_strongest:
            if proofs := await try_precondition(chain[0]):
                return chain[0], proofs
            chain = chain[1:]
        start_time = anyio.current_time()
        if not chain or not (strongest_proofs := await try_precondition(chain[-1])):
            return None
        timeout = LIMITS.weaker_precondition_timeout_factor * (anyio.current_time() - start_time)
        for requires in chain[:-1]:
            if proofs := await try_precondition(requires, timeout):
                return requires, proofs
        return chain[-1], strongest_proofs

    async def _note_alternatives(
        self,
        target: ContractTarget,
        requires: Sequence[Node],
        chosen: PostconditionCandidate,
        candidates: list[PostconditionCandidate],
    ) -> None:
        candidates = [chosen, *(candidate for candidate in candidates if candidate is not chosen)]
        pairs = list(permutations(range(len(candidates)), 2))
        implications = [Implication(requires, (), candidates[a].clauses, candidates[b].clauses) for a, b in pairs]
        results = await self._check_implications(target, implications)
        self._notes[target.function] += describe_alternatives(candidates, dict(zip(pairs, results, strict=True)))

    def _adopt_proofs(self, target_function: Function, proofs: Proofs | None, start_time: float) -> None:
        prover, previous_proofs = self._prover, self._prover.accepted
        prover.accepted = proofs or previous_proofs
        for function, proof in (proofs or {}).items():
            if proof != previous_proofs.get(function, ()) or function is target_function:
                old, runner = self._get_outcome(function), self._session.runner.name
                callees = (
                    f for f in prover.call_graph.get_callees(function) if f is not function and self._get_new_clauses(f)
                )
                notes = (*self._notes[function], *(f"it relies on the new contract of `{f.name}`" for f in callees))
                proved = Outcome(old.target_id, old.name, Status.PROVED, old.seconds, old.verus_runs, runner, proof)
                diff = format_annotation_diff(self._crate, proof)
                self._outcomes[old.name] = replace(proved, diff=diff, notes=notes, spend=old.spend)
        if outcome := self._outcomes.get(self._get_name(target_function)):
            spend = sum((call.spend for call in prover.model_calls), outcome.spend)
            seconds = outcome.seconds + anyio.current_time() - start_time
            self._outcomes[outcome.name] = replace(outcome, seconds=seconds, spend=spend)
        prover.model_calls.clear()
