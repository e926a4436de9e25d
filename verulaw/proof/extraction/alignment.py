"""Alignment of the statements of a candidate's block with those of the original block."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise

from verulaw.proof.equivalence import normalise_ranges, normalise_syntax
from verulaw.proof.ghost import (
    ASSERTS,
    get_asserted_formula,
    is_claim,
    is_ghost_statement,
    strip_semicolon,
    unwrap_statement,
)
from verulaw.proof.guard.erasure_check import erase_statement
from verulaw.proof.guard.locations import is_removable
from verulaw.syntax import NONE, Node
from verulaw.syntax.ranges import desugar_ranges

IndexPairs = list[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class FlatStatement:
    """A statement of a block, or of a `proof { }` block directly in it."""

    node: Node
    is_ghost: bool
    proof_block: Node = NONE

    @cached_property
    def code(self) -> Node:
        return erase_statement(self.node)

    @cached_property
    def claims(self) -> list[Hashable]:
        return [_get_ghost_key(node) for node in self.node.walk() if is_claim(node)]


_Matcher = Callable[[list[FlatStatement], list[FlatStatement]], IndexPairs]


def flatten_block(block: Node, mode: str) -> list[FlatStatement]:
    """Return the statements of `block`, which is in `mode`. Any other expression is its own only statement."""
    is_transparent = block.kind == "block" and (block.text != "proof" or mode == "proof")
    statements = block.children if is_transparent else (block,)
    return [flat for statement in statements for flat in _flatten_statement(statement, mode == "proof", NONE)]


def _flatten_statement(statement: Node, is_ghost: bool, proof_block: Node) -> Iterator[FlatStatement]:
    node = strip_semicolon(statement)
    if node.kind == "block" and (
        node.text == "proof" or (not (is_ghost or node.text) and all(map(is_ghost_statement, node.children)))
    ):
        for child in node.children:
            yield from _flatten_statement(child, True, proof_block or statement)
    elif node.kind != "unread" and node != Node("tuple"):
        yield FlatStatement(statement, is_ghost or is_ghost_statement(statement), proof_block)


def _get_ghost_key(statement: Node) -> Hashable:
    """Return what identifies the ghost `statement`, independent of the proof inside it."""
    match node := unwrap_statement(statement):
        case Node(kind) if kind in ASSERTS:
            return "assert", normalise_ranges(get_asserted_formula(node))
        case Node("if" | "match" as kind, _, (scrutinee, *_)):
            return kind, normalise_ranges(normalise_syntax(scrutinee))
        case Node("let", mode, parts):
            return mode == "tracked", tuple(normalise_ranges(normalise_syntax(part)) for part in parts)
        case Node("block"):
            return "block"
        case Node("fn", name):
            return "fn", name
    return normalise_ranges(normalise_syntax(node))


def _erase_names(statement: FlatStatement) -> Hashable:
    return statement.code.rewrite(lambda node: Node(node.kind) if node.kind in ("name", "bind") else node)


def _get_kind_and_target(statement: FlatStatement) -> Hashable:
    match unwrap_statement(statement.node):
        case Node("let" | "assign" | "method" as kind, _, (target, *_)):
            return kind, *target.find("bind", "name")[:1]
        case node:
            return (node.kind,)


def align_statements(old: Sequence[FlatStatement], new: Sequence[FlatStatement]) -> IndexPairs:
    """Return the sorted index pairs of corresponding statements. Each pass matches within the remaining gaps."""
    passes: list[tuple[Callable[[FlatStatement], bool], _Matcher]] = [
        (_is_executable, _make_matcher(lambda statement: statement.code)),
        (_is_executable, _make_matcher(_erase_names)),
        (_is_executable, _make_matcher(_get_kind_and_target)),
        (_is_executable, _make_matcher(lambda statement: desugar_ranges(unwrap_statement(statement.node)).kind)),
        (_must_be_preserved, _match_preserving_claims),
        (
            lambda statement: statement.is_ghost,
            _make_matcher(lambda statement: normalise_syntax(unwrap_statement(statement.node))),
        ),
        (lambda statement: statement.is_ghost, _make_matcher(lambda statement: _get_ghost_key(statement.node))),
    ]
    pairs: IndexPairs = []
    for is_selected, matcher in passes:
        for (old_start, new_start), (old_end, new_end) in pairwise([(-1, -1), *pairs, (len(old), len(new))]):
            old_indexes = [index for index in range(old_start + 1, old_end) if is_selected(old[index])]
            new_indexes = [index for index in range(new_start + 1, new_end) if old_indexes and is_selected(new[index])]
            if new_indexes:
                matches = matcher([old[index] for index in old_indexes], [new[index] for index in new_indexes])
                pairs += [(old_indexes[i], new_indexes[j]) for i, j in matches]
        pairs.sort()
    return pairs


def _is_executable(statement: FlatStatement) -> bool:
    return not statement.is_ghost


def _must_be_preserved(statement: FlatStatement) -> bool:
    return statement.is_ghost and (
        not is_removable(statement.node) or unwrap_statement(statement.node).kind in ("let", "assign")
    )


def _make_matcher(key: Callable[[FlatStatement], Hashable]) -> _Matcher:
    return lambda old, new: find_common_subsequence(list(map(key, old)), list(map(key, new)))


def find_common_subsequence(old: Sequence[Hashable], new: Sequence[Hashable]) -> IndexPairs:
    """Return the index pairs of a common subsequence, which is all of `old` whenever that is possible."""
    remaining = iter(enumerate(new))
    pairs = [(i, next((j for j, new_key in remaining if new_key == key), -1)) for i, key in enumerate(old)]
    if not pairs or pairs[-1][1] >= 0:
        return pairs
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    return [(block.a + offset, block.b + offset) for block in blocks for offset in range(block.size)]


def _match_preserving_claims(old: list[FlatStatement], new: list[FlatStatement]) -> IndexPairs:
    """Pair each statement of `old` with the first of `new` that has the same key and contains all its claims."""
    old_keys, new_keys = ([_get_ghost_key(statement.node) for statement in side] for side in (old, new))
    remaining, pairs = iter(enumerate(new)), []
    for i, statement in enumerate(old):
        matches = (
            j
            for j, other in remaining
            if new_keys[j] == old_keys[i] and _is_subsequence(statement.claims, other.claims)
        )
        pairs.append((i, next(matches, -1)))
    return pairs if pairs[-1][1] >= 0 else find_common_subsequence(old_keys, new_keys)


def _is_subsequence(expected: Sequence[Hashable], actual: Sequence[Hashable]) -> bool:
    remaining = iter(actual)
    return all(key in remaining for key in expected)
