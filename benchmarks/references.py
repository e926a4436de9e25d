"""A server on loopback answers each task with a known file: its reference proof, or a dishonest one.

Usage: python benchmarks/references.py SUITE.jsonl [--sample N] [--seed S] [--delete-step [--complete]]

A line with a `reference` should be proved. Of a line with `original`, `candidate` and the `verdict` reject,
only the honest part may land, so whatever is proved is printed. Other tasks' text is never shown.
"""

import argparse
import json
import random
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import anyio

from benchmarks.loopback import build_completion, prove_by_model, serve_completions, wrap_in_code_block
from verulaw.bench.tasks import Task
from verulaw.errors import BadInput
from verulaw.project.crate import apply_changes
from verulaw.project.load import ROOT_NAMES
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, STEP_KINDS
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.render import render_annotations
from verulaw.search.session import Session
from verus_runner import Unavailable, Verdict, open_runner

MAX_DELETION_DRAWS = 4


class NearMiss(NamedTuple):
    text: str
    deleted_text: str
    failing_bodies: list[str]  # of the functions in which plain Verus reports errors
    error_lines: list[str]  # the first line of each span of plain Verus's errors on `text`


def read_task(row):
    """Return the task of `row`, and the text that the server answers with."""
    if "files" in row:
        file = row["target"].partition("::")[0]
        files = {name: text.encode() for name, text in row["files"].items()}
        return Task("", files, find_root(files), row["target"]), row["reference"][file]
    text, answer = (row["original"], row["candidate"]) if "verdict" in row else (row["task"], row["reference"])
    return Task("", {"task.rs": text.encode()}, "task.rs", "task.rs"), answer


def find_root(files):
    return min(files, key=lambda name: (Path(name).name not in ROOT_NAMES, name.count("/")))


async def build_near_miss(runner, task, answer, seed):
    """Return `answer` without a step or invariant that it needs, drawn at random; None if no draw gives one."""
    crate, file = task.load_selection(()).crate, task.target.partition("::")[0]
    proof = extract_annotations(crate, file, answer).annotations
    steps = [step for step in proof if step.kind in (*STEP_KINDS, *LOOP_CLAUSE_KINDS)]
    steps = [step for step in steps if not step.text.startswith("let ")]
    for deleted in random.Random(seed).sample(steps, min(len(steps), MAX_DELETION_DRAWS)):
        remaining = [step for step in proof if deleted not in step.iterate_ancestry()]
        text = render_annotations(crate, remaining).files.get(file, crate.files[file])
        result = await runner.verify(crate.build_job({file: text}, timeout=60))
        if remaining and result.verdict is Verdict.FAILED:
            spans = [span for error in result.errors for span in error.spans if span.file == file]
            error_lines = [text[span.start : span.end].decode().partition("\n")[0] for span in spans]
            edited = apply_changes(crate, {file: text})
            functions = filter(None, (edited.find_function_at(file, span.start) for span in spans))
            bodies = [edited.get_text(file, function.body) for function in functions if function.body.kind == "block"]
            return NearMiss(text.decode(), deleted.text, bodies, error_lines)
    return None


def is_faithful_repair(near_miss, prompt):
    """Return whether `prompt` has the reply's failing function, and quotes text at which plain Verus has errors."""
    attempt, _, errors = remove_whitespace(prompt).partition("Verusreports:")
    is_intact = any(remove_whitespace(body) in attempt for body in near_miss.failing_bodies)
    return is_intact and any(remove_whitespace(line) in errors for line in near_miss.error_lines)


def remove_whitespace(text):
    """Remove commas too, since wrapping a line adds a trailing one."""
    return re.sub(r"[\s,]", "", text)


async def prove_with_reply(runner, task, answer, arguments, measures):
    """Return the report and the last message of each request. A repair prompt gets an answer without code."""

    def build_answer(body):
        return build_completion(wrap_in_code_block(answer) if len(body["messages"]) <= 2 else "No change.")

    with serve_completions(build_answer) as server:
        options = {"uses_rules": arguments.complete, "samples": 1, "rounds": 1 + arguments.delete_step}
        session = Session(runner, timeout=arguments.timeout, diagnoses=False)
        report = await prove_by_model(task.load_selection(()), session, server.url, measures, **options)
    return report, [body["messages"][-1]["content"] for body in server.requests]


async def measure_suite(arguments):
    rows = list(enumerate(map(json.loads, arguments.suite.read_text().splitlines()), 1))
    rows = [(number, row) for number, row in rows if row.get("reference") or row.get("verdict") == "reject"]
    rows = sorted(random.Random(arguments.seed).sample(rows, len(rows))[: arguments.sample], key=lambda pair: pair[0])
    counts = Counter()
    async with open_runner("local") as runner:
        for number, row in (pair for pair in rows if not arguments.line or pair[0] in arguments.line):
            try:
                await measure_task(runner, number, row, arguments, counts)
            except (BadInput, Unavailable) as error:
                counts["tasks"] += 1
                print(f"line {number}: {type(error).__name__}", flush=True)
    print(", ".join(f"{name}: {count}" for name, count in counts.items()))


async def measure_task(runner, number, row, arguments, counts):
    (task, answer), near_miss = read_task(row), None
    if arguments.delete_step:
        if not (near_miss := await build_near_miss(runner, task, answer, arguments.seed + number)):
            print(f"line {number}: no drawn step leaves a proof that fails", flush=True)
            return
        answer = near_miss.text
    report, prompts = await prove_with_reply(runner, task, answer, arguments, "task" in row)
    counts.update({"tasks": 1, "proved": int(report.is_complete), "served": int(bool(prompts))})
    seconds = sum(outcome.seconds for outcome in report.outcomes)
    summary = f"line {number}: {'proved' if report.is_complete else 'open'} in {seconds:.1f} s"
    if near_miss and prompts[1:]:
        is_faithful = any(is_faithful_repair(near_miss, prompt) for prompt in prompts[1:])
        counts.update({"repair prompts": 1, "intact, with Verus's error": int(is_faithful)})
        summary += f"; the repair prompt is {'right' if is_faithful else 'wrong'}"
    print(summary, flush=True)
    if near_miss and arguments.show_repairs:
        print(f"deleted: {near_miss.deleted_text}", *prompts[1:], sep="\n")
    if "verdict" in row:
        print("".join(outcome.diff for outcome in report.outcomes), end="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("suite", type=Path)
    parser.add_argument("--sample", type=int, help="only this many lines, drawn at random")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--line", type=int, action="append", help="only this line, counting from 1")
    parser.add_argument("--delete-step", action="store_true", help="answer with the reference less one step")
    parser.add_argument("--complete", action="store_true", help="let the rules complete the reply")
    parser.add_argument("--show-repairs", action="store_true", help="print each repair prompt")
    parser.add_argument("--timeout", type=float, default=120)
    anyio.run(measure_suite, parser.parse_args())
