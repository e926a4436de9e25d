"""A notation for an original and a candidate in one string."""

from verulaw.project.load import build_memory_crate
from verulaw.search.check import CandidateChecker

FILE = "lib.rs"


def split_versions(case):
    """`«a¦b»` is `a` in the original and `b` in the candidate; `«b»` is only in the candidate."""
    sides = ["", ""]
    for piece in case.replace("»", "»\0").replace("«", "\0«").split("\0"):
        old, separator, new = piece.strip("«»").partition("¦")
        for side, text in enumerate((piece, piece) if piece[:1] != "«" else (old, new) if separator else ("", old)):
            sides[side] += text.replace("␀", "\0")
    return [text if "verus!" in text else f"use vstd::prelude::*;\nverus! {{\n{text}\n}}\n" for text in sides]


def compare_case(case, contracts=False):
    original, candidate = split_versions(case)
    return CandidateChecker(
        build_memory_crate({FILE: original.encode()}, FILE), FILE, candidate.encode(), contracts=contracts
    )
