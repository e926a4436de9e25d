"""Convert a reply to annotations."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from verulaw.generators.llm.fixups import apply_fixups
from verulaw.generators.llm.replies import extract_code_blocks
from verulaw.generators.llm.static_checks import find_compile_error
from verulaw.generators.protocol import Proposal
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.proof.extraction.file_extraction import ExtractedAnnotations, extract_annotations
from verulaw.proof.formatting import attach_formatting
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function


@dataclass(frozen=True)
class Sample:
    proposal: Proposal
    written: tuple[Annotation, ...]  # the model's own annotations
    ignored: tuple[str, ...]  # the reasons why other parts of the reply were ignored


class ParsedReply(NamedTuple):
    verbatim: tuple[Annotation, ...]
    fixed: tuple[Annotation, ...]  # after fix-ups, and without the clauses that cannot compile
    ignored: list[str]  # the reasons why other parts of the reply are ignored


def parse_reply(symbol_table: SymbolTable, function: Function, reply: str, origin: str) -> ParsedReply:
    first_result = None
    for text in _list_candidate_texts(extract_code_blocks(reply[: LIMITS.max_reply_characters]), function.name):
        if (parsed := parse_code(symbol_table, function, text, origin)).verbatim:
            return parsed
        first_result = first_result or parsed
    return first_result or ParsedReply((), (), ["the reply holds no code"])


def parse_code(symbol_table: SymbolTable, function: Function, text: str, origin: str) -> ParsedReply:
    extracted = extract_annotations(symbol_table.crate, function, text, origin=origin)
    if not extracted.annotations:
        return ParsedReply((), (), _list_reasons(extracted))
    original = symbol_table.crate.files[function.file].decode(errors="replace")
    formatted = attach_formatting(extracted.candidate_offsets, text, original)
    verbatim = tuple(formatted[annotation] for annotation in extracted.annotations)
    errors = {a: find_compile_error(symbol_table, function, a) for a in apply_fixups(symbol_table, function, verbatim)}
    dropped = [f"`{annotation.text}`: {reason}" for annotation, reason in errors.items() if reason]
    fixed = tuple(annotation for annotation, reason in errors.items() if not reason)
    return ParsedReply(verbatim, fixed, [*dropped, *_list_reasons(extracted)])


def read_reply(
    symbol_table: SymbolTable, function: Function, reply: str, origin: str
) -> tuple[tuple[Annotation, ...], list[str]]:
    """Return the annotations in `reply` after fix-ups, and the reasons why other parts of it are ignored."""
    _, fixed, ignored = parse_reply(symbol_table, function, reply, origin)
    return fixed, ignored


def _list_candidate_texts(blocks: Sequence[str], name: str) -> Iterator[str]:
    """Yield the last version of the function `name` with the lemmas of other blocks, then each block alone."""
    definition = re.compile(rf"\bfn\s+{re.escape(name)}\b")
    versions = [block for block in blocks if definition.search(block)]
    lemmas = [block for block in blocks if re.search(r"\b(proof|spec) fn\b", block) and block not in versions]
    if versions and lemmas:
        yield "\n\n".join([versions[-1], *lemmas])
    yield from dict.fromkeys([*versions[::-1], *blocks[::-1]][: LIMITS.model_code_block_count])


def _list_reasons(extracted: ExtractedAnnotations) -> list[str]:
    return list(dict.fromkeys(difference.reason for difference in extracted.differences))
