"""Parse the target's queries from the output of Verus's `--log smt`.

The log is not a stable interface. Unexpected content raises UnrecognisedLog, and plain Verus runs take over. A
misreading can lose a proof but cannot admit one, since acceptance does not use the log.
"""

import logging
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from verulaw.project.edits import EditedFiles
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.render import ACTIVATION_FUNCTION
from verulaw.smt.pool import TRUE_LITERAL, Pool
from verulaw.syntax import Function
from verus_runner.messages import classify_message
from verus_runner.model import Failure

WHOLE_QUERY = -1
LITERAL_NAME = re.compile(r"on%(\d+)")
_QUERY = re.compile(
    r"^;; (?P<file>[^\n]+):(?P<line>\d+):(?P<column>\d+): \d+:\d+[^\n]*\n\(push\)\n(?P<body>.*?)^\(pop\)",
    re.MULTILINE | re.DOTALL,
)
_SEPARATE_PROVER = re.compile(r"^;; query spun off because: (?:nonlinear|bit_?vector)", re.MULTILINE)
_LITERAL_CALL = re.compile(rf"\(\s*[^\s()]*{ACTIVATION_FUNCTION}\.\?\s+\(\s*I\s+(\d+)\s*\)\s*\)")
_LABEL = re.compile(r";; ([^\n]*)\s+\(declare-const %%location_label%%(\d+) Bool\)")
_IGNORED = re.compile(r";;[^\n]*|\(get-info [^)]*\)|\(set-option :rlimit \d+\)")
_COMMENT = re.compile(r"^;;[^\n]*\n", re.MULTILINE)
_DISABLED_LABEL = re.compile(r"\(assert\s+\(not %%location_label%%(\d+)\)\s*\)")
_TRIVIAL_LABEL = re.compile(rf"%%location_label%%(\d+) on%{TRUE_LITERAL}\b")
_JOIN_TOKEN = re.compile(r"\(and \(not (%%switch_label%%\d+) ?\)|(%%(?:location|break)_label%%[^\s()]+)|([()])")
_GUARD_TOKEN = re.compile(r"\( ?=> (on%\d+|%%location_label%%\d+)|[()]")
_TOKEN = re.compile(r"\( ?=> (?:on%(\d+)|\( ?not on%(\d+) ?\)|%%location_label%%(\d+))|on%(\d+)|([()])")


class UnrecognisedLog(Exception):
    """The log has no query for the target, or a query has an unexpected form."""


@dataclass(frozen=True)
class Label:
    """One obligation of a query. It is checked unless its `name` is assumed false."""

    name: str
    failure: Failure
    owner: Annotation | None  # None for an obligation of the user's text
    measures: tuple[Annotation, ...] = ()  # for termination, the alternatives, of which the first active one applies


@dataclass(frozen=True)
class ObligationKey:
    """Identifies one of the user's obligations across pools, in which its label has different names."""

    query_start: int
    index: int  # into `failures`; WHOLE_QUERY if no single obligation is known to be at fault
    failures: tuple[Failure, ...]  # of all the user's obligations in the query

    @property
    def failure(self) -> Failure:
        return Failure.RESOURCES if self.index == WHOLE_QUERY else self.failures[self.index]

    @property
    def rank(self) -> tuple[int, int]:
        """Its index among the query's obligations of its kind, and their count."""
        return self.failures[: self.index].count(self.failure), self.failures.count(self.failure)


@dataclass(frozen=True)
class ReportedLabel:
    """A label for which a plain Verus run reported an error."""

    query_start: int
    number: int
    failure: Failure
    rank: tuple[int, int]  # its index among the query's labels of that kind, and their count


@dataclass(frozen=True, eq=False)
class Query:
    start: int  # the offset of its function or loop in the user's source
    context: str  # every command that Verus sent before the query
    text: str  # its activation literals are not yet declared
    labels: tuple[Label, ...]
    literals: dict[Annotation, str]

    @cached_property
    def branch_exits(self) -> dict[str, frozenset[str]]:
        """For each variable that is false if control reaches the end of an `if` or `match`, the labels in its branches.

        Verus writes `(or BRANCHES (and (not VARIABLE) REST))`. Branches that can `break` are omitted.
        """
        exits, names, stack = {}, list[str](), [0]  # the number of `names` before each open parenthesis
        for variable, name, parenthesis in _JOIN_TOKEN.findall(self.text):
            if name:
                names.append(name)
            elif parenthesis == ")":
                stack.pop()
            else:
                if variable and not any("break" in inner for inner in names[stack[-1] :]):
                    exits[variable] = frozenset(names[stack[-1] :])
                stack.append(len(names))
        return exits

    def prune_text(self, false_names: Container[str]) -> str:
        """Return `text` without what the literals and labels in `false_names` guard, which Z3 would have to parse."""
        pieces, position = [], 0
        for start, end, name in self._guarded_spans:
            if start >= position and name in false_names:
                pieces += [self.text[position:start], "true"]
                position = end
        return "".join([*pieces, self.text[position:]])

    @cached_property
    def _guarded_spans(self) -> list[tuple[int, int, str]]:
        """The span of each `(=> NAME ..)` with that literal or label, in preorder."""
        spans, stack = [], []
        for token in _GUARD_TOKEN.finditer(self.text):
            if token[0] != ")":
                stack.append(token)
            elif name := (opening := stack.pop())[1]:
                spans.append((opening.start(), token.end(), name))
        return sorted(spans)

    @cached_property
    def obligation_keys(self) -> dict[Label | None, ObligationKey]:
        """The key of each label of the user's text, removable or not; under None, that of the whole query."""
        labels = [label for label in self.labels if not label.owner or label.owner.kind is AnnotationKind.REMOVE]
        failures = tuple(label.failure for label in labels)
        indexed: list[tuple[int, Label | None]] = [*enumerate(labels), (WHOLE_QUERY, None)]
        return {label: ObligationKey(self.start, index, failures) for index, label in indexed}


def parse_queries(logs: Iterable[str], edited: EditedFiles, pool: Pool) -> list[Query]:
    """Return the queries of the pool's function and of its new lemmas. `edited` is the text that Verus checked."""
    members = {str(number): annotation for annotation, number in pool.literals.items()}
    queries: list[Query] = []
    for log in logs:
        if _SEPARATE_PROVER.search(log):
            continue
        found = _find_queries(log, edited, pool.function)
        if relevant := [(match, start, lemma) for match, start, lemma in found if not lemma or lemma in pool.members]:
            last_match, *_ = relevant[-1]
            context = _COMMENT.sub("", _QUERY.sub("", log[: last_match.start()]))  # comments hold line numbers
            queries += [_parse_query(start, context, match["body"], lemma, members) for match, start, lemma in relevant]
    if not queries or (pool.literals and not any(query.literals for query in queries)):
        raise UnrecognisedLog
    return queries


def parse_reported_labels(logs: Iterable[str], edited: EditedFiles, function: Function) -> list[ReportedLabel]:
    """Return the labels of `function` that failed, in the order of their errors. Verus disables each in turn."""
    reported = []
    for log in logs:
        for match, start, lemma in _find_queries(log, edited, function):
            labels = _LABEL.findall(match["body"])
            failures = {number: classify_message(message) or Failure.ASSERTION for message, number in labels}
            for number in () if lemma else _DISABLED_LABEL.findall(match["body"].partition("(check-sat)")[2]):
                failure = failures.setdefault(number, Failure.ASSERTION)
                alike = [other for other in failures if failures[other] is failure]
                reported.append(ReportedLabel(start, int(number), failure, (alike.index(number), len(alike))))
    return reported


def _find_queries(
    log: str, edited: EditedFiles, function: Function
) -> Iterator[tuple[re.Match[str], int, Annotation | None]]:
    """Yield each query of `function` or of a new lemma, with its offset in the user's source and that lemma."""
    source = edited.files.get(function.file)
    for match in _QUERY.finditer(log):
        if source is None or not f"/{match['file']}".endswith(f"/{function.file}"):
            continue
        *earlier_lines, remainder = source.split(b"\n", int(match["line"]) - 1)
        edited_offset = len(source) - len(remainder) + int(match["column"]) - 1 if earlier_lines else 0
        offset, owner = edited.trace_offset(function.file, edited_offset)
        if isinstance(owner, Annotation) and (root := owner.root).kind is AnnotationKind.ITEM:
            yield match, offset, root
        elif function.node.contains_offset(offset):
            yield match, offset, None


def _parse_query(
    start: int, context: str, body: str, lemma: Annotation | None, members: dict[str, Annotation]
) -> Query:
    body = body.partition("(check-sat)")[0]
    messages = {number: message for message, number in _LABEL.findall(body)}
    text = " ".join(_LITERAL_CALL.sub(r"on%\1", _IGNORED.sub("", body)).split())
    trivial_numbers = _TRIVIAL_LABEL.findall(text)  # those of the false assumptions
    text = text.replace(f"on%{TRUE_LITERAL}", "true")
    numbers = dict.fromkeys(LITERAL_NAME.findall(text))
    if ACTIVATION_FUNCTION in text or not numbers.keys() <= members.keys():
        raise UnrecognisedLog
    literals = {members[number]: f"on%{number}" for number in numbers}
    guarding_literal, inner_literals = _find_label_literals(text)
    if guarding_literal.keys() != messages.keys():
        raise UnrecognisedLog
    measures = tuple(
        member for member in members.values() if member in literals and member.kind is AnnotationKind.DECREASES
    )
    labels = []
    for number, message in messages.items():
        if number in trivial_numbers:
            continue
        inner_members = [members[literal] for literal in inner_literals[number]]
        outer_member = members.get(guarding_literal[number], lemma)
        owner = next((member for member in inner_members if member.kind is not AnnotationKind.DECREASES), outer_member)
        failure = classify_message(message)
        if not failure and inner_members:  # the user's obligations may have a `custom_err` message
            _report_unrecognised_label(message)
        alternatives: tuple[Annotation, ...] = ()
        if failure is Failure.TERMINATION and owner is None:
            alternatives = tuple(measure for measure in measures if measure in inner_members) or measures
        labels.append(Label(f"%%location_label%%{number}", failure or Failure.ASSERTION, owner, alternatives))
    return Query(start, context, text, tuple(labels), literals)


@cache
def _report_unrecognised_label(message: str) -> None:
    logging.getLogger("verulaw").warning("unrecognised obligation in Verus's SMT log: %r", message)


def _find_label_literals(text: str) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Return, by label number, the innermost literal that guards the label and the literals in its formula."""
    guarding_literal: dict[str, str] = {}
    inner_literals: dict[str, list[str]] = {}
    stack = [("", "")]  # the guarding literal and the enclosing label of each open parenthesis
    for positive_guard, negative_guard, label, operand, parenthesis in _TOKEN.findall(text):
        guard, enclosing_label = stack[-1]
        if parenthesis == ")":
            stack.pop()
        elif label:
            guarding_literal[label], inner_literals[label] = guard, []
            stack.append((guard, label))
        else:
            if enclosing_label and not parenthesis:
                inner_literals[enclosing_label].append(positive_guard or negative_guard or operand)
            if not operand:
                stack.append((positive_guard or negative_guard or guard, enclosing_label))
    return guarding_literal, inner_literals
