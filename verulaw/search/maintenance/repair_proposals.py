"""The rewrites that `stabilize` and `prove` consider for a function whose proof costs too much."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from verulaw.generators.repairs.context import RewriteContext
from verulaw.generators.repairs.extraction import propose_lemma
from verulaw.generators.repairs.hiding import propose_hides, propose_local_reveal
from verulaw.generators.repairs.lemma_calls import propose_arithmetic_calls
from verulaw.generators.repairs.scoping import propose_scopes
from verulaw.generators.repairs.triggers import propose_triggers
from verulaw.limits import LIMITS
from verulaw.proof.elements import ProofElement
from verulaw.proof.ghost import is_claim, unwrap_statement
from verulaw.proof.guard import filter_annotations
from verulaw.proof.rewrite import Rewrite, RewriteTemplate, build_removal
from verulaw.search.context import CrateContext
from verulaw.search.maintenance.compilation import TRIVIAL_ASSUMPTION, CompiledProof, compile_proofs


class RepairProposer:
    """Sets the rewrites of `proof`. Lemmas and local reveals are costly to compile, so they are added on request."""

    def __init__(
        self,
        crate_context: CrateContext,
        proof: CompiledProof,
        unstable_offsets: Collection[int] = (),
        is_additive: bool = False,
    ) -> None:
        """With `is_additive`, only the rewrites that have an additive form are proposed."""
        self.proof, self.run_count = proof, 0
        self.unstable_assertions = [  # for a separate prover, so they are not checked but must go
            element
            for element in proof.elements
            if element.is_assertion
            and unwrap_statement(element.node).text == "nonlinear_arith"
            and any(map(element.node.contains_offset, unstable_offsets))
        ]
        self._crate_context, self._is_additive = crate_context, is_additive
        self._context = RewriteContext(crate_context.symbol_table, proof.function, proof.elements)
        self._lemmas: dict[ProofElement, RewriteTemplate | None] = {}

    async def propose_repairs(self) -> None:
        """Set the rewrites that need no request, without those that the guard would reject."""
        crate_context, context = self._crate_context, self._context
        hides = list(propose_hides(context, crate_context.dependencies.call_graph))
        rewrites = [*propose_triggers(context), *propose_scopes(context)]
        annotations = [*(m for hide in hides for m in hide.members), *(a for r in rewrites for a in r.annotations)]
        rejected = filter_annotations(crate_context.crate, annotations)[1].keys()
        for element in context.elements:
            is_additive = not any(map(is_claim, element.node.walk())) and not context.has_comments(element.node)
            rewrites.append(build_removal(element, is_additive))
        proposed: list[Rewrite | RewriteTemplate] = [
            *hides,
            *(rewrite for rewrite in rewrites if rewrite.additive_form or not self._is_additive),
        ]
        self.proof.rewrites = [rewrite for rewrite in proposed if rejected.isdisjoint(rewrite.members)]
        for assertion in self.unstable_assertions:
            context.excluded_lemmas = await crate_context.find_excluded_lemmas(context.function)
            self.proof.rewrites += propose_arithmetic_calls(context, assertion)

    async def compile_lemmas(self, elements: Iterable[ProofElement]) -> list[RewriteTemplate]:
        """Return the templates that move the obligations of the first `elements` into lemmas."""
        templates = list(islice(filter(None, map(self._get_lemma, elements)), LIMITS.extracted_lemma_count))
        await self._compile_rewrites([t for t in templates if t.base not in self._get_compiled_templates()])
        compiled = self._get_compiled_templates()
        return [compiled[template.base] for template in templates if template.base in compiled]

    async def compile_reveals(self, hides: Mapping[ProofElement, Sequence[Rewrite]]) -> list[Rewrite]:
        """Return the rewrites that apply `hides` and reveal each for its element, or none unless all compile."""
        rewrites = list(filter(None, (propose_local_reveal(self._context, e, hides[e]) for e in hides)))
        if len(rewrites) < len(hides):
            return []
        await self._compile_rewrites(rewrites)
        return rewrites if set(self.proof.rewrites).issuperset(rewrites) else []

    async def _compile_rewrites(self, added: Sequence[Rewrite | RewriteTemplate]) -> None:
        """Add those of `added` that compile to `proof`, which then has other queries."""
        extended = replace(self.proof, rewrites=[*self.proof.rewrites, *added], queries=[])
        self.run_count += await compile_proofs(self._crate_context, [extended] if added else [])
        if extended.queries and set(extended.rewrites).issuperset(self.proof.rewrites):
            self.proof.rewrites, self.proof.queries = extended.rewrites, extended.queries

    def _get_lemma(self, element: ProofElement) -> RewriteTemplate | None:
        if element not in self._lemmas:
            self._lemmas[element] = None
            template = propose_lemma(self._context, element, TRIVIAL_ASSUMPTION)
            if template and (not self._is_additive or template.instantiate(()).additive_form):
                rejected = filter_annotations(self._crate_context.crate, (step for *_, step in template.options))[1]
                self._lemmas[element] = template.drop_options(rejected)
        return self._lemmas[element]

    def _get_compiled_templates(self) -> dict[Rewrite, RewriteTemplate]:
        return {rewrite.base: rewrite for rewrite in self.proof.rewrites if isinstance(rewrite, RewriteTemplate)}
