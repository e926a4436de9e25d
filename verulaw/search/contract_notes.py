"""The notes that present alternative contracts side by side, since only the user knows which one is intended."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from string import ascii_uppercase as labels

from verulaw.events import ReviewLine
from verulaw.generators.contracts.postconditions import PostconditionCandidate
from verulaw.proof.compare import compare_review_forms
from verulaw.syntax import Node, format_node


def format_clauses(clauses: Sequence[Node]) -> str:
    return ", ".join(map(format_node, clauses))


def describe_alternatives(
    candidates: Sequence[PostconditionCandidate], implications: Mapping[tuple[int, int], bool | None]
) -> Iterator[str]:
    """The first of `candidates` is the proved one. `implications` tells, by their indexes, which implies which."""
    for index, candidate in enumerate(candidates):
        role = "not proved, but true of every sampled run" if index else "proved and proposed"
        kills = f" rejects {candidate.killed_mutant_count} of {candidate.mutant_count} mutants of the body"
        votes = f" and has {candidate.votes:.2g} votes of the model"
        score = (kills if candidate.mutant_count else "") + (votes if candidate.votes else "")
        yield f"contract {labels[index]} ({role}){score}: ensures {format_clauses(candidate.clauses)}"
    forms = [[ReviewLine("ensures", tuple(map(format_node, candidate.clauses)))] for candidate in candidates]
    for first, second in combinations(range(len(candidates)), 2):
        [difference] = compare_review_forms(forms[first], forms[second])
        changes = [f"- {text}" for text in difference.only_first] + [f"+ {text}" for text in difference.only_second]
        proved = [
            f"{labels[a]} implies {labels[b]}" for a, b in ((first, second), (second, first)) if implications[a, b]
        ]
        relation = " and ".join(proved) or "neither is shown to imply the other"
        yield f"from {labels[first]} to {labels[second]}: {'; '.join(changes)} ({relation})"
