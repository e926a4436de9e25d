"""Contracts that a model proposes: extracted through the guard, merged by review form, and weighted by votes."""

from dataclasses import dataclass

from verulaw.generators.contracts.contract_target import ContractTarget
from verulaw.generators.llm.budget import ModelError
from verulaw.generators.llm.client import Client, Request
from verulaw.generators.llm.judge import YES_NO, compute_probability, parse_verdict
from verulaw.generators.llm.prompt_builder import get_prompt_builder
from verulaw.generators.llm.replies import extract_code_blocks
from verulaw.generators.protocol import Problem
from verulaw.limits import LIMITS
from verulaw.proof.annotation import AnnotationKind
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.review import print_canonical
from verulaw.proof.votes import compute_answer_scores
from verulaw.syntax import Node, format_node
from verulaw.syntax.terms import strip_grouping, substitute_names

TEMPERATURE = 0.8  # votes are informative only if the samples can differ
Clauses = tuple[tuple[Node, ...], tuple[Node, ...]]  # requires, ensures


@dataclass(frozen=True)
class ModelContract:
    requires: tuple[Node, ...]
    ensures: tuple[Node, ...]
    votes: float


def _extract_clauses(target: ContractTarget, reply: str) -> Clauses:
    function = target.function
    for code in reversed(extract_code_blocks(reply)):
        extracted = extract_annotations(target.symbol_table.crate, function, code, contracts=True).annotations
        annotations = [annotation for annotation in extracted if annotation.start == function.node.start]
        renaming = {
            annotation.bound_name: target.result
            for annotation in annotations
            if annotation.kind is AnnotationKind.RESULT
        }
        requires, ensures = (
            tuple(
                substitute_names(strip_grouping(annotation.get_term()), renaming)
                for annotation in annotations
                if annotation.kind is kind
            )
            for kind in (AnnotationKind.REQUIRES, AnnotationKind.ENSURES)
        )
        if requires or ensures:
            return requires, ensures
    return (), ()


async def _estimate_probability(client: Client, problem: Problem, clauses: Clauses) -> float | None:
    lines = (
        f"{keyword} {format_node(clause)}"
        for keyword, part in zip(("requires", "ensures"), clauses, strict=True)
        for clause in part
    )
    messages = get_prompt_builder(problem).build_messages("contract", proposal="\n".join(lines))
    [reply] = await client.request_replies(problem, Request("judge", messages, LIMITS.verdict_tokens, logprobs=True))
    yes_probability = compute_probability(reply.choice, YES_NO)
    return parse_verdict(reply.choice.message.content, YES_NO) if yes_probability is None else yes_probability


async def sample_model_contracts(client: Client, problem: Problem, target: ContractTarget) -> list[ModelContract]:
    """Return the contracts in descending order of votes. A ModelError becomes a note on `problem`."""
    settings, samples, probabilities = client.settings, list[Clauses](), dict[Clauses, float | None]()
    forms: dict[tuple[frozenset[str], ...], Clauses] = {}
    try:
        messages = get_prompt_builder(problem).build_messages("contract", proposal="")
        reply_count = 0
        while reply_count < settings.samples:
            request = Request("contract", messages, settings.reply_tokens, TEMPERATURE, settings.samples - reply_count)
            for reply in await client.request_replies(problem, request):
                reply_count += 1
                if any(clauses := _extract_clauses(target, reply.choice.message.content)):
                    samples.append(
                        forms.setdefault(tuple(frozenset(map(print_canonical, p)) for p in clauses), clauses)
                    )
        for clauses in forms.values() if settings.alpha and len(forms) > 1 else ():
            probabilities[clauses] = await _estimate_probability(client, problem, clauses)
    except ModelError as error:
        problem.add_note(str(error))
    scores = compute_answer_scores(((sample, probabilities.get(sample)) for sample in samples), settings.alpha)
    return sorted(
        (ModelContract(*clauses, score) for clauses, score in scores.items()), key=lambda contract: -contract.votes
    )
