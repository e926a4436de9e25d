"""Check the missing facts that a finished `verulaw bench` run reported, with a plain Verus run for each open target.

Usage: python -m benchmarks.missing_facts RESULTS.db [RUN...] [--verbose]

A task passes if its reports name at most five facts in all, and Verus finds no error outside those facts when they are
assumed. An assertion becomes an `assume`, and the invariant of a `while` loop is assumed before the loop and at the end
of its body. Verus goes on as if any other fact that it reports held. Passes with a fact that repeats a whole
postcondition are counted apart. Without --verbose only counts are printed.
"""

import argparse
import json
import re
import sqlite3
from collections import Counter, defaultdict
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

import anyio

from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import STEP_KINDS, Annotation, AnnotationKind
from verulaw.proof.render import render_annotations
from verulaw.search.baseline import make_decreases_stubs
from verulaw.search.decreases_stubs import get_needed_stubs
from verulaw.search.missing_facts import DIAGNOSIS_ORIGIN, FACT_ORIGIN
from verulaw.search.verification_run import VerificationRun, get_default_flags
from verulaw.store.annotation_json import decode_annotation
from verulaw.syntax import NONE, Loop, format_node
from verus_runner import open_runner
from verus_runner.model import Failure

MAX_FACT_COUNT = 5
LAST_ORDER = 10**10  # after every step at the same point
RESTATEMENT_SIMILARITY = 0.85  # of the token sequences of a fact and a postcondition
VERUS_OPTIONS = (("--multiple-errors", "50"), ("--rlimit", "30"), ("--no-auto-recommends-check",))
TOKEN = re.compile(r"\w+|[^\w\s@(),;]+")
NOISE = re.compile(r"#!?\[trigger[^\]]*\]|\b(?:assert|final|as int|as nat)\b")


async def confirm_facts(crate, runner, annotations):
    """Return the names of the functions that fail with `annotations`, if the facts among them are assumed."""
    facts = [annotation for annotation in annotations if annotation.origin == FACT_ORIGIN]
    assumptions = [assumption for fact in facts for assumption in build_assumptions(crate, fact)]
    annotations = [*assumptions, *(a for a in annotations if a not in facts or not a.text.startswith("assert("))]
    edited = render_annotations(crate, [*annotations, *get_needed_stubs(make_decreases_stubs(crate), annotations)])
    job = crate.build_job(edited.files, *get_default_flags(crate, *VERUS_OPTIONS), timeout=120)
    run = VerificationRun(crate, edited, await runner.verify(job))
    errors = [error for error in run.result.errors if not is_error_of_fact(run, error, facts)]
    names = {function.name if (function := run.find_function(error)) else "new text" for error in errors}
    return names if run.has_verdict else {*names, run.first_error_message}


def build_assumptions(crate, fact):
    """Return the `assume`s that spare Verus the attempt to prove `fact`, which can exhaust its rlimit."""
    if fact.text.startswith("assert("):
        return [replace(fact, text=fact.text.replace("assert", "assume", 1))]
    body = crate.find_function_at(fact.file, fact.start).body if fact.kind is AnnotationKind.INVARIANT else NONE
    return [
        Annotation(kind, fact.file, anchor.start, anchor.end, f"assume({fact.text});", order=LAST_ORDER)
        for statement in body.find("stmt")
        for loop in map(Loop, statement.children)
        if loop.node.kind == "loop" and loop.node.start == fact.start and loop.keyword == "while"
        for kind, anchor in ((AnnotationKind.BEFORE, statement), (AnnotationKind.AFTER, loop.body.last_child))
    ]


def is_error_of_fact(run, error, facts):
    """An exhausted rlimit hides the other errors of its query, so it is excused only in a lemma that is a fact."""
    if error.failure is Failure.TERMINATION and (site := run.find_site(error)):
        offset, _ = run.trace_span(site)
        function = run.find_function(error)
        loops = [node for node in function.body.find("loop") if node.contains_offset(offset)] if function else []
        return any(
            fact.kind is AnnotationKind.DECREASES and fact.start == loop.start for fact in facts for loop in loops[-1:]
        )
    owners = [owner for span in error.spans if span.file in run.crate.modules for _, owner in [run.trace_span(span)]]
    return any(ancestor in facts for owner in filter(None, owners) for ancestor in owner.iterate_ancestry())


def repeats_postcondition(crate, fact):
    function, tokens = crate.find_function_at(fact.file, fact.start), TOKEN.findall(NOISE.sub("", fact.text))
    clauses = function.get_clauses("ensures") if function else []
    ratios = (SequenceMatcher(None, tokens, TOKEN.findall(NOISE.sub("", format_node(c)))).ratio() for c in clauses)
    return any(ratio >= RESTATEMENT_SIMILARITY for ratio in ratios)


def load_crate(connection, crate_id):
    row = connection.execute("SELECT * FROM crate WHERE id = ?", [crate_id]).fetchone()
    query = "SELECT text FROM file WHERE id = ?"
    files = {name: connection.execute(query, [key]).fetchone()[0] for name, key in json.loads(row["files"]).items()}
    return build_memory_crate(files, row["root"], tuple(json.loads(row["flags"])))


async def judge_task(connection, runner, targets):
    """Return the verdict on the report of a task's `targets`, and its facts."""
    proofs = [decode_annotation(encoded) for target in targets for encoded in json.loads(target["annotations"])]
    query = "SELECT annotations FROM attempt WHERE target_id = ? AND origin = ?"
    diagnoses = {
        target["name"].rpartition("::")[2]: [
            decode_annotation(encoded)
            for row in connection.execute(query, [target["id"], DIAGNOSIS_ORIGIN])
            for encoded in json.loads(row["annotations"])
        ]
        for target in targets
        if target["status"] == "open"
    }
    facts = [
        annotation for diagnosis in diagnoses.values() for annotation in diagnosis if annotation.origin == FACT_ORIGIN
    ]
    reported = [line for target in targets for line in json.loads(target["missing"])]
    assert all(any(" ".join(f.text.rstrip("{").split()) in " ".join(line.split()) for line in reported) for f in facts)
    if not facts:
        return "no fact", facts
    if len(facts) > MAX_FACT_COUNT:
        return "too many facts", facts
    crate = load_crate(connection, next(target["crate_id"] for target in targets if target["crate_id"]))
    repeating = {fact.kind for fact in facts if repeats_postcondition(crate, fact)}
    for name, diagnosis in diagnoses.items():  # apart, since two searches can give their lemmas one name
        failing = await confirm_facts(crate, runner, [*proofs, *diagnosis])
        if failing - {function.name for function in crate.functions if function.name != name}:
            return "not closed", facts
    if repeating & {*STEP_KINDS, AnnotationKind.ENSURES}:
        return "pass, with an assertion like a postcondition", facts
    return "pass, with an invariant like a postcondition" if repeating else "pass", facts


async def measure_runs(arguments):
    connection = sqlite3.connect(f"{arguments.database.absolute().as_uri()}?mode=ro", uri=True)
    connection.row_factory = sqlite3.Row
    async with open_runner("local") as runner:
        for run in connection.execute("SELECT * FROM run WHERE command = 'bench'").fetchall():
            tasks, verdicts = defaultdict(list), Counter()
            for target in connection.execute("SELECT * FROM target WHERE run_id = ?", [run["id"]]):
                tasks[target["task"]].append(target)
            for task, targets in tasks.items() if run["id"] in (arguments.runs or [run["id"]]) else ():
                statuses = {target["status"] for target in targets}
                if "open" in statuses and "refuted" not in statuses:
                    verdict, facts = await judge_task(connection, runner, targets)
                    verdicts[verdict] += 1
                    if arguments.verbose:
                        print(f"  {task}: {verdict} ({len(facts)} facts)", flush=True)
            if verdicts:
                passed_count = sum(count for verdict, count in verdicts.items() if verdict.startswith("pass"))
                print(f"run {run['id']}, {run['label']}: {passed_count}/{verdicts.total()} pass; {dict(verdicts)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path)
    parser.add_argument("runs", type=int, nargs="*", help="the numbers of the runs; by default every benchmark run")
    parser.add_argument("--verbose", action="store_true", help="print the verdict on each task")
    anyio.run(measure_runs, parser.parse_args())
