"""Classify the text of a Verus error, or of an obligation's label in the SMT log, by its key terms.

Case, quoting and punctuation are removed first, and a pattern holds only the terms that name the obligation, so that a
release can reword a message without changing its class.
"""

import re
from functools import lru_cache

from verus_runner.model import Failure

_FAILED = r"\b(not (be )?(satisfied|met|hold|proved|proven)|fail(s|ed|ure)?|unsatisfied|violated)\b"
_UNPROVED = r"\b(cannot|could not|unable to|failed to) (show|prove)\b"
_PRECONDITION = r"\b(pre ?condition|requires)\b"
_POSTCONDITION = r"\bpost ?condition\b"
# The first match decides.
_PATTERNS = [
    (Failure.RESOURCES, r"\b(rlimit|resource limit)\b.*\b(exceeded|reached|exhausted)|singular.* time limit"),
    (Failure.NO_DECREASES, r"\b(loop|recursive function)s? (must have|needs?|requires?|lacks|has no) (a )?decreases"),
    # These name an invariant or a condition, but not one that the user wrote on a loop or a function.
    (Failure.OTHER_OBLIGATION, rf"^recommendation not met|{_UNPROVED} (the )?atomic"),
    (Failure.OTHER_OBLIGATION, r"\b(iterator|generated loop) invariant failed"),
    (Failure.POSTCONDITION, rf"{_UNPROVED} invariant\b.* on the post state"),  # an `#[inductive]` lemma
    (Failure.LOOP_ENTRY, rf"\binvariant\b.*{_FAILED}.*\b(before|entry|entering)\b"),
    (Failure.LOOP_STEP, rf"\binvariant\b.*({_FAILED}.*\bend of (the )?loop|not (preserved|maintained))"),
    (Failure.LOOP_EXIT, rf"\bloop invariant\b.*{_FAILED}|^failed this invariant"),
    (Failure.TERMINATION, rf"\bdecreases( clause)? {_FAILED}|{_UNPROVED} termination"),
    (Failure.POSTCONDITION, rf"{_POSTCONDITION}.*{_FAILED}|(^failed|{_UNPROVED}).*{_POSTCONDITION}"),
    (Failure.PRECONDITION, rf"{_PRECONDITION}.*{_FAILED}|(^failed|fails to|{_UNPROVED}).*{_PRECONDITION}"),
    (Failure.ASSERTION, rf"\bassert(ion)? {_FAILED}"),
    (Failure.ARITHMETIC, r"^possible\b.*\b(overflow|underflow|division by zero)"),
    (Failure.OTHER_OBLIGATION, rf"{_UNPROVED}|^requirement not met|may fail to meet its declared type"),
    (Failure.OTHER_OBLIGATION, r"^possible invariant collision|may open invariants|singular exited"),
]


@lru_cache(maxsize=1024)
def classify_message(message: str) -> Failure | None:
    """Return the obligation that `message` is about, NO_DECREASES for a missing measure, or None if unrecognised."""
    terms = _normalise_message(message)
    return next((failure for failure, pattern in _PATTERNS if re.search(pattern, terms)), None)


def is_modelless_failure(message: str) -> bool:
    """Whether `message` comes from a `bit_vector` or `integer_ring` query, which fails without a model."""
    return bool(re.search(r"\b(bit ?vector|singular|integer ring)\b", _normalise_message(message)))


def _normalise_message(message: str) -> str:
    # The cut bounds the cost of matching a message that quotes a large expression.
    return " ".join(re.findall(r"[a-z0-9]+", message[:300].partition("\n")[0].lower()))
