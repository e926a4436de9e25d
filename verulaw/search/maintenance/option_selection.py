"""Select the options of a template, such as the preconditions of a new lemma: Houdini, then QuickXplain."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.proof.annotation_traits import get_identifiers
from verulaw.proof.rewrite import Option, RewriteTemplate
from verulaw.search.maintenance.proof_solver import Applied, ProofSolver
from verulaw.smt.cores import run_quickxplain
from verulaw.smt.session import Answer


@dataclass(frozen=True)
class OptionSelector:
    """An option is identified by its last member, which owns its obligations."""

    solver: ProofSolver
    template: RewriteTemplate
    base: Applied
    seed: int
    rlimit: int

    async def select_options(self) -> list[Option] | None:
        """Return a minimal set of options whose own obligations hold and that prove the goal, if there is one.

        The goal is checked first, since its query is usually the cheaper one.
        """
        keys = [option[-1] for option in self.template.options]
        while (selected := await self._find_sufficient_options(keys)) is not None:
            answer, failing = await self._check_owners(selected, selected)
            if answer is Answer.HOLDS:
                return [option for option in self.template.options if option[-1] in selected]
            keys = [key for key in keys if key not in failing]
        return None

    async def _find_sufficient_options(self, keys: list[Annotation]) -> list[Annotation] | None:
        """If all of `keys` exhaust the rlimit, one of the last may be the cause, so each is left out in turn."""
        answer, _ = await self._check_owners(keys, [self.template.goal])
        suspects = sorted(keys, key=lambda key: "forall" in get_identifiers(key))[::-1][: LIMITS.suspect_option_count]
        subsets = ([key for key in keys if key != suspect] for suspect in suspects if answer is Answer.UNKNOWN)
        for subset in [keys] if answer is Answer.HOLDS else subsets:
            if subset is keys or await self._proves_goal(subset):
                return await run_quickxplain(self._proves_goal, [], subset, True)
        return None

    async def _proves_goal(self, keys: Sequence[Annotation]) -> bool:
        return (await self._check_owners(keys, [self.template.goal]))[0] is Answer.HOLDS

    async def _check_owners(
        self, keys: Collection[Annotation], owners: Collection[Annotation]
    ) -> tuple[Answer, set[Annotation | None]]:
        """Check the obligations of `owners` with the options `keys`, and return the owners that may be at fault."""
        applied = self.base.union(*(option for option in self.template.options if option[-1] in keys))
        for query in self.solver.find_queries(self.template.members):
            if labels := [label for label in query.labels if label.owner in owners]:
                answer = (await self.solver.check_query(query, self.seed, applied, self.rlimit, labels)).answer
                if answer is not Answer.HOLDS:
                    session = self.solver.get_session(query, self.seed)
                    violated = await session.get_violated_labels(labels) if answer is Answer.FAILS else []
                    return answer, {label.owner for label in violated or labels}
        return Answer.HOLDS, set()
