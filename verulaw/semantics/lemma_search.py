"""Search for lemmas of a crate and of vstd by a formula or by words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.semantics.premise_selection import score_premises
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.vstd import collect_symbols, load_index
from verulaw.syntax import NONE, Function, Node, ParseError, format_node, parse_expression
from verulaw.syntax.ranges import desugar_ranges

# The words that lemma names use for operators.
_OPERATOR_WORDS = {"*": "mul", "/": "div", "%": "mod", "<<": "shl", ">>": "shr", "&": "and", "|": "or", "^": "xor"}
_STRUCTURE_WEIGHT = 10


@dataclass(frozen=True)
class Lemma:
    path: str  # by which to call it
    parameters: tuple[str, ...]
    requires: tuple[str, ...]
    ensures: tuple[str, ...]
    broadcast: bool


def search_lemmas(query: str, crate: Crate | None, vstd: Path | None, limit: int) -> list[Lemma]:
    """Return the `limit` best matches for `query`."""
    symbol_table = SymbolTable(crate or Crate(Path(), "lib.rs", {}, {}), vstd)
    return [_describe_lemma(symbol_table, lemma) for lemma in rank_matching_lemmas(symbol_table, query, limit)[:limit]]


def rank_matching_lemmas(symbol_table: SymbolTable, query: str, minimum_count: int = 0) -> list[Function]:
    """Return lemmas, ranked by the words shared with `query` and by structural similarity to it."""
    try:
        formula = desugar_ranges(parse_expression(query))
    except ParseError:
        formula = NONE
    own = (function for function in symbol_table.functions if function.mode == "proof")
    premises: dict[Function | str, frozenset[str]] = {
        f: _split_words([f.name, *collect_symbols(f.clauses)]) for f in own
    }
    premises |= {
        name: _split_words([name, *mentioned])
        for name, mentioned in load_index(symbol_table.vstd_directory).lemmas.items()
    }
    word_scores = score_premises(
        _split_words(collect_symbols(formula) or re.findall(r"\w+|<<|>>|[*/%]", query)), premises
    )
    query_edges, scores = _get_operator_edges(formula), {}
    for premise in sorted(word_scores, key=lambda premise: -word_scores[premise])[
        : max(minimum_count, LIMITS.lemma_shortlist_length)
    ]:
        for function in symbol_table.find_vstd_functions(premise) if isinstance(premise, str) else [premise]:
            edges = set().union(*map(_get_operator_edges, function.get_clauses("ensures")))
            similarity = len(query_edges & edges) / (len(query_edges | edges) or 1)
            if function.mode == "proof":
                scores[function] = word_scores[premise] + _STRUCTURE_WEIGHT * similarity
    return sorted(scores, key=lambda lemma: -scores[lemma])


def _split_words(names: Iterable[str]) -> frozenset[str]:
    words = (word for name in names for word in _OPERATOR_WORDS.get(name, name).lower().split("_"))
    return frozenset(words) - {"lemma", "axiom", ""}


def _get_operator_edges(formula: Node) -> set[tuple[str, int, str]]:
    """Return each (operation, operand index, operation of that operand) in `formula`."""
    operands = (
        (node, *pair) for node in formula.find("binary", "method", "call", "index") for pair in enumerate(node.children)
    )
    return {(_get_label(node), index, label) for node, index, operand in operands if (label := _get_label(operand))}


def _get_label(node: Node) -> str:
    match node:
        case Node("paren" | "trigger" | "cast", _, (operand, *_)):
            return _get_label(operand)
        case Node("call", _, (callee, *_)):
            return callee.text
        case Node("index"):
            return "index"
    return "" if node.kind == "name" else node.text


def _describe_lemma(symbol_table: SymbolTable, lemma: Function) -> Lemma:
    """The path is absolute: it is printed for a module that has no imports."""
    return Lemma(
        symbol_table.get_call_path(lemma, symbol_table.make_context(("crate", ""))),
        tuple(map(format_node, lemma.parameters)),
        tuple(map(format_node, lemma.get_clauses("requires"))),
        tuple(map(format_node, lemma.get_clauses("ensures"))),
        "broadcast" in lemma.qualifiers,
    )
