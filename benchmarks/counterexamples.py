"""How many wrong programs are refuted, and that no provable one is.

python benchmarks/counterexamples.py mutants SUITE.jsonl [COUNT]    one-token mutants of the tasks
python benchmarks/counterexamples.py tasks SUITE.jsonl [INPUTS]    the tasks as they are, with a shorter search

The refuter is run alone, as the search would run it on a target that stays open. A mutant counts as changing
behaviour when, on some of 400 sampled inputs, the interpreter gives it another outcome than the original.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random

import anyio

from verulaw.generators import refuter
from verulaw.generators.protocol import Problem, Refuted, State
from verulaw.interpreter import Interpreter, Unsupported
from verulaw.interpreter.mutants import list_mutants
from verulaw.limits import LIMITS
from verulaw.project.load import build_memory_crate
from verulaw.semantics.symbol_table import SymbolTable
from verus_runner import open_runner


def read_tasks(suite):
    for line in Path(suite).read_text().splitlines():
        task = json.loads(line)
        files = task.get("files") or {"src/lib.rs": task["task"]}
        yield task, build_memory_crate({name: text.encode() for name, text in files.items()}, "src/lib.rs")


def find_checked_functions(crate, *modes):
    readable = (f for f in crate.functions if f.in_verus and f.body.kind == "block" and f.mode in modes)
    return [f for f in readable if not f.has_attribute("external_body", "external")]


async def run_refuter(runner, crate, function):
    """Return the counterexample, or else the notes."""
    problem = Problem("", crate, function, SymbolTable(crate, runner.vstd), print, None, runner)
    try:
        await refuter.Refuter().propose_pools(problem, [State((), (None,))])
    except Refuted as counterexample:
        return counterexample.counterexample, []
    return None, problem.notes


def apply_mutant(crate, mutant):
    """Return the crate with the mutant in its text, and the mutated function there."""
    node, file = mutant.node, mutant.original.file
    start, end = (node.children[0].end, node.children[1].start) if node.children else (node.start, node.end)
    text = crate.files[file][:start] + f" {mutant.text} ".encode() + crate.files[file][end:]
    changed = build_memory_crate({**crate.files, file: text}, crate.root)
    return changed, changed.find_function_at(file, start)


def changes_behaviour(original, mutant):
    sampler = original.make_input_sampler(seed=7)
    for sample_index in range(400):
        try:
            inputs = sampler.sample_state(boundary_probability=0.5 * (sample_index % 4 == 3))
        except Unsupported:
            return False
        before, after = (inputs is not None and interpreter.run_function(inputs) for interpreter in (original, mutant))
        if before and after and not before.abort_reason and before.exit_state != after.exit_state:
            return True
    return False


async def measure_mutants(runner, suite, count=100):
    random, counts, seconds = Random(0), Counter(), []
    chosen = [
        (task, crate, f)
        for task, crate in read_tasks(suite)
        for f in find_checked_functions(crate, "exec")
        if list_mutants(f)
    ]
    while counts["mutants"] < int(count):
        task, crate, function = random.choice(chosen)
        mutant = random.choice(list_mutants(function))
        changed, mutated_function = apply_mutant(crate, mutant)
        if not changes_behaviour(Interpreter(crate, function), Interpreter(changed, mutated_function)):
            continue
        started = time.monotonic()
        counterexample, notes = await run_refuter(runner, changed, mutated_function)
        if counterexample:
            seconds.append(time.monotonic() - started)
        else:
            built = await runner.verify(changed.build_job({}, "--no-verify", timeout=60))
            if built.errors:
                continue
            print(
                task["id"],
                changed.format_location(mutated_function.file, mutant.node.start),
                repr(mutant.text),
                notes,
                flush=True,
            )
        counts.update(["mutants", "refuted" if counterexample else "noted" if notes else "nothing found"])
    print(dict(counts), f"median {sorted(seconds)[len(seconds) // 2]:.1f} s, most {max(seconds):.1f} s")


async def measure_tasks(runner, suite, input_count=LIMITS.full_search_input_count):
    LIMITS.full_search_input_count, counts = int(input_count), Counter()
    for task, crate in read_tasks(suite):
        for function in find_checked_functions(crate, "exec", "proof"):
            started = time.monotonic()
            counterexample, notes = await run_refuter(runner, crate, function)
            counts.update(["functions", *["refuted"] * bool(counterexample), *["noted"] * bool(notes)])
            if counterexample or notes:
                verdict = "refuted" if counterexample else "noted"
                print(task["id"], function.name, verdict, f"{time.monotonic() - started:.1f} s", flush=True)
    print(Path(suite).name, dict(counts))


async def main(mode, *arguments):
    LIMITS.counterexample_delay_seconds = 0  # it only leaves the processor to other generators, which do not run here
    async with open_runner("local") as runner:
        await {"mutants": measure_mutants, "tasks": measure_tasks}[mode](runner, *arguments)


if __name__ == "__main__":
    anyio.run(main, *sys.argv[1:])
