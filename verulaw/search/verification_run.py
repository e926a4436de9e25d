"""One Verus run on annotated text, with its errors traced back to the user's source."""

from collections.abc import Sequence
from dataclasses import dataclass

from verulaw.events import Obligation
from verulaw.generators.protocol import FailedObligation
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.project.edits import EditedFiles
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import Function
from verus_runner.model import Diagnostic, Failure, Result, Span, Verdict

ALL_ERRORS_OPTION = ("--multiple-errors", str(LIMITS.errors_per_query))
# Failures whose diagnostic has one span for the clause and another for the exit at which it is checked.
EXIT_FAILURES = (Failure.POSTCONDITION, Failure.LOOP_EXIT)


def get_default_flags(crate: Crate, *options: Sequence[str]) -> list[str]:
    """Return the flags of those `options` that the user has not set. Verus rejects an option that is given twice."""
    user_options = {flag.partition("=")[0] for flag in crate.flags}
    return [flag for option in options if option[0] not in user_options for flag in option]


@dataclass(frozen=True)
class VerificationRun:
    crate: Crate
    edited: EditedFiles
    result: Result

    @property
    def has_verdict(self) -> bool:
        """Whether the text compiled and the solver finished."""
        return self.result.verdict in (Verdict.VERIFIED, Verdict.FAILED)

    @property
    def first_error_message(self) -> str:
        return self.result.errors[0].message if self.result.errors else f"Verus {self.result.verdict}"

    def trace_span(self, span: Span) -> tuple[int, Annotation | None]:
        """Return the offset of `span` in the user's source, and the annotation that it lies in, if any."""
        offset, owner = self.edited.trace_offset(span.file, span.start)
        return offset, owner if isinstance(owner, Annotation) else None

    def find_annotation(self, diagnostic: Diagnostic) -> Annotation | None:
        """Return the annotation that `diagnostic` points into."""
        return next((owner for _, owner in map(self.trace_span, diagnostic.spans) if owner), None)

    def find_site(self, diagnostic: Diagnostic) -> Span | None:
        """Return the span at which the obligation arises, as opposed to the clause that states it."""
        spans = [span for span in diagnostic.spans if span.file in self.crate.modules]
        if diagnostic.failure in EXIT_FAILURES:
            spans.sort(key=_is_clause_span)
        return spans[0] if spans else None

    def find_function(self, diagnostic: Diagnostic) -> Function | None:
        """Return the user's function that `diagnostic` belongs to; None also for an error in a new lemma."""
        site = self.find_site(diagnostic)
        if not site:
            return None
        offset, owner = self.trace_span(site)
        if not owner:
            return self.crate.find_function_at(site.file, offset)
        root = owner.root
        return None if root.kind is AnnotationKind.ITEM else self.crate.find_function_at(site.file, root.start)

    def build_failed_obligation(self, diagnostic: Diagnostic) -> FailedObligation:
        crate, site = self.crate, self.find_site(diagnostic)
        failure = diagnostic.failure or Failure.OTHER_OBLIGATION
        if not site:
            obligation = Obligation(failure, diagnostic.message, crate.root, 1, 1, "")
            return FailedObligation(failure, obligation, 0, 0, None, None, diagnostic)
        clause = next((span for span in diagnostic.spans if _is_clause_span(span) and span.file in crate.modules), site)
        displayed = clause if failure in EXIT_FAILURES else site
        source = self.edited.files.get(displayed.file, crate.files[displayed.file])
        text = source[displayed.start : displayed.end].decode(errors="replace")
        if failure is Failure.TERMINATION or text.startswith("#["):  # the span may cover a whole loop or lemma
            text = text.partition("\n")[0]
        line, column = crate.get_position(displayed.file, self.trace_span(displayed)[0])
        obligation = Obligation(failure, diagnostic.message, displayed.file, line, column, " ".join(text.split()))
        start, end = self.trace_span(site)[0], self.edited.trace_offset(site.file, site.end - 1)[0] + 1
        clause_location = clause.file, self.trace_span(clause)[0]
        return FailedObligation(
            failure, obligation, start, end, clause_location, self.find_annotation(diagnostic), diagnostic
        )


def _is_clause_span(span: Span) -> bool:
    return (span.label or "").startswith("failed")
