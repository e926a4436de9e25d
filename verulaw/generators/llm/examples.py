"""Find the worked examples that are most similar to a target, by code structure and not by names."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from math import log

from verulaw.generators.llm.templates import find_data_directory
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import Function, Loop, Node, list_functions, parse_file

_FEATURE_KINDS = ("loop", "jump", "quant", "try", "match", "assign", "unary", "is", "matches")


@dataclass(frozen=True)
class Example:
    name: str
    lesson: str
    code: str
    features: frozenset[str]


def extract_features(function: Function, others: Iterable[Function]) -> frozenset[str]:
    """Return the syntactic features of `function`, its contract and the spec functions in `others`, without proofs."""
    specs = [other for other in others if other.mode == "spec"]
    contract = function.get_clauses("requires", "ensures")
    code = [*function.parameters, *([function.body] if function.mode == "exec" else [])]
    result = {function.mode, *("recursive spec" for spec in specs if spec.get_clauses("decreases"))}
    for role, roots in (("code", code), ("spec", [*contract, *(spec.body for spec in specs)])):
        for node in (node for root in roots for node in _walk_without_proofs(root)):
            if node.kind in (*_FEATURE_KINDS, "type"):
                result.add(f"{role} {node.kind} {node.text}")
            if node.kind == "loop" and Loop(node).body.find("loop"):
                result.add("nested loops")
            if node.kind in ("method", "binary"):
                result |= {f"{role} {symbol}" for symbol in collect_symbols(node.with_children(()))}
    return frozenset(result)


def _walk_without_proofs(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        node = stack.pop()
        if node.kind not in ("clause", "assert", "assert_all") and node.text not in ("proof", "ghost"):
            yield node
            stack += node.children


@cache
def load_worked_examples() -> tuple[Example, ...]:
    """The first line of each file describes its technique, and the last function demonstrates it."""
    examples = []
    for path in sorted((find_data_directory("corpus") / "worked").glob("*.rs")):
        text = path.read_text(encoding="utf-8")
        lesson, _, code = text.partition("\n")
        *others, target = list_functions(parse_file(text.encode()))
        examples.append(Example(path.stem, lesson.removeprefix("//! "), code.strip(), extract_features(target, others)))
    return tuple(examples)


def rank_examples(target_features: frozenset[str]) -> list[Example]:
    """Return all examples by descending Jaccard similarity to `target_features`, weighted by inverse frequency."""
    examples = load_worked_examples()
    counts = Counter(feature for example in examples for feature in example.features)

    def sum_weights(subset: frozenset[str]) -> float:
        return sum(log((len(examples) + 1) / counts[feature]) for feature in sorted(subset) if feature in counts)

    return sorted(
        examples, key=lambda e: -sum_weights(e.features & target_features) / sum_weights(e.features | target_features)
    )
